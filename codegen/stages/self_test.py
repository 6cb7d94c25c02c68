"""The self test. What it expects is found by running its own functions on the Program that it tests."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainsvm.codegen.ir.builder import Body, ProgramBuilder, constant, count, status
from plainsvm.codegen.ir.execution import load
from plainsvm.codegen.ir.nodes import Const, ConstTable, Expr, Function, Primitive, Type, Variable
from plainsvm.codegen.program import SELF_TEST_FAILED, Program, SelfTest
from plainsvm.codegen.stages.windows.layout import offset, scaled
from plainsvm.model import Status

_CRC_START = constant("CRC_START", "The state of a CRC-32 before its first byte.", 0xFFFFFFFF, Type.U32)
_KNOWN_SAMPLES = 8
C_HELPERS = {
    "byte_at": "it acts only on a big-endian machine, and no target is one",
    "check_fp_mode": "the test for fused or reordered arithmetic finds nothing either way, unless IEEE 754 is broken",
}
"""The functions behind the C's Primitives in which a mutant that survives is equivalent, with the reason."""


def write_self_test(builder: ProgramBuilder, program: Program, rows: NDArray[Any]) -> SelfTest:
    """`rows` are encoded inputs within the range."""
    doc = "Made-up rows for the self test."
    if window := program.model.window:
        times = np.arange(_KNOWN_SAMPLES) * window.length // _KNOWN_SAMPLES
        rows = rows.reshape(len(rows), window.length, -1)[:, times].reshape(len(rows), -1)
        doc = "Made-up samples, from each row of which the self test makes a window."
    inputs = ConstTable("known_inputs", doc, rows, program.arithmetic.real)
    of_tables = _checksum_tables(builder, (*program.tables, inputs))
    of_answers = _checksum_answers(builder, program, inputs)
    names = load(replace(program, entry_points=(*program.entry_points, of_tables, of_answers)))

    body = Body()

    def is_as_generated(checksum: Function, name: str) -> Expr:
        doc = f"What {checksum.name} gave when this code was generated."
        return body.let(name, checksum()).equals(constant(name, doc, names[f"_{checksum.name}"](), Type.U32))

    outcome = body.variable("status", Type.STATUS, SELF_TEST_FAILED)
    with body.when(is_as_generated(of_tables, "tables_crc")), body.when(is_as_generated(of_answers, "answers_crc")):
        body.set(outcome, status(Status.OK))
    doc = (
        "Checks every table bit, and that this build rounds as the verified one does. Call it at start-up, and use no "
        f"prediction unless it gives OK. It reads each table once and makes {len(rows)} predictions, but none with a "
        "damaged table, since an index in that could lead anywhere."
    )
    outcomes = (status(Status.OK), SELF_TEST_FAILED)
    entry = builder.define("self_test", (), body, outcome, doc=doc, public=True, outcomes=outcomes)
    return SelfTest(inputs, (of_tables, of_answers, entry))


def _crc32(body: Body, crc: Variable, numbers: Expr) -> None:
    body.set(crc, Primitive("crc32", (crc, numbers), Type.U32))


def _checksum_tables(builder: ProgramBuilder, tables: tuple[ConstTable, ...]) -> Function:
    body = Body()
    crc = body.variable("crc", Type.U32, _CRC_START)
    for each in tables:
        _crc32(body, crc, each)
    return builder.define("checksum_tables", (), body, crc, doc="The CRC-32 of every table.")


def _known_places(builder: ProgramBuilder, body: Body) -> Iterator[tuple[Expr, Expr]]:
    """Each place in a row, and the entry of known_inputs for it. A window takes them in an order without a period."""
    if not (window := builder.whole_model.window):
        with body.loop("j", builder.row_length) as j:
            yield j, j
        return
    channels = Const(window.n_channels, Type.INDEX, "N_CHANNELS")
    with body.loop("t", Const(window.length, Type.U32, "WINDOW_LENGTH")) as t:
        last = constant("LAST_KNOWN_SAMPLE", "Of a row of known_inputs.", _KNOWN_SAMPLES - 1, Type.U32)
        known = body.let("known", (t + ((t * t) >> last)) & last)
        for c in body.each("c", channels, unrolled=1):
            yield offset(scaled(t.to(Type.INDEX), channels), c), offset(scaled(known.to(Type.INDEX), channels), c)


def _checksum_answers(builder: ProgramBuilder, program: Program, inputs: ConstTable) -> Function:
    body, predict, record = Body(), program.entry_points[0], program.records[0]
    crc = body.variable("crc", Type.U32, _CRC_START)
    with body.loop("row", count("N_KNOWN_INPUTS", "The rows of known_inputs.", len(inputs.values))) as row:
        x, result = body.array("x", inputs.type, builder.row_length), body.record("result", record)
        for place, known in _known_places(builder, body):
            body.set(x[place], Primitive("opaque", (inputs[row][known],), inputs.type))
        with body.when(predict(x, result).differs(status(Status.INVALID_INPUT))):
            for member in record.members:
                _crc32(body, crc, result.member(member.name))
    doc = "The CRC-32 of the results for the known inputs."
    if not builder.arithmetic.fixed:
        body.set(crc, Primitive("check_fp_mode", (crc,), Type.U32))
        doc += " A wrong floating-point mode spoils it."
    return builder.define("checksum_answers", (), body, crc, doc=doc)
