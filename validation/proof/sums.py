"""Finds the sums over the rows of a run. Intervals cannot bound those, so the harness has to."""

from collections.abc import Iterator
from dataclasses import dataclass

from plainsvm.codegen.ir.nodes import Assign, Call, Element, Expr, For, Function, Member, Type, Variable, walk
from plainsvm.codegen.program import Program
from plainsvm.prediction.alignment import MAX_ROWS

Place = tuple[str, str]
"""A variable's name and its member's, or "" for an array."""


@dataclass(frozen=True)
class RowFunction:
    """It is called once for each row of a run."""

    function: Function
    sums: tuple[tuple[str, Variable], ...]
    """The arrays and members to which it only adds, and which it never reads: as C, and as declared."""
    most_rows: int
    """A buffer with more is refused, and a run counts one more than it may have."""


def row_functions(program: Program) -> list[RowFunction]:
    """Those that `run_add` calls, and those that a loop over the caller's buffer calls."""
    scopes = [(function.body, MAX_ROWS + 1) for function in program.entry_points if function.name == "run_add"]
    scopes += [(node.body, MAX_ROWS) for node in program.nodes if isinstance(node, For) and counts_rows(node)]
    called = {call.function: most for scope, most in scopes for call in _calls_for_each_row(scope)}
    return [RowFunction(function, sums, most) for function, most in called.items() if (sums := _sums(function))]


def counts_rows(loop: For) -> bool:
    return loop.counter.type is Type.U32 and isinstance(loop.stop, Variable)


def _calls_for_each_row(scope: object) -> list[Call]:
    """A call in an inner loop adds many terms for each row, so it does not count."""
    loops = [node.body for node in walk(scope) if isinstance(node, For)]
    repeated = {node for node in walk(loops) if isinstance(node, Call)}
    return [node for node in walk(scope) if isinstance(node, Call) and node not in repeated]


def _sums(function: Function) -> tuple[tuple[str, Variable], ...]:
    uses = list(_uses(function))
    added = {place for place, adds in uses if adds} - {place for place, adds in uses if not adds}
    found = []
    for parameter in function.parameters:
        if parameter.record:
            members = (member for member in parameter.record.members if (parameter.name, member.name) in added)
            found += [(f"{parameter.name}->{member.name}", member) for member in members]
        elif parameter.shape and (parameter.name, "") in added:
            found.append((parameter.name, parameter))
    return tuple(found)


def _uses(function: Function) -> Iterator[tuple[Place, bool]]:
    """Each use of a variable or a member, also in the functions that it is passed to, and whether it only adds."""
    nodes = list(walk([function.body, function.result]))
    mentions = [place for node in nodes if (place := _place(node))]
    for node in nodes:
        if isinstance(node, Assign) and node.adds and (place := _place(_whole(node.target))):
            mentions.remove(place)
            yield place, True
        elif isinstance(node, Call):
            for argument, parameter in zip(node.arguments, node.function.parameters, strict=True):
                if (parameter.shape or parameter.record) and (place := _place(_whole(argument))):
                    mentions.remove(place)
                    for (name, member), adds in _uses(node.function):
                        if name == parameter.name:
                            yield (place[0], member or place[1]), adds
    yield from ((place, False) for place in mentions)


def _whole(node: Expr) -> Expr:
    return _whole(node.array) if isinstance(node, Element) else node


def _place(node: object) -> Place | None:
    if isinstance(node, Member):
        return node.owner.name, node.field.name
    return (node.name, "") if isinstance(node, Variable) else None
