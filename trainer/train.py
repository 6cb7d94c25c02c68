"""From labelled rows to a finished Model."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainsvm.dataset import Dataset
from plainsvm.errors import InputError
from plainsvm.model import Ints, Model
from plainsvm.model.names import label_indexes
from plainsvm.parallel import Workers
from plainsvm.prediction.rows import decide
from plainsvm.prediction.runs import aligned
from plainsvm.prediction.scores import scores_of
from plainsvm.progress import notice
from plainsvm.provenance import PairFigures, Provenance, read_provenance
from plainsvm.trainer.fit.advice import advice_for
from plainsvm.trainer.fit.classifier import fit_refined
from plainsvm.trainer.fit.rows import check_rows, fingerprint, warn_of_ranges
from plainsvm.trainer.fit.transform import transform_of
from plainsvm.trainer.one_class.train import train_one_class
from plainsvm.trainer.runs.train import aligned_for_training, train_with_runs
from plainsvm.trainer.settings import Settings
from plainsvm.trainer.tuning.folds import default_split
from plainsvm.trainer.windows import train_on_windows

THREAD_VALUES = 100_000
"""Fewer are hashed sooner than a thread starts."""


def train(data: Dataset, settings: Settings | None = None, *, advise: bool = True) -> Model:
    """Train a model. Its provenance holds the settings that give it again, and the solver's duality gap.

    With `advise`, a notice tells when the slacks suggest another cost.
    """
    if not (isinstance(data, Dataset) and isinstance(settings, Settings | None)):
        raise InputError(
            "train takes a Dataset, which read_data makes from a file or a data frame, and Settings; "
            "for arrays X and y, use plainsvm.SVC"
        )
    settings = settings or Settings()
    if settings.compensate and data.fcs_values == "compensated":
        raise InputError("--fcs-values compensated has undone the spillover already; leave out --compensate")
    if settings.one_class:
        return train_one_class(data, settings)
    if settings.window:
        return train_on_windows(data, settings, partial(train, advise=advise))
    settings = settings.replace(compensate=settings.spillover)
    check_rows(data)
    _warn_of_doubtful_input(data, settings)
    if settings.runs.align and settings.scale == "auto" and not _has_long_tails(data, settings):
        settings = settings.replace(scale="standard")  # rows that are drawn to their anchors would seem to have them
    tuning = None
    if settings.wants_tuning or settings.specialists:
        from plainsvm.trainer.tuning.search import tune

        settings, tuning = tune(aligned_for_training(data, settings.runs, settings.seed), settings)
    with Workers() as workers:
        digest = workers.start(fingerprint, data) if data.x.size > THREAD_VALUES and workers.threads > 1 else None
        model = train_with_runs(data, partial(fit_refined, settings=settings), settings.runs, settings.seed)

    records: dict[str, Any] = {"data": digest.result() if digest else fingerprint(data)}
    solver = read_provenance(model.provenance).solver
    if tuning:
        records["tuning"] = tuning
    elif solver and solver.pairs and (advice := advice_for(solver.pairs)):
        records["advice"] = advice
        if advise:
            notice(advice)
    provenance = {"settings": settings.model_dump(mode="json"), **model.provenance, **Provenance(**records).stored()}
    model = model.replace(provenance=provenance)
    if not (solver and solver.pairs and _finds_every_class(model, data, settings, solver.pairs)):
        _warn_of_lost_classes(model, data)
    return model


def _has_long_tails(data: Dataset, settings: Settings) -> bool:
    return transform_of(data, settings) != transform_of(data, settings.replace(scale="standard"))


def _warn_of_doubtful_input(data: Dataset, settings: Settings) -> None:
    if 20 < len(data) < 2 * (n_classes := np.count_nonzero(np.bincount(data.truth.codes))):
        notice(f"{len(data)} rows have {n_classes} different labels; is {data.truth.column!r} a measurement?")
    warn_of_ranges(data, settings)
    chooses_folds = (settings.wants_tuning or settings.wants_probabilities) and not settings.split
    if chooses_folds and data.runs and np.ptp(data.runs.codes) > 0 and default_split(data) == "rows":
        notice(
            "too few classes occur in several runs, so cross-validation holds out rows and not runs; "
            "it may overstate the accuracy on a new run"
        )


def _finds_every_class(model: Model, data: Dataset, settings: Settings, pairs: PairFigures) -> bool:
    """True only if that is sure without scoring: each class has more rows than its pairs get wrong together."""
    is_weighted = data.weights is not None or settings.class_weights or settings.runs.bad_runs
    if is_weighted or settings.class_bias or model.head.probabilities or model.alignment:
        return False
    sizes = np.bincount(label_indexes(model.classes, data.truth.values)[data.truth.codes])
    sides = np.array(model.pairs)
    wrong = np.array(pairs.share_wrong) * sizes[sides].sum(axis=1)
    return bool((np.bincount(sides.ravel(), wrong.repeat(2)) < sizes - 0.5).all())


def _warn_of_lost_classes(model: Model, data: Dataset) -> None:
    """The optimum may give up a rare class altogether, which the overall accuracy would hide."""
    if model.alignment:
        data = aligned(model, data)
    truth = label_indexes(model.classes, data.truth.values)[data.truth.codes]

    def found(k: int | Ints, rows: Ints) -> NDArray[np.bool_]:
        return np.asarray(decide(model, scores_of(model, data.x[rows]))[0] == k)

    members = [np.flatnonzero(truth == k) for k in range(len(model.classes))]
    sample = np.concatenate([rows[:: len(rows) // 4 + 1] for rows in members])
    seen = set(truth[sample][found(truth[sample], sample)].tolist())
    doubtful = (k for k in range(len(members)) if k not in seen)
    if lost := [repr(model.classes[k]) for k in doubtful if not found(k, members[k]).any()]:
        notice(f"the model gets no training row of {', '.join(lost)} right; try a class weight or a larger cost")
