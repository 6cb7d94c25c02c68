"""The steps of a transform: the Model's float64 form, the oracle and the generated code agree."""

from typing import get_args

import numpy as np
import pytest

from plainsvm.codegen.analysis.probes import probe_rows
from plainsvm.codegen.build import build
from plainsvm.codegen.ir.execution import classify, load
from plainsvm.model import load as load_model
from plainsvm.model.steps import Step
from plainsvm.prediction.scores import scores_of
from plainsvm.validation import oracle
from support.kinds import KINDS

STEPPED = sorted(kind for kind, model in KINDS.items() if model.transform.steps)


def test_every_step_is_among_the_kinds_of_model():
    union = get_args(Step)[0]
    assert {type(step) for model in KINDS.values() for step in model.transform.steps} == set(get_args(union) or [union])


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
    x = np.vstack([probe_rows(model, 30), rng.uniform(*model.usual_ranges, (30, len(model.inputs))), model.ranges])
    x = np.where([given.whole for given in model.inputs], np.rint(x), x)
    exact, names = oracle.scores(model, x, "decimal").astype(float), load(program)
    assert scores_of(model, x) == pytest.approx(exact, abs=1e-9)
    scores = np.ldexp([classify(program, names, row).scores for row in program.encode(x).tolist()], -program.score_bits)
    assert (np.abs(scores - exact) <= program.bound).all()
    assert (np.abs(scores - exact)[:60] <= program.usual_bound).all()
    assert program.usual_bound.max() < 0.05
