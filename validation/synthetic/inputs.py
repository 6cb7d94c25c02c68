"""Synthetic inputs that need no search: ordinary and scattered rows, range ends, NaN and infinity.

Nothing here sees the user's rows. The same module always gets the same inputs.
"""

from collections.abc import Iterator

import numpy as np

from plainsvm.codegen.analysis.probes import probe_rows
from plainsvm.codegen.ir.nodes import Type
from plainsvm.codegen.program import Program
from plainsvm.model import Floats, Ints, Model
from plainsvm.validation.harness.cases import Cases
from plainsvm.validation.harness.module import Encoded, Module

EDGE_FEATURES = 32
"""So many features, the last among them, are tried one at a time at and beyond both ends of their range."""
SPECIAL_FEATURES = 8
"""So many of those also get the special values."""
BLOCK_VALUES = 1 << 22
ORDINARY = 24
"""So many ordinary rows begin every verification."""


def ordinary_rows(model: Model, count: int, rng: np.random.Generator) -> Floats:
    """Where real rows might lie: between the model's centres, but never on one, for those can be training rows."""
    near = probe_rows(model, 64)
    first, second = near[rng.integers(len(near), size=(2, count))]
    low, high = model.usual_ranges
    noise = rng.uniform(-1, 1, first.shape) * (high - low) / 32
    return np.asarray(np.clip(first + rng.uniform(0.1, 0.5, (count, 1)) * (second - first) + noise, low, high))


def scattered_rows(model: Model, count: int, rng: np.random.Generator) -> Floats:
    """Ordinary rows, moved by every distance up to the whole range, in some features or in all."""
    x = ordinary_rows(model, count, rng)
    low, high = model.ranges
    moved = rng.random(x.shape) < rng.choice([0.2, 1.0, 1.0], (count, 1))
    steps = np.ldexp(rng.uniform(-1, 1, x.shape), -rng.integers(0, 10, (count, 1))) * moved
    return np.asarray(np.clip(x + steps * (high - low), low, high))


def stepped(encoded: Encoded, steps: Ints) -> Encoded:
    """Moved by so many representable values."""
    if encoded.dtype.kind == "i":
        return np.asarray((encoded + steps).astype(encoded.dtype))
    return np.asarray((encoded + np.abs(np.spacing(encoded)) * steps).astype(encoded.dtype))


def _beyond_ranges(program: Program) -> Encoded:
    """(2, features): the nearest values that must be refused."""
    kind = program.arithmetic.real.dtype
    limits = program.input_limits.astype(kind)
    if program.arithmetic.fixed:
        return stepped(limits, np.array([[-1], [1]]))
    return np.asarray(np.nextafter(limits, np.array([[-np.inf], [np.inf]], dtype=kind)))


def other_rows_out_of_range(program: Program) -> Iterator[Encoded]:
    """Beyond each end of each feature that `edge_rows` leaves out. In blocks, since they grow with its square."""
    base, beyond = program.nearest_input(program.model.middle), _beyond_ranges(program)
    others, step = np.arange(EDGE_FEATURES - 1, len(base) - 1), max(BLOCK_VALUES // (2 * len(base)), 1)
    for start in range(0, len(others), step):
        moved = np.arange(len(base)) == others[start : start + step, None]
        yield np.concatenate([np.where(moved, values, base) for values in beyond])


def edge_rows(program: Program) -> Encoded:
    """The ends of each range with their neighbours, the corners, and the special values of the input type."""
    model, kind = program.model, program.arithmetic.real.dtype
    base = program.nearest_input(ordinary_rows(model, 1, np.random.default_rng(0)))[0]
    limits = program.input_limits.astype(kind)
    beyond = _beyond_ranges(program)
    if program.arithmetic.fixed:
        special: list[float] = [*Type.I32.limits, 0, -1, 1]
    else:
        sizes = np.finfo(kind)
        special = [np.nan, np.inf, -np.inf, sizes.max, sizes.min, 0.0, -0.0, sizes.smallest_subnormal]
    usual = program.nearest_input(model.usual_ranges)
    rows = [*limits, *usual]
    for j in (*range(min(EDGE_FEATURES, len(base)) - 1), len(base) - 1):
        more = [*special, *usual[:, j]] if j < SPECIAL_FEATURES - 1 or j == len(base) - 1 else []
        rows += [
            np.where(np.arange(len(base)) == j, kind.type(value), base)
            for value in (*limits[:, j], *beyond[:, j], *more)
        ]
    return np.array(rows, dtype=kind)


def starting_cases(module: Module) -> Cases:
    """What needs no search: the basics, some ordinary rows, and the edges."""
    ordinary = module.program.nearest_input(ordinary_rows(module.program.model, ORDINARY, np.random.default_rng(1)))
    return Cases(module, np.concatenate([ordinary, edge_rows(module.program)]), basics=True)
