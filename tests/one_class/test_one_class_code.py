"""A loud value is an anomaly and NaN is invalid: in the model, the C and the Python, for rows, windows and streams."""

import runpy

import numpy as np
import pytest

import plainsvm
from plainsvm import Settings
from plainsvm.model import Status
from support.normal_data import dataset, hum, machine_rows

LOUD = [1e7, -1e7 - 0.5, 2.0**31, -(2.0**31), 3.2e38, 1e39, -1.7e308]
INVALID = [np.nan, np.inf, -np.inf]


@pytest.fixture(scope="module", params=["rows", "windows"])
def case(request):
    """A model, normal rows, and the same with one value just beyond its range, loud or invalid."""
    if request.param == "rows":
        model = plainsvm.train(dataset(machine_rows(300)), Settings(one_class=True))
        normal, places = machine_rows(40, seed=1), range(4)
    else:
        model = plainsvm.train(dataset(hum(2400)), Settings(one_class=True, window=16))
        normal, places = hum(40 * 16, seed=1).reshape(40, 32), (0, 1, 14, 31)

    def changed(values):
        return np.array([np.where(np.arange(model.row_length) == j, v, normal[0]) for j in places for v in values(j)])

    loud = changed(lambda j: [*LOUD, *np.nextafter(model.ranges[:, j], [-np.inf, np.inf])])
    both = np.where(np.arange(model.row_length) == 2, np.nan, loud[0])
    return model, normal, loud, np.vstack([changed(lambda _: INVALID), both])


@pytest.mark.parametrize("arithmetic", [None, "float64", "float32", "fixed"])
def test_the_model_and_the_c(case, arithmetic):
    model, normal, loud, invalid = case
    found = plainsvm.predict(model, np.vstack([loud, invalid, normal]), arithmetic)
    assert found.labels[: len(loud)] == ["anomaly"] * len(loud) and (found.scores[: len(loud)] == 1).all()
    assert (found.status[len(loud) : -len(normal)] == Status.INVALID_INPUT).all()
    assert found.labels[-len(normal) :].count("normal") >= 37


@pytest.mark.parametrize("arithmetic", ["float64", "float32", "fixed"])
def test_the_python(case, arithmetic, tmp_path):
    model, normal, loud, invalid = case
    plainsvm.generate(model, tmp_path, name="m", arithmetic=arithmetic)
    code = runpy.run_path(str(tmp_path / "m.py"))
    for row in loud.tolist():
        result = code["predict"](row)
        assert result.label == "anomaly" and code["is_certain"](row, result)
    for row in invalid.tolist():
        with pytest.raises(ValueError, match="no finite number"):
            code["predict"](row)
    scores = np.ldexp([code["predict"](row).scores for row in normal.tolist()], -code.get("SCORE_FRACTION_BITS", 0))
    assert np.abs(scores - plainsvm.predict(model, normal).scores).max() <= code["ERROR_BOUND"] + 1e-13 < 0.05
    if model.window:
        samples, stream = hum(160, seed=2), code["stream_begin"]()
        samples[[40, 100, 103], 0] = 1e300, np.nan, -1e12
        streamed = [result.label for sample in samples.tolist() if (result := code["stream_add"](stream, sample))]
        assert streamed == plainsvm.predict(model, samples).labels
        assert streamed[4:7] == ["anomaly", "anomaly", "normal"] and streamed[11:14] == [None, None, "normal"]
