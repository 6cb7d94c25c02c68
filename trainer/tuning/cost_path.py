"""One job of the grid: a fold and a kernel, along rising costs."""

from collections.abc import Sequence

import numpy as np

from plainsvm.dataset import Dataset
from plainsvm.model import Expansion, Floats, Ints, Model
from plainsvm.parallel import serial_blas
from plainsvm.prediction.heads import votes_of_pairs
from plainsvm.prediction.rows import decide
from plainsvm.prediction.scores import TILE_CENTRES, blocks_of, scores_of
from plainsvm.trainer.decision.priors_and_costs import with_implied_weights
from plainsvm.trainer.fit.machines import fit_costs
from plainsvm.trainer.fit.pairs import expansion_of, fit_pairs
from plainsvm.trainer.fit.rows import training_rows
from plainsvm.trainer.settings import Settings
from plainsvm.trainer.solvers.gram import Gram, padded
from plainsvm.trainer.solvers.lanes import LANES
from plainsvm.trainer.solvers.problem import NotConverged
from plainsvm.trainer.tuning.folds import Fold

ROWS_AT_ONCE = 33 * LANES
SCORE_PRECISION = 1e-9

Outcome = tuple[Ints, int] | str
"""The classes of the held-out rows and the number of vectors, or why there is no model."""


def follow_costs(data: Dataset, fold: Fold, settings: Settings, costs: Sequence[float]) -> list[Outcome]:
    training, x = data.take(fold.training), data.x[fold.held_out]
    settings = with_implied_weights(training, settings)
    if settings.objective == "hinge" and not (settings.uses_cvxpy or settings.kernel_for(1).is_linear):
        return _without_models(training, x, settings, costs)
    fits = fit_costs(training, settings, costs, threads=1)
    return [(decide(fit, scores_of(fit, x))[0], fit.n_vectors) if isinstance(fit, Model) else str(fit) for fit in fits]


def _without_models(training: Dataset, x: Floats, settings: Settings, costs: Sequence[float]) -> list[Outcome]:
    """The costs share most of their support vectors, so one expansion with the scores of them all is far quicker."""
    rows = training_rows(training, settings)
    kernel = settings.kernel_for(rows.transform.n_features)
    by_cost = fit_pairs(rows, kernel, settings, costs, threads=1, figures=False)
    failures = [str(fits) for fits in by_cost if isinstance(fits, NotConverged)]  # those of the highest costs
    if not (solved := [fits for fits in by_cost if not isinstance(fits, NotConverged)]):
        return [*failures]
    every_fit = [fit for fits in solved for fit in fits]
    scores = _sums(expansion_of(rows, kernel, every_fit), rows.transform.apply(x))
    scores += np.array([fit.intercept for fit in every_fit])[:, None]
    classes = (votes_of_pairs(len(rows.classes), own.T).argmax(axis=1) for own in np.split(scores, len(solved)))
    vectors = (int(np.count_nonzero(np.bincount(np.concatenate([fit.support for fit in fits])))) for fits in solved)
    return [*zip(classes, vectors, strict=True), *failures]


@np.errstate(over="ignore", invalid="ignore")
def _sums(expansion: Expansion, points: Floats) -> Floats:
    """(scores, points), with the solver's compiled kernels. Without AVX-512, numpy's take five times as long."""
    n, blocks = len(expansion.centres), blocks_of(expansion)
    precision = SCORE_PRECISION / max(float(np.abs(expansion.coefficients.data).max(initial=0)), 1.0)
    gram = Gram.of(expansion.kernel, np.vstack([expansion.centres, points]), precision)
    sums, kernels = np.zeros((expansion.coefficients.shape[1], len(points))), np.empty((TILE_CENTRES, ROWS_AT_ONCE))
    centres = [np.arange(n)[block.centres] for block in blocks]
    with serial_blas():
        for start in range(0, len(points), ROWS_AT_ONCE):
            end = min(start + ROWS_AT_ONCE, len(points))
            tiles = gram.tiles(np.arange(n + start, n + end))
            for block, own in zip(blocks, centres, strict=True):
                gram.fill(kernels, padded(own, 2), tiles, 0, len(tiles))
                sums[block.scores, start:end] += block.weigh(kernels[: len(own), : end - start])
    return sums
