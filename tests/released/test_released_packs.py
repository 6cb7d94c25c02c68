"""The audit packs of earlier releases are rechecked in full, and an edited one is found out."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import plainsvm
from plainsvm.project import pack
from plainsvm.project.audit import stored_code
from plainsvm.project.audit.derived import check_derived
from plainsvm.project.audit.opened import RELEASES, OpenedPack
from plainsvm.project.audit.report import check_report
from plainsvm.validation.harness.interface import StoredCode, refuse_other_files
from plainsvm.validation.report.document import compose
from plainsvm.validation.targets.processes import BuildFailed
from support.kinds import KINDS
from support.packs import edit, edit_evidence, edit_pdf, failures, reseal

PACKS = {f"{p.parent.name}/{p.name.split('-')[0]}": p for p in sorted(Path(__file__).parent.glob("*/*-pack.tar.xz"))}


@pytest.fixture
def unpack(tmp_path):
    def unpacked(name):
        shutil.unpack_archive(PACKS[name], tmp_path, filter="data")
        return tmp_path / name.split("/")[1]

    return unpacked


@pytest.mark.parametrize("name", PACKS)
def test_released_evidence_opens_and_agrees_with_itself(unpack, name):
    """Quick: run it after any change to the evidence, the criteria or the report."""
    opened = OpenedPack(unpack(name))
    assert opened.evidence.version == RELEASES[name.split("/")[0]]
    assert check_derived(opened).outcome == "passed", check_derived(opened).detail
    assert compose(opened.evidence).first_page[0].verdict == "PASS"


@pytest.mark.parametrize("name", PACKS)
def test_a_released_pack_passes_every_check_and_only_compilers_run(unpack, name, monkeypatch):
    started, start = [], subprocess.Popen.__init__

    def spy(process, command, *arguments, **options):
        started.append(Path(command[0]).name)
        start(process, command, *arguments, **options)

    folder = unpack(name)
    monkeypatch.setattr(subprocess.Popen, "__init__", spy)
    result = plainsvm.audit(folder)
    assert not failures(result) and {check.outcome for check in result.checks} == {"passed"}
    assert result.verdict == "PASS" and "the Python predictor's logic" in result.not_rechecked
    assert "zig" in started and set(started) <= {"zig", "cppcheck"}


@pytest.mark.parametrize(
    ("place", "change"),
    [
        ("performance.evaluation.classes.3.recall.value", lambda _: 0.99),
        ("performance.evaluation.classes.3.recall.count", lambda n: n - 1),
        ("performance.evaluation.classes.3.recall.interval", lambda ends: [sum(ends) / 2, ends[1]]),
        ("performance.evaluation.recall.D", lambda _: 0.99),
        ("performance.evaluation.correct.interval.0", lambda low: low + 0.001),
        ("performance.evaluation.runs.0.accuracy", lambda _: 1.0),
        ("performance.agreement.3.differences.bias", lambda bias: bias + 0.01),
        ("criteria.0.limit", lambda _: 0.1),
        ("criteria", lambda criteria: criteria[1:]),
        ("verdict", lambda _: "FAIL"),
        ("generator", lambda _: "0.2.0"),
    ],
)
def test_an_edited_figure_is_found_without_the_data(unpack, place, change):
    edit_evidence(folder := unpack("0.1.0/aligned"), place, change)
    assert check_derived(OpenedPack(folder)).outcome == "failed"


def test_an_edited_report_is_found(unpack):
    folder = unpack("0.1.0/plain")
    accuracy = f"{OpenedPack(folder).evidence.performance.evaluation.accuracy:.2%}"
    edit_pdf(folder, accuracy, "99.12%")
    assert "report.pdf says '99.12%" in check_report(OpenedPack(folder)).detail
    edit(folder / pack.HTML, accuracy, "99.12%")
    detail = check_report(OpenedPack(folder)).detail
    assert "does not show the evidence's figures for Accuracy" in detail and "report.pdf" not in detail


def test_edited_code_and_costs_are_found_under_fresh_hashes(unpack):
    folder = unpack("0.1.0/aligned")
    edit(folder / "cells.h", "CELLS_CLASS_A 0", "CELLS_CLASS_A 1")
    edit(folder / "cells.h", "CELLS_SCORE_FRACTION_BITS 21", "CELLS_SCORE_FRACTION_BITS 22")
    edit(folder / "cells.py", "_INTERCEPTS = [", "_INTERCEPTS = [7, ")
    edit(folder / "vectors/cells_vectors.h", "0x0000B9BCU", "0x0000B9BDU")
    for key, value in {"flash": 740, "stack": 88, "worst": 500}.items():
        edit_evidence(folder, f"verification.builds.1.cost.{key}", lambda _, value=value: value)
    edit_evidence(folder, "performance.robustness.sweeps.gain.0.accuracy", lambda _: 0.5)
    reseal(folder)
    found = failures(plainsvm.audit(folder))
    assert "hashes" not in found and "vectors" in found
    assert all(words in found["code"] for words in ("CLASS_ macros", "_INTERCEPTS", "is no copy of cells.h"))
    assert "a score errs by more than the header's bound" in found["verification"]
    assert all(words in found["costs"] for words in ("flash is 740", "stack is 88", "worst is 500"))
    assert "sweeps.gain[0].accuracy is 0.5" in found["figures"]


def test_an_edited_stream_header_and_false_alarm_rate_are_found(unpack):
    folder = unpack("0.2.0/pump")
    edit(folder / "pump.h", "PUMP_INPUT_MAX_X1 ", "PUMP_INPUT_MAX_X1 1")
    edit(folder / "pump.h", 'PUMP_INTERFACE_ID "', 'PUMP_INTERFACE_ID "0')
    edit(folder / "pump.c", "= PUMP_PENDING;", "= PUMP_OK;")
    passed = OpenedPack(folder).evidence.performance.evaluation.classes[1].recall
    edit(folder / pack.HTML, f"{1 - passed.value:.2%} (", "0.00% (")
    edit_evidence(folder, "verification.builds.1.cost.further_flash.stream functions", lambda size: size // 2)
    reseal(folder)
    found = failures(plainsvm.audit(folder))
    assert "INPUT_MAX_ macros" in found["code"] and "the interface's identifier" in found["code"]
    assert "a stream does not give what predict does" in found["verification"]
    assert "figures for False alarms" in found["report"] and "the flash for the stream functions" in found["costs"]


def test_an_edited_shortcut_is_found(unpack):
    folder = unpack("0.2.0/narrow")
    source = (folder / "narrow.c").read_text()
    start = source.index("return ", source.index("int32_t narrow_classify("))
    (folder / "narrow.c").write_text(source[:start] + source[start:].replace("return ", "return 1 & ", 1))
    edit_evidence(folder, "verification.builds.1.cost.shortcut.flash", lambda size: size - 100)
    reseal(folder)
    found = failures(plainsvm.audit(folder))
    assert "the shortcut gives another class" in found["verification"] and "with the shortcut" in found["costs"]


@pytest.mark.parametrize(("kind", "arithmetic"), [("window and alarm", "fixed"), ("one class window", "float32")])
def test_stored_code_of_several_channels_is_checked(kind, arithmetic, tmp_path):
    model = KINDS[kind]
    plainsvm.generate(model, tmp_path, "m", arithmetic=arithmetic)
    code = StoredCode(tmp_path, "m", model)
    encoded = code.nearest_input(np.random.default_rng(0).uniform(*model.usual_ranges, (30, model.row_length)))
    encoded[3, 5] = code.nearest_input(np.full(model.row_length, np.nan))[0]
    assert not stored_code._row_faults(code, encoded)[0] and stored_code._run_faults(code, [encoded] * 2) == ([], 0)
    if model.alarm:  # a single run may differ at a tie, and is then counted
        code.model = model.replace(alarm=model.alarm.replace(min_rows=31))
        assert stored_code._run_faults(code, [encoded]) == ([], 1) and stored_code._run_faults(code, [encoded] * 2)[0]


@pytest.mark.parametrize(
    "line",
    [
        '#include "../other.h"',
        "#include <stdio.h>",
        "# /**/ include NAME",
        '%:include "other.h"',
        '#inc\\\nlude "other.h"',
        '??=embed "other"',
        '__asm__(".incbin \\"other\\"");',
        "#define JOIN(a, b) a##b",
    ],
)
def test_c_that_would_read_another_file_is_not_compiled(line):
    harmless = b'#include "m.h"\n#include <stddef.h>\nconst char *name = "include ??="; /* asm */\n'
    refuse_other_files({"m.h": b"", "m.c": harmless})
    with pytest.raises(BuildFailed, match="is not compiled"):
        refuse_other_files({"m.h": b"", "m.c": harmless + line.encode()})
