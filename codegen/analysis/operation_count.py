"""How many operations one prediction makes at most, counted from the Program."""

from collections import defaultdict
from dataclasses import fields

from plainsvm.codegen.ir.nodes import Assign, Binary, Call, Convert, Declare, Element, For, Function, If, Select, Type
from plainsvm.codegen.numerics.elementary import EXPONENTIAL
from plainsvm.codegen.stages.narrow.kernel import NARROW_EXPONENTIAL

_KINDS = {"+": "additions", "-": "additions", "*": "multiplications"} | dict.fromkeys((">>", "<<", "&"), "shifts")
_KINDS |= dict.fromkeys(("<", "<=", ">", ">=", "==", "!="), "comparisons")


def count_operations(function: Function) -> dict[str, int]:
    """Both sides of every branch are counted, and index arithmetic is not.

    The additions and multiplications inside the exponentials are among those counted.
    """
    counts: dict[str, float] = defaultdict(float, dict.fromkeys(("additions", "multiplications", "exponentials"), 0))

    def visit(node: object, times: float) -> None:
        match node:
            case list() | tuple():
                for item in node:
                    visit(item, times)
            case For():
                visit(node.body, times * node.trips)
            case Call():
                counts["exponentials"] += times * (node.function.name in (EXPONENTIAL, NARROW_EXPONENTIAL))
                visit([node.arguments, node.function.body, node.function.result], times)
            case Binary() | Assign() | Convert() | Select() | Element() | Declare() | If():
                if isinstance(node, Binary) and node.op in _KINDS and node.left.type is not Type.INDEX:
                    counts[_KINDS[node.op]] += times
                if isinstance(node, Assign) and node.adds and node.target.type is not Type.INDEX:
                    counts["additions"] += times
                visit([getattr(node, part.name) for part in fields(node)], times)

    visit([function.body, function.result], 1)
    return {kind: round(count) for kind, count in counts.items()}
