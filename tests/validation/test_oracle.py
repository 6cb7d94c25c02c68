"""The oracle, against values worked out exactly, against scikit-learn, and against the library's own prediction."""

import json
import math
from decimal import Decimal
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

import plainsvm
from plainsvm.model import KERNELS, Expansion, Input, Kernel, Model, Novelty, Probabilities, Projection, Votes
from plainsvm.prediction.rows import predict_rows
from plainsvm.prediction.runs import split_runs
from plainsvm.validation import oracle
from plainsvm.validation.oracle.kernels import Terms
from plainsvm.validation.report.formulas import kernel_formula
from support import ROOT, random_model, random_rows

PRECISIONS = ["double", "extended", "decimal"]


def one_kernel(kernel):
    return Model(
        inputs=(Input(name="x", low=-9, high=9, usual=(0, 1)),),
        classes=("A", "B"),
        transform={"scaling": {"offsets": [1], "scales": [0.5]}},
        intercepts=[0.25],
        expansions=(Expansion(kernel=kernel, centres=[[1.0]], coefficients=[[2.0]]),),
    )


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize(
    ("kernel", "value"),
    [
        (Kernel(kind="linear"), -2),
        (Kernel(kind="poly", gamma=2, coef0=1, degree=3), -27),
        (Kernel(kind="rbf", gamma=0.25), math.exp(-2.25)),
        (Kernel(kind="sigmoid", gamma=0.5, coef0=0.25), math.tanh(-0.75)),
        (Kernel(kind="custom", function=lambda rows, centres: np.abs(rows - centres.T)), 3),
    ],
)
def test_each_kernel_at_one_point(kernel, value, precision):
    score = oracle.scores(one_kernel(kernel), np.array([[-3.0]]), precision)
    assert float(score[0, 0]) == pytest.approx(0.25 + 2 * value, rel=1e-15)


def test_decimal_precision_is_real():
    score = oracle.scores(one_kernel(Kernel(kind="rbf")), np.array([[5.0]]), "decimal")[0, 0]
    reciprocal_e = sum(Fraction((-1) ** n, math.factorial(n)) for n in range(50))
    assert isinstance(score, Decimal)
    assert abs(Fraction(score) - Fraction(1, 4) - 2 * reciprocal_e) < 1e-38


def test_it_gives_scikit_learns_decision_values_and_labels():
    from sklearn.svm import SVC

    from plainsvm.trainer.importers import from_sklearn

    x = np.random.default_rng(0).normal(size=(300, 2))
    peer = SVC(gamma=0.7, decision_function_shape="ovo").fit(x, np.arange(300) % 4)
    model = from_sklearn(peer)
    scores = oracle.scores(model, x)
    assert oracle.errors(peer.decision_function(x), scores).max() < 1e-12
    assert oracle.answer(model, x, scores).class_index.tolist() == peer.predict(x).tolist()


def variants():
    rng = np.random.default_rng(0)
    votes, highest = random_model(1, n_classes=4), random_model(2, "poly", "highest", n_classes=4)

    def probabilities(n, **more):
        return Probabilities(slopes=rng.uniform(1, 3, n), offsets=rng.normal(0, 0.3, n), **more)

    mapped = Expansion(
        kernel=Kernel(kind="linear"),
        centres=[[1, -2, 0.5]],
        coefficients=np.ones((1, 6)),
        inputs=((2,), (0, 0), (0, 1)),
    )
    ensemble = Votes(members=2, probabilities=probabilities(6, method="sigmoids"))
    return {
        "precedence": votes.with_head(precedence=(2, 0, 3, 1)),
        "projection": highest.with_transform(projection=Projection(matrix=rng.normal(size=(3, 3)), offset=[1, 0, -1])),
        "two expansions": votes.replace(expansions=(*votes.expansions, mapped)),
        "softmax": votes.with_head(probabilities=probabilities(6, doubt_below=0.5)),
        "loss": highest.with_head(probabilities=probabilities(4, loss=rng.random((4, 4)))),
        "coupled": votes.with_head(precedence=(3, 1, 0, 2), probabilities=probabilities(6, method="coupled")),
        "sigmoids": votes.with_head(probabilities=probabilities(4, method="sigmoids", decides=False)),
        "two classes": random_model(1, n_classes=2).with_head(probabilities=probabilities(1, method="sigmoids")),
        "ensemble": votes.replace(classes=("A", "B", "C"), head=ensemble),
        "novelty": votes.replace(novelty=Novelty(centres=rng.normal(size=(3, 3)), radii=[1, 1.5, 2])),
    }


@pytest.mark.parametrize("name", variants())
def test_it_agrees_with_the_library_on_all_that_a_model_can_hold(name):
    model = variants()[name]
    x = random_rows(1 if model.head.pairwise else 2)
    library, scores = predict_rows(model, x), oracle.scores(model, x)
    answer = oracle.answer(model, x, scores)
    assert oracle.errors(library.scores, scores).max() < 1e-11
    assert oracle.errors(library.scores[:5], oracle.scores(model, x[:5], "decimal")).max() < 1e-11
    assert answer.status.tolist() == library.status.tolist()
    assert np.where(answer.status == 0, answer.class_index, -1).tolist() == library.class_index.tolist()
    if model.head.probabilities:
        assert np.abs(answer.probabilities - library.probabilities).max() < 1e-11


@pytest.mark.parametrize("rule", ["votes", "highest"])
def test_a_settled_class_survives_every_extreme_shift(rule):
    model = random_model(0, rule=rule, n_classes=4).with_head(precedence=(1, 3, 0, 2))
    x, scores = np.zeros((400, 3)), np.random.default_rng(0).normal(size=(400, model.n_scores))
    shifts = product((-0.3, 0.3), repeat=model.n_scores)
    classes = np.array([oracle.answer(model, x, scores + shift).class_index for shift in shifts])
    settled = oracle.settled_by_scores(model, scores, 0.3)
    assert 0.3 < settled.mean() < 0.9
    assert not np.ptp(classes, axis=0)[settled].any()


@pytest.mark.parametrize("kind", sorted(KERNELS.keys() - {"custom"}))
def test_the_formula_in_the_report_is_the_kernel_of_the_oracle(kind):
    kernel, u, centre = Kernel(kind=kind, gamma=0.3, degree=2, coef0=0.7), np.array([0.5, -1.0]), np.array([2.0, 0.25])
    argument, _, formula = kernel_formula(kernel.model_dump()).partition(",   k = ")
    a = np.square(u - centre).sum() if "²" in argument else u @ centre
    in_python = formula.replace("−", "-").replace("×", "*").replace("^", "**")
    terms = Terms.of(Expansion(kernel=kernel, centres=[centre], coefficients=[[1.0]]), "double")
    assert eval(in_python, {"a": a, "exp": np.exp, "tanh": np.tanh}) == pytest.approx(terms.at(u[None])[0, 0])


@pytest.mark.parametrize("name", ["alarm", "aligned"])
def test_runs_get_the_classes_and_verdicts_that_the_first_release_gave(name):
    folder = ROOT / "tests/released/0.1.0"
    model, expected = (
        plainsvm.load(folder / f"models/{name}.json"),
        json.loads((folder / "predictions.json").read_text()),
    )
    data = plainsvm.read_data(folder / "rows.csv", model, run="run")
    class_index, verdicts = np.zeros(len(data), dtype=int), []
    for rows in split_runs(data.runs, len(data)).values():
        class_index[rows], verdict = oracle.answer_run(model, data.x[rows])
        verdicts.append(verdict.name)
    assert "".join([*model.classes, "-"][k] for k in class_index) == expected[name]["classes"]
    assert verdicts == expected[name]["verdicts"]
