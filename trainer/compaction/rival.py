"""A small decision tree on the same folds. Where it does as well, it is far cheaper than any kernel model."""

import numpy as np

from plainsvm.provenance import Tree
from plainsvm.trainer.compaction.holdout import HoldoutPlan

LEAVES = (8, 32, 128)
MOST_VALUES = 1_000_000
"""Of the rows that one tree learns from."""


def best_small_tree(plan: HoldoutPlan, seed: int) -> Tree:
    """It reads the full model's features. Its size is chosen on the held-out rows, which flatters it a little."""
    from sklearn.tree import DecisionTreeClassifier

    right = np.zeros(len(LEAVES))
    for fold in plan.folds:
        features, limit = fold.teacher.transform.features, np.finfo(np.float32).max
        n_rows = max(500, MOST_VALUES // fold.teacher.transform.n_features // len(plan.folds))
        training = fold.training.take(np.random.default_rng(seed).permutation(len(fold.training))[:n_rows])
        x, held_out = (features(rows.x).clip(-limit, limit) for rows in (training, fold.held_out))
        tree = DecisionTreeClassifier(max_leaf_nodes=LEAVES[-1], random_state=seed % 2**32).fit(x, training.truth.codes)
        visited, classes = tree.decision_path(held_out).toarray(), tree.classes_[tree.tree_.value[:, 0].argmax(axis=1)]
        for k, leaves in enumerate(LEAVES):  # it grows best first, so its first nodes are the tree of fewer leaves
            ends = (visited * np.arange(len(classes)))[:, : 2 * leaves - 1].max(axis=1)
            right[k] += np.sum(classes[ends] == fold.held_out.truth.codes)
    return Tree(leaves=LEAVES[int(right.argmax())], accuracy=right.max() / plan.n_held_out)
