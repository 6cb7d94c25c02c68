"""The model card, the data, and how the model was made."""

from functools import partial

from plainsvm.provenance import Provenance
from plainsvm.text import counted, percent, sentence
from plainsvm.validation import formatting
from plainsvm.validation.evidence import INDEPENDENCE, ClassCount, Evidence
from plainsvm.validation.metrics.divergence import Divergence
from plainsvm.validation.metrics.model_changes import flattened
from plainsvm.validation.plots.divergence import divergence_figure
from plainsvm.validation.plots.surface import tuning_figure
from plainsvm.validation.report.blocks import (
    NOT_PROVIDED,
    Blocks,
    Figure,
    Heading,
    Note,
    Strong,
    Text,
    statement,
    table,
)
from plainsvm.validation.report.formulas import model_formulas
from plainsvm.validation.report.verdict import rows_in_pack, simulation


def card(evidence: Evidence) -> Blocks:
    said, model = evidence.statements, evidence.model
    yield statement("Manufacturer", said.manufacturer)
    yield statement("Product", said.product)
    yield statement("Intended use", said.intended_use)
    yield statement("Limitations", said.limitations)
    yield Heading("Inputs")
    fixed = evidence.arithmetic == "fixed"
    form = ", each as the nearest whole number of the counts that the last column shows" * fixed
    beyond = "the class anomaly" if model.rule == "one_class" else "no class"
    yield Text(f"The code takes raw measurements in this order{form}. One outside its accepted range gives {beyond}.")
    yield from table(
        ("feature", "unit", "accepted range", "usual range", *["one count is worth"] * fixed),
        (
            (
                feature.name,
                said.units.get(feature.name, NOT_PROVIDED),
                f"{feature.low:.7g} to {feature.high:.7g}",
                f"{feature.usual[0]:.7g} to {feature.usual[1]:.7g}",
                *[f"{feature.count_value:.9g}"] * fixed,
            )
            for feature in model.features
        ),
        "llr",
    )
    usual = {
        "trained": "that of the training data",
        "imported": "that of the training files"
        if evidence.data.training
        else "a guess, as no training data was given",
        "given": "what the model file states",
    }
    yield Note(f"The usual range is {usual[model.origin]}. Beyond it a class is given, but is an extrapolation.")
    yield Heading("Outputs")
    extras = ", a probability for each class" * bool(model.probabilities)
    verdict = ", and whether the run is reliable" * model.has_alarm
    yield Text(f"A status, a class{extras} and {counted(model.n_scores, 'score')}.", "For a row:")
    yield Text(f"The number of rows of each class and of rows without a class{verdict}.", "For a run:")
    yield Text(", ".join(model.classes), "Classes:")


def data(evidence: Evidence) -> Blocks:
    found, said = evidence.data, evidence.statements
    yield Text(simulation(evidence))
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
    yield Text(sentence(check.detail), sentence(formatting.outcome(check.outcome)))
    yield Note(
        "Runs are matched by name, and rows by all of their measurements. In this build, no step that chose or fitted "
        "anything was given the test data: not scaling, tuning, compaction, quantisation or the alarm's thresholds."
        + " The model was made elsewhere, and plainsvm cannot tell which data it saw there."
        * (evidence.model.origin != "trained")
    )
    yield Heading("Rows of data in this pack")
    yield Text(rows_in_pack(evidence))


def model(evidence: Evidence) -> Blocks:
    provenance = evidence.model.provenance
    yield from model_formulas(evidence)
    yield Heading("Settings")
    origin = {
        "trained": "The model was trained in this build. A setting that is not listed has its default.",
        "imported": "The model was imported from another tool, whose training is not recorded here.",
        "given": "The model was given as a file. What follows is that file's own account, and is not checked.",
    }
    yield Text(origin[evidence.model.origin])
    if provenance.unreadable:
        yield Text(f"{', '.join(provenance.unreadable)}.", "Records in the model that plainsvm cannot read:")
    yield from table(("setting", "value"), evidence.model.settings.items())
    yield from _optimality(provenance)
    yield from _threshold(provenance) if provenance.threshold else _tuning(evidence)
    if provenance.calibration:
        yield Heading("Calibration of the probabilities, on held-out training data")
        scalars = {key: value for key, value in provenance.calibration if not isinstance(value, list | dict)}
        yield from table((), ((key.replace("_", " "), value) for key, value in flattened(scalars).items()))
    yield from _compaction(evidence)


def _optimality(provenance: Provenance) -> Blocks:
    yield Heading("Optimality")
    solver = provenance.solver
    if solver is None or solver.duality_gap is None or solver.relative_gap is None:
        yield Text("No duality gap is recorded for this model.")
        return
    yield Text(
        f"The solver ({solver.name}) {'converged' if solver.converged else 'DID NOT CONVERGE'}. Its duality gap, which "
        f"bounds how far the trained model is from the optimum of its objective, is {solver.duality_gap:.3g} in all; "
        f"relative to the objective it is at most {solver.relative_gap:.2g}."
    )


def _threshold(provenance: Provenance) -> Blocks:
    assert provenance.threshold
    yield Heading("Threshold")
    yield Text(
        "The model learned from normal rows alone. Its threshold was set on normal rows that were held out of the "
        f"training data, and each fold was judged by the threshold of the others. {provenance.threshold.summary('row')}"
    )
    yield Note("Only the test data shows how many real anomalies are detected, and only for the kinds that it holds.")


def _tuning(evidence: Evidence) -> Blocks:
    yield Heading("Tuning")
    if not (tuning := evidence.model.provenance.tuning):
        trained = evidence.model.origin == "trained"
        yield Text(
            "None: the project gave the settings." if trained else "How the settings were chosen is not recorded."
        )
        return
    chosen = ", ".join(f"{key} {value}" for key, value in flattened(tuning.chosen.model_dump()).items())
    yield Text(
        f"Cross-validation over {tuning.folds} folds of {tuning.split} of the training data chose {chosen}, with an "
        f"accuracy of {percent(tuning.accuracy)}. Having guided the choice, that figure is no test result. Of settings "
        "that do about equally well, the one with the fewest vectors is preferred."
    )
    if tuning.scales:
        tried = ", ".join(f"{scale} reached {percent(accuracy)}" for scale, accuracy in tuning.scales.items())
        yield Text(f"Two scalings were tried, and the first was kept: {tried}.")
    if tuning.can_be_drawn:
        caption = "Cross-validated accuracy and size for each setting that was tried."
        yield Figure(partial(tuning_figure, tuning), caption)
    rows = (
        (limit.name, percent(limit.limit), percent(limit.value), "met" if limit.met else Strong("not met"))
        for limit in tuning.specification
    )
    yield from table(("specification in cross-validation", "at least", "observed", "result"), rows, "lr")


def _compaction(evidence: Evidence) -> Blocks:
    yield Heading("Compaction")
    if not (record := evidence.model.provenance.compaction):
        yield Text("No compaction is recorded." if evidence.model.origin == "given" else "The model was not compacted.")
        return
    budget = ", ".join(f"{key.replace('_', ' ')} {value}" for key, value in flattened(record.budget).items())
    yield Text(
        f"The full model, {record.parent}, had {counted(record.parent_vectors, 'vector')}, and this one has "
        f"{evidence.model.n_vectors:,}. The budget was: {budget}. {record.change} The settings, the gap and the "
        "tuning above are the full model's. How the two differ is measured, not proven."
    )
    one_class = evidence.model.rule == "one_class"
    yield from table(
        ("model", "vectors", *["accuracy"] * (not one_class), "points lost", "same class as the full model"),
        (
            (
                "full" if size is record.full else Strong("chosen") if size == record.chosen else "tried",
                size.vectors,
                *[percent(size.accuracy)] * (not one_class),
                f"{size.loss:.2f} ± {size.standard_error:.2f}",
                percent(size.agreement),
            )
            for size in filter(None, (*record.sizes, record.full))
        ),
        "lr",
    )
    yield Note(f"{record.judged} These figures guided the choice, and are no test result.")
    if compared := evidence.compaction:
        yield Text(formatting.changed_rows(compared), "On the test data, in float64:")
        figures = (formatting.paired_cells(each) for each in compared.paired if each.kind in ("accuracy", "recall"))
        header = ("on the test data", "full model", "compacted model", "change, points", "95% interval")
        yield from table(header, figures, "lr")
        if evidence.divergence:
            yield from _divergence(evidence, evidence.divergence, len(compared.changed_rows) / compared.after.n_rows)


def _divergence(evidence: Evidence, found: Divergence, share_of_rows: float) -> Blocks:
    share, rows = found.share, " of corrected rows" * evidence.model.aligns
    yield Text(
        f"The two models differ on {percent(share.value)} of the compacted model's declared range{rows}, and on "
        f"{percent(share_of_rows)} of the test rows. The first share is sampled, not bounded: from {share.total:,} "
        f"points, with a 95% interval of {formatting.interval(share.interval)}. Compaction learns from rows like the "
        "training data, so the models may part where those are rare.",
        "Over the whole range, in float64:",
    )
    caption = "The compacted model's classes over its whole range, and where the full model gives another."
    for third in found.inputs[2:]:
        caption += (
            f" The classes are those at the middle of {third}; the darker a place, the more of its range differs."
        )
    yield Figure(partial(divergence_figure, found, evidence.model.classes), caption)
