import numpy as np
import pytest
from scipy import stats

from plainsvm.text import percent
from plainsvm.validation import formatting
from plainsvm.validation.metrics.statistics import bland_altman, passing_bablok, proportion

TRIALS = 1000


def test_the_interval_is_that_of_the_survey_package():
    # R's survey 4.1.1, with a row for each cell: svyciprop(~y, as.svrepdesign(design, type="JK1"), method="beta")
    found = proportion([190, 150, 297, 88, 395, 240, 101, 176], [200, 210, 300, 120, 400, 250, 130, 180])
    assert (found.count, found.total, found.runs) == (1637, 1790, 8)
    assert found.interval == pytest.approx((0.767984278295, 0.982418820119), abs=1e-11)


@pytest.mark.parametrize("count", [0, 1, 37, 50])
def test_one_run_gives_the_exact_binomial_interval(count):
    found = proportion([count, 0], [50, 0])
    assert found.runs == 1
    assert found.interval == pytest.approx(tuple(stats.binomtest(count, 50).proportion_ci()), abs=1e-9)


def test_no_rows_give_no_figure():
    assert proportion([0, 0], [0, 0]) is None


def coverage(n_runs, accuracy, correlation, interval):
    """Runs of unequal length, whose own accuracies scatter as a beta distribution."""
    rng, spread, covered = np.random.default_rng(n_runs), 1 / correlation - 1, 0
    for _ in range(TRIALS):
        sizes = rng.integers(500, 3500, n_runs)
        hits = rng.binomial(sizes, rng.beta(accuracy * spread, (1 - accuracy) * spread, n_runs))
        low, high = interval(hits, sizes)
        covered += low <= accuracy <= high
    return covered / TRIALS


@pytest.mark.parametrize("n_runs", [2, 5, 20, 60])
@pytest.mark.parametrize(("accuracy", "correlation"), [(0.95, 1e-6), (0.95, 0.03), (0.7, 0.1), (0.999, 0.01)])
def test_the_interval_covers_the_truth(n_runs, accuracy, correlation):
    assert coverage(n_runs, accuracy, correlation, lambda *runs: proportion(*runs).interval) >= 0.93


def test_an_interval_over_rows_would_not():
    assert coverage(20, 0.95, 0.03, lambda hits, sizes: proportion([hits.sum()], [sizes.sum()]).interval) < 0.4


def test_zero_errors_leave_an_interval_that_an_error_only_widens():
    lows = [proportion([1000 - errors] + [1000] * 19, [1000] * 20).interval[0] for errors in (0, 1, 2, 50, 500)]
    assert 0.99 < lows[0] < 0.999
    assert lows == sorted(lows, reverse=True)


@pytest.mark.parametrize("seed", range(20))
def test_passing_bablok_is_theil_sen_turned_by_45_degrees(seed):
    """The shift by the slopes below -1 is what makes the two equal, so noisy points test just that."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 1, rng.choice([14, 15, 22, 43]))  # an odd number of slopes, so that the median is one of them
    y = 0.1 + rng.uniform(0.7, 1.4) * x + rng.normal(0, 0.15, len(x))
    turned = stats.theilslopes(y - x, x + y)
    slope, low, high = ((1 + s) / (1 - s) for s in (turned.slope, turned.low_slope, turned.high_slope))
    line = passing_bablok(x, y)
    assert (line.slope, *line.slope_interval) == pytest.approx((slope, low, high))
    assert (line.intercept, *line.intercept_interval) == pytest.approx(
        [np.median(y - b * x) for b in (slope, high, low)]
    )


def test_passing_bablok_with_ties_and_too_few_points():
    x = np.array([0.1, 0.2, 0.3, 0.3, 0.7])
    assert passing_bablok(x, x).slope == 1
    assert passing_bablok(x[:3], 2 * x[:3]).slope_interval is None
    assert passing_bablok(np.array([0.1, 0.2, 0.3]), np.array([0.1, 0.3, 0.2])).slope == pytest.approx(1.25)
    assert passing_bablok(x[:1], x[:1]) is None
    assert passing_bablok(np.zeros(5), x) is None
    assert passing_bablok(np.zeros(5), np.zeros(5)) is None


def test_bland_altman_is_the_paired_t_interval():
    x, y = np.random.default_rng(0).normal(size=(2, 17))
    found, described = bland_altman(x, y), stats.describe(y - x)
    assert found.bias_interval == pytest.approx(tuple(stats.ttest_rel(y, x).confidence_interval()))
    assert found.limits == pytest.approx(stats.norm.interval(0.95, described.mean, described.variance**0.5), abs=1e-4)
    assert bland_altman(x[:1], y[:1]) is None


def test_rounding_never_flatters():
    shares = (1, 0.99999, 0.00001, 0)
    assert [percent(share) for share in shares] == ["100.00%", "99.999%", "0.001%", "0.00%"]
    assert formatting.interval((0.94999, 0.95001)) == "94.9 to 95.1%"
