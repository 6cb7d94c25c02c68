"""The proof by Frama-C: it holds for sound code, and for no other. PLAINSVM_ALL_PROOFS=1 tries many more models."""

import os
import re
import shutil
import subprocess
from functools import cache

import pytest

import plainsvm
from plainsvm.codegen.build import build
from plainsvm.project.audit.opened import OpenedPack
from plainsvm.validation.harness.module import Module
from plainsvm.validation.proof import claims, eva
from plainsvm.validation.proof.harness import write_harness
from plainsvm.validation.verify.checks import proof as proof_check
from support import ROOT, tool
from support.kinds import FLOATING_ONLY, KINDS
from support.packs import edit
from support.random_models import varied_model, with_runs
from support.verifying import checks, verify_quickly

ALL = bool(os.environ.get("PLAINSVM_ALL_PROOFS"))
EVERY_KIND = [(kind, "float32") for kind in KINDS] + [(kind, "fixed") for kind in KINDS if kind not in FLOATING_ONLY]
SOME_KINDS = [
    *((kind, "float32") for kind in ("sigmoid", "cytometry", "mixture")),
    *((kind, "fixed") for kind in ("loss and novelty", "narrow dot product", "window", "mixture")),
]


@pytest.fixture(autouse=True)
def frama_c():
    tool("frama-c")


@cache
def program(kind, arithmetic):
    return build(KINDS[kind], arithmetic)


def planted(kind, arithmetic, old, new, file="m.c"):
    module = Module.generated(program(kind, arithmetic), "m")
    text, count = re.subn(old, new, module.files[file].decode(), count=1)
    assert count
    return Module(module.program, "m", module.files | {file: text.encode()})


@pytest.mark.parametrize(("kind", "arithmetic"), EVERY_KIND if ALL else SOME_KINDS)
def test_nothing_stays_open_for_a_kind_of_model(kind, arithmetic):
    module = Module.generated(program(kind, arithmetic), "m")
    proof = eva.prove(module)
    assert proof.open == ()
    assert proof.functions > len(module.program.functions) and proof.assertions > 0


@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
@pytest.mark.parametrize("seed", range(30) if ALL else [4])
def test_nothing_stays_open_for_a_random_model(seed, arithmetic):
    model, _ = varied_model(seed)
    if arithmetic == "fixed" and model.expansions[0].kernel.kind == "poly":  # it is refused over a wide range
        model = model.replace(inputs=tuple(given.with_range(*given.usual) for given in model.inputs))
    model = with_runs(model, seed, align=seed % 3 == 2) if seed % 3 else model
    assert eva.prove(Module.generated(build(model, arithmetic), "m")).open == ()


@pytest.mark.parametrize("kind", [kind for kind in KINDS if ALL or kind in ("window", "alignment")])
def test_the_harness_calls_every_function_of_the_header(kind):
    module = Module.generated(program(kind, "float32" if kind in FLOATING_ONLY else "fixed"), "m")
    public = set(re.findall(r"^\w[^(=;]*\b(m_\w+)\(", module.files["m.h"].decode(), re.MULTILINE))
    assert len(public) >= 7
    assert public <= set(re.findall(r"^ .*\b(m_\w+)\(.*;$", write_harness(module).text, re.MULTILINE))


@pytest.mark.parametrize(
    ("kind", "arithmetic", "old", "new", "found"),
    [
        ("rbf", "fixed", r"return inside;", "return inside || (x[0] > 0);", "in m_scale: signed overflow"),
        ("rbf", "fixed", r"gap = u\[1\] -", "gap = (u[1] * 4) -", "in m_square: unsigned overflow"),
        ("rbf", "float32", r"t < M_CUTOFF", "t <= M_CUTOFF", "in m_exp2_neg: index bound"),
        (
            "rbf",
            "float32",
            r"\(bool\)\(x\[1\] >= [^)]+\) && \(x\[1\] <= [^)]+\)",
            "!(x[1] < 0.0f) && !(x[1] > 1.0f)",
            "nan",
        ),
        ("rbf", "float32", r"run->rows <= M_MAX_ROWS", "true", "full->rows"),
        ("rbf", "float32", r"(run->counts\[chosen\] \+=) 1U", r"\1 2000U", "unsigned overflow"),
        ("rbf", "float32", r"run->rejected \+= 1U", "run->rejected += run->rejected + 1U", "the sums over a run"),
        ("rbf", "float32", r"\(class_index >= 0\)", "(class_index >= -1)", "in m_is_certain"),
        ("rbf", "float32", r"i < size; i\+\+", "i <= size; i++", "in m_crc32_table: mem access"),
        ("rbf", "float32", r"\Z", "int m_extra(int a) { return a + 1; }", "did not reach m_extra"),
        ("rbf", "float32", r"(m_predict\(.*\)\n\{)", r"\1 /*@ admit 0 == 1; */", "starts with @"),
        ("rbf", "float32", r"(m_run_finish\(.*\)\n\{)", r"\1 not C", "stopped early"),
        ("rbf", "float32", r"(m_self_test\(.*\)\n\{)", r"\1 for (;;) {}", "did not reach the end"),
        ("log", "float32", r"\(mantissa - 1.0f\)", "(mantissa - 0.5f)", "index bound"),
        ("alignment", "float32", r"row < n_rows", "row <= n_rows", "in m_run_begin: mem access"),
        ("window", "fixed", r"\? filled : M_LAST_SAMPLE", "? filled : (M_LAST_SAMPLE + 1U)", "in m_take_sample: index"),
    ],
)
def test_a_planted_fault_stays_open(kind, arithmetic, old, new, found):
    assert any(found in alarm for alarm in eva.prove(planted(kind, arithmetic, old, new)).open)


def test_a_fault_in_the_conversion_helper_stays_open():
    module = planted("rbf", "fixed", r"\(measurement <= inputs\[feature\].high\)", "true", "m.h")
    assert any("in m_encode" in alarm for alarm in eva.prove(module).open)


def test_an_analysis_that_runs_out_of_time_is_no_proof():
    (reason,) = eva.prove(Module.generated(program("rbf", "fixed"), "m"), seconds=0.01).open
    assert "did not end" in reason


def test_verify_fails_on_an_alarm_in_the_file_on_disk_and_names_its_line(cli, tmp_path):
    plainsvm.generate(KINDS["smallest"], tmp_path, "cells")
    edit(tmp_path / "cells.c", "t < CELLS_CUTOFF", "t <= CELLS_CUTOFF")
    outcome = cli("verify", tmp_path, "--prove", "--target", "host")
    assert outcome.status == 1 and "proof" in outcome.err
    assert re.search(r"not proven: cells.c:\d+, in cells_exp2_neg: index bound", outcome.out)


def test_a_proof_that_was_not_asked_for_is_left_open_and_never_passed(monkeypatch, tmp_path):
    plainsvm.generate(KINDS["smallest"], tmp_path, "cells")
    monkeypatch.setattr(eva, "prove", lambda _: eva.Proof(tool="Frama-C 25", command="", open=("an alarm",)))
    result = verify_quickly(tmp_path, prove=None)
    assert result.passed and "an alarm" in checks(result, "incomplete")[proof_check.NAME]
    assert claims.claims_of(result)[1][1] == "tested only"


def test_without_frama_c_a_required_proof_is_refused_at_once(cli, monkeypatch, tmp_path):
    plainsvm.generate(KINDS["smallest"], tmp_path, "cells")
    monkeypatch.setattr(eva, "is_installed", lambda: False)
    outcome = cli("verify", tmp_path, "--prove")
    assert outcome.status == 2 and "frama-c-base" in outcome.err


def test_a_reviewer_repeats_the_proof_from_the_pack_alone(demo, tmp_path):
    assert checks(OpenedPack(demo).evidence.verification, "passed")[proof_check.NAME]
    copy = shutil.copytree(demo, tmp_path / "pack")
    said = subprocess.run(["sh", copy / "proof/prove.sh"], capture_output=True, text=True, check=True).stdout
    assert "0 alarms generated" in said and "100% of the logical properties" in said
    assert re.search(r"(\d+) functions analyzed \(out of \1\)", said)


def test_the_docs_and_the_first_page_show_the_same_table(demo):
    manual, report = (" ".join(path.read_text().split()) for path in (ROOT / "docs/proof.md", demo / "report.html"))
    rows = claims.claims_of(OpenedPack(demo).evidence.verification)
    assert rows == [(claim.text, claim.standing, claim.by) for claim in claims.CLAIMS]
    for row in rows:
        assert f"| {' | '.join(row)} |" in manual
        assert all(cell in report.replace("&#39;", "'") for cell in row)
