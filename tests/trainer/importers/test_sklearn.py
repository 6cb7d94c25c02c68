"""Imported scikit-learn models against scikit-learn itself."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from scipy.sparse import csr_matrix
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline as pipe
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, Normalizer, RobustScaler, StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC, NuSVC

import plainsvm
from plainsvm import InputError, from_sklearn
from plainsvm.prediction.heads import count_votes
from plainsvm.prediction.rows import predict_rows
from support.importing import LABELS, check, simulated
from support.problems import blobs

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

ESTIMATORS = {
    "unscaled rbf": lambda: SVC(),
    "rbf": lambda: pipe(StandardScaler(), SVC(C=10, gamma="auto")),
    "poly": lambda: pipe(MinMaxScaler((-1, 2)), SVC(kernel="poly", degree=2, coef0=0.5)),
    "sigmoid": lambda: pipe(StandardScaler(), SVC(kernel="sigmoid", gamma=0.1, coef0=-0.3)),
    "linear": lambda: pipe(RobustScaler(), "passthrough", SVC(kernel="linear")),
    "nu": lambda: pipe(MaxAbsScaler(), StandardScaler(with_mean=False), NuSVC(nu=0.4)),
    "platt": lambda: pipe(StandardScaler(), SVC(probability=True, random_state=0)),
    "LinearSVC": lambda: pipe(StandardScaler(), LinearSVC(fit_intercept=False)),
    "logistic": lambda: pipe(StandardScaler(), LogisticRegression()),
    "pca": lambda: pipe(PCA(3, whiten=True), MinMaxScaler(), SVC()),
    "selection": lambda: pipe(pipe(StandardScaler(), SelectKBest(k=3)), TruncatedSVD(2), SVC()),
    "search": lambda: GridSearchCV(
        pipe(StandardScaler(), SVC()), {"svc__C": [0.1, 5]}, cv=StratifiedKFold(2), scoring="balanced_accuracy"
    ),
    "ensemble": lambda: CalibratedClassifierCV(pipe(StandardScaler(), SVC()), cv=3),
    "ensemble with pca": lambda: CalibratedClassifierCV(pipe(MinMaxScaler(), PCA(2), LinearSVC()), cv=2),
    "scaled ensemble": lambda: pipe(StandardScaler(), CalibratedClassifierCV(SVC(gamma=0.3), cv=3)),
    "calibrated once": lambda: CalibratedClassifierCV(pipe(StandardScaler(), SVC()), cv=2, ensemble=False),
    "temperature": lambda: pipe(StandardScaler(), CalibratedClassifierCV(LinearSVC(), method="temperature", cv=2)),
}


@pytest.mark.parametrize("labels", ["two words", "numerals"])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_predicts_what_scikit_learn_predicts(name, labels):
    x, y, new = simulated(LABELS[labels])
    estimator = ESTIMATORS[name]().fit(x, y)
    model = from_sklearn(estimator)
    check(estimator, model, new)
    if labels == "numerals" or name in ("rbf", "platt", "logistic", "ensemble"):
        check(estimator, model, new, "float64")


@pytest.mark.parametrize("labels", [*LABELS.values(), (True, False), (2.0, -1.0, 10.0)], ids=str)
def test_labels_keep_their_type_and_spelling(labels, tmp_path):
    x, y, new = simulated(labels)
    estimator = ESTIMATORS["rbf"]().fit(x, y)
    from_sklearn(estimator).save(tmp_path / "model.json")
    model = plainsvm.load(tmp_path / "model.json")
    assert sorted(map(repr, model.classes)) == sorted(map(repr, labels))
    check(estimator, model, new)


def test_tied_votes_fall_as_in_the_source():
    x, y, new = simulated(LABELS["numerals"], n_new=3000)
    estimator = pipe(StandardScaler(), SVC(C=100, gamma=1)).fit(x, np.random.default_rng(0).permutation(y))
    model = from_sklearn(estimator)
    votes = np.sort(count_votes(model, predict_rows(model, new).scores))
    assert (votes[:, -1] == votes[:, -2]).sum() > 50
    check(estimator, model, new)
    assert predict_rows(model.with_head(precedence=None), new).labels != estimator.predict(new).tolist()


def test_sparse_training_and_a_frozen_estimator():
    x, y, new = simulated(LABELS["integers"])
    sparse = pipe(MaxAbsScaler(), SVC()).fit(csr_matrix(x), y)
    calibrated = CalibratedClassifierCV(FrozenEstimator(sparse)).fit(x, y)
    for estimator in (sparse, calibrated):
        check(estimator, from_sklearn(estimator), new)


def test_members_store_a_shared_support_vector_once():
    x, y, _ = simulated(LABELS["integers"])
    assert from_sklearn(ESTIMATORS["scaled ensemble"]().fit(x, y)).n_vectors <= len(x)


class Inverted(SVC):
    def predict(self, x):
        return -super().predict(x)


@pytest.mark.parametrize(
    ("estimator", "reason"),
    [
        (pipe(Normalizer(), SVC()), "Normalizer"),
        (SVC(kernel=lambda a, b: a @ b.T / 1e9), "Python function"),
        (SVC(break_ties=True), "break_ties"),
        (SVC(kernel="poly", degree=0), "degree"),
        (SVR(), "SVR is none of"),
        (Inverted(), "Inverted"),
        (GridSearchCV(SVC(), {"C": [1]}, cv=2, refit=False), "refit=False"),
        (CalibratedClassifierCV(SVC(), method="isotonic", cv=2), "isotonic"),
        (CalibratedClassifierCV(SVC(), method="temperature", cv=2), "temperature"),
        (CalibratedClassifierCV(SVC(decision_function_shape="ovo"), cv=2), "pairwise scores"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_has_no_equal_is_refused_with_the_reason(estimator, reason):
    x, y, _ = simulated((3, -1, 10))
    with pytest.raises(InputError, match=f"cannot import the estimator: .*{reason}"):
        from_sklearn(estimator.fit(x, y))


def test_an_unfitted_or_altered_estimator_is_refused():
    for unfitted in (SVC(), ESTIMATORS["rbf"](), ESTIMATORS["search"](), ESTIMATORS["ensemble"]()):
        with pytest.raises(InputError, match="not fitted"):
            from_sklearn(unfitted)
    x, y, _ = simulated((3, -1, 10))
    estimator = ESTIMATORS["rbf"]().fit(x, y)
    estimator[-1].intercept_ = estimator[-1].intercept_ + 5  # scikit-learn predicts from a private copy
    with pytest.raises(InputError, match="differs from it"):
        from_sklearn(estimator)


def test_names_and_ranges(caplog):
    x, y, _ = simulated(LABELS["two words"])
    frame = pd.DataFrame(x, columns=list("abcd"))
    estimator = ESTIMATORS["rbf"]().fit(frame, y)
    model = from_sklearn(estimator, frame[list("dcba")].assign(note="text"), ranges={"b": (-500, 500)})
    assert model.feature_names == tuple("abcd")
    assert model.inputs[0].usual == (x[:, 0].min(), x[:, 0].max())
    assert (model.inputs[1].low, model.inputs[1].high) == (-500, 500)
    assert model.provenance["imported"]["cost"] == 10
    assert not caplog.text
    from_sklearn(estimator)
    assert "guess from its scaler and support vectors" in caplog.text
    blind = from_sklearn(LinearSVC().fit(x, y))
    assert "--data or --range" in caplog.messages[-1]
    assert blind.inputs[0].usual == (blind.inputs[0].low, blind.inputs[0].high) == (-1e9, 1e9)
    with pytest.raises(InputError, match="takes 4 features, but the data has 3"):
        from_sklearn(estimator, x[:, :3])
    with pytest.raises(InputError, match="a range names 'e'"):
        from_sklearn(estimator, ranges={"e": (0, 1)})


@pytest.mark.parametrize("name", ["search", "ensemble", "selection"])
def test_skops_file(name, cli, tmp_path):
    x, y, new = simulated(LABELS["integers"])
    estimator = ESTIMATORS[name]().fit(x, y)
    skops.io.dump(estimator, tmp_path / "a.skops")
    arguments = "--features", "p,q,r,s", "--label", "kind", "--range", "p=-1e6:1e6"
    assert cli("import", tmp_path / "a.skops", "-o", tmp_path / "m.json", *arguments).status == 0
    model = plainsvm.load(tmp_path / "m.json")
    assert (model.feature_names, model.label_column, model.inputs[0].high) == (tuple("pqrs"), "kind", 1e6)
    check(estimator, model, new)


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_pickle_is_loaded_only_with_the_flag(cli, tmp_path):
    (tmp_path / "a.skops").write_bytes(pickle.dumps(Touches(tmp_path / "touched")))
    outcome = cli("import", tmp_path / "a.skops", "-o", tmp_path / "m.json")
    assert outcome.status == 2 and "--allow-pickle" in outcome.err
    assert not (tmp_path / "touched").exists()

    x, y, new = simulated(LABELS["integers"])
    skops.io.dump(Inverted().fit(x, y), tmp_path / "own.skops")
    assert "could run code" in cli("import", tmp_path / "own.skops", "-o", tmp_path / "m.json").err

    estimator = ESTIMATORS["rbf"]().fit(x, y)
    for compress in (0, 3, ("gzip", 3)):
        joblib.dump(estimator, tmp_path / "b", compress=compress)
        assert cli("import", tmp_path / "b", "-o", tmp_path / "m.json").status == 2
        assert cli("import", tmp_path / "b", "-o", tmp_path / "m.json", "--allow-pickle").status == 0
        check(estimator, plainsvm.load(tmp_path / "m.json"), new)


def test_probabilities_are_left_out_only_on_request_and_only_if_no_label_changes(cli, tmp_path):
    x, y, new = simulated(LABELS["integers"])
    command = "import", tmp_path / "a.skops", "-o", tmp_path / "m.json", "--no-probabilities"
    skops.io.dump(estimator := ESTIMATORS["platt"]().fit(x, y), tmp_path / "a.skops")
    assert cli(*command).status == 0
    prediction = plainsvm.predict(plainsvm.load(tmp_path / "m.json"), new)
    assert prediction.probabilities is None and prediction.labels == estimator.predict(new).tolist()
    skops.io.dump(ESTIMATORS["calibrated once"]().fit(x, y), tmp_path / "a.skops")
    assert "cannot be left out" in cli(*command).err


@pytest.mark.parametrize("steps", [[StandardScaler()], [MinMaxScaler(), PCA(2)], [SelectKBest(k=2)]])
@pytest.mark.parametrize(
    "parameters",
    [{}, {"kernel": "linear", "feature_map": "quadratic"}, {"loss_matrix": {"2": {"1": 5}}}, {"objective": "logistic"}],
)
def test_our_own_estimator_keeps_the_steps_before_it(steps, parameters):
    x, codes = blobs(0)
    search = GridSearchCV(pipe(*steps, plainsvm.SVC(**parameters)), {"svc__C": [3]}, cv=2)
    search.fit(x, np.array(["10", "2", "1"])[codes])
    assert predict_rows(from_sklearn(search), x).labels == search.predict(x).tolist()


def test_our_own_estimator_never_loses_its_rejection():
    x, codes = blobs(0)
    search = GridSearchCV(plainsvm.SVC(reject_novel=True, rejected_label=-1), {"C": [3]}, cv=2).fit(x, codes)
    assert from_sklearn(search) is search.best_estimator_.model_
    with pytest.raises(InputError, match="on the raw features"):
        from_sklearn(pipe(StandardScaler(), plainsvm.SVC(reject_novel=True)).fit(x, codes))
