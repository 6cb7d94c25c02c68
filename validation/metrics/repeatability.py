"""How much a run's result would vary if the same specimen were measured again, by resampling its rows."""

from dataclasses import replace

import numpy as np

from plainsvm.dataset import Categories, Dataset
from plainsvm.model import Floats, Ints, Label, Model, Value
from plainsvm.prediction.counts import counting_errors, percentages_of
from plainsvm.prediction.rows import Prediction
from plainsvm.prediction.runs import RunResult
from plainsvm.progress import advance
from plainsvm.validation.metrics.robustness import Predict, affordable_rows

RESAMPLES = 20
LEAST_COUNT = 10
"""A class with fewer rows in a run is left out of that run's ratios, which a single row would sway."""


class RunRepeats(Value):
    run: Label
    scatter: list[float]
    counting: list[float]
    """For each class, in points: the standard deviation of its percentage, and that from counting alone."""
    ratios: list[float | None]
    other_verdicts: int
    """The resamples in which the alarm judged the run otherwise."""
    largest_change: float
    changed_class: str
    """In points: the most that a percentage moved in a resample that was not flagged."""


class Repeatability(Value):
    resamples: int
    runs: list[RunRepeats]
    """All that give a count, or a seeded sample of them."""


def resample(
    model: Model, data: Dataset, first: tuple[Prediction, list[RunResult]], predict: Predict, seed: int
) -> Repeatability | None:
    """`first` is what the data itself gives. None where the rows of a run have no bearing on each other."""
    if data.runs is None or not (model.alarm or model.alignment):
        return None
    rng, (prediction, results) = np.random.default_rng(seed), first
    results = [result for result in results if result.counts.any()]
    order = rng.permutation(len(results))
    enough = np.searchsorted(np.cumsum([len(results[r].rows) for r in order]), affordable_rows(model)) + 1
    chosen = [results[r] for r in np.sort(order[:enough])]
    repeats: list[RunRepeats] = []
    for result in chosen:
        advance("resampling the runs", len(repeats), len(chosen))
        drawn = rng.choice(result.rows, (RESAMPLES, len(result.rows)))
        runs = Categories("resample", tuple(range(RESAMPLES)), np.repeat(np.arange(RESAMPLES), len(result.rows)))
        again = predict(replace(data.take(drawn.ravel()), runs=runs))[1]
        unchanged = [
            np.bincount(row + 1, minlength=len(model.classes) + 1)[1:] for row in prediction.class_index[drawn]
        ]
        repeats.append(_repeats(model, result, again, np.array(unchanged)))
    return Repeatability(resamples=RESAMPLES, runs=repeats) if repeats else None


def _repeats(model: Model, result: RunResult, again: list[RunResult], unchanged: Ints) -> RunRepeats:
    """`unchanged` has each resample's counts had every row kept its class."""
    found: Floats = np.nan_to_num(percentages_of(np.array([each.counts for each in again])))
    counting = counting_errors(result.counts)
    # The variance of counting is known, so only what the code adds to it is estimated, which few resamples can do.
    added = found.var(axis=0, ddof=1) - np.nan_to_num(percentages_of(unchanged)).var(axis=0, ddof=1)
    scatter = np.sqrt(np.maximum(counting**2 + added, 0))
    changes = (found - percentages_of(result.counts)) * [[each.reliable is not False] for each in again]
    largest = np.unravel_index(np.abs(changes).argmax(), changes.shape)
    assert result.run is not None
    return RunRepeats(
        run=result.run,
        scatter=scatter.tolist(),
        counting=counting.tolist(),
        ratios=[
            s / c if c and n >= LEAST_COUNT else None for s, c, n in zip(scatter, counting, result.counts, strict=True)
        ],
        other_verdicts=sum(each.reliable != result.reliable for each in again),
        largest_change=changes[largest],
        changed_class=str(model.classes[largest[1]]),
    )
