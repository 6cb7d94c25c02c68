"""The Program: all the arithmetic of a prediction, defined once, with what is proven about it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from plainsvm.codegen.ir.nodes import Call, Const, Function, Record, Table, Type, Variable, walk
from plainsvm.codegen.numerics.arithmetic import Arithmetic
from plainsvm.model import Floats, Ints, Model, Status

SELF_TEST_FAILED = len(Status)
"""The status that follows those of `model.Status`."""


@dataclass(frozen=True)
class KnownAnswers:
    """The self test folds every table, these made-up inputs and the results for them into one CRC-32."""

    inputs: Table
    table_checksum: int
    """The CRC before the results. No prediction is tried with a damaged table, since an index in it could be wild."""
    checksum: int


@dataclass(frozen=True, eq=False)
class Program:
    model: Model
    arithmetic: Arithmetic
    entry_points: tuple[Function, ...]
    """The first classifies one row."""
    records: tuple[Record, ...]
    input_bits: Ints
    """An encoded input is the measurement times 2^bits. All bits are 0 in floating point."""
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
    probability_needs_signs: bool = False
    """That bound then holds only for rows whose every score is further from 0 than its own bound."""
    known_answers: KnownAnswers | None = None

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
        nodes = list(walk([(f.parameters, f.body, f.result) for f in self.functions]))
        return nodes + [side for node in nodes if isinstance(node, Variable) for side in node.shape]

    @cached_property
    def tables(self) -> tuple[Table, ...]:
        return tuple({node.name: node for node in self.nodes if isinstance(node, Table)}.values())

    @cached_property
    def private_records(self) -> tuple[Record, ...]:
        used = {node.record.name: node.record for node in self.nodes if isinstance(node, Variable) and node.record}
        return tuple(record for record in used.values() if record not in self.records)

    @cached_property
    def constants(self) -> tuple[Const, ...]:
        """Those with a name and a description; the templates state the others, such as N_FEATURES and the statuses."""
        return tuple({node.name: node for node in self.nodes if isinstance(node, Const) and node.doc}.values())

    def encode(self, x: ArrayLike) -> NDArray[Any]:
        """Measurements as the code takes them. What the input type cannot hold becomes a value that is refused."""
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = np.ldexp(np.asarray(x, dtype=np.float64), self.input_bits)
            if self.arithmetic.fixed:
                scaled = np.clip(np.rint(np.nan_to_num(scaled, nan=-np.inf)), *Type.I32.limits)
            return np.asarray(scaled.astype(self.arithmetic.real.dtype))

    def decode(self, encoded: NDArray[Any]) -> Floats:
        """The measurements that encoded inputs stand for. The ends of the range stand for the declared ends."""
        with np.errstate(invalid="ignore"):
            x = np.ldexp(encoded.astype(np.float64), -self.input_bits)
        low, high = self.model.ranges
        accepted = (encoded >= self.input_limits[0]) & (encoded <= self.input_limits[1])
        return np.where(accepted, np.clip(x, low, high), x)
