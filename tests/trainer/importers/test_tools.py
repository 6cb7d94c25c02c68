"""Imported models against the real svm-predict, e1071 and onnxruntime."""

import subprocess

import cv2
import joblib
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from skl2onnx import to_onnx
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline as pipe
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, Normalizer, RobustScaler, StandardScaler
from sklearn.svm import SVC, LinearSVC, NuSVC

import plainsvm
from plainsvm import InputError, import_model, read_data
from support import missing, shared, tool
from support.importing import LABELS, assert_same_labels, simulated

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")


def run(folder, name, *arguments):
    return subprocess.run([tool(name), *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


def write_sparse(path, x, y):
    rows = (" ".join(f"{j + 1}:{value!r}" for j, value in enumerate(row) if value) for row in x.tolist())
    path.write_text("".join(f"{label} {row}\n" for label, row in zip(y, rows, strict=True)))


@pytest.mark.parametrize("labels", ["two integers", "integers"])
@pytest.mark.parametrize(
    "options", ["-t 0", "-t 1 -d 2 -r 1", "-t 2 -c 100 -g 4", "-t 3 -r -0.2", "-s 1 -n 0.4", "-b 1"]
)
def test_libsvm(options, labels, tmp_path):
    x, y, new = simulated(LABELS[labels])
    x, new = (np.insert(rows, [1, 4], [5.0, 0.0], axis=1) for rows in (x, new))  # svm-scale drops constant features
    write_sparse(tmp_path / "train", x, y)
    write_sparse(tmp_path / "new", new, [y[0]] * len(new))
    (tmp_path / "train.s").write_text(run(tmp_path, "svm-scale", "-l", "-0.5", "-s", "range", "train"))
    (tmp_path / "new.s").write_text(run(tmp_path, "svm-scale", "-r", "range", "new"))
    run(tmp_path, "svm-train", *options.split(), "train.s", "model")
    run(tmp_path, "svm-predict", "new.s", "model", "out")

    model = import_model(tmp_path / "model", scale_file=tmp_path / "range")
    prediction = plainsvm.predict(model, read_data(tmp_path / "new", model), "float64")
    # svm-scale prints six digits.
    assert_same_labels(model, prediction, np.loadtxt(tmp_path / "out", dtype=int).tolist(), rounding=2e-4)
    assert (prediction.probabilities is not None) == (options == "-b 1")
    if options == "-b 1":
        run(tmp_path, "svm-predict", "-b", "1", "new.s", "model", "out")
        theirs = pd.read_csv(tmp_path / "out", sep=" ")[[str(label) for label in model.classes]]
        np.testing.assert_allclose(prediction.probabilities, theirs, atol=1e-5)

    wider = import_model(tmp_path / "model", x, scale_file=tmp_path / "range")
    assert plainsvm.predict(wider, new).labels == prediction.labels


def test_libsvm_without_a_range_file(cli, tmp_path):
    heart = shared("benchmarks/heart_scale")
    run(tmp_path, "svm-train", str(heart), "model")
    run(tmp_path, "svm-predict", str(heart), "model", "out")
    outcome = cli("import", tmp_path / "model", "--data", heart, "-o", tmp_path / "m.json")
    assert outcome.status == 0 and "--scale-file" in outcome.err
    rows = cli("predict", tmp_path / "m.json", heart).out.splitlines()[1:]
    assert rows == [f"{label},ok" for label in (tmp_path / "out").read_text().split()]

    (tmp_path / "range").write_text("x\n-1 1\n1 0 5\n")
    with pytest.raises(InputError, match="does not belong to this model"):
        import_model(tmp_path / "model", scale_file=tmp_path / "range")
    (tmp_path / "cut").write_text((tmp_path / "model").read_text()[:-4])
    with pytest.raises(InputError, match="cut short"):
        import_model(tmp_path / "cut")
    run(tmp_path, "svm-train", "-s", "3", str(heart), "model")
    with pytest.raises(InputError, match="epsilon_svr"):
        import_model(tmp_path / "model")


def test_libsvm_stops_at_raw_rows_without_its_range_file(tmp_path):
    x, y, _ = simulated(LABELS["integers"])
    write_sparse(tmp_path / "train", x, y)
    (tmp_path / "train.s").write_text(run(tmp_path, "svm-scale", "-s", "range", "train"))
    run(tmp_path, "svm-train", "train.s", "model")
    with pytest.raises(InputError, match=r"nowhere near its support vectors.*--scale-file"):
        import_model(tmp_path / "model", read_data(tmp_path / "train"))
    with pytest.raises(InputError, match="scaled already"):
        import_model(tmp_path / "model", read_data(tmp_path / "train.s"), scale_file=tmp_path / "range")


E1071 = {
    "radial": "svm(kind ~ ., d, cost = 50, gamma = 2)",
    "linear": "svm(kind ~ `c d` + a, d, kernel = 'linear')",
    "polynomial": "svm(d[1:4], d$kind, kernel = 'polynomial', degree = 2, coef0 = 1)",
    "sigmoid": "svm(unname(as.matrix(d[1:4])), d$kind, kernel = 'sigmoid', gamma = 0.1)",
    "partly": "svm(kind ~ ., d, scale = c(TRUE, TRUE, FALSE, FALSE), type = 'nu-classification', nu = 0.3)",
    "unscaled": "svm(kind ~ `c d` + e, d, scale = FALSE)",
    "probability": "svm(kind ~ ., d, probability = TRUE)",
}
E1071_LABELS = ["two words", "numerals", "odd words"]
E1071_REFUSED = {
    "regression": "svm(a ~ b, d)",
    "calculation": "svm(kind ~ log(a) + b, d)",
    "'a:b'": "svm(kind ~ a * b, d)",
    "factor": "svm(kind ~ a + f, transform(d, f = factor(b > 0)))",
    "holds no svm": "d",
}


@pytest.fixture(scope="module")
def saved_by_r(tmp_path_factory):
    folder = tmp_path_factory.mktemp("e1071")
    script = ["library(e1071); set.seed(1); read <- function(f, ...) read.csv(f, check.names = FALSE, ...)"]
    for labels in E1071_LABELS:
        x, y, new = simulated(LABELS[labels])
        names = ["a", "b", "c d", "e"]
        pd.DataFrame(x, columns=names).assign(kind=y).to_csv(folder / f"{labels}.csv", index=False)
        pd.DataFrame(new, columns=names).to_csv(folder / f"{labels} new.csv", index=False)
        script.append(f"""
            d <- read('{labels}.csv', colClasses = c(kind = 'factor'), na.strings = '', encoding = 'UTF-8')
            levels(d$kind) <- c(levels(d$kind), 'unused'); new <- read('{labels} new.csv')""")
        for name, call in E1071.items():
            script.append(f"""
                m <- {call}; saveRDS(m, '{labels} {name}.rds')
                writeLines(as.character(predict(m, new)), '{labels} {name}.txt', useBytes = TRUE)""")
        script.append(f"""
            p <- attr(predict(m, new, probability = TRUE), 'probabilities')
            write.table(p[, levels(d$kind)[levels(d$kind) != 'unused']], '{labels}.p', row.names = FALSE)""")
    script += [f"saveRDS({call}, 'refused {index}.rds')" for index, call in enumerate(E1071_REFUSED.values())]
    script.append("tuned <- tune.svm(kind ~ a + b, data = d, cost = 7); save(d, m, tuned, file = 'several.rda')")
    script.append("""
        written <- svm(kind ~ ., d); write.svm(written, 'written.svm', 'written.scale')
        writeLines(as.character(predict(written, new)), 'written.txt', useBytes = TRUE)
        writeLines(levels(droplevels(d$kind)), 'levels.txt', useBytes = TRUE)
        write.svm(svm(kind ~ ., d, scale = c(TRUE, TRUE, FALSE, FALSE)), 'partly.svm', 'partly.scale')
        fit <- function(rows) svm(kind ~ ., rows); inner <- fit(d); compiled <- compiler::cmpfun(fit)
        save(inner, fit, compiled, d, file = 'workspace.rda')
        other <- glm(I(a > 2000) ~ b, binomial, d); save(inner, other, file = 'glm.rda')
        saveRDS(setClass('ksvm', representation(kernelf = 'function'))(kernelf = fit), 'kernlab.rds')""")
    (folder / "script.R").write_text("\n".join(script))
    if "TRUE" not in run(folder, "Rscript", "-e", "print(requireNamespace('e1071'))"):
        missing("R's e1071")
    run(folder, "env", "LC_ALL=C.UTF-8", "Rscript", "script.R")
    return folder


@pytest.mark.parametrize("labels", E1071_LABELS)
@pytest.mark.parametrize("name", E1071)
def test_e1071(name, labels, saved_by_r):
    model = import_model(saved_by_r / f"{labels} {name}.rds")
    features = "1,2,3,4" if name == "sigmoid" else None
    data = read_data(saved_by_r / f"{labels} new.csv", model, features=features, labelled=False)
    prediction = plainsvm.predict(model, data, None if labels == "numerals" else "float64")
    assert_same_labels(model, prediction, (saved_by_r / f"{labels} {name}.txt").read_text().splitlines())
    assert model.label_column == ("kind" if "~" in E1071[name] else "class")
    if name == "probability":
        theirs = pd.read_csv(saved_by_r / f"{labels}.p", sep=" ")[list(model.classes)]
        np.testing.assert_allclose(prediction.probabilities, theirs, atol=2e-7)


def test_e1071_refusals_and_several_models(saved_by_r, cli, tmp_path):
    for index, reason in enumerate(E1071_REFUSED):
        with pytest.raises(InputError, match=reason):
            import_model(saved_by_r / f"refused {index}.rds")
    command = "import", saved_by_r / "several.rda", "-o", tmp_path / "m.json"
    assert "several models: 'm', 'tuned'; choose one with --object" in cli(*command).err
    assert cli(*command, "--object", "tuned", "--data", saved_by_r / "odd words.csv").status == 0
    model = plainsvm.load(tmp_path / "m.json")
    assert (model.feature_names, model.label_column, model.provenance["imported"]["cost"]) == (("a", "b"), "kind", 7)


def test_e1071_written_for_libsvm(saved_by_r):
    data = read_data(saved_by_r / "odd words.csv", label="kind")
    files = {"scale_file": saved_by_r / "written.scale", "classes": saved_by_r / "levels.txt"}
    model = import_model(saved_by_r / "written.svm", data, **files)
    prediction = plainsvm.predict(model, read_data(saved_by_r / "odd words new.csv", model, labelled=False))
    assert_same_labels(model, prediction, (saved_by_r / "written.txt").read_text().splitlines(), rounding=1e-6)
    with pytest.raises(InputError, match="nowhere near"):
        import_model(saved_by_r / "written.svm", data)
    with pytest.raises(InputError, match="takes 4 features and its scaler gives 2"):
        import_model(saved_by_r / "partly.svm", scale_file=saved_by_r / "partly.scale")
    with pytest.raises(InputError, match="holds its own scaling"):
        import_model(saved_by_r / "odd words radial.rds", scale_file=saved_by_r / "written.scale")


def test_functions_and_other_packages_models_are_no_damage(saved_by_r):
    model = import_model(saved_by_r / "workspace.rda")
    new = read_data(saved_by_r / "odd words new.csv", model, labelled=False)
    assert plainsvm.predict(model, new).labels == (saved_by_r / "written.txt").read_text().splitlines()
    assert len(read_data(saved_by_r / "workspace.rda", model, table="d")) == 160
    with pytest.raises(InputError, match=r"^\S+ holds a kind of R object that cannot be read"):
        import_model(saved_by_r / "glm.rda")
    with pytest.raises(InputError, match="package kernlab"):
        import_model(saved_by_r / "kernlab.rds")


ONNX = {
    "rbf": lambda: pipe(StandardScaler(), SVC(C=20, gamma=1)),
    "poly": lambda: pipe(MinMaxScaler(), SVC(kernel="poly", degree=2, coef0=1)),
    "sigmoid": lambda: pipe(StandardScaler(), SVC(kernel="sigmoid", gamma=0.1, coef0=-0.3)),
    "linear": lambda: pipe(RobustScaler(), SVC(kernel="linear")),
    "pca": lambda: pipe(MaxAbsScaler(), PCA(3, whiten=True), NuSVC(nu=0.4)),
    "platt": lambda: pipe(StandardScaler(), SVC(probability=True, random_state=0)),
    "LinearSVC": LinearSVC,
    "logistic": lambda: pipe(StandardScaler(), LogisticRegression()),
}


@pytest.mark.parametrize("labels", ["two words", "two integers", "integers", "numerals"])
@pytest.mark.parametrize("name", ONNX)
def test_onnx(name, labels, tmp_path):
    x, y, new = simulated(LABELS[labels])
    graph = to_onnx(ONNX[name]().fit(x, y), x[:1].astype(np.float32)).SerializeToString()
    (tmp_path / "m.onnx").write_bytes(graph)
    expected, second = onnxruntime.InferenceSession(graph).run(None, {"X": new.astype(np.float32)})
    model = import_model(tmp_path / "m.onnx")
    prediction = plainsvm.predict(model, new, "float64" if labels in ("two words", "integers") else None)
    assert_same_labels(model, prediction, expected.tolist(), rounding=1e-4)  # onnxruntime computes in float32
    assert (prediction.probabilities is not None) == (name in ("platt", "logistic"))
    if prediction.probabilities is not None:
        theirs = [[row[label] for label in model.classes] for row in second]
        np.testing.assert_allclose(prediction.probabilities, theirs, atol=1e-5)


@pytest.mark.parametrize(
    ("estimator", "reason"),
    [
        (pipe(Normalizer(), SVC()), "operator Normalizer"),
        (CalibratedClassifierCV(SVC(), cv=2), "has 2"),
        (CalibratedClassifierCV(SVC(), cv=2, ensemble=False), "does not return its classifier's label"),
    ],
)
def test_onnx_refusals(estimator, reason, tmp_path):
    x, y, _ = simulated(LABELS["two integers"])
    (tmp_path / "m.onnx").write_bytes(to_onnx(estimator.fit(x, y), x[:1].astype(np.float32)).SerializeToString())
    with pytest.raises(InputError, match=reason):
        import_model(tmp_path / "m.onnx")


@pytest.mark.parametrize("norm", ["L1", "L2", "MAX", None])
def test_only_the_l1_normalizer_of_onnx_gives_probabilities(norm, tmp_path, caplog):
    x, y, new = simulated(LABELS["integers"])
    proto = to_onnx(ONNX["logistic"]().fit(x, y), x[:1].astype(np.float32))
    (normalizer,) = (node for node in proto.graph.node if node.op_type == "Normalizer")
    del normalizer.attribute[:]
    if norm:
        normalizer.attribute.append(onnx.helper.make_attribute("norm", norm))
    onnx.save(proto, tmp_path / "m.onnx")
    labels, shares = onnxruntime.InferenceSession(proto.SerializeToString()).run(None, {"X": new.astype(np.float32)})
    model = import_model(tmp_path / "m.onnx", x)
    assert_same_labels(model, plainsvm.predict(model, new), labels.tolist(), rounding=1e-4)
    adds_up = np.allclose([sum(row.values()) for row in shares], 1)
    assert bool(model.head.probabilities) == adds_up == (norm == "L1") == ("class alone" not in caplog.text)


def opencv_svm(kernel, kind=cv2.ml.SVM_C_SVC):
    svm = cv2.ml.SVM_create()
    svm.setType(kind), svm.setKernel(getattr(cv2.ml, f"SVM_{kernel}"))
    svm.setC(3), svm.setNu(0.4), svm.setGamma(0.2), svm.setDegree(3), svm.setCoef0(0.3)
    return svm


@pytest.mark.parametrize("labels", ["two integers", "integers"])
@pytest.mark.parametrize("kernel", ["LINEAR", "POLY", "RBF", "SIGMOID"])
def test_opencv(kernel, labels, tmp_path):
    x, y, new = simulated(LABELS[labels])
    joblib.dump(scaler := StandardScaler().fit(x), tmp_path / "scaler.pkl")
    svm = opencv_svm(kernel, cv2.ml.SVM_NU_SVC if kernel == "POLY" else cv2.ml.SVM_C_SVC)
    svm.train(scaler.transform(x).astype(np.float32), cv2.ml.ROW_SAMPLE, y.astype(np.int32))
    expected = svm.predict(scaler.transform(new).astype(np.float32))[1].ravel().astype(int).tolist()
    for name in ("m.xml", "m.yml", "m.json", "m.xml.gz"):
        svm.save(str(tmp_path / name))
        model = import_model(tmp_path / name, x, scale_file=tmp_path / "scaler.pkl", allow_pickle=True)
        assert_same_labels(model, plainsvm.predict(model, new), expected, rounding=1e-4)  # OpenCV computes in float32
    with pytest.raises(InputError, match="nowhere near its support vectors"):
        import_model(tmp_path / "m.xml", x)


def test_opencv_refusals(tmp_path):
    x, y, _ = simulated(LABELS["integers"])
    others = {"inter": opencv_svm("INTER"), "NU_SVR": opencv_svm("RBF", cv2.ml.SVM_NU_SVR)}
    for reason, other in (others | {"holds opencv_ml_knn": cv2.ml.KNearest_create()}).items():
        other.train(x.astype(np.float32), cv2.ml.ROW_SAMPLE, y.astype(np.int32))
        other.save(str(tmp_path / "m.xml"))
        with pytest.raises(InputError, match=f"cannot import .*{reason}"):
            import_model(tmp_path / "m.xml")
