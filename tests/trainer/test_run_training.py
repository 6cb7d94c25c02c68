"""Learning the alarm and the alignment, judged on simulated runs that training has not seen."""

from dataclasses import replace

import numpy as np
import pytest

import plainsvm
from plainsvm.dataset import Categories, Dataset
from plainsvm.errors import InputError
from plainsvm.model import Verdict
from plainsvm.prediction.runs import predict_runs, split_runs
from plainsvm.project.simulation import simulate
from plainsvm.trainer.runs.registration import register
from plainsvm.trainer.runs.settings import RunSettings

TRAINING = simulate(8, 800)
UNSEEN = [simulate(1, 800, first_run=number) for number in range(20, 26)]


def train(data=TRAINING, **settings):
    return plainsvm.train(data, plainsvm.Settings(cost=10, runs=RunSettings(**settings)), advise=False)


def score(model, run, x=None):
    prediction, (result,) = predict_runs(model, run.x if x is None else x)
    return np.mean(np.array(prediction.labels) == np.array(run.truth.values)[run.truth.codes]), result


def remixed(run, code, factor):
    members = np.flatnonzero(run.truth.codes == code)
    others = np.flatnonzero(run.truth.codes != code)
    return run.take(np.concatenate([others, np.resize(members, round(factor * len(members)))]))


def blobs(seed, n_runs, n_rows=300):
    """Three well separated classes in four features, of which one is far from zero and one constant."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(3, size=n_runs * n_rows)
    x = np.column_stack([8 * np.eye(3)[codes] + rng.normal(size=(len(codes), 3)) + [0, 0, 1e8], np.ones(len(codes))])
    runs = np.repeat(np.arange(n_runs), n_rows)
    return Dataset(tuple("abcd"), x, Categories.of("class", codes), Categories.of("run", runs))


def check_alarm(model):
    rng = np.random.default_rng(0)
    caught, false_alarms = [], []
    for run in UNSEEN:
        for _ in range(12):
            noise = rng.normal(size=run.x.shape) * rng.uniform(0, 7000)
            for x in (run.x * rng.uniform(0.7, 1.3, 2), run.x + rng.uniform(-9000, 9000, 2), run.x + noise):
                accuracy, result = score(model, run, x)
                caught += [not result.reliable] * int(accuracy < 0.85)
        false_alarms += [not score(model, remixed(run, c, f))[1].reliable for c in range(5) for f in (3, 1 / 3)]
    assert len(caught) > 30
    assert np.mean(caught) >= 0.95
    assert np.mean(false_alarms) <= 0.1


@pytest.fixture(scope="module")
def plain():
    return train()


@pytest.fixture(scope="module")
def aligning():
    return train(align=True)


def test_the_alarm_rings_for_faults_and_not_for_mixes(plain):
    check_alarm(plain)
    assert score(plain, UNSEEN[0].take(np.arange(30)))[1].verdict == Verdict.TOO_FEW_ROWS


def test_the_classifier_is_the_same_with_and_without_the_alarm(plain):
    assert train(alarm=False).identifier == plain.classifier.identifier
    assert train() == plain


def test_alignment_undoes_gain_and_offset(plain, aligning):
    for run in UNSEEN:
        drifted = run.x * [1.15, 0.88] + [1500, -800]
        accuracy, result = score(aligning, run, drifted)
        assert score(plain, run, drifted)[0] < 0.9
        assert accuracy > score(plain, run)[0] - 0.02
        usual_gain = score(aligning, run)[1].correction.gain
        assert result.correction.gain * [1.15, 0.88] == pytest.approx(usual_gain, abs=0.04)
    assert all(feature.whole for feature in aligning.inputs)


def test_alignment_leaves_the_mix_alone(aligning):
    for run in UNSEEN[:3]:
        for code, factor in [(code, factor) for code in range(5) for factor in (3, 1 / 3)]:
            changed = remixed(run, code, factor)
            result = score(aligning, changed)[1]
            assert np.abs(result.counts - np.bincount(changed.truth.codes, minlength=5)).max() < 0.04 * len(changed)


def test_a_large_correction_makes_the_run_unreliable(aligning):
    assert score(aligning, UNSEEN[0])[1].reliable
    assert score(aligning, UNSEEN[0], UNSEEN[0].x * [1.6, 1])[1].verdict == Verdict.CORRECTION_TOO_LARGE


def test_compaction_keeps_both_valid(plain, aligning):
    check_alarm(plainsvm.compact(plain, TRAINING, vectors=6))
    small = plainsvm.compact(aligning, TRAINING, vectors=6)
    assert small.alignment == aligning.alignment
    accuracy, result = score(small, UNSEEN[0], UNSEEN[0].x * [1.08, 0.95])
    assert accuracy > 0.95 and result.reliable
    with pytest.raises(InputError, match="calibrated again"):
        plainsvm.compact(plain, replace(TRAINING, runs=None), vectors=6)


def test_a_stricter_accuracy_gives_a_keener_alarm(plain):
    strict = train(bad_below=0.94)
    drifted = [run.x * [0.92, 0.96] for run in UNSEEN]
    risks = [[score(model, UNSEEN[0], x)[1].risk for x in drifted] for model in (plain, strict)]
    assert np.mean(risks[1]) > 1.2 * np.mean(risks[0])


def test_a_run_labelled_bad_rings_and_is_not_learned():
    x = TRAINING.x.copy()
    last = TRAINING.runs.codes == 7
    x[last] += [2500, 0]  # too little to harm the accuracy
    data = replace(TRAINING, x=x)
    model = train(data, bad_runs=(8,))
    assert score(train(data), data.take(last))[1].reliable
    assert not score(model, data.take(last))[1].reliable
    assert model.classifier.identifier == train(data.take(~last), alarm=False).identifier


def test_too_few_runs_give_no_verdict_but_can_align(caplog):
    model = train(blobs(0, 1, 600), align=True)
    assert "too few runs" in caplog.text
    run = blobs(1, 1)
    accuracy, result = score(model, run, run.x + np.array([3, -3, 2, 0]))
    assert (accuracy, result.reliable) == (1, None)
    assert result.correction.apply(run.x + np.array([3, -3, 2, 0])) == pytest.approx(run.x, abs=1)


def test_well_separated_classes_and_a_class_of_one_run_still_give_an_alarm():
    data = blobs(0, 6)
    model = train(data.take((data.truth.codes < 2) | (data.runs.codes == 0)))
    run = blobs(1, 1)
    run = run.take(run.truth.codes < 2)
    assert score(model, run)[1].reliable
    accuracy, result = score(model, run, run.x + np.array([5, -4, 0, 0]))
    assert accuracy < 0.85 and not result.reliable


def test_registration_recovers_known_drift_whatever_the_mix():
    rng = np.random.default_rng(0)
    codes = np.concatenate([rng.choice(3, 3000, p=p) for p in ([0.8, 0.1, 0.1], [0.1, 0.1, 0.8])])
    z = np.array([[-1.0], [0.0], [1.5]])[codes] + rng.normal(0, 0.1, (6000, 1))
    z[3000:] = 1.2 * z[3000:] + 0.3
    found = register(z, codes, list(split_runs(Categories.of("run", np.arange(6000) // 3000), 6000).values()))
    assert found.gains[0] / found.gains[1] == pytest.approx([1.2], abs=0.01)
    assert (found.offsets[0] - found.offsets[1]) / found.gains[1] == pytest.approx([0.3], abs=0.02)


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (TRAINING, {"bad_below": 85}, "between 0 and 1"),
        (TRAINING, {"min_rows": 0}, "least number of rows"),
        (TRAINING, {"bad_runs": ("99",)}, "run '99'"),
        (TRAINING, {"bad_runs": ("1",), "good_runs": ("1",)}, "both good and bad"),
        (TRAINING, {"bad_runs": tuple("12345678")}, "every run"),
        (replace(TRAINING, runs=None), {"bad_below": 0.8}, "needs a run column"),
        (blobs(0, 20, 4), {"align": True}, "a run of at least 10 rows"),
    ],
)
def test_bad_settings_are_refused(data, settings, message):
    with pytest.raises(InputError, match=message):
        train(data, **settings)
