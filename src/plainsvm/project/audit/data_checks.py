"""Working out the figures of a pack, and the overlap of its data, again."""

from plainsvm.progress import say
from plainsvm.project.audit.differences import check_of
from plainsvm.project.audit.given_data import GivenData
from plainsvm.project.audit.opened import OpenedPack
from plainsvm.project.checks import independence
from plainsvm.project.evidence import describe_model
from plainsvm.project.performance import bin_pictures, count_split, measure_performance
from plainsvm.text import counted, some_of
from plainsvm.validation.evidence import INDEPENDENCE
from plainsvm.validation.metrics.leakage import find_leakage, rows_in_model
from plainsvm.validation.metrics.robustness import Predict
from plainsvm.validation.verify.result import Check


def check_figures(opened: OpenedPack, data: GivenData, predict: Predict, regenerated: bool) -> Check:
    """Code that was not regenerated is asked only for its classes, counts and verdicts."""
    if missing := data.lacking(for_training_too=False):
        return Check(name="figures", outcome="not run", detail=f"not rechecked: it needs {some_of(missing)}")
    say("Working out the figures again")
    test, subgroups = data.test
    if not regenerated and opened.evidence.performance.readings:
        opened.left_out.append("each run's stated reason, correction and risk")
    version = opened.evidence.version
    performance, prediction = measure_performance(opened.project, opened.model, test, subgroups, predict, version)
    expected: dict[str, object] = {"performance": performance, "data.test": count_split(test)}
    if opened.is_current:
        pictures = bin_pictures(opened.model, test, prediction, performance.evaluation)
        expected |= dict(zip(("regions", "runs_side_by_side"), pictures, strict=True))
    faults = opened.differences(expected, () if regenerated else ("reason", "readings"))
    return check_of("figures", faults, f"the same, from {counted(len(test), 'test row')}")


def check_overlap(opened: OpenedPack, data: GivenData) -> Check:
    """By today's rules, which may find what the release that built the pack did not."""
    name, project, model = "overlap of data", opened.project, opened.model
    missing = data.lacking(for_training_too=True)
    if (test := data.test_rows) is None:
        return Check(name=name, outcome="not run", detail=f"not rechecked: it needs {some_of(missing) or 'the data'}")
    faults, leakage = [], None
    if data.training:
        leakage = find_leakage(data.training.data, test)
        expected: dict[str, object] = {"data.leakage": leakage, "data.training": count_split(data.training.data)}
        if opened.is_current:
            expected["model.training_rows"] = describe_model(model, project.origin, data.training.data).training_rows
        faults += opened.differences(expected)
    found = independence(project, leakage, rows_in_model(model, test))
    if found.outcome == "failed" and not any(
        c.name == INDEPENDENCE and c.outcome == "failed" for c in opened.evidence.checks
    ):
        faults.append(f"the report does not say that {found.detail.rpartition('; ')[0]}")
    if faults or data.training:
        return check_of(name, faults, "as the report states it")
    detail = f"not rechecked: it needs {some_of(missing)}" if missing else "the project names no training data"
    return Check(name=name, outcome="not run", detail=detail)
