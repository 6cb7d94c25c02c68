"""Whether the evidence agrees with itself, the project and the model. None of this needs the data."""

from collections.abc import Iterator
from itertools import groupby
from math import isclose

import numpy as np

from plainsvm.model import Ints
from plainsvm.project import pack
from plainsvm.project.acceptance import costs_of, judge
from plainsvm.project.audit.differences import check_of, first_difference
from plainsvm.project.audit.opened import RELEASES, OpenedPack
from plainsvm.project.checks import all_checks
from plainsvm.project.evidence import describe_model
from plainsvm.validation.evidence import Performance, overall_verdict
from plainsvm.validation.metrics.agreement import class_agreement, reported_agreement
from plainsvm.validation.metrics.comparison import Comparison
from plainsvm.validation.metrics.criteria import Criterion, judged
from plainsvm.validation.metrics.divergence import MOST_INPUTS, describe_divergence
from plainsvm.validation.metrics.evaluation import Evaluation, RunScore, derive_figures
from plainsvm.validation.metrics.paired import paired_agreement
from plainsvm.validation.metrics.statistics import proportion
from plainsvm.validation.verify.result import Check

WORDING = ("name", "detail", "reason", "settings", "provenance")
"""Fields that another release words otherwise."""


def check_derived(opened: OpenedPack) -> Check:
    evidence = opened.evidence
    places = [*_performance_faults(evidence.performance), *_total_faults(opened)]
    if evidence.compaction:
        places += _comparison_faults(evidence.compaction, "compaction")
        opened.left_out.append("the full model's figures")
    if evidence.changes:
        places += _comparison_faults(evidence.changes.comparison, "changes.comparison")
        opened.left_out.append("the previous model's figures")
    faults = [*_identity_faults(opened), *(f"{pack.EVIDENCE}: {place}" for place in places), *_verdict_faults(opened)]
    evaluation = evidence.performance.evaluation
    faults += _divergence_faults(opened)
    faults += opened.differences({"performance.agreement": class_agreement(evaluation)})
    if evidence.version > 1:
        faults += opened.differences({"performance.reported": reported_agreement(evaluation)})
    return check_of("evidence", faults, "every figure follows from the counts, and the verdict from the figures")


def _divergence_faults(opened: OpenedPack) -> list[str]:
    """The full model is not in the pack, so the counts of differing samples are taken as they stand."""
    evidence, recorded = opened.evidence, opened.evidence.divergence
    is_due = bool(evidence.version > 1 and evidence.compaction and opened.model.row_length <= MOST_INPUTS)
    if is_due != bool(recorded):
        return [f"{pack.EVIDENCE}: divergence {'is missing' if is_due else 'is given, and there can be none'}"]
    if recorded is None:
        return []
    opened.left_out.append("where in the range the full model differs")
    return opened.differences({"divergence": describe_divergence(opened.model, recorded.differing)})


def _identity_faults(opened: OpenedPack) -> Iterator[str]:
    evidence, project, model = opened.evidence, opened.project, opened.model
    named = (evidence.generator, evidence.tools[0].version)
    if named != (opened.release, opened.release) or evidence.version != RELEASES.get(opened.release):
        yield f"{pack.EVIDENCE} is not one that plainsvm {opened.release} wrote"
    needed = {pack.PROJECT, pack.MODEL, *project.sources}
    yield from (f"{pack.EVIDENCE} does not record {name}" for name in sorted(needed - {f.path for f in evidence.files}))
    for path, digest in [*((file.path, file.sha256) for file in evidence.files), *evidence.verification.sha256.items()]:
        if not (opened.folder / path).is_file() or pack.sha256(opened.read(path)) != digest:
            yield f"{path} is not the file that {pack.EVIDENCE} records"
            break
    files = [file.path for file in (*evidence.data.training_files, *evidence.data.test_files)]
    if files != [*project.data.train, *project.data.test]:
        yield f"{pack.EVIDENCE} names other data files than {pack.PROJECT}"
    if bool(project.previous) != bool(evidence.changes) or bool(project.data.train) != bool(evidence.data.leakage):
        yield f"{pack.EVIDENCE} lacks a comparison that {pack.PROJECT} asks for, or has one that it does not"
    if [build.target for build in evidence.verification.builds] != ["host", *project.code.microcontrollers]:
        yield f"{pack.EVIDENCE} names other targets than {pack.PROJECT}"
    expected: dict[str, object] = {
        "name": project.name,
        "arithmetic": project.code.arithmetic,
        "statements": project.statements,
        "data.simulated": project.data.simulated,
        "data.included": project.data.include,
        "model": describe_model(model, project.origin, None),
        "verification.model": model.identifier,
        "performance.evaluation.n_vectors": model.n_vectors,
    }
    yield from opened.differences(expected, ("training_rows", *(() if opened.is_current else WORDING[1:])))


def _verdict_faults(opened: OpenedPack) -> list[str]:
    evidence, project = opened.evidence, opened.project
    evaluation = evidence.performance.evaluation
    paired = evidence.changes.comparison.paired if evidence.changes else None
    criteria = judge(project.criteria, evaluation, costs_of(evidence.verification), paired)
    if evidence.version == 1:
        if any(
            criterion.unit == "points" and criterion.outcome != "passed" and criterion.on_interval
            for criterion in criteria
        ):
            opened.left_out.append("on_interval for the bias, which 0.1.0 ignored")
        criteria = [_as_in_format_1(criterion) for criterion in criteria]
    checks = all_checks(project, evidence.data.leakage, evaluation, evidence.verification, evidence.misra)
    expected: dict[str, object] = {"criteria": criteria, "checks": checks}
    expected["verdict"] = overall_verdict(criteria, checks, evidence.verification)
    return opened.differences(expected, () if opened.is_current else WORDING)


def _as_in_format_1(criterion: Criterion) -> Criterion:
    """It judged a bias by its size, and never on its interval."""
    if criterion.unit != "points":
        return criterion
    size = None if criterion.observed is None else abs(criterion.observed)
    return judged(criterion.name, "at most", criterion.limit, size)


def _total_faults(opened: OpenedPack) -> Iterator[str]:
    evidence = opened.evidence
    evaluation, test = evidence.performance.evaluation, evidence.data.test
    by_label = {result.label: sum(row) for result, row in zip(evaluation.classes, evaluation.confusion, strict=True)}
    if sorted(filter(None, by_label.values())) != sorted(count.rows for count in test.classes if count.rows):
        yield "data.test.classes has other counts than the confusion table"
    by_recordings = opened.model.window and test.runs in (None, 1)
    if test.rows != evaluation.n_rows or not (by_recordings or test.runs == (len(evaluation.runs or []) or None)):
        yield "data.test has other rows or runs than were evaluated"
    if evidence.version > 1 and any(run.mistakes is None for run in evaluation.runs or []):
        yield "performance.evaluation.runs lack their mistakes"
    if evaluation.model_classes != evidence.model.classes:
        yield "performance.evaluation.classes are not the model's"
    if evidence.changes and first_difference(evaluation, evidence.changes.comparison.after, ""):
        yield "changes.comparison.after is not performance.evaluation"


def _performance_faults(performance: Performance) -> Iterator[str]:
    evaluation, swept = performance.evaluation, performance.robustness
    yield from _evaluation_faults(evaluation, "performance.evaluation")
    for column, groups in groupby(performance.subgroups, lambda group: group.column):
        shares = [group.correct for group in groups if group.correct]
        totals = (sum(share.count for share in shares), sum(share.total for share in shares))
        if totals != (evaluation.correct.count, evaluation.n_rows) or any(s.value != s.count / s.total for s in shares):
            yield f"performance.subgroups of {column} do not add up to the whole"
    undisturbed = {
        step.accuracy for kind, steps in swept.sweeps.items() for step in steps if step.amount == (kind == "gain")
    }
    if len(undisturbed) != 1 or (
        swept.rows == evaluation.n_rows and not isclose(min(undisturbed), evaluation.accuracy)
    ):
        yield "performance.robustness has another accuracy where nothing is disturbed"


def _evaluation_faults(evaluation: Evaluation, place: str) -> Iterator[str]:
    runs, names, n_classes = evaluation.runs or [], [c.label for c in evaluation.classes], len(evaluation.model_classes)
    confusion = np.array(evaluation.confusion)
    if confusion.min() < 0 or not confusion.any() or sum(evaluation.unclassified.values()) != confusion[:, -1].sum():
        yield f"{place}.confusion has impossible counts"
        return
    if evaluation.copies and (np.array(evaluation.copies) < confusion).any():
        yield f"{place}.copies has impossible counts"
    if runs and all(run.mistakes is not None for run in runs):
        cells = np.array(sorted((r, *cell) for r, run in enumerate(runs) for cell in _cells(run, n_classes)))
        verdicts = [(run.run, run.reliable, run.reason) for run in runs]
        found = derive_figures(names, n_classes, cells, verdicts, evaluation.copies)
        ignored: tuple[str, ...] = ()
    else:
        pooled = np.array([(0, *index, count) for index, count in np.ndenumerate(confusion) if count])
        found = derive_figures(names, n_classes, pooled, [], evaluation.copies)
        ignored = ("interval", "runs", "correct_in_reliable_runs", "correct_in_flagged_runs") if runs else ()
        if runs:
            yield from (f"{place}.{fault}" for fault in _run_faults(evaluation, confusion))
    if fault := first_difference(evaluation.replace(**found), evaluation, place, ignored, only_recorded=True):
        yield fault


def _cells(run: RunScore, n_classes: int) -> list[tuple[int, int, int]]:
    """The run's whole confusion table. A count that would be negative shows as a difference from `true_counts`."""
    wrong = run.mistakes or []
    right = [run.true_counts[k] - sum(count for true, _, count in wrong if true == k) for k in range(n_classes)]
    return [cell for cell in (*wrong, *((k, k, count) for k, count in enumerate(right))) if cell[2] > 0]


def _run_faults(evaluation: Evaluation, confusion: Ints) -> Iterator[str]:
    """Format 1 has only the margins of each run's confusion table."""
    runs = evaluation.runs or []
    true, given = np.array([run.true_counts for run in runs]), np.array([run.predicted_counts for run in runs])
    rows, hits = true.sum(axis=1), np.rint([run.accuracy * run.rows for run in runs])
    sums = [true.sum(axis=0), given.sum(axis=0), given.sum(axis=1), [run.rows for run in runs], hits / rows]
    expected = [confusion.sum(axis=1), confusion.sum(axis=0), rows, rows, [run.accuracy for run in runs]]
    if not all(map(np.array_equal, sums, expected)):
        yield "runs do not add up to the confusion table"
    accepted, flagged = (np.array([run.reliable is wanted for run in runs]) for wanted in (True, False))
    groups = {
        "": rows > 0,
        "_in_reliable_runs": accepted,
        "_in_flagged_runs": flagged,
    }
    for suffix, chosen in groups.items():
        key = f"correct{suffix}"
        yield from filter(
            None, [first_difference(proportion(hits[chosen], rows[chosen]), getattr(evaluation, key), key)]
        )
    for k, result in enumerate(evaluation.classes):
        for key, totals in (("recall", true[:, k]), ("precision", given[:, min(k, given.shape[1] - 1)])):
            if share := getattr(result, key):  # the narrowest interval is that of runs which do not differ at all
                narrowest = proportion(share.value * totals, totals)
                if not narrowest or np.diff(share.interval) < np.diff(narrowest.interval) - 1e-9:
                    yield f"classes[{k}].{key}.interval is narrower than these runs allow"


def _comparison_faults(compared: Comparison, place: str) -> Iterator[str]:
    yield from _evaluation_faults(compared.before, f"{place}.before")
    yield from _evaluation_faults(compared.after, f"{place}.after")
    if sum(move.rows for move in compared.moves) != len(compared.changed_rows):
        yield f"{place}.moves do not add up to the changed rows"
    evaluations = (compared.before, compared.after)
    for figure in compared.paired:
        shares = [
            each.accuracy if figure.kind == "accuracy" else each.recall.get(figure.label or "") for each in evaluations
        ]
        pairs = zip(shares, (figure.before, figure.after), strict=True)
        is_share = figure.kind in ("accuracy", "recall")
        if is_share and not all(share is None or isclose(share, stated) for share, stated in pairs):
            yield f"{place}.paired has another {figure.name} than the evaluations"
    found = paired_agreement(*evaluations)
    if compared.paired and (
        fault := first_difference(found, compared.paired[len(compared.paired) - len(found) :], place)
    ):
        yield fault
