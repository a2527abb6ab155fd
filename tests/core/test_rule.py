import numpy as np
import oracle
import pytest

from nearkin._rule import Responses, Rule, find_totals, weigh_neighborhoods
from nearkin._rule.quantiles import Quantiles
from nearkin._search import Index, Metric
from nearkin.errors import TieError
from nearkin.settings import WEIGHTS


def table(kind):
    rows, queries = oracle.draw(kind, 7, 90, 12, 2)
    rng = np.random.default_rng(8)
    values = rng.normal(size=(90, 2))
    labels = rng.integers(0, 3, (90, 1))
    weight = rng.uniform(0.5, 2, 90)
    index = Index(rows, Metric())
    cells = np.column_stack([values, labels == np.arange(3)])
    return rows, queries, index, Responses(index.groups, values, labels, 3, weight), cells, weight


@pytest.mark.parametrize("kind", ["normal", "tie-heavy", "duplicated", "decimal-grid", "tiny"])
@pytest.mark.parametrize("kernel", WEIGHTS)
@pytest.mark.parametrize("ties", ["share", "all", "first"])
@pytest.mark.parametrize("leaves_out", [False, True])
def test_every_k_equals_a_refit(kind, kernel, ties, leaves_out):
    rows, queries, index, responses, cells, row_weight = table(kind)
    own_rows = np.arange(0, 90, 8) if leaves_out else None
    queries = rows[own_rows] if leaves_out else queries
    for every_k in ([1, 2, 3, 7, 30], [11, 90 - leaves_out]):
        totals = np.full((len(queries), len(every_k), 6), np.nan)

        def keep(weighed, totals=totals):
            totals[weighed[0].position] = weighed[0].totals

        rule = Rule(every_k[-1], kernel, ties)
        weigh_neighborhoods(
            index, queries, responses, [rule], keep, every_k=every_k, own_rows=own_rows
        )
        for step, k in enumerate(every_k):
            alone = find_totals(index, queries, responses, Rule(k, kernel, ties), own_rows)
            np.testing.assert_array_equal(alone, totals[:, step])
            for query in range(0, len(queries), 3):
                kept = np.arange(90) != (own_rows[query] if leaves_out else -1)
                weight = oracle.weights(
                    oracle.distances(rows[kept], queries[query]), k, kernel, ties, columns=2
                )
                expected = np.average(cells[kept], axis=0, weights=weight * row_weight[kept])
                np.testing.assert_allclose(
                    alone[query, :-1] / alone[query, -1], expected, rtol=1e-9, atol=1e-12
                )


@pytest.mark.parametrize("kind", ["normal", "tie-heavy", "duplicated"])
def test_rules_that_share_a_search_get_their_own_bits(kind):
    _, queries, index, responses, *_ = table(kind)
    rules = [Rule(9, "biweight"), Rule(11), Rule(3, "exponential", "first")]
    totals = np.full((len(rules), len(queries), responses.columns), np.nan)

    def keep(batches):
        for own, weighed in zip(totals, batches, strict=True):
            own[weighed.position] = weighed.totals[:, 0]

    weigh_neighborhoods(index, queries, responses, rules, keep)
    for own, rule in zip(totals, rules, strict=True):
        np.testing.assert_array_equal(own, find_totals(index, queries, responses, rule))


@pytest.mark.parametrize("kind", ["normal", "tie-heavy", "duplicated"])
@pytest.mark.parametrize("ties", ["share", "all", "first"])
def test_members_and_quantiles(kind, ties):
    rows, queries, index, responses, cells, row_weight = table(kind)
    quantiles = Quantiles(index.groups, cells[:, 0], row_weight)
    levels = np.array([0.0, 0.1, 0.5, 0.93, 1.0])
    batches = []
    weigh_neighborhoods(index, queries, responses, [Rule(14, "triangular", ties)], batches.extend)
    assert sum(len(weighed.position) for weighed in batches) == len(queries)
    for weighed in batches:
        for i, found in enumerate(quantiles.of(weighed, levels, 1e-10)):
            weight = oracle.weights(
                oracle.distances(rows, queries[weighed.position[i]]), 14, "triangular", ties
            )
            neighbors, members = weighed.neighbors(i), np.flatnonzero(weight)
            assert sorted(neighbors.row) == members.tolist()
            np.testing.assert_allclose(neighbors.weight, weight[neighbors.row])
            weight = (weight * row_weight)[members]
            expected = np.quantile(cells[members, 0], levels, weights=weight, method="inverted_cdf")
            np.testing.assert_array_equal(found, expected)


def test_a_huge_row_is_left_out_of_its_duplicates_exactly():
    index, values = Index(np.zeros((4, 1)), Metric()), np.array([[1e30], [1.0], [2.0], [3.0]])
    totals = find_totals(
        index, np.zeros((1, 1)), Responses(index.groups, values), Rule(3), np.array([0])
    )
    assert totals.tolist() == [[6.0, 3.0]]


def test_a_refused_tie_names_its_rows():
    index = Index(np.array([[5.0], [-1.0], [1.0], [0.0], [1.0]]), Metric())
    responses, query = Responses(index.groups, np.ones((5, 1))), np.zeros((1, 1))
    assert find_totals(index, query, responses, Rule(4, ties="error")).tolist() == [[4.0, 4.0]]
    with pytest.raises(TieError, match="rows 1, 2, 4 tie at distance 1 for the last 2 places"):
        find_totals(index, query, responses, Rule(3, ties="error"))
