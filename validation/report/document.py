"""The report's sections, in order."""

from collections.abc import Callable

from plainsvm.validation.evidence import Evidence
from plainsvm.validation.report import about_code, about_model, verdict
from plainsvm.validation.report.blocks import Blocks, Document, Section
from plainsvm.validation.report.formulas import formulas_and_example
from plainsvm.validation.report.performance import alarm, changes, per_row, per_run, robustness
from plainsvm.validation.report.terms import glossary

SECTIONS: list[tuple[str, str, Callable[[Evidence], Blocks]]] = [
    ("Verdict and identity", "verdict, criteria, checks, notes, seeds, data, given_models, files", verdict.identity),
    ("Model card", "statements, model", about_model.card),
    ("Data", "data, statements, checks, model.training_rows", about_model.data),
    ("Model", "model, compaction", about_model.model),
    ("Performance per row", "performance.evaluation, regions", per_row.per_row),
    (
        "Performance per run",
        "performance (evaluation.runs, reported, agreement, repeatability, subgroups), runs_side_by_side",
        per_run.per_run,
    ),
    (
        "Alignment and alarm",
        "model (alignment, alarm, provenance.alarm), performance (readings, evaluation.runs)",
        alarm.alarm,
    ),
    ("Robustness", "performance.robustness, performance.channels", robustness.robustness),
    ("Fidelity", "code, verification.fidelity", about_code.fidelity),
    ("Code verification", "verification", about_code.verification),
    ("Static analysis", "code.operations, verification.operations, misra", about_code.static_analysis),
    ("Third-party software and tools", "verification.builds, tools", about_code.third_parties),
    ("Changes", "changes", changes.changes),
    ("What remains the manufacturer's work", "", verdict.remaining_work),
    ("Formulas, code and a worked example", "code.example, code.functions", formulas_and_example),
    ("Terms", "", glossary),
]


def compose(evidence: Evidence) -> Document:
    identity = f"{evidence.name}, model {evidence.model.identifier}, {evidence.arithmetic} arithmetic"
    return Document(
        title="Classifier verification report",
        subtitle=f"{identity}. Built on {evidence.date} by plainsvm {evidence.generator}.",
        footer=f"{identity}: {evidence.verdict}" + ", on simulated data" * bool(evidence.data.simulated),
        first_page=list(verdict.first_page(evidence)),
        sections=[Section(title, source, list(write(evidence))) for title, source, write in SECTIONS],
    )
