"""The alarm's limits on each correction, channel, pile and share.

Laboratories differ in ways that do no harm, so a limit is not drawn around the training runs. It stands where the
trials that are still accurate end, and so is wide for a channel that hardly matters to the classifier.
"""

import numpy as np
from numpy.typing import NDArray

from plainsvm.model import Floats, Model
from plainsvm.prediction.alarm import PILE_SPARE_ROWS, SPARE_ROWS, Tally
from plainsvm.prediction.alignment import MAX_DEVIATION

ACCURATE_SHARE = 0.99
"""So many of the accurate trials are within each limit."""
GOOD_SHARE, ALLOWANCE = 0.98, 1.5
"""A limit is also at least this many times what so many of the good runs and their mixes reach."""
LEAST_GAIN, LEAST_OFFSET = 0.15, 0.5
"""A gain this far from 1, and an offset of so many standard deviations of the feature, are always allowed."""
LEAST_SHIFT, LEAST_CHANGE_OF_SPREAD = 0.3, 0.25
STUCK = 0.75
"""A channel that has lost this share of its spread rings even if that does no harm, unless good runs come near."""
RISE_OF_USUAL, RISE_OF_LARGEST = 5, 3.2
"""A class's odds may be five times the usual, and over three times the largest in a training run."""
SHARE_RISES = (3.5, 6)
"""Whatever those give, three times the usual share is allowed and ten times is not."""
LEAST_RISE, BEYOND_SEEN = 0.03, 1.25
"""Yet a share may always rise by 3 points, and to a quarter above the largest in a training run."""
FALLS_OF_USUAL, RISE_OF_SPILL = (10, 5), 2
"""The least share is twice what a class still gets when it is absent, but from a tenth to a fifth of the usual."""
FALL_OF_LEAST, FALL_OF_LEAST_IF_RARE, RARE_ROWS = 1.5, 3, 15
"""It is also so many times below the least in a good run. A rare class has fewer clear rows, so all its rows count."""
FALL_OF_LABELLED = 2
"""And so many times below the least true share in any training run, good or not."""
MOST_SPILL = 0.5
"""A class that keeps so much of its usual share when it is absent cannot be seen to vanish, and has no least share."""
MOST_FADED = 0.05
"""A class whose rows all move inside the margin in more of the harmless trials is judged by all its rows."""
BINS_IN_A_DEVIATION, LEAST_STEPS_IN_A_BIN, MOST_BINS_IN_THE_RANGE = 8, 2, 1 << 22
LEAST_PILE, PILE_ALLOWANCE = 0.14, 2


def correction_limits(good: Floats, accurate: Floats, deviations: Floats) -> Floats:
    """From the trials' corrections (trials, features, 2), and the features' deviations in the alignment's unit."""
    least = np.column_stack([np.full(len(deviations), LEAST_GAIN), LEAST_OFFSET * deviations])
    return _limit(np.abs(good), np.abs(accurate), least)


def channel_limits(real: list[Tally], good: list[Tally], accurate: list[Tally]) -> Floats:
    usual = np.mean([run.channels[:, 1] for run in real], axis=0)
    good_shift, good_spread = np.stack([run.channels.T for run in good], axis=1)
    shift, spread = np.stack([run.channels.T for run in accurate], axis=1)
    least = LEAST_CHANGE_OF_SPREAD * np.where(usual > 0, usual, 1)
    wider = _limit(good_spread - usual, spread - usual, least)
    narrower = _limit(usual - good_spread, np.minimum(usual - spread, STUCK * usual), least)
    limits = [_limit(good_shift, shift, np.full(len(usual), LEAST_SHIFT)), usual - narrower, usual + wider]
    return np.clip(np.column_stack(limits), 0, MAX_DEVIATION + 1)


def bin_widths(model: Model, scales: Floats, runs: list[Floats]) -> Floats:
    """Powers of two: fine beside the narrowest class, but not finer than the steps in which a feature is measured."""
    narrowest = np.divide(1, scales.max(axis=0), out=np.zeros(scales.shape[1]), where=scales.any(axis=0))
    gaps = [[_usual_gap(column) for column in x.T] for x in runs]
    steps = np.maximum(np.median(gaps, axis=0), [given.step or 0 for given in model.inputs])
    finest = np.maximum(LEAST_STEPS_IN_A_BIN * steps, np.abs(model.ranges).max(axis=0) / MOST_BINS_IN_THE_RANGE)
    widths = np.maximum(narrowest / BINS_IN_A_DEVIATION, finest)
    return np.asarray(2.0 ** np.rint(np.log2(np.where(widths > 0, widths, 1))))


def _usual_gap(values: Floats) -> float:
    """A low quantile, which is the step if there is one, and far below any bin if not."""
    gaps = np.diff(np.unique(values))
    return float(np.quantile(gaps, 0.1)) if len(gaps) else 0.0


def pile_limits(real: list[Tally], good: list[Tally]) -> Floats:
    """A feature that takes few values, or piles up at an end of its range, does so in good runs too."""
    of_real, of_good = ([run.piles - PILE_SPARE_ROWS / run.classified for run in group] for group in (real, good))
    reached = np.maximum(np.max(of_real, axis=0), np.quantile(of_good, GOOD_SHARE, axis=0))
    return np.asarray(np.clip(PILE_ALLOWANCE * reached, LEAST_PILE, 1))


def share_limits(
    good: list[Tally], harmless: list[Tally], without: list[list[Tally]], labelled: Floats
) -> tuple[Floats, Floats]:
    """The alarm's `share_limits` and `clear_shares`.

    The good runs say what is usual. `without` holds the trials that lack each class, and `labelled` every run's true
    shares: such specimens occur too.
    """
    predicted, sizes = np.array([run.shares for run in good]), np.array([[run.classified] for run in good])
    usual, seen = np.median(predicted, axis=0), np.vstack([predicted, labelled])
    odds = np.maximum(RISE_OF_USUAL * _odds(usual), RISE_OF_LARGEST * _odds(seen.max(axis=0)))
    most = np.clip(odds / (1 + odds), *np.multiply.outer(SHARE_RISES, usual))
    most = np.max([most, usual + LEAST_RISE, BEYOND_SEEN * seen.max(axis=0)], axis=0)

    spill = [[run.shares[k] for run in runs] for k, runs in enumerate(without)]
    clear_spill = [[run.clear_shares[k] for run in runs] for k, runs in enumerate(without)]
    clear_shares = np.array([run.clear_shares for run in good])
    rare = np.median(clear_shares * sizes, axis=0) < RARE_ROWS
    of_all, of_clear = _least_shares(predicted, spill, rare), _least_shares(clear_shares, clear_spill, rare)
    faded = [
        (run.clear_shares < of_clear - SPARE_ROWS[0] / run.classified) & (run.shares >= usual / 2)
        for run in good + harmless
    ]
    clear = (np.mean(faded, axis=0) <= MOST_FADED) & ~rare
    hidden = np.array([np.mean(shares or [0]) for shares in spill]) >= MOST_SPILL * usual
    least = np.minimum(np.where(clear, of_clear, of_all), labelled.min(axis=0) / FALL_OF_LABELLED) * ~hidden
    return np.column_stack([least, np.minimum(most, 1)]), clear.astype(np.float64)


def _least_shares(good: Floats, absent: list[list[float]], rare: NDArray[np.bool_]) -> Floats:
    """From (runs, classes), and each class's shares in the trials that lack it."""
    usual, spill = np.median(good, axis=0), np.array([np.quantile(shares or [0], 0.9) for shares in absent])
    least = np.clip(RISE_OF_SPILL * spill, *np.divide.outer(usual, FALLS_OF_USUAL).T)
    return np.asarray(np.minimum(least, good.min(axis=0) / np.where(rare, FALL_OF_LEAST_IF_RARE, FALL_OF_LEAST)))


def _odds(shares: Floats) -> Floats:
    return np.asarray(shares / np.maximum(1 - shares, 1e-9))


def _limit(good: Floats, accurate: Floats, least: Floats) -> Floats:
    reached = [np.quantile(accurate, ACCURATE_SHARE, axis=0), ALLOWANCE * np.quantile(good, GOOD_SHARE, axis=0)]
    return np.asarray(np.max([*reached, least], axis=0))
