"""Synthetic inputs: range ends, NaN and infinity, and a search for decision boundaries, ties and rare branches.

Nothing here sees the user's rows. The same module always gets the same inputs.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainsvm.codegen.analysis.probes import probe_rows
from plainsvm.codegen.ir.nodes import Type
from plainsvm.codegen.program import Program
from plainsvm.model import Floats, Ints, Model, Status
from plainsvm.validation.harness.cases import Cases
from plainsvm.validation.harness.module import Encoded, Module
from plainsvm.validation.harness.synthetic_runs import try_runs
from plainsvm.validation.mutation.instrumented_build import EQUAL, TRUE, InstrumentedBuild, Trace, joined

SEARCH_OPERATIONS = 2e8
SEARCH_ROWS = (2_000, 30_000)
LONGEST_SEARCH = 1e9
"""Operations. A huge model gets fewer rows than the usual least."""
EDGE_FEATURES = 32
"""So many features, the last among them, are tried one at a time at and beyond both ends of their range."""
SPECIAL_FEATURES = 8
"""So many of those also get the special values."""
BLOCK_VALUES = 1 << 22
NEIGHBOURS = 8
ORDINARY = 24
OUTCOME, CERTAINTY = -1, -2
"""These stand among the conditions for the status with the class, and for whether that is certain."""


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
    low, high = _limits(model)
    moved = rng.random(x.shape) < rng.choice([0.2, 1.0, 1.0], (count, 1))
    steps = np.ldexp(rng.uniform(-1, 1, x.shape), -rng.integers(0, 10, (count, 1))) * moved
    return np.asarray(np.clip(x + steps * (high - low), low, high))


def _limits(model: Model) -> Floats:
    return model.ranges


def _stepped(encoded: Encoded, steps: Ints) -> Encoded:
    """Moved by so many representable values."""
    if encoded.dtype.kind == "i":
        return np.asarray((encoded + steps).astype(encoded.dtype))
    return np.asarray((encoded + np.abs(np.spacing(encoded)) * steps).astype(encoded.dtype))


def _beyond_limits(program: Program) -> Encoded:
    """(2, features): the nearest values that must be refused."""
    kind = program.arithmetic.real.dtype
    limits = program.input_limits.astype(kind)
    if program.arithmetic.fixed:
        return _stepped(limits, np.array([[-1], [1]]))
    return np.asarray(np.nextafter(limits, np.array([[-np.inf], [np.inf]], dtype=kind)))


def other_rows_out_of_range(program: Program) -> Iterator[Encoded]:
    """Beyond each end of each feature that `edge_rows` leaves out. In blocks, since they grow with its square."""
    base, beyond = program.nearest_input(program.model.middle), _beyond_limits(program)
    others, step = np.arange(EDGE_FEATURES - 1, len(base) - 1), max(BLOCK_VALUES // (2 * len(base)), 1)
    for start in range(0, len(others), step):
        moved = np.arange(len(base)) == others[start : start + step, None]
        yield np.concatenate([np.where(moved, values, base) for values in beyond])


def edge_rows(program: Program) -> Encoded:
    """The ends of each range with their neighbours, the corners, and the special values of the input type."""
    model, kind = program.model, program.arithmetic.real.dtype
    base = program.nearest_input(ordinary_rows(model, 1, np.random.default_rng(0)))[0]
    limits = program.input_limits.astype(kind)
    beyond = _beyond_limits(program)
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


@dataclass(frozen=True, eq=False)
class Pool:
    """Every case that the search has tried. The starting cases come first."""

    trace: Trace
    boundaries: Ints
    """(pairs, 2): neighbouring inputs with different outcomes."""


def search(instrumented: InstrumentedBuild) -> Pool:
    state, module, (usual, most) = _Search(instrumented), instrumented.module, SEARCH_ROWS
    least = module.least_count(usual, usual // 8, LONGEST_SEARCH)
    budget = int(np.clip(SEARCH_OPERATIONS / module.operations, least, most))
    pairs = budget // (state.rounds + NEIGHBOURS)
    state.add(state.program.nearest_input(scattered_rows(state.program.model, budget // 5, state.rng)))
    state.approach_corners(budget // 8)
    boundaries = state.bisect([(OUTCOME, max(pairs // 3, 16 * least // usual))])
    state.bisect([(CERTAINTY, max(pairs // 6, 8 * least // usual))])
    for _ in range(2):
        wanted = state.unsettled_conditions()
        state.bisect([(condition, max(pairs // 8 // len(wanted), 1 + least // usual)) for condition in wanted])
    if not state.program.has_runs:
        return Pool(state.trace, boundaries + 1)
    runs = try_runs(instrumented, state.trace, state.trace.cases.rows[boundaries.ravel()], budget // 3)
    return Pool(joined([state.trace, runs]), boundaries + 1)


class _Search:
    """Row i of the search is case i + 1 of its trace, after the basics."""

    def __init__(self, instrumented: InstrumentedBuild) -> None:
        self.instrumented, self.program = instrumented, instrumented.module.program
        self.rng = np.random.default_rng(2)
        self.traces = [instrumented.trace(starting_cases(instrumented.module))]
        self.rounds = 58 if self.program.arithmetic.real is Type.F64 else 31

    @property
    def trace(self) -> Trace:
        self.traces = [joined(self.traces)] if len(self.traces) > 1 else self.traces
        return self.traces[0]

    def add(self, rows: Encoded) -> tuple[Ints, Trace]:
        start = sum(len(trace.cases.rows) for trace in self.traces)
        self.traces.append(self.instrumented.trace(Cases(self.instrumented.module, rows)))
        return np.arange(start, start + len(rows)), self.traces[-1]

    def valid(self) -> Ints:
        """The rows within the ranges. A one-class model gives a class beyond them too."""
        rows, (least, most) = self.trace.cases.rows, self.program.input_limits
        inside = ((least <= rows) & (rows <= most)).all(axis=1)
        return np.flatnonzero(inside & (self.trace.replies.rows["status"] != Status.INVALID_INPUT))

    @staticmethod
    def observed(trace: Trace, rows: Ints, conditions: Ints | int) -> Ints:
        """How often each row's condition was true, or its outcome."""
        replies = trace.replies.rows[rows]
        outcomes = np.where(replies["status"] == Status.OK, replies["class_index"], -replies["status"])
        counts = trace.counts[rows + trace.cases.basics, conditions, TRUE]
        return np.where(conditions == OUTCOME, outcomes, np.where(conditions == CERTAINTY, replies["certain"], counts))

    def unsettled_conditions(self) -> list[int]:
        """The orderings that depend on the input, and whose operands have seldom been equal."""
        counts = self.trace.counts[self.valid() + 1]
        varies = counts[:, :, TRUE].min(axis=0, initial=2**32 - 1) < counts[:, :, TRUE].max(axis=0, initial=0)
        seldom = np.count_nonzero(counts[:, :, EQUAL], axis=0) < 32
        return [
            i
            for i, condition in enumerate(self.instrumented.code.conditions)
            if condition.ordering & varies[i] & seldom[i]
        ]

    def opposed_pairs(self, condition: int, count: int) -> Ints:
        """Rows that differ in what is observed. Rare values get as many pairs as common ones."""
        valid = self.valid()
        _, groups, sizes = np.unique(
            self.observed(self.trace, valid, condition), return_inverse=True, return_counts=True
        )
        if len(sizes) < 2:
            return np.zeros((0, 2), dtype=np.int64)
        first = self.rng.integers(len(sizes), size=count)
        chosen = np.column_stack([first, (first + self.rng.integers(1, len(sizes), count)) % len(sizes)])
        members = (np.cumsum(sizes) - sizes)[chosen] + self.rng.integers(sizes[chosen])
        return np.asarray(valid[np.argsort(groups, kind="stable")[members]])

    def bisect(self, aims: list[tuple[int, int]]) -> Ints:
        """For each (condition, number of pairs), close in on where it changes, and try the inputs around there."""
        starts = [self.opposed_pairs(*aim) for aim in aims]
        ends = np.concatenate([np.zeros((0, 2), dtype=np.int64), *starts])
        conditions = np.repeat(np.array([aim[0] for aim in aims], dtype=np.int64), [len(pairs) for pairs in starts])
        before = self.observed(self.trace, ends[:, 0], conditions)
        rows = self.trace.cases.rows[ends]
        x = self.program.decode(rows)
        for _ in range(self.rounds):
            middle = x[:, 0] / 2 + x[:, 1] / 2
            encoded = self.program.nearest_input(middle)
            active = np.flatnonzero((encoded[:, None] != rows).any(axis=2).all(axis=1))
            if not len(active):
                break
            numbers, trace = self.add(encoded[active])
            side = (self.observed(trace, np.arange(len(active)), conditions[active]) != before[active]).astype(int)
            x[active, side], rows[active, side], ends[active, side] = middle[active], encoded[active], numbers
        around = np.repeat(rows[:, 0], NEIGHBOURS, axis=0)
        self.add(_stepped(around, self.rng.integers(-3, 4, around.shape)))
        return ends

    def approach_corners(self, count: int) -> None:
        """Votes tie only in small regions where three classes meet, so climb towards those."""
        model, generations = self.program.model, 10
        if not model.head.pairwise or len(model.classes) < 3 or not len(self.valid()):
            return
        spans = np.ptp(model.usual_ranges, axis=0)
        rows, nearness = (
            self.trace.cases.rows[self.valid()],
            _third_class_gap(model, self.trace.replies.rows[self.valid()]),
        )
        best = np.argsort(nearness, kind="stable")[: max(count // generations, 8)]
        x, nearness = self.program.decode(rows[best]), nearness[best]
        for generation in range(generations):
            steps = np.ldexp(self.rng.uniform(-1, 1, x.shape), -4 - generation // 2) * spans
            tried = np.clip(x + steps, *_limits(model))
            gaps = _third_class_gap(model, self.add(self.program.nearest_input(tried))[1].replies.rows)
            x, nearness = np.where((gaps < nearness)[:, None], tried, x), np.minimum(gaps, nearness)


def _third_class_gap(model: Model, replies: NDArray[np.void]) -> NDArray[Any]:
    """How far the two nearest rivals of the chosen class are from beating it."""
    involved = (np.array(model.pairs) == replies["class_index"][:, None, None]).any(axis=2)
    margins = np.where(involved, np.abs(replies["scores"][:, : len(model.pairs)].astype(np.float64)), np.inf)
    return np.asarray(np.sort(margins, axis=1)[:, 1])
