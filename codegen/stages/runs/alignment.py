"""Estimating a run's correction in passes over the caller's buffer, as `prediction.alignment` does."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plainsvm.codegen.ir.builder import Body, ProgramBuilder, constant, count, index, shape_of, table
from plainsvm.codegen.ir.nodes import Const, ConstTable, Function, Record, Type, Variable, absolute
from plainsvm.codegen.numerics.elementary import ARGUMENT_BITS, UNIT_BITS
from plainsvm.codegen.stages.inputs import unchecked
from plainsvm.codegen.stages.predict import Classifier
from plainsvm.codegen.stages.runs.anchors import GAIN_BITS, Anchors, entry, has_share
from plainsvm.codegen.stages.runs.mixture import MixtureCode
from plainsvm.codegen.stages.runs.readout import read_out
from plainsvm.codegen.stages.runs.sums import ROW_LIMIT, Numbers
from plainsvm.model import Alignment
from plainsvm.prediction.alignment import ANCHOR_DAMPING, GAINS, MAX_DEVIATION, USUAL_DEVIATION

_STEP = Variable("step", Type.INDEX)
_N_SIGNALS = count("N_ANCHOR_SIGNALS", "Of an anchor and feature: shift, spread and presence.", 3)
_WEIGHT_WIDTH, _BYTE = 24, 127
"""The bits of the largest weight in `fixed`, and the largest weight that a byte holds."""


@dataclass(frozen=True)
class AlignmentCode:
    builder: ProgramBuilder
    classifier: Classifier
    alignment: Alignment

    @property
    def anchors(self) -> Anchors:
        return Anchors(self.builder, self.classifier.values, self.alignment)

    @cached_property
    def mixture(self) -> MixtureCode | None:
        return MixtureCode(self.anchors, self.alignment.mixture) if self.alignment.mixture else None

    def members(self) -> list[Variable]:
        arithmetic, shape = self.builder.arithmetic, (self.builder.n_features,)
        gain, offset = (f", times 2^{bits}" * arithmetic.fixed for bits in (GAIN_BITS, UNIT_BITS))
        return [
            Variable("aligned", Type.U32, doc="1 if there were enough valid rows to estimate the correction."),
            Variable("gain", arithmetic.real, shape, doc=f"The correction's gain for each input{gain}."),
            Variable(
                "offset", arithmetic.real, shape, doc=f"The offset for each input, in the alignment's unit{offset}."
            ),
            *(self.mixture.members() if self.mixture else ()),
        ]

    def buffer(self) -> tuple[Variable, Variable]:
        rows = Variable("rows", self.builder.arithmetic.real, (index(0),), alias="input_t")
        return rows, Variable("n_rows", Type.U32)

    def write_estimate(self, body: Body, run: Variable) -> None:
        """The first passes find the gain and the offset, and any others fit the mixture."""
        builder, (rows, n_rows), mixture = self.builder, self.buffer(), self.mixture
        passes = count("N_PASSES", "The passes over a run that estimate its correction.", self.alignment.n_passes)
        doc = "A run with fewer valid rows is not aligned."
        fewest = constant("MIN_VALID_ROWS", doc, self.alignment.min_rows, builder.arithmetic.wide)

        with body.loop("j", builder.n_features) as j:
            body.set(run.member("gain")[j], builder.one(GAIN_BITS))
        with body.when(n_rows <= ROW_LIMIT), body.loop("step", passes) as step:
            survey = body.record("survey", self._survey)
            body.clear(survey)
            with body.loop("row", n_rows) as row:
                x = body.array("x", builder.arithmetic.real, builder.n_features)
                with body.loop("j", builder.n_features) as j:
                    body.set(x[j], rows[entry(row.to(Type.INDEX), builder.n_features, j)])
                body.do(self._survey_row(run)(run, x, survey, *[step] * (self._is_soft or bool(mixture))))
            n_valid = body.let("n_valid", survey.member("rows"))
            with body.when(n_valid >= fewest):
                body.set(run.member("aligned"), 1)
                with body.when(step < self._n_steps) if mixture else nullcontext():
                    body.do(self._take_step(run)(run, survey, n_valid, step))
                if mixture:
                    body.do(mixture.fit(run, self._survey)(run, survey, n_valid))
        if mixture and (readout := mixture.mixture.readout):
            with body.when(run.member("aligned") > 0):
                body.do(read_out(mixture, readout, run)(run))

    @property
    def _is_soft(self) -> bool:
        return self.alignment.steps[0].softness > 0

    @property
    def _n_steps(self) -> Const:
        return count("N_STEPS", "The first so many passes estimate the gain and offset.", len(self.alignment.steps))

    def _survey_row(self, run: Variable) -> Function:
        assert run.record
        body, classifier, mixture, x = Body(), self.classifier, self.mixture, self.classifier.inputs.variable
        run, survey = run.record.parameter(), self._survey.parameter(writable=True)
        with body.when(classifier.in_range(x)):
            body.add(survey.member("rows"), 1)
            u = self.anchors.write_position(body, run, classifier.to_values(body, x))
            with body.when(self._n_steps > _STEP) if mixture else nullcontext():
                body.do(self._add_to_anchors()(u, survey, *[_STEP] * self._is_soft))
            if mixture:
                with body.otherwise():
                    body.do(mixture.add_row(run, survey)(run, u, survey))
        parameters = (run, x, survey, *[_STEP] * (self._is_soft or bool(mixture)))
        doc = "Adds one row, if it is valid, to the sums of a pass."
        return self.builder.define("survey_row", parameters, body, doc=doc, contract=unchecked(classifier.inputs))

    @cached_property
    def _survey(self) -> Record:
        wide, n_anchors = self.builder.arithmetic.wide, self.anchors.length
        by_feature = shape_of(n_anchors, self.builder.n_features)
        members = (
            # A float counts MAX_ROWS exactly, and a chip without an FPU then links no routine to convert a count.
            Variable("rows", wide, doc="The valid rows."),
            Variable("counts", wide, shape_of(n_anchors), doc="The shares of rows that each anchor got."),
            Variable("shifts", wide, by_feature, doc="Their summed deviations from it."),
            Variable("spreads", wide, by_feature, doc="The summed sizes of those deviations, beyond the usual."),
            *(self.mixture.moments() if self.mixture else ()),
        )
        return Record("survey", "What one pass over a run has seen.", members)

    def _add_to_anchors(self) -> Function:
        builder, anchors, numbers, body = self.builder, self.anchors, Numbers(self.builder), Body()
        wide, u, survey = numbers.wide, anchors.u, self._survey.parameter(writable=True)
        distances = body.array("distances", wide, anchors.length)
        with body.loop("a", anchors.length) as a:
            squared = body.variable("squared", wide, 0)
            with body.loop("j", builder.n_features) as j:
                gap = body.let("gap", u[j].to(wide) - anchors.places[a][j].to(wide))
                body.add(squared, gap * gap)
            body.set(distances[a], builder.rescaled(body, "squared", squared, UNIT_BITS, wide))
        shares = body.array("shares", u.type, anchors.length)
        if self._is_soft:
            rates = anchors.rate(np.array([each.softness for each in self.alignment.steps]))
            doc = "For each step, what turns a squared distance into the argument of the exponential"
            rate = numbers.table("anchor_rates", doc, rates, ARGUMENT_BITS)[_STEP].to(wide)
            body.do(anchors.share_row()(distances, rate, shares))
        else:
            body.do(anchors.give_to_nearest()(distances, shares))

        usual = numbers.constant("USUAL_DEVIATION", "About the mean size of a deviation", USUAL_DEVIATION)
        with body.loop("a", anchors.length) as a, body.when(has_share(shares[a])):
            body.add(survey.member("counts")[a], shares[a].to(wide))
            with body.loop("j", builder.n_features) as j:
                away, ends = u[j].to(wide) - anchors.places[a][j].to(wide), (-MAX_DEVIATION, MAX_DEVIATION)
                deviation = body.let("deviation", numbers.within(away, "DEVIATION", "deviation from an anchor", ends))
                body.add(survey.member("shifts")[a][j], numbers.times(shares[a], deviation))
                body.add(survey.member("spreads")[a][j], numbers.times(shares[a], absolute(deviation) - usual))
        doc = "Shares one row among the anchors, by its squared distances, and adds it to their sums."
        return builder.define(
            "add_to_anchors", (u, survey, *[_STEP] * self._is_soft), body, doc=doc, contract=numbers.contract(u.name)
        )

    def _weights(self, which: str) -> tuple[ConstTable, ConstTable, int]:
        """The weights (step and feature, signal); what one unit of them is in each step; and the bits of that.

        Where each step's weights are small multiples of a power of two, they are stored as those bytes.
        """
        arithmetic, width = self.builder.arithmetic, 1 + 3 * len(self.alignment.anchors)
        given = [getattr(step, which) for step in self.alignment.steps]
        maps = np.array([np.pad(rows, [(0, 0), (0, width - rows.shape[1])]) for rows in given])
        largest = np.maximum(np.abs(maps).max(axis=(1, 2)), 2.0**-8)
        bits = int(arithmetic.bits(largest.max(), _WEIGHT_WIDTH))
        fraction, exponent = np.frexp(largest / _BYTE)
        units = np.ldexp(1.0, exponent - (fraction == 0.5))
        multiples = maps / units[:, None, None]
        if (multiples == np.rint(multiples)).all() and (arithmetic.round(units, bits) > 0).all():
            stored = multiples.astype(np.int64)
        else:
            stored, units = arithmetic.round(maps, bits), np.full(len(maps), 2.0**-bits)
        doc = f"For each step and feature, the weights in the {which}: of 1, and of each anchor's three signals."
        return (
            table(f"{which}_weights", doc, stored.reshape(-1, width)),
            Numbers(self.builder).table(f"{which}_units_by_step", f"What 1 in {which}_weights is worth", units, bits),
            bits,
        )

    def _take_step(self, run: Variable) -> Function:
        builder, anchors, numbers, body = self.builder, self.anchors, Numbers(self.builder), Body()
        wide, survey = numbers.wide, self._survey.parameter()
        n_valid, step = Variable("n_valid", wide), _STEP
        maps = {name: self._weights(name) for name in ("gain", "offset")}
        doc = "An anchor's sums are divided by its rows plus this share of all rows"
        damping = body.let("damping", n_valid * numbers.constant("ANCHOR_DAMPING", doc, ANCHOR_DAMPING))
        with body.loop("j", builder.n_features) as j:
            line = body.let("line", entry(step, builder.n_features, j))
            totals = {
                name: body.variable(f"for_{name}", wide, numbers.of_count(weights[line][0]))
                for name, (weights, _, _) in maps.items()
            }
            with body.loop("a", anchors.length) as a:
                divisor = body.let("divisor", survey.member("counts")[a] + damping)
                sums = body.array("sums", wide, _N_SIGNALS)
                given = survey.member("shifts")[a][j], survey.member("spreads")[a][j], survey.member("counts")[a]
                for place, total in enumerate(given):
                    body.set(sums[index(place)], total)
                with body.loop("s", _N_SIGNALS) as s:
                    signal = body.let("signal", numbers.divide(sums[s], divisor))
                    column = body.let("column", s * anchors.length + a + 1)
                    for which, (weights, _, _) in maps.items():
                        body.add(totals[which], weights[line][column].to(wide) * signal)
            factor, move = (numbers.times(totals[name], units[step], bits) for name, (_, units, bits) in maps.items())
            factor, move = body.let("factor", numbers.one + factor), body.let("move", move)
            gain, offset = run.member("gain")[j], run.member("offset")[j]
            limited = numbers.within(numbers.times(gain, factor), "GAIN", "gain in the alignment", GAINS, GAIN_BITS)
            body.set(gain, limited.to(gain.type))
            body.set(offset, anchors.limited(numbers.times(offset, factor) + move).to(offset.type))
        return builder.define(
            "take_step",
            (run, survey, n_valid, step),
            body,
            doc="Follows the correction so far by the one that this pass calls for: a weighted sum of its signals.",
            formula="factor = 1 + for_gain * gain_units_by_step[step]; move = for_offset * offset_units_by_step[step]; "
            "run->gain *= factor; run->offset = run->offset * factor + move; each is then clamped",
            contract={n_valid.name: builder.quantity(0)},
        )
