"""The steps of a transform: the Model's float64 form, the oracle and the generated code agree."""

from dataclasses import replace
from decimal import Decimal, localcontext
from typing import get_args

import numpy as np
import pytest

from plainsvm.codegen.analysis.probes import probe_rows
from plainsvm.codegen.build import build
from plainsvm.codegen.ir.builder import ProgramBuilder
from plainsvm.codegen.ir.execution import classify, load, trace
from plainsvm.codegen.numerics.arithmetic import ARITHMETICS
from plainsvm.codegen.numerics.logarithm import asinh, logarithm
from plainsvm.model import Scaling
from plainsvm.model import load as load_model
from plainsvm.model.steps import Asinh, Clip, Compand, Compensation, Log, Step
from plainsvm.prediction.scores import scores_of
from plainsvm.validation import oracle
from plainsvm.validation.oracle.precision import errors, exactly
from plainsvm.validation.oracle.transform import stepped
from support import random_model, random_rows
from support.kinds import KINDS

STEPPED = sorted(kind for kind, model in KINDS.items() if model.transform.steps)


def test_every_step_is_among_the_kinds_of_model():
    used = {type(step) for model in KINDS.values() for step in model.transform.steps}
    assert used == set(get_args(get_args(Step)[0]))


@pytest.mark.parametrize("kind", STEPPED)
def test_steps_are_stored_and_change_the_identifier(kind, tmp_path):
    KINDS[kind].save(tmp_path / "model.json")
    assert load_model(tmp_path / "model.json") == KINDS[kind]
    transform = KINDS[kind].transform
    if transform.n_features == len(KINDS[kind].inputs):
        assert KINDS[kind].with_transform(steps=transform.steps[1:]).identifier != KINDS[kind].identifier


@pytest.mark.parametrize("arithmetic", ["float32", "float64", "fixed"])
@pytest.mark.parametrize("kind", STEPPED)
def test_the_code_keeps_its_bound_against_the_oracle(kind, arithmetic):
    model, rng = KINDS[kind], np.random.default_rng(0)
    program = build(model, arithmetic)
    x = np.vstack([probe_rows(model, 30), rng.uniform(*model.usual_ranges, (30, model.row_length)), model.ranges])
    x = np.where([given.whole for given in model.row_inputs], np.rint(x), x)
    exact, names = oracle.scores(model, x, "decimal").astype(float), load(program)
    assert scores_of(model, x) == pytest.approx(exact, abs=1e-9)
    scores = np.ldexp([classify(program, names, row).scores for row in program.encode(x).tolist()], -program.score_bits)
    assert (np.abs(scores - exact) <= program.bound).all()
    assert (np.abs(scores - exact)[:60] <= program.usual_bound).all()
    assert program.usual_bound.max() < 0.05


def curve_in_python(make, arithmetic, most):
    builder = ProgramBuilder(KINDS["rbf"], ARITHMETICS[arithmetic])
    curve = make(builder, most)
    program = replace(build(KINDS["smallest"], arithmetic), entry_points=(curve.function,), self_test=None)
    return curve, load(program)[f"_{curve.function.name}"]


def arguments_for(arithmetic, least):
    """Spread over the octaves, and on both sides of the ends of every piece."""
    spread = 2 ** np.random.default_rng(0).uniform(least, 32, 4000)
    ends = np.outer(2.0 ** np.arange(least, 32), 1 + np.arange(8) / 8).ravel()
    if arithmetic == "fixed":
        return np.unique(np.clip(np.concatenate([spread, ends, ends - 1, [2**32]]), 1, 2**32 - 1).astype(np.int64))
    ends = ends.astype(arithmetic)
    return np.concatenate([spread.astype(arithmetic), ends, np.nextafter(ends[1:], ends[0])]).astype(float)


def exact_errors(given, function, arguments):
    with localcontext(prec=40):
        exact = [function(Decimal(argument)) for argument in arguments.tolist()]
        return np.array([[abs(Decimal(a) - b), abs(b)] for a, b in zip(given, exact, strict=True)], float).T


@pytest.mark.parametrize(("arithmetic", "stated"), [("fixed", 1.2e-5), ("float32", 2e-7), ("float64", 6e-16)])
def test_the_logarithm_keeps_its_stated_error(arithmetic, stated):
    curve, function = curve_in_python(logarithm, arithmetic, 2.0**31)
    v = arguments_for(arithmetic, 0)
    given = np.ldexp([function(value, -9) for value in v.tolist()], -curve.bits)
    errors, sizes = exact_errors(given.tolist(), Decimal.ln, v / 2**9)
    assert (errors <= curve.error(sizes).upper).all()
    assert (errors > curve.error(sizes).upper / 5).any()
    assert curve.near.upper < stated


@pytest.mark.parametrize(("arithmetic", "stated"), [("fixed", 2e-4), ("float32", 1.5e-6), ("float64", 8e-15)])
def test_asinh_keeps_its_stated_error_and_less_near_zero(arithmetic, stated):
    curve, function = curve_in_python(asinh, arithmetic, 2.0**31)
    v = arguments_for(arithmetic, 0 if arithmetic == "fixed" else -20)
    if arithmetic == "fixed":
        factors = np.random.default_rng(0).integers(2**15, 2**16, len(v))
        given = np.ldexp([function(*pair, -32) for pair in zip(v.tolist(), factors.tolist(), strict=True)], -curve.bits)
        v = v * factors / 2**32
    else:
        given = np.array([function(value) for value in v.tolist()])
    errors, sizes = exact_errors(given.tolist(), lambda v: (v + (v * v + 1).sqrt()).ln(), v)
    last_bits = 2.0 ** (1 - curve.bits) * (arithmetic == "fixed")
    allowed = curve.near.upper * np.minimum(sizes / 0.88, 1) + curve.growth.upper * sizes + last_bits
    assert (errors <= allowed).all()
    assert (errors > allowed / 5).any()
    assert curve.near.upper < stated


def random_steps(rng, x):
    """One to three steps, on some of the columns, with numbers that suit the rows."""
    steps = []
    for kind in rng.choice(["asinh", "log", "clip", "compand", "compensation"], rng.integers(1, 4)):
        columns = np.flatnonzero(rng.random(3) < 0.7).tolist() or [0]
        own, sizes = x[:, columns], 10 ** rng.uniform(-2, 1, len(columns))
        middle, spread = np.median(own, axis=0), own.std(axis=0) + 1e-3
        if kind == "asinh":
            step = Asinh(columns=columns, centres=middle * rng.integers(2), cofactors=spread * sizes)
        elif kind == "log":
            step = Log(columns=columns, floors=middle - spread, shifts=spread * (1 + sizes) - middle)
        elif kind == "compand":
            step = Compand(columns=columns, centres=middle, cofactors=2 ** np.rint(np.log2(spread * sizes / 10)))
        elif kind == "clip":
            step = Clip(columns=columns, lows=middle - spread * sizes, highs=middle + spread)
        else:
            mixing = rng.normal(0, 0.1, (len(columns),) * 2) * spread[:, None] / spread
            step = Compensation(columns=columns, matrix=np.eye(len(columns)) + mixing)
        steps.append(step)
        x = step.apply(x)
    return {"steps": tuple(steps), "scaling": Scaling.fit(x)}


@pytest.mark.parametrize("arithmetic", ["float32", "float64", "fixed"])
@pytest.mark.parametrize("seed", range(15))
def test_each_value_after_any_steps_keeps_its_contract(seed, arithmetic):
    rng, x = np.random.default_rng(seed), random_rows(seed)
    model = random_model(seed, n_centres=3).with_transform(**random_steps(rng, x))
    program = build(model, arithmetic)
    last = [function for function in program.functions if function.name.startswith("apply_")][-1]
    contract = last.contract[last.parameters[1].name]
    rows = np.vstack([x[:8], model.ranges, rng.uniform(*model.ranges, (4, 3))])
    rows[:, 0] = np.rint(rows[:, 0])
    exact = exactly(rows, "decimal")
    with localcontext(prec=40):
        for step in model.transform.steps:
            exact = stepped(step, exact, "decimal")
    for row, wanted in zip(rows, exact, strict=True):
        (call,) = (call for call in trace(program, row) if call.function == last.name)
        given = np.array(call.arguments[last.parameters[1].name])
        assert ((contract.range[0] <= given) & (given <= contract.range[1])).all()
        assert (errors(np.ldexp(given, -contract.bits), wanted) <= contract.error).all()
