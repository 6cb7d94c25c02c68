"""Limits of agreement, paired changes, repeatability and single channels, against simulations of known truth."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest

import plainsvm
from plainsvm.dataset import Categories
from plainsvm.model import Verdict
from plainsvm.prediction.alarm import Finding
from plainsvm.project.simulation import simulate
from plainsvm.validation.metrics.paired import paired_figures
from plainsvm.validation.metrics.repeatability import resample
from plainsvm.validation.metrics.robustness import sweep, sweep_channels
from plainsvm.validation.metrics.statistics import bland_altman
from support import random_model, random_rows


def test_the_interval_of_a_limit_of_agreement_covers_the_true_limit():
    rng, x = np.random.default_rng(0), np.linspace(0.1, 0.5, 8)
    found = [bland_altman(x, x + rng.normal(0.01, 0.002, 8)) for _ in range(1000)]
    for side, truth in enumerate((0.01 - 1.96 * 0.002, 0.01 + 1.96 * 0.002)):
        assert 0.93 < np.mean([f.limit_intervals[side][0] < truth < f.limit_intervals[side][1] for f in found]) < 0.97
    assert np.mean([f.trend is not None for f in found]) < 0.15


def test_limits_widen_where_errors_grow_with_the_fraction():
    x = np.linspace(0.01, 0.5, 2000)
    trend = bland_altman(x, x * (1 + np.random.default_rng(0).normal(0, 0.02, 2000))).trend
    assert trend.upper[1] == pytest.approx(1.96 * 0.02 * 0.5, rel=0.1) and trend.upper[0] < 0.002


@pytest.mark.parametrize("n_runs", [1, 4, 14])
def test_a_paired_interval_covers_the_true_change_and_is_narrow(n_runs):
    """Both models err on a fifth of the rows. The later one also errs on 2% of the rest, which varies by run."""
    rng, run, covered, widths = np.random.default_rng(0), np.repeat(np.arange(n_runs), 500), [], []
    truth = np.zeros(len(run), dtype=np.int64)
    for _ in range(300):
        before = (rng.random(len(run)) < 0.2).astype(np.int64)
        rates = rng.uniform(0, 0.04, n_runs) if n_runs > 1 else np.array([0.02])
        after = before | (rng.random(len(run)) < rates[run])
        low, high = paired_figures(truth, (before, after), ["a", "b"], run)[0].interval
        covered.append(low < -0.02 * 0.8 < high)
        widths.append(high - low)
    unpaired = 2 * 1.96 * np.sqrt(2 * 0.16 / 500)
    assert np.mean(covered) > 0.92 and np.median(widths) < unpaired / 2


@pytest.fixture(scope="module")
def cells():
    return plainsvm.train(simulate(5, 200)), simulate(2, 500, first_run=6)


def test_resampling_finds_just_the_counting_error_unless_the_code_adds_to_it(cells):
    model, data = cells
    predict, rng = partial(plainsvm.predict_runs, model), np.random.default_rng(0)

    def unsteady(rows):
        prediction, results = predict(rows)
        moved = np.array([1, 0, -1, 0, 0])
        return prediction, [replace(result, counts=result.counts + rng.choice([-25, 25]) * moved) for result in results]

    for run in resample(model, data, predict(data), predict, 0).runs:
        assert run.scatter == pytest.approx(run.counting)
    for run in resample(model, data, predict(data), unsteady, 0).runs:
        assert run.scatter[0] == pytest.approx(np.hypot(run.counting[0], 5), rel=0.25) and run.ratios[1] == 1


def test_a_flagged_run_that_a_disturbance_mends_is_no_shift(cells):
    model, data = cells
    dimmed = replace(data, x=np.rint(data.x * np.where(data.runs.codes, 1, 0.85)[:, None]))

    def predict(rows):
        """The dimmed run is flagged until its second channel is brighter, and the other always."""
        prediction, (dim, sound) = plainsvm.predict_runs(model, rows)
        mended = rows.x[dim.rows, 1].mean() > 1.05 * dimmed.x[dim.rows, 1].mean()
        verdict = Verdict.RELIABLE if mended else Verdict.SHIFTED_CHANNEL
        return prediction, [
            replace(dim, finding=Finding(verdict)),
            replace(sound, finding=Finding(Verdict.WIDE_SPREAD)),
        ]

    steps = sweep_channels(model, dimmed, predict, 0).steps
    assert min(step.flagged for step in steps) == 0.5 and {step.shift for step in steps} == {None}
    as_in_earlier_packs = sweep_channels(model, dimmed, predict, 0, as_in_0_2=True).steps
    assert any(step.shift for step in as_in_earlier_packs)


def test_a_huge_model_is_swept_over_fewer_rows_than_in_earlier_packs():
    model, rows = random_model(0, n_features=2000, n_classes=2, n_centres=1500), random_rows(0, 2000, 120)
    data = plainsvm.Dataset(model.feature_names, rows, Categories.of("class", ["A", "B"] * 60))
    quick = model.replace(expansions=random_model(0, n_features=2000, n_classes=2, n_centres=1).expansions)
    answer = cache(lambda n_rows: plainsvm.predict_runs(quick, rows[:n_rows]))
    for measure in (sweep, sweep_channels):
        now, earlier = (measure(model, data, lambda part: answer(len(part)), 0, old) for old in (False, True))
        assert (now.rows, earlier.rows) == (100, 120)


def test_each_channel_is_disturbed_alone(cells):
    model, data = cells
    model = model.replace(alarm=None)
    steps = sweep_channels(model, data, partial(plainsvm.predict_runs, model), 0).steps
    assert [step.channel for step in steps] == ["x1"] * 6 + ["x2"] * 6
    (step,) = (s for s in steps if (s.channel, s.disturbance, s.amount) == ("x2", "gain", 0.9))
    dimmed = replace(data, x=np.rint(data.x * [1, 0.9]))
    shifts = plainsvm.count(model, dimmed).percentages - plainsvm.count(model, data).percentages
    assert step.accuracy == plainsvm.evaluate(model, dimmed).accuracy
    assert 100 * abs(step.shift) == pytest.approx(np.abs(shifts).max())
