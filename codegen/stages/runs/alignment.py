"""Estimating a run's gain and offset from the caller's buffer, and undoing them, as `prediction.runs` does."""

from dataclasses import dataclass

import numpy as np

from plainsvm.codegen.ir.builder import Body, Draft, index, shape_of, table
from plainsvm.codegen.ir.nodes import Expr, Function, Record, Type, Variable, select
from plainsvm.codegen.numerics.affine import WHOLE, AffineMap, Inputs, write_map
from plainsvm.codegen.numerics.elementary import UNIT_BITS
from plainsvm.codegen.numerics.interval import Enclosure
from plainsvm.codegen.stages.classifier import Classifier, range_table, status
from plainsvm.codegen.stages.runs.sums import FRACTION_BITS, ROW_LIMIT, GroupMeans, add_deviation, clamp
from plainsvm.model import Alignment, Floats, Status
from plainsvm.prediction.runs import ANCHOR_DAMPING, GAINS, MAX_DEVIATION, MAX_POSITION, USUAL_DEVIATION

GAIN_BITS = 24


@dataclass(frozen=True)
class AlignmentCode:
    draft: Draft
    inputs: Inputs
    classifier: Classifier
    alignment: Alignment

    def members(self) -> list[Variable]:
        arithmetic, shape = self.draft.arithmetic, (self.draft.n_features,)
        gain, offset = (f", times 2^{bits}" * arithmetic.fixed for bits in (GAIN_BITS, UNIT_BITS))
        return [
            Variable("aligned", Type.U32, doc="1 if there were enough valid rows to estimate the correction."),
            Variable("gain", arithmetic.real, shape, doc=f"The correction's gain for each input{gain}."),
            Variable("offset", arithmetic.real, shape, doc=f"Its offset, in the alignment's unit{offset}."),
        ]

    def buffer(self) -> tuple[Variable, Variable]:
        return Variable("rows", self.draft.arithmetic.real, (index(0),), alias="input_t"), Variable("n_rows", Type.U32)

    def _limited(self, body: Body, name: str, value: Expr, ends: tuple[float, float], bits: int) -> Expr:
        draft, wide = self.draft, self.draft.arithmetic.wide
        inside = clamp(draft)(
            draft.converted(body, name, value, wide), *(draft.number(end, bits, wide) for end in ends)
        )
        return inside.to(draft.arithmetic.real)

    def _position(self, body: Body, name: str, value: Expr) -> Expr:
        return self._limited(body, name, value, (-MAX_POSITION, MAX_POSITION), UNIT_BITS)

    def write_estimate(self, body: Body, run: Variable) -> None:
        draft, (rows, n_rows), n_anchors = self.draft, self.buffer(), len(self.alignment.anchors)
        by_feature = shape_of(n_anchors, draft.n_features)
        members = (
            Variable("rows", Type.U32, doc="The valid rows."),
            Variable("counts", Type.U32, shape_of(n_anchors), doc="The rows nearest to each anchor."),
            Variable("above", draft.arithmetic.wide, by_feature, doc="Their summed distances above it."),
            Variable("below", draft.arithmetic.wide, by_feature, doc="The same, below it."),
        )
        record = Record("survey", "What one pass over a run has seen.", members)
        for j in body.each("j", draft.n_features, unrolled=0):
            body.set(run.member("gain")[j], draft.number(1, GAIN_BITS))
        with body.when(n_rows <= ROW_LIMIT), body.loop("step", len(self.alignment.steps)) as step:
            survey = body.record("survey", record)
            body.clear(survey)
            with body.loop("row", n_rows) as row:
                x = body.array("x", draft.arithmetic.real, draft.n_features)
                with body.loop("j", draft.n_features) as j:
                    body.set(x[j], rows[row.to(Type.INDEX) * draft.n_features + j])
                with body.when(self.classifier.in_range(x)):
                    body.do(self._survey_row(run, record)(run, x, survey))
            n_valid = body.let("n_valid", survey.member("rows"))
            with body.when(n_valid >= self.alignment.min_rows):
                body.do(self._take_step(run, record)(run, survey, step))
                body.set(run.member("aligned"), 1)

    def _survey_row(self, run: Variable, record: Record) -> Function:
        draft, alignment, arithmetic, body = self.draft, self.alignment, self.draft.arithmetic, Body()
        wide, survey = arithmetic.wide, record.parameter(writable=True)
        anchors = table(
            "anchors", "Where the rows of a usual run gather.", arithmetic.round(alignment.anchors, UNIT_BITS)
        )
        shift = (Enclosure.of(self.inputs.origin_value) - alignment.origins) * alignment.scales
        exact = AffineMap(Enclosure.of(np.diag(alignment.scales)), shift)
        bits = np.full(len(alignment.scales), arithmetic.shift(UNIT_BITS))
        u, _ = write_map(draft, body, self.inputs, "scale_for_anchors", exact, bits)
        with body.loop("j", draft.n_features) as j:
            gained = draft.product(body, "gained", self._position(body, "seen", u[j]), run.member("gain")[j], GAIN_BITS)
            body.set(u[j], self._position(body, "corrected", gained + run.member("offset")[j]))

        nearest = body.variable("nearest", Type.INDEX, 0)
        least = body.variable("least", wide, draft.number(2.0**28, 2 * UNIT_BITS, wide))
        with body.loop("a", len(alignment.anchors)) as a:
            squared = body.variable("squared", wide, 0)
            with body.loop("j", draft.n_features) as j:
                gap = body.let("gap", u[j].to(wide) - anchors[a][j].to(wide))
                body.add(squared, gap * gap)
            with body.when(squared < least):
                body.set(least, squared)
                body.set(nearest, a)
        body.add(survey.member("rows"), 1)
        body.add(survey.member("counts")[nearest], 1)
        with body.loop("j", draft.n_features) as j:
            sums = (survey.member(side)[nearest][j] for side in ("above", "below"))
            reach = draft.number(MAX_DEVIATION, UNIT_BITS)
            add_deviation(draft, body, u[j] - anchors[nearest][j].to(u.type), reach, *sums)
        assert run.record
        doc = "Corrects one row as far as is known, and adds it to its nearest anchor."
        return draft.define("survey_row", (run.record.parameter(), draft.x, survey), body, doc=doc)

    def _step_weights(self, which: str) -> tuple[Floats, Floats]:
        """The constants (step, feature), and the weights of above, below and presence (step and feature, 3·anchor)."""
        n_anchors, given = len(self.alignment.anchors), [getattr(step, which) for step in self.alignment.steps]
        maps = np.array([np.pad(rows, [(0, 0), (0, 1 + 3 * n_anchors - rows.shape[1])]) for rows in given])
        shift, spread, presence = np.split(maps[..., 1:], 3, axis=2)
        parts = [(spread + shift) * _SPAN, (spread - shift) * _SPAN, presence - spread * USUAL_DEVIATION]
        return maps[..., 0], np.stack(parts, axis=3).reshape(-1, 3 * n_anchors)

    def _take_step(self, run: Variable, record: Record) -> Function:
        draft, arithmetic, body = self.draft, self.draft.arithmetic, Body()
        wide, survey, step = arithmetic.wide, record.parameter(), Variable("step", Type.INDEX)
        maps = {"gain": self._step_weights("gain"), "offset": self._step_weights("offset")}
        largest = max(
            np.abs(constants).max() + np.abs(weights).sum(axis=1).max() for constants, weights in maps.values()
        )
        bits = int(arithmetic.bits(largest + 1, 61 - FRACTION_BITS))
        gauge = draft.number(1 / _SPAN, FRACTION_BITS - UNIT_BITS, wide)

        with body.loop("j", draft.n_features) as j:
            line, totals, tables = body.let("line", step * draft.n_features + j), {}, {}
            for name, (constants, weights) in maps.items():
                start = arithmetic.round(constants + (name == "gain"), bits + FRACTION_BITS)
                starts = table(f"{name}_starts", f"For each pass and feature, the {name} before any signal.", start)
                doc = f"For each pass and feature, the weight in the {name} of each anchor's three signals."
                tables[name] = table(f"{name}_weights", doc, arithmetic.round(weights, bits))
                totals[name] = body.variable(name, wide, starts[step][j].to(wide))
            with body.loop("a", len(self.alignment.anchors)) as a:
                means = GroupMeans(draft, body, survey.member("counts")[a], survey.member("rows"), ANCHOR_DAMPING)
                signals = [
                    body.let(side, means.of_sum(survey.member(side)[a][j], gauge)) for side in ("above", "below")
                ]
                for name, total in totals.items():
                    for n, signal in enumerate([*signals, means.presence]):
                        body.add(total, tables[name][line][a * 3 + n if n else a * 3].to(wide) * signal)
            surplus = bits + FRACTION_BITS
            factor = body.let("factor", draft.rescaled(body, "factor", totals["gain"], surplus - GAIN_BITS, wide))
            move = body.let("move", draft.rescaled(body, "move", totals["offset"], surplus - UNIT_BITS, wide))
            gain, offset = run.member("gain")[j], run.member("offset")[j]
            new_gain = body.let("new_gain", draft.product(body, "new_gain", gain, factor, GAIN_BITS, wide))
            carried = body.let("carried", draft.product(body, "carried", offset, factor, GAIN_BITS, wide))
            body.set(gain, self._limited(body, "limited", new_gain, GAINS, GAIN_BITS))
            body.set(offset, self._position(body, "moved", carried + move))
        doc = "Follows the correction so far by the one that this pass calls for."
        return draft.define(
            "take_step", (run, survey, step), body, doc=doc, formula="gain *= factor; offset = offset * factor + move"
        )

    def correct(self, record: Record) -> Function:
        draft, alignment, arithmetic, body = self.draft, self.alignment, self.draft.arithmetic, Body()
        wide, run, bits = arithmetic.wide, record.parameter(), self.inputs.centred.bits
        corrected = Variable("corrected", arithmetic.real, (draft.n_features,), writable=True, alias="input_t")
        origins = table("pivots", "The gain turns about these.", arithmetic.round(alignment.origins, bits))
        units = arithmetic.round(1 / alignment.scales, bits + GAIN_BITS - UNIT_BITS)
        unit_table, limits = (
            table("offset_units", "What an offset of 1 is in each input.", units),
            range_table(self.inputs, WHOLE),
        )

        outcome = body.variable("status", Type.STATUS, status(Status.INVALID_INPUT))
        with body.when(self.classifier.in_range(draft.x)):
            body.set(outcome, select(run.member("aligned") > 0, status(Status.OK), status(Status.NOT_ALIGNED)))
        with body.loop("j", draft.n_features) as j:
            body.set(corrected[j], draft.x[j])
            with body.when(outcome.equals(status(Status.OK))):
                pivot = body.let("pivot", origins[j].to(wide))
                gained = body.let("gained", (draft.x[j].to(wide) - pivot) * run.member("gain")[j].to(wide))
                move = body.let("move", run.member("offset")[j].to(wide) * unit_table[j].to(wide))
                moved = body.let("moved", draft.rescaled(body, "moved", gained + move, GAIN_BITS, wide) + pivot)
                inside = clamp(draft)(moved, limits[j][0].to(wide), limits[j][1].to(wide))
                body.set(corrected[j], inside.to(corrected.type))
        doc = "Undoes the run's gain and offset in one row, which stays within the range. run_add does this by itself."
        formula = "corrected = gain * (x - pivot) + offset * unit + pivot"
        return draft.define(
            "run_correct", (run, draft.x, corrected), body, outcome, doc=doc, formula=formula, public=True
        )

    def too_large(self, record: Record, limits: Floats) -> Function:
        draft, body, run = self.draft, Body(), record.parameter()
        stored = draft.arithmetic.round(np.minimum(limits, [GAINS[1], MAX_POSITION]), [GAIN_BITS, UNIT_BITS])
        most = table("correction_limits", "For each input, the greatest |gain - 1| and |offset|.", stored)
        beyond = body.variable("beyond", Type.BOOL, False)
        with body.loop("j", draft.n_features) as j:
            changes = {"gain": run.member("gain")[j] - draft.number(1, GAIN_BITS), "offset": run.member("offset")[j]}
            for n, (name, change) in enumerate(changes.items()):
                change = body.let(name, change)
                with body.when(select(change < 0, 0 - change, change) > most[j][n].to(change.type)):
                    body.set(beyond, True)
        return draft.define(
            "correction_too_large", (run,), body, beyond, doc="Whether the correction is beyond its limit."
        )


_SPAN = 4.0
"""A power of two that no deviation exceeds; means are taken in this unit."""
assert MAX_DEVIATION <= _SPAN
