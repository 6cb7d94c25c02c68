"""The alarm: sums over the rows of each class, and the risk that follows. `prediction.runs` is its reference."""

from dataclasses import dataclass

import numpy as np

from plainsvm.codegen.ir.builder import Body, Draft, shape_of, table
from plainsvm.codegen.ir.nodes import Const, Expr, Function, Type, Variable, select
from plainsvm.codegen.numerics.affine import Inputs
from plainsvm.codegen.numerics.elementary import UNIT_BITS
from plainsvm.codegen.stages.classifier import Classifier
from plainsvm.codegen.stages.runs.sums import FRACTION_BITS, GroupMeans, add_deviation
from plainsvm.model import Alarm, Floats, Ints, Verdict
from plainsvm.prediction.runs import CLASS_DAMPING, MAX_DEVIATION


def verdict(value: Verdict) -> Const:
    return Const(int(value), Type.VERDICT, value.name)


@dataclass(frozen=True)
class AlarmCode:
    draft: Draft
    inputs: Inputs
    classifier: Classifier
    alarm: Alarm

    def members(self) -> list[Variable]:
        draft, arithmetic = self.draft, self.draft.arithmetic
        by_feature = shape_of(draft.n_classes, draft.n_features)
        one = draft.arithmetic.round(1, UNIT_BITS).item()
        return [
            Variable(
                "risk", arithmetic.wide, doc=f"Set by run_finish if it weighs the signals. Above {one:g} it rings."
            ),
            Variable("inside", Type.U32, (draft.n_classes,), doc="The rows of each class that lie inside the margin."),
            Variable("above", arithmetic.wide, by_feature, doc="Summed distances of rows above their class's centre."),
            Variable("below", arithmetic.wide, by_feature, doc="The same, below it."),
        ]

    @property
    def _bits(self) -> Ints:
        """A class's centre needs fraction bits even where the inputs are whole."""
        return self.draft.arithmetic.bits([max(-f.low, f.high) for f in self.draft.model.inputs], 30)

    @property
    def _reach(self) -> Floats:
        widths = np.array([feature.high - feature.low for feature in self.draft.model.inputs])
        with np.errstate(divide="ignore"):
            return self.draft.arithmetic.round(
                np.minimum(MAX_DEVIATION / np.abs(self.alarm.scales), widths), self._bits
            )

    def write_tally(self, body: Body, run: Variable, chosen: Expr, scores: Expr) -> None:
        draft, real = self.draft, self.draft.arithmetic.real
        low, high = draft.model.ranges
        stored = draft.arithmetic.round(np.clip(self.alarm.centres, low, high), self._bits)
        centres = table("class_centres", "Where the rows of each class usually lie.", stored)
        reach = table("class_reach", "A row that lies further from its class's centre counts as this far.", self._reach)
        lift = table(
            "input_lift",
            "Gives the inputs the unit of the class centres.",
            2 ** (self._bits - self.inputs.centred.bits),
        )
        with body.when(self._inside_margin()(scores, chosen)):
            body.add(run.member("inside")[chosen], 1)
        for j in body.each("j", draft.n_features, unrolled=3):
            x = draft.x[j] * lift[j].to(real) if (lift.values > 1).any() else draft.x[j]
            sums = (run.member(side)[chosen][j] for side in ("above", "below"))
            add_deviation(draft, body, x - centres[chosen][j].to(real), reach[chosen][j], *sums)

    def _inside_margin(self) -> Function:
        draft, code, body = self.draft, self.classifier.scores, Body()
        scores, chosen, n_classes = code.parameter(draft), Variable("chosen", Type.INDEX), len(draft.model.classes)
        largest = float(code.magnitude.upper.max())
        margin = draft.number(float(np.clip(self.alarm.margin, -largest, largest)), code.bits, code.type)
        near = body.variable("n_close", Type.U32, 0)
        if not draft.model.head.pairwise:
            floor = body.let("least", scores[chosen] - margin)
            for k in body.each("k", draft.n_classes, unrolled=8):
                with body.when(scores[k] > floor):
                    body.add(near, 1)
            inside = near > int(self.alarm.margin > 0)  # the class itself is among them
        else:
            pairs = np.array([[n for n, pair in enumerate(draft.model.pairs) if k in pair] for k in range(n_classes)])
            rivals = table("pairs_of_class", "The scores that each class has a part in.", pairs)
            with body.loop("n", n_classes - 1) as n:
                score = body.let("score", scores[rivals[chosen][n]])
                with body.when(select(n < chosen, 0 - score, score) < margin):
                    body.add(near, 1)
            inside = near > 0
        doc = "Whether the chosen class leads a rival by less than the margin."
        return draft.define("inside_margin", (scores, chosen), body, inside, doc=doc)

    def weigh(self, run: Variable) -> Function:
        draft, alarm, arithmetic, body = self.draft, self.alarm, self.draft.arithmetic, Body()
        wide, farthest = (
            arithmetic.wide,
            np.maximum(self._reach.max(axis=0), 1 if arithmetic.fixed else arithmetic.tiny),
        )
        gauges = (1 << FRACTION_BITS) // farthest if arithmetic.fixed else arithmetic.round(1 / farthest)
        # What a mean of 1 is, as a deviation of the Model's.
        unit = np.abs(alarm.scales) * np.ldexp(
            1 / gauges.astype(np.float64), arithmetic.shift(FRACTION_BITS) - self._bits
        )
        by_class = np.column_stack(
            [alarm.inside_weights, alarm.inside_weights * alarm.usual_inside, alarm.spread_weights * alarm.usual_spread]
        )
        by_feature = [alarm.shift_weights * unit, alarm.spread_weights[:, None] * unit]
        bits = int(
            arithmetic.bits(2 * sum(np.abs(part).sum() for part in (by_class, *by_feature)) + 1, 61 - FRACTION_BITS)
        )
        gauge = table("gauges", "Scales each feature's greatest distance to at most 1.", gauges)
        doc = "For each class: the weight of its share inside the margin; the usual risk from that, and from spread."
        weights = table("class_weights", doc, arithmetic.round(by_class, bits))
        of_shift, of_spread = (
            table(f"{name}_weights", f"Of each class's {name} in each feature.", arithmetic.round(part, bits))
            for name, part in zip(("shift", "spread"), by_feature, strict=True)
        )

        margin, shift, spread = (body.variable(name, wide, 0) for name in ("margin", "shift", "spread"))
        with body.loop("k", draft.n_classes) as k:
            means = GroupMeans(draft, body, run.member("counts")[k], run.member("rows"), CLASS_DAMPING)
            inside = body.let("inside", means.of_count(run.member("inside")[k]))
            body.add(margin, weights[k][0].to(wide) * inside - weights[k][1].to(wide) * means.presence)
            body.set(spread, spread - weights[k][2].to(wide) * means.presence)
            with body.loop("j", draft.n_features) as j:
                above, below = (
                    body.let(s, means.of_sum(run.member(s)[k][j], gauge[j].to(wide))) for s in ("above", "below")
                )
                moved = body.let("moved", above - below)
                body.add(shift, of_shift[k][j].to(wide) * select(moved < 0, 0 - moved, moved))
                body.add(spread, of_spread[k][j].to(wide) * (above + below))
        surplus = bits + FRACTION_BITS - UNIT_BITS
        risk = draft.rescaled(body, "risk", margin + shift + spread, surplus, wide)
        body.set(run.member("risk"), risk)
        outcome = body.variable("verdict", Type.VERDICT, verdict(Verdict.RELIABLE))
        with body.when(run.member("risk") > draft.number(1, UNIT_BITS, wide)):
            if arithmetic.fixed:  # at the risk's own resolution, where a verification can reach their ties
                for part in (margin, shift, spread):
                    body.set(part, draft.rescaled(body, part.name, part, surplus, wide))
            body.set(
                outcome, select(shift > margin, verdict(Verdict.DISPLACED_CENTRES), verdict(Verdict.INSIDE_MARGIN))
            )
            with body.when((spread > margin) & (spread > shift)):
                body.set(outcome, verdict(Verdict.WIDE_SPREAD))
        doc = "Weighs how each class differs from the usual. If the risk is above 1, its largest part is the reason."
        formula = "risk = weighted excess inside the margin + weighted |shift| + weighted excess spread"
        return draft.define("weigh_signals", (run,), body, outcome, doc=doc, formula=formula)
