"""Correcting one row by what `run_begin` has estimated."""

from dataclasses import dataclass, replace

from plainsvm.codegen.ir.builder import Body, status, table
from plainsvm.codegen.ir.contracts import Quantity
from plainsvm.codegen.ir.nodes import Expr, Function, Record, Type, Variable, select
from plainsvm.codegen.numerics.elementary import UNIT_BITS
from plainsvm.codegen.numerics.vectors import WHOLE
from plainsvm.codegen.stages.inputs import HIGH, LOW, range_table, unchecked
from plainsvm.codegen.stages.runs.alignment import AlignmentCode
from plainsvm.codegen.stages.runs.anchors import GAIN_BITS
from plainsvm.model import Status

_OUTCOMES = tuple(map(status, (Status.OK, Status.INVALID_INPUT, Status.NOT_ALIGNED)))


@dataclass(frozen=True)
class CorrectionCode:
    estimate: AlignmentCode

    def members(self) -> list[Variable]:
        """The last row stays in the record, where a verification reads what the alarm and the classifier were given."""
        builder = self.estimate.builder
        unit = ", in the classifier's own format" * bool(self.estimate.classifier.conversion)
        docs = {
            "aligned_row": f"The last row that run_add took, without the run's gain and offset{unit}.",
            "corrected_row": "That row as it was classified.",
        }
        return [Variable(name, builder.arithmetic.real, (builder.n_features,), doc=doc) for name, doc in docs.items()]

    def function(self, record: Record) -> Function:
        """From the inputs as they are given to two rows of the classifier's values."""
        builder, classifier, mixture = self.estimate.builder, self.estimate.classifier, self.estimate.mixture
        body, run, x, values = Body(), record.parameter(), classifier.inputs.variable, classifier.values
        rows = [replace(values.variable, name=name, writable=True, alias="") for name in ("aligned", "corrected")]

        outcome = body.variable("status", Type.STATUS, status(Status.INVALID_INPUT))
        with body.when(classifier.in_range(x)):
            body.set(outcome, select(run.member("aligned") > 0, status(Status.OK), status(Status.NOT_ALIGNED)))
        with body.when(outcome.equals(status(Status.OK))):
            given = classifier.to_values(body, x)
            pulls = mixture.write_pull(body, run, given) if mixture else None
            self._write_rows(body, run, given, pulls, rows)
        with body.otherwise(), body.loop("j", builder.n_features) as j:
            for row in rows:
                body.set(row[j], 0)
        change = f"(({given.name}[j] - pivots[j]) * run->gain[j] + run->offset[j] * offset_units[j])"
        formula = f"aligned[j] = {change}{builder.times_power(GAIN_BITS)} + pivots[j]; corrected[j] likewise"
        return builder.define(
            "correct_row",
            (run, x, *rows),
            body,
            outcome,
            doc="Undoes the run's gain and offset in one row"
            + ", and then draws it to its anchors" * bool(mixture)
            + ".",
            formula=formula + ", with pulls[j] + run->offset[j]" * bool(mixture) + "; each is clamped",
            contract=unchecked(classifier.inputs) | {row.name: Quantity(values.bits) for row in rows},
            outcomes=_OUTCOMES,
        )

    def _write_rows(
        self, body: Body, run: Variable, given: Variable, pulls: Variable | None, rows: list[Variable]
    ) -> None:
        builder, classifier, anchors = self.estimate.builder, self.estimate.classifier, self.estimate.anchors
        wide, values, (aligned, corrected) = builder.arithmetic.wide, classifier.values, rows
        stored = builder.arithmetic.round(1 / anchors.alignment.scales, values.bits + GAIN_BITS - UNIT_BITS)
        units, limits = (
            table("offset_units", "What an offset of 1 is in each input.", stored),
            range_table(values, WHOLE),
        )
        if classifier.conversion:
            limits = table("value_range", "The least and the greatest of each value.", limits.values)

        def inside(change: Expr) -> Expr:
            moved = builder.rescaled(body, "moved", change, GAIN_BITS, wide) + pivot
            return anchors.numbers.clamp(moved, limits[j][LOW].to(wide), limits[j][HIGH].to(wide)).to(aligned.type)

        with body.loop("j", builder.n_features) as j:
            pivot, unit = body.let("pivot", anchors.pivots[j].to(wide)), body.let("unit", units[j].to(wide))
            gained = body.let("gained", (given[j].to(wide) - pivot) * run.member("gain")[j].to(wide))
            change = body.let("change", gained + run.member("offset")[j].to(wide) * unit)
            body.set(aligned[j], inside(change))
            body.set(corrected[j], inside(change + pulls[j].to(wide) * unit) if pulls else aligned[j])

    def entry_point(self, record: Record) -> Function:
        """`run_correct`, which gives a row in the format of the inputs."""
        builder, classifier, body = self.estimate.builder, self.estimate.classifier, Body()
        run, x, conversion = record.parameter(), classifier.inputs.variable, classifier.conversion
        corrected = replace(x, name="corrected", writable=True)
        aligned = body.array("aligned", x.type, builder.n_features)
        values = body.array("values", x.type, builder.n_features)
        outcome = body.let("status", self.function(record)(run, x, aligned, values))
        with body.when(outcome.equals(status(Status.OK))), body.loop("j", builder.n_features) as j:
            body.set(corrected[j], conversion.nearest_count(body, values, j) if conversion else values[j])
        with body.otherwise(), body.loop("j", builder.n_features) as j:
            body.set(corrected[j], x[j])
        doc = "Corrects one row" + ", and rounds it to counts" * bool(conversion)
        return builder.define(
            "run_correct",
            (run, x, corrected),
            body,
            outcome,
            doc=f"{doc}. Call it after run_begin; run_add corrects each row by itself.",
            formula="corrected[j] = values[j] * count_inverse[j] * 2^-31, clamped to range[j]" * bool(conversion),
            public=True,
            contract=unchecked(classifier.inputs) | {corrected.name: Quantity(classifier.inputs.bits)},
            outcomes=_OUTCOMES,
        )
