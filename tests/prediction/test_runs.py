"""The float64 reference for whole runs, against sums that are worked out by hand."""

from dataclasses import astuple

import numpy as np
import pytest

from plainsvm.dataset import Categories, Dataset
from plainsvm.errors import InputError
from plainsvm.model import (
    Alarm,
    Alignment,
    AlignmentPass,
    Expansion,
    Input,
    Kernel,
    Mixture,
    Model,
    Status,
    Verdict,
    load,
)
from plainsvm.prediction.alarm import Finding, leads
from plainsvm.prediction.reasons import REASONS
from plainsvm.prediction.rows import predict_rows
from plainsvm.prediction.runs import aligned, predict_runs
from support import random_model, random_rows, unscaled

ALARM = Alarm(
    min_rows=8,
    max_rejected=0.25,
    margin=1.0,
    centres=[[-4.0], [4.0]],
    scales=[[1.0], [1.0]],
    usual_inside=[0.0, 0.0],
    usual_spread=[1.0, 1.0],
    inside_weights=[9.0, 9.0],
    shift_weights=[[1.0], [1.0]],
    spread_weights=[0.9, 0.9],
)
SIGN = Model(
    inputs=(Input(name="x", low=-100, high=100, usual=(-5, 5)),),
    classes=("left", "right"),
    transform=unscaled(1),
    intercepts=[0.0],
    expansions=(Expansion(kernel=Kernel(kind="linear"), centres=[[-1.0]], coefficients=[[1.0]]),),
    alarm=ALARM,
)
# With both anchors equally full, a shift reads 64/65 of its size; this step moves the rows back by all of it.
RECENTRE = AlignmentPass(gain=np.zeros((1, 5)), offset=[[0, -65 / 128, -65 / 128, 0, 0]])
ALIGNING = SIGN.replace(
    alignment=Alignment(origins=[0.0], scales=[1.0], anchors=[[-4.0], [4.0]], steps=(RECENTRE,), min_rows=4),
    alarm=ALARM.replace(correction_limits=[[0.1, 1.5]]),
)
USUAL = [-5, -3, 3, 5] * 2


def column(values):
    return np.array(values, dtype=float)[:, None]


def result_of(model, values):
    return predict_runs(model, column(values))[1][0]


@pytest.mark.parametrize(
    ("values", "verdict", "risk"),
    [
        (USUAL, Verdict.RELIABLE, 0),
        ([-5, -3] * 20, Verdict.RELIABLE, 0),
        (USUAL[:7], Verdict.TOO_FEW_ROWS, None),
        ([], Verdict.TOO_FEW_ROWS, None),
        ([*USUAL[:6], np.nan, 101], Verdict.RELIABLE, 0),
        ([*USUAL[:5], np.nan, np.inf, 101], Verdict.REJECTED_ROWS, None),
        (np.add(USUAL, 1), Verdict.DISPLACED_CENTRES, 2 * 4 / 4.5),
        ([-6, -2, 2, 6] * 2, Verdict.WIDE_SPREAD, 2 * 0.9 * 4 / 4.5),
        ([-5, -3, -5, -3, 4, 4, 0.5, 50], Verdict.INSIDE_MARGIN, (9 + 0.9 * 2) / 4.5),
    ],
)
def test_verdict_and_risk(values, verdict, risk):
    result = result_of(SIGN, values)
    assert (result.verdict, result.risk) == (verdict, pytest.approx(risk))
    assert result.reliable is (verdict == Verdict.RELIABLE)
    assert result.counts.sum() + result.rejected == len(values)


LIMITED = SIGN.replace(alarm=ALARM.replace(channel_limits=[[1.2, 0.5, 2.5]], share_limits=[[0.2, 0.6], [0.1, 1.0]]))
CLEAR = LIMITED.replace(alarm=LIMITED.alarm.replace(clear_shares=[1, 0]))
BINNED = SIGN.replace(alarm=ALARM.replace(pile_limits=[[0.25, 0.1]]))
SMOOTH = np.arange(3, 5, 1 / 32).tolist()


@pytest.mark.parametrize(
    ("model", "values", "finding", "reason"),
    [
        (LIMITED, USUAL * 5, (Verdict.RELIABLE,), "no signal is unusual"),
        (LIMITED, USUAL[:7], (Verdict.TOO_FEW_ROWS, -1, 7, 8), "too few rows: 7, below the limit of 8"),
        (LIMITED, [*USUAL[:5], 101, 101, 101], (Verdict.REJECTED_ROWS, -1, 3, 2), "class: 3, above the limit of 2"),
        (LIMITED, [-4, 4] * 4, (Verdict.UNUSUAL_SPREAD, 0, 0, 0.5), "'x' spreads by 0.00 standard deviations, below"),
        (LIMITED, [-2, 6] * 4, (Verdict.SHIFTED_CHANNEL, 0, 2, 1.2), "'x' by 2.00 standard deviations, above the"),
        (
            LIMITED,
            [3, 5] * 10,
            (Verdict.UNUSUAL_SHARE, 0, 0, 0.2 - 1 / 20),
            "'left' is 0.00%, below the limit of 15.00%",
        ),
        (
            LIMITED,
            [-5, -3] * 9 + [3, 5],
            (Verdict.UNUSUAL_SHARE, 0, 0.9, 0.6 + 3 / 20),
            "90.00%, above the limit of 75",
        ),
        (
            CLEAR,
            [3, 5] * 7 + [-0.1] * 5 + [-4],
            (Verdict.UNUSUAL_SHARE, 0, 1 / 20, 0.2 - 1 / 20),
            "'left' is 5.00% outside the margin, below the limit of 15.00%",
        ),
        (BINNED, SMOOTH + [-v for v in SMOOTH], (Verdict.RELIABLE,), "no signal is unusual"),
        (
            BINNED,
            SMOOTH + [-4.1] * 36,
            (Verdict.PILED_VALUES, 0, (8 + 36) / 100 - 1 / 8, 0.1 + 5 / 100),
            "piled on one value: 'x' in 32% of the rows, above the limit of 15%",
        ),
        (SIGN, [-5, -3, 1, 7] * 2, (Verdict.WIDE_SPREAD, 1, 1.6, 1), "in class 'right'; the risk is 1.60, above"),
        (ALIGNING, np.add(USUAL, 2), (Verdict.CORRECTION_TOO_LARGE, 0, -2, -1.5, True), "offset of 'x' is -2.00"),
    ],
)
def test_a_reason_names_the_channel_or_class_its_value_and_its_limit(model, values, finding, reason):
    result = result_of(model, values)
    assert astuple(result.finding) == pytest.approx(astuple(Finding(*finding)))
    assert reason in result.reason


def test_the_mixture_finds_each_parts_share_place_and_width_and_draws_rows_to_their_anchors():
    rng, still = np.random.default_rng(0), RECENTRE.replace(offset=np.zeros((1, 5)))
    mixture = Mixture(axes=[[1.0]], shares=[0.5, 0.5], centres=[[-4], [4]], covariances=[[1], [1]], rounds=5, pull=0.5)
    model = ALIGNING.replace(alignment=ALIGNING.alignment.replace(steps=(still,), mixture=mixture))
    correction = result_of(model, np.r_[rng.normal(-3, 1.5, 9000), rng.normal(5, 0.3, 1000)]).correction
    assert correction.parts.shifts.ravel() == pytest.approx([0.9 / (0.9 + 1 / 32), 0.1 / (0.1 + 1 / 32)], abs=0.05)
    assert correction.parts.variances[0] == pytest.approx(1.5**2, abs=0.1)
    # The wide part now reaches beyond the middle, so a row at 1 is drawn left, halfway to -4.
    assert correction.apply(column([1, 5])).ravel() == pytest.approx([-1.5, 4.5], abs=0.01)


def test_without_an_alarm_there_are_counts_and_no_verdict():
    result = result_of(SIGN.classifier, [-1, 2, 3, np.nan])
    assert (result.counts.tolist(), result.rejected, result.reliable) == ([1, 2], 1, None)
    assert set(REASONS) == set(Verdict)


@pytest.mark.parametrize("model", [SIGN, SIGN.classifier, ALIGNING])
def test_a_run_that_would_overflow_the_counters_is_unreliable(model, monkeypatch):
    for module in ("alarm", "alignment", "runs"):
        monkeypatch.setattr(f"plainsvm.prediction.{module}.MAX_ROWS", 8)
    assert result_of(model, USUAL).verdict != Verdict.TOO_MANY_ROWS
    assert result_of(model, [*USUAL, 4]).verdict == Verdict.TOO_MANY_ROWS


def test_interleaved_runs_are_each_aligned_by_themselves():
    x = np.column_stack([np.add(USUAL, 1.25), np.add(USUAL, -2)]).reshape(-1, 1)
    names = Categories.of("run", ["b", "a"] * 8)
    prediction, (a, b) = predict_runs(ALIGNING, x, names)
    assert (a.run, a.verdict, a.correction.offset) == ("a", Verdict.CORRECTION_TOO_LARGE, pytest.approx([2]))
    assert (b.run, b.verdict, b.correction.offset) == ("b", Verdict.RELIABLE, pytest.approx([-1.25]))
    assert prediction.scores[:, 0] == pytest.approx(-np.repeat(USUAL, 2))
    assert aligned(ALIGNING, Dataset(("x",), x, runs=names)).x[:, 0] == pytest.approx(np.repeat(USUAL, 2))


def test_invalid_rows_neither_steer_the_correction_nor_become_valid():
    prediction, (result,) = predict_runs(ALIGNING, column([*np.add(USUAL, 1), 100.5, np.nan]))
    assert result.correction.offset == pytest.approx([-1])
    assert prediction.status[-2:].tolist() == [Status.INVALID_INPUT] * 2


def test_uncorrected_rows_get_no_class():
    prediction, (result,) = predict_runs(ALIGNING, column([-4, 4, 4, np.nan]))
    assert prediction.status.tolist() == [Status.NOT_ALIGNED] * 3 + [Status.INVALID_INPUT]
    assert (prediction.labels, result.reliable) == ([None] * 4, False)
    with pytest.raises(InputError, match="aligns each run"):
        predict_rows(ALIGNING, column(USUAL))


@pytest.mark.parametrize("rule", ["votes", "highest"])
def test_lead_is_the_least_advantage_over_a_rival(rule):
    model = random_model(1, rule=rule, n_classes=4)
    prediction = predict_rows(model, random_rows(1))
    for lead, scores, own in zip(leads(model, prediction), prediction.scores, prediction.class_index, strict=True):
        advantage = scores[:, None] - scores
        if rule == "votes":
            advantage = np.zeros((4, 4))
            advantage[np.triu_indices(4, 1)] = scores
            advantage -= advantage.T
        assert lead == np.delete(advantage[own], own).min()


def test_scores_that_are_too_many_to_keep_give_the_same_risk(monkeypatch):
    values = np.random.default_rng(0).normal(0, 3, 50)
    risk = result_of(SIGN, values).risk
    monkeypatch.setattr("plainsvm.prediction.alarm.MOST_SCORES_KEPT", 7)
    assert result_of(SIGN, values).risk == risk


def test_alarm_and_alignment_are_stored_and_checked(tmp_path):
    ALIGNING.save(tmp_path / "model.json")
    assert load(tmp_path / "model.json") == ALIGNING
    assert len({ALIGNING.identifier, SIGN.identifier, SIGN.classifier.identifier}) == 3
    with pytest.raises(ValueError, match="correction limits"):
        ALIGNING.replace(alignment=None)
    with pytest.raises(ValueError, match="each class and feature"):
        random_model(0).replace(alarm=ALARM)
    with pytest.raises(ValueError, match="a weight for each signal"):
        ALIGNING.alignment.replace(anchors=[[0.0]])
