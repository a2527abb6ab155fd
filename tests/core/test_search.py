import math
import zlib

import numpy as np
import oracle
import pytest

from nearkin._rule import nearest_k
from nearkin._search import Index, Metric, Reach, job
from nearkin._search.planner import ENGINES
from nearkin._search.probe import Probe
from nearkin._search.single import SingleSearch


def lists_of(index, queries, reach, n_jobs=None):
    lists = [None] * len(queries)

    def keep(batch):
        for query, start, stop in zip(
            batch.position, batch.lists.start, batch.lists.stop, strict=True
        ):
            assert lists[query] is None
            lists[query] = (
                batch.lists.point[start:stop].tolist(),
                batch.lists.distance[start:stop].tolist(),
            )

    index.search(np.ascontiguousarray(queries), reach, keep, n_jobs)
    return lists


def check_engines(rows, queries, metric, reach, engines=ENGINES):
    """Every engine gives the same bits, and those are the oracle's neighbourhoods."""
    indexes = [Index(rows, metric, engine=engine) for engine in engines]
    first, *others = (lists_of(index, queries, reach) for index in indexes)
    for other in others:
        assert other == first
    values = indexes[0].points.values
    terms = metric.power, metric.weight, metric.is_category, metric.skips_blanks
    for query, (points, found) in list(zip(queries, first, strict=True))[:12]:
        distance = oracle.distances(values, query, *terms)
        ordered = np.sort(oracle.distances(rows, query, *terms))
        edge = min(reach.radius, ordered[reach.k - 1] if reach.k <= len(rows) else math.inf)
        expected = (distance <= edge) | oracle.is_tied(distance, edge, reach.tolerance)
        assert sorted(points) == np.flatnonzero(expected).tolist()
        np.testing.assert_allclose(found, distance[points], rtol=1e-13)
        assert list(zip(found, points, strict=True)) == sorted(zip(found, points, strict=True))


@pytest.mark.parametrize("kind", oracle.DATA)
@pytest.mark.parametrize("power", [2.0, 1.0, math.inf, 3.5])
def test_engines_agree_with_the_oracle(kind, power):
    rng = np.random.default_rng(zlib.crc32(f"{kind}{power}".encode()))
    engines = ENGINES if power == 2.0 else ("scan", "skim", "tree", "sweep")
    for columns in (1, 3, 9, 61):
        count = int(rng.choice([1, 2, 17, 300, 2500]))
        rows, queries = oracle.draw(kind, rng, count, 70, columns)
        for k in {1, min(count, 10), int(rng.integers(1, count + 1)), count}:
            check_engines(rows, queries, Metric(power), Reach(k, 1e-10), engines)


@pytest.mark.parametrize("power", [2.0, 1.0])
@pytest.mark.parametrize("levels", [2, 7, 900])
def test_weights_and_categories(power, levels):
    rng = np.random.default_rng(levels)
    both = np.column_stack(
        [rng.integers(18, 70, 3200), rng.integers(0, levels, (3200, 2)), rng.normal(size=3200)]
    )
    both[-20:, 1], both[-30:-10, 2] = -1, levels
    metric = Metric(
        power,
        np.array([1 / 15, 1.0, 0.3, 0.0 if levels == 7 else 2.0]),
        np.array([0, 1, 1, 0], bool),
    )
    for k in (1, 25):
        check_engines(
            both[:3000], both[:2999:-1], metric, Reach(k, 1e-10), ("scan", "skim", "tree", "sweep")
        )


@pytest.mark.parametrize("power", [2.0, 1.0])
@pytest.mark.parametrize("columns", [12, 16, 23])
def test_wide_weighted_rows_are_confirmed_to_the_bit(power, columns):
    rng = np.random.default_rng(columns)
    both, is_category = rng.normal(size=(540, columns)), np.arange(columns) % 3 == 1
    both[:, is_category] = rng.integers(0, 4, both[:, is_category].shape)
    metric = Metric(power, rng.lognormal(size=columns), is_category)
    check_engines(both[:500], both[500:], metric, Reach(11, 1e-10), ("skim", "sweep"))


@pytest.mark.parametrize("kind", ["normal", "large-offset", "duplicated", "outliers", "extreme"])
@pytest.mark.parametrize("columns", [2, 19])
def test_float32_rows_are_kept_narrow_and_give_the_same_bits(kind, columns):
    rows, queries = oracle.draw(kind.replace("extreme", "normal"), 3, 1500, 30, columns)
    if kind == "extreme":
        rows[::2], rows[1::4] = np.sign(rows[::2]) * 3e38, rows[1::4] * 1e-42
    rows, reach = rows.astype(np.float32), Reach(8, 1e-10)
    expected = lists_of(Index(rows.astype(float), Metric(), engine="sweep"), queries, reach)
    for engine in ENGINES:
        index = Index(rows, Metric(), engine=engine)
        assert index.points.values.dtype == np.float32
        assert lists_of(index, queries, reach) == expected


@pytest.mark.parametrize("weight", [1e-300, 1e-100, 1e-30, 1e25, 1e100])
def test_extreme_weights(weight):
    rows, queries = oracle.draw("normal", 8, 900, 20, 3)
    metric = Metric(weight=np.array([weight, weight, 1.0]))
    for unit in ([1.0, 1.0, 1.0], [1 / weight, 1.0, 1.0]):
        check_engines(rows * unit, queries * unit, metric, Reach(5, 1e-10))


@pytest.mark.parametrize("kind", ["normal", "decimal-grid", "heavy-tailed"])
def test_radius(kind):
    rows, queries = oracle.draw(kind, 1, 2000, 100, 4)
    for radius in (0.0, 0.3, 1.5, 1e9):
        check_engines(rows, queries, Metric(), Reach(2001, 1e-10, radius))


@pytest.mark.parametrize("kind", ["normal", "tie-heavy", "large-offset"])
def test_skipping_blanks(kind):
    rows, queries = oracle.draw(kind, 2, 1500, 60, 4)
    for table in (rows, queries):
        table[np.random.default_rng(3).random(table.shape) < 0.3] = np.nan
    for k in (1, 40, 1500):
        check_engines(rows, queries, Metric(skips_blanks=True), Reach(k, 1e-10), ("tree", "sweep"))


@pytest.mark.parametrize("power", [2.0, 1.0, 3.5])
@pytest.mark.parametrize("columns", [2, 8, 300])
@pytest.mark.parametrize("spacing", [1e-15, 1e-9, 1e-7, 1e-5, 1e-4, 1e-3])
def test_margins_hold_at_their_edge(power, columns, spacing):
    """A shell of rows so thin that rounding, and nothing else, decides their screened order."""
    rng = np.random.default_rng(columns)
    directions = rng.normal(size=(600, columns))
    directions /= np.linalg.norm(directions, power, axis=1, keepdims=True)
    center = rng.normal(size=columns) * 3
    shell = center + directions * (1 + spacing * rng.random((600, 1)))
    rows = np.vstack([shell, rng.normal(size=(900, columns)) * 5 - 9])
    queries = center + rng.normal(size=(12, columns)) * spacing / columns
    indexes = [
        Index(rows, Metric(power), engine=engine) for engine in ("sweep", "tree", "scan", "skim")
    ]
    for tolerance in (0.0, spacing / 50):
        exact, *screened = (lists_of(index, queries, Reach(7, tolerance)) for index in indexes)
        assert screened == [exact] * 3


@pytest.mark.parametrize(("run", "rotated"), [(1, 0), (8, 8), (32, 32)])
def test_the_scan_rotates_runs_of_like_columns(run, rotated):
    rng = np.random.default_rng(run)
    both = np.repeat(rng.normal(size=(2100, 139)), run, axis=1)[:, :139]
    both += rng.normal(size=both.shape) / 20
    check_engines(both[:2000], both[2000:], Metric(), Reach(4, 1e-10), ("scan", "sweep"))
    planner = Index(both, Metric(), engine="scan").planner
    assert planner.engine_for(1, Reach(1, 0.0), 1)._rounder.grid.rotated == rotated


def test_worst_case_rounding_in_the_scan():
    """Each coordinate lies half a grid step out, in the direction that misleads the most."""
    rows = np.random.default_rng(0).normal(size=(4000, 16))
    index = Index(rows, Metric(), engine="scan")
    lists_of(index, rows[:20], Reach(1, 0.0))
    grid = index.planner.engine_for(0, Reach(1, 0.0), 1)._rounder.grid
    sampled = np.isin(
        rows[:, 0], np.r_[index.points.sample(128)[:, 0], index.points.sample(33)[:, 0]]
    )
    nearest, decoy = np.flatnonzero(~sampled)[:2]
    rows[nearest], rows[decoy], query = (
        grid.center + step / grid.factor for step in (9.51, -8.53, 0.495)
    )
    # They screen at 10 and 9 steps a column, but are truly 9.015 and 9.025 away.
    found = nearest_k(Index(rows, Metric(), engine="scan"), np.tile(query, (20, 1)), 1)[1]
    assert (found == nearest).all()


def test_threads_batches_and_layouts_give_the_same_bits():
    rows, queries = oracle.draw("decimal-grid", 4, 20_000, 5000, 7)
    expected = nearest_k(Index(rows, Metric(), engine="sweep"), queries[:300], 9)
    for layout in (rows, np.asfortranarray(rows), np.repeat(rows, 2, axis=1)[:, ::2]):
        index = Index(layout, Metric())
        whole = [nearest_k(index, queries, 9, n_jobs=n_jobs) for n_jobs in (1, 3)]
        parts = [nearest_k(index, queries[i : i + 7], 9) for i in range(0, 301, 7)]
        for found in (*whole, map(np.vstack, zip(*parts, strict=True))):
            for mine, theirs in zip(found, expected, strict=True):
                np.testing.assert_array_equal(mine[:300], theirs)


@pytest.mark.parametrize("kind", ["normal", "tie-heavy", "duplicated"])
@pytest.mark.parametrize("k", [1, 6, 199])
def test_exactly_k_rows_by_distance_then_number(kind, k):
    rows, _ = oracle.draw(kind, 5, 200, 0, 3)
    index, everyone = Index(rows, Metric(1.0)), np.arange(200)
    for own_rows in (None, everyone):
        _, found = nearest_k(index, rows, k, own_rows)
        for row in everyone:
            order = np.argsort(oracle.distances(rows, rows[row], 1.0), kind="stable")
            assert found[row].tolist() == [i for i in order if own_rows is None or i != row][:k]


@pytest.mark.parametrize(("engine", "columns", "most"), [("tree", 2, 0.01), ("scan", 30, 0.15)])
def test_engines_prune(engine, columns, most):
    rng = np.random.default_rng(6)
    both = (
        rng.normal(size=(44_000, columns))
        + 6 * rng.normal(size=(40, columns))[rng.integers(0, 40, 44_000)]
    )
    index = Index(both[:40_000], Metric(), engine=engine)
    nearest_k(index, both[40_000:], 5, n_jobs=1)
    assert index.planner.engine_for(0, Reach(1, 0.0), 1).keys_per_query < most * 40_000


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("apart", [0, 2])
def test_the_scan_keeps_its_cells_only_where_there_are_clusters(seed, apart):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(20_000, 80))
    rows += apart * rng.normal(size=(40, 80))[rng.integers(0, 40, len(rows))]
    rows[rng.integers(0, len(rows), 10)] *= 1e6
    engine = Index(rows, Metric(), engine="scan").planner.engine_for(5000, Reach(1, 0.0), 1)
    assert (len(engine._cells.centers) > 1) == bool(apart)


def test_a_million_identical_rows_are_one_entry():
    rows = np.zeros((1_000_000, 1))
    rows[-1] = 5
    assert lists_of(Index(rows, Metric()), np.ones((1, 1)), Reach(3, 1e-10)) == [([0], [1.0])]


@pytest.mark.parametrize("engine", ["scan", "skim", "sweep"])
@pytest.mark.parametrize("kind", ["outliers", "tie-heavy"])
def test_threads_can_share_one_query(engine, kind, monkeypatch):
    rows, queries = oracle.draw(kind, 9, 30_000, 5, 6)
    expected = lists_of(Index(rows, Metric()), queries, Reach(12, 1e-10), 1)
    monkeypatch.setattr(job, "_WORTH_A_THREAD", 1.0)
    assert lists_of(Index(rows, Metric(), engine=engine), queries, Reach(12, 1e-10), 3) == expected


def test_setting_up_single_searches_does_not_inflate_the_plan():
    index = Index(np.random.default_rng(0).normal(size=(500, 2)), Metric())
    for _ in range(600):
        single = SingleSearch(index, Reach(1, 0.0), np.zeros((1, 2)), 1)
    assert single.find(index.points.values[[7]])
    assert single.lists.point[0] == 7
    assert index.planner.asked[0] <= 600 * 2000


def test_the_probe_tells_clusters_from_one_cloud():
    rng = np.random.default_rng(0)
    cloud = rng.normal(size=(20_000, 40))
    clusters = cloud + 3 * rng.normal(size=(20, 40))[rng.integers(0, 20, len(cloud))]
    shares = [
        Probe(Index(rows, Metric()).points).rows_reached(10, 200) / 20_000
        for rows in (cloud, clusters)
    ]
    assert shares[0] > 0.95
    assert shares[1] < 0.2
