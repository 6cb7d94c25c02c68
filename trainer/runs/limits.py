"""The alarm's limits on each correction, channel and share.

Laboratories differ in ways that do no harm, so a limit is not drawn around the training runs. It stands where the
trials that are still accurate end, and so is wide for a channel that hardly matters to the classifier.
"""

import numpy as np

from plainsvm.model import Floats
from plainsvm.prediction.alarm import Tally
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
SHARE_RISES = (3.2, 9)
"""Whatever those give, three times the usual share is allowed and ten times is not."""
LEAST_RISE, BEYOND_SEEN = 0.03, 1.25
"""Yet a share may always rise by 3 points, and to a quarter above the largest in a training run."""
FALL_OF_USUAL, FALL_OF_LEAST = 5, 3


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


def share_limits(good: list[Tally], labelled: Floats) -> Floats:
    """The good runs say what is usual. `labelled` holds every run's true shares: such specimens occur too."""
    predicted = np.array([run.counts / run.classified for run in good])
    usual, seen = np.median(predicted, axis=0), np.vstack([predicted, labelled])
    odds = np.maximum(RISE_OF_USUAL * _odds(usual), RISE_OF_LARGEST * _odds(seen.max(axis=0)))
    most = np.clip(odds / (1 + odds), *np.multiply.outer(SHARE_RISES, usual))
    most = np.max([most, usual + LEAST_RISE, BEYOND_SEEN * seen.max(axis=0)], axis=0)
    return np.column_stack([np.minimum(usual / FALL_OF_USUAL, seen.min(axis=0) / FALL_OF_LEAST), np.minimum(most, 1)])


def _odds(shares: Floats) -> Floats:
    return np.asarray(shares / np.maximum(1 - shares, 1e-9))


def _limit(good: Floats, accurate: Floats, least: Floats) -> Floats:
    reached = [np.quantile(accurate, ACCURATE_SHARE, axis=0), ALLOWANCE * np.quantile(good, GOOD_SHARE, axis=0)]
    return np.asarray(np.max([*reached, least], axis=0))
