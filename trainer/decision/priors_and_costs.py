"""Priors and costs: how common each class will be, and what each error costs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plainsvm.dataset import Dataset
from plainsvm.errors import InputError
from plainsvm.model import Floats, Ints, Label, sorted_labels
from plainsvm.model.names import by_class, find_class
from plainsvm.trainer.decision.calibration import class_shares
from plainsvm.trainer.fit.rows import class_weights
from plainsvm.trainer.settings import Settings


@dataclass(frozen=True, eq=False)
class PriorsAndCosts:
    """The settings as arrays over `classes`, which are those of a Model that is fitted to the data."""

    classes: tuple[Label, ...]
    codes: Ints
    weights: Floats
    """Of the rows, with a mean of 1."""
    priors: Floats
    loss: Floats
    """loss[true, predicted]: the loss matrix, or else the weight of the true class for each error."""
    bias: Floats

    @cached_property
    def deployed_weights(self) -> Floats:
        """The rows' weights, as if the classes were as common as the priors say."""
        ratios = self.priors / class_shares(self.codes, len(self.classes), self.weights)
        return np.asarray(self.weights * np.where(np.isclose(ratios, 1, 1e-12, 0), 1, ratios)[self.codes])

    def confusion(self, rows: Ints, predicted: Ints) -> Floats:
        """Weighted counts of [true, predicted]."""
        n = len(self.classes)
        counts = np.bincount(self.codes[rows] * n + predicted, self.deployed_weights[rows], n * n)
        return np.asarray(counts, dtype=np.float64).reshape(n, n)

    def missing_from(self, rows: Ints) -> list[str]:
        totals = np.bincount(self.codes[rows], self.weights[rows], len(self.classes))
        return [str(self.classes[k]) for k in np.flatnonzero(totals == 0)]


def read_priors_and_costs(data: Dataset, settings: Settings) -> PriorsAndCosts:
    labels = data.truth.values
    weights = np.ones(len(data)) if data.weights is None else data.weights / data.weights[data.weights > 0].mean()
    shares = class_shares(data.truth.codes, len(labels), weights)
    classes = sorted_labels(label for label, share in zip(labels, shares, strict=True) if share > 0)
    present = [labels.index(label) for label in classes]
    recoded = np.zeros(len(labels), dtype=np.int64)
    recoded[present] = range(len(present))

    priors = shares[present]
    if settings.priors:
        given = by_class(labels, settings.priors, "priors")
        if missing := [str(labels[k]) for k in present if k not in given]:
            raise InputError(f"priors need a share for every class, and lack {', '.join(missing)}")
        priors = np.array([given[k] for k in present])

    loss = 1 - np.eye(len(labels))
    for true, row in settings.loss_matrix.items():
        for predicted, value in row.items():
            loss[find_class(labels, true, "loss_matrix"), find_class(labels, predicted, "loss_matrix")] = value
    if not settings.loss_matrix:  # calibration undoes class weights, so the loss has to carry them
        loss *= class_weights(data, settings)[:, None]
    if not np.ptp(loss, axis=1).any():
        raise InputError("under this loss_matrix every prediction costs the same")

    bias = by_class(labels, settings.class_bias, "class_bias")
    return PriorsAndCosts(
        classes=classes,
        codes=recoded[data.truth.codes],
        weights=weights,
        priors=priors / priors.sum(),
        loss=loss[np.ix_(present, present)],
        bias=np.array([bias.get(k, 0.0) for k in present]),
    )


def with_implied_weights(data: Dataset, settings: Settings) -> Settings:
    """The settings of the plain fit: a class that priors or losses make more important gets more weight.

    A kernel machine's scores level off at ±1 outside its margin, so calibration alone cannot move a boundary far.
    The weights go most of the way: a full weight makes a rare class's boundary noisy, and needs more vectors.
    """
    levels_off = settings.objective == "hinge" and not settings.kernel_for(1).is_linear and settings.budget is None
    if not (levels_off and (settings.priors or settings.loss_matrix)):
        return settings
    priors_and_costs = read_priors_and_costs(data, settings.replace(class_weights=None))
    shares = class_shares(priors_and_costs.codes, len(priors_and_costs.classes), priors_and_costs.weights)
    importance = priors_and_costs.priors / shares * priors_and_costs.loss.max(axis=1)
    factors = np.clip(importance / (importance @ shares or 1), 1e-3, 1e3) ** 0.75
    given = dict(zip(data.truth.values, class_weights(data, settings), strict=True))
    weights = {
        str(label): float(given[label] * factor)
        for label, factor in zip(priors_and_costs.classes, factors, strict=True)
    }
    return settings.replace(class_weights=weights)
