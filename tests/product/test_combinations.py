"""The features in seeded combinations, from training or import to verified code. PLAINSVM_COMBINATIONS runs more."""

import os

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import plainsvm
from plainsvm.project.simulation import simulate
from plainsvm.trainer.runs.settings import RunSettings

KERNELS, ARITHMETICS = ("rbf", "linear", "poly"), ("float32", "fixed", "float64")
TRAINING, TEST = simulate(6, 250), simulate(2, 200, first_run=7)


def imported(rng, kernel):
    steps = [StandardScaler(), *[PCA()] * (rng.random() < 0.5), SVC(kernel=rng.choice([kernel, "sigmoid"]), gamma=0.1)]
    estimator = make_pipeline(*steps)
    if rng.random() < 0.5:
        estimator = CalibratedClassifierCV(estimator, cv=2)
    estimator.fit(TRAINING.x, np.array(TRAINING.truth.values)[TRAINING.truth.codes])
    return plainsvm.from_sklearn(estimator, TRAINING)


def trained(rng, kernel):
    extras = {
        "specialists": (plainsvm.Specialist(classes=("C", "D"), cost=3),),
        "probabilities": True,
        "loss_matrix": {"D": {"C": 5}},
        "doubt_below": 0.7,
        "reject_novel": True,
        "ranges": {"x1": (0, 65535), "x2": (0, 65535)},
    }
    chosen = {name: value for name, value in extras.items() if rng.random() < 0.4}
    runs = RunSettings(alarm=rng.random() < 0.5, align=rng.random() < 0.3)
    return plainsvm.train(TRAINING, plainsvm.Settings(kernel=kernel, cost=3, runs=runs, **chosen), advise=False)


@pytest.mark.parametrize("seed", range(int(os.environ.get("PLAINSVM_COMBINATIONS", 8))))
def test_a_combination_verifies_or_is_refused_with_its_reason(seed, tmp_path):
    rng = np.random.default_rng(seed)
    kernel, arithmetic = KERNELS[seed % 3], ARITHMETICS[seed // 3 % 3]
    model = (imported if seed % 4 == 3 else trained)(rng, kernel)
    if rng.random() < 0.4:
        model = plainsvm.compact(model, TRAINING, vectors=8)
    if arithmetic == "fixed" and model.head.probabilities and model.head.probabilities.method != "softmax":
        with pytest.raises(plainsvm.InputError, match="imported probabilities need floating point"):
            plainsvm.generate(model, tmp_path, arithmetic=arithmetic)
        return
    plainsvm.generate(model, tmp_path, arithmetic=arithmetic)
    found = plainsvm.verify(tmp_path, TEST, targets=["cortex-m0plus" if arithmetic == "fixed" else "cortex-m4f"])
    assert [(check.name, check.detail) for check in found.checks if check.outcome == "failed"] == []
    assert found.passed
    deployed, exact = (plainsvm.predict(model, TEST, chosen).class_index for chosen in (arithmetic, None))
    assert np.mean(deployed == exact) >= 0.995
