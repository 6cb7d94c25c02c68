"""The model card, the data, and how the model was made."""

from functools import partial
from typing import Any

from plainsvm.validation import spelling
from plainsvm.validation.comparison import flattened
from plainsvm.validation.evidence import INDEPENDENCE, ClassCount, Evidence
from plainsvm.validation.plots.surface import tuning_figure
from plainsvm.validation.report.blocks import (
    NOT_PROVIDED,
    Blocks,
    Figure,
    Heading,
    Note,
    Strong,
    Text,
    sentence,
    statement,
    table,
)
from plainsvm.validation.report.formulas import model_formulas
from plainsvm.validation.report.front import rows_in_pack, simulation
from plainsvm.validation.spelling import counted, percent


def card(evidence: Evidence) -> Blocks:
    said, model = evidence.statements, evidence.model
    yield statement("Manufacturer", said.manufacturer)
    yield statement("Product", said.product)
    yield statement("Intended use", said.intended_use)
    yield statement("Limitations", said.limitations)
    yield Heading("Inputs")
    yield Text("The code takes raw measurements, in this order. A value outside its accepted range gives no class.")
    fixed = evidence.arithmetic == "fixed"
    yield from table(
        ("feature", "unit", "accepted range", "range of the training data", *["integer input"] * fixed),
        (
            (
                feature.name,
                said.units.get(feature.name, NOT_PROVIDED),
                f"{feature.low:.7g} to {feature.high:.7g}",
                f"{feature.usual[0]:.7g} to {feature.usual[1]:.7g}",
                *[f"value × 2^{bits}" if bits else "the value"] * fixed,
            )
            for feature, bits in zip(model.features, evidence.code.input_bits, strict=True)
        ),
        "llr",
    )
    yield Note("Where the accepted range is wider than the training data's, a class is given but is an extrapolation.")
    yield Heading("Outputs")
    extras = ", a probability for each class" * bool(model.probabilities)
    verdict = ", and whether the run is reliable" * model.has_alarm
    yield Text(f"A status, a class{extras} and {counted(model.n_scores, 'score')}.", "For a row:")
    yield Text(f"The number of rows of each class and of rows without a class{verdict}.", "For a run:")
    yield Text(", ".join(model.classes), "Classes:")


def data(evidence: Evidence) -> Blocks:
    found, said = evidence.data, evidence.statements
    yield Text(simulation(evidence), "Kind:")
    yield statement("Origin", said.data_origin)
    yield statement("How the labels were made", said.labelling)
    yield statement("Exclusions", said.exclusions)
    training, test = (", ".join(file.path for file in files) for files in (found.training_files, found.test_files))
    yield statement("Training files", training)
    unit = "whole runs" if found.test.runs and not (found.leakage and found.leakage.shared_runs) else "rows"
    yield Text(test or f"none; {unit} of the training files were held out before any training", "Test files:")
    splits = {"training": found.training, "test": found.test}
    counts = {name: {c.label: c for c in split.classes} for name, split in splits.items() if split}
    labels = dict.fromkeys(label for each in counts.values() for label in each)

    def cells(count: ClassCount | None) -> tuple[object, object]:
        return (count.rows, "-" if count.runs is None else count.runs) if count else (0, "-")

    totals = [Strong(f"{n:,}" if n else "-") for split in splits.values() if split for n in (split.rows, split.runs)]
    yield from table(
        ("class", *(f"{name} {what}" for name in counts for what in ("rows", "runs"))),
        [
            *((label, *(cell for each in counts.values() for cell in cells(each.get(label)))) for label in labels),
            (Strong("all"), *totals),
        ],
        "lr",
    )
    yield Heading("Overlap between training and test data")
    check = next(check for check in evidence.checks if check.name == INDEPENDENCE)
    yield Text(sentence(check.detail), sentence(spelling.outcome(check.outcome)))
    yield Note(
        "Runs are matched by name, and rows by all of their measurements. In this build, no step that chose or fitted "
        "anything was given the test data: not scaling, tuning, compaction, quantisation or the alarm's thresholds."
    )
    yield Heading("Rows of data in this pack")
    yield Text(rows_in_pack(evidence))


def model(evidence: Evidence) -> Blocks:
    provenance: Any = evidence.model.provenance
    yield from model_formulas(evidence)
    yield Heading("Settings")
    origin = {
        "trained": "The model was trained in this build.",
        "imported": "The model was imported from another tool, whose training is not recorded here.",
        "given": "The model was given as a file. What follows is what that file says of its making.",
    }
    defaults = " A setting that is not listed has its default; model.json has them all." * ("settings" in provenance)
    yield Text(origin[evidence.model.origin] + defaults)
    yield from table(("setting", "value"), evidence.model.settings.items())
    yield from _optimality(provenance.get("solver"))
    yield from _tuning(provenance.get("tuning"))
    if isinstance(provenance.get("calibration"), dict):
        yield Heading("Calibration of the probabilities, on held-out training data")
        scalars = {key: value for key, value in provenance["calibration"].items() if not isinstance(value, list | dict)}
        yield from table((), ((key.replace("_", " "), value) for key, value in flattened(scalars).items()))
    yield from _compaction(evidence, provenance.get("compaction"))


def _optimality(solver: Any) -> Blocks:
    yield Heading("Optimality")
    if not solver or "duality_gap" not in solver:
        yield Text("No duality gap is recorded for this model.")
        return
    yield Text(
        f"The solver ({solver['name']}) {'converged' if solver['converged'] else 'DID NOT CONVERGE'}. Its duality gap, "
        f"which bounds how far the trained model is from the optimum of its objective, is {solver['duality_gap']:.3g}; "
        f"relative to the objective it is {solver['relative_gap']:.2g}."
    )


def _tuning(tuning: Any) -> Blocks:
    yield Heading("Tuning")
    if not tuning:
        yield Text("No tuning is recorded: the settings were given.")
        return
    chosen = ", ".join(f"{key} {value}" for key, value in flattened(tuning["chosen"]).items())
    yield Text(
        f"Cross-validation over {tuning['folds']} folds of {tuning['split']} of the training data chose {chosen}, with "
        f"an accuracy of {percent(tuning['accuracy'])}. Having guided the choice, that figure is no test result."
    )
    yield Figure(partial(tuning_figure, tuning), "Cross-validated accuracy and size for each setting that was tried.")
    yield from table(
        ("specification in cross-validation", "at least", "observed", "result"),
        (
            (
                limit["name"],
                percent(limit["limit"]),
                percent(limit["value"]),
                "met" if limit["met"] else Strong("not met"),
            )
            for limit in tuning["specification"]
        ),
        "lr",
    )


def _compaction(evidence: Evidence, record: Any) -> Blocks:
    yield Heading("Compaction")
    if not record:
        yield Text("The model was not compacted.")
        return
    budget = ", ".join(f"{key.replace('_', ' ')} {value}" for key, value in flattened(record["budget"]).items())
    yield Text(
        f"The full model, {record['parent']}, had {counted(record['parent_vectors'], 'vector')}, and this one has "
        f"{evidence.model.n_vectors:,}. The budget was: {budget}. {record['change']} The settings, the gap and the "
        "tuning above are the full model's. How the two differ is measured, not proven."
    )
    sizes = [*record["sizes"], *filter(None, [record["full"]])]
    yield from table(
        ("model", "vectors", "accuracy", "points lost", "same class as the full model"),
        (
            (
                "full" if size is record["full"] else Strong("chosen") if size == record["chosen"] else "tried",
                size["vectors"],
                percent(size["accuracy"]),
                f"{size['loss']:.2f} ± {size['standard_error']:.2f}",
                percent(size["agreement"]),
            )
            for size in sizes
        ),
        "lr",
    )
    yield Note(record["judged"])
    if compared := evidence.compaction:
        yield Text(
            f"On the test data, in float64, compaction reclassifies {counted(len(compared.changed_rows), 'row')}: "
            f"{compared.mended:,} become right and {compared.broken:,} wrong."
        )
        figures = spelling.figures_side_by_side(compared.before, compared.after)
        yield from table(("on the test data", "full model", "compacted model"), figures, "lr")
