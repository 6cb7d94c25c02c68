"""Every number in the header is checked, as a compiler reads it."""

import re
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest

import plainsvm
from plainsvm.codegen.backends import sources
from plainsvm.codegen.build import build
from plainsvm.model import describe_inputs
from plainsvm.validation.harness.header import read_header
from plainsvm.validation.harness.module import Module
from plainsvm.validation.targets.catalogue import HOST
from plainsvm.validation.targets.compilers import compiler_for
from plainsvm.validation.targets.processes import workspace
from plainsvm.validation.verify.checklist import Checklist
from plainsvm.validation.verify.checks.header import check_header, expected_macros
from support import random_rows
from support.kinds import FLOATING_ONLY, KINDS
from support.verifying import checks, verify_quickly


def outcome(module, stated):
    checklist = Checklist(module, ExitStack())
    check_header(checklist, stated)
    return checklist.recorded["header"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_check_covers_every_macro(kind):
    for arithmetic in ("float32",) if kind in FLOATING_ONLY else ("float32", "fixed"):
        module = Module.generated(build(KINDS[kind], arithmetic), "m")
        code = re.sub(r"/\*.*?\*/", "", module.files["m.h"].decode(), flags=re.DOTALL)
        assert set(re.findall(r"\bM_(\w+)", code)) - expected_macros(module).keys() - {"WITH_ENCODE"} == {"PLAINSVM_H"}


@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
def test_each_macro_is_read_and_fails_if_it_is_a_little_off(arithmetic):
    model = KINDS["poly"].replace(classes=("+", "-", "b c"))
    module = Module.generated(build(model, arithmetic), "m")
    with workspace(module.c_files) as folder:
        stated = read_header(module, compiler_for(HOST), folder)
    assert stated.keys() >= {"MODEL_ID", "FEATURE_X3", "CLASS_B_C_2", "USUAL_ERROR_BOUND", "OK"}
    assert outcome(module, stated).outcome == "passed"
    for name, value in stated.items():
        off = value + "0" if isinstance(value, str) else [*value[:-1], value[-1] * 0.98 if value[-1] else 1]
        assert f"m_{name} ".lower() in outcome(module, stated | {name: off}).detail.lower()


@pytest.mark.parametrize("step", [0.001, 0.1, 1, 3, 4])
def test_the_helper_passes_at_any_step(step):
    x = np.rint(random_rows(1) / step) * step
    inputs = describe_inputs(["x1", "x2", "x3"], x, steps={"x1": step, "x2": min(step, 0.1) / 7})
    module = Module.generated(build(KINDS["rbf"].replace(inputs=inputs), "fixed"), "m")
    with workspace(module.c_files) as folder:
        assert outcome(module, read_header(module, compiler_for(HOST), folder)).outcome == "passed"


def test_the_compiler_reads_the_header():
    module = Module.generated(build(KINDS["rbf"]), "m")
    header = module.files["m.h"].replace(b"#define M_CLASS_B 1", b"#define M_CLASS_B (M_CLASS_A + 2)")
    module = replace(module, files=module.files | {"m.h": header})
    with workspace(module.c_files) as folder:
        stated = read_header(module, compiler_for(HOST), folder)
    assert outcome(module, stated).detail == "M_CLASS_B is 2 and should be 1"


@pytest.mark.parametrize(
    ("pattern", "replacement", "failed"),
    [
        (r"FEATURE_X1 0U((?:.*\n)+?.*)FEATURE_X2", r"FEATURE_X2 0U\1FEATURE_X1", set()),
        (r"\(rest > 0.5\)", "(rest > 0.1)", set()),
        (r"(_ERROR_BOUND) \S+", r"\1 1e-150", {"scores against the oracle"}),
        (r"(_SCORE_FRACTION_BITS) (\d+)", r"\1 (\2 - 1)", {"scores against the oracle"}),
    ],
)
def test_a_generator_that_misstates_a_number_fails(monkeypatch, tmp_path, pattern, replacement, failed):
    render = sources.render

    def damaged(template, **values):
        text = render(template, **values)
        return re.sub(pattern, replacement, text) if "header" in template else text

    monkeypatch.setattr(sources, "render", damaged)
    plainsvm.generate(KINDS["rbf"], tmp_path, "cells", "fixed")
    assert checks(verify_quickly(tmp_path), "failed").keys() >= {"header", *failed}
