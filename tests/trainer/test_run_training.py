"""Learning the alarm and the alignment, judged on simulated runs that training has not seen."""

from dataclasses import replace

import numpy as np
import pytest

import plainsvm
from plainsvm.codegen.build import build
from plainsvm.dataset import Categories, Dataset
from plainsvm.errors import InputError
from plainsvm.model import Mixture, Verdict
from plainsvm.prediction.mixture import fit_to_run, part_memberships
from plainsvm.prediction.runs import predict_runs, split_runs
from plainsvm.project.simulation import simulate
from plainsvm.trainer.runs.readout import fit_readout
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
    assert score(aligning, UNSEEN[0], UNSEEN[0].x * [1.6, 1])[0] > 0.95  # undone, and so within the learned limits
    assert score(aligning, UNSEEN[0], UNSEEN[0].x * [2.2, 1])[1].verdict == Verdict.CORRECTION_TOO_LARGE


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
    drifted = [run.x * [1 - size, 1 - size / 2] for run in UNSEEN for size in (0.06, 0.08, 0.1, 0.12, 0.14)]
    flagged = [sum(not score(model, UNSEEN[0], x)[1].reliable for x in drifted) for model in (plain, strict)]
    assert flagged[1] > 1.2 * flagged[0]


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
    assert result.correction.aligned(run.x + np.array([3, -3, 2, 0])) == pytest.approx(run.x, abs=1)


def test_well_separated_classes_and_a_class_of_one_run_still_give_an_alarm():
    data = blobs(0, 6)
    model = train(data.take((data.truth.codes < 2) | (data.runs.codes == 0)))
    run = blobs(1, 1)
    run = run.take(run.truth.codes < 2)
    assert score(model, run)[1].reliable
    accuracy, result = score(model, run, run.x + np.array([5, -4, 0, 0]))
    assert accuracy < 0.85 and not result.reliable


def spoil(x, kind):
    """Faults of the first channel that training does not simulate."""
    v = x[:, 0]
    if kind == "swapped":
        return x[:, ::-1]
    changed = {"dead": v * 0 + 20000, "saturated": np.minimum(v, 14000), "inverted": v.min() + v.max() - v}[kind]
    return np.column_stack([changed, x[:, 1]])


@pytest.mark.parametrize("kind", ["dead", "saturated", "inverted", "swapped"])
def test_faults_that_were_never_simulated_ring(kind, plain, aligning):
    for model in (plain, aligning):
        outcomes = [score(model, run, spoil(run.x, kind)) for run in UNSEEN]
        assert any(accuracy < 0.85 for accuracy, _ in outcomes)
        assert not any(result.reliable for accuracy, result in outcomes if accuracy < 0.85)


def test_a_channel_that_is_stuck_in_a_part_of_the_rows_is_named_whatever_its_value(plain, aligning):
    run = UNSEEN[0]
    stuck = np.arange(len(run)) % 4 == 0
    for model in (plain, aligning):
        for value in np.quantile(run.x[:, 1], [0.6, 0.75]):
            result = score(model, run, np.where(stuck[:, None] & [False, True], value, run.x))[1]
            assert (result.verdict, result.finding.subject) == (Verdict.PILED_VALUES, 1)


def test_features_of_few_values_pile_up_in_no_good_run():
    def coarse(data):
        rng = np.random.default_rng(len(data))
        flag, floored = rng.random(len(data)) < 0.3, np.maximum(rng.normal(size=len(data)), 0)
        return replace(data, x=np.column_stack([np.rint(data.x[:, :2] * 2), flag, floored]))

    model, test = train(coarse(blobs(0, 6))), coarse(blobs(1, 6))
    assert Verdict.PILED_VALUES not in [run.verdict for run in predict_runs(model, test.x, test.runs)[1]]


def test_a_class_that_vanishes_or_multiplies_tenfold_is_named(plain, aligning):
    for model in (plain, aligning):
        for label, factor, side in (("A", 0, "below"), ("D", 12, "above")):
            result = score(model, remixed(TRAINING.take(TRAINING.runs.codes < 3), model.classes.index(label), factor))[
                1
            ]
            assert result.verdict == Verdict.UNUSUAL_SHARE
            assert f"class '{label}' is" in result.reason and side in result.reason


def test_the_mixture_follows_a_class_that_is_wider_in_one_run():
    def runs(seed, widths):
        rng, codes = np.random.default_rng(seed), np.resize([0, 0, 0, 1], 800 * len(widths))
        spread = np.where(codes, 1.0, np.repeat(widths, 800))
        x = (rng.normal(size=(len(codes), 2)) * spread[:, None] + codes[:, None] * [3, 0]) @ [[1, 0.5], [0, 1]]
        return Dataset(("a", "b"), x, Categories.of("class", codes), Categories.of("run", np.arange(len(x)) // 800))

    model, test = train(runs(0, [0.3, 0.6, 0.9, 0.5]), align=True, alarm=False), runs(1, [0.3, 1.0])
    widths = [result.correction.parts.variances[0].prod() for result in predict_runs(model, test.x, test.runs)[1]]
    assert widths[1] > 3 * widths[0]
    assert np.mean(plainsvm.predict(model, test).class_index == test.truth.codes) > 0.96


def test_the_readout_moves_a_border_to_where_the_labels_put_it():
    def run(centre):
        """One cloud, cut 1.5 above its centre. Fitted Gaussians put the border elsewhere."""
        x = rng.normal(size=(2000, 2))
        return x + np.array([centre, 0]), (x[:, 0] > 1.5).astype(np.int64)

    def errors(mixture):
        return np.mean([part_memberships(mixture, fit_to_run(mixture, u), u).argmax(axis=0) != y for u, y in unseen])

    rng, covariances = np.random.default_rng(0), [[0.8, 0, 0, 1], [0.4, 0, 0, 1]]
    plain = Mixture(
        axes=np.eye(2), shares=[0.7, 0.3], centres=[[-0.1, 0], [1.9, 0]], covariances=covariances, rounds=3, pull=0.5
    )
    training, unseen = [run(centre) for centre in (-0.3, 0, 0.3)], [run(centre) for centre in (-0.2, 0.2)]
    assert errors(plain.replace(readout=fit_readout(plain, np.arange(2), training, rng))) < errors(plain) / 3


def test_classes_that_a_few_gaussians_cannot_describe_get_no_mixture():
    x = np.random.default_rng(0).uniform(0, 4, (1500, 2))
    labels, runs = np.floor(x).sum(axis=1).astype(int) % 2, np.arange(1500) % 3
    data = Dataset(("a", "b"), x, Categories.of("class", labels), Categories.of("run", runs))
    assert train(data, align=True, alarm=False).alignment.mixture is None


def test_a_long_tail_is_left_unaligned_and_the_pull_makes_none(aligning, caplog):
    assert not aligning.transform.steps
    rng, codes = np.random.default_rng(0), np.arange(900) % 3
    x = np.column_stack([np.exp(5 * codes + rng.normal(size=900)), np.exp(rng.normal(codes, 0.3))])
    data = Dataset(("tail", "mild"), x, Categories.of("class", codes), Categories.of("run", np.arange(900) // 300))
    settings = plainsvm.Settings(transforms={"*": "log"}, runs=RunSettings(align=True, alarm=False))
    prediction, runs = plainsvm.predict_runs(plainsvm.train(data, settings, advise=False), data)
    assert "leaves 'tail' as measured" in caplog.text
    assert runs[0].correction.gain[0] == 1 != runs[0].correction.gain[1]
    assert np.mean(prediction.class_index == codes) > 0.98


def test_the_alignments_tables_grow_by_at_most_500_bytes_a_feature():
    sizes = []
    for width in (10, 30):
        rng, codes = np.random.default_rng(0), np.arange(400) % 20
        x = 3 * rng.normal(size=(20, width))[codes] + rng.normal(size=(400, width))
        data = Dataset(tuple(map(str, range(width))), x, Categories.of("class", codes))
        model = train(data, align=True, alarm=False)
        with_it, without = (sum(table.values.nbytes for table in build(m).tables) for m in (model, model.classifier))
        sizes.append(with_it - without)
    assert 0 < sizes[1] - sizes[0] <= 20 * 500


def test_resampling_scatters_the_counts_little_more_than_counting_does(aligning):
    run, rng = UNSEEN[0], np.random.default_rng(0)
    given, draws = predict_runs(aligning, run.x)[0].class_index, rng.integers(len(run), size=(60, len(run)))
    afresh = [predict_runs(aligning, run.x[rows])[1][0].counts for rows in draws]
    assert (np.std(afresh, axis=0) <= 1.4 * np.std([np.bincount(given[rows]) for rows in draws], axis=0)).all()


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
