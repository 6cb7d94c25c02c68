"""One-class models of scikit-learn and LIBSVM."""

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM

import plainsvm
from plainsvm.errors import InputError
from support.normal_data import dataset

RNG = np.random.default_rng(0)
X, NEW = (RNG.normal([50, 3, -1], np.array([5, 1, 0.5]) * wider, (400, 3)) for wider in (1, 1.5))


def labels_of(estimator, x):
    return ["normal" if sign == 1 else "anomaly" for sign in estimator.predict(x)]


@pytest.mark.parametrize("data", [X, None], ids=["with data", "without"])
@pytest.mark.parametrize(
    "estimator",
    [
        OneClassSVM(nu=0.1),
        make_pipeline(StandardScaler(), OneClassSVM(nu=0.05)),
        make_pipeline(StandardScaler(), PCA(2), OneClassSVM()),
        OneClassSVM(kernel="linear", nu=0.2),
        OneClassSVM(kernel="poly", degree=2, gamma=1e-3),
    ],
    ids=["rbf", "scaled", "projected", "linear", "poly"],
)
def test_an_import_has_the_decision_values_of_its_source(estimator, data):
    model = plainsvm.from_sklearn(estimator.fit(X), data)
    found = plainsvm.predict(model, NEW)
    assert found.labels == labels_of(estimator, NEW)
    np.testing.assert_allclose(-found.scores[:, 0], estimator.decision_function(NEW), atol=1e-7)
    assert plainsvm.predict(model, [[1e30, 3, -1]]).labels == ["anomaly"]


def test_a_file_of_libsvm_imports_and_its_label_1_is_normal(tmp_path):
    peer = OneClassSVM(gamma=0.02, nu=0.1).fit(X)
    lines = ["svm_type one_class", "kernel_type rbf", "gamma 0.02", "nr_class 2", f"total_sv {len(peer.support_)}"]
    lines += [f"rho {peer.offset_[0]}", "SV"]
    lines += [f"{a} 1:{x} 2:{y} 3:{z}" for a, (x, y, z) in zip(peer.dual_coef_[0], peer.support_vectors_, strict=True)]
    (tmp_path / "m").write_text("\n".join(lines) + "\n")
    model = plainsvm.import_model(tmp_path / "m", dataset(np.vstack([X, X * 40]), [1] * 400 + [-1] * 400))
    assert plainsvm.evaluate(model, dataset(NEW, peer.predict(NEW)), "fixed").accuracy > 0.995
    assert plainsvm.evaluate(model, dataset(NEW, [f"{label:.1f}" for label in peer.predict(NEW)])).accuracy > 0.995


def test_an_import_with_a_constant_feature_runs_in_integers():
    x, new = np.pad(X, [(0, 0), (0, 1)]), np.column_stack([NEW, np.arange(400) % 4])
    estimator = make_pipeline(StandardScaler(), OneClassSVM(nu=0.1)).fit(x)
    found = plainsvm.predict(plainsvm.from_sklearn(estimator, x), new, "fixed")
    assert np.mean(np.array(found.labels) == labels_of(estimator, new)) > 0.995


def test_only_the_rbf_kernel_compacts():
    model = plainsvm.from_sklearn(OneClassSVM(kernel="poly", degree=2, gamma=1e-3).fit(X), X)
    with pytest.raises(InputError, match="only those with the rbf kernel"):
        plainsvm.compact(model, dataset(X, names=model.feature_names), vectors=3)
