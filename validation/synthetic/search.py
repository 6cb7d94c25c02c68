"""A search with the instrumented build for decision boundaries, ties and rare branches."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainsvm.codegen.ir.nodes import Type
from plainsvm.model import Ints, Model, Status
from plainsvm.validation.harness.cases import Cases
from plainsvm.validation.harness.module import Encoded
from plainsvm.validation.mutation.instrumented_build import EQUAL, TRUE, InstrumentedBuild, Trace, joined
from plainsvm.validation.synthetic.inputs import other_rows_out_of_range, scattered_rows, starting_cases, stepped
from plainsvm.validation.synthetic.varied_runs import try_runs

SEARCH_OPERATIONS = 2e8
SEARCH_ROWS = (2_000, 30_000)
"""The fewest and the most rows that those operations are taken to pay for."""
LONGEST_SEARCH = 1e9
"""Operations. A huge model gets fewer rows than the usual least."""

NEIGHBOURS = 8
"""The inputs that are tried around the end of each bisection."""
OUTCOME, CERTAINTY = -1, -2
"""These stand among the conditions for the status with the class, and for whether that is certain."""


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
    # The budget is in rows. Each stage below gets a share of it, and a bisection costs a row a round.
    pairs = budget // (state.rounds + NEIGHBOURS)
    state.add(state.program.nearest_input(scattered_rows(state.program.model, budget // 5, state.rng)))
    if 2 * module.program.model.row_length <= budget // 4:  # then the mutants of every range test meet their rows
        for rows in other_rows_out_of_range(state.program):
            state.add(rows)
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
        """Halvings: a few more than a float's significand has bits, and enough for an int32."""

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
        self.add(stepped(around, self.rng.integers(-3, 4, around.shape)))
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
            tried = np.clip(x + steps, *model.ranges)
            gaps = _third_class_gap(model, self.add(self.program.nearest_input(tried))[1].replies.rows)
            x, nearness = np.where((gaps < nearness)[:, None], tried, x), np.minimum(gaps, nearness)


def _third_class_gap(model: Model, replies: NDArray[np.void]) -> NDArray[Any]:
    """How far the two nearest rivals of the chosen class are from beating it."""
    involved = (np.array(model.pairs) == replies["class_index"][:, None, None]).any(axis=2)
    margins = np.where(involved, np.abs(replies["scores"][:, : len(model.pairs)].astype(np.float64)), np.inf)
    return np.asarray(np.sort(margins, axis=1)[:, 1])
