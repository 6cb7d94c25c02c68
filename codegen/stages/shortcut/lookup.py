"""The table of settled cells, and the code that reads it."""

from functools import reduce
from math import prod
from numbers import Integral
from operator import and_

import numpy as np

from plainsvm.codegen.ir.builder import Body, ProgramBuilder, constant, status, table
from plainsvm.codegen.ir.nodes import Expr, Function, Type, Variable
from plainsvm.codegen.numerics.vectors import USUAL, WHOLE
from plainsvm.codegen.program import Program, Shortcut
from plainsvm.codegen.stages.inputs import unchecked
from plainsvm.codegen.stages.predict import Classifier
from plainsvm.codegen.stages.shortcut.grid import Grid
from plainsvm.codegen.stages.shortcut.proof import OPEN, proven_classes, uses_probabilities
from plainsvm.errors import InputError
from plainsvm.model import Ints, Model, Status

MOST_INPUTS = 4
MOST_BYTES = 16_384
_BYTE_BITS = 8
_ENTRY_BITS = (2, 4, 8)
_EITHER_WAY = "predict gives a row at the grid's edge the class that the table has for it"


def check_shortcut(model: Model, budget: int) -> None:
    """Raises InputError if no table can serve."""
    if isinstance(budget, bool) or not isinstance(budget, Integral) or not 1 <= budget <= MOST_BYTES:
        raise InputError(f"--shortcut takes the bytes of its table, from 1 to {MOST_BYTES:,}, and not {budget!r}")
    if model.window:
        raise _refusal("it classifies windows, and a grid over all their samples would have far too many cells")
    if model.alignment:
        raise _refusal("it aligns each run, so a row's class depends on the other rows")
    if len(model.inputs) > MOST_INPUTS:
        raise _refusal(f"it has {len(model.inputs)} inputs, and a grid over more than {MOST_INPUTS} is too coarse")
    if len(model.classes) >> _ENTRY_BITS[-1]:
        raise _refusal("a byte cannot tell its classes apart")


def _refusal(reason: str) -> InputError:
    return InputError(f"--shortcut cannot serve this model: {reason}; generate without it")


def write_shortcut(builder: ProgramBuilder, program: Program, classifier: Classifier, budget: int) -> Shortcut:
    """`program` has the bounds of `predict`."""
    if uses_probabilities(program) and (program.probability_bound is None or program.probability_needs_signs):
        raise _refusal("its class depends on imported probabilities that have no bound over a whole region")
    entry_bits = next(bits for bits in _ENTRY_BITS if not len(program.model.classes) >> bits)
    limits = classifier.inputs.limits.raw
    grid = Grid.finest(np.clip(limits[USUAL], *limits[WHOLE]), budget * _BYTE_BITS // entry_bits)
    classes = proven_classes(program, classifier, program.decode(grid.boxes()))
    if (classes == OPEN).all():
        raise InputError(
            f"--shortcut {budget} would only cost time: no cell of so coarse a grid is proven to have one class; "
            "give it more bytes, or generate without it"
        )
    body, x = Body(), classifier.inputs.variable
    class_index = body.variable("class_index", Type.I32, OPEN)
    values = [body.let(f"x_{j}", x[j]) for j in range(len(grid.shape))]
    with body.when(reduce(and_, (_is_covered(builder, grid, value, j) for j, value in enumerate(values)))):
        entry = _write_entry(body, _write_cell(builder, body, grid, values), classes, entry_bits)
        body.set(class_index, entry.to(Type.I32) - 1)
    with body.when(class_index.equals(OPEN)):
        body.set(class_index, _write_fallback(builder, classifier)(x))
    doc = (
        "The class_index that predict gives, for every input: -1 if the row is invalid or rejected. It first looks in "
        "a table of cells whose class is proven, so its time depends on the input, and is at worst a little above "
        "that of predict."
    )
    function = builder.define(
        "classify", (x,), body, class_index, doc=doc, public=True, contract=unchecked(classifier.inputs)
    )
    return Shortcut(int(budget), function, grid, classes)


def _is_covered(builder: ProgramBuilder, grid: Grid, value: Variable, j: int) -> Expr:
    """NaN is not."""
    above, below = (value >= _end(builder, grid, 0, j)).refusing_nan(), value <= _end(builder, grid, 1, j)
    return above.equivalent(_EITHER_WAY) & below.equivalent(_EITHER_WAY)


def _end(builder: ProgramBuilder, grid: Grid, side: int, j: int) -> Expr:
    name, doc = f"GRID_{('START', 'END')[side]}_{j}", f"The {('least', 'greatest')[side]} input {j} in the grid."
    return constant(name, doc, grid.ends[side, j], builder.arithmetic.real)


def _write_cell(builder: ProgramBuilder, body: Body, grid: Grid, values: list[Variable]) -> Variable:
    cell = body.variable("cell", Type.U32, 0)
    for j, value in enumerate(values):
        offset = value - _end(builder, grid, 0, j) if grid.ends[0, j] else value  # MISRA forbids an idle operation
        if grid.is_whole:
            shift = constant(
                f"GRID_SHIFT_{j}", f"A cell spans 2^this counts of input {j}.", grid.exponents[j], Type.U32
            )
            place = body.let(f"offset_{j}", offset).to(Type.U32) >> shift
        else:
            scale = constant(f"GRID_SCALE_{j}", f"The cells in a unit of input {j}.", 1 / grid.widths[j], value.type)
            place = body.let(f"place_{j}", offset * scale).to(Type.U32)
        if j < len(values) - 1:
            doc = f"From a cell to the next along input {j}."
            place *= constant(f"GRID_STRIDE_{j}", doc, prod(grid.shape[j + 1 :]), Type.U32)
        body.set(cell, cell + place)
    return cell


def _write_entry(body: Body, cell: Variable, classes: Ints, bits: int) -> Variable:
    per_byte = _BYTE_BITS // bits
    entries = np.pad(classes + 1, (0, -len(classes) % per_byte)).reshape(-1, per_byte)
    doc = f"For each cell, in {bits} bits from the low end of a byte: 1 more than its proven class, or else 0."
    packed = table("cell_classes", doc, (entries << bits * np.arange(per_byte)).sum(axis=1))
    doc = "A shift by this turns a cell's position in bits into its byte."
    byte_shift = constant("CELL_BYTE_SHIFT", doc, _BYTE_BITS.bit_length() - 1, Type.U32)
    last_bit = constant("CELL_BIT_MASK", "Leaves the position within that byte.", _BYTE_BITS - 1, Type.U32)
    mask = constant("CELL_MASK", "Leaves one entry of cell_classes.", (1 << bits) - 1, Type.U32)
    position = body.let(
        "position", cell * constant("CELL_BITS", "The bits of an entry of cell_classes.", bits, Type.U32)
    )
    byte = body.let("byte", position >> byte_shift)
    lowered = packed[byte].to(Type.U32) >> (position & last_bit)
    reason = "a shift to the left gives the same entry or 0, and for 0 predict gives the class"
    return body.let("entry", lowered.equivalent(reason) & mask)


def _write_fallback(builder: ProgramBuilder, classifier: Classifier) -> Function:
    """A function of its own, so that the look-up pays for none of its stack and registers."""
    body, x = Body(), classifier.inputs.variable
    result, class_index = body.record("result", classifier.result), body.variable("class_index", Type.I32, OPEN)
    with body.when(classifier.predict(x, result).equals(status(Status.OK))):
        body.set(class_index, result.member("class_index"))
    return builder.define(
        "predicted_class",
        (x,),
        body,
        class_index,
        doc="The class that predict gives, or -1.",
        contract=unchecked(classifier.inputs),
        outlined=True,
    )
