"""The generated accumulator, alarm and alignment against their float64 reference."""

import numpy as np
import pytest

from plainsvm.codegen.backends.sources import render_sources
from plainsvm.codegen.build import build
from plainsvm.model import Status, Verdict
from plainsvm.prediction.alignment import MAX_ROWS
from plainsvm.prediction.runs import predict_runs
from support.random_models import varied_model, with_limits, with_runs


def predictor(program):
    names = {}
    exec(render_sources(program, "m")["m.py"], names)
    return names


def run_through(module, rows, aligns):
    run = module["run_begin"](rows) if aligns else module["run_begin"]()
    results = [module["run_add"](run, row) for row in rows]
    return run, results, module["run_finish"](run)


@pytest.mark.parametrize("arithmetic", ["float64", "float32", "fixed"])
@pytest.mark.parametrize("align", [False, True])
@pytest.mark.parametrize("seed", [0, 1, 4, 8, 12])
def test_a_run_gets_the_reference_counts_risk_and_verdict(seed, align, arithmetic):
    model, x = varied_model(seed)
    model = with_runs(model, seed, align)
    model = with_limits(model) if seed % 8 != 4 else model  # 0.1.0 had neither limits nor a mixture
    program = build(model, arithmetic)
    module = predictor(program)
    middle = x.mean(axis=0)
    for rows in (x[:120], np.rint((x[:120] - middle) * 1.6 + middle), x[:10]):
        rows = rows.copy()
        rows[3, -1] = np.nan
        prediction, (expected,) = predict_runs(model, rows)
        run, results, verdict = run_through(module, rows.tolist(), align)
        assert verdict == expected.verdict
        assert [result.status for result in results] == prediction.status.tolist()
        assert (run.counts, run.rejected) == (expected.counts.tolist(), expected.rejected)
        tolerance = {"float64": 1e-9, "float32": 1e-4, "fixed": 5e-3}[arithmetic]
        assert np.ldexp(run.risk, -program.probability_bits) == pytest.approx(expected.risk or 0, abs=tolerance)
        found = np.ldexp([run.value, run.limit], -program.probability_bits)
        assert found == pytest.approx([expected.finding.value, expected.finding.limit], abs=tolerance, rel=1e-6)
        assert run.subject == expected.finding.subject


def test_an_aligning_model_has_no_predict_and_gives_no_class_to_a_run_too_short_to_align():
    model, x = varied_model(0)
    program = build(with_runs(model, 0, align=True))
    assert "m_predict(" not in render_sources(program, "m")["m.h"]
    module = predictor(program)
    assert "predict" not in module
    _, results, verdict = run_through(module, x[:5].tolist(), aligns=True)
    assert {result.status for result in results} == {Status.NOT_ALIGNED}
    assert verdict == Verdict.TOO_FEW_ROWS


def test_the_counters_stop_and_say_so():
    model, x = varied_model(0)
    module = predictor(build(model))
    run = module["run_begin"]()
    run.rows = MAX_ROWS - 1
    module["run_add"](run, x[0])
    assert module["run_finish"](run) == Verdict.NO_VERDICT
    for row in x[:5]:
        module["run_add"](run, row)
    assert (run.rows, sum(run.counts) + run.rejected) == (MAX_ROWS + 1, 2)
    assert module["run_finish"](run) == Verdict.TOO_MANY_ROWS
