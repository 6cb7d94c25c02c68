import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn import svm
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import plainsvm
from plainsvm import SVC, InputError
from plainsvm.prediction.heads import count_votes
from plainsvm.project.simulation import simulate
from support.problems import blobs


@parametrize_with_checks([SVC(), SVC(kernel="linear")])
def test_scikit_learns_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # or one check skips itself
    check(estimator)


@pytest.mark.parametrize("names", [[7, 3], ["10", "2"], ["b", "c", "a"], ["10", "2", "1", "30"], [True, False]])
@pytest.mark.parametrize("shape", ["ovr", "ovo"])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_outputs_follow_scikit_learn(names, shape, kernel):
    x, codes = blobs(0, 120, len(names))
    x, y = x / x.std(axis=0), np.array(names)[codes]
    shared = {"C": 3, "kernel": kernel, "gamma": "scale", "tol": 1e-7, "decision_function_shape": shape}
    ours, theirs = SVC(scale="none", **shared).fit(x, y), svm.SVC(**shared).fit(x, y)
    assert ours.classes_.tolist() == theirs.classes_.tolist()
    votes = count_votes(ours.model_, plainsvm.predict(ours.model_, x).scores)
    untied = x[votes.max(axis=1) == len(names) - 1]
    assert len(untied) > 100 and ours.predict(untied).tolist() == theirs.predict(untied).tolist()
    assert ours.decision_function(x) == pytest.approx(theirs.decision_function(x), abs=5e-3)
    assert ours.intercept_ == pytest.approx(theirs.intercept_, abs=5e-3)
    if kernel == "linear":
        assert ours.coef_ == pytest.approx(theirs.coef_, abs=5e-3)
    else:
        assert sorted(ours.support_vectors_.tolist()) == sorted(theirs.support_vectors_.tolist())


def test_data_frames_in_a_pipeline_and_a_search(tmp_path):
    x, codes = blobs(1)
    frame, y = pd.DataFrame(x, columns=["size", "mass", "tone"]), pd.Series(codes, name="kind").map("pqr".__getitem__)
    search = GridSearchCV(make_pipeline(PCA(3), SVC()), {"svc__gamma": np.array([0.3, 1e4])}, cv=3).fit(frame, y)
    assert search.best_params_ == {"svc__gamma": 0.3} and search.best_score_ > 0.6
    fitted = SVC().fit(frame, y)
    fitted.model_.save(tmp_path / "model.json")
    model = plainsvm.load(tmp_path / "model.json")
    assert (model.feature_names, model.label_column) == (("size", "mass", "tone"), "kind")
    assert plainsvm.predict(model, x).labels == fitted.predict(frame).tolist()


@pytest.mark.parametrize("parameters", [{"probability": True}, {"objective": "logistic"}])
def test_probabilities_follow_the_classes(parameters):
    x, codes = blobs(2)
    fitted = SVC(**parameters).fit(x, y := np.array(["10", "2", "1"])[codes])
    assert fitted.classes_[fitted.predict_proba(x).argmax(axis=1)].tolist() == fitted.predict(x).tolist()
    assert fitted.score(x, y) > 0.8 and not hasattr(SVC(), "predict_proba")


def test_a_rejected_row_never_gets_a_class():
    x, codes = blobs(3)
    rows = np.vstack([x[0], x[0] * 1e4])
    assert SVC().fit(x, codes).predict(rows)[1] in codes
    for parameters in ({"reject_novel": True}, {"ranges": {"x1": (-99, 99)}}):
        fitted = SVC(**parameters).fit(x, codes)
        with pytest.raises(InputError, match="row 2 gets no class"):
            fitted.predict(rows)
        assert fitted.set_params(rejected_label=-1).predict(rows)[1] == -1
        assert fitted.set_params(rejected_label="none").predict(rows).tolist() == [fitted.predict(x)[0], "none"]


def test_runs_reach_the_alignment():
    data = simulate(4, 300)
    fitted = SVC(C=10, align=True, alarm=False).fit(data.x, data.truth.codes, runs=data.runs.codes)
    expected = plainsvm.predict(fitted.model_, data).class_index
    assert fitted.model_.alignment and fitted.predict(data.x, runs=data.runs.codes).tolist() == expected.tolist()


@pytest.mark.parametrize("kind", [float, bool])
def test_a_class_is_named_by_its_value(kind):
    x, codes = blobs(4, n_classes=2)
    specialists = [{"classes": (0, 1), "gamma": 2}]
    for parameters in ({"class_weight": {0: 5}}, {"priors": {0: 5, 1: 1}}, {"specialists": specialists}):
        expected = SVC(**parameters).fit(x, codes).decision_function(x)
        assert np.abs(expected - SVC().fit(x, codes).decision_function(x)).max() > 0.1
        assert SVC(**parameters).fit(x, codes.astype(kind)).decision_function(x) == pytest.approx(expected, abs=0.01)


def test_a_class_may_be_named_in_another_letter_case_unless_that_is_ambiguous():
    x, codes = blobs(4)
    y = np.array(["true", "ab", "AB"])[codes]
    given, exact = (SVC(class_weight={name: 5}).fit(x, y).intercept_.tolist() for name in ("TRUE", "true"))
    assert given == exact
    with pytest.raises(InputError, match="none of the classes"):
        SVC(class_weight={"Ab": 5}).fit(x, y)


def test_no_scale_is_not_taken_for_the_default():
    with pytest.raises(InputError, match="'minmax' or 'none'"):
        SVC(scale=None).fit(*blobs(0))


def test_a_sparse_matrix_gives_the_same_model():
    x, codes = blobs(5)
    fitted = pickle.loads(pickle.dumps(SVC().fit(csr_array(x), codes)))
    assert fitted.model_ == SVC().fit(x, codes).model_
    assert fitted.predict(csr_array(x)).tolist() == fitted.predict(x).tolist()
