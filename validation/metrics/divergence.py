"""Where in the whole range of its inputs a compacted model gives another class than its parent."""

import numpy as np

from plainsvm.model import Floats, Ints, Model, Value
from plainsvm.prediction.rows import predict_rows
from plainsvm.validation.metrics.run_lengths import from_run_lengths, to_run_lengths
from plainsvm.validation.metrics.statistics import Proportion, proportion

MOST_INPUTS = 3
SAMPLES_A_CELL = {1: 1, 2: 2, 3: 8}
"""By the number of inputs. A third input is cut into so many layers, and each cell has a sample in each."""
SIDE = 160


class Divergence(Value):
    """Sampled, not bounded. The grids lie over the first two inputs, and hold no row of any data."""

    inputs: list[str]
    ranges: list[list[float]]
    usual_ranges: list[list[float]]
    """Both have the lower and the upper end of each input."""
    classes: list[int]
    """The compacted model's at the centre of each cell, and at the middle of a third input's usual range."""
    differing: list[int]
    """The samples of each cell on which the two differ, in class or in giving none."""
    share: Proportion

    @property
    def samples_a_cell(self) -> int:
        return SAMPLES_A_CELL[len(self.inputs)]


def map_divergence(parent: Model, model: Model) -> Divergence | None:
    """At one random point in each of equal parts of the model's range, which varies no more than a plain sample."""
    if model.row_length > MOST_INPUTS:
        return None
    rng, layers, differing = np.random.default_rng(0), SAMPLES_A_CELL[model.row_length], np.zeros(SIDE**2, np.int64)
    for layer in range(layers):
        x = _points(model, rng.random((2, SIDE**2)), (layer + rng.random(SIDE**2)) / layers)
        differing += _classes(parent, x) != _classes(model, x)
    return describe_divergence(model, to_run_lengths(differing))


def describe_divergence(model: Model, differing: list[int]) -> Divergence:
    """All that follows from the counts and the compacted model, which is what an audit can repeat."""
    centres = _points(model, np.full((2, SIDE**2), 0.5), np.zeros(SIDE**2))
    centres[:, 2:] = model.usual_ranges.mean(axis=0)[2:]
    share = proportion([from_run_lengths(differing).sum()], [SIDE**2 * SAMPLES_A_CELL[model.row_length]])
    assert share
    return Divergence(
        inputs=[given.name for given in model.row_inputs],
        ranges=model.ranges.T.tolist(),
        usual_ranges=model.usual_ranges.T.tolist(),
        classes=to_run_lengths(_classes(model, centres)),
        differing=differing,
        share=share,
    )


def _classes(model: Model, x: Floats) -> Ints:
    """The points belong to no run, so under a model that aligns they stand for corrected rows."""
    return predict_rows(model.classifier, x).class_index


def _points(model: Model, within_cell: Floats, depth: Floats) -> Floats:
    """One for each cell, row after row. Its place in the cell and its depth run from 0 to 1."""
    up, across = np.divmod(np.arange(SIDE**2), SIDE)
    shares = np.column_stack([(across + within_cell[0]) / SIDE, (up + within_cell[1]) / SIDE, depth])
    low, high = model.ranges
    return np.asarray(low + shares[:, : len(low)] * (high - low))
