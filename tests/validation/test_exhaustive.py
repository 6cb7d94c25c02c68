"""`verify --exhaustive`, against a plain comparison of every input and against planted faults."""

import itertools

import numpy as np
import pytest

from plainsvm.codegen.build import build
from plainsvm.codegen.generate import generate
from plainsvm.errors import CheckFailed, InputError
from plainsvm.model import Input, Scaling
from plainsvm.validation import oracle
from plainsvm.validation.exhaustive import sweep as sweeping
from plainsvm.validation.exhaustive.inputs import combinations, count, possible_inputs
from plainsvm.validation.harness import deployed
from plainsvm.validation.harness.module import Module
from plainsvm.validation.targets.processes import workspace
from plainsvm.validation.verify.verify import verify
from support import random_model
from support.kinds import KINDS


def on_counts(model, sizes):
    inputs = [Input(name=f"x{j}", low=0, high=n - 1, usual=(2, n - 4), whole=True) for j, n in enumerate(sizes)]
    scaling = Scaling(offsets=np.array(sizes) / 2, scales=4 / np.array(sizes))
    return model.replace(inputs=tuple(inputs)).with_transform(scaling=scaling)


PLANE = on_counts(random_model(3, n_features=2, n_classes=4), (90, 70))


def swept(model, arithmetic, old="", new=""):
    module = Module.generated(build(model, arithmetic), "m")
    text = module.files["m.c"].decode()
    assert old in text
    with workspace(module.c_files | {"m.c": text.replace(old, new, 1)}) as folder:
        return sweeping.sweep(module, possible_inputs(module.program), folder)


@pytest.mark.parametrize(
    ("kind", "arithmetic"),
    [("sparse", "fixed"), ("projection", "float32"), ("alarm", "fixed"), ("two kernels", "float64")],
)
def test_it_finds_what_a_plain_comparison_of_every_input_finds(monkeypatch, kind, arithmetic):
    monkeypatch.setattr(sweeping, "TILE_SIDE", 23)
    monkeypatch.setattr(sweeping, "BLOCK_ROWS", 200)
    model = on_counts(KINDS[kind].replace(alarm=None), (31, 17, 13))
    x = np.array(list(itertools.product(range(31), range(17), range(13))), dtype=float)
    code, scores = deployed.predict(model, x, arithmetic), oracle.scores(model, x)
    found = swept(model, arithmetic)
    assert found.inputs == len(x)
    assert found.largest_error == pytest.approx(oracle.errors(code.scores, scores).max(), rel=1e-6, abs=0)
    assert found.relabelled == np.count_nonzero(code.class_index != oracle.answer(model, x, scores).class_index)


def at_one_input(statement):
    """Edits the end of m_predict."""
    text = Module.generated(build(PLANE, "float32"), "m").files["m.c"].decode()
    start = text.index("m_status_t m_predict(")
    body = text[start : text.index("    return ", start)]
    return body, body + f"if (x[0] == 89.0f && x[1] == 37.0f) {{ {statement} }}\n"


def test_one_score_beyond_its_bound_fails():
    with pytest.raises(CheckFailed, match=r"times its bound at \[89.0, 37.0\]"):
        swept(PLANE, "float32", *at_one_input("result->scores[5] += 0.001f;"))


def test_one_certain_input_of_another_class_fails(monkeypatch):
    fault = at_one_input("result->class_index = (result->class_index + 1) % 4;")
    monkeypatch.setattr(sweeping.LoadedCode, "is_certain", lambda *given: np.zeros(len(given[-1]), bool))
    assert swept(PLANE, "float32", *fault).relabelled == 1
    monkeypatch.undo()
    old, new = fault
    text = Module.generated(build(PLANE, "float32"), "m").files["m.c"].decode()
    header = text[text.index(old) : text.index("{", text.index("bool m_is_certain(")) + 1]
    with pytest.raises(CheckFailed, match=r"a certain class is not the exact model's at \[89.0, 37.0\]"):
        swept(PLANE, "float32", header, header.replace(old, new) + "if (x[1] == 37.0f) { return true; }")


def test_an_input_without_a_step_takes_every_float():
    model = KINDS["smallest"].replace(inputs=(Input(name="x", low=-1, high=2, usual=(0, 1)),))
    axes = possible_inputs(build(model, "float32"))
    negative, total = 127 * 2**23 + 1, count(axes)
    assert total == negative + 128 * 2**23 + 1
    ends = [combinations(axes, start, start + 2)[:, 0].tolist() for start in (0, negative - 2, negative, total - 2)]
    assert ends == [[-1, -1 + 2**-24], [-(2**-149), 0], [0, 2**-149], [2 - 2**-23, 2]]


def test_verify_reports_the_run_and_refuses_too_many_inputs(tmp_path):
    generate(PLANE, tmp_path / "few", "m")
    result = verify(tmp_path / "few", targets=["host"], exhaustive=True)
    assert result.passed and result.checks[-1].outcome == "passed" and result.exhaustive.inputs == 6300
    assert "every whole number of x1 from 0 to 69; not the values between" in result.checks[-1].detail
    generate(on_counts(PLANE, (65536, 65537)), tmp_path / "many", "m")
    with pytest.raises(InputError, match="there are 4,295,032,832 possible inputs"):
        verify(tmp_path / "many", exhaustive=True)
