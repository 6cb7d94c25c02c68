"""The features of a window: what they mean, and that the code for a whole window and for a stream computes them."""

import runpy

import numpy as np
import pytest

import plainsvm
from plainsvm.codegen.analysis import overflow
from plainsvm.codegen.backends.sources import render_sources
from plainsvm.codegen.build import build
from plainsvm.codegen.ir.execution import trace
from plainsvm.errors import InputError
from plainsvm.model.interface import Interface
from plainsvm.model.steps import Window
from plainsvm.model.steps.window import all_features
from plainsvm.validation.oracle.precision import exactly
from plainsvm.validation.oracle.window import window_features
from plainsvm.validation.verify.checks import chips
from support import tool
from support.verifying import checks, verify_quickly, without_mutants
from support.window_models import random_windows, window_model


def only(*measures, channel=None):
    return lambda feature: feature.measure in measures and channel in (None, *feature.channels)


SHAPES = {
    "shortest": {"length": 4, "hop": 1, "n_channels": 1},
    "shared blocks": {"length": 32, "hop": 8, "n_channels": 2},
    "odd blocks": {"length": 50, "hop": 25, "n_channels": 2},
    "shared samples": {"length": 23, "hop": 5, "n_channels": 2},
    "gaps": {"length": 12, "hop": 30, "n_channels": 5},
    "fractions": {"length": 24, "hop": 12, "n_channels": 2, "whole": False},
    "decimal step": {"length": 16, "hop": 16, "n_channels": 2, "step": 0.001},
    "means": {"length": 20, "hop": 10, "n_channels": 3, "keep": only("mean", channel=2)},
    "bands": {"length": 64, "hop": 32, "n_channels": 2, "keep": only("band", channel=1)},
    "one size": {"length": 16, "hop": 8, "n_channels": 1, "keep": only("fall")},
    "pairs": {"length": 16, "hop": 4, "n_channels": 3, "keep": only("lead", channel=2)},
}


def features_of(x, n_channels=1):
    length = len(x)
    features = all_features(length, length, range(n_channels))
    window = Window(length=length, hop=length, floors=np.ones(n_channels), features=features)
    return dict(zip(window.names("ab"[:n_channels]), window.apply(np.ravel(x).astype(float)), strict=True))


def test_the_features_of_a_window_that_can_be_worked_by_hand():
    totals = {"spread(a)": 8 * 9, "rise(a)": 8 * 9 - 24, "fall(a)": 24, "difference(a)": 14 - 10}
    totals |= {"band1(a)": 1 + 1 + 9 + 3, "band2(a)": 4 + 4}
    expected = {"mean(a)": 3} | {name: np.log(1 + total) for name, total in totals.items()}
    assert features_of([1, 2, 3, 4, 9, 0, 1, 4]) == pytest.approx(expected)


@pytest.mark.parametrize("band", range(1, 6))
def test_a_tone_is_strongest_in_its_own_octave(band):
    found = features_of(100 * np.sin(2 * np.pi * 0.72 / 2**band * np.arange(128) + 0.3))
    assert max(range(1, 6), key=lambda k: found[f"band{k}(a)"]) == band


def test_correlation_and_lead_have_the_signs_of_their_names():
    t = np.arange(64) / 4
    together, opposed, first = (features_of(100 * np.sin(np.c_[t, t - lag]), 2) for lag in (0, np.pi, np.pi / 2))
    assert opposed["correlation(a, b)"] < -3 < 3 < together["correlation(a, b)"]
    assert abs(first["correlation(a, b)"]) < 0.3
    assert abs(together["lead(a, b)"]) < 1e-9
    assert first["lead(a, b)"] > 1


@pytest.mark.parametrize("arithmetic", ["float32", "float64", "fixed"])
@pytest.mark.parametrize("shape", SHAPES)
def test_each_feature_keeps_its_own_bound(shape, arithmetic):
    model, rng = window_model(**SHAPES[shape]), np.random.default_rng(0)
    program, window, step = build(model, arithmetic), model.window, SHAPES[shape].get("step", 1)
    stated = program.contract(next(f for f in program.functions if f.name == "window_features"))["values"]
    x = random_windows(3, window.length, window.n_channels, SHAPES[shape].get("whole", True), seed=1) * step
    low, high = np.trunc(model.ranges / step) * step
    still = high - rng.integers(1, 4, len(high)) * step * (1 if model.inputs[0].is_count else 0.37)
    x = np.vstack([x, np.where(rng.random((2, len(low))) < 0.5, low, high), still])
    exact = window_features(window, exactly(x, "extended"), "extended")
    assert window.apply(x) == pytest.approx(exact.astype(float), abs=1e-9)
    for row, wanted in zip(x, exact, strict=True):
        values = next(call for call in trace(program, row) if call.function == "window_features").arguments["values"]
        assert (np.abs(np.ldexp(values, -stated.bits) - wanted) <= stated.error).all()
    assert program.usual_bound.max() < 0.02


@pytest.mark.parametrize(("shape", "arithmetic"), list(zip(SHAPES, ["fixed", "float32"] * 6, strict=False)))
def test_a_stream_gives_what_predict_gives_for_each_window(shape, arithmetic, tmp_path):
    model = window_model(**SHAPES[shape])
    (tmp_path / "m.py").write_text(render_sources(build(model, arithmetic), "m")["m.py"])
    twin, (length, hop) = runpy.run_path(str(tmp_path / "m.py")), (model.window.length, model.window.hop)
    samples = random_windows(1, 3 * length + 4 * hop, len(model.inputs)).reshape(-1, len(model.inputs))
    samples = np.clip(samples * SHAPES[shape].get("step", 1), *model.ranges[:, : len(model.inputs)]).tolist()
    samples[length + hop - 1][-1] = float("nan")
    stream, statuses = twin["stream_begin"](), []
    for end, sample in enumerate(samples, start=1):
        result, window = twin["stream_add"](stream, sample), samples[max(end - length, 0) : end]
        assert (result is not None) == (end >= length and (end - length) % hop == 0)
        if result and not np.isnan(window).any():
            assert vars(result) == vars(twin["predict"](window))
            assert twin["stream_is_certain"](stream, result) == twin["is_certain"](window, result)
        elif result:
            assert (result.status, result.label) == (twin["INVALID_INPUT"], None)
        statuses += [result.status] if result else []
    assert statuses[:2] == [twin["OK"], twin["INVALID_INPUT"]]
    assert statuses[-1] == twin["OK"]


@pytest.mark.parametrize(("shape", "arithmetic"), [("gaps", "float32"), ("fractions", "fixed"), ("pairs", "float64")])
def test_the_c_is_verified(shape, arithmetic, tmp_path):
    plainsvm.generate(window_model(**SHAPES[shape]), tmp_path, "m", arithmetic)
    result = verify_quickly(tmp_path)
    assert result, checks(result, "failed")
    assert "stream" in checks(result, "passed")


def test_only_what_a_feature_needs_is_computed_and_no_table_grows_with_the_window():
    short, long = (build(window_model(length, length // 2, 3, keep=only("mean")), "fixed") for length in (16, 256))
    code = render_sources(long, "m")["m.c"]
    assert not any(word in code for word in ("ln_u32", "least =", "band1", "changes"))
    sizes = [sum(table.values.size for table in (*p.tables, p.self_test.inputs)) for p in (short, long)]
    assert sizes[1] < sizes[0] + 10


def test_a_stream_whose_state_could_leave_its_range_is_refused(monkeypatch):
    sound = overflow._analyse_stream

    def narrower(analysis, code, sample, result):
        sound(analysis, code, [(low + 1, high) for low, high in sample], result)

    monkeypatch.setattr(overflow, "_analyse_stream", narrower)
    with pytest.raises(InputError, match="the state could leave its range"):
        build(window_model(**SHAPES["shared blocks"]), "fixed")


def test_another_window_is_another_interface():
    before, after = (Interface.of(window_model(16, hop, 1), "float32") for hop in (8, 4))
    assert before.identifier != after.identifier
    assert before.changes_to(after) == [
        "a row is a window of 16 samples with a hop of 4 and was a window of 16 samples with a hop of 8"
    ]


def test_an_uno_holds_the_test_of_a_gesture(tmp_path):
    tool("simavr")
    plainsvm.generate(window_model(24, 12, 3), tmp_path, arithmetic="fixed")
    with without_mutants() as patch:
        patch.setitem(chips.INSTRUCTIONS, "avr", 1)
        found = plainsvm.verify(tmp_path, targets=["avr"])
    assert found.passed and "C on avr" in checks(found, "passed")
