"""The alarm: sums over the rows of each class, and the risk that follows. `prediction.alarm` is its reference."""

from dataclasses import dataclass

import numpy as np

from plainsvm.codegen.ir.builder import Body, ProgramBuilder, shape_of, table, verdict
from plainsvm.codegen.ir.nodes import (
    Expr,
    Function,
    Type,
    Variable,
    absolute,
    select,
)
from plainsvm.codegen.numerics.elementary import UNIT_BITS
from plainsvm.codegen.numerics.interval import ordered_sum
from plainsvm.codegen.stages.head import write_inside_margin
from plainsvm.codegen.stages.inputs import finest_bits
from plainsvm.codegen.stages.predict import Classifier
from plainsvm.codegen.stages.runs.sums import FRACTION_BITS, GroupMeans, add_deviation
from plainsvm.model import Alarm, Floats, Ints, Verdict
from plainsvm.prediction.alarm import CLASS_DAMPING
from plainsvm.prediction.alignment import MAX_DEVIATION

ALARM_VERDICTS = (Verdict.RELIABLE, Verdict.INSIDE_MARGIN, Verdict.DISPLACED_CENTRES, Verdict.WIDE_SPREAD)
"""What weighing the signals can give."""


@dataclass(frozen=True)
class AlarmCode:
    builder: ProgramBuilder
    classifier: Classifier
    alarm: Alarm

    def members(self) -> list[Variable]:
        builder, arithmetic = self.builder, self.builder.arithmetic
        by_feature = shape_of(builder.n_classes, builder.n_features)
        one = builder.arithmetic.round(1, UNIT_BITS).item()
        return [
            Variable(
                "risk", arithmetic.wide, doc=f"Set by run_finish if it gets that far. The alarm rings above {one:g}."
            ),
            Variable(
                "inside", Type.U32, (builder.n_classes,), doc="The rows of each class that lie inside the margin."
            ),
            Variable("above", arithmetic.wide, by_feature, doc="Summed distances of rows above their class's centre."),
            Variable("below", arithmetic.wide, by_feature, doc="Summed distances of rows below their class's centre."),
        ]

    @property
    def _bits(self) -> Ints:
        """A class's centre needs fraction bits even where the inputs are whole."""
        return self.classifier.values.bits if self.classifier.conversion else finest_bits(self.builder)

    @property
    def _clip_limits(self) -> Floats:
        widths = np.array([feature.high - feature.low for feature in self.builder.model.inputs])
        with np.errstate(divide="ignore"):
            return self.builder.arithmetic.round(
                np.minimum(MAX_DEVIATION / np.abs(self.alarm.scales), widths), self._bits
            )

    def write_tally(self, body: Body, run: Variable, chosen: Expr, scores: Expr) -> None:
        builder, real = self.builder, self.builder.arithmetic.real
        low, high = builder.model.ranges
        stored = builder.arithmetic.round(np.clip(self.alarm.centres, low, high), self._bits)
        centres = table("class_centres", "Where the rows of each class usually lie.", stored)
        clip_limit = table(
            "clip_limits", "A row that lies further from its class's centre counts as this far.", self._clip_limits
        )
        lift = table(
            "input_lift",
            "Gives the inputs the unit of the class centres.",
            2 ** (self._bits - self.classifier.values.bits),
        )
        with body.when(write_inside_margin(builder, self.classifier.scores, self.alarm.margin)(scores, chosen)):
            body.add(run.member("inside")[chosen], 1)
        # The row of a model that aligns is corrected, and so converted already.
        classifier = self.classifier
        row = (
            classifier.values.variable
            if builder.model.alignment
            else classifier.to_values(body, classifier.inputs.variable)
        )
        for j in body.each("j", builder.n_features, unrolled=3):
            x = row[j] * lift[j].to(real) if (lift.values > 1).any() else row[j]
            sums = (run.member(side)[chosen][j] for side in ("above", "below"))
            add_deviation(builder, body, x - centres[chosen][j].to(real), clip_limit[chosen][j], *sums)

    def weigh(self, run: Variable) -> Function:
        builder, alarm, arithmetic, body = self.builder, self.alarm, self.builder.arithmetic, Body()
        wide, farthest = (
            arithmetic.wide,
            np.maximum(self._clip_limits.max(axis=0), 1 if arithmetic.fixed else arithmetic.tiny),
        )
        scales = (1 << FRACTION_BITS) // farthest if arithmetic.fixed else arithmetic.round(1 / farthest)
        # What a mean of 1 is, as a deviation of the Model's.
        unit = np.abs(alarm.scales) * np.ldexp(
            1 / scales.astype(np.float64), arithmetic.shift(FRACTION_BITS) - self._bits
        )
        parts = {
            "inside_weights": (
                "For each class, the risk from all its rows lying inside the margin.",
                alarm.inside_weights,
            ),
            "usual_inside_risk": (
                "For each class, the usual risk from the margin.",
                alarm.inside_weights * alarm.usual_inside,
            ),
            "usual_spread_risk": (
                "For each class, the usual risk from its spread.",
                alarm.spread_weights * alarm.usual_spread,
            ),
            "shift_weights": ("The weight of each class's shift in each feature.", alarm.shift_weights * unit),
            "spread_weights": (
                "The weight of each class's spread in each feature.",
                alarm.spread_weights[:, None] * unit,
            ),
        }
        most = sum(ordered_sum(np.abs(values).ravel()) for _, values in parts.values())
        bits = int(arithmetic.bits(2 * most + 1, 61 - FRACTION_BITS))
        scale = table("distance_scales", "Scales each feature's greatest distance to at most 1.", scales)
        of_inside, usual_inside, usual_spread, of_shift, of_spread = (
            table(name, doc, arithmetic.round(values, bits)) for name, (doc, values) in parts.items()
        )

        margin, shift, spread = (body.variable(name, wide, 0) for name in ("margin", "shift", "spread"))
        with body.loop("k", builder.n_classes) as k:
            means = GroupMeans(builder, body, "class", run.member("counts")[k], run.member("rows"), CLASS_DAMPING)
            inside = body.let("inside", means.of_count(run.member("inside")[k]))
            body.add(margin, of_inside[k].to(wide) * inside - usual_inside[k].to(wide) * means.presence)
            body.set(spread, spread - usual_spread[k].to(wide) * means.presence)
            with body.loop("j", builder.n_features) as j:
                above, below = (
                    body.let(s, means.of_sum(run.member(s)[k][j], scale[j].to(wide))) for s in ("above", "below")
                )
                moved = body.let("moved", above - below)
                body.add(shift, of_shift[k][j].to(wide) * absolute(moved))
                body.add(spread, of_spread[k][j].to(wide) * (above + below))
        surplus = bits + FRACTION_BITS - UNIT_BITS
        risk = builder.rescaled(body, "risk", margin + shift + spread, surplus, wide)
        body.set(run.member("risk"), risk)
        outcome = body.variable("verdict", Type.VERDICT, verdict(Verdict.RELIABLE))
        with body.when(run.member("risk") > builder.one(UNIT_BITS, wide)):
            if arithmetic.fixed:  # at the risk's own resolution, where a verification can reach their ties
                for part in (margin, shift, spread):
                    body.set(part, builder.rescaled(body, part.name, part, surplus, wide))
            body.set(
                outcome, select(shift > margin, verdict(Verdict.DISPLACED_CENTRES), verdict(Verdict.INSIDE_MARGIN))
            )
            with body.when((spread > margin) & (spread > shift)):
                body.set(outcome, verdict(Verdict.WIDE_SPREAD))
        doc = "Weighs how each class differs from the usual. If the risk is above 1, its largest part is the reason."
        formula = (
            f"risk = (margin + shift + spread){builder.times_power(surplus)}, where each is a sum: "
            "margin of inside_weights[k] * inside - usual_inside_risk[k] * presence; "
            "shift of shift_weights[k][j] * |above - below|; "
            "spread of spread_weights[k][j] * (above + below) - usual_spread_risk[k] * presence"
        )
        return builder.define("weigh_signals", (run,), body, outcome, doc=doc, formula=formula)
