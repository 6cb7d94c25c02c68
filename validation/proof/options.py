"""Frama-C's options for a Program. All but the machine and the checks only set how precise and how quick it is."""

from plainsvm.codegen.ir.nodes import Assign, Call, Const, Declare, Element, For, Function, Select, Type, walk
from plainsvm.codegen.program import Program
from plainsvm.validation.proof.sums import counts_rows

_CHECKS = (
    "-warn-signed-overflow",
    "-warn-unsigned-overflow",
    "-warn-signed-downcast",
    "-warn-unsigned-downcast",
    "-warn-right-shift-negative",
    "-warn-invalid-pointer",
    "-warn-special-float=none",  # IEEE 754 defines NaN and infinity, and an input may be either
)
_SHORTEST_UNROLLING = 64
"""Enough for the loops of the templates, which the Program does not list."""
_PATHS = 100_000
"""No limit, in effect, on the paths that are kept apart where a later step depends on an earlier outcome."""


def eva_options(program: Program, name: str) -> list[str]:
    assert program.self_test
    functions = (*program.functions, *program.self_test.functions)
    deciding = [function for function in functions if _decides(function)]
    by_path = [function.name for function in functions if _needs_paths(function, deciding)]
    by_path += [f"any_{function.name}" for function in program.entry_points if function in deciding]
    stops = (loop.stop for function in functions for loop in _loops(function))
    rounds = max([_SHORTEST_UNROLLING, *(int(stop.value) for stop in stops if isinstance(stop, Const))])
    return [
        "-machdep=x86_32",
        *_CHECKS,
        "-kernel-warn-key=parser:decimal-float=inactive,typing:incompatible-types-call=inactive",
        "-eva",
        "-eva-no-print",
        "-eva-msg-key=-initial-state",
        "-eva-no-remove-redundant-alarms",
        f"-eva-auto-loop-unroll={rounds}",
        "-eva-subdivide-non-linear=8",
        "-eva-slevel-function=" + ",".join(f"{name}_{function}:{_PATHS}" for function in by_path),
        "-eva-slevel-merge-after-loop=@all",
        "-eva-split-return-function=" + ",".join(f"{name}_{function.name}:{_cases(function)}" for function in deciding),
        "-then",
        "-metrics-eva-cover",
    ]


def _loops(function: Function) -> list[For]:
    return [node for node in walk(function.body) if isinstance(node, For)]


def _decides(function: Function) -> bool:
    """Its result tells the caller whether a row is in range, or whether the outputs are set."""
    return function.name.endswith("in_range") or (function.result is not None and function.result.type is Type.STATUS)


def _cases(function: Function) -> str:
    """The results that are told apart, in Eva's notation. All others are one further case."""
    return ":".join(str(int(outcome.value)) for outcome in function.outcomes[:-1]) or "0"


def _needs_paths(function: Function, deciding: list[Function]) -> bool:
    """Not in a loop over rows, which Eva would then follow row by row."""
    asks = any(isinstance(node, Call) and node.function in deciding for node in walk(function.body))
    return (function in deciding or asks or _counts_votes(function)) and not any(map(counts_rows, _loops(function)))


def _counts_votes(function: Function) -> bool:
    """It adds to one of two entries. Taken together, each would seem to gain the other's points as well."""
    nodes = list(walk(_loops(function)))
    either = {node.variable for node in nodes if isinstance(node, Declare) and isinstance(node.value, Select)}
    targets = (node.target for node in nodes if isinstance(node, Assign) and node.adds)
    return any(isinstance(target, Element) and target.index in either for target in targets)
