"""The proven bound against the oracle: over random models, and a search for each one's worst input."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plainsvm
from plainsvm.codegen.analysis.probes import probe_rows
from plainsvm.codegen.build import build
from plainsvm.codegen.ir.execution import classify, load
from plainsvm.codegen.numerics.interval import Interval
from plainsvm.dataset import Categories, Dataset
from plainsvm.errors import InputError
from plainsvm.model import Scaling
from plainsvm.validation import oracle
from plainsvm.validation.harness import deployed
from support import random_model, shared, unscaled
from support.random_models import varied_model, with_runs

ARITHMETICS = ["float32", "float64", "fixed"]


def outcomes(program, module, x):
    encoded = program.encode(x).tolist()
    results = [classify(program, module, row) for row in encoded]
    return results, np.array([module["_is_certain"](*pair) for pair in zip(encoded, results, strict=True)])


def shares_of_bound(program, module, x, bound):
    scores = np.ldexp([result.scores for result in outcomes(program, module, x)[0]], -program.score_bits)
    exact = oracle.scores(program.model, x, "decimal" if program.arithmetic.name == "float64" else "extended")
    return (oracle.errors(scores, exact) / bound).max(axis=1)


@pytest.mark.parametrize("arithmetic", ARITHMETICS)
@pytest.mark.parametrize("seed", range(24))
def test_no_search_finds_an_error_beyond_the_bound(seed, arithmetic):
    model, rows = varied_model(seed)
    program, rng = build(model, arithmetic), np.random.default_rng(seed)
    module, whole = load(program), [feature.whole for feature in model.inputs]
    count = 4 if arithmetic == "float64" else 12
    declared, usual = np.array([[(f.low, f.high), f.usual] for f in model.inputs]).transpose(1, 2, 0)
    for (low, high), bound in ((declared, program.bound), (usual, program.usual_bound)):
        corners = np.where(rng.random((count, len(low))) < 0.5, low, high)
        x, worst = np.vstack([rows[:count], corners]), 0
        for step in (0.1, 0.02, 0.002, 0):  # climb from the worst input so far
            shares = shares_of_bound(program, module, x, bound)
            worst = max(worst, shares.max())
            x = x[shares.argmax()] + rng.normal(size=(count, len(low))) * (high - low) * step
            x = np.clip(np.where(whole, np.rint(x), x), low, high)
        assert worst <= 1


@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
@pytest.mark.parametrize("seed", range(24))
def test_a_certain_class_is_the_oracles_even_at_a_boundary(seed, arithmetic):
    model, rows = varied_model(seed)
    model = model.replace(inputs=tuple(feature.replace(whole=False) for feature in model.inputs))
    program = build(model, arithmetic)
    module = load(program)

    def exact(x):
        answer = oracle.answer(model, x, oracle.scores(model, x))
        return np.where(answer.status == 0, answer.class_index, -1), answer.probabilities

    near, far = rows[:12].copy(), rows[12:24].copy()
    closing_in = [near.copy()]
    for step in range(28):
        middle = near / 2 + far / 2
        same = (exact(middle)[0] == exact(near)[0])[:, None]
        near, far = np.where(same, middle, near), np.where(same, far, middle)
        closing_in += [middle] * (step % 3 == 0)
    x = np.vstack(closing_in)
    (results, certain), (classes, probabilities) = outcomes(program, module, x), exact(x)
    given_classes = np.array([result.class_index for result in results])
    assert (given_classes[certain] == classes[certain]).all()
    assert not certain[given_classes < 0].any()
    assert certain[:12].sum() >= 0.5 * (classes[:12] >= 0).sum()
    if model.head.probabilities:
        generated = np.ldexp([result.probabilities for result in results], -program.probability_bits)
        assert np.abs(generated - probabilities).max() <= program.probability_bound


numbers = st.floats(-1e12, 1e12)


@given(st.lists(st.tuples(numbers, numbers, numbers), min_size=1, max_size=8))
def test_an_enclosure_holds_the_exact_result(triples):
    a, b, c = map(Interval.of, np.array(triples).T)
    found = ((a * b - c) * (a + c)).sum() * (abs(c[0]) + 1).reciprocal()
    exact = sum((x * y - z) * (x + z) for x, y, z in ([Fraction(v) for v in triple] for triple in triples))
    exact /= abs(Fraction(triples[0][2])) + 1
    assert abs(exact - Fraction(float(found.middle))) <= Fraction(float(found.radius))


def dataset(x, labels):
    return Dataset(tuple(f"x{j + 1}" for j in range(x.shape[1])), x, Categories.of("class", labels))


@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
def test_a_feature_that_the_input_type_cannot_resolve_is_refused(arithmetic):
    z = np.random.default_rng(0).normal(size=(200, 2))
    model = plainsvm.train(dataset(z * [1, 0.01] + [0, 1e6], z.sum(axis=1) > 0), plainsvm.Settings(cost=10))
    with pytest.raises(InputError, match=r"ill-conditioned.*subtract the typical value of 'x2'.*float64"):
        build(model, arithmetic)
    assert build(model, "float64").bound.max() < 1e-9


def test_the_ill_conditioned_checkerboard_is_refused_and_the_sound_one_is_not():
    table = np.loadtxt(shared("benchmarks/checker.txt"))
    data = dataset(table[:, 1:] / 100, table[:, 0])
    wide, narrow = (plainsvm.train(data, plainsvm.Settings(cost=1e5, gamma=g, scale="none")) for g in (0.5, 10))
    with pytest.raises(InputError, match=r"ill-conditioned.*lower cost.*float64"):
        build(wide, "float32")
    assert build(wide, "float64").bound.max() < 1e-5
    assert (deployed.predict(narrow, data.x, "float32").class_index == data.truth.codes).all()


def test_the_blood_model_has_a_tight_bound_and_keeps_its_classes_in_integers():
    train, test = (
        np.genfromtxt(shared(f"blood/cells_{part}.csv"), str, delimiter=",")[1:] for part in ("train", "test")
    )
    model = plainsvm.train(dataset(train[:, 1:3].astype(float), train[:, 3]), plainsvm.Settings(cost=10, gamma=0.5))
    x = test[:, 1:3].astype(float)
    program = build(model, "float32")
    single, fixed = (deployed.predict(model, x, arithmetic) for arithmetic in ("float32", "fixed"))
    module, result = load(program), load(program)["Result"]()
    certain = 0
    for result.class_index, result.scores in zip(single.class_index.tolist(), single.scores.tolist(), strict=True):
        certain += module["_is_certain"](None, result)
    assert program.bound.max() <= 0.02
    assert certain / len(x) >= 0.998
    assert np.mean(single.class_index == fixed.class_index) >= 0.9995


def test_the_bound_holds_at_the_last_counts_within_a_fractional_range():
    model = random_model(0, "linear")
    model = model.replace(inputs=(model.inputs[0].with_range(0.4, 40_000.6), *model.inputs[1:]))
    program, ends = build(model, "fixed"), model.ranges
    ends[:, 0] = 1, 40_000
    assert program.input_limits[:, 0].tolist() == [1, 40_000]
    assert shares_of_bound(program, load(program), ends, program.bound).max() <= 1


def test_a_needlessly_wide_range_costs_floats_nothing_and_is_refused_in_integers():
    model = random_model(0, "linear")
    unknown = {"low": -1e9, "high": 1e9, "usual": (-1e9, 1e9), "whole": False}
    model = model.replace(
        inputs=tuple(feature.replace(**unknown) for feature in model.inputs), transform=unscaled(len(model.inputs))
    )
    program, x = build(model, "float32"), np.random.default_rng(0).normal(size=(20, 3))
    assert shares_of_bound(program, load(program), x, 1e-5).max() <= 1
    with pytest.raises(InputError, match="declare a narrower range"):
        build(model, "fixed")


def extreme_model(seed):
    """Sizes that no sensible training gives: any of them must be computed within its bound, or be refused."""
    rng = np.random.default_rng([seed, 4])
    model, _ = varied_model(seed)

    def size(most):
        return 10 ** rng.uniform(-most, most) if rng.random() < 0.4 else 1.0

    features, offsets, scales, scaling = [], [], [], model.transform.scaling
    for feature, offset, scale in zip(model.inputs, scaling.offsets, scaling.scales, strict=True):
        unit, (low, high) = size(12), feature.usual
        low, high = (low, low) if rng.random() < 0.1 else (low, high)
        wider = (high - low) * rng.choice([0, 3, 1e4])
        ends = {"low": (low - wider) * unit, "high": (high + wider) * unit, "usual": (low * unit, high * unit)}
        offsets.append(offset * unit)
        scales.append(scale / unit * rng.choice([1, 1, 1, -1, 0, size(4)]))
        features.append(feature.replace(**ends, whole=False))
    model = model.with_transform(scaling=Scaling(offsets=offsets, scales=scales))
    first, *others = model.expansions
    kernel = first.kernel.replace(gamma=size(6), coef0=rng.choice([0, size(3)]), degree=int(rng.choice([1, 2, 9])))
    first = first.replace(kernel=kernel, centres=first.centres * size(3), coefficients=first.coefficients * size(15))
    model = model.replace(inputs=tuple(features), expansions=(first, *others), intercepts=model.intercepts * size(15))
    return with_runs(model, seed, align=rng.random() < 0.5) if min(scales) > 0 else model


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("arithmetic", ARITHMETICS)
@pytest.mark.parametrize("seed", range(40))
def test_an_extreme_model_keeps_its_bound_or_is_refused(seed, arithmetic):
    model = extreme_model(seed)
    try:
        program = build(model, arithmetic)
    except InputError as refusal:
        assert "To mend it" in str(refusal)
        return
    low, high = model.ranges
    x = np.vstack([probe_rows(model, 3), low, high, np.where(np.arange(len(low)) % 2, low, high)])
    assert shares_of_bound(program, load(program), x, program.bound).max() <= 1
