"""Which features have a tail that would squash their bulk under standard scaling.

The constants were chosen by cross-validation on training rows; `benchmarks/transforms.py rule` repeats that.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from plainsvm.model import Floats, Scaling

TAIL_RATIO, TAIL_KURTOSIS = 1.5, 10.0
"""A normal distribution has 1.48 and 3. Clusters have a small kurtosis, and a rare flag has a ratio of 1."""
SQUASHING_RATIO = 10.0
"""From here on the bulk is lost whatever the kurtosis, as when a fifth of the rows hold a code for "missing"."""
LEAST_SHARE, MOST_SHARE = 1 / 16, 1.0
"""Of the bulk's spread, for a cofactor."""
LEAST_SPREAD = 2e-4
"""Of the distance within which nine tenths of the values lie. Integer code could not resolve less."""
NOISE = 1e-10
"""A distance below this share of the large ones is what rounding has left of 0."""
SAMPLE_ROWS = 4096


@dataclass(frozen=True, eq=False)
class Bulk:
    """Of each column. Values that equal the centre are left out of the spread, since in sparse data most do."""

    centres: Floats
    """The median."""
    spreads: Floats
    """The median distance from the centre, or 0 if no value differs from it."""
    differing: Floats
    """The share of the values that differ from the centre."""

    @classmethod
    def of(cls, x: Floats, weights: Floats | None, about_zero: bool = False) -> Self:
        columns = np.sort(_sample(x, weights).T.copy())
        each, n = np.arange(len(columns)), columns.shape[1]
        centres = np.zeros(len(columns)) if about_zero else columns[:, (n - 1) // 2]
        distances = np.sort(np.abs(columns - centres[:, None]))
        # The greatest distance is no measure of noise, since it may be a fill value such as 1e30.
        second = (distances * (distances < distances[:, -1:])).max(axis=1, keepdims=True)
        distances[distances < second * NOISE] = 0
        differing = np.count_nonzero(distances, axis=1)
        median, far = (distances[each, n - 1 - differing // part] for part in (2, 10))
        return cls(centres, np.maximum(median, far * LEAST_SPREAD), differing / n)

    @property
    def cofactors(self) -> Floats:
        """A dense bulk stays nearly straight. In a sparse feature, it tells most whether a value differs at all."""
        return self.spreads * np.maximum(MOST_SHARE * self.differing**2, LEAST_SHARE)


def has_long_tail(x: Floats, weights: Floats | None, standard: Scaling, bulk: Bulk) -> NDArray[np.bool_]:
    """The ratio is that of the root mean square to the median, among the distances from the centre that are not 0."""
    judged = (bulk.spreads > 0) & (standard.scales > 0)
    in_deviations = np.sqrt(1 + np.square(standard.apply(bulk.centres)))
    ratios = judged * in_deviations / np.where(judged, np.sqrt(bulk.differing) * bulk.spreads * standard.scales, 1)
    found = ratios > SQUASHING_RATIO
    if doubtful := np.flatnonzero(~found & (ratios > TAIL_RATIO)).tolist():
        squares = np.square(standard.take(doubtful).apply(x[:, doubtful]))
        found[doubtful] = np.average(np.square(squares), axis=0, weights=weights) > TAIL_KURTOSIS
    return np.asarray(found)


def _sample(x: Floats, weights: Floats | None) -> Floats:
    """Rows at equal distances along their summed weights."""
    if weights is None or not np.ptp(weights):
        return x[:: 1 + (len(x) - 1) // SAMPLE_ROWS]
    size, ends = min(4 * len(x), SAMPLE_ROWS), np.cumsum(weights)
    return np.asarray(x[np.searchsorted(ends, (np.arange(size) + 0.5) * (ends[-1] / size))])
