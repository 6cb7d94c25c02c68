"""The generated files as their users meet them: names, the Python predictor, the same bytes on every run."""

import ast
import os
import runpy
import subprocess
import sys

import numpy as np
import pytest

import plainsvm
from plainsvm.codegen.analysis.operation_count import count_operations
from plainsvm.codegen.backends.names import macros
from plainsvm.codegen.build import build
from plainsvm.codegen.ir.execution import classify, load, trace
from plainsvm.errors import InputError
from plainsvm.model import Expansion, Kernel, Novelty, sorted_labels
from plainsvm.prediction.rows import predict_rows
from support import random_model, random_rows, tool, unscaled
from support.random_models import varied_model, with_runs

AWKWARD = [
    'a"b',
    "*/ x /*",
    "back\\",
    "??/",
    "line\nbreak",
    "<b>{{ x }}</b>",
    "int",
    "Größe",
    "白血球",
    "a b",
    "a_b",
    "A-B",
]
AWKWARD += ["'''", '"""', "\x00", "\\u0041", "%s // é1", ""]


def predictor(folder, model, arithmetic="float32"):
    plainsvm.generate(model, folder, "m", arithmetic)
    return runpy.run_path(str(folder / "m.py"))


@pytest.mark.parametrize("language", ["c99", "c++11"])
def test_any_text_is_a_valid_name_and_stays_text(tmp_path, language):
    model = random_model(0, rule="highest", n_features=len(AWKWARD), n_classes=len(AWKWARD))
    features = tuple(feature.replace(name=name) for feature, name in zip(model.inputs, AWKWARD, strict=True))
    model = model.replace(inputs=features, classes=sorted_labels(AWKWARD))
    module = predictor(tmp_path, model)
    assert (module["FEATURES"], module["CLASSES"]) == (tuple(AWKWARD), model.classes)

    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "m.h"\n'
        'int main(void) { for (int k = -1; k <= (int)M_N_CLASSES; k++) printf("%s|", m_class_name(k)); }'
    )
    flags = ["-x", language[:-2], f"-std={language}", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    subprocess.run([tool("gcc"), *flags, "main.c", "m.c", "-o", "main"], cwd=tmp_path, check=True)
    printed = subprocess.run(tmp_path / "main", capture_output=True, check=True).stdout.decode()
    assert printed.split("|")[:-1] == ["", *(label.rstrip("\0") for label in model.classes), ""]


@pytest.mark.parametrize(
    "texts", [AWKWARD, ["a", "A", "a_1"], [-1, 1], ["x" * 90 + "1", "x" * 90 + "2"], ["_1", "", "1"]]
)
def test_two_names_never_become_one_identifier(texts):
    found = macros("M_CLASS_", texts)
    assert len({macro[:63] for macro in found}) == len(texts)
    assert all(macro.isidentifier() and macro.isascii() and "__" not in macro for macro in found)


@pytest.mark.parametrize(
    "name", ["9lives", "a-b", "a b", "", "_x", "blüt", "int", "class", "stdint", "x_", "../x", "x" * 40]
)
def test_a_name_that_would_not_compile_is_refused(cli, tmp_path, name):
    random_model(0).save(tmp_path / "model.json")
    outcome = cli("generate", tmp_path / "model.json", "-o", tmp_path / "out", "--name", name)
    assert (outcome.status, outcome.err.count("\n")) == (2, 1)
    assert repr(name) in outcome.err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("arithmetic", ["float32", "float64", "fixed"])
def test_the_python_predictor(tmp_path, arithmetic):
    model, x = random_model(0), random_rows(0)
    module = predictor(tmp_path, model, arithmetic)
    assert [module["predict"](row).label for row in x] == predict_rows(model, x).labels
    assert module["is_certain"](x[0], module["predict"](x[0]))
    assert module["self_test"]() == module["OK"]
    for value in (np.nan, np.inf, -np.inf, 1e300, model.inputs[1].high * 1.001):
        with pytest.raises(ValueError, match="'x2'"):
            module["predict"]([x[0, 0], value, x[0, 2]])
    for row in (x[0, :2], "123", None, [1, None, 2], [1, "two", 3], [10**400, 0, 0]):
        with pytest.raises(ValueError, match="expected 3 numbers"):
            module["predict"](row)
    imports = [node for node in ast.walk(ast.parse((tmp_path / "m.py").read_text())) if "Import" in type(node).__name__]
    assert {getattr(node, "module", node.names[0].name) for node in imports} <= sys.stdlib_module_names


def test_a_rejected_row_is_no_error(tmp_path):
    model = random_model(0).replace(novelty=Novelty(centres=np.full((1, 3), 9.0), radii=[1.0]))
    module = predictor(tmp_path, model)
    result = module["predict"](random_rows(0)[0])
    assert (result.status, result.class_index, result.label) == (module["NOVEL"], -1, None)


def test_the_same_bytes_in_every_process(tmp_path):
    with_runs(varied_model(8)[0], 8, align=True).save(tmp_path / "model.json")
    for seed in "12":
        command = [sys.executable, "-m", "plainsvm", "generate", "model.json", "-o", seed, "--arithmetic", "fixed"]
        subprocess.run(
            command, cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": seed}, check=True, capture_output=True
        )
    first, second = ({path.name: path.read_bytes() for path in (tmp_path / seed).iterdir()} for seed in "12")
    assert first == second


@pytest.mark.parametrize(("precedence", "winner"), [(None, 0), ((2, 0, 1), 2), ((1, 2, 0), 1)])
def test_a_tie_in_votes_goes_by_precedence(precedence, winner):
    nothing = Expansion(kernel=Kernel(kind="rbf"), centres=np.zeros((1, 3)), coefficients=np.zeros((1, 3)))
    model = random_model(0).replace(expansions=(nothing,), intercepts=[1.0, -1.0, 1.0]).with_head(precedence=precedence)
    program = build(model, "fixed")
    assert classify(program, load(program), program.encode(random_rows(0)[0]).tolist()).class_index == winner


@pytest.mark.parametrize("kind", ["linear", "poly"])
def test_many_centres_collapse_to_few_weights(kind):
    program = build(random_model(0, kind, n_centres=500))
    assert sum(table.values.size for table in program.tables) < 200


def test_centres_on_a_grid_take_a_byte_each_in_integers():
    model = random_model(0, n_centres=300)
    (expansion,) = model.expansions
    model = model.replace(expansions=(expansion.replace(centres=np.rint(expansion.centres * 7) / 7),))
    program, x = build(model, "fixed"), random_rows(0)[:20]
    assert next(table for table in program.tables if table.name == "centres").values.itemsize == 1
    module = load(program)
    scores = np.ldexp(
        [classify(program, module, row).scores for row in program.encode(x).tolist()], -program.score_bits
    )
    assert np.abs(scores - predict_rows(model, x).scores).max() < 0.01


def test_the_count_of_exponentials_is_that_of_a_trace():
    program = build(random_model(0, n_centres=40))
    serving = program.model.expansions[0].coefficients.toarray().any(axis=1).sum()
    made = sum(step.function == "exp2_neg" for step in trace(program, random_rows(0).mean(axis=0)))
    assert made == count_operations(program.entry_points[0])["exponentials"] == serving


def test_no_subnormal_arises_in_a_gaussian_kernel():
    model = random_model(0)
    features = tuple(f.replace(low=-9, high=9, usual=(-3, 3), whole=False) for f in model.inputs)
    centres = model.expansions[0].centres * [[1e-30], *[[1]] * 11]
    program = build(
        model.replace(
            inputs=features,
            transform=unscaled(len(features)),
            expansions=(model.expansions[0].replace(centres=centres),),
        )
    )
    module, seen = load(program), []
    rounded = module["_f32"]
    module["_f32"] = lambda value: seen.append(abs(value)) or rounded(value)
    origin = next(table for table in program.tables if table.name == "origin").values
    for x in ([0.0] * 3, [1e-40, -1e-30, 1e-20], np.nextafter(origin, np.float32(1)).tolist()):
        classify(program, module, x)
    assert min(filter(None, seen)) >= np.finfo(np.float32).smallest_normal


def test_a_python_kernel_is_refused_with_the_reason():
    model = random_model(0)
    custom = model.expansions[0].replace(kernel=Kernel(kind="custom", function=lambda a, b: a @ b.T))
    with pytest.raises(InputError, match="Python function"):
        build(model.replace(expansions=(custom,)))


def test_the_self_test_holds_no_support_vector_of_coarse_counts():
    x = np.random.default_rng(0).integers(0, 5, (60, 12)).astype(float)
    model = plainsvm.SVC().fit(x, x[:, 0] > 1).model_
    assert not set(map(tuple, build(model).self_test.inputs.values.tolist())) & set(map(tuple, x.tolist()))


def test_an_estimator_in_place_of_its_model_gets_a_clear_error(tmp_path):
    x = random_rows(0)
    estimator = plainsvm.SVC().fit(x, x[:, 0] > 20_000)
    for call, argument in ((plainsvm.generate, tmp_path), (plainsvm.predict, x)):
        with pytest.raises(InputError, match=r"not a SVC.*from_sklearn"):
            call(estimator, argument)
