import numpy as np
import pytest

import plainsvm
from plainsvm import InputError
from plainsvm.model.names import by_class, by_feature, by_pair, class_index, label_indexes
from plainsvm.project.acceptance import judge, judge_other
from plainsvm.project.definition import Limits
from plainsvm.project.simulation import simulate


@pytest.mark.parametrize(
    ("classes", "name", "index"),
    [
        (("C", "D"), "d", 1),
        (("D", "d"), "d", 1),
        (("ab", "AB"), "Ab", None),
        ((1, 2), "2.0", 1),
        (("01", "02"), "2", 1),
        (("1", "1.0"), "1.00", None),
        ((False, True), "TRUE", 1),
        ((False, True), "1", 1),
        (("a", "b"), "c", None),
    ],
)
def test_a_class_and_a_pair_are_found_by_one_rule(classes, name, index):
    assert class_index(classes, name) == index
    if index:
        assert by_pair(classes, {f"{name}, {classes[0]}": 1}, "limit") == {(0, 1): 1}


def test_a_label_in_data_keeps_its_letter_case():
    assert label_indexes(("D", "1"), ["d", "D", 1.0]).tolist() == [-1, 0, 1]


def test_two_values_for_one_class_are_refused():
    with pytest.raises(InputError, match="as 'D' and as 'd'"):
        by_class(("C", "D"), {"D": 0.9, "d": 0.8}, "min_recall")


def test_the_star_stands_for_the_features_that_are_not_named():
    assert by_feature(("a", "b", "c"), {"b": 2, "*": 1}, "x") == {0: 1, 1: 2, 2: 1}
    assert by_feature(("a", "*"), {"*": 1}, "x") == {1: 1}
    settings = plainsvm.Settings(kernel="linear", ranges={"*": (0, 70000), "x2": (-1, 80000)}, runs={"alarm": False})
    low, high = plainsvm.train(simulate(1, 100), settings).ranges
    assert (low[1], high[1]) == (-1, 80000) and (np.delete(high, 1) == 70000).all()


def test_the_previous_model_is_held_to_the_same_limits():
    data = simulate(1, 200)
    model = plainsvm.train(data, plainsvm.Settings(kernel="linear", runs={"alarm": False}))
    evaluation = plainsvm.evaluate(model, data)
    limits = Limits(min_recall={"d": 0.9}, min_pair_accuracy={"c, d": 0.9})
    expected = judge(limits, evaluation, {})
    assert [criterion.name for criterion in expected] == ["Recall of D", "Accuracy between C and D"]
    assert judge_other(limits, model.classes, evaluation, {}) == expected
    with_new_class = limits.replace(min_recall={"d": 0.9, "new": 0.5})
    assert judge_other(with_new_class, (*model.classes, "new"), evaluation, {}) == expected
