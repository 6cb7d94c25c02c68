"""The Program: all the arithmetic of a prediction, defined once, with what is proven about it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from plainsvm.codegen.counts import NO_INPUT, Counts
from plainsvm.codegen.ir.contracts import Contract, Quantity
from plainsvm.codegen.ir.nodes import Call, Const, ConstTable, Function, Record, Type, Variable, walk
from plainsvm.codegen.numerics.arithmetic import Arithmetic
from plainsvm.codegen.stages.shortcut.grid import Grid
from plainsvm.model import Floats, Ints, Model, Status
from plainsvm.model.interface import Interface

SELF_TEST_FAILED = Const(len(Status), Type.STATUS, "SELF_TEST_FAILED")
"""The status that follows those of `model.Status`."""
PENDING = Const(len(Status) + 1, Type.STATUS, "PENDING")
"""Only a model with a window has this status, for a sample that completes none."""

ProvenRanges = Mapping[str, Mapping[str, tuple[NDArray[Any], NDArray[Any]]]]
"""By the name of a function, and then as in its Contract."""


def _nodes(functions: Iterable[Function]) -> list[object]:
    nodes = list(walk([(f.parameters, f.body, f.result) for f in functions]))
    variables = [node for node in nodes if isinstance(node, Variable)]
    variables += [member for variable in variables if variable.record for member in variable.record.members]
    return nodes + [side for variable in variables for side in variable.shape]


def _constants(nodes: list[object]) -> tuple[Const, ...]:
    found: dict[str, Const] = {}
    for node in nodes:
        if isinstance(node, Const) and node.doc:
            first = found.setdefault(node.name, node)
            assert (first.value, first.type) == (node.value, node.type), f"two constants are named {node.name}"
    return tuple(found.values())


@dataclass(frozen=True)
class SelfTest:
    """It compares two CRC-32s with the generator's: of every table, and of the results for made-up inputs."""

    inputs: ConstTable
    functions: tuple[Function, ...]
    """The last is the entry point."""

    @property
    def constants(self) -> tuple[Const, ...]:
        return _constants(_nodes(self.functions))


@dataclass(frozen=True, eq=False)
class Shortcut:
    """The entry point `classify`, and the cells that it looks up."""

    budget: int
    """The most bytes that its table may take."""
    function: Function
    grid: Grid
    classes: Ints
    """For each cell, its proven class or -1."""

    def __str__(self) -> str:
        shape = " x ".join(map(str, self.grid.shape))
        return f"{np.count_nonzero(self.classes >= 0):,} of {shape} cells have a proven class"


@dataclass(frozen=True, eq=False)
class Program:
    model: Model
    arithmetic: Arithmetic
    entry_points: tuple[Function, ...]
    """The first classifies one row."""
    records: tuple[Record, ...]
    input_bits: Ints
    """Where every step is a power of two, an encoded input is the measurement times 2^bits. Otherwise they are 0."""
    input_limits: NDArray[Any]
    """The least and the greatest encoded inputs that are accepted: (2, features)."""
    score_type: Type
    score_bits: int
    probability_bits: int
    bound: Floats
    """For each score, a limit on |generated - exact| over the whole declared range, as a decision value."""
    usual_bound: Floats
    """The same over the range of the training data."""
    probability_bound: float | None
    """None without probabilities, and for LIBSVM's, whose iteration stops at a tolerance of its own."""
    usual_probability_bound: float = 0.0
    """The same over the range of the training data, or 0."""
    probability_needs_signs: bool = False
    """Those bounds then hold only for rows whose every score is further from 0 than its own bound."""
    window_errors: Floats | None = None
    """A limit on the error of each feature of a window."""
    proven_ranges: ProvenRanges = field(default_factory=dict)
    """What the range analysis has found, in `fixed`."""
    without: tuple[str, ...] = ()
    """The optional parts that are left out."""
    shortcut: Shortcut | None = None
    self_test: SelfTest | None = None
    """Its functions, table and constants are not among the others."""

    def contract(self, function: Function) -> Contract:
        """What its stage has stated, with a proven range in the place of a stated one."""
        contract = dict(function.contract)
        for name, ends in self.proven_ranges.get(function.name, {}).items():
            contract[name] = replace(contract.get(name, Quantity()), range=ends)
        return contract

    @property
    def has_runs(self) -> bool:
        return "runs" not in self.without

    @property
    def public_functions(self) -> tuple[Function, ...]:
        return (*self.entry_points, *(self.self_test.functions[-1:] if self.self_test else ()))

    @cached_property
    def functions(self) -> tuple[Function, ...]:
        """Every function that is used, each after those that it calls."""
        found: dict[str, Function] = {}

        def visit(function: Function) -> None:
            for node in walk([function.body, function.result]):
                if isinstance(node, Call) and node.function.name not in found:
                    visit(node.function)
            found[function.name] = function

        for entry in self.entry_points:
            visit(entry)
        return tuple(found.values())

    @cached_property
    def nodes(self) -> list[object]:
        return _nodes(self.functions)

    @cached_property
    def tables(self) -> tuple[ConstTable, ...]:
        return tuple({node.name: node for node in self.nodes if isinstance(node, ConstTable)}.values())

    @cached_property
    def private_records(self) -> tuple[Record, ...]:
        used = {node.record.name: node.record for node in self.nodes if isinstance(node, Variable) and node.record}
        return tuple(record for record in used.values() if record not in self.records)

    @cached_property
    def constants(self) -> tuple[Const, ...]:
        """Those with a name and a description; the templates state the others, such as N_FEATURES and the statuses."""
        return _constants(self.nodes)

    @cached_property
    def interface(self) -> Interface:
        return Interface.of(self.model, self.arithmetic.name)

    @cached_property
    def counts(self) -> Counts | None:
        """None in floating point."""
        return Counts.of(self.model) if self.arithmetic.fixed else None

    @property
    def input_steps(self) -> Floats:
        """What an encoded 1 stands for."""
        return self.counts.steps if self.counts else np.ones(self.model.row_length)

    def encode(self, x: ArrayLike) -> NDArray[Any]:
        """Measurements as the code takes them. What the input type cannot hold becomes a value that is refused.

        For a one-class model, a finite measurement beyond the range stays finite, and beyond it.
        """
        measured = np.asarray(x, dtype=np.float64)
        if self.counts:
            return self.counts.encode(measured)
        with np.errstate(over="ignore", invalid="ignore"):
            encoded = measured.astype(self.arithmetic.real.dtype)
        if self.model.is_one_class and self.arithmetic.real is Type.F32:
            low, high = self.quiet_ranges
            encoded[np.isfinite(measured) & ((measured < low) | (measured > high))] = np.finfo(np.float32).max
        return encoded

    @property
    def quiet_ranges(self) -> Floats:
        """In floating point: the ranges, with their ends as the code holds them."""
        ends = np.array([self.model.ranges, self.input_limits])
        return np.array([ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)])

    def nearest_input(self, x: ArrayLike) -> NDArray[Any]:
        """As `encode`, for synthetic rows: a value between two counts, or just beyond the range, is rounded."""
        if not self.counts:
            return self.encode(x)
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = np.nan_to_num(np.asarray(x, dtype=np.float64) * self.counts.per_unit, nan=-np.inf)
        return np.asarray(np.clip(np.rint(scaled), *Type.I32.limits).astype(np.int32))

    def decode(self, encoded: NDArray[Any]) -> Floats:
        """The measurements that encoded inputs stand for. The ends of the range stand for the declared ends."""
        with np.errstate(invalid="ignore"):
            x = encoded.astype(np.float64) * self.input_steps
        if self.counts and self.counts.takes_loud:
            x[encoded == NO_INPUT] = np.nan
        low, high = self.model.ranges
        accepted = (encoded >= self.input_limits[0]) & (encoded <= self.input_limits[1])
        return np.where(accepted, np.clip(x, low, high), x)
