import json
import tracemalloc
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

import plainsvm
from plainsvm import Dataset, Settings
from plainsvm.api.plot import plot
from plainsvm.dataset import Categories
from plainsvm.project.simulation import as_csv, simulate
from plainsvm.validation.metrics.run_lengths import from_run_lengths
from plainsvm.validation.plots import binning
from plainsvm.validation.plots.binning import bin_regions, bin_runs, choose_axes
from plainsvm.validation.plots.confusion import confusion_figure
from plainsvm.validation.plots.regions import regions_figure
from plainsvm.validation.plots.side_by_side import runs_figure
from plainsvm.validation.plots.style import label, render
from support import random_model, random_rows

CELLS = simulate(3, 200)
pytestmark = pytest.mark.filterwarnings("error::UserWarning")  # such as a missing glyph or a collapsed layout


@pytest.fixture(scope="module")
def model():
    return plainsvm.train(replace(CELLS, runs=None), Settings(costs=(1, 10), gammas=(0.5,)))


def texts(figure):
    """What is drawn as literal text, which SVG notes in a comment before its outlines."""
    parser = ElementTree.XMLParser(target=ElementTree.TreeBuilder(insert_comments=True))
    root = ElementTree.fromstring(render(figure, "svg"), parser)
    return [node.text.strip() for node in root.iter(ElementTree.Comment)]


def assert_nothing_is_clipped(figure):
    render(figure, "png")
    drawn, (width, height) = figure.get_tightbbox(), figure.get_size_inches()
    assert min(drawn.x0, drawn.y0, width - drawn.x1, height - drawn.y1) > -0.03


def test_the_regions_are_the_models_own(model):
    binned = json.loads(json.dumps(bin_regions(model, CELLS, features=["x2", "x1"], side=50)))
    (left, right), (bottom, top) = binned["limits"]
    for i, j in np.random.default_rng(0).integers(0, 50, (40, 2)):
        x2, x1 = left + (j + 0.5) * (right - left) / 50, bottom + (i + 0.5) * (top - bottom) / 50
        assert from_run_lengths(binned["regions"])[i, j] == plainsvm.predict(model, [[x1, x2]]).class_index[0]
    inside = ((CELLS.x >= [bottom, left]) & (CELLS.x <= [top, right])).all(axis=1)
    wrong = plainsvm.predict(model, CELLS).class_index != CELLS.truth.codes
    assert from_run_lengths(binned["rows"]).sum() == inside.sum() > 590
    assert from_run_lengths(binned["errors"]).sum() == (inside & wrong).sum() > 0


def test_binned_figures_do_not_tell_where_in_its_bin_a_row_lies(model):
    moved = replace(CELLS, x=CELLS.x + np.random.default_rng(0).uniform(1e-4, 1e-3, CELLS.x.shape))
    moved_again = replace(moved, x=moved.x + 1e-3)
    assert bin_regions(model, moved) == bin_regions(model, moved_again)
    assert bin_runs(moved) == bin_runs(moved_again)


def test_the_default_axes_are_those_that_part_the_classes():
    x, codes = np.random.default_rng(0).normal(size=(300, 6)), np.arange(300) % 3
    x[:, 0], x[:, 2], x[:, 5] = 7, x[:, 2] + 6 * (codes == 0), x[:, 5] + 2 * (codes == 1)
    x[:, 3] = x[:, 2] + x[:, 3]
    assert choose_axes("abcdef", Dataset(tuple("abcdef"), x, Categories.of("class", codes)), None) == [2, 5]


@pytest.mark.parametrize(("n_classes", "n_features", "rule"), [(2, 1, "votes"), (26, 2, "votes"), (3, 57, "highest")])
def test_figures_fit_with_many_classes_features_and_long_names(n_classes, n_features, rule):
    model = random_model(0, rule=rule, n_classes=n_classes, n_features=n_features)
    model = model.replace(classes=tuple(f"{name} with a name that goes on and on" for name in model.classes))
    x = random_rows(0, n_features)
    x[0, 0] = np.nan
    data = Dataset(model.feature_names, x, Categories.of("class", np.resize(model.classes, 200)))
    assert_nothing_is_clipped(plot(model, data))
    assert_nothing_is_clipped(plot(model, data, "confusion"))
    assert_nothing_is_clipped(regions_figure(bin_regions(model, data, side=60)))


def test_users_text_stays_text(model):
    names = ("$\\frac{$", "$a_b$", "<script>", "_hidden", "白\n")
    shown = {"$\\frac{$", "$a_b$", "&lt;script&gt;", "_hidden", "\\u767d\\n"}
    features = tuple(feature.replace(name=name) for feature, name in zip(model.inputs, ("$x$", "$^$"), strict=True))
    model = model.replace(classes=names, inputs=features)
    data = Dataset(model.feature_names, CELLS.x, replace(CELLS.truth, values=names), replace(CELLS.runs, values=names))
    with matplotlib.rc_context({"text.usetex": True}):
        assert shown | {"$x$", "$^$"} <= set(texts(plot(model, data)))
        assert shown <= set(texts(confusion_figure(names, np.eye(5, dtype=int))))
        assert "$\\frac{$" in texts(runs_figure(bin_runs(data)))
    assert label("a" * 50 + "1") != label("a" * 50 + "2")


def test_the_confusion_figure_shows_counts_and_recall():
    assert {"30", "10", "7", "75.0%", "no rows", "no class"} <= set(
        texts(confusion_figure("abc", [[30, 10, 0, 0], [0, 1, 0, 7], [0] * 4]))
    )


def test_of_many_runs_the_flagged_ones_are_kept():
    binned = bin_runs(replace(CELLS, runs=Categories.of("run", np.arange(600) % 100)), flagged=[99])
    assert (binned["n_runs"], len(binned["runs"]), binned["runs"][-1]["flagged"]) == (100, 48, True)


@pytest.mark.parametrize("file_format", ["png", "svg", "pdf"])
def test_a_figure_gives_the_same_bytes_every_time(model, file_format):
    assert len({render(plot(model, kind="tuning"), file_format) for _ in range(2)}) == 1


@pytest.fixture
def files(model, tmp_path):
    model.save(tmp_path / "model.json")
    (tmp_path / "cells.csv").write_text(as_csv(CELLS))
    return tmp_path / "model.json", tmp_path / "cells.csv"


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("regions", "support vector"),
        ("confusion", "true class"),
        ("tuning", "5 folds of rows"),
        ("losses", "Logistic loss: "),
        ("runs", "rows of one run"),
    ],
)
def test_the_command_draws_each_kind(cli, files, tmp_path, kind, expected):
    assert cli("plot", *files, "--run", "run", "--kind", kind, "-o", tmp_path / "figure.svg").status == 0
    assert expected in (tmp_path / "figure.svg").read_text()


def test_the_command_names_mistakes(cli, files, tmp_path):
    for arguments, message in [
        ([*files, "-o", tmp_path / "figure.gif"], "must end in"),
        ([*files, "--axes", "x1,x9"], "'x9' is none of the features"),
        ([*files, "--axes", "x1"], "two different features"),
        ([files[0], "--kind", "confusion"], "needs data"),
        ([*files, "--kind", "runs"], "has no runs"),
    ]:
        outcome = cli("plot", "-o", tmp_path / "figure.png", *arguments)
        assert (outcome.status, message in outcome.err) == (2, True)
    assert not list(tmp_path.glob("figure.*"))


@pytest.mark.parametrize(("n_features", "n_classes"), [(400, 3), (4, 30)])
def test_the_regions_of_a_large_model_take_little_memory_and_do_not_depend_on_the_strips(
    monkeypatch, n_features, n_classes
):
    rng, codes = np.random.default_rng(0), np.arange(90) % n_classes
    x = rng.normal(rng.normal(size=(n_classes, n_features))[codes], 0.5)
    labels = Categories("class", tuple(range(n_classes)), codes)
    data = plainsvm.Dataset(tuple(f"x{j}" for j in range(n_features)), x, labels)
    model, found, peaks = plainsvm.train(data, advise=False), [], []
    for values in (1 << 30, 1 << 17):
        monkeypatch.setattr(binning, "STRIP_VALUES", values)
        tracemalloc.start()
        found.append(binning.bin_regions(model, data, side=120))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert found[0] == found[1] and peaks[1] < peaks[0] / 2
