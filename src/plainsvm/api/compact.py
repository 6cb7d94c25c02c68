"""The best model within a budget. Only built code tells its cost, so this joins trainer and validation."""

import math
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral, Real

import numpy as np
from pydantic import JsonValue

from plainsvm.codegen.analysis.probes import probe_rows
from plainsvm.codegen.numerics.arithmetic import arithmetic_named
from plainsvm.codegen.stages.narrow.choice import feature_count_values
from plainsvm.dataset import Categories, Dataset
from plainsvm.errors import InputError, PlainsvmError
from plainsvm.model import Floats, Model, OneClass
from plainsvm.model.names import label_indexes
from plainsvm.parallel import serial_blas
from plainsvm.prediction.rows import after_window, in_model_order, in_range
from plainsvm.prediction.runs import aligned
from plainsvm.progress import notice, say
from plainsvm.provenance import Compaction, Provenance
from plainsvm.text import percent
from plainsvm.trainer.compaction import budgets
from plainsvm.trainer.compaction.chip_budget import for_chip
from plainsvm.trainer.compaction.collapse import collapse, is_linear
from plainsvm.trainer.compaction.costs import Cost
from plainsvm.trainer.compaction.paired_test import RECALL_POINTS, classify
from plainsvm.trainer.compaction.rival import best_small_tree
from plainsvm.trainer.compaction.shared_ranges import with_shared_ranges
from plainsvm.trainer.compaction.size_search import Job, stored_numbers
from plainsvm.trainer.one_class import compaction as one_class
from plainsvm.trainer.one_class.rows import labelled_normal
from plainsvm.trainer.runs.train import carry_over
from plainsvm.trainer.windows import behind_window_of, feature_costs, on_features

MIN_ROWS = 10
MEASURED_ROWS, MEASURED_VALUES = 200, 12_000
FEW_MEASURED_ROWS = 8
"""On an AVR, whose simulator is slow, unless its cycles are a budget."""


def compact(
    model: Model,
    data: Dataset,
    *,
    vectors: int | None = None,
    flash: int | None = None,
    instructions: int | None = None,
    max_loss: float | None = None,
    arithmetic: str = "float32",
    target: str | None = None,
    cc: str | None = None,
    seed: int = 0,
) -> Model:
    """A model with few learned centres that behaves like `model` around `data`, within a budget.

    vectors       the most centres
    flash         the most bytes that the code for a class takes, in this arithmetic, for this target and compiler
    instructions  the most instructions for any row (where code has no such bound, as on AVR: on a sample of `data`)
    max_loss      alone: the most points of accuracy to lose on held-out rows, and no class loses over 3 of recall.
                  With another budget: the loss beyond which that budget is refused, which is otherwise 5 points

    A one-class model gets its threshold anew, from the normal rows, and its points are of synthetic anomalies found.

    In the arithmetic "fixed", the model is learned for the narrow integer code. `provenance["compaction"]` tells how
    each size did. Where nothing smaller is needed or good enough, the result is `model` itself.
    """
    budget = _checked_budget(vectors=vectors, flash=flash, instructions=instructions, max_loss=max_loss)
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"the seed must be a whole number from 0, not {seed!r}")
    on_chip, integers = flash is not None or instructions is not None, arithmetic_named(arithmetic).fixed
    if on_chip or integers:
        budget |= {"arithmetic": arithmetic}
    on_avr = False
    if on_chip or target or cc:
        from plainsvm.validation.targets.compilers import chip_compiler

        chosen = chip_compiler(target, cc).target
        on_avr = chosen.architecture == "avr"
        budget |= {"target": chosen.name, "cc": cc} if on_chip else {}
    data = in_model_order(model, data)
    rows, labelled = _usable_rows(model, data)
    origin = {"parent": model.identifier, "parent_vectors": model.n_vectors, "budget": budget, "seed": seed}
    limits = Cost(*(math.inf if limit is None else limit for limit in (flash, instructions)))
    n_measured = FEW_MEASURED_ROWS if on_avr and instructions is None else MEASURED_ROWS
    chip = _Chip(model, arithmetic, target, cc, on_avr, rows.x[:: -(-len(rows) // n_measured)])

    exact = collapse(model)
    if chip.holds(exact, limits) if on_chip else exact.n_vectors <= vectors if vectors else is_linear(exact):
        chip.verifiable(exact)
        if exact is model:
            say(f"The model is within the budget as it is, with {model.n_vectors:,} vectors")
            return model
        change = "The support vectors of the linear kernel were summed into weights."
        return _with_record(exact, model, Compaction(**origin, change=change, judged="The scores are the same."))

    teacher, rows = on_features(model, rows) if model.window else (model, rows)
    if not (data.runs and data.labels):
        carry_over(model, model, data)  # an alarm needs both, and its refusal should not wait for the learning
    allowed_loss = budgets.USELESS_LOSS if max_loss is None else max_loss
    if model.is_one_class:
        search = one_class.Search(teacher, labelled_normal(rows, OneClass()) if labelled else rows, seed)
        with serial_blas():
            trial = search.within(vectors, limits if on_chip else None, chip.cost_of, allowed_loss)
        if trial is None:
            notice(f"no smaller model loses at most {max_loss:g} points of detection, so the model is unchanged")
            return chip.verifiable(model)
        small = trial.model.behind(model.window, model.inputs, model.recording_column) if model.window else trial.model
        small = _with_record(small, model, Compaction.model_validate(origin | search.record(trial)))
        return chip.verifiable(Provenance(threshold=trial.threshold).added_to(small))
    job = Job(teacher.classifier, rows, labelled, seed, chip.count_values if integers else None)
    job = replace(job, feature_costs=partial(feature_costs, model.window)) if model.window else job
    with serial_blas():
        if on_chip:
            inputs = with_shared_ranges(model.inputs) if integers and not (model.alignment or model.window) else None
            outcome: budgets.Outcome | None = for_chip(replace(job, inputs=inputs), limits, chip.cost_of, allowed_loss)
        elif vectors:
            outcome = budgets.for_vectors(job, int(vectors), allowed_loss)
        else:
            outcome = budgets.for_loss(job, allowed_loss)
    if outcome is None:
        notice(f"no smaller model loses at most {max_loss:g} points and keeps every recall, so the model is unchanged")
        return chip.verifiable(model)
    shared = outcome.model.inputs != teacher.inputs
    record = Compaction(
        **origin,
        change=outcome.change + " Guessed input ranges were narrowed, so that inputs share their limits." * shared,
        judged=outcome.plan.description,
        rows=outcome.plan.n_held_out,
        full=outcome.full,
        chosen=outcome.chosen,
        sizes=outcome.sizes,
        tree=best_small_tree(outcome.plan, seed) if labelled else None,
    )
    if on_chip or vectors:
        _tell_of_lost_recall(outcome)
    if not model.window:
        return chip.verifiable(carry_over(model, _with_record(outcome.model, model, record), data, seed))
    small = behind_window_of(model, outcome.model)
    kept = f" The window gives {len(small.after_window.inputs)} of its {len(teacher.inputs)} features."
    small = _with_record(small, model, record.replace(change=record.change + kept))
    return chip.verifiable(carry_over(model, small, data, seed))


@dataclass(frozen=True, eq=False)
class _Chip:
    """What the code of a candidate is like, with the parent's code for runs."""

    parent: Model
    arithmetic: str
    target: str | None
    cc: str | None
    is_avr: bool
    rows: Floats

    def _whole(self, candidate: Model) -> Model:
        if self.parent.window:  # a class needs no alarm, and the parent's is for other features
            return candidate if candidate.window else behind_window_of(self.parent, candidate)
        return candidate.replace(alarm=self.parent.alarm, alignment=self.parent.alignment)

    def count_values(self, candidate: Model) -> Floats:
        if window := self.parent.window:
            return feature_count_values(candidate.behind(window, self.parent.inputs))
        return feature_count_values(self._whole(candidate))

    def cost_of(self, candidate: Model) -> Cost:
        from plainsvm.validation.harness.deployed import measure

        # The rows count only for code without a bound. Synthetic ones lie among the centres, where least is skipped.
        rows = self.rows[:: 1 + len(self.rows) * stored_numbers(candidate) // 2_000_000]
        rows, whole = rows[:: 1 + rows.size // MEASURED_VALUES * bool(self.parent.window)], self._whole(candidate)
        x = np.vstack([rows, probe_rows(whole, 8), whole.usual_ranges])
        measured = measure(whole, self.arithmetic, self.target, self.cc, x, bounded=True)
        bound = measured.bounds and measured.bounds.instructions
        return Cost(measured.flash, bound or measured.worst)

    def verifiable(self, model: Model) -> Model:
        """A budget counts what a class needs. But an AVR must also hold the rest of the module, and its test."""
        if self.is_avr:
            from plainsvm.validation.verify.checks.chips import check_room

            try:
                check_room(model, self.arithmetic, self.target, self.cc)
            except InputError as error:
                raise InputError(f"the best model within this budget could not be verified: {error}") from error
        return model

    def holds(self, candidate: Model, limits: Cost) -> bool:
        # Polynomials and weights may be stored in far fewer numbers than the Model holds. Other numbers take a byte,
        # and most an instruction.
        if candidate.expansions[0].kernel.facts.of_distance and stored_numbers(candidate) > min(limits):
            return False
        try:
            return self.cost_of(candidate).load(limits) <= 1 and self.verifiable(candidate) is candidate
        except PlainsvmError:  # a fault of the target or the compiler shows again with the first small model
            return False


def _checked_budget(**limits: float | None) -> dict[str, JsonValue]:
    given = {name: value for name, value in limits.items() if value is not None}
    if not given or ("vectors" in given and given.keys() & {"flash", "instructions"}):
        raise InputError("give exactly one budget: --vectors, --flash or --instructions (or both), or --max-loss")
    for name, value in given.items():
        if name == "max_loss":
            if not (isinstance(value, Real) and 0 <= value < 100):
                raise InputError(f"--max-loss is in points of accuracy, from 0 to below 100, not {value!r}")
        elif not (isinstance(value, Real) and math.isfinite(value) and value == int(value)):
            raise InputError(f"--{name} must be a whole number, not {value!r}")
        elif value < 1:
            raise InputError(
                f"no model fits in --{name} {value}"
                + "; the smallest budget that can be met is 1" * (name == "vectors")
            )
    return {name: float(value) if name == "max_loss" else int(value) for name, value in given.items()}


def _usable_rows(model: Model, data: Dataset) -> tuple[Dataset, bool]:
    """Aligned, valid and coded as the model's classes. Without labels, the model's own answers stand in for them."""
    rows = aligned(model, data)
    usable, codes = in_range(*after_window(model, rows.x)), np.zeros(len(rows), dtype=np.int64)
    if data.labels:
        codes = label_indexes(model.classes, data.labels.values)[data.labels.codes]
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


def _tell_of_lost_recall(outcome: budgets.Outcome) -> None:
    before, after = outcome.full.recall, outcome.chosen.recall
    label = max(before, key=lambda label: before[label] - after[label])
    if before[label] - after[label] > 3 * RECALL_POINTS / 100:
        notice(
            f"at this size the held-out recall of {label!r} falls from {percent(before[label], 0)} "
            f"to {percent(after[label], 0)}; "
            "--max-loss alone finds a size that keeps every recall"
        )


def _with_record(small: Model, parent: Model, record: Compaction) -> Model:
    return small.replace(provenance={**parent.provenance, "compaction": record.model_dump(mode="json")})
