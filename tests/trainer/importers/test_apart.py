"""Scalers and names that were saved apart from the classifier, and the test of an import against rows."""

import json
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.pipeline import make_pipeline as pipe
from sklearn.preprocessing import LabelEncoder, MinMaxScaler, Normalizer, RobustScaler, StandardScaler
from sklearn.svm import SVC, LinearSVC

import plainsvm
from plainsvm import InputError, from_sklearn, import_model
from plainsvm.dataset import Categories, Dataset
from plainsvm.project.model_source import full_model
from plainsvm.project.parsing import parse_project
from support.importing import LABELS, check, simulated, soil

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

CLASSIFIERS = {
    "rbf": SVC,
    "linear kernel": lambda: SVC(kernel="linear"),
    "LinearSVC": LinearSVC,
    "logistic": lambda: LogisticRegression(max_iter=1000),
    "sgd": lambda: SGDClassifier(random_state=1),
}
NAMES = ("red", "green", "gap")


def rows(x, y=None):
    return Dataset(NAMES, x, None if y is None else Categories.of("class", y))


def test_the_scaler_from_its_own_file(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, y = soil()
    pd.DataFrame(x, columns=NAMES).assign(**{"class": y}).to_csv("soil.csv", index=False)
    encoder = LabelEncoder().fit(y)
    scaler, svc = pipe(StandardScaler(), SVC()).fit(x, encoder.transform(y))
    for name, part in {"scaler.pkl": scaler, "svm.pkl": svc, "encoder.pkl": encoder}.items():
        joblib.dump(part, name)
    command = "import", "svm.pkl", "--allow-pickle", "-o", "m.json"
    outcome = cli(*command, "--data", "soil.csv")
    assert outcome.status == 2 and "nowhere near" in outcome.err and not (tmp_path / "m.json").exists()
    assert "look scaled" in cli(*command).err

    command += "--data", "soil.csv", "--scale-file", "scaler.pkl"
    assert "--classes names numbered classes" in cli(*command).err
    for classes in ("dry,wet", "encoder.pkl"):
        assert "100.0% of 40 rows" in cli(*command, "--classes", classes).err
        assert json.loads(cli("evaluate", "m.json", "soil.csv", "--json").out)["correct"]["value"] == 1
    assert "note: the model gives 0.0%" in cli(*command, "--classes", "wet,dry").err
    skops.io.dump(svc, "svm.skops")
    assert "scaler.pkl is a pickle" in cli("import", "svm.skops", "-o", "m.json", "--scale-file", "scaler.pkl").err


@pytest.mark.parametrize("protocol", [0, 1, 4])
def test_bundles(protocol, tmp_path):
    x, y, new = simulated(LABELS["odd words"])
    encoder = LabelEncoder().fit(y)
    scaler, pca, svc = pipe(RobustScaler(), PCA(3), SVC()).fit(x, encoder.transform(y))
    expected = encoder.inverse_transform(svc.predict(pca.transform(scaler.transform(new)))).tolist()
    files = [
        pickle.dumps(bundle, protocol)
        for bundle in (
            (svc, pca, encoder, scaler),
            [encoder, pipe(scaler, pca), svc],
            {"model": svc, "steps": {"pca": pca, "scaler": scaler}, "labels": encoder, "accuracy": 0.9},
            {"model": pipe(scaler, pca, svc), "scaler": scaler, "labels": encoder},
        )
    ]
    files += [b"".join(map(pickle.dumps, (svc, scaler, pca, encoder)))]
    for content in files:
        (tmp_path / "m.pkl").write_bytes(content)
        assert plainsvm.predict(import_model(tmp_path / "m.pkl", x, allow_pickle=True), new).labels == expected


def test_a_bundle_that_leaves_something_open_is_refused(tmp_path):
    x, y = soil()
    scaler, svc = pipe(StandardScaler(), SVC()).fit(x, y)
    for reason, bundle in {
        "in what order": (scaler, MinMaxScaler().fit(x), svc),
        "Normalizer": (Normalizer().fit(x), svc),
        "several classifiers: 'a', 'b'": {"a": svc, "b": svc},
        "a number for each feature in 'mean'": {"model": svc, "mean": scaler.mean_, "std": scaler.scale_},
        "trained without it": (scaler, SVC().fit(x, y)),
        "far from all that the scaler gives": (MinMaxScaler().fit(x), svc),
    }.items():
        with pytest.raises(InputError, match=reason):
            from_sklearn(bundle)
    skops.io.dump({"a": LinearSVC().fit(x, y), "b": svc, "scaler": scaler, "features": NAMES}, tmp_path / "m.skops")
    model = import_model(tmp_path / "m.skops", name="b")
    assert model.feature_names == NAMES and plainsvm.predict(model, x).labels == y.tolist()


def test_a_scaler_finds_its_columns_by_name():
    x, y = soil()
    frame = pd.DataFrame(x / [1, 1, 30], columns=NAMES)
    scaler, scaled = StandardScaler().fit(frame[["green", "red"]]), frame.copy()
    scaled[["green", "red"]] = scaler.transform(frame[["green", "red"]])
    svc = SVC().fit(scaled, y)
    scores = plainsvm.predict(from_sklearn((scaler, svc), frame), frame).scores
    np.testing.assert_allclose(-scores[:, 0], svc.decision_function(scaled))


@pytest.mark.parametrize("classifier", [SVC(probability=True, random_state=0), LogisticRegression()], ids=str)
def test_names_follow_the_numbers_whatever_their_own_order(classifier, tmp_path):
    x, y, new = simulated(LABELS["integers"])
    estimator, names = pipe(StandardScaler(), classifier).fit(x, y), ["d", "b", "c", "a"]
    np.save(tmp_path / "names.npy", names)
    for classes in (names, "d, b,c,a", tmp_path / "names.npy"):
        prediction = plainsvm.predict(from_sklearn(estimator, classes=classes), new)
        assert prediction.labels == [names[[-1, 2, 7, 30].index(label)] for label in estimator.predict(new)]
        np.testing.assert_allclose(prediction.probabilities, estimator.predict_proba(new)[:, [3, 1, 2, 0]], atol=1e-9)
    for classes, reason in (("a,b", "needs 4"), ("a,b,c,a", "different"), (LabelEncoder().fit(names), "from 0")):
        with pytest.raises(InputError, match=reason):
            from_sklearn(estimator, classes=classes)


def test_an_encoder_names_only_what_it_numbered():
    x, y = soil()
    encoder = LabelEncoder().fit(["dry", "mud", "wet"])
    assert from_sklearn(SVC().fit(x, encoder.transform(y)), classes=encoder).classes == ("dry", "wet")
    of_a_feature = {"model": SVC().fit(pd.DataFrame(x, columns=NAMES), 1 * (y == "wet")), "le_gap": encoder.fit(y)}
    assert from_sklearn(of_a_feature).classes == (0, 1)
    with pytest.raises(InputError, match="have names already"):
        from_sklearn(SVC().fit(x, y), classes="a,b")


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("scaling", [StandardScaler, MinMaxScaler])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_rows_that_do_not_suit_the_model_stop_the_import(name, scaling, labelled):
    x, y = soil()
    estimator = pipe(scaling(), CLASSIFIERS[name]()).fit(x, y)
    for source, given, reason in (
        (estimator[-1], x, "nowhere near.*--scale-file"),
        (estimator, estimator[0].transform(x), "scaled already"),
        (estimator, x[:, [1, 0, 2]], "another order.*'green', 'red', 'gap'"),
        (estimator, x[:, [1, 2, 0]], "another order.*'gap', 'red', 'green'"),
        (estimator, x * [1, 1, 1000], "contradict its scaler: it saw 'gap'"),
        (estimator, x[:2] / 1000, "contradict its scaler"),
    ):
        with pytest.raises(InputError, match=reason):
            from_sklearn(source, rows(given, y[: len(given)] if labelled else None))


@pytest.mark.parametrize("name", ["rbf", "linear kernel", "LinearSVC", "logistic"])
def test_without_a_scaler_the_vectors_or_the_labels_show_another_order(name):
    x, y = soil()
    estimator = CLASSIFIERS[name]().fit(x, y)
    with pytest.raises(InputError, match="another order"):
        from_sklearn(estimator, rows(x[:, [1, 0, 2]], None if isinstance(estimator, SVC) else y))


@pytest.mark.parametrize("scaling", ["passthrough", StandardScaler(), MinMaxScaler(), RobustScaler()], ids=str)
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_no_sound_import_is_stopped(name, scaling):
    x, y = soil(200)
    estimator = pipe(scaling, CLASSIFIERS[name]()).fit(x[:40], y[:40])
    outlier = np.vstack([x[1:], [9999, 0, np.nan], [9999, 0, 0]])[1:]
    for given in (x[:40], x[40:], x + 0.5 * x.std(axis=0), outlier, x[::2], x[1::2], x[:1], [[0, 0, 0], [4095] * 3]):
        from_sklearn(estimator, given)
    for kept in (slice(40, None), slice(1, None, 2)):
        model = from_sklearn(estimator, rows(x[kept], y[kept]))
    assert plainsvm.predict(model, x[kept]).labels == estimator.predict(x[kept]).tolist()


def test_named_columns_may_stand_in_any_order():
    x, y = soil()
    frame = pd.DataFrame(x, columns=NAMES)
    scaler = StandardScaler().fit(frame)
    svc = SVC().fit(scaler.transform(frame), y)
    check(pipe(scaler, svc), from_sklearn((scaler, svc), frame[list(NAMES[::-1])]), frame)


@pytest.mark.parametrize("classes", ['["dry", "wet"]', '"encoder.skops"'])
def test_a_project_takes_the_scaler_and_the_names(classes, tmp_path):
    x, y = soil()
    pd.DataFrame(x, columns=NAMES).assign(**{"class": y}).to_csv(tmp_path / "soil.csv", index=False)
    encoder = LabelEncoder().fit(y)
    scaler, svc = pipe(StandardScaler(), SVC()).fit(x, encoder.transform(y))
    for name, part in {"scaler": scaler, "svm": svc, "encoder": encoder}.items():
        skops.io.dump(part, tmp_path / f"{name}.skops")
    text = f"""name = "soil"
        [data]
        train = ["soil.csv"]
        test = ["soil.csv"]
        [import]
        file = "svm.skops"
        scale_file = "scaler.skops"
        classes = {classes}"""
    project = parse_project(text.encode(), "project.toml")
    model, _ = full_model(project, {name: tmp_path / name for name in project.files}, allow_pickle=False)
    assert plainsvm.predict(model, x).labels == y.tolist()
