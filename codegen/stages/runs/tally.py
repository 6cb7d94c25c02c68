"""The alarm's sums over the rows of each class, as `prediction.alarm.tally` has them."""

from dataclasses import dataclass

import numpy as np

from plainsvm.codegen.ir.builder import Body, ProgramBuilder, constant, count, shape_of, table
from plainsvm.codegen.ir.nodes import Const, ConstTable, Expr, Type, Variable, absolute
from plainsvm.codegen.numerics.elementary import UNIT_BITS
from plainsvm.codegen.numerics.vectors import WHOLE
from plainsvm.codegen.stages.head import write_inside_margin
from plainsvm.codegen.stages.predict import Classifier
from plainsvm.codegen.stages.runs.sums import Numbers
from plainsvm.model import Alarm, Floats, Ints
from plainsvm.model.inputs import COUNT_BITS
from plainsvm.prediction.alarm import MAX_BIN_POSITION, N_BINS
from plainsvm.prediction.alignment import MAX_DEVIATION, MAX_ROWS

BINS = count("N_BINS", "The narrow slices of an input's axis are dealt to so many bins in turn.", N_BINS)
_DROPPED_BITS, _SCALE_BITS = 6, 20
"""In `fixed`, a sum loses the former so that its class's scale can have the latter beyond UNIT_BITS."""


@dataclass(frozen=True)
class TallyCode:
    builder: ProgramBuilder
    classifier: Classifier
    alarm: Alarm

    @property
    def n_channels(self) -> Const:
        return self.classifier.values.length

    def members(self) -> list[Variable]:
        n_classes, wide = self.builder.n_classes, self.builder.arithmetic.wide
        by_feature = shape_of(n_classes, self.n_channels)
        doc = "For each input, the rows in each bin. Rows that share one value fill one bin."
        bins = Variable("bins", Type.U32, shape_of(self.n_channels, BINS), doc=doc)
        return [
            Variable("inside", Type.U32, (n_classes,), doc="The rows of each class that lie inside the margin."),
            Variable("above", wide, by_feature, doc="Summed distances of rows above their class's centre."),
            Variable("below", wide, by_feature, doc="Summed distances of rows below their class's centre."),
            *([] if self.alarm.pile_limits is None else [bins]),
        ]

    @property
    def _bits(self) -> Ints:
        """A class's centre needs fraction bits even where the inputs are whole."""
        values = self.classifier.values
        finest = self.builder.arithmetic.bits(np.abs(values.ranges[WHOLE]).max(axis=0), COUNT_BITS)
        return values.bits if self.classifier.conversion else finest

    @property
    def _clip_limits(self) -> ConstTable:
        low, high = self.classifier.values.ranges[WHOLE]
        with np.errstate(divide="ignore"):
            reach = np.minimum(MAX_DEVIATION / np.abs(self.alarm.scales), high - low)
        doc = "A row that lies further from its class's centre counts as this far."
        return table("clip_limits", doc, self.builder.arithmetic.round(reach, self._bits))

    def write_row(self, body: Body, run: Variable, chosen: Expr, scores: Expr) -> None:
        builder, classifier, numbers = self.builder, self.classifier, Numbers(self.builder)
        real, wide = builder.arithmetic.real, numbers.wide
        stored = builder.arithmetic.round(np.clip(self.alarm.centres, *classifier.values.ranges[WHOLE]), self._bits)
        centres = table("class_centres", "Where the rows of each class usually lie.", stored)
        doc = "Gives the inputs the unit of the class centres."
        lift = table("input_lift", doc, 2 ** (self._bits - classifier.values.bits))
        with body.when(write_inside_margin(builder, classifier.scores, self.alarm.margin)(scores, chosen)):
            body.add(run.member("inside")[chosen], 1)
        # The row of a model that aligns has been converted already.
        aligns, given = builder.model.alignment, classifier.inputs.variable
        row = classifier.values.variable if aligns else classifier.to_values(body, given)
        piles = self.alarm.pile_limits
        for j in body.each("j", self.n_channels, unrolled=3 if piles is None else 1):
            x = row[j] * lift[j].to(real) if (lift.values > 1).any() else row[j]
            gap, reach = body.let("gap", x - centres[chosen][j].to(real)), self._clip_limits[chosen][j].to(wide)
            with body.when((gap < 0).equivalent("at the tie, either side adds 0 to its sum")):
                size = builder.converted(body, "size", 0 - gap, wide)
                body.add(run.member("below")[chosen][j], numbers.least(size, reach))
            with body.otherwise():
                body.add(run.member("above")[chosen][j], numbers.least(gap.to(wide), reach))
            if piles is None:
                continue
            position = self._position(body, body.let("measured", x), j, piles[:, 0])
            in_turn = position & constant(
                "LAST_BIN", "N_BINS less 1, which masks a bin's number.", N_BINS - 1, Type.U32
            )
            body.add(run.member("bins")[j][body.let("bin", in_turn)], 1)

    def _position(self, body: Body, x: Expr, j: Expr, widths: Floats) -> Expr:
        """The whole part of |x| / width. That is exact, since a width is a power of two."""
        builder, numbers = self.builder, Numbers(self.builder)
        size = x.to(numbers.wide)
        if (self.classifier.values.ranges[WHOLE][0] < 0).any():
            size = body.let("magnitude", absolute(size))
        most = constant("MAX_BIN_POSITION", "No slice has a greater number.", MAX_BIN_POSITION, numbers.wide)
        if not builder.arithmetic.fixed:
            size = (
                size
                * table("slices", "For each input, the slices in one unit.", builder.arithmetic.round(1 / widths))[j]
            )
        whole = body.let("position", numbers.clamp(size, Const(0, numbers.wide), most))
        if not builder.arithmetic.fixed:
            return whole.to(Type.I32).to(Type.U32)  # a chip without an FPU has linked the signed conversion already
        shifts = np.clip(np.frexp(widths)[1] - 1 + self._bits, 0, COUNT_BITS + 1)
        bits = table("slice_bits", "For each input, the bits within one slice.", shifts)
        return whole.to(Type.U32) >> bits[j].to(Type.U32)

    def in_deviations(self, total: Expr, k: Expr, j: Expr) -> Expr:
        """One of the sums of class k and feature j, in standard deviations of that class."""
        builder, arithmetic, numbers = self.builder, self.builder.arithmetic, Numbers(self.builder)
        scales = np.abs(self.alarm.scales) * (self._clip_limits.values > 0)
        stored = arithmetic.round(scales, UNIT_BITS + _SCALE_BITS + _DROPPED_BITS - self._bits)
        scale = table("class_scales", "What one unit of a sum is in standard deviations of its class.", stored)
        if arithmetic.fixed:  # no sum exceeds that limit, which shows a range analysis that the product fits
            most = constant("MAX_TERMS", "No sum has more terms.", MAX_ROWS + 1, numbers.wide)
            total = numbers.least(total, self._clip_limits[k][j].to(numbers.wide) * most)
            total = builder.rescaled(Body(), "", total, _DROPPED_BITS, numbers.wide)
        return numbers.times(total, scale[k][j], _SCALE_BITS)
