"""The pieces of C from which the harness's template makes its calls."""

from dataclasses import dataclass, replace

from plainsvm.codegen.backends.c_printer import CPrinter
from plainsvm.codegen.ir.nodes import Function, Record, Variable
from plainsvm.codegen.program import Program


@dataclass(frozen=True)
class Calls:
    program: Program
    printer: CPrinter

    def state(self, function: Function) -> Record | None:
        """The record that a caller keeps from one call to the next, such as a run."""
        records = (parameter.record for parameter in function.parameters if parameter.record)
        return next((record for record in records if record is not self.program.records[0]), None)

    @property
    def sequences(self) -> dict[Record, list[Function]]:
        """The public functions of each state. The first of them sets it up."""
        found: dict[Record, list[Function]] = {}
        for function in self.program.entry_points:
            if (state := self.state(function)) and not self._reads_a_result(function):
                found.setdefault(state, []).append(function)
        return found

    def with_any_arguments(self, function: Function) -> list[str]:
        """Statements that call it. Its state, if it has one, is in scope as a pointer."""
        lines = []
        for parameter in function.parameters:
            is_state = parameter.record and parameter.record is self.state(function)
            if parameter.lengths == (0,):
                size = f"{self.printer.macro('MAX_ROWS')} * {self.printer.macro('N_FEATURES')}"
                lines.append(f"static {self.printer.declarator(parameter).replace('[]', f'[{size}]')};")
            elif not is_state:
                lines.append(f"{self.printer.declarator(parameter).replace('*', '')};")
            if not (parameter.record or (parameter.shape and parameter.writable)):
                lines.append(f"ANY({parameter.name});")
        return [*lines, *map(self._call, (function, *self.asking_after(function)))]

    def asking_after(self, function: Function) -> list[Function]:
        """Those that take the result which it has written, such as `is_certain` after `predict`."""
        readers = [other for other in self.program.entry_points if self._reads_a_result(other)]
        writes = any(p.record is self.program.records[0] and p.writable for p in function.parameters)
        return [other for other in readers if writes and self.state(other) is self.state(function)]

    def _reads_a_result(self, function: Function) -> bool:
        return any(p.record is self.program.records[0] and not p.writable for p in function.parameters)

    def _call(self, function: Function) -> str:
        arguments = ("&" * (p.record is self.program.records[0]) + p.name for p in function.parameters)
        return f"{self.printer.name}_{function.name}({', '.join(arguments)});"

    @property
    def settling_calls(self) -> int:
        """After so many, Eva has seen all that a stream can hold. Generalising any earlier, it would lose that."""
        return 2 + sum(int(constant.value) for constant in self.program.constants if constant.name == "WINDOW_BLOCKS")

    def stand_in(self, function: Function) -> str:
        """Its signature, which must come before the module's private types are known."""
        parameters = [
            f"{'' if p.writable else 'const '}void *given_{p.name}" if _by_reference(p) else self.printer.declarator(p)
            for p in function.parameters
        ]
        return f"static void {self.printer.name}_stand_in_for_{function.name}({', '.join(parameters)})"

    def typed_again(self, function: Function) -> list[str]:
        pointers = [p if p.record else replace(p, name=f"(*{p.name})", shape=p.shape[1:]) for p in function.parameters]
        return [
            f"{self.printer.declarator(pointer, constant=not p.writable)} = given_{p.name};"
            for p, pointer in zip(function.parameters, pointers, strict=True)
            if _by_reference(p)
        ]

    def passing_on(self, function: Function) -> str:
        return f"{self.printer.name}_{function.name}({', '.join(p.name for p in function.parameters)});"

    def for_each(self, whole: str, declared: Variable, statement: str) -> str:
        """The statement for each entry of an array, or for a number. `{}` stands for the entry."""
        sides = list(zip("ijk", declared.lengths, strict=False))
        loops = "".join(f"for (size_t {index} = 0U; {index} < {length}U; {index}++) " for index, length in sides)
        return loops + statement.format(whole + "".join(f"[{index}]" for index, _ in sides))


def _by_reference(parameter: Variable) -> bool:
    return bool(parameter.shape or parameter.record)
