"""Imported pipelines with a logarithm, asinh or clipping, against scikit-learn itself."""

import numpy as np
import pytest
import skops.io
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline as pipe
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler
from sklearn.svm import SVC

import plainsvm
from plainsvm import InputError, from_sklearn, import_model
from support.importing import check


def skewed():
    """Simulated positive values with long tails, their classes, and new rows."""
    rng, y = np.random.default_rng(0), np.arange(400) % 3
    x = np.exp(rng.normal(size=(3, 3))[y] + rng.normal(size=(400, 3))) * [300, 1, 0.01]
    return x[:200], y[:200], x[200:]


def over_150(x):
    return np.arcsinh(x / 150)


def by_columns():
    logged = pipe(FunctionTransformer(np.log10), StandardScaler())
    return make_column_transformer((logged, [2, 0]), (MinMaxScaler(clip=True), [1]))


PIPELINES = {
    "log1p": lambda: pipe(FunctionTransformer(np.log1p), StandardScaler(), SVC()),
    "log alone": lambda: pipe(FunctionTransformer(np.log), SVC()),
    "log, linear": lambda: pipe(FunctionTransformer(np.log), LogisticRegression()),
    "cofactor": lambda: pipe(FunctionTransformer(over_150), StandardScaler(), PCA(2), SVC()),
    "scaled first": lambda: pipe(StandardScaler(), FunctionTransformer(np.arcsinh), SVC()),
    "clip, then log": lambda: pipe(MinMaxScaler(clip=True), FunctionTransformer(lambda x: np.log2(x + 0.1)), SVC()),
    "by columns": lambda: pipe(by_columns(), SVC()),
    "ensemble": lambda: CalibratedClassifierCV(pipe(FunctionTransformer(np.log1p), StandardScaler(), SVC()), cv=2),
    "our own": lambda: pipe(StandardScaler(), plainsvm.SVC()),
}


@pytest.mark.parametrize("with_data", [False, True])
@pytest.mark.parametrize("name", PIPELINES)
def test_predicts_what_scikit_learn_predicts(name, with_data):
    x, y, new = skewed()
    estimator = PIPELINES[name]().fit(x, y)
    model = from_sklearn(estimator, x if with_data else None)
    assert model.transform.steps
    check(estimator, model, new)
    if name != "ensemble":
        for arithmetic in ["float32", "fixed"][: 1 + with_data]:
            assert (np.array(plainsvm.predict(model, new[:40], arithmetic).labels) == estimator.predict(new[:40])).all()


def test_a_value_without_a_logarithm_gets_no_class(tmp_path):
    x, y, _ = skewed()
    skops.io.dump(PIPELINES["log1p"]().fit(x, y), tmp_path / "model.skops")
    model = import_model(tmp_path / "model.skops")
    assert plainsvm.predict(model, [[0, 0, 0], [-1, 0, 0]]).status.tolist() == [0, plainsvm.model.Status.INVALID_INPUT]


def test_a_scaler_from_another_file_may_warp():
    x, y, new = skewed()
    whole = PIPELINES["log1p"]().fit(x, y)
    check(whole, from_sklearn((whole[:-1], whole[-1]), x), new)


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        ([FunctionTransformer(np.sqrt)], "none of log"),
        ([FunctionTransformer(lambda x: np.log(np.abs(x)))], "none of log"),
        ([FunctionTransformer(lambda x: np.log1p(np.minimum(x, 1e6)))], "none of log"),
        ([FunctionTransformer(lambda x: np.log(x / x.sum(axis=1, keepdims=True)))], "none of log"),
        ([PCA(2), FunctionTransformer(np.arcsinh)], "must come before"),
        ([make_column_transformer((FunctionTransformer(np.log), [0]), ("passthrough", [0, 1]))], "one column twice"),
    ],
)
def test_other_functions_are_refused(steps, reason):
    with pytest.raises(InputError, match=reason):
        from_sklearn(pipe(*steps, SVC()).fit(*skewed()[:2]))
