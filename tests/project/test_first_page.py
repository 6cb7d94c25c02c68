"""A model that has lost its rare class, against criteria, the first page and the previous pack. Simulated data."""

import json
from dataclasses import replace

import numpy as np
import pypdf
import pytest

import plainsvm
from plainsvm.project.acceptance import judge
from plainsvm.project.audit.derived import check_derived
from plainsvm.project.audit.opened import OpenedPack
from plainsvm.project.definition import Limits
from plainsvm.project.evidence import describe_model
from plainsvm.project.parsing import parse_project
from plainsvm.project.simulation import as_csv, simulate
from plainsvm.validation import formatting
from plainsvm.validation.metrics.criteria import judged
from plainsvm.validation.metrics.run_rules import read_runs
from plainsvm.validation.proof.claims import claims_of
from plainsvm.validation.report.blocks import Alert, Table
from plainsvm.validation.report.performance.alarm import alarm, missed_runs
from plainsvm.validation.report.reading.pages import ReadReport, pdf_faults
from plainsvm.validation.report.reading.shown_figures import figure_faults
from plainsvm.validation.report.verdict import reasons
from plainsvm.validation.verify.result import Check
from support import ROOT


@pytest.fixture(scope="module")
def blind(demo):
    """The demo's model, with the score of D pushed out of reach."""
    model = plainsvm.load(demo / "model.json")
    return model.replace(intercepts=model.intercepts - 1000 * (np.array(model.classes) == "D"), alarm=None)


@pytest.fixture(scope="module")
def rows(demo, blind):
    return plainsvm.read_data(demo / "test.csv", blind)


def test_no_criteria_that_plainsvm_offers_pass_a_model_without_d(cli, demo, blind, rows, tmp_path):
    assert cli("init", demo / "train.csv", "-o", tmp_path / "init.toml").status == 0
    evaluation = plainsvm.evaluate(blind, rows)
    for path in (tmp_path / "init.toml", demo / "project.toml", ROOT / "examples/blood_study.toml"):
        limits = parse_project(path.read_bytes(), path.name).criteria
        assert "D" in limits.min_recall
        assert "Recall of D" in [c.name for c in judge(limits, evaluation, {}) if c.outcome == "failed"]


def test_criteria_on_the_reported_result(demo, blind, rows):
    every = {"max_slope_error": 0.2, "max_agreement_limit": 0.02, "allowable_error": 0.01}
    limits = Limits(**{key: {"D": limit} for key, limit in every.items()})
    good = OpenedPack(demo).evidence.performance.evaluation
    assert [c.outcome for c in judge(limits, good, {})] == ["passed"] * 3
    slope, limit, allowable = judge(limits, plainsvm.evaluate(blind, rows), {})
    assert {slope.outcome, limit.outcome, allowable.outcome} == {"failed"}
    assert slope.observed == 0 and formatting.observed(limit).startswith("-")
    relative = [Limits(allowable_relative_error={"D": share}) for share in (0.99, 1)]
    assert [judge(each, plainsvm.evaluate(blind, rows), {})[0].observed for each in relative] == [0, 1]


@pytest.mark.parametrize("key", ["max_fraction_bias", "max_slope_error", "max_agreement_limit", "allowable_error"])
def test_on_interval_holds_for_each_criterion_on_fractions(demo, key):
    evaluation = OpenedPack(demo).evidence.performance.evaluation
    (loose,) = judge(Limits(**{key: {"B": 0.9}}), evaluation, {})
    just = 0.9 if key == "allowable_error" else abs(loose.observed - (key == "max_slope_error")) + 1e-6
    as_seen, on_interval = (judge(Limits(**{key: {"B": just}}, on_interval=on), evaluation, {})[0] for on in (0, 1))
    assert (as_seen.outcome, on_interval.outcome) == ("passed", "failed")
    assert formatting.criterion_cells(as_seen)[3].endswith("†")


def test_a_figure_without_its_interval_does_not_meet_a_limit_on_that():
    assert judged("Slope", "within", 0.1, 1.0, "slope", on_interval=True).outcome == "not run"


def test_the_demo_takes_every_branch_and_leaves_no_mutant_open(demo):
    verification = OpenedPack(demo).evidence.verification
    assert (verification.coverage.missed, verification.faults.open) == ((), [])


@pytest.mark.parametrize("failed", ["C on cortex-m4f", "undefined behaviour", "every input"])
def test_no_claim_on_the_code_stands_beside_a_failed_check(demo, failed):
    sound = OpenedPack(demo).evidence.verification
    others = [check for check in sound.checks if check.name != failed]
    broken = sound.replace(passed=False, checks=(*others, Check(name=failed, outcome="failed", detail="")))
    assert [standing for _, standing, _ in claims_of(broken)] == ["not shown"] * 4 + ["measured"]


def test_the_verdict_names_the_rows_that_the_code_refuses_and_the_model_does_not(demo):
    evidence = OpenedPack(demo).evidence
    fidelity = evidence.verification.fidelity.replace(rows_between_counts=19)
    refusing = evidence.replace(verification=evidence.verification.replace(fidelity=fidelity))
    assert "no class" not in reasons(evidence)[-1] and "no class to 19 test rows" in reasons(refusing)[-1]


def test_bad_runs_are_said_to_be_caught_missed_or_untested(demo):
    evidence = OpenedPack(demo).evidence
    evaluation = evidence.performance.evaluation

    def with_runs(runs):
        return evidence.replace(performance=evidence.performance.replace(evaluation=evaluation.replace(runs=runs)))

    assert missed_runs(evidence).startswith("None was missed, of 1 bad run")
    assert "the alarm missed: 19 (" in missed_runs(with_runs([run.replace(reliable=True) for run in evaluation.runs]))
    assert "was not tested" in missed_runs(with_runs([run for run in evaluation.runs if run.reliable]))


CHANGED = """
name = "blood"
model = "blind.json"
previous = {previous}
[data]
test = "test.csv"
[code]
targets = "host"
[criteria]
min_run_accuracy = 0.1
min_recall = {{ A = 0.8 }}
max_accuracy_loss = 0.1
{more}
"""


@pytest.mark.usefixtures("quick_verification")
def test_the_first_page_shows_the_lost_class_whatever_the_criteria(cli, demo, blind, rows, tmp_path):
    blind.save(tmp_path / "blind.json")
    (tmp_path / "test.csv").write_text(as_csv(rows.take(np.arange(6000))))
    project, folder = tmp_path / "project.toml", tmp_path / "pack"
    project.write_text(CHANGED.format(previous=json.dumps(str(demo)), more=""))
    assert plainsvm.build(project, folder).verdict == "PASS"
    pages = [" ".join(page.extract_text().split()) for page in pypdf.PdfReader(folder / "report.pdf").pages]
    for words in (
        *("Clearly lower than the previous model's: recall of D", "Class D: 0.00%", "Slope of D: 0.00", "Bias of"),
        *("Criteria loosened or dropped: Recall of B", "The test data has changed", "6 runs are few"),
    ):
        assert words in pages[0]
    opened = OpenedPack(folder)
    changed = {limit.name: (limit.loosened, limit.meets_earlier) for limit in opened.evidence.changes.pack.limits}
    assert changed["Recall of D"] == (True, False) and changed["Recall of A"] == (False, True)
    assert changed["Accuracy of the worst run that is not flagged"][0] and check_derived(opened).outcome == "passed"
    counted = plainsvm.count(blind, rows.take(np.arange(6000)), "float32").table()[1]
    assert all(cell in " ".join(pages) for row in counted for cell in row[6::2])

    # What a later release will hold this report against.
    report = ReadReport((folder / "report.html").read_bytes())
    assert not [*figure_faults(report, opened.evidence), *pdf_faults((folder / "report.pdf").read_bytes(), report)]

    project.write_text(CHANGED.format(previous='"x"', more='max_recall_loss = { "*" = 0.5 }'))
    compared = cli("compare", demo / "model.json", tmp_path / "blind.json", tmp_path / "test.csv", "--project", project)
    assert compared.status == 1 and compared.err.strip().endswith("does not meet: Change in the recall of D")
    project.write_text(project.read_text().replace('previous = "x"', ""))
    assert "needs `previous`" in cli("build", project, "-o", tmp_path / "other").err


def test_a_class_that_the_model_no_longer_has_is_a_loss(demo, rows):
    training = plainsvm.read_data(demo / "train.csv", run="run")
    kept = np.flatnonzero(training.truth.codes != training.truth.values.index("D"))[:600]
    labels = plainsvm.dataset.Categories.of("class", np.array(training.truth.values)[training.truth.codes[kept]])
    without = plainsvm.train(plainsvm.Dataset(training.feature_names, training.x[kept], labels))
    compared = plainsvm.compare(plainsvm.load(demo / "model.json"), without, rows)
    criteria = judge(Limits(max_recall_loss={"*": 0.5}), compared.after, {}, compared.paired)
    assert [c.name for c in criteria if c.outcome == "failed"] == ["Change in the recall of D"]
    by_default = judge(Limits(limit_losses=True, max_accuracy_loss=0.5), compared.after, {}, compared.paired)
    outcomes = {c.name: (c.limit, c.outcome) for c in by_default}
    assert outcomes["Change in the recall of D"] == (-0.1, "failed")
    assert outcomes["Change in accuracy"] == (-0.5, "passed")
    assert judge(Limits(limit_losses=True), compared.after, {}) == []
    assert "the class 'D' is gone" in compared.interface_changes


def test_the_alignment_is_described_with_each_runs_correction_and_its_limit(demo):
    model = plainsvm.load(ROOT / "tests/released/0.1.0/models/aligned.json")
    data = simulate(2, 300)
    dimmed = replace(data, x=data.x * np.where(data.runs.codes, 0.6, 1)[:, None])
    results = plainsvm.predict_runs(model, dimmed)[1]
    evidence = OpenedPack(demo).evidence
    performance = evidence.performance.replace(readings=read_runs(model, results))
    blocks = list(alarm(evidence.replace(model=describe_model(model, "given", None), performance=performance)))
    limit, *runs = next(block.rows for block in blocks if isinstance(block, Table) and "gain of x1" in block.header)
    assert limit[1] == f"1 ± {model.alarm.correction_limits[0, 0]:.3f}"
    assert [row[1] for row in runs] == [f"{result.correction.gain[0]:.3f}" for result in results]
    assert [any(isinstance(cell, Alert) for cell in row) for row in runs] == [False, True]
    said = " ".join(getattr(block, "text", "") for block in blocks)
    assert "its nearest anchor" in said and "risk = " in said and "Gaussian part" not in said
