"""Models that earlier releases stored open whole, keep their identifier and predict what they did."""

import json
from pathlib import Path

import numpy as np
import pytest

import plainsvm

MODELS = sorted(Path(__file__).parent.glob("*/models/*.json"))


def numbers(parts):
    if isinstance(parts, dict | list):
        return [n for part in (parts.values() if isinstance(parts, dict) else parts) for n in numbers(part)]
    return [parts] if isinstance(parts, float) else []


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parents[1].name} {path.stem}")
def test_a_released_model_is_what_it_was(path, tmp_path):
    expected = json.loads((path.parents[1] / "predictions.json").read_text())[path.stem]
    plainsvm.load(path).save(tmp_path / "again.json")
    model, stored = plainsvm.load(tmp_path / "again.json"), json.loads(path.read_text())
    assert model.identifier == plainsvm.load(path).identifier == expected["identifier"]
    assert model.provenance == stored["provenance"]
    assert set(numbers(stored)) <= set(numbers(json.loads(model.to_json())))

    data = plainsvm.read_data(path.parents[1] / ("samples.csv" if model.window else "rows.csv"), model, run="run")
    prediction, runs = plainsvm.predict_runs(model, data)
    assert "".join(map(str, prediction.status)) == expected["status"]
    assert "".join(label or "-" for label in prediction.labels) == expected["classes"]
    np.testing.assert_allclose(prediction.scores[::50], expected["scores"], atol=1e-9)
    if expected["probabilities"]:
        np.testing.assert_allclose(prediction.probabilities[::50], expected["probabilities"], atol=1e-9)
    assert [run.verdict.name for run in runs] == expected["verdicts"]
    assert [run.risk for run in runs] == pytest.approx(expected["risks"])
