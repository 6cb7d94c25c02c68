"""What the generated code says of itself is true and complete: contracts, names, formulas and outcomes."""

import re
import struct
from dataclasses import replace
from fractions import Fraction
from functools import cache

import numpy as np
import pytest

from plainsvm.codegen.analysis.probes import _moved_onto, probe_rows
from plainsvm.codegen.backends.c_printer import CPrinter, literal
from plainsvm.codegen.backends.sources import render_sources
from plainsvm.codegen.build import build
from plainsvm.codegen.ir.builder import Body
from plainsvm.codegen.ir.contracts import RESULT
from plainsvm.codegen.ir.execution import classify, load, trace
from plainsvm.codegen.ir.nodes import Type, Variable
from plainsvm.codegen.numerics.interval import Interval
from plainsvm.codegen.stages import transform
from plainsvm.model import Projection
from plainsvm.model.steps import Clip
from plainsvm.prediction.scores import scores_of
from support.kinds import FLOATING_ONLY, KINDS

CASES = [(k, a) for k in KINDS for a in ("float32", "fixed") if not (k in FLOATING_ONLY and a == "fixed")]
every_program = pytest.mark.parametrize(("kind", "arithmetic"), CASES)


@cache
def program_of(kind, arithmetic):
    return build(KINDS[kind], arithmetic)


def code_of(program):
    return "\n".join(map(CPrinter("m").definition, program.functions))


@every_program
def test_every_call_keeps_its_contract(kind, arithmetic):
    program = program_of(kind, arithmetic)
    low, high = program.model.ranges
    corners = np.where(np.random.default_rng(0).random((3, len(low))) < 0.5, low, high)
    contracts, checked = {f.name: program.contract(f) for f in program.functions}, 0
    for x in (*probe_rows(program.model, 2), *corners, high + 1e6):
        for call in trace(program, x):
            for name, quantity in contracts[call.function].items():
                if quantity.range:
                    values = np.atleast_1d((call.arguments | {RESULT: call.result})[name])
                    least, most = quantity.range
                    values = values[: len(least)] if least.ndim else values
                    assert ((least <= values) & (values <= most)).all(), (call.function, name)
                    checked += 1
    assert checked >= 20


@pytest.mark.parametrize("kind", sorted(KINDS.keys() - FLOATING_ONLY))
def test_in_integers_every_number_has_its_format_and_range(kind):
    program = program_of(kind, "fixed")
    for function in program.functions:
        contract = program.contract(function)
        any_format = re.fullmatch(r"min|clamp|times_position|round_shift_\d+", function.name)
        numbers = [*function.parameters, *([Variable(RESULT, function.result.type)] if function.result else [])]
        for number in (number for number in numbers if number.type in (Type.I32, Type.I64)):
            assert any_format or contract[number.name].bits is not None, (function.name, number.name)
            assert number.alias == "input_t" or contract[number.name].range, (function.name, number.name)


@every_program
def test_every_constant_has_a_name(kind, arithmetic):
    """Apart from 0, 1 and 2, the rounds of a loop that is written out, and the shift in the name of its function."""
    code = code_of(program_of(kind, arithmetic))
    code = re.sub(r"\[(?:j \+ )?\d+U?\]|best = \d+U|lifted >> \d+U|BLOCK_LENGTH\) \+ 1U", "", code)
    assert set(re.findall(r"(?<![\w.])\d[\w.]*", code)) <= {n + end for n in "012" for end in ("", "U", "LL", ".0f")}


WORDS = """a and argmax argmin asinh at clamped each else for from if in is likewise ln max member min most of on or
over round sign sum the their then to votes what where with adds centre odds pair i j k s"""


@every_program
def test_formulas_use_the_names_of_the_code(kind, arithmetic):
    program = program_of(kind, arithmetic)
    names = {re.sub("^[mM]_", "", word) for word in re.findall(r"\w+", code_of(program))} | set(WORDS.split())
    for function in program.functions:
        assert set(re.findall(r"[A-Za-z]\w*", function.formula)) <= names, function.formula
        assert "..." not in function.formula


@pytest.mark.parametrize(
    ("kind", "given"),
    [
        ("rbf", "NO_VERDICT"),
        ("loss and novelty", "NO_VERDICT NOVEL DOUBTFUL"),
        ("alarm", "RELIABLE TOO_FEW_ROWS REJECTED_ROWS INSIDE_MARGIN DISPLACED_CENTRES WIDE_SPREAD"),
    ],
)
def test_the_header_describes_only_what_the_model_can_give(kind, given):
    header = render_sources(program_of(kind, "float32"), "m")["m.h"]
    described = dict(re.findall(r"    M_(\w+) = \d+,? /\* (.*) \*/", header))
    assert len(described) == 19
    expected = {"OK", "INVALID_INPUT", "SELF_TEST_FAILED", "TOO_MANY_ROWS", *given.split()}
    assert {name for name, text in described.items() if "Never" not in text} == expected


@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
def test_the_later_stages_take_what_a_step_of_the_transform_gives(monkeypatch, arithmetic):
    """The step reverses the inputs, and owns up to an error."""

    def reverse(step, name, builder, before):
        body, out = Body(), replace(before.variable, name="reversed", alias="")
        for j in range(3):
            body.set(out[j], before.variable[2 - j])
        function = builder.define("reverse", (before.variable, replace(out, writable=True)), body, doc="")
        bits, ranges = before.bits[::-1], before.ranges[..., ::-1]
        limits, error = builder.arithmetic.store(ranges, bits), before.error[::-1] + Interval.of(claimed)
        return transform.StepCode(
            function, replace(before, variable=out, bits=bits, ranges=ranges, limits=limits, error=error)
        )

    model = KINDS["loss and novelty"]
    x, claimed = probe_rows(model, 4), 0.0
    idle = Clip(columns=(0,), lows=[-1e30], highs=[1e30])
    reversing = model.replace(inputs=model.inputs[::-1]).with_transform(steps=(idle,))
    monkeypatch.setattr(transform, "_write_step", reverse)
    monkeypatch.setattr("plainsvm.codegen.analysis.probes.MAX_ERROR", np.inf)
    program = build(reversing, arithmetic)
    names = load(program)
    scores = [classify(program, names, row).scores for row in program.encode(x[:, ::-1]).tolist()]
    assert (np.abs(np.ldexp(scores, -program.score_bits) - scores_of(model, x)) <= program.bound).all()
    claimed = 0.1 / model.transform.scaling.scales
    assert (build(reversing, arithmetic).bound > 5 * program.bound).all()


@pytest.mark.parametrize(
    ("value", "text"), [(2.0**24, "16777216.0f"), (0.1, "0.1f"), (1e-7, "1e-07f"), (-0.0, "-0.0f"), (1e6, "1000000.0f")]
)
def test_a_float32_has_one_text_whatever_numpy_would_print(value, text):
    assert literal(float(np.float32(value)), Type.F32) == text


def test_a_float32_literal_is_nearer_to_its_number_than_to_any_other():
    patterns = [
        *np.random.default_rng(0).integers(1 << 23, 254 << 23, 1000).tolist(),
        *range(2 << 23, 254 << 23, 1 << 23),
    ]
    for bits in patterns:
        below, value, above = struct.unpack("3f", struct.pack("3I", bits - 1, bits, bits + 1))
        assert (below + value) / 2 < Fraction(literal(value, Type.F32)[:-1]) < (value + above) / 2


@pytest.mark.parametrize("arithmetic", ["float32", "float64", "fixed"])
def test_the_text_depends_neither_on_numpys_printing_nor_on_lapack(monkeypatch, arithmetic):
    def texts():
        return [render_sources(build(KINDS[kind], arithmetic), "m") for kind in ("projection", "alignment")]

    before = texts()
    monkeypatch.setattr(np, "linalg", None)
    monkeypatch.setattr(Projection, "apply", None)
    with np.printoptions(legacy="1.13", precision=2):
        assert texts() == before
    assert not any(re.search(r"np\.|\barray\((?!code)", text) for files in before for text in files.values())


def test_probes_are_moved_onto_the_centres_behind_a_projection():
    model = KINDS["projection"]
    z, centres = model.transform.scaled(probe_rows(model, 4)), model.expansions[0].centres[:4]
    moved = _moved_onto(model.transform, z, [0, 1, 2], centres)
    assert model.transform.projected(moved) == pytest.approx(centres)
