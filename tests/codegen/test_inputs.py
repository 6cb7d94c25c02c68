"""What integer code makes of the values that the user has, and what keeps firmware and module in step."""

import json
import runpy
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.svm import SVC

import plainsvm
from plainsvm import Dataset, InputError, Settings
from plainsvm.codegen.build import build
from plainsvm.codegen.generate import find_module
from plainsvm.codegen.ir.execution import classify, load
from plainsvm.dataset import Categories
from plainsvm.model import Status, describe_inputs
from plainsvm.prediction.scores import scores_of
from plainsvm.validation.harness.deployed import measure
from plainsvm.validation.verify.checks import fidelity
from support import PLAINSVM, ROOT, tool
from support.kinds import KINDS
from support.verifying import checks, verify_quickly

RANGES = {"*": (-10.0, 10.0)}


def simulated(n, decimals, seed=0):
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.uniform(0, 5, n).round(decimals), rng.normal(size=n).round(3)])
    return Dataset(("volts", "temp"), x, Categories.of("class", np.where(x @ [1, 0.8] > 2.5, "hi", "lo")))


def trained(decimals=0, **settings):
    return plainsvm.train(simulated(120, decimals), Settings(ranges=RANGES, **settings))


@pytest.fixture(scope="module")
def whole():
    return trained()


def twin(model, folder, **options):
    plainsvm.generate(model, folder, "m", "fixed", **options)
    return runpy.run_path(folder / "m.py")


def test_a_fraction_of_a_count_gets_a_status_everywhere(whole, tmp_path):
    fractions, module = simulated(100, 1, seed=1), twin(whole, tmp_path)
    is_whole = fractions.x[:, 0] % 1 == 0
    assert module["INPUT_STEPS"][0] == 1
    with pytest.raises(ValueError, match=r"'volts' is 2\.5.*--step"):
        module["predict"]([2.5, 0])
    assert ((plainsvm.predict(whole, fractions, "fixed").status == Status.OK) == is_whole).all()
    result = verify_quickly(tmp_path, fractions)
    assert result.passed
    assert result.fidelity.rows_between_counts == result.fidelity.rows_relabelled == (~is_whole).sum() > 50


@pytest.mark.parametrize(
    ("decimals", "step", "is_count"), [(0, 0.0625, False), (0, 0.01, False), (1, 0.1, True), (3, 1e-4, False)]
)
def test_the_bound_holds_for_the_row_as_given_at_any_step(decimals, step, is_count, tmp_path):
    model, x = trained(decimals, steps={"volts": step}), simulated(60, 1 if is_count else 6, seed=2).x
    program, module = build(model, "fixed"), twin(model, tmp_path)
    assert model.inputs[0].is_count == is_count
    assert (
        [module["encode"](row)[0] for row in x] == np.rint(x[:, 0] / step).tolist() == program.encode(x)[:, 0].tolist()
    )
    scores = np.ldexp([module["predict"](row).scores for row in x], -program.score_bits)
    assert (np.abs(scores - scores_of(model, x)) <= program.bound).all()
    assert program.bound.max() < (0.01 if is_count else 1 + 30 * step)
    assert module["encode"]([10 + step / 4, np.nan]) == [module["NO_INPUT"]] * 2


@pytest.mark.parametrize(("step", "message"), [(0, "positive"), (np.nan, "positive"), (1e-9, "30 bits")])
def test_a_step_that_cannot_serve_is_refused(step, message):
    with pytest.raises(InputError, match=message):
        describe_inputs(["x"], np.array([[1.0], [2.0]]), steps={"*": step})


def test_corrected_rows_keep_their_fractions(tmp_path):
    model = KINDS["alignment"]
    coarse = model.replace(inputs=(model.inputs[0].replace(step=2048.0, on_grid=True), *model.inputs[1:]))
    x = np.random.default_rng(0).uniform(*model.usual_ranges, (40, 3))
    x[:, 0] = np.rint(x[:, 0] / 2048) * 2048
    errors = np.abs(plainsvm.predict(coarse, x, "fixed").scores - plainsvm.predict(coarse, x).scores)
    assert errors.max() < 0.005


def test_another_interface_is_a_stop_that_leaves_the_module_whole(whole, tmp_path):
    earlier, later = twin(whole, tmp_path)["INTERFACE_ID"], trained(1)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    others = {
        "one count of 'volts'": (later, "fixed"),
        "floating-point": (whole, "float32"),
        "class 'up' is new": (whole.replace(classes=("hi", "up")), "fixed"),
        "position 0 and was at 1": (whole.replace(inputs=whole.inputs[::-1]), "fixed"),
    }
    for message, (model, arithmetic) in others.items():
        with pytest.raises(InputError, match=f"{message}.*--new-interface"):
            plainsvm.generate(model, tmp_path, "m", arithmetic)
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert twin(trained(cost=3), tmp_path)["INTERFACE_ID"] == earlier
    changed = twin(later, tmp_path, new_interface=True)["INTERFACE_ID"]
    assert earlier != changed == json.loads((tmp_path / "m.plainsvm.json").read_text())["interface"]


def test_a_declared_step_keeps_the_interface():
    first, second = (build(trained(decimals, steps={"*": 0.001}), "fixed") for decimals in (0, 1))
    assert first.interface == second.interface


def test_a_module_of_the_first_release_is_guarded_and_keeps_its_scales(tmp_path):
    with tarfile.open(ROOT / "tests/released/0.1.0/aligned-pack.tar.xz") as pack:
        for member in pack:
            if member.isfile() and Path(member.name).name.startswith("cells.") and "_firmware" not in member.name:
                (tmp_path / Path(member.name).name).write_bytes(pack.extractfile(member).read())
    manifest = find_module(tmp_path)
    name = manifest.name
    assert (manifest.arithmetic, manifest.interface) == ("fixed", None)
    model, old = plainsvm.load(tmp_path / f"{name}.model.json"), runpy.run_path(tmp_path / f"{name}.py")
    with pytest.raises(InputError, match="--new-interface"):
        plainsvm.generate(model.replace(inputs=model.inputs[::-1]), tmp_path, name, "fixed")
    plainsvm.generate(model, tmp_path, name, "fixed")
    new = runpy.run_path(tmp_path / f"{name}.py")
    assert [new[key] for key in ("MODEL_ID", "INPUT_FRACTION_BITS")] == [old["MODEL_ID"], old["INPUT_FRACTION_BITS"]]


def test_cmake_allows_only_the_interface_that_is_stated(whole, tmp_path):
    cmake, program = tool("cmake"), plainsvm.generate(whole, tmp_path / "code", "m", "fixed", firmware=True)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(p C)\ninclude(code/m_firmware/cmake/plainsvm.cmake)\n"
        f"plainsvm_add_model(m MODEL model.json ARITHMETIC fixed INTERFACE_ID {program.interface.identifier})\n"
    )

    def built(model):
        model.save(tmp_path / "model.json")
        return subprocess.run([cmake, "--build", "build"], cwd=tmp_path, capture_output=True, text=True)

    configure = [cmake, "-B", "build", f"-DPLAINSVM_EXECUTABLE={PLAINSVM}"]
    subprocess.run(configure, cwd=tmp_path, check=True, capture_output=True)
    assert "INTERFACE_ID" in built(trained(1)).stderr
    assert built(whole).returncode == 0


def test_a_narrow_feature_does_not_spoil_the_bound():
    x, y = load_breast_cancer(return_X_y=True)
    model = plainsvm.from_sklearn(SVC().fit(x, y), x)
    program = build(model, "fixed")
    rows, names = np.vstack([x[::40], model.usual_ranges]), load(program)
    scores = np.ldexp(
        [classify(program, names, row).scores for row in program.encode(rows).tolist()], -program.score_bits
    )
    assert np.abs(scores - scores_of(model, rows)).max() < program.bound.max() < 0.1


def test_an_import_takes_steps():
    data = simulated(60, 1)
    model = plainsvm.from_sklearn(SVC().fit(data.x, data.truth.codes), data.x, steps={"x1": 0.1, "*": 0.25})
    assert [(given.count_value, given.is_count) for given in model.inputs] == [(0.1, True), (0.25, False)]


def test_a_bound_above_the_margin_does_not_count_as_passed(whole, tmp_path, monkeypatch):
    monkeypatch.setattr(fidelity, "MARGIN", build(whole, "fixed").usual_bound.max() / 2)
    plainsvm.generate(whole, tmp_path, "m", "fixed")
    monkeypatch.setattr(fidelity, "UNPROVEN_TOLERANCE", 1)
    assert "no evidence" in checks(verify_quickly(tmp_path), "incomplete")["scores against the oracle"]
    monkeypatch.setattr(fidelity, "UNPROVEN_TOLERANCE", 1e-9)
    assert not verify_quickly(tmp_path).passed


def test_the_run_code_can_be_left_out_unless_the_model_aligns(tmp_path):
    plainsvm.generate(KINDS["alarm"], tmp_path, "m", "fixed", without=["runs"])
    assert not any(word in (tmp_path / "m.c").read_text() for word in ("run_add", "class_centres"))
    assert "--without runs" in (tmp_path / "m.mk").read_text()
    result = plainsvm.verify(tmp_path, [KINDS["alarm"].middle])
    assert result.passed
    assert list(result.builds[1].cost.further_flash) == ["self test"]
    with pytest.raises(InputError, match="cannot do without"):
        build(KINDS["alignment"], without=["runs"])


def test_the_arithmetic_is_by_default_that_of_the_compaction(whole, tmp_path):
    record = {"parent": "", "parent_vectors": 1, "budget": {"arithmetic": "fixed"}, "change": "", "judged": ""}
    assert plainsvm.generate(whole.replace(provenance={"compaction": record}), tmp_path).arithmetic.fixed


def test_the_cost_of_a_model_that_aligns_includes_its_run_functions_and_buffer():
    model = KINDS["alignment"]
    whole_path, alone = measure(model), measure(model.classifier)
    assert whole_path.flash > alone.flash + 1000
    assert whole_path.stack > alone.stack
    assert whole_path.mean > alone.mean + whole_path.run.begin / model.alignment.min_rows
    assert whole_path.ram == whole_path.run.state_bytes + 4 * 3 * model.alignment.min_rows


def test_tables_beyond_the_reach_of_an_avr_are_an_error(tmp_path):
    (expansion,) = KINDS["rbf"].expansions
    rng = np.random.default_rng(0)
    large = expansion.replace(centres=rng.normal(size=(4000, 3)), coefficients=rng.normal(size=(4000, 3)) / 100)
    plainsvm.generate(KINDS["rbf"].replace(expansions=(large,)), tmp_path, "m")
    finished = subprocess.run([tool("avr-gcc"), "-mmcu=atmega2560", "-E", tmp_path / "m.c"], capture_output=True)
    assert b"compact the model" in finished.stderr
