"""Compaction of models with very many features or classes."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

import plainsvm
from plainsvm.dataset import Categories, Dataset
from plainsvm.prediction.scores import scores_of
from plainsvm.trainer.compaction import rival, size_search
from plainsvm.trainer.compaction.holdout import plan_holdout
from plainsvm.trainer.compaction.paired_test import PairedTest, classify
from plainsvm.trainer.compaction.students.normalisation import normalisation_for
from plainsvm.trainer.compaction.students.span import span_for

N_FEATURES = 300


def wide_rows(count, seed):
    """The classes are the two diagonals of a square, which lies in a plane among noisy features."""
    plane, rng = np.random.default_rng(0).normal(0, 0.5, (2, N_FEATURES)), np.random.default_rng(seed)
    corners = rng.choice([-1, 1], (count, 2))
    x = rng.normal(rng.normal(corners, 0.4) @ plane)
    return Dataset(tuple(map(str, range(N_FEATURES))), x, Categories("class", (0, 1), (corners.prod(axis=1) + 1) // 2))


ROWS, FRESH = wide_rows(200, 1), wide_rows(500, 2)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
def test_the_scores_within_the_span_are_nearly_the_teachers(kernel):
    model = plainsvm.train(
        ROWS, plainsvm.Settings(kernel=kernel, degree=2) if kernel == "poly" else plainsvm.Settings(kernel=kernel)
    )
    units = normalisation_for(model, ROWS.x)
    span = span_for(units, model, ROWS.x, np.random.default_rng(0))
    within, exact = span.scores(units.points(FRESH.x) @ span.basis.T), scores_of(model, FRESH.x)
    assert np.std(within - exact) < 0.15 * np.std(exact)


def test_a_wide_model_keeps_its_accuracy_in_a_few_centres(monkeypatch):
    monkeypatch.setattr(size_search, "SPAN_POINTS", 10_000)
    monkeypatch.setattr(size_search, "MOST_STARTS", 0)
    model, new = plainsvm.train(ROWS), wide_rows(7500, 3)  # enough for a single fold
    small = plainsvm.compact(model, new, vectors=4, arithmetic="fixed")
    assert small.n_vectors == 4 and small.transform.width <= 8
    full, kept = (np.mean(classify(each, FRESH.x) == FRESH.truth.codes) for each in (model, small))
    assert kept > full - 0.015 > 0.9


def test_one_tree_stands_for_the_trees_of_fewer_leaves(monkeypatch):
    rows = replace(ROWS, feature_names=ROWS.feature_names[:3], x=ROWS.x[:, :3])
    plan = plan_holdout(plainsvm.train(rows), rows, True, 1, 0)
    (fold,) = plan.folds
    training = fold.training.take(np.random.default_rng(0).permutation(len(fold.training)))
    accuracies = {
        leaves: DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=0)
        .fit(training.x, training.truth.codes)
        .score(fold.held_out.x, fold.held_out.truth.codes)
        for leaves in (2, 3, 5, 8, 128)
    }
    for leaves, accuracy in accuracies.items():
        monkeypatch.setattr(rival, "LEAVES", (leaves, 128))
        assert rival.best_small_tree(plan, 0).accuracy == max(accuracy, accuracies[128])


@pytest.mark.parametrize(("n_classes", "n_lost", "within"), [(30, 3, False), (100, 3, True), (100, 9, False)])
def test_among_many_classes_a_little_bad_luck_is_allowed(n_classes, n_lost, within):
    truth = np.repeat(np.arange(n_classes), 30)
    test = PairedTest(tuple(range(n_classes)), True, truth, truth, 0.6 * np.eye(n_classes)[truth])
    answers = np.where(np.arange(len(truth)) < n_lost, 1, truth)
    assert test.size(1, 1, answers, max_loss=2).within_limits == within
