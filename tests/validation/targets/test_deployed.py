"""`deployed` gives what the generated code gives, in the terms of the library's own prediction."""

import runpy

import numpy as np
import pytest

import plainsvm
from plainsvm.dataset import Categories
from plainsvm.model import Status
from plainsvm.prediction import runs
from plainsvm.validation.harness import deployed, runners
from support import random_rows
from support.kinds import KINDS

ROWS = np.vstack([random_rows(3), [[np.nan, 0, 0], [0, np.inf, 0], [0, 0, 1e300]]])


@pytest.mark.parametrize("arithmetic", ["float32", "float64", "fixed"])
def test_predict_is_the_generated_python_exactly(tmp_path, arithmetic):
    model = KINDS["loss and novelty"]
    program = plainsvm.generate(model, tmp_path, "cells", arithmetic)
    results = list(map(runpy.run_path(tmp_path / "cells.py")["predict"], ROWS[:-3].tolist()))
    given = deployed.predict(model, ROWS, arithmetic)
    assert given.labels == [result.label for result in results] + [None] * 3
    assert given.status.tolist() == [result.status for result in results] + [Status.INVALID_INPUT] * 3
    assert np.ldexp(given.scores[:-3], program.score_bits).tolist() == [result.scores for result in results]
    assert np.abs(given.probabilities[:-3].sum(axis=1) - 1).max() < 1e-3
    assert np.isnan(given.scores[-3:]).all()
    assert deployed.predict(model, ROWS[:0], arithmetic).scores.shape == (0, model.n_scores)


@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
@pytest.mark.parametrize("kind", ["sparse", "alarm", "alignment", "mixture"])
def test_runs_come_back_as_the_reference_gives_them(kind, arithmetic):
    model, labels = KINDS[kind], Categories.of("run", ["short", *np.resize(["a", "b", "c"], len(ROWS) - 1)])
    (given, results), (exact, expected) = (
        deployed.predict_runs(model, ROWS, labels, arithmetic),
        runs.predict_runs(model, ROWS, labels),
    )
    assert given.status.tolist() == exact.status.tolist()
    np.testing.assert_allclose(given.scores, exact.scores, atol=0.02)
    for result, reference in zip(results, expected, strict=True):
        assert (result.run, result.verdict, result.rejected) == (reference.run, reference.verdict, reference.rejected)
        assert result.counts.tolist() == np.bincount(given.class_index[result.rows] + 1, minlength=5)[1:].tolist()
        assert result.risk == (reference.risk and pytest.approx(reference.risk, rel=0.05))
        assert (result.correction is None) == (reference.correction is None)
        if result.correction:
            np.testing.assert_allclose(result.correction.gain, reference.correction.gain, atol=1e-3)
            np.testing.assert_allclose(result.correction.shift, reference.correction.shift, rtol=0.02)


def test_work_that_is_split_comes_back_in_order():
    model = KINDS["sparse"]
    module = deployed._compiled(model, "float32").module
    cases = runners.Cases(module, module.program.encode(ROWS), basics=True)
    whole = deployed._compiled(model, "float32").program.answer
    split = runners.in_parts(cases, cases.operations / 7, "", lambda part: whole(part).words.tobytes())
    assert split.words.tolist() == whole(cases).words.tolist()


def test_measure_counts_more_for_more_centres_and_for_software_floats():
    small, large = (deployed.measure(KINDS[kind]) for kind in ("smallest", "wide rbf"))
    assert small.flash < 1000 < 30 * 20 * 4 < large.flash
    assert small.worst < 200 < 30 * 20 * 3 < large.mean
    assert deployed.measure(KINDS["wide rbf"], target="cortex-m0plus").mean > 10 * large.mean
