from dataclasses import replace

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import plainsvm
from plainsvm.codegen.build import build
from plainsvm.codegen.stages.narrow.choice import feature_count_values
from plainsvm.dataset import Categories, Dataset
from plainsvm.prediction.scores import scores_of
from plainsvm.trainer.compaction.collapse import collapse
from plainsvm.trainer.compaction.holdout import plan_holdout
from plainsvm.trainer.compaction.paired_test import PairedTest, classify, paired_test_for
from plainsvm.trainer.compaction.size_search import Job, SizeSearch, stored_numbers
from plainsvm.trainer.compaction.students.learning import first_guess, learn
from plainsvm.trainer.compaction.students.normalisation import normalisation_for
from plainsvm.trainer.compaction.students.small_model import as_model
from plainsvm.trainer.compaction.students.student import Shape, hellinger, loss_and_gradient
from plainsvm.trainer.fit.logistic import cross_entropy
from support import random_model, random_rows

SHAPES = [
    Shape(),
    Shape(scales_features=False),
    Shape(narrowed=2),
    Shape(dedicated=True),
    Shape(kind="poly", degree=3),
    Shape(kind="poly", degree=2, narrowed=2, scales_features=False),
    Shape(kind="linear"),
]


def random_student(shape, z, n_classes, rng):
    limits = np.outer([-1, 1], np.ones(z.shape[1])) if shape.clipped else None
    student = first_guess(shape, 6, z, np.arange(len(z)) % n_classes, n_classes, limits)
    student = student.with_parameters([values + rng.normal(0, 0.3, values.shape) for values in student.parameters])
    owned = np.arange(n_classes)[:, None] == student.owners
    return replace(student, coefficients=student.coefficients * owned) if shape.dedicated else student


@pytest.mark.parametrize("shape", [*SHAPES, Shape(clipped=True), Shape(clipped=True, narrowed=2)], ids=str)
@pytest.mark.parametrize("divergence", [cross_entropy, hellinger])
def test_gradient_matches_finite_differences(shape, divergence):
    rng = np.random.default_rng(0)
    z, targets, weights = rng.normal(size=(30, 4)), rng.dirichlet(np.ones(3), 30).T, rng.random(30)
    student = random_student(shape, z, 3, rng)
    _, gradient = loss_and_gradient(student, z, targets, weights, 0.1, divergence)
    for index, values in enumerate(student.parameters):
        direction = rng.normal(size=values.shape) * (values != 0)

        def loss(step, index=index, direction=direction):
            moved = student.parameters
            moved[index] = moved[index] + step * direction
            return loss_and_gradient(student.with_parameters(moved), z, targets, weights, 0.1, divergence)[0]

        assert (gradient[index] * direction).sum() == pytest.approx((loss(1e-6) - loss(-1e-6)) / 2e-6, rel=1e-5)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_the_model_scores_as_the_student_does(shape, n_classes):
    x = random_rows(3, 4)
    normalisation = normalisation_for(random_model(3, n_features=4, n_classes=n_classes), x)
    student = random_student(shape, normalisation.points(x), n_classes, np.random.default_rng(1))
    model, logits = (
        as_model(normalisation, student),
        student.logits(normalisation.points(x)).T / normalisation.sharpness,
    )
    scores = scores_of(model, x)
    leads = scores if n_classes == 2 else scores[:, :1] - scores[:, 1:]
    assert leads == pytest.approx(logits[:, :1] - logits[:, 1:], abs=1e-5)
    assert stored_numbers(model) == shape.numbers(6, 4, n_classes)


@pytest.mark.parametrize(("n_features", "n_classes", "vectors"), [(5, 2, 1), (5, 3, 3), (2, 5, 2)])
def test_a_linear_model_collapses_to_the_same_scores(n_features, n_classes, vectors):
    model, x = random_model(0, "linear", n_features=n_features, n_classes=n_classes), random_rows(0, n_features)
    assert collapse(model).n_vectors == vectors
    assert scores_of(collapse(model), x) == pytest.approx(scores_of(model, x), abs=1e-10)


def noise(seed, n_rows=400):
    rng = np.random.default_rng(seed)
    return Dataset(("a", "b", "c"), rng.normal(size=(n_rows, 3)), Categories.of("class", rng.integers(2, size=n_rows)))


@pytest.mark.parametrize("imported", [False, True])
def test_a_model_that_memorised_noise_is_judged_at_chance(imported):
    data = noise(0)
    if imported:
        model = plainsvm.from_sklearn(SVC(C=100, gamma=20).fit(data.x, data.truth.codes))
    else:
        model = plainsvm.train(data, plainsvm.Settings(cost=100, gamma=20))
    assert np.mean(plainsvm.predict(model, data.x).class_index == data.truth.codes) > 0.99
    shuffled = replace(data.take(np.random.default_rng(0).permutation(len(data))), feature_names=model.feature_names)
    paired_test = paired_test_for(plan_holdout(model, shuffled, True, 10_000, 0).folds, True)
    assert len(paired_test.truth) == len(data)
    assert np.mean(paired_test.full == paired_test.truth) < 0.6


def test_an_imported_model_is_refitted_with_its_own_projection_and_costs():
    data, options = noise(1), {"C": 3, "gamma": 0.7, "class_weight": {0: 1.3}}
    pipeline = make_pipeline(PCA(2), SVC(**options)).fit(data.x, data.truth.codes)
    model = plainsvm.from_sklearn(pipeline)
    fold = plan_holdout(model, replace(data, feature_names=model.feature_names), True, 1, 0).folds[0]
    project = pipeline[0].transform
    peer = SVC(**options).fit(project(fold.training.x), fold.training.truth.codes)
    assert -scores_of(fold.teacher, data.x)[:, 0] == pytest.approx(peer.decision_function(project(data.x)), abs=0.01)


def test_fresh_rows_judge_the_model_itself_and_runs_stay_whole():
    model = plainsvm.train(noise(0))
    fresh = replace(noise(1), runs=Categories.of("run", np.arange(400) % 7))
    for fold in plan_holdout(model, fresh, True, 10_000, 0).folds:
        assert fold.teacher is model
        assert not set(fold.training.runs.codes) & set(fold.held_out.runs.codes)


def passes(lost, gained, confidence, max_loss, rare_lost=0):
    """10,000 rows, 50 of a rare class. The full model believes in its own answers with this confidence."""
    truth = np.repeat([0, 1, 2], [4975, 4975, 50])
    full, small = truth.copy(), truth.copy()
    small[:lost], full[lost : lost + gained], small[len(truth) - rare_lost :] = 1, 1, 0
    rival = np.where(small != full, small, (full + 1) % 3)
    beliefs = np.eye(3)[full] * confidence + np.eye(3)[rival] * (1 - confidence)
    return PairedTest((0, 1, 2), True, truth, full, beliefs).size(1, 1, small, max_loss).within_limits


def test_the_limit_on_the_loss():
    assert passes(lost=20, gained=12, confidence=0.55, max_loss=0.1)
    assert not passes(lost=22, gained=10, confidence=0.55, max_loss=0.1), "12 rows are over the limit of 10"
    assert not passes(lost=54, gained=50, confidence=0.7, max_loss=0.1), "the small count is luck"
    assert passes(lost=30, gained=80, confidence=0.7, max_loss=0.1), "the small model is surely better"


def test_a_rare_class_may_not_pay_for_the_rest():
    assert passes(lost=0, gained=0, confidence=0.9, max_loss=1, rare_lost=1)
    assert not passes(lost=0, gained=0, confidence=0.9, max_loss=1, rare_lost=3)


def test_a_companded_student_sees_what_the_full_model_does_and_gets_narrow_code():
    rng = np.random.default_rng(0)
    warped = rng.normal(size=(400, 3))
    x = np.rint(np.column_stack([5 * np.sinh(2 * warped[:, :2]), 100 + 20 * warped[:, 2]]))
    data = Dataset(("a", "b", "c"), x, Categories.of("class", (warped[:, 0] > warped[:, 1] * warped[:, 2]) * 1))
    model = plainsvm.train(data, plainsvm.Settings(transforms={"a": "asinh:5", "b": "asinh:5"}))
    search = SizeSearch(Job(model, data, True, 0, feature_count_values), plan_holdout(model, data, True, 1, 0), 30)
    shape = Shape(narrow=True, companded=True)
    seen, taught = search.examples(shape).z, search.examples(Shape()).z
    assert min(np.corrcoef(seen[:, j], taught[:, j])[0, 1] for j in range(3)) > 0.97
    small = search.as_model(learn(search.examples(shape), shape, 8, 0, rng))
    assert [step.kind for step in small.transform.steps] == ["compand"]
    assert "narrow_powers" in {table.name for table in build(small, "fixed").tables}
    assert np.mean(classify(small, x) == classify(model, x)) > 0.97
