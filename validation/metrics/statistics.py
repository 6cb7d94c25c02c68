"""Intervals for proportions that respect runs, and the agreement of two ways to measure one quantity."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, nctdtrit, ndtri, stdtrit

from plainsvm.model import Floats, Value

TAIL = 0.025
"""Every interval is two-sided, at 95%."""
LIMIT_DEVIATIONS = 1.96
"""95% of normal differences lie within so many standard deviations, as Bland and Altman round it."""
LEAST_CORRELATION = 0.01
"""Rows of one run are taken to be at least this alike. Few errors, or none, cannot show that they are less so."""
MOST_POINTS_IN_A_FIT = 3000
"""Passing–Bablok sorts a slope for every two points."""
FEWEST_POINTS_IN_A_TREND = 6

Bounds = tuple[float, float]


class Proportion(Value):
    count: int
    total: int
    value: float
    interval: Bounds
    runs: int
    """How many runs have a row in `total`. With one, the interval leaves out the variation between runs."""
    copies: float = 1.0
    """How often a row stands among those in `total`, on average over the rows. The interval allows for it."""


def proportion(counts: ArrayLike, totals: ArrayLike, copies: float = 1.0) -> Proportion | None:
    """Σ counts / Σ totals, from an entry for each run. None if there are no rows.

    The interval is Korn and Graubard's: Clopper–Pearson's, for the number of independent rows that would vary as much
    as these runs do.
    """
    sizes = np.asarray(totals, dtype=np.float64)
    hits, sizes = np.asarray(counts, dtype=np.float64)[sizes > 0], sizes[sizes > 0]
    if not len(sizes):
        return None
    share = float(hits.sum() / sizes.sum())
    rows = _effective_rows(hits, sizes, copies)
    low = betaincinv(rows * share, rows * (1 - share) + 1, TAIL) if share > 0 else 0.0
    high = betaincinv(rows * share + 1, rows * (1 - share), 1 - TAIL) if share < 1 else 1.0
    return Proportion(
        count=int(hits.sum()), total=int(sizes.sum()), value=share, interval=(low, high), runs=len(sizes), copies=copies
    )


def _effective_rows(hits: Floats, sizes: Floats, copies: float) -> float:
    """Copies of a row are all right or all wrong, so Kish's design effect of them alone is `copies`."""
    n_runs, n_rows = len(sizes), float(sizes.sum())
    if n_runs == 1:
        return n_rows / copies
    share = hits.sum() / n_rows
    without_each = (hits.sum() - hits) / (n_rows - sizes)
    jackknife_variance = (n_runs - 1) * without_each.var()
    design_effect = copies + ((sizes**2).sum() / n_rows - 1) * LEAST_CORRELATION
    if 0 < share < 1:
        design_effect = max(design_effect, n_rows * jackknife_variance / (share * (1 - share)))
    # A variance from few runs is itself uncertain, as in Student's t.
    return float(n_rows / design_effect * (stdtrit(n_rows - 1, TAIL) / stdtrit(n_runs - 1, TAIL)) ** 2)


class Line(Value):
    """y = intercept + slope · x. Few points give no intervals."""

    slope: float
    intercept: float
    slope_interval: Bounds | None
    intercept_interval: Bounds | None


def passing_bablok(x: Floats, y: Floats) -> Line | None:
    """Passing and Bablok's regression (1983), which allows for error in both x and y. None where it is undefined."""
    if len(x) > MOST_POINTS_IN_A_FIT:
        return None
    first, second = np.triu_indices(len(x), 1)
    run, rise = x[second] - x[first], y[second] - y[first]
    # Equal points have no slope, and a slope of -1 is left out. Fractions reach it only within rounding.
    kept = np.abs(run + rise) > 1e-12 * np.maximum(np.abs(run), np.abs(rise))
    with np.errstate(divide="ignore"):
        slopes = np.sort(rise[kept] / run[kept])
    shift = int((slopes < -1).sum())

    def ranked(rank: float) -> float:
        """The slope of this rank, counted from 1 after the shift; half a rank lies between two slopes."""
        below, above = math.floor(rank) + shift, math.ceil(rank) + shift
        inside = rank >= 1 and above <= len(slopes)
        return float(slopes[below - 1] + slopes[above - 1]) / 2 if inside else math.nan

    def intercept(slope: float) -> float:
        return float(np.median(y - slope * x))

    slope = ranked((len(slopes) + 1) / 2)
    if not math.isfinite(slope):
        return None
    width = -ndtri(TAIL) * math.sqrt(len(x) * (len(x) - 1) * (2 * len(x) + 5) / 18)
    lower_rank = round((len(slopes) - width) / 2)
    low, high = ranked(lower_rank), ranked(len(slopes) - lower_rank + 1)
    bounded = math.isfinite(low + high)
    return Line(
        slope=slope,
        intercept=intercept(slope),
        slope_interval=(low, high) if bounded else None,
        intercept_interval=(intercept(high), intercept(low)) if bounded else None,
    )


class Trend(Value):
    """Limits of agreement as straight lines, by Bland and Altman's regression (1999)."""

    means: Bounds
    """The least and the greatest mean of x and y. The others are the values there."""
    bias: tuple[float, float]
    lower: tuple[float, float]
    upper: tuple[float, float]


class Differences(Value):
    bias: float
    bias_interval: Bounds
    deviation: float
    limits: tuple[float, float]
    """bias ± 1.96 deviations: the limits of agreement."""
    limit_intervals: tuple[Bounds, Bounds] | None = None
    trend: Trend | None = None
    """Only where the differences, or their size, clearly change with the mean, so that constant limits mislead."""

    @property
    def farther_limit(self) -> tuple[float, Bounds | None]:
        """The limit that is farther from 0, and its interval."""
        side = int(self.bias >= 0)
        return self.limits[side], self.limit_intervals[side] if self.limit_intervals else None


def bland_altman(x: Floats, y: Floats) -> Differences | None:
    """Bland and Altman's summary of y - x (1986). None for fewer than two points."""
    if len(x) < 2:
        return None
    bias, deviation = float(np.mean(y - x)), float(np.std(y - x, ddof=1))
    error = -stdtrit(len(x) - 1, TAIL) * deviation / math.sqrt(len(x))
    # The upper limit of normal differences lies t deviations / √n above their mean, where t is noncentral.
    near, far = (
        nctdtrit(len(x) - 1, LIMIT_DEVIATIONS * math.sqrt(len(x)), [TAIL, 1 - TAIL]) * deviation / math.sqrt(len(x))
    )
    return Differences(
        bias=bias,
        bias_interval=(bias - error, bias + error),
        deviation=deviation,
        limits=(bias - LIMIT_DEVIATIONS * deviation, bias + LIMIT_DEVIATIONS * deviation),
        limit_intervals=((bias - far, bias - near), (bias + near, bias + far)),
        trend=_trend((x + y) / 2, y - x),
    )


def _trend(means: Floats, differences: Floats) -> Trend | None:
    if len(means) < FEWEST_POINTS_IN_A_TREND or np.ptp(means) < 1e-9 or np.ptp(differences) < 1e-9:
        return None
    centred = means - means.mean()

    def fit(values: Floats) -> tuple[Floats, bool]:
        """The least-squares line at each mean, and whether its slope differs from 0 at the 5% level."""
        slope = centred @ values / (centred @ centred)
        fitted = values.mean() + slope * centred
        error = math.sqrt(((values - fitted) ** 2).sum() / (len(means) - 2) / (centred @ centred))
        return fitted, abs(slope) > -stdtrit(len(means) - 2, TAIL) * error

    bias, drifts = fit(differences)
    size, grows = fit(np.abs(differences - bias))
    if not (drifts or grows):
        return None
    # The mean size of a normal deviate is √(2/π) deviations.
    ends, half_width = [means.argmin(), means.argmax()], LIMIT_DEVIATIONS * math.sqrt(math.pi / 2) * np.maximum(size, 0)
    lines = {"means": means, "bias": bias, "lower": bias - half_width, "upper": bias + half_width}
    return Trend.model_validate({key: line[ends].tolist() for key, line in lines.items()})
