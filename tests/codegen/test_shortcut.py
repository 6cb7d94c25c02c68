"""`generate --shortcut`: classify gives the class of predict, for every input."""

import runpy

import numpy as np
import pytest

import plainsvm
from plainsvm.codegen.build import build
from plainsvm.codegen.generate import stale_files
from plainsvm.codegen.ir.execution import classify, load
from plainsvm.codegen.stages.shortcut import proof
from plainsvm.codegen.stages.shortcut.curvature import curvature
from plainsvm.codegen.stages.shortcut.grid import Grid
from plainsvm.errors import InputError
from plainsvm.model import Expansion, Kernel, Novelty, Status
from plainsvm.prediction.scores import Scorer
from plainsvm.validation.synthetic import search
from plainsvm.validation.verify.checks import mutation
from support import tool
from support.kinds import KINDS
from support.random_models import random_model
from support.verifying import checks, verify_quickly

PLANE = random_model(1, n_features=2, n_classes=4)


def with_products(model):
    weights = np.random.default_rng(0).normal(size=(1, 3))
    products = Expansion(
        kernel=Kernel(kind="linear"),
        centres=weights,
        coefficients=np.ones((1, model.n_scores)),
        inputs=((0,), (0, 0), (0, 1)),
    )
    return model.replace(expansions=(products,))


def with_boxes(model):
    """The ball holds every row, and each class's box cuts off another part of the plane."""
    low, high = model.usual_ranges
    cuts = np.random.default_rng(0).uniform(0.1, 0.3, (2, len(model.classes), 2)) * (high - low)
    return model.replace(novelty=Novelty(centres=[[0.0, 0.0]], radii=[20.0], lows=low + cuts[0], highs=high - cuts[1]))


MODELS = KINDS | {"plane": PLANE, "boxes": with_boxes(PLANE), "products": with_products(KINDS["projection"])}
CURVED = ("rbf", "poly", "sigmoid", "two kernels", "projection", "products", "smallest")


@pytest.mark.parametrize("kind", CURVED)
def test_no_score_bends_more_than_its_curvature(kind):
    model, step = MODELS[kind], 1e-3
    n = model.transform.n_features
    limits, scores = curvature(model, np.array([[-2.0] * n, [2.0] * n])), Scorer(model).scores
    z = np.random.default_rng(0).uniform(-2, 2, (n, 4000))
    bends = np.array(
        [
            np.abs(scores(z + move) - 2 * scores(z) + scores(z - move)).max(axis=1)
            for move in step * np.eye(n)[..., None]
        ]
    )
    assert (bends / step**2 <= limits * 1.001 + 1e-5).all()
    assert (bends / step**2 > limits / 5).any()


@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
@pytest.mark.parametrize(
    "kind", ["plane", "boxes", "poly", "loss and novelty", "sigmoids", "projection", "narrow", "cytometry", "one class"]
)
def test_classify_gives_the_class_of_predict(kind, arithmetic):
    program = build(MODELS[kind], arithmetic, shortcut=300)
    names, rng = load(program), np.random.default_rng(0)
    (cells,) = (table for table in program.tables if table.name == "cell_classes")
    assert cells.values.nbytes <= 300
    low, high = program.shortcut.grid.boxes()[program.shortcut.classes >= 0].swapaxes(0, 1)
    corners = np.where(rng.random(low.shape) < 0.5, low, high)
    anywhere = program.nearest_input(rng.uniform(*program.model.usual_ranges, (150, low.shape[1])))
    for row in np.concatenate([corners[:200].astype(anywhere.dtype), anywhere]).tolist():
        assert names["_classify"](row) == classify(program, names, row).class_index


def test_a_cell_with_an_island_between_its_corners_stays_open():
    model = KINDS["smallest"]
    (low,), (high,) = model.transform.scaled(model.usual_ranges)
    spike = Expansion(
        kernel=Kernel(kind="rbf", gamma=3000 / (high - low) ** 2),
        centres=[[0.9 * low + 0.1 * high]],
        coefficients=[[2.0]],
    )
    program = build(model.replace(expansions=(spike,), intercepts=[-1.0]), shortcut=1)
    assert program.shortcut.classes[0] == proof.OPEN
    assert set(program.shortcut.classes[1:]) == {1}


def test_a_grid_has_no_cell_below_one_count_and_one_cell_for_a_constant():
    assert Grid.finest(np.array([[0, 5], [9, 5]]), 1000).shape == (10, 1)
    assert Grid.finest(np.array([[0, 5], [9, 5]], dtype=np.float32), 1000).shape == (577, 1)


def test_the_twin_and_the_build_files_have_it(tmp_path):
    plainsvm.generate(PLANE, tmp_path, "cells", shortcut=64)
    twin = runpy.run_path(tmp_path / "cells.py")
    assert twin["classify"](PLANE.middle) == twin["predict"](PLANE.middle).class_index
    assert twin["classify"]([float("nan"), 0]) == twin["classify"](PLANE.ranges[1] + 1e6) == -1
    assert "--shortcut 64 " in (tmp_path / "cells.mk").read_text()
    assert not stale_files(build(PLANE, shortcut=64), tmp_path, "cells")
    assert "cells.c" in stale_files(build(PLANE), tmp_path, "cells")
    plainsvm.generate(PLANE, tmp_path, "cells")
    assert "cells_classify" not in (tmp_path / "cells.h").read_text()


@pytest.mark.parametrize(
    ("kind", "budget", "reason"),
    [
        ("wide rbf", 100, "20 inputs"),
        ("window", 100, "windows"),
        ("alignment", 100, "aligns each run"),
        ("sigmoids of votes", 100, "imported probabilities"),
        ("loss and novelty", 1, "more bytes"),
        *(("plane", budget, "from 1 to 16,384") for budget in (0, -5, 10**9, 2.5, True)),
    ],
)
def test_it_says_why_it_cannot_serve(kind, budget, reason, tmp_path):
    with pytest.raises(InputError, match=reason):
        plainsvm.generate(MODELS[kind], tmp_path, shortcut=budget)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
def test_verify_checks_proves_and_measures_it(arithmetic, monkeypatch, tmp_path):
    tool("frama-c")
    monkeypatch.setattr(mutation, "check_mutants", lambda _, __, trace: mutation.branch_witnesses(trace))
    monkeypatch.setattr(search, "SEARCH_OPERATIONS", 0)
    plainsvm.generate(PLANE, tmp_path, "cells", arithmetic, without=["runs"], shortcut=200)
    result = plainsvm.verify(tmp_path, prove=True)
    assert result
    assert {"shortcut", "proof", "C against Python"} <= checks(result, "passed").keys()
    cost = result.builds[1].cost
    assert cost.shortcut.mean < cost.mean
    assert cost.shortcut.flash > cost.flash


def test_verify_finds_one_cell_that_is_wrongly_settled(monkeypatch, tmp_path):
    def one_more(program, classifier, boxes):
        classes, at_corners = proof.proven_classes(program, classifier, boxes), plainsvm.predict(PLANE, boxes[:, 0])
        mixed = at_corners.class_index != plainsvm.predict(PLANE, boxes[:, 1]).class_index
        cell = np.flatnonzero(mixed & (at_corners.status == Status.OK))[0]
        classes[cell] = at_corners.class_index[cell]
        return classes

    monkeypatch.setattr("plainsvm.codegen.stages.shortcut.lookup.proven_classes", one_more)
    plainsvm.generate(PLANE, tmp_path, shortcut=2000)
    assert "classify gives" in checks(verify_quickly(tmp_path), "failed")["shortcut"]
