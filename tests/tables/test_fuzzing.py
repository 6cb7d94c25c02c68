"""Seeded damage to every kind of file that plainsvm parses. Each is either read or refused with an InputError."""

import json
import os
import random
import re
from contextlib import suppress

import flowio
import numpy as np
import polars as pl
import pytest
from onnx import TensorProto, helper

from plainsvm import InputError, import_model, load, predict, read_data
from plainsvm.model import Novelty, Probabilities, Projection
from support import random_model

TRIALS = int(os.environ.get("PLAINSVM_FUZZ_TRIALS", "200"))
TOKENS = [
    b"",
    b"0",
    b"-1",
    b"nan",
    b"inf",
    b"1e308",
    b"1e-320",
    b"99999999999999999999",
    b"70000",
    b"x",
    b"\xff",
    b"\0",
]
TOKENS += [b'"', b",", b";", b":", b" ", b"\t", b"\n", b"\r", b"#", b"class", "\u0663\u2028".encode()]

LIBSVM = b"""svm_type c_svc
kernel_type polynomial
degree 2
gamma 0.5
coef0 1
nr_class 3
total_sv 3
rho 0.1 -0.2 0.3
label 3 1 2
probA -1 -2 -3
probB 0.1 0 -0.1
nr_sv 1 1 1
SV
1 0.5 1:0.5 2:-1
-1 0.25 2:0.75
-0.5 -0.25 1:-1
"""
RANGE = b"x\n-1 1\n1 0 10\n2 -5 5\n"
TABLES = {
    "csv": b'Title\n\nx1,x2,x3,class\n1,2.5,3,A\n4,5,6,"B, b"\n\n7,8,9,A\n',
    "semicolons": b"x1;x2;x3;class\r\n1,5;2;1.003,5;A\r\n4;5;6;B\r\n",
    "spaces": b"# x1 x2 x3 class\n1 2 3 0\n 4  5 6 1\n",
    "sparse": b"+1 1:0.5 3:2\n-1 2:1 # note\n",
}


def damaged(content, seed):
    rng = random.Random(seed)
    for _ in range(rng.randint(1, 3)):
        parts = re.split(rb"([\s,;:])", content)
        at, place = rng.randrange(len(parts)), rng.randrange(len(content) + 1)
        content = rng.choice(
            [
                b"".join([*parts[:at], rng.choice(TOKENS), *parts[at + 1 :]]),
                content[:place] + rng.choice(TOKENS) + content[place:],
                content[:place] + bytes([rng.randrange(256)]) + content[place + 1 :],
                content[:place] + content[place + rng.choice([1, 9, len(content)]) :],
                content[:place] + content[rng.randrange(len(content) + 1) :],
            ]
        )
    return content


def fuzz(path, variants, use):
    outcomes = set()
    for content in variants:
        path.write_bytes(content)
        try:
            use(path)
            outcomes.add("read")
        except InputError as error:
            outcomes.add("refused")
            assert path.name in str(error) and len(str(error)) < 2000, content
        except BaseException as error:
            error.add_note(repr(content))
            raise
    assert outcomes == {"read", "refused"}


def table(name, folder):
    if name == "parquet":
        pl.DataFrame({"x1": [1, 2], "x2": [0.5, 1], "x3": [3, 4], "class": ["A", "B"]}).write_parquet(folder / name)
    elif name == "fcs":
        with open(folder / name, "wb") as file:
            flowio.create_fcs(file, list(range(8)), ["x1", "x2", "x3", "class"])
    return TABLES.get(name) or (folder / name).read_bytes()


@pytest.mark.parametrize("name", [*TABLES, "parquet", "fcs"])
def test_tables(name, tmp_path):
    content, model = table(name, tmp_path), random_model(0)

    def use(path):
        with suppress(InputError):
            assert np.isfinite(read_data(path).x).all()
        assert read_data(path, model, labelled=None).x.shape[1] == 3

    fuzz(tmp_path / "data", (damaged(content, seed) for seed in range(TRIALS)), use)


def onnx_graph():
    svm = {"kernel_type": "RBF", "kernel_params": [0.5, 0.0, 3.0], "rho": [0.1], "classlabels_ints": [4, 2]}
    svm |= {"vectors_per_class": [1, 1], "support_vectors": [1.0, 2.0, -1.0, 0.5], "coefficients": [1.0, -1.0]}
    nodes = [
        helper.make_node("Scaler", ["x"], ["z"], domain="ai.onnx.ml", offset=[1.0, 2.0], scale=[0.5, 3.0]),
        helper.make_node("SVMClassifier", ["z"], ["label", "scores"], domain="ai.onnx.ml", **svm),
    ]
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, [None, 2])
    label = helper.make_tensor_value_info("label", TensorProto.INT64, [None])
    return helper.make_model(helper.make_graph(nodes, "svm", [x], [label])).SerializeToString()


def exercise(model):
    model.to_json()
    with np.errstate(all="ignore"):
        prediction = predict(model, model.usual_ranges)
    assert len(prediction.labels) == 2


@pytest.mark.parametrize("name", ["libsvm", "range", "onnx"])
def test_foreign_models(name, tmp_path):
    (tmp_path / "model").write_bytes(LIBSVM)
    content = {"libsvm": LIBSVM, "range": RANGE, "onnx": onnx_graph()}[name]

    def use(path):
        exercise(import_model(tmp_path / "model", scale_file=path) if name == "range" else import_model(path))

    fuzz(tmp_path / "foreign", (damaged(content, seed) for seed in range(TRIALS)), use)


VALUES = [None, True, 0, -1, 2, 10**6, 10**400, 1e308, 5e-324, float("nan"), "", "custom", "\ud800", [], [[]], [0], {}]


def altered(text, seed):
    """Still JSON, with one value replaced, removed or repeated."""
    rng, root = random.Random(seed), json.loads(text)
    parent = root
    while True:
        key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        if not (isinstance(parent[key], dict | list) and parent[key] and rng.random() < 0.85):
            break
        parent = parent[key]
    choice = rng.random()
    if choice < 0.15:
        del parent[key]
    else:
        parent[key] = [parent[key]] * 2 if choice < 0.25 else rng.choice(VALUES)
    return json.dumps(root).encode()


def test_the_model_loader(tmp_path):
    probabilities = Probabilities(slopes=[1, 1, 1], offsets=[0, 0, 0], loss=1 - np.eye(3))
    model = (
        random_model(0, n_centres=3)
        .with_head(probabilities=probabilities, precedence=(2, 0, 1))
        .with_transform(projection=Projection(matrix=np.eye(3), offset=[0, 0, 0]))
        .replace(novelty=Novelty(centres=np.eye(3), radii=[5, 5, 5]))
    )
    text = model.to_json()
    variants = [damaged(text.encode(), seed) for seed in range(TRIALS)] + [
        altered(text, seed) for seed in range(5 * TRIALS)
    ]
    fuzz(tmp_path / "model.json", variants, lambda path: exercise(load(path)))
