"""The Model's file, its features, and safe writing."""

import json
from typing import get_args

import numpy as np
import pytest

import plainsvm
from plainsvm.errors import InputError
from plainsvm.files import write_files
from plainsvm.model import KERNELS, KernelKind, Model, Scaling, describe_inputs, sorted_labels
from support import random_model
from support.random_models import varied_model, with_runs


@pytest.mark.parametrize("seed", range(12))
def test_a_stored_model_reads_back_exactly(tmp_path, seed):
    model = with_runs(varied_model(seed)[0], seed, align=seed % 2)
    model.save(tmp_path / "model.json")
    loaded = plainsvm.load(tmp_path / "model.json")
    assert loaded == model
    assert loaded.expansions[0].centres.tobytes() == model.expansions[0].centres.tobytes()


@pytest.mark.parametrize("classes", [(1, 2, 10), (-0.5, 1.0, 2.5), ("01", "1", "NA")])
def test_labels_keep_their_type(tmp_path, classes):
    random_model(0).replace(classes=classes).save(tmp_path / "model.json")
    assert repr(plainsvm.load(tmp_path / "model.json").classes) == repr(classes)


def test_numbers_sort_by_value():
    assert sorted_labels(["10", "9", "-1", "2.5"]) == ("-1", "2.5", "9", "10")
    assert sorted_labels(["10", "9", "b", "B"]) == ("10", "9", "B", "b")


def test_the_identifier_follows_the_predictions_and_not_the_provenance():
    model = random_model(0)
    assert model.replace(provenance={"note": 1}).identifier == model.identifier
    assert model.replace(intercepts=np.nextafter(model.intercepts, 9)).identifier != model.identifier


def test_a_new_field_changes_the_identifier_only_where_it_is_used():
    class Later(Model):
        later_field: int = 1

    model = random_model(0)
    assert Later(**dict(model)).identifier == model.identifier != Later(**dict(model), later_field=2).identifier


def test_every_kernel_is_in_the_table():
    assert tuple(KERNELS) == get_args(KernelKind)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda parts: parts["intercepts"].pop(), "expected 3 intercepts"),
        (lambda parts: parts["expansions"][0]["centres"][0].pop(), "expansions.0.centres"),
        (lambda parts: parts["inputs"][1].update(low=float("nan")), "inputs.1.low"),
        (lambda parts: parts.update(version=99), "format version 99"),
        (lambda parts: parts.update(version=1), "lacks the parts of format version 1"),
        (lambda parts: parts.pop("format"), "no plainsvm model"),
    ],
)
def test_a_damaged_file_gives_one_message_with_the_place(cli, tmp_path, damage, message):
    parts = json.loads(random_model(0).to_json())
    damage(parts)
    (tmp_path / "model.json").write_text(json.dumps(parts))
    outcome = cli("generate", tmp_path / "model.json", "-o", tmp_path / "out")
    assert (outcome.status, outcome.err.count("\n")) == (2, 1)
    assert message in outcome.err


def test_a_constant_column_gets_no_say_from_scaling():
    assert Scaling.fit(np.full((1000, 1), 0.1)) == Scaling(offsets=[0.1], scales=[0.0])


@pytest.mark.parametrize("draw", ["normal", "uniform", "lognormal", "standard_exponential"])
def test_new_rows_from_the_same_source_are_in_range(draw):
    rows = getattr(np.random.default_rng(0), draw)(size=(20_500, 1))
    (feature,) = describe_inputs(["x"], rows[:500])
    assert feature.low <= rows.min() and rows.max() <= feature.high


def test_a_failed_write_leaves_every_earlier_file_whole(tmp_path, monkeypatch):
    paths = [tmp_path / "a", tmp_path / "b"]
    write_files(dict.fromkeys(paths, "old"))
    room = [True, False]

    def fill_the_disk(_):
        if not room.pop(0):
            raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", fill_the_disk)
    with pytest.raises(InputError, match="No space left"):
        write_files(dict(zip(paths, ["first", "second"], strict=True)))
    assert {path: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys(paths, "old")
