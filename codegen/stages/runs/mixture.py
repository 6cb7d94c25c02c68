"""Fitting the mixture to a run, and drawing a row towards its anchors, as `prediction.mixture` does."""

import math
from dataclasses import dataclass

from plainsvm.codegen.ir.builder import Body, constant, count, shape_of
from plainsvm.codegen.ir.contracts import RESULT
from plainsvm.codegen.ir.nodes import Const, Equivalence, Expr, Function, Record, Type, Variable
from plainsvm.codegen.numerics.elementary import ARGUMENT_BITS, UNIT_BITS
from plainsvm.codegen.numerics.logarithm import logarithm
from plainsvm.codegen.stages.runs.anchors import Anchors, entry, has_share
from plainsvm.codegen.stages.runs.sums import Numbers
from plainsvm.model import Mixture
from plainsvm.prediction.mixture import MAX_GAP, PART_DAMPING, SHARE_DAMPING, SHARE_SCALE, VARIANCES

_AXIS_BITS, _RADIX = 24, 4


def _variance_exponent(octaves: int) -> Expr:
    return constant("VARIANCE_EXPONENT", "Undoes the factor in the logarithm's argument.", -octaves, Type.I32)


@dataclass(frozen=True)
class MixtureCode:
    anchors: Anchors
    mixture: Mixture

    @property
    def _numbers(self) -> Numbers:
        return self.anchors.numbers

    @property
    def n_axes(self) -> Const:
        return count("N_AXES", "The dimensions in which the parts of the mixture lie.", len(self.mixture.axes))

    @property
    def _shapes(self) -> tuple[tuple[Const, ...], ...]:
        """Of a number, a vector and a matrix for each part."""
        parts, pairs = self.anchors.length, count("N_AXIS_PAIRS", "N_AXES squared.", len(self.mixture.axes) ** 2)
        return shape_of(parts), shape_of(parts, self.n_axes), shape_of(parts, pairs)

    def members(self) -> list[Variable]:
        arithmetic, (number, vector, matrix) = self.anchors.builder.arithmetic, self._shapes
        real, bits = arithmetic.real, f", times 2^{UNIT_BITS}" * arithmetic.fixed
        return [
            Variable("part_shifts", real, vector, doc=f"How far each part of the mixture has moved in this run{bits}."),
            Variable("part_slopes", real, matrix, doc=f"L of its covariance L D L', below the diagonal{bits}."),
            Variable("part_precisions", real, vector, doc=f"The reciprocal of D{bits}."),
            Variable("part_costs", real, number, doc=f"ln det D - 2 ln of its share, but for a constant{bits}."),
        ]

    def moments(self) -> list[Variable]:
        """What a pass sums for the parts."""
        wide, (number, vector, matrix) = self._numbers.wide, self._shapes
        return [
            Variable("part_counts", wide, number, doc="The shares of rows that each part got."),
            Variable("sums", wide, vector, doc="Their summed gaps from its trained centre."),
            Variable("products", wide, matrix, doc="The summed products of those gaps, up to the diagonal."),
        ]

    def _zeros(self, body: Body, name: str, length: Const) -> Variable:
        """No entry is read before it is written again, which a static analyser cannot tell."""
        array = body.array(name, self._numbers.wide, length)
        with body.loop("i", length) as i:
            body.set(array[i], 0)
        return array

    def gap(self, value: Expr) -> Expr:
        return self._numbers.within(value, "GAP", "gap from a part's trained centre, and slope", (-MAX_GAP, MAX_GAP))

    def _write_shares(self, body: Body, run: Variable, u: Variable) -> tuple[Variable, Variable]:
        """The row's gap from each part (part after part), and each part's share of it."""
        assert run.record
        function = self._share_among_parts(run.record)
        gaps, shares = (body.array(given.name, given.type, *given.shape) for given in function.parameters[2:])
        body.do(function(run, u, gaps, shares))
        return gaps, shares

    def _share_among_parts(self, record: Record) -> Function:
        anchors, numbers, builder, body = self.anchors, self._numbers, self.anchors.builder, Body()
        wide, run, u, n_axes = numbers.wide, record.parameter(), anchors.u, self.n_axes
        n_gaps = count("N_GAPS", "N_ANCHORS times N_AXES.", self.mixture.centres.size)
        gaps = Variable("gaps", u.type, (n_gaps,), writable=True)
        shares = Variable("shares", u.type, (anchors.length,), writable=True)
        axes = numbers.table("part_axes", "The parts lie along these", self.mixture.axes, _AXIS_BITS)
        centres = numbers.table("part_centres", "Where each part lay in training", self.mixture.centres)

        with body.loop("i", n_axes) as i:
            total = body.variable("total", wide, 0)
            with body.loop("j", builder.n_features) as j:
                body.add(total, axes[i][j].to(wide) * u[j].to(wide))
            along = body.let("along", anchors.limited(builder.rescaled(body, "along", total, _AXIS_BITS, wide)))
            with body.loop("a", anchors.length) as a:
                body.set(gaps[entry(a, n_axes, i)], self.gap(along - centres[a][i].to(wide)).to(gaps.type))
        costs = body.array("costs", wide, anchors.length)
        residuals = self._zeros(body, "residuals", n_axes)
        with body.loop("a", anchors.length) as a:
            body.set(costs[a], run.member("part_costs")[a].to(wide))
            with body.loop("i", n_axes) as i:
                gap, shift = gaps[entry(a, n_axes, i)], run.member("part_shifts")[a][i]
                left = body.variable("left", wide, gap.to(wide) - shift.to(wide))
                with body.loop("m", i, trips=(n_axes.value - 1) / 2) as m:
                    slope = run.member("part_slopes")[a][entry(i, n_axes, m, below_diagonal=True)]
                    body.set(left, left - numbers.times(residuals[m], slope))
                body.set(residuals[i], anchors.limited(left))
                squared = numbers.times(residuals[i], residuals[i])
                body.add(costs[a], numbers.times(squared, run.member("part_precisions")[a][i]))
        doc = "Turns a part's cost into the argument of the exponential"
        rate = builder.constant("PART_RATE", doc, float(anchors.rate(1.0)), ARGUMENT_BITS, wide)
        body.do(anchors.share_row()(costs, rate, shares))
        return builder.define(
            "share_among_parts",
            (run, u, gaps, shares),
            body,
            doc="The posterior probability of each part. The residuals are the row's gaps, less what L explains.",
            formula="costs[a] = run->part_costs[a] + sum over i of residuals[i]^2 * run->part_precisions[a][i]",
            contract=numbers.contract(u.name, gaps.name, shares.name),
            outlined=True,
        )

    def add_row(self, run: Variable, survey: Variable) -> Function:
        anchors, numbers, n_axes, body = self.anchors, self._numbers, self.n_axes, Body()
        u = anchors.u
        gaps, shares = self._write_shares(body, run, u)
        with body.loop("a", anchors.length) as a, body.when(has_share(shares[a])):
            body.add(survey.member("part_counts")[a], shares[a].to(numbers.wide))
            with body.loop("i", n_axes) as i:
                weighted = body.let("weighted", numbers.times(shares[a], gaps[entry(a, n_axes, i)]))
                body.add(survey.member("sums")[a][i], weighted)
                with body.loop("m", i + 1, trips=(n_axes.value + 1) / 2) as m:
                    product = numbers.times(weighted, gaps[entry(a, n_axes, m)])
                    body.add(survey.member("products")[a][entry(i, n_axes, m)], product)
        doc = "Shares one row among the parts, and adds it to their moments."
        return anchors.builder.define("add_to_parts", (run, u, survey), body, doc=doc, contract=numbers.contract("u"))

    def fit(self, run: Variable, sums: Record) -> Function:
        anchors, numbers, n_axes, body = self.anchors, self._numbers, self.n_axes, Body()
        wide, survey, n_valid = numbers.wide, sums.parameter(), Variable("n_valid", numbers.wide)
        doc = "So many rows, as a share of the run's, join each part as it was trained"
        joined = body.let("joined", n_valid * numbers.constant("PART_DAMPING", doc, PART_DAMPING))
        doc = "SHARE_SCALE times the rows that join each part's count, as a share of the run's"
        joining = numbers.table("part_shares", doc, SHARE_SCALE * SHARE_DAMPING * self.mixture.shares)
        doc = "Gives a share the range of a variance"
        scale = anchors.builder.constant("SHARE_SCALE", doc, SHARE_SCALE, kind=wide)
        trained = numbers.table("part_covariances", "Of each part in training, row by row", self.mixture.covariances)

        columns = self._zeros(body, "columns", self._shapes[2][1])
        with body.loop("a", anchors.length) as a:
            rows, shifts = body.let("rows", survey.member("part_counts")[a]), run.member("part_shifts")[a]
            weight = body.let("weight", rows * scale + n_valid * joining[a].to(wide))
            share = body.let("share", self.variance(numbers.divide(weight, numbers.of_count(n_valid))))
            cost = body.variable("cost", wide, 0 - self.ln()(share) * 2)
            with body.loop("i", n_axes) as i:
                body.set(
                    shifts[i], self.gap(numbers.divide(survey.member("sums")[a][i], rows + joined)).to(shifts.type)
                )
                with body.loop("m", i + 1, trips=(n_axes.value + 1) / 2) as m:
                    place = body.let("place", entry(i, n_axes, m))
                    total = survey.member("products")[a][place] + numbers.times(joined, trained[a][place])
                    moment = numbers.divide(total, rows + joined)
                    left = body.variable("left", wide, moment - numbers.times(shifts[i], shifts[m]))
                    self._write_elimination(body, run, (a, i, m), left, columns, cost)
            body.set(run.member("part_costs")[a], cost.to(shifts.type))
        doc = (
            "Estimates each part as though rows of the training data had joined it, and factors its covariance by "
            "Gaussian elimination. From moments of 0 it gives the trained parts."
        )
        contract = {n_valid.name: anchors.builder.quantity(0)}
        return anchors.builder.define("fit_parts", (run, survey, n_valid), body, doc=doc, contract=contract)

    def _write_elimination(
        self, body: Body, run: Variable, at: tuple[Variable, ...], left: Variable, columns: Variable, cost: Variable
    ) -> None:
        """`left` is entry (i, m) of part a's covariance. It gives an entry of L or, on the diagonal, of D."""
        numbers, n_axes, (a, i, m) = self._numbers, self.n_axes, at
        slopes, precisions = run.member("part_slopes")[a], run.member("part_precisions")[a]
        with body.loop("n", m, trips=n_axes.value / 3) as n:
            of_slope, of_column = (entry(row, n_axes, n, below_diagonal=True) for row in (i, m))
            body.set(left, left - numbers.times(slopes[of_slope], columns[of_column]))
        with body.when(m < i):
            place, ends = entry(i, n_axes, m, below_diagonal=True), (-VARIANCES[1], VARIANCES[1])
            body.set(columns[place], numbers.within(left, "COVARIANCE", "covariance of a part", ends))
            body.set(slopes[place], self.gap(numbers.times(columns[place], precisions[m])).to(slopes.type))
        with body.otherwise():
            variance = body.let("variance", self.variance(left))
            body.set(precisions[i], numbers.divide(numbers.one, variance).to(precisions.type))
            body.add(cost, self.ln()(variance))

    def variance(self, value: Expr) -> Expr:
        return self._numbers.within(value, "VARIANCE", "variance of a part", VARIANCES)

    def ln(self) -> Function:
        builder, numbers, body = self.anchors.builder, self._numbers, Body()
        value, curve = Variable("value", numbers.wide), logarithm(builder, math.nextafter(_RADIX, 0))
        if builder.arithmetic.fixed:
            argument, exponent = value.to(Type.U32), _variance_exponent(UNIT_BITS)
        else:
            argument, exponent = self._write_reduction(body, value)
        result = builder.rescaled(body, "ln", curve.function(argument, exponent), curve.bits - UNIT_BITS, numbers.wide)
        doc, contract = "The logarithm, from MIN_VARIANCE to MAX_VARIANCE.", numbers.contract(value.name, RESULT)
        return builder.define("ln_of_variance", (value,), body, result, doc=doc, contract=contract, outlined=True)

    def _write_reduction(self, body: Body, value: Variable) -> tuple[Expr, Expr]:
        """The value as a number below _RADIX and a power of two. The logarithm's own search takes more flash."""
        builder, least = self.anchors.builder, VARIANCES[0]
        lift = builder.constant("VARIANCE_LIFT", "Lifts the least variance to 1", 1 / least)
        radix = builder.constant("LN_RADIX", "The logarithm's argument is brought below this", _RADIX)
        inverse = builder.constant("LN_INVERSE_RADIX", "1 / LN_RADIX", 1 / _RADIX)
        octaves = constant("LN_RADIX_OCTAVES", "The octaves in LN_RADIX.", int(math.log2(_RADIX)), Type.I32)
        doc = "So many bring the greatest variance below LN_RADIX."
        rounds = count("N_LN_REDUCTIONS", doc, round(math.log(VARIANCES[1] / least, _RADIX)))
        reduced = body.variable("reduced", value.type, value * lift)
        exponent = body.variable("exponent", Type.I32, _variance_exponent(-int(math.log2(least))))
        done = Equivalence("the argument is below LN_RADIX by then, so the added round changes nothing")
        with body.loop("n", rounds, equivalence=done), body.when(reduced >= radix):
            body.set(reduced, reduced * inverse)
            body.add(exponent, octaves)
        return reduced, exponent

    def write_pull(self, body: Body, run: Variable, row: Variable) -> Variable:
        """How far the row is drawn in each feature, in the alignment's unit."""
        assert run.record
        pulls = body.array("pulls", row.type, self.anchors.builder.n_features)
        body.do(self._pull(run.record)(run, self.anchors.write_position(body, run, row), pulls))
        return pulls

    def _pull(self, record: Record) -> Function:
        anchors, numbers, builder, body = self.anchors, self._numbers, self.anchors.builder, Body()
        wide, run, u = numbers.wide, record.parameter(), anchors.u
        pulls = Variable("pulls", u.type, u.shape, writable=True)
        shares = self._write_shares(body, run, u)[1]
        pull = numbers.constant("PULL", "The share of the way to its anchors that a row is drawn", self.mixture.pull)
        with body.loop("j", builder.n_features) as j:
            total = body.variable("total", wide, 0)
            with body.loop("a", anchors.length) as a:
                body.add(total, shares[a].to(wide) * anchors.places[a][j].to(wide))
            target = body.let("target", anchors.limited(builder.rescaled(body, "target", total, UNIT_BITS, wide)))
            body.set(pulls[j], numbers.times(target - u[j].to(wide), pull).to(pulls.type))
        return builder.define(
            "pull_row",
            (run, u, pulls),
            body,
            doc="How far a row is drawn towards the anchors of the parts that it belongs to.",
            formula="pulls[j] = PULL * (target - u[j]), where target = sum over a of shares[a] * anchors[a][j]",
            contract=numbers.contract(u.name, pulls.name),
        )
