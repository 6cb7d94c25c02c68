"""The narrow integer code against the oracle, and what it costs."""

import re
from fractions import Fraction

import numpy as np
import pytest

import plainsvm
from plainsvm.codegen.backends.c_printer import CPrinter
from plainsvm.codegen.build import build
from plainsvm.codegen.ir.execution import classify, load
from plainsvm.codegen.ir.nodes import Type
from plainsvm.codegen.stages.narrow.kernel import power_table
from plainsvm.model import Projection, Scaling, describe_inputs
from plainsvm.model.steps import Clip
from plainsvm.validation import oracle
from plainsvm.validation.harness import deployed
from support import tool
from support.narrow_models import clipped, companded, narrow_model, narrow_rows, units_for
from support.window_models import random_windows, window_model


def is_narrow(program):
    return any(table.name == "narrow_powers" for table in program.tables)


def varied(seed):
    rng = np.random.default_rng([seed, 3])
    n_features, n_classes = int(rng.choice([1, 2, 5, 9, 23])), int(rng.choice([2, 3, 13]))
    model = narrow_model(
        seed,
        n_features,
        width=rng.choice([None, 1, 3, 6, 7, 18]),
        n_centres=int(rng.choice([1, 7, 60])),
        n_classes=n_classes,
        dedicated=rng.random() < 0.5,
        halving_bits=int(rng.integers(7, 13)),
        weight_bits=int(rng.integers(5, 12)),
    )
    projection = model.transform.projection
    if projection and n_features > 2 and rng.random() < 0.5:
        unused = Projection(matrix=projection.matrix * (np.arange(n_features) % 3 != 1), offset=projection.offset)
        model = model.with_transform(projection=unused)
    model = model.replace(expansions=(model.expansions[0].replace(looped=seed % 5 < 2),))
    rows = narrow_rows(seed, n_features)
    if seed % 3 == 1:
        return clipped(model, seed, from_zero=seed % 2), rows * units_for(seed, n_features)
    if seed % 6 == 3:
        return companded(model, seed), rows
    if seed % 6 == 2:  # counts of 0.01
        scaling = model.transform.scaling
        inputs = describe_inputs(model.feature_names, rows / 100, steps={"*": 0.01})
        scaling = scaling.replace(offsets=scaling.offsets / 100, scales=scaling.scales * 100)
        return model.with_transform(scaling=scaling).replace(inputs=inputs), rows / 100
    return model, rows


@pytest.mark.parametrize("seed", range(36))
def test_no_search_finds_an_error_beyond_the_bound(seed):
    model, rows = varied(seed)
    program, rng, (low, high) = build(model, "fixed"), np.random.default_rng(seed), model.ranges
    assert is_narrow(program) and not any(re.search("apply_clip|convert", f.name) for f in program.functions)
    counts = np.array([given.count_value if given.is_count else 0 for given in model.inputs])
    usable = program.decode(program.input_limits)
    module, x = load(program), np.vstack([rows[:20], np.where(rng.random((6, len(low))) < 0.5, low, high)])
    for step in (2, 0.5, 0.1, 0.02):  # climb from the worst input so far
        x = np.clip(np.where(counts, np.rint(x / np.where(counts, counts, 1)) * counts, x), *usable)
        scores = [classify(program, module, row).scores for row in program.encode(x).tolist()]
        shares = oracle.errors(np.ldexp(scores, -program.score_bits), oracle.scores(model, x)) / program.bound
        assert shares.max() <= 1
        x = x[shares.max(axis=1).argmax()] + rng.normal(0, step, (12, len(low))) * rows.std(axis=0)


def test_the_bound_is_nearly_reached_by_one_centre():
    """So no part of it could be left out unnoticed."""
    model = narrow_model(0, n_features=1, width=1, n_centres=1, n_classes=2, halving_bits=7, weight_bits=11)
    x = np.arange(*model.ranges[:, 0])[:, None]
    errors = oracle.errors(deployed.predict(model, x, "fixed").scores, oracle.scores(model, x))
    assert 0.4 < errors.max() / build(model, "fixed").bound.max() <= 1


@pytest.mark.parametrize(("table_bits", "fraction_bits"), [(4, 16), (5, 16), (6, 16), (4, 11)])
def test_the_exponential_keeps_its_error_and_fits_32_bits(table_bits, fraction_bits):
    entries, start, error = power_table(table_bits, fraction_bits)
    t = np.arange(1 << fraction_bits)
    n_rests = len(t) // len(entries)
    scaled = entries[t // n_rests] * (start - t % n_rests)
    ratios = scaled / 2.0 ** (16 + fraction_bits) / np.exp(-np.log(2) * t / len(t))
    assert np.abs(ratios - 1).max() <= error < 2 * 0.04 / len(entries) ** 2 + Fraction(1, len(t))
    assert scaled.max() < 2**32


def test_predict_has_byte_tables_and_nothing_wider_than_32_bits():
    program = build(narrow_model(0, n_features=36, width=12, n_centres=140, n_classes=6), "fixed")
    types = {table.name: table.type for table in program.tables}
    assert (types["centres"], types["coefficients"], types["position_weights"]) == (Type.U8, Type.I8, Type.I8)
    assert "64_t" not in "".join(map(CPrinter("m").definition, program.functions))


def test_a_model_just_off_the_grid_gets_the_wide_code_and_costs_far_more():
    model, x = narrow_model(0, n_features=36, width=8, n_centres=40, n_classes=6), narrow_rows(0, 36)[:5]
    (expansion,) = model.expansions
    for change in ({"centres": expansion.centres + 0.01}, {"coefficients": expansion.coefficients * 1.0001}):
        other = model.replace(expansions=(expansion.replace(**change),))
        assert not is_narrow(build(other, "fixed"))
    narrow, wide = (deployed.measure(m, "fixed", "cortex-m0plus", tool("arm-none-eabi-gcc"), x) for m in (model, other))
    assert narrow.flash < 0.6 * wide.flash and narrow.worst < 0.35 * wide.mean


@pytest.mark.parametrize(("width", "target"), [(3, "cortex-m0plus"), (7, "avr")])
def test_it_verifies_on_small_chips(tmp_path, width, target):
    model = narrow_model(2, n_features=9, width=width, n_centres=9)
    plainsvm.generate(model, tmp_path, name="m", arithmetic="fixed")
    assert plainsvm.verify(tmp_path, narrow_rows(2, 9, 40), targets=[target]).passed


@pytest.mark.parametrize(
    ("groups", "tables"),
    [
        ([0] * 30, set()),
        ([0] * 20 + [1] * 10, set()),
        ([0, 1, 2] * 10, {"shared_ranges", "range_of_input"}),
        (range(30), {"range"}),
    ],
)
def test_inputs_share_their_limits_and_each_is_still_tested(groups, tables):
    model = narrow_model(0, n_features=30, width=2, n_centres=3)
    inputs = tuple(given.with_range(-500 - k, 40_000 + k) for given, k in zip(model.inputs, groups, strict=True))
    program = build(model.replace(inputs=inputs), "fixed")
    assert {table.name for table in program.tables if "range" in table.name} == tables
    module, (low, high) = load(program), program.input_limits
    for ends, beyond in ((low, -1), (high, 1)):
        assert classify(program, module, ends.tolist()).class_index >= 0
        for row in (ends + beyond * np.eye(30, dtype=int)).tolist():
            assert classify(program, module, row).class_index == -1


def test_features_of_a_window_that_are_gathered_for_many_coordinates():
    """Their array had the name of the window's own."""
    window = window_model(8, 8, 2)
    rest = narrow_model(0, len(window.window.features), width=14, n_centres=3)
    columns = tuple(range(len(rest.inputs)))
    clip = Clip(columns=columns, lows=np.full(len(columns), -2.0), highs=np.full(len(columns), 2.0))
    scaling = Scaling(offsets=np.zeros(len(columns)), scales=rest.transform.scaling.scales * 64)
    model = rest.with_transform(steps=(clip,), scaling=scaling).behind(window.window, window.inputs)
    program, x = build(model, "fixed"), random_windows(3, 8, 2)
    scores = [classify(program, load(program), row).scores for row in program.encode(x).tolist()]
    assert any("gathered" in str(function.body) for function in program.functions if function.name == "project")
    assert (oracle.errors(np.ldexp(scores, -program.score_bits), oracle.scores(model, x)) <= program.bound).all()
