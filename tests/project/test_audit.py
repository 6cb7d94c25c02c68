"""Auditing a pack of this release, after each kind of edit. All data here is simulated."""

import shutil
import subprocess

import pytest

import plainsvm
from plainsvm.project import pack
from plainsvm.project.audit import code_checks
from plainsvm.project.audit.derived import check_derived
from plainsvm.project.audit.hashes import check_hashes
from plainsvm.project.audit.opened import OpenedPack
from support import tool
from support.packs import edit, edit_evidence, edit_pdf, failures, reseal


@pytest.fixture
def copy(demo, tmp_path):
    return shutil.copytree(demo, tmp_path / "copy")


def hashes(folder):
    return check_hashes(folder, pack.read_listing(folder))


def test_changing_or_removing_any_one_file_fails_the_hashes_and_names_it(copy):
    files = [path for path in copy.rglob("*") if path.is_file()]
    assert len(files) > 20
    for path in files:
        name, content = path.relative_to(copy).as_posix(), path.read_bytes()
        middle = len(content) // 2
        for changed in (content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :], content + b"\n", None):
            if changed is None and name == pack.ATTRIBUTES:
                continue
            path.unlink() if changed is None else path.write_bytes(changed)
            assert hashes(copy).outcome == "failed" and hashes(copy).detail.startswith(f"{name} ")
        path.write_bytes(content)


def test_a_pack_survives_git_with_windows_line_ends_and_a_zip_without_hidden_files(copy, tmp_path):
    def git(*arguments):
        settings = ("-c", "core.autocrlf=true", "-c", "user.name=a", "-c", "user.email=a@example.org")
        subprocess.run([tool("git"), *settings, *arguments], cwd=copy, check=True, capture_output=True)

    (copy / "mine.txt").write_bytes(b"mine\n")
    for command in (["init"], ["add", "."], ["commit", "-m", "pack"], ["clone", ".", tmp_path / "clone"]):
        git(*command)
    assert (tmp_path / "clone" / "mine.txt").read_bytes() == b"mine\r\n"
    assert all(pack.is_intact(tmp_path / "clone", *item) for item in pack.read_listing(copy).hashes.items())

    (tmp_path / "clone" / pack.ATTRIBUTES).unlink()
    shutil.unpack_archive(shutil.make_archive(tmp_path / "sent", "zip", tmp_path / "clone"), tmp_path / "received")
    received = hashes(tmp_path / "received")
    assert received.outcome == "passed" and "is absent" in received.detail

    (copy / pack.HASHES).write_bytes((copy / pack.HASHES).read_bytes().replace(b"\n", b"\r\n"))
    assert "line ends were converted" in hashes(copy).detail


@pytest.mark.parametrize(
    ("place", "change"),
    [
        ("performance.evaluation.classes.3.recall.value", lambda _: 0.99),
        ("performance.evaluation.classes.3.recall.interval.0", lambda low: low - 1e-4),
        ("performance.evaluation.pairs.0.accuracy.interval.0", lambda low: low + 1e-4),
        ("performance.evaluation.confusion.3", lambda row: [*row[:2], row[2] - 1, row[3] + 1, *row[4:]]),
        ("performance.evaluation.runs.6.mistakes", lambda _: None),
        ("performance.evaluation.runs.6.reliable", lambda _: True),
        ("performance.agreement.3.line.slope", lambda slope: slope + 0.01),
        ("performance.robustness.sweeps.noise.0.accuracy", lambda _: 0.999),
        ("compaction.after.accuracy", lambda _: 0.999),
        ("data.test.rows", lambda rows: 2 * rows),
        ("model.n_vectors", lambda _: 3),
        ("checks.0.outcome", lambda _: "accepted"),
        ("verdict", lambda _: "NOT JUDGED"),
        ("version", lambda _: 1),
    ],
)
def test_an_edited_figure_is_found_without_the_data(copy, place, change):
    assert check_derived(OpenedPack(copy)).outcome == "passed"
    edit_evidence(copy, place, change)
    assert check_derived(OpenedPack(copy)).outcome == "failed"


def test_edits_under_fresh_hashes_are_found_without_the_data_and_the_last_line_says_what_was_not(cli, copy):
    edit_pdf(copy, "PASS", "GOOD")
    edit(copy / "blood.py", "import ", "raise SystemExit\nimport ")
    edit(copy / "project.toml", "min_run_accuracy = 0.9", "min_run_accuracy = 0.999")
    for key, change in {"flash": lambda n: n - 4, "stack": lambda n: n - 4, "worst": lambda n: n * 9 // 10}.items():
        edit_evidence(copy, f"verification.builds.1.cost.{key}", change)
    edit_evidence(copy, "verification.coverage.covered", lambda n: n + 1)
    edit_evidence(copy, "verification.proof.functions", lambda n: n + 1)
    edit(copy / "proof/prove.sh", "exec ", f"touch {copy}/ran; exec ")
    reseal(copy)
    (copy / "test.csv").unlink()
    (copy / "mine.txt").write_text("mine")
    outcome = cli("audit", copy)
    said = " ".join(outcome.err.split())
    assert outcome.status == 1 and "mine.txt" in said
    for words in (
        *("test.csv is missing", "verdict is 'PASS', and should be 'FAIL'", "report.html does not say", "report.pdf"),
        *("blood.py", "proof/prove.sh is not what model.json generates", "proof.functions"),
        *("coverage.covered", "flash is", "stack is", "worst is"),
    ):
        assert words in said
    assert "Not rechecked: the figures; the overlap of data;" in outcome.out.splitlines()[-1]
    assert not (copy / "ran").exists(), "no command of the pack may be run"


def test_edited_c_runs_only_in_the_emulator_and_figures_are_worked_out_again(copy, monkeypatch):
    monkeypatch.setattr(code_checks, "verify", lambda *_, **__: pytest.fail("this C must not be verified as generated"))
    monkeypatch.setattr("plainsvm.project.audit.report._made_again", lambda *_: ())  # slow, and tested above
    edit(copy / "blood.h", "BLOOD_ERROR_BOUND ", "BLOOD_ERROR_BOUND 1e-12 * ")
    edit_evidence(copy, "performance.robustness.sweeps.gain.0.accuracy", lambda _: 0.99)
    reseal(copy)
    found = failures(plainsvm.audit(copy))
    assert "blood.h" in found["code"] and "more than the header's bound" in found["verification"]
    assert "performance.robustness.sweeps.gain[0].accuracy is 0.99" in found["figures"] and "costs" not in found


def test_an_edited_pdf_alone_is_found(copy):
    from plainsvm.project.audit.report import check_report

    edit_pdf(copy, "PASS", "GOOD")
    assert check_report(OpenedPack(copy)).detail.startswith("report.pdf ")


def test_a_pack_escapes_nothing_by_naming_another_release(cli, copy):
    reseal(copy, "0.1.0")
    assert "is not one that plainsvm 0.1.0 wrote" in check_derived(OpenedPack(copy)).detail
    for version in ("0.0.9", "9.1.0"):
        reseal(copy, version)
        outcome = cli("audit", copy)
        assert outcome.status == 1 and "not rechecked" in outcome.err and f"install version {version}" in outcome.err
