"""`verify` fails if the generator itself is wrong, though the C, the Python and the self test then all agree.

A new stage joins with one line in DAMAGE, and a model that uses it in `support.kinds`.
"""

import inspect
from pathlib import Path
from typing import NamedTuple

import pytest

import plainsvm
from plainsvm.codegen.analysis import probes
from plainsvm.codegen.build import build
from plainsvm.codegen.ir.nodes import Binary, Type
from plainsvm.validation.verify.checks.source import source_rules
from support import ROOT
from support.kinds import KINDS
from support.narrow_models import narrow_model
from support.verifying import checks, verify_quickly

SCORES, CLASSES = "scores against the oracle", "classes against the oracle"
SEEN_WITHOUT_A_SEARCH = {SCORES, "stream", "shortcut", "self test"}
"""These fail on the starting cases, which every verification runs."""
MODELS = KINDS | {"narrow": narrow_model(0, 6, 4, 8)}


class Damage(NamedTuple):
    """While this function of the stage runs, every `operator` on values is written as `becomes`."""

    stage: str
    function: str
    operator: str
    becomes: str
    """Another operator, or "never" for a comparison."""
    kind: str
    check: str
    """The one that must fail."""
    arithmetic: str = "float32"
    shortcut: int | None = None


DAMAGE = [
    Damage("stages/range_test", "write_range_test", "<=", "<", "rbf", CLASSES),
    Damage("stages/loud", "_is_measured", "<=", "<", "one class", CLASSES),
    Damage("stages/conversion", "write_conversion", "*", "+", "alignment", SCORES, "fixed"),
    Damage("numerics/affine", "write_map", "-", "+", "projection", SCORES),
    Damage("numerics/elementary", "_float_exponential", "+", "-", "rbf", SCORES),
    Damage("numerics/distance", "write", "-", "+", "rbf", SCORES),
    Damage("stages/expansions/kernels", "sigmoid", "-", "+", "sigmoid", SCORES),
    Damage("stages/expansions/kernel_sums", "sparse", "*", "+", "sparse", SCORES),
    Damage("stages/expansions/weights", "finish", "*", "+", "linear", SCORES),
    Damage("numerics/pieces", "normalise", "-", "+", "log", SCORES, "fixed"),
    Damage("numerics/logarithm", "_float_asinh", "-", "+", "cytometry", SCORES),
    Damage("stages/steps/logarithms", "_floored", "+", "-", "log", SCORES),
    Damage("stages/steps/compensation", "write_compensation", "*", "+", "cytometry", SCORES),
    Damage("stages/steps/clip", "write_clip", "<", ">", "clip", SCORES),
    Damage("stages/steps/compand", "_lowest_line", "+", "-", "compand", SCORES),
    Damage("stages/steps/columns", "from_centre", "-", "+", "compand", SCORES),
    Damage("stages/narrow/position", "write_position", "*", "+", "narrow", SCORES, "fixed"),
    Damage("stages/narrow/features", "write_place", "-", "+", "narrow clipped", SCORES, "fixed"),
    Damage("stages/narrow/kernel", "write_kernel", "-", "+", "narrow", SCORES, "fixed"),
    Damage("stages/narrow/scores", "write_narrow_scores", "*", "+", "narrow", SCORES, "fixed"),
    Damage("stages/windows/samples", "write_window_test", "<=", "<", "window", CLASSES, "fixed"),
    Damage("stages/windows/samples", "summarise_block", "-", "+", "window", SCORES),
    Damage("stages/windows/totals", "_write_halve", "+", "-", "window", SCORES),
    Damage("stages/windows/features", "_write_pair_features", "-", "+", "window", SCORES, "fixed"),
    Damage("stages/windows/stream", "_write_take_sample", "<", "never", "window", "stream"),
    Damage("stages/scores", "write_scores", "+", "-", "two kernels", SCORES),
    Damage("stages/voting", "write_votes", ">", "<", "rbf", CLASSES, "fixed"),
    Damage("stages/head", "_expected_loss", "*", "-", "loss and novelty", CLASSES),
    Damage("stages/probabilities", "_log_odds", "+", "-", "sigmoids", SCORES),
    Damage("stages/coupling", "write_coupled", "-", "+", "coupled", SCORES),
    Damage("stages/novelty", "_write_box", ">", "never", "boxes", CLASSES, "fixed"),
    Damage("stages/novelty", "write_novelty", "<", ">", "loss and novelty", CLASSES),
    Damage("stages/predict", "write_classifier", "<", "never", "loss and novelty", CLASSES),  # it never doubts
    Damage("stages/certainty", "write_certainty", ">=", "never", "smallest", "is_certain"),  # always false
    Damage("stages/voting", "require_sure_votes", ">", "never", "rbf", "is_certain"),  # always true
    Damage("stages/head", "require_sure_probabilities", "-", "+", "sigmoids", "is_certain"),  # always true
    Damage("stages/shortcut/lookup", "write_shortcut", "-", "+", "smallest", "shortcut", "fixed", 64),
    Damage("stages/self_test", "write_self_test", "==", "!=", "smallest", "self test"),
    Damage("stages/runs/accumulator", "_finish", ">", "never", "rbf", "runs"),
    Damage("stages/runs/sums", "_integer_quotient", "<", ">", "alignment", "runs", "fixed"),
    Damage("stages/runs/tally", "write_row", "<", ">", "alarm", "runs"),
    Damage("stages/runs/alarm", "_weigh_signals", ">", "never", "alarm", "runs", "fixed"),  # it never rings
    Damage("stages/runs/tally", "_position", "*", "+", "mixture", "runs"),
    Damage("stages/runs/alarm", "_check_piles", "+", "-", "mixture", "runs", "fixed"),
    Damage("stages/runs/alarm", "_check_shares", "+", "-", "mixture", "runs"),
    Damage("stages/runs/alarm", "_correction_too_large", "+", "-", "alignment", "runs", "fixed"),
    Damage("stages/runs/anchors", "share_row", "-", "+", "mixture", "runs"),
    Damage("stages/runs/alignment", "_take_step", "+", "-", "alignment", "runs"),
    Damage("stages/runs/mixture", "_write_elimination", "-", "+", "mixture", "runs", "fixed"),
    Damage("stages/runs/mixture", "_pull", "-", "+", "mixture", "runs"),
    Damage("stages/runs/readout", "read_out", "+", "-", "mixture", "runs"),
    Damage("stages/runs/correction", "_write_rows", "+", "-", "alignment", "runs"),
]
WRITE_NO_OPERATOR = {
    "stages/transform",
    "stages/windows/bound",
    "stages/windows/layout",
    "stages/narrow/bound",
    "stages/narrow/grid",
    "stages/narrow/weights",
    "stages/narrow/choice",
    "stages/shortcut/grid",
    "stages/shortcut/curvature",
    "stages/shortcut/proof",
    "stages/inputs",
    "stages/expansions/parts",
    "numerics/arithmetic",
    "numerics/interval",
    "numerics/vectors",
}


def stage_of(file):
    return Path(file).as_posix().rpartition("/codegen/")[2].removesuffix(".py")


def callers():
    frame = inspect.currentframe()
    while frame := frame.f_back:
        yield frame.f_code


def plant(monkeypatch, damage):
    """Gives a list that grows with each operator that is damaged."""
    sound, damaged = Binary.__init__, []

    def write(node, op, left, right, *rest, **named):
        if op == damage.operator and left.type is not Type.INDEX:
            within = (code for code in callers() if code.co_name == damage.function)
            if any(stage_of(code.co_filename) == damage.stage for code in within):
                op, right = ("!=", left) if damage.becomes == "never" else (damage.becomes, right)
                damaged.append(node)
        sound(node, op, left, right, *rest, **named)

    monkeypatch.setattr(Binary, "__init__", write)
    # Or the generator might refuse its own work.
    monkeypatch.setattr(probes, "MAX_ERROR", float("inf"))
    monkeypatch.setattr("plainsvm.codegen.build.prove_no_overflow", lambda *_: {})
    return damaged


@pytest.mark.parametrize("damage", DAMAGE, ids=lambda damage: f"{damage.stage} {damage.function}")
def test_a_damaged_stage_fails_the_check_that_is_about_it(damage, monkeypatch, tmp_path):
    damaged = plant(monkeypatch, damage)
    plainsvm.generate(MODELS[damage.kind], tmp_path, "cells", damage.arithmetic, shortcut=damage.shortcut)
    assert damaged, "the function has been renamed, writes no such operator, or is not used by this model"
    if damage.check in SEEN_WITHOUT_A_SEARCH:  # the search needs the syntax
        monkeypatch.setattr(source_rules, "check_source", lambda _: None)
    result = verify_quickly(tmp_path)
    assert not result
    assert "files as generated" in checks(result, "passed")
    assert damage.check in checks(result, "failed")


def test_every_stage_is_damaged():
    files = (path for folder in ("stages", "numerics") for path in (ROOT / "codegen" / folder).rglob("[!_]*.py"))
    assert set(map(stage_of, files)) - WRITE_NO_OPERATOR == {damage.stage for damage in DAMAGE}


def test_the_files_that_are_let_off_write_no_operator(monkeypatch):
    sound, writers = Binary.__init__, set()

    def write(*arguments, **named):
        stages = (stage_of(code.co_filename) for code in callers())
        if (named.get("left") or arguments[2]).type is not Type.INDEX:  # as in `plant`
            writers.add(next((stage for stage in stages if stage.startswith(("stages/", "numerics/"))), None))
        sound(*arguments, **named)

    monkeypatch.setattr(Binary, "__init__", write)
    for model in KINDS.values():
        build(model)
    build(MODELS["narrow"], "fixed")
    build(MODELS["smallest"], shortcut=64)
    assert "stages/voting" in writers
    assert writers & WRITE_NO_OPERATOR == set()
