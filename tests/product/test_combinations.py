"""The features in seeded combinations, from training or import to verified code and audit packs.

Each either verifies and agrees with the exact model, or meets one of the REFUSALS. PLAINSVM_COMBINATIONS=N runs the
first N, which are chosen to cover pairs of features.
"""

import json
import os
import re
from contextlib import nullcontext

import numpy as np
import pytest
import skops.io
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, OneClassSVM

import plainsvm
from support import tool
from support.combinations import N_RUNS, N_TEST_RUNS, covering, simulated, write_csv
from support.packs import failures
from support.verifying import without_mutants

IN_THE_SUITE = (5, 6, 12, 13, 14, 19, 20, 22, 28, 34)
"""Quick ones that differ much."""
SEEDS = range(int(os.environ.get("PLAINSVM_COMBINATIONS", 0))) or IN_THE_SUITE
CASES = covering(max(SEEDS) + 1)
BUDGETS = {"vectors": 6, "max_loss": 2, "flash": 6_000, "instructions": 200_000}
REFUSALS = {
    "imported probabilities need floating point": {"wrapping": "calibrated", "arithmetic": "fixed"},
    "depends on imported probabilities that have no bound": {"wrapping": "calibrated", "code": "shortcut"},
    "points fewer of the synthetic anomalies.*; give --": {"one_class": True},
    "on held-out rows, where 5 are allowed; --.* would do": {"one_class": False},
    "no model fits in --flash.*; the smallest budget": {"arithmetic": "float64", "compact": "flash"},
    "in fixed: it is too ill-conditioned": {"arithmetic": "fixed", "values": "far from 0", "align": True},
    "no cell of so coarse a grid is proven": {"code": "shortcut"},
    "(does not fit the|with its test the code needs|cannot hold).*atmega": {"target": "avr"},
}
"""What a refusal says, and the choices that may lead to it."""


def input_settings(case, x):
    low, high = x[:, 0].min().item(), x[:, 0].max().item()
    step = 1 if case["values"] == "whole" else float(f"{x[:, 0].std() / 3000:.0e}")
    settings = {"range": {"ranges": {"x1": [0.8 * low, 1.2 * high]}}, "step": {"steps": {"x1": step}}, None: {}}
    return settings[case["inputs"]]


def train_settings(case, x, folder):
    low, high = np.quantile(x[:, 0], [0.02, 0.98])
    settings = {"scale": case["scale"], **input_settings(case, x)}
    if warp := case["transform"]:
        feature = "mean(x1)" if case["source"] == "windows" else "x1"
        settings["transforms"] = {feature: f"clip:{low}:{high}" if warp == "clip" else warp}
    if case.get("compensate"):
        (folder / "spillover.csv").write_text("x1,x2\n1,0.1\n0.02,1\n")
        settings["compensate"] = str(folder / "spillover.csv")
    if case["source"] == "windows":
        settings |= {"window": 8, "hop": case["hop"]}
    if case["one_class"]:
        return settings | {"one_class": True}
    fits = {
        "specialist": {"specialists": [{"classes": ["A", "B"], "cost": 3}]},
        "tuned": {"costs": [1, 10], "folds": 3},
        "logistic": {"objective": "logistic"},
        "balanced": {"class_weights": "balanced"},
    }
    decisions = {
        "probabilities": {"probabilities": True},
        "loss": {"loss_matrix": {"B": {"A": 5}}},
        "doubt": {"doubt_below": 0.7},
    }
    settings |= fits.get(case["fit"], {}) | decisions.get(case["decision"], {})
    runs = {"alarm": case["alarm"], "align": case.get("align", False)}
    return settings | {"kernel": case["kernel"], "reject_novel": case["novelty"], "runs": runs}


def import_settings(case, x, labels, folder):
    machine = OneClassSVM(nu=0.05, gamma=0.3) if case["one_class"] else SVC(kernel=case["kernel"], gamma=0.1)
    estimator = make_pipeline(StandardScaler(), *[PCA()] * (case["wrapping"] == "pca"), machine)
    if case["wrapping"] == "calibrated":
        estimator = CalibratedClassifierCV(estimator, cv=2)
    estimator.fit(x, labels)
    settings = {"file": str(folder / "model.skops"), **input_settings(case, x)}
    if case["wrapping"] == "scaler file":
        estimator, settings["scale_file"] = machine, str(folder / "scaler.skops")
        skops.io.dump(StandardScaler().fit(x), settings["scale_file"])
    skops.io.dump(estimator, settings["file"])
    return settings


def project_for(case, seed, folder):
    """The keys of a project file, whose data and models are written into the folder."""
    x, labels, run = simulated(case, seed, range(N_RUNS))
    write_csv(folder / "train.csv", x, labels, run, case)
    write_csv(folder / "test.csv", *simulated(case, seed, range(N_RUNS, N_RUNS + N_TEST_RUNS)), case)
    data = {"run": "run"} if case["runs"] else {}
    code = {"shortcut": {"shortcut": 256}, "without runs": {"without": ["runs"]}, None: {}}[case["code"]]
    project = {
        "data": data | ({"weights": "weight"} if case.get("weights") else {}),
        "code": code | {"arithmetic": case["arithmetic"]},
        "compact": {case["compact"]: BUDGETS[case["compact"]]} if case["compact"] else {},
    }
    if case["source"] == "imported":
        return project | {"import": import_settings(case, x, labels, folder)}
    return project | {"train": train_settings(case, x, folder)}


def model_of(project, folder):
    data = plainsvm.read_data(folder / "train.csv", labelled=None, **project["data"])
    if "train" in project:
        return plainsvm.train(data, plainsvm.Settings(**project["train"]), advise=False), data
    settings = dict(project["import"])
    return plainsvm.import_model(settings.pop("file"), data, **settings), data


def check_code(case, project, folder):
    model, data = model_of(project, folder)
    if project["compact"]:
        target = None if case["target"] == "host" else case["target"]
        model = plainsvm.compact(model, data, **project["compact"], arithmetic=case["arithmetic"], target=target)
    model.save(folder / "model.json")
    assert plainsvm.load(folder / "model.json").identifier == model.identifier
    plainsvm.generate(plainsvm.load(folder / "model.json"), folder / "code", **project["code"])
    test = plainsvm.read_data(folder / "test.csv", model)
    with nullcontext() if case["depth"] == "whole" else without_mutants():
        found = plainsvm.verify(folder / "code", test, targets=[case["target"]], prove=case["depth"] == "proof")
    assert found.passed, failures(found)
    return model


def as_toml(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{json.dumps(key)} = {as_toml(each)}" for key, each in value.items()) + " }"
    return f"[{', '.join(map(as_toml, value))}]" if isinstance(value, list) else json.dumps(value)


def check_pack(case, project, folder):
    model_of(project, folder)[0].save(folder / "previous.json")
    project["data"] |= {"train": "train.csv", "test": "test.csv"}
    project["code"] |= {"targets": [case["target"]], "prove": False}
    project |= {"name": "model", "previous": "previous.json"}
    (folder / "p.toml").write_text("".join(f"{key} = {as_toml(value)}\n" for key, value in project.items() if value))
    with without_mutants():
        evidence = plainsvm.build(folder / "p.toml", folder / "pack")
        assert not failures(evidence), failures(evidence)
        audit = plainsvm.audit(folder / "pack", folder)
    assert audit.passed and not failures(audit), failures(audit)
    return plainsvm.load(folder / "pack" / "model.json")


@pytest.mark.parametrize("seed", SEEDS)
def test_a_combination_verifies_or_is_refused_with_its_reason(seed, tmp_path):
    case = CASES[seed]
    print(case)
    for needed in ["simavr"] * (case["target"] == "avr") + ["frama-c"] * (case["depth"] == "proof"):
        tool(needed)
    project = project_for(case, seed, tmp_path)
    try:
        model = (check_pack if case["depth"] == "pack" else check_code)(case, project, tmp_path)
    except plainsvm.InputError as refusal:
        if not any(re.search(words, str(refusal)) and when.items() <= case.items() for words, when in REFUSALS.items()):
            raise
        print("refused:", refusal)
        return
    test = plainsvm.read_data(tmp_path / "test.csv", model)
    (deployed, runs), (exact, _) = (plainsvm.predict_runs(model, test, each) for each in (case["arithmetic"], None))
    # A one-class boundary may be so flat that many rows lie on it, within the solver's tolerance.
    clear = (np.abs(exact.scores[:, 0]) > 1e-3) | (not model.is_one_class)
    assert np.count_nonzero((deployed.class_index != exact.class_index) & clear) <= 1 + len(clear) // 100
    assert np.mean(clear & (exact.class_index >= 0)) > 0.5
    assert sum(sum(run.counts) for run in runs) == np.count_nonzero(deployed.class_index >= 0)
    assert plainsvm.count(model, test).counts.sum() == np.count_nonzero(exact.class_index >= 0)
