"""Why a mutant cannot change any result. The generator states most reasons on a node of the Program.

A reason is looked up only for a mutant that no test has killed. One that has none is reported as open.
"""

from collections import Counter
from collections.abc import Sequence

from plainsvm.codegen.backends.c_printer import CPrinter, operators
from plainsvm.codegen.ir.nodes import Assign, Binary, Call, Const, Convert, Equivalence, For, Function, Type, walk
from plainsvm.codegen.stages.self_test import C_HELPERS
from plainsvm.validation.harness.module import Module
from plainsvm.validation.mutation.instrumentation import WRONG_AT_EQUALITY, Mutant

_ONE_ROUND = Equivalence("the loop has one round, and ends as well when its counter wraps")
_HIGH_BITS = Equivalence("it changes the result by a multiple of 2^32, and every caller keeps only the lower 32 bits")


class Equivalences:
    """Finds a mutant's node by its function and by the place of its operator among the equal ones there."""

    def __init__(self, module: Module) -> None:
        self_test, printer = module.program.self_test, CPrinter(module.name)
        assert self_test
        self._helpers = {f"{module.name}_{name}": reason for name, reason in C_HELPERS.items()}
        self._stated: dict[tuple[str, str, int], Equivalence | None] = {}
        text = module.files[f"{module.name}.c"].replace(b"\r\n", b"\n")
        functions = (*module.program.functions, *self_test.functions)
        narrowed = _narrowed_results(functions)
        for function in functions:
            if printer.definition(function).encode() in text:  # nothing is known of a function that was edited
                earlier: Counter[str] = Counter()
                for sign, node in operators(function):
                    stated = _HIGH_BITS if node in narrowed and _moves_high_bits(node) else _stated(sign, node)
                    self._stated[f"{module.name}_{function.name}", sign, earlier[sign]] = stated
                    earlier[sign] += 1

    def reason(self, mutant: Mutant, tried: int) -> str | None:
        """The mutant has acted in `tried` cases."""
        if mutant.function in self._helpers:
            return self._helpers[mutant.function]
        negates_an_ordering = mutant.sign in WRONG_AT_EQUALITY and mutant.equality_at is None
        stated = None if negates_an_ordering else self._stated.get((mutant.function, mutant.sign, mutant.ordinal))
        return stated.reason if stated and (tried or not stated.once_tried) else None


def _narrowed_results(functions: Sequence[Function]) -> set[object]:
    """The results of the private functions whose every call is at once converted to 32 bits."""
    nodes = list(walk([(function.body, function.result) for function in functions]))
    calls = Counter(node.function for node in nodes if isinstance(node, Call))
    converted = (node.value for node in nodes if isinstance(node, Convert) and node.type in (Type.I32, Type.U32))
    narrowed = Counter(value.function for value in converted if isinstance(value, Call))
    return {function.result for function, count in narrowed.items() if count == calls[function] and not function.public}


def _moves_high_bits(node: object) -> bool:
    """Adding a constant in place of subtracting it adds twice that constant."""
    if not (isinstance(node, Binary) and node.op == "-" and node.type is Type.I64 and isinstance(node.right, Const)):
        return False
    return 2 * node.right.value % 2**32 == 0


def _stated(sign: str, node: Binary | Assign | For) -> Equivalence | None:
    if isinstance(node, For) and sign == "++":
        ends = [end.value if isinstance(end, Const) else None for end in (node.start, node.stop)]
        return _ONE_ROUND if ends == [0, 1] else None
    return node.equivalence
