"""Linear classifiers, one against the rest, columns with steps of their own, and samplers, against their sources."""

import pickle
import sys

import numpy as np
import pandas as pd
import pytest
import skops.io
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as sampling_pipe
from imblearn.under_sampling import RandomUnderSampler
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.compose import make_column_transformer as by_column
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, Perceptron, RidgeClassifier, RidgeClassifierCV, SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline as pipe
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC

import plainsvm
from plainsvm import InputError, from_sklearn, import_model
from support.importing import LABELS, check, simulated

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


def scaled(classifier):
    return pipe(StandardScaler(), classifier)


ESTIMATORS = {
    "sgd": lambda: scaled(SGDClassifier(random_state=0)),
    "sgd with probabilities": lambda: scaled(SGDClassifier("log_loss", alpha=0.01, average=True, random_state=0)),
    "perceptron": lambda: scaled(Perceptron(random_state=0)),
    "ridge": RidgeClassifier,
    "ridge by cv": lambda: scaled(RidgeClassifierCV()),
    "discriminant": LinearDiscriminantAnalysis,
    "discriminant in front": lambda: pipe(LinearDiscriminantAnalysis(), SVC()),
    "rest": lambda: scaled(OneVsRestClassifier(SVC())),
    "rest, linear": lambda: OneVsRestClassifier(scaled(LinearSVC())),
    "rest, logistic": lambda: scaled(OneVsRestClassifier(LogisticRegression())),
    "rest, own features": lambda: OneVsRestClassifier(pipe(StandardScaler(), SelectKBest(k=2), SVC())),
    "rest, own kernels": lambda: scaled(OneVsRestClassifier(GridSearchCV(SVC(), {"gamma": [0.03, 1]}, cv=2))),
    "rest, each calibrated": lambda: scaled(OneVsRestClassifier(CalibratedClassifierCV(SVC(), cv=2, ensemble=False))),
    "rest, calibrated": lambda: CalibratedClassifierCV(scaled(OneVsRestClassifier(SVC())), cv=2),
    "columns": lambda: pipe(
        by_column((MinMaxScaler(), [3, 0]), (StandardScaler(), [1]), remainder="passthrough"), SVC()
    ),
    "columns, twice and dropped": lambda: pipe(
        ColumnTransformer(
            [("a", pipe(StandardScaler(), PCA(1)), slice(0, 2)), ("b", MinMaxScaler(), [1, -1]), ("c", "drop", [2])],
            transformer_weights={"b": 3},
        ),
        StandardScaler(),
        SVC(),
    ),
    "samplers": lambda: sampling_pipe(RandomUnderSampler(), StandardScaler(), SMOTE(random_state=0), SVC()),
}


@pytest.mark.parametrize("labels", ["two words", "numerals"])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_predicts_what_its_source_predicts(name, labels):
    x, y, new = simulated(LABELS[labels])
    estimator = ESTIMATORS[name]().fit(x[3:], y[3:])
    generated = labels == "numerals" and name in ("rest, own features", "rest, calibrated")
    check(estimator, from_sklearn(estimator, x), new, "float64" if generated else None)
    check(estimator, from_sklearn(estimator), new)


def test_probabilities_that_have_no_equal_are_not_passed_off_as_equal(caplog):
    x, y, new = simulated(LABELS["integers"])
    platt = scaled(OneVsRestClassifier(SVC(probability=True, random_state=0))).fit(x, y)
    check(platt, from_sklearn(platt, x), new, within=0.02)
    assert "miss by up to about 0.02" in caplog.text
    huber = scaled(SGDClassifier("modified_huber", random_state=0)).fit(x, y)
    prediction = plainsvm.predict(from_sklearn(huber, x), new)
    assert prediction.labels == huber.predict(new).tolist() and prediction.probabilities is None
    assert "class alone" in caplog.text


def test_reordered_columns_and_shared_vectors_cost_no_code():
    x, y, _ = simulated(LABELS["integers"])
    assert from_sklearn(ESTIMATORS["columns"]().fit(x, y)).transform.projection is None
    assert from_sklearn(ESTIMATORS["rest"]().fit(x, y)).n_vectors <= len(x)


def test_named_columns_through_skops_and_a_dropped_one_is_no_feature(tmp_path):
    x, y, new = simulated(LABELS["integers"])
    frame, later = (pd.DataFrame(rows, columns=list("abcd")).assign(specimen="S1") for rows in (x, new))
    columns = by_column((StandardScaler(), make_column_selector("^[ab]$")), ("passthrough", ["d"]))
    estimator = sampling_pipe(columns, SMOTE(random_state=0), OneVsRestClassifier(SVC())).fit(frame[3:], y[3:])
    skops.io.dump(estimator, tmp_path / "m.skops")
    model = import_model(tmp_path / "m.skops", frame)
    assert model.feature_names == ("a", "b", "d")
    check(estimator, model, later)


def test_a_sound_file_is_refused_for_the_true_reason(tmp_path, monkeypatch):
    x, y, _ = simulated(LABELS["integers"])
    several = np.column_stack([y > 0, y > 5])
    sound = {
        "zero weight": SVC().fit(x, y, sample_weight=1.0 * (y != 2)),
        "several labels": OneVsRestClassifier(SVC()).fit(x, several),
        "several labels at once": RidgeClassifier().fit(x, several),
        "OneHotEncoder": pipe(by_column((OneHotEncoder(), [0])), SVC()).fit(x, y),
        "StandardScaler and no classifier": StandardScaler().fit(x),
        "no classifier, only 'float'": {"accuracy": 0.9},
        "ndarray is none of": x,
        "needs code that is not installed here.*imblearn": ESTIMATORS["samplers"]().fit(x, y),
    }
    for reason, saved in sound.items():
        (tmp_path / "m.pkl").write_bytes(pickle.dumps(saved))
        with monkeypatch.context() as patch, pytest.raises(InputError, match=f"cannot import .*{reason}"):
            patch.setitem(sys.modules, "imblearn.pipeline", None)
            import_model(tmp_path / "m.pkl", allow_pickle=True)
    (tmp_path / "m.pkl").write_bytes(pickle.dumps(sound["zero weight"])[:-40])
    with pytest.raises(InputError, match="damaged"):
        import_model(tmp_path / "m.pkl", allow_pickle=True)
