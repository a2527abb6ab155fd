"""Each piece of learning against a slow, obvious calculation."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression, PoissonRegressor

from nearkin._learning.adjustment import Adjustment
from nearkin._learning.blend import choose_shares
from nearkin._learning.descent import _Layout
from nearkin._learning.examples import Examples
from nearkin._learning.inputs import list_inputs
from nearkin._learning.lesson import Lesson
from nearkin._learning.rehearsal import plan_splits
from nearkin._learning.screening import rank_columns
from nearkin._learning.splines import Ruler, Spline
from nearkin._tuning.folds import Folds


def examples_of(codes, responses, kind="numbers", levels=None, weights=None):
    rows, columns = codes.shape
    levels = np.zeros(columns, int) if levels is None else np.array(levels)
    weights = np.ones(rows) if weights is None else weights / weights.mean()
    return Examples(codes, levels, responses.reshape(rows, -1), weights, np.zeros(rows, int), kind)


@pytest.fixture(scope="module")
def mixed_columns():
    rng = np.random.default_rng(0)
    codes = np.column_stack([rng.normal(size=(300, 3)), rng.integers(4, size=300)])
    responses = codes[:, 0] * codes[:, 1] + codes[:, 3] + rng.normal(size=300) / 4
    codes[::10, 2] = np.nan
    return examples_of(codes, responses, levels=[0, 0, 0, 5], weights=rng.uniform(1, 2, 300))


def test_a_curve_interpolates_is_flat_outside_and_has_a_value_for_blanks():
    curve = Spline(((Ruler(0, np.array([0.0, 1.0, 3.0]), 3.0),),), np.c_[[10.0, 20.0, 0.0, 7.0]])
    found = curve(np.c_[[-5, 0.5, 2.5, 3, 1e300, np.nan]])
    assert_array_equal(found[:, 0], [10, 15, 5, 0, 0, 7])


def test_a_surface_is_bilinear_and_an_unseen_level_takes_the_last_value():
    number = Ruler(0, np.array([0.0, 2.0]), 2.0)
    level = Ruler(1, np.array([0.0, 1.0]), 2.0, np.array([0.0, 1.0, 0.5]))
    surface = Spline(((number, level),), np.c_[[0.0, 0, 0, 4, 8, 0, 0, 0, 0]])
    assert_array_equal(surface(np.array([[1.0, 0], [1, 1], [2, -1]]))[:, 0], [2, 4, 6])


@pytest.mark.parametrize(
    ("form", "responses", "expected", "query", "answer"),
    [
        ("difference", [[10], [20]], [[9], [17]], [15], [17.5]),
        ("ratio", [[10], [20]], [[8], [16]], [7], [8.75]),
        ("votes", [[1, 0], [0, 1]], [[0.5, 0.5], [0.5, 0.5]], [0.75, 0.25], [0.5, 0.5]),
    ],
)
def test_adjusted_members_average_to_the_adjusted_mean(form, responses, expected, query, answer):
    adjustment, weights = Adjustment(form, None, None, None), np.array([1.0, 3.0])
    responses, expected, query = np.array(responses), np.array(expected), np.array(query)
    actual, theirs = weights @ responses / 4, weights @ expected / 4
    assert_allclose(adjustment.adjusted(actual, theirs, query), answer)
    assert_allclose(
        weights @ adjustment.of_members(responses, expected, weights, query) / 4, answer
    )


def test_the_trend_finds_a_bend_and_an_interaction_and_ignores_noise():
    def truth(codes):
        return np.abs(codes[:, 0]) + codes[:, 1] * codes[:, 2]

    rng = np.random.default_rng(1)
    codes, new = rng.uniform(-1, 1, (2, 2000, 8))
    adjustment = Lesson(
        examples_of(codes, truth(codes) + rng.normal(size=2000) / 10)
    ).trend.adjustment
    assert np.std(adjustment.expected(new)[:, 0] - truth(new)) < 0.025
    assert {1, 2} in [{ruler.column for ruler in term} for term in adjustment.trend.terms]


def test_the_trend_of_rates_agrees_with_a_poisson_regression_where_that_is_the_truth():
    rng = np.random.default_rng(2)
    codes, exposure = rng.uniform(-1, 1, (5000, 2)), rng.uniform(0.1, 2, 5000)
    rates = rng.poisson(exposure * np.exp(codes @ [1.0, -0.5])) / exposure
    trend = Lesson(examples_of(codes, rates, "rates", weights=exposure)).trend.adjustment.expected(
        codes
    )
    oracle = PoissonRegressor(alpha=0).fit(codes, rates, exposure).predict(codes)
    assert np.abs(trend[:, 0] / oracle - 1).mean() < 0.03
    assert exposure @ trend[:, 0] == pytest.approx(exposure @ rates, rel=1e-3)


@pytest.mark.parametrize("classes", [2, 4])
def test_the_trend_of_classes_agrees_with_a_logistic_regression(classes):
    rng = np.random.default_rng(3)
    codes = rng.normal(size=(4000, 3))
    labels = (codes @ rng.normal(size=(3, classes)) + rng.gumbel(size=(4000, classes))).argmax(1)
    trend = Lesson(
        examples_of(codes, np.eye(classes)[labels], "classes")
    ).trend.adjustment.expected(codes)
    oracle = LogisticRegression(C=1e6).fit(codes, labels).predict_proba(codes)
    assert np.abs(trend - oracle).mean() < 0.02


def test_thousands_of_levels_each_get_an_effect():
    rng = np.random.default_rng(4)
    level, effects = rng.integers(2000, size=12_000), rng.normal(size=2000)
    responses = effects[level] + rng.normal(size=12_000) / 2
    adjustment = Lesson(examples_of(np.c_[level * 1.0], responses, levels=[2001])).trend.adjustment
    # Six rows a level leave an error of about 0.5 / sqrt(6).
    assert np.std(adjustment.expected(np.c_[:2000.0])[:, 0] - effects) < 0.25


def distances(space, queries, rows):
    metric = space.metric
    gaps = np.abs(space.points(queries) - space.points(rows))
    terms = (np.where(metric.is_category, gaps > 0, gaps) * metric.weight) ** metric.power
    return terms, terms.sum(axis=1) ** (1 / metric.power)


@pytest.mark.parametrize("mixed", [False, True])
def test_the_gradient_matches_finite_differences(mixed_columns, mixed):
    examples, rng = mixed_columns, np.random.default_rng(5)
    inputs = list_inputs(examples, rank_columns(examples), Lesson(examples).trend)
    layout = _Layout(examples, inputs, mixed, None)
    layout.parameters.scale[:] = -1.5  # so that no candidate's weight is negligible
    rows = np.arange(100)
    candidates = layout.find_candidates(rows, 1)[:, :6].copy()

    def loss():
        pairs = examples.codes[rows.repeat(6)], examples.codes[candidates.ravel()]
        weights = np.exp(-distances(layout.space(), *pairs)[1]).reshape(-1, 6)
        means = np.average(layout.targets[candidates, 0], 1, weights * examples.weights[candidates])
        return examples.weights[rows] @ (means - layout.targets[rows, 0]) ** 2 / 2

    slopes = layout.differentiate(rows, candidates)
    for value, slope in list(zip(layout.parameters, slopes, strict=True))[: 3 + mixed]:
        nudge, before = 1e-6 * rng.normal(size=value.shape), loss()
        value += nudge
        assert loss() - before == pytest.approx((slope * nudge).sum(), rel=0.01)
        value -= nudge


def test_a_weighted_distance_splits_exactly_by_column(mixed_columns):
    space, codes = Lesson(mixed_columns).space(False, True, 1), mixed_columns.codes
    terms, whole = distances(space, codes[:20], codes[25:45])
    owners = [term[0].column for term in space.placement.terms] + list(space.categories)
    by_column = terms @ np.eye(4)[owners]
    assert_allclose(space.split(codes[:20], codes[25:45]), by_column / whole[:, None], atol=1e-12)


def test_a_mixed_distance_is_charged_only_to_columns_that_differ(mixed_columns):
    space, query = Lesson(mixed_columns).space(True, True, 1), mixed_columns.codes[1:2]
    rows = query + np.array([[0, 0.5, 0, 0], [0, 0, 0, 0]])
    assert_allclose(space.split(query, rows), [[0, 1, 0, 0], [0, 0, 0, 0]])


def test_candidates_never_come_from_a_rows_own_fold(mixed_columns):
    examples = replace(mixed_columns, folds=np.arange(300) % 3)
    inputs = list_inputs(examples, rank_columns(examples), Lesson(examples).trend)
    candidates = _Layout(examples, inputs, True, None).find_candidates(np.arange(300), 1)
    assert (examples.folds[candidates] != examples.folds[:, None]).all()


def test_shares_are_the_best_tenths_of_at_most_two_neighborhoods():
    rng = np.random.default_rng(6)
    errors = rng.normal(size=(5, 400)) * np.c_[[1.0, 1.3, 2.0, 1.1, 3.0]] + rng.normal(size=400)
    options = [
        tenths / 10 * np.eye(5)[a] + (1 - tenths / 10) * np.eye(5)[b]
        for a, b in itertools.combinations(range(5), 2)
        for tenths in range(11)
    ]
    best = min(options, key=lambda shares: np.sum((shares @ errors) ** 2))
    assert_allclose(choose_shares(errors, np.arange(5), 2), best)


@pytest.mark.parametrize(("rows", "count", "held"), [(6, 3, 6), (700, 4, 700), (10**6, 1, 8000)])
def test_held_out_rows_are_never_learned_from(rows, count, held):
    splits = plan_splits(Folds(np.arange(rows), None, ""))
    assert (len(splits), len(np.unique(np.concatenate([s.held_out for s in splits])))) == (
        count,
        held,
    )
    assert not any(np.isin(split.held_out, split.learned_from).any() for split in splits)


def test_one_row_folds_are_joined_so_that_learning_is_not_repeated_for_each():
    rows = np.arange(80)
    splits = plan_splits(Folds(rows, [(np.delete(rows, i), rows[i : i + 1]) for i in rows], ""))
    assert [(len(split.learned_from), len(split.held_out)) for split in splits] == [(70, 10)] * 5
