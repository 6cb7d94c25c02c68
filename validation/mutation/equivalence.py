"""Why a mutant cannot change any result. The generator states each reason on a node of the Program.

A reason is looked up only for a mutant that no test has killed. One that has none is reported as open.
"""

from collections import Counter

from plainsvm.codegen.backends.c_printer import CPrinter, operators
from plainsvm.codegen.ir.nodes import Assign, Binary, Const, Equivalence, For
from plainsvm.validation.harness.module import Module
from plainsvm.validation.mutation.instrumentation import WRONG_AT_EQUALITY, Mutant

_ONE_ROUND = Equivalence("the loop has one round, and ends as well when its counter wraps")


class Equivalences:
    """Finds a mutant's node by its function and by the place of its operator among the equal ones there."""

    def __init__(self, module: Module) -> None:
        self_test, printer = module.program.self_test, CPrinter(module.name)
        assert self_test
        self._helpers = {f"{module.name}_{name}": reason for name, reason in self_test.c_helpers.items()}
        self._stated: dict[tuple[str, str, int], Equivalence | None] = {}
        text = module.files[f"{module.name}.c"].replace(b"\r\n", b"\n")
        for function in (*module.program.functions, *self_test.functions):
            if printer.definition(function).encode() in text:  # nothing is known of a function that was edited
                earlier: Counter[str] = Counter()
                for sign, node in operators(function):
                    self._stated[f"{module.name}_{function.name}", sign, earlier[sign]] = _stated(sign, node)
                    earlier[sign] += 1

    def reason(self, mutant: Mutant, tried: int) -> str | None:
        """The mutant has acted in `tried` cases."""
        if mutant.function in self._helpers:
            return self._helpers[mutant.function]
        negates_an_ordering = mutant.sign in WRONG_AT_EQUALITY and mutant.equality_at is None
        stated = None if negates_an_ordering else self._stated.get((mutant.function, mutant.sign, mutant.ordinal))
        return stated.reason if stated and (tried or not stated.once_tried) else None


def _stated(sign: str, node: Binary | Assign | For) -> Equivalence | None:
    if isinstance(node, For) and sign == "++":
        ends = [end.value if isinstance(end, Const) else None for end in (node.start, node.stop)]
        return _ONE_ROUND if ends == [0, 1] else None
    return node.equivalence
