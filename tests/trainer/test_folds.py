import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plainsvm import Dataset, InputError
from plainsvm.dataset import Categories
from plainsvm.trainer.tuning.folds import make_folds


def table(labels, runs=None, weights=None):
    runs = None if runs is None else Categories.of("run", runs)
    return Dataset(("x",), np.arange(float(len(labels)))[:, None], Categories.of("class", labels), runs, weights)


@given(
    st.lists(st.tuples(st.integers(0, 4), st.integers(0, 6)), min_size=1, max_size=60), st.integers(2, 6), st.booleans()
)
def test_folds_never_leak_and_always_train_on_every_class(rows, n_folds, by_run):
    labels, runs = np.array([*rows, (9, 0), (9, 1)]).T
    folds = make_folds(table(labels, runs), n_folds, split="runs" if by_run else "rows")
    held_out = np.concatenate([fold.held_out for fold in folds])
    assert len(set(held_out)) == len(held_out)
    for fold in folds:
        assert sorted([*fold.training, *fold.held_out]) == list(range(len(labels)))
        assert set(labels[fold.training]) == set(labels)
        if by_run:
            assert not set(runs[fold.held_out]) & set(runs[np.intersect1d(fold.training, held_out)])


def test_rows_are_dealt_in_the_proportions_of_the_classes():
    labels = np.repeat(["a", "b", "c"], [100, 10, 1])
    for fold in make_folds(table(labels)):
        assert np.unique(labels[fold.held_out], return_counts=True)[1].tolist() == [20, 2]


def test_runs_of_one_class_each_are_spread_over_the_folds():
    runs = np.repeat(np.arange(15), 4)
    for fold in make_folds(table(runs % 3, runs)):
        assert np.bincount(runs[fold.held_out] % 3).tolist() == [4, 4, 4]


def test_a_row_without_weight_does_not_stand_for_its_class():
    data = table(list("aaaabb"), weights=np.array([1.0, 1, 1, 1, 1, 0]))
    assert all(4 in fold.training for fold in make_folds(data, 2))


def test_the_seed_decides_the_folds():
    first, again, other = (make_folds(table(np.arange(50) % 2), seed=seed)[0].held_out.tolist() for seed in (1, 1, 2))
    assert first == again != other


def test_impossible_splits_name_the_remedy():
    with pytest.raises(InputError, match="--split rows"):
        make_folds(table(list("aabb"), [1, 1, 2, 2]), split="runs")
    with pytest.raises(InputError, match="needs a run column"):
        make_folds(table(list("aabb")), split="runs")


@pytest.mark.parametrize("runs", [[1, 1, 2, 2], [1, 2, 3, 3]])
def test_rows_are_held_out_where_runs_could_not_judge_two_classes(runs):
    folds = make_folds(table(list("aabb"), runs))
    assert sorted(np.concatenate([fold.held_out for fold in folds])) == [0, 1, 2, 3]
