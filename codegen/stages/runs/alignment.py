"""Estimating a run's gain and offset from the caller's buffer, and undoing them, as `prediction.alignment` does."""

from dataclasses import dataclass, replace

import numpy as np

from plainsvm.codegen.ir.builder import Body, ProgramBuilder, constant, count, index, shape_of, status, table
from plainsvm.codegen.ir.contracts import Quantity
from plainsvm.codegen.ir.nodes import (
    Const,
    Expr,
    Function,
    Record,
    Type,
    Variable,
    absolute,
    select,
)
from plainsvm.codegen.numerics.affine import AffineMap, write_map
from plainsvm.codegen.numerics.elementary import UNIT_BITS
from plainsvm.codegen.numerics.interval import Interval, ordered_sum
from plainsvm.codegen.numerics.vectors import WHOLE, Vector
from plainsvm.codegen.stages.inputs import HIGH, LOW, range_table, unchecked
from plainsvm.codegen.stages.predict import Classifier
from plainsvm.codegen.stages.runs.sums import FRACTION_BITS, ROW_LIMIT, GroupMeans, add_deviation, clamp
from plainsvm.model import Alignment, Floats, Status
from plainsvm.prediction.alignment import ANCHOR_DAMPING, GAINS, MAX_DEVIATION, MAX_POSITION, USUAL_DEVIATION

GAIN_BITS = 24
_AFTER_BEGIN = " Call it after run_begin; run_add corrects each row by itself."
_CORRECTION_OUTCOMES = tuple(map(status, (Status.OK, Status.INVALID_INPUT, Status.NOT_ALIGNED)))


@dataclass(frozen=True)
class AlignmentCode:
    builder: ProgramBuilder
    classifier: Classifier
    alignment: Alignment

    def __post_init__(self) -> None:
        assert self.classifier.features.vector is self.classifier.values, (
            "the alignment corrects inputs, about the features' origin"
        )

    @property
    def inputs(self) -> Vector:
        return self.classifier.inputs

    @property
    def _n_anchors(self) -> Const:
        return count("N_ANCHORS", "The places where the rows of a usual run gather.", len(self.alignment.anchors))

    def _entry(self, row: Expr, j: Expr) -> Expr:
        """The position of feature j of a row, where rows follow each other."""
        position = row * self.builder.n_features + j
        return position.equivalent("with one feature, j is 0") if self.builder.n_features.value == 1 else position

    def members(self) -> list[Variable]:
        arithmetic, shape = self.builder.arithmetic, (self.builder.n_features,)
        gain, offset = (f", times 2^{bits}" * arithmetic.fixed for bits in (GAIN_BITS, UNIT_BITS))
        return [
            Variable("aligned", Type.U32, doc="1 if there were enough valid rows to estimate the correction."),
            Variable("gain", arithmetic.real, shape, doc=f"The correction's gain for each input{gain}."),
            Variable(
                "offset", arithmetic.real, shape, doc=f"The offset for each input, in the alignment's unit{offset}."
            ),
        ]

    def buffer(self) -> tuple[Variable, Variable]:
        return Variable("rows", self.builder.arithmetic.real, (index(0),), alias="input_t"), Variable(
            "n_rows", Type.U32
        )

    def _limited(self, body: Body, name: str, value: Expr, what: str, ends: tuple[float, float], bits: int) -> Expr:
        builder, wide = self.builder, self.builder.arithmetic.wide
        limits = (
            builder.constant(f"{side}_{what}", f"The {word} {what} in the alignment", end, bits, wide)
            for side, word, end in zip(("MIN", "MAX"), ("least", "greatest"), ends, strict=True)
        )
        return clamp(builder)(builder.converted(body, name, value, wide), *limits).to(builder.arithmetic.real)

    def _position(self, body: Body, name: str, value: Expr) -> Expr:
        return self._limited(body, name, value, "position", (-MAX_POSITION, MAX_POSITION), UNIT_BITS)

    def write_estimate(self, body: Body, run: Variable) -> None:
        builder, (rows, n_rows), n_anchors = self.builder, self.buffer(), self._n_anchors
        by_feature = shape_of(n_anchors, builder.n_features)
        members = (
            Variable("rows", Type.U32, doc="The valid rows."),
            Variable("counts", Type.U32, shape_of(n_anchors), doc="The rows nearest to each anchor."),
            Variable("above", builder.arithmetic.wide, by_feature, doc="Summed distances of rows above their anchor."),
            Variable("below", builder.arithmetic.wide, by_feature, doc="Summed distances of rows below their anchor."),
        )
        record = Record("survey", "What one pass over a run has seen.", members)
        for j in body.each("j", builder.n_features, unrolled=0):
            body.set(run.member("gain")[j], builder.one(GAIN_BITS))
        passes = count("N_PASSES", "The passes over a run that estimate its correction.", len(self.alignment.steps))
        fewest = constant(
            "MIN_VALID_ROWS", "A run with fewer valid rows is not aligned.", self.alignment.min_rows, Type.U32
        )
        with body.when(n_rows <= ROW_LIMIT), body.loop("step", passes) as step:
            survey = body.record("survey", record)
            body.clear(survey)
            with body.loop("row", n_rows) as row:
                x = body.array("x", builder.arithmetic.real, builder.n_features)
                with body.loop("j", builder.n_features) as j:
                    body.set(x[j], rows[self._entry(row.to(Type.INDEX), j)])
                with body.when(self.classifier.in_range(x)):
                    body.do(self._survey_row(run, record)(run, self.classifier.to_values(body, x), survey))
            n_valid = body.let("n_valid", survey.member("rows"))
            with body.when(n_valid >= fewest):
                body.do(self._take_step(run, record)(run, survey, step))
                body.set(run.member("aligned"), 1)

    def _survey_row(self, run: Variable, record: Record) -> Function:
        builder, alignment, arithmetic, body = self.builder, self.alignment, self.builder.arithmetic, Body()
        wide, survey = arithmetic.wide, record.parameter(writable=True)
        anchors = table(
            "anchors", "Where the rows of a usual run gather.", arithmetic.round(alignment.anchors, UNIT_BITS)
        )
        shift = (Interval.of(self.classifier.features.origin_value) - alignment.origins) * alignment.scales
        exact = AffineMap(Interval.of(np.diag(alignment.scales)), shift)
        bits = np.full(len(alignment.scales), arithmetic.shift(UNIT_BITS))
        doc = "Scales the inputs to the unit of the anchors."
        u, _ = write_map(builder, body, self.classifier.features, "scale_for_anchors", doc, exact, bits)
        with body.loop("j", builder.n_features) as j:
            gained = builder.product(
                body, "gained", self._position(body, "seen", u[j]), run.member("gain")[j], GAIN_BITS
            )
            body.set(u[j], self._position(body, "corrected", gained + run.member("offset")[j]))

        nearest = body.variable("nearest", Type.INDEX, 0)
        beyond = builder.constant(
            "BEYOND_ANCHORS",
            "The squared distance from which the search for the nearest anchor starts",
            2.0**28,
            2 * UNIT_BITS,
            wide,
        )
        least = body.variable("least", wide, beyond)
        with body.loop("a", self._n_anchors) as a:
            squared = body.variable("squared", wide, 0)
            with body.loop("j", builder.n_features) as j:
                gap = body.let("gap", u[j].to(wide) - anchors[a][j].to(wide))
                body.add(squared, gap * gap)
            with body.when(squared < least):
                body.set(least, squared)
                body.set(nearest, a)
        body.add(survey.member("rows"), 1)
        body.add(survey.member("counts")[nearest], 1)
        with body.loop("j", builder.n_features) as j:
            sums = (survey.member(side)[nearest][j] for side in ("above", "below"))
            clip_limit = builder.constant(
                "ANCHOR_CLIP_LIMIT",
                "A row that lies further from its anchor counts as this far",
                MAX_DEVIATION,
                UNIT_BITS,
            )
            add_deviation(builder, body, u[j] - anchors[nearest][j].to(u.type), clip_limit, *sums)
        assert run.record
        doc = "Corrects one row as far as is known, and adds it to its nearest anchor."
        return builder.define(
            "survey_row",
            (run.record.parameter(), self.classifier.values.variable, survey),
            body,
            doc=doc,
            contract=self.classifier.features.contract,
        )

    def _step_weights(self, which: str) -> tuple[Floats, Floats]:
        """The constants (step, feature), and the weights (signal, step and feature, anchor)."""
        n_anchors, given = len(self.alignment.anchors), [getattr(step, which) for step in self.alignment.steps]
        maps = np.array([np.pad(rows, [(0, 0), (0, 1 + 3 * n_anchors - rows.shape[1])]) for rows in given])
        shift, spread, presence = np.split(maps[..., 1:], 3, axis=2)
        parts = [(spread + shift) * _SPAN, (spread - shift) * _SPAN, presence - spread * USUAL_DEVIATION]
        return maps[..., 0], np.reshape(parts, (len(_SIGNALS), -1, n_anchors))

    def _take_step(self, run: Variable, record: Record) -> Function:
        builder, arithmetic, body = self.builder, self.builder.arithmetic, Body()
        wide, survey, step = arithmetic.wide, record.parameter(), Variable("step", Type.INDEX)
        maps = {"gain": self._step_weights("gain"), "offset": self._step_weights("offset")}
        largest = max(
            np.abs(constants).max() + ordered_sum(np.hstack(list(np.abs(weights)))).max()
            for constants, weights in maps.values()
        )
        bits = int(arithmetic.bits(largest + 1, 61 - FRACTION_BITS))
        scale = builder.constant(
            "ANCHOR_SCALE",
            "Scales a clipped distance from an anchor to at most 1",
            1 / _SPAN,
            FRACTION_BITS - UNIT_BITS,
            wide,
        )

        with body.loop("j", builder.n_features) as j:
            line, totals, tables = body.let("line", self._entry(step, j)), {}, {}
            for name, (constants, weights) in maps.items():
                start = arithmetic.round(constants + (name == "gain"), bits + FRACTION_BITS)
                starts = table(f"{name}_starts", f"For each pass and feature, the {name} before any signal.", start)
                tables[name] = [
                    table(
                        f"{name}_by_{signal}",
                        f"For each pass and feature, the weight in the {name} of each anchor's `{signal}`.",
                        stored,
                    )
                    for signal, stored in zip(_SIGNALS, arithmetic.round(weights, bits), strict=True)
                ]
                totals[name] = body.variable(name, wide, starts[step][j].to(wide))
            with body.loop("a", self._n_anchors) as a:
                means = GroupMeans(
                    builder, body, "anchor", survey.member("counts")[a], survey.member("rows"), ANCHOR_DAMPING
                )
                signals = [
                    body.let(side, means.of_sum(survey.member(side)[a][j], scale)) for side in ("above", "below")
                ]
                for name, total in totals.items():
                    for by_signal, signal in zip(tables[name], [*signals, means.presence], strict=True):
                        body.add(total, by_signal[line][a].to(wide) * signal)
            surplus = bits + FRACTION_BITS
            factor = body.let("factor", builder.rescaled(body, "factor", totals["gain"], surplus - GAIN_BITS, wide))
            move = body.let("move", builder.rescaled(body, "move", totals["offset"], surplus - UNIT_BITS, wide))
            gain, offset = run.member("gain")[j], run.member("offset")[j]
            new_gain = body.let("new_gain", builder.product(body, "new_gain", gain, factor, GAIN_BITS, wide))
            carried = body.let("carried", builder.product(body, "carried", offset, factor, GAIN_BITS, wide))
            body.set(gain, self._limited(body, "limited", new_gain, "gain", GAINS, GAIN_BITS))
            body.set(offset, self._position(body, "moved", carried + move))
        doc = "Follows the correction so far by the one that this pass calls for."
        formula = (
            "run->gain *= factor; run->offset = run->offset * factor + move; each is then clamped. "
            "factor = gain_starts + "
            "sum over a of gain_by_above * above + gain_by_below * below + gain_by_presence * presence, and move "
            "likewise from offset_starts"
        )
        return builder.define("take_step", (run, survey, step), body, doc=doc, formula=formula)

    def correct(self, record: Record) -> Function:
        """From the inputs as they are given to the classifier's values."""
        builder, alignment, arithmetic, body = self.builder, self.alignment, self.builder.arithmetic, Body()
        conversion, values, x = self.classifier.conversion, self.classifier.values, self.inputs.variable
        wide, run, bits = arithmetic.wide, record.parameter(), values.bits
        corrected = replace(values.variable, name="corrected", writable=True)
        origins = table("pivots", "The gain turns about these.", arithmetic.round(alignment.origins, bits))
        units = arithmetic.round(1 / alignment.scales, bits + GAIN_BITS - UNIT_BITS)
        unit_table, limits = (
            table("offset_units", "What an offset of 1 is in each input.", units),
            range_table(values, WHOLE),
        )
        if conversion:
            limits = table("value_range", "The least and the greatest of each value.", limits.values)

        outcome = body.variable("status", Type.STATUS, status(Status.INVALID_INPUT))
        with body.when(self.classifier.in_range(x)):
            body.set(outcome, select(run.member("aligned") > 0, status(Status.OK), status(Status.NOT_ALIGNED)))
            if conversion:
                body.do(conversion.function(x, corrected))
        given = corrected if conversion else x
        with body.loop("j", builder.n_features) as j:
            with body.when(outcome.equals(status(Status.OK))):
                pivot = body.let("pivot", origins[j].to(wide))
                gained = body.let("gained", (given[j].to(wide) - pivot) * run.member("gain")[j].to(wide))
                move = body.let("move", run.member("offset")[j].to(wide) * unit_table[j].to(wide))
                moved = body.let("moved", builder.rescaled(body, "moved", gained + move, GAIN_BITS, wide) + pivot)
                inside = clamp(builder)(moved, limits[j][LOW].to(wide), limits[j][HIGH].to(wide))
                body.set(corrected[j], inside.to(corrected.type))
            with body.otherwise():
                body.set(corrected[j], x[j])
        change = f"(({given.name}[j] - pivots[j]) * run->gain[j] + run->offset[j] * offset_units[j])"
        return builder.define(
            "correct_values" if conversion else "run_correct",
            (run, x, corrected),
            body,
            outcome,
            doc="Undoes the run's gain and offset in one row." + _AFTER_BEGIN * (not conversion),
            formula=f"corrected[j] = {change}{builder.times_power(GAIN_BITS)} + pivots[j], clamped to {limits.name}[j]",
            public=not conversion,
            contract=unchecked(self.inputs) | {corrected.name: Quantity(bits)},
            outcomes=_CORRECTION_OUTCOMES,
        )

    def correct_counts(self, record: Record, correct: Function) -> Function:
        """The public form of `correct`, which gives a row in the format of the inputs."""
        if not (conversion := self.classifier.conversion):
            return correct
        body, run, x = Body(), record.parameter(), self.inputs.variable
        corrected = replace(x, name="corrected", writable=True)
        values = body.array("values", x.type, self.builder.n_features)
        outcome = body.let("status", correct(run, x, values))
        with body.loop("j", self.builder.n_features) as j:
            with body.when(outcome.equals(status(Status.OK))):
                body.set(corrected[j], conversion.nearest_count(body, values, j))
            with body.otherwise():
                body.set(corrected[j], x[j])
        return self.builder.define(
            "run_correct",
            (run, x, corrected),
            body,
            outcome,
            doc="Undoes the run's gain and offset in one row, and rounds it to counts." + _AFTER_BEGIN,
            formula="corrected[j] = values[j] * count_inverse[j] * 2^-31, clamped to range[j]",
            public=True,
            contract=unchecked(self.inputs) | {corrected.name: Quantity(self.inputs.bits)},
            outcomes=_CORRECTION_OUTCOMES,
        )

    def too_large(self, record: Record, limits: Floats) -> Function:
        builder, body, run = self.builder, Body(), record.parameter()
        stored = builder.arithmetic.round(np.minimum(limits, [GAINS[1], MAX_POSITION]), [GAIN_BITS, UNIT_BITS])
        most = table("correction_limits", "For each input, the greatest |gain - 1| and |offset|.", stored)
        beyond = body.variable("beyond", Type.BOOL, False)
        with body.loop("j", builder.n_features) as j:
            changes = {"gain": run.member("gain")[j] - builder.one(GAIN_BITS), "offset": run.member("offset")[j]}
            for n, (name, change) in enumerate(changes.items()):
                change, column = (
                    body.let(name, change),
                    count(f"{name}_LIMIT", f"The column of {most.name} for the {name}.", n),
                )
                with body.when(absolute(change) > most[j][column].to(change.type)):
                    body.set(beyond, True)
        return builder.define(
            "correction_too_large", (run,), body, beyond, doc="Whether the correction is beyond its limit."
        )


_SIGNALS = ("above", "below", "presence")
_SPAN = 4.0
"""A power of two that no deviation exceeds; means are taken in this unit."""
assert MAX_DEVIATION <= _SPAN
