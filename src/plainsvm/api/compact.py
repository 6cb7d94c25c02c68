"""The best model within a budget. Only built code tells its size in flash, so this joins trainer and validation."""

import math
from dataclasses import replace
from numbers import Integral, Real

import numpy as np
from pydantic import JsonValue

from plainsvm.dataset import Categories, Dataset
from plainsvm.errors import InputError, PlainsvmError
from plainsvm.model import Model
from plainsvm.parallel import serial_blas
from plainsvm.prediction.rows import in_model_order, in_range
from plainsvm.prediction.runs import aligned
from plainsvm.progress import notice, say
from plainsvm.provenance import Compaction
from plainsvm.text import percent
from plainsvm.trainer.compaction import budgets
from plainsvm.trainer.compaction.collapse import collapse, is_linear
from plainsvm.trainer.compaction.paired_test import RECALL_POINTS, classify
from plainsvm.trainer.compaction.size_search import stored_numbers
from plainsvm.trainer.runs.train import carry_over

MIN_ROWS = 10


def compact(
    model: Model,
    data: Dataset,
    *,
    vectors: int | None = None,
    flash: int | None = None,
    max_loss: float | None = None,
    arithmetic: str = "float32",
    target: str = "cortex-m4f",
    cc: str | None = None,
    seed: int = 0,
) -> Model:
    """A model with few learned centres that behaves like `model` around `data`, within one of three budgets.

    vectors    the most centres
    flash      the most bytes that linking `predict` takes, in this arithmetic, for this target and compiler
    max_loss   the most points of accuracy to lose on held-out rows; no class loses over 3 points of recall

    `provenance["compaction"]` tells how each size did. Where nothing smaller is needed or good enough, the result is
    `model` itself.
    """
    budget = _one_budget(vectors=vectors, flash=flash, max_loss=max_loss)
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"the seed must be a whole number from 0, not {seed!r}")
    if flash is not None:
        budget |= {"arithmetic": arithmetic, "target": target, "cc": cc}
    data = in_model_order(model, data)
    rows, labelled = _usable_rows(model, data)
    origin = {"parent": model.identifier, "parent_vectors": model.n_vectors, "budget": budget, "seed": seed}

    def flash_of(candidate: Model) -> int:
        from plainsvm.validation.harness.deployed import measure

        whole = candidate.replace(alarm=model.alarm, alignment=model.alignment)
        return measure(whole, arithmetic, target, cc, rows.x[:1]).flash

    def fits(candidate: Model) -> bool:
        if flash is None:
            return is_linear(candidate) if vectors is None else candidate.n_vectors <= vectors
        # Polynomials and weights may be stored in far fewer numbers than the Model holds; other numbers take a byte.
        if candidate.expansions[0].kernel.facts.of_distance and stored_numbers(candidate) > flash:
            return False
        try:
            return flash_of(candidate) <= flash
        except PlainsvmError:  # a fault of the target or the compiler shows again with the first small model
            return False

    exact = collapse(model)
    if fits(exact):
        if exact is model:
            say(f"The model is within the budget as it is, with {model.n_vectors:,} vectors")
            return model
        change = "The support vectors of the linear kernel were summed into weights."
        return _with_record(exact, model, Compaction(**origin, change=change, judged="The scores are the same."))

    if not (data.runs and data.labels):
        carry_over(model, model, data)  # an alarm needs both, and its refusal should not wait for the learning
    with serial_blas():
        if vectors is not None:
            outcome: budgets.Outcome | None = budgets.for_vectors(model.classifier, rows, labelled, vectors, seed)
        elif flash is not None:
            outcome = budgets.for_flash(model.classifier, rows, labelled, flash, flash_of, arithmetic == "fixed", seed)
        else:
            outcome = budgets.for_loss(model.classifier, rows, labelled, max_loss or 0.0, seed)
    if outcome is None:
        notice(f"no smaller model loses at most {max_loss:g} points and keeps every recall, so the model is unchanged")
        return model
    record = Compaction(
        **origin,
        change=outcome.shape.describe(outcome.model.n_vectors, len(model.inputs)),
        judged=outcome.judged,
        rows=outcome.rows,
        full=outcome.full,
        chosen=outcome.chosen,
        sizes=outcome.sizes,
    )
    _tell_of_lost_recall(outcome, max_loss)
    return carry_over(model, _with_record(outcome.model, model, record), data, seed)


def _one_budget(**limits: float | None) -> dict[str, JsonValue]:
    given = {name: value for name, value in limits.items() if value is not None}
    if len(given) != 1:
        raise InputError("give exactly one budget: --vectors, --flash or --max-loss")
    ((name, value),) = given.items()
    if name == "max_loss":
        if not (isinstance(value, Real) and 0 <= value < 100):
            raise InputError(f"--max-loss is in points of accuracy, from 0 to below 100, not {value!r}")
        return {name: float(value)}
    if not (isinstance(value, Real) and math.isfinite(value) and value == int(value)):
        raise InputError(f"--{name} must be a whole number, not {value!r}")
    if name == "vectors" and value < 1:
        raise InputError(f"no model has {value} vectors; the smallest budget that can be met is 1")
    return {name: int(value)}


def _usable_rows(model: Model, data: Dataset) -> tuple[Dataset, bool]:
    """Aligned, valid and coded as the model's classes. Without labels, the model's own answers stand in for them."""
    rows = aligned(model, data)
    usable, codes = in_range(model, rows.x), np.zeros(len(rows), dtype=np.int64)
    if data.labels:
        places = {str(label): k for k, label in enumerate(model.classes)} | {c: k for k, c in enumerate(model.classes)}
        codes = np.array([places.get(v, places.get(str(v), -1)) for v in data.labels.values])[data.labels.codes]
        usable &= codes >= 0
    if usable.sum() < MIN_ROWS:
        raise InputError(
            f"compaction needs {MIN_ROWS} rows within the model's range and classes, and the data has {usable.sum()}"
        )
    if not usable.all():
        notice(f"rows outside the model's range or classes are left out: {np.count_nonzero(~usable):,}")
    rows = rows.take(usable)
    codes = codes[usable] if data.labels else classify(model, rows.x)
    return replace(rows, labels=Categories(model.label_column, model.classes, codes)), data.labels is not None


def _tell_of_lost_recall(outcome: budgets.Outcome, max_loss: float | None) -> None:
    before, after = outcome.full.recall, outcome.chosen.recall
    label = max(before, key=lambda label: before[label] - after[label])
    if max_loss is None and before[label] - after[label] > 3 * RECALL_POINTS / 100:
        notice(
            f"at this size the held-out recall of {label!r} falls from {percent(before[label], 0)} "
            f"to {percent(after[label], 0)}; "
            "--max-loss finds a size that keeps every recall"
        )


def _with_record(small: Model, parent: Model, record: Compaction) -> Model:
    return small.replace(provenance={**parent.provenance, "compaction": record.model_dump(mode="json")})
