"""A processor that runs on partly known words, and the effects from which its instructions are composed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import add, and_, or_
from typing import TypeVar

from plainsvm.validation.targets.bounds.values import (
    MASK,
    MOST_VALUES,
    NoBound,
    Operation,
    Word,
    apply,
    either,
    one_of,
    pairs,
    shift_left,
    values_of,
)
from plainsvm.validation.targets.images import Image

Operand = str | int
"""A register's name, or a number."""
ANY_FLAGS = 0xFFFF
Key = TypeVar("Key", str, int)


@dataclass(slots=True)
class State:
    """It stands for all executions that have come to one place. What is not listed is unknown."""

    registers: dict[str, Word]
    lowest_stack: int
    memory: dict[int, Word] = field(default_factory=dict)
    """Aligned words of RAM. States share it until one of them writes."""
    owns_memory: bool = True
    flags: int = ANY_FLAGS
    """Arm's: bit 8N + 4Z + 2C + V is set if the flags may have those values."""
    instructions: int = 0
    """On the longest way here."""
    last_load: tuple[frozenset[int], int] | None = None
    """The set that a register got, which no other word shares, and its address. What a branch learns holds for both."""

    def read(self, operand: Operand) -> Word:
        return operand & MASK if isinstance(operand, int) else self.registers.get(operand)

    def fork(self) -> "State":
        self.owns_memory = False
        return State(
            self.registers.copy(), self.lowest_stack, self.memory, False, self.flags, self.instructions, self.last_load
        )

    def absorb(self, other: "State") -> "State":
        self.registers = _in_both(self.registers, other.registers)
        if self.memory is not other.memory:
            self.memory, self.owns_memory = _in_both(self.memory, other.memory), True
        self.flags |= other.flags
        self.last_load = None
        self.lowest_stack = min(self.lowest_stack, other.lowest_stack)
        self.instructions = max(self.instructions, other.instructions)
        return self

    def knows_the_same(self, other: "State") -> bool:
        return (self.registers, self.memory, self.flags) == (other.registers, other.memory, other.flags)

    def write(self, address: int, word: Word) -> None:
        self.last_load = None
        if self.memory.get(address) != word:
            if not self.owns_memory:
                self.memory, self.owns_memory = self.memory.copy(), True
            self.memory[address] = word


def _in_both(a: dict[Key, Word], b: dict[Key, Word]) -> dict[Key, Word]:
    return {
        key: word if word == other else either(word, other)
        for key, word in a.items()
        if word is not None and (other := b.get(key)) is not None
    }


def merged(states: Sequence[State]) -> State | None:
    return reduce(State.absorb, states) if states else None


Effect = Callable[[State], None]
Split = Callable[[State], tuple[State | None, State | None]]
"""Gives the executions that jump, and those that go on."""


@dataclass(frozen=True)
class Instruction:
    """One, or a few that belong together."""

    size: int
    effects: Sequence[Effect] = ()
    target: Operand | None = None
    split: Split | None = None
    """Without it, an instruction with a target always jumps."""
    links: bool = False
    """It leaves the address after it in the link register."""
    count: int = 1


def refuse(reason: str) -> Effect:
    def effect(_: State) -> None:
        raise NoBound(reason)

    return effect


def forget(*names: str) -> Effect:
    unknown = dict.fromkeys(names)
    return lambda state: state.registers.update(unknown)


def move(result: str, source: Operand) -> Effect:
    return compute(result, add, source, 0)


def compute(result: str, operation: Operation, a: Operand, b: Operand) -> Effect:
    def effect(state: State) -> None:
        registers = state.registers
        x = registers.get(a) if isinstance(a, str) else a & MASK
        y = registers.get(b) if isinstance(b, str) else b & MASK
        if isinstance(x, int) and isinstance(y, int):
            registers[result] = operation(x, y) & MASK
        elif operation is add and (x is None or y is None):
            registers[result] = None
        else:
            registers[result] = apply(operation, x, y)

    def on_stack(state: State) -> None:
        effect(state)
        if not isinstance(pointer := state.registers["sp"], int):
            raise NoBound("the stack pointer depends on the input")
        state.lowest_stack = min(state.lowest_stack, pointer)

    return on_stack if result == "sp" else effect


def load(image: Image, result: str, base: Operand, offset: int, size: int, signed: bool = False) -> Effect:
    mask, sign = (1 << 8 * size) - 1, signed << (8 * size - 1)

    def at(state: State, address: int) -> Word:
        if size == 4 and address in state.memory:
            return state.memory[address]
        for section in image.constants:
            if 0 <= (start := address - section.address) <= len(section.content) - size:
                return int.from_bytes(section.content[start : start + size], "little", signed=signed) & MASK
        if address % size or (word := state.memory.get(address & ~3)) is None:
            return None
        return apply(lambda value, bits: ((value >> bits & mask) ^ sign) - sign, word, 8 * (address & 3))

    def effect(state: State) -> None:
        start = state.read(base)
        if isinstance(start, int):
            word = at(state, address := (start + offset) & MASK)
            if size == 4 and isinstance(word, frozenset):
                word = frozenset([*word])
                state.last_load = word, address
            state.registers[result] = word
        else:
            state.registers[result] = start and reduce(either, (at(state, (each + offset) & MASK) for each in start))

    return effect


def store(source: Operand, base: Operand, offset: int, size: int) -> Effect:
    mask = (1 << 8 * size) - 1

    def effect(state: State) -> None:
        if (starts := state.read(base)) is None:
            raise NoBound("it writes to an address that depends on the input")
        for start in values_of(starts):
            address, word = (start + offset) & MASK, state.read(source)
            aligned, bits = address & ~3, 8 * (address & 3)
            before = state.memory.get(aligned)
            if address % size:
                state.write((address + size - 1) & ~3, word := None)
            elif size < 4:
                part = apply(shift_left, apply(and_, word, mask), bits)
                word = apply(or_, apply(and_, before, ~(mask << bits) & MASK), part)
            state.write(aligned, word if isinstance(starts, int) else either(before, word))

    return effect


def branch(holds: Callable[[int, int], bool], a: Operand, b: Operand) -> Split:
    """On a comparison. Each side keeps only the values that lead there."""

    def split(state: State) -> tuple[State | None, State | None]:
        x, y = state.read(a), state.read(b)
        if isinstance(x, int) and isinstance(y, int):
            return (state, None) if holds(x, y) else (None, state)
        return _narrowed(state.fork(), holds, a, b, True), _narrowed(state, holds, a, b, False)

    return split


def _narrowed(state: State, holds: Callable[[int, int], bool], a: Operand, b: Operand, outcome: bool) -> State | None:
    x, y = state.read(a), state.read(b)
    if (known := pairs(x, y)) is not None:
        if not (left := [pair for pair in known if holds(*pair) == outcome]):
            return None
        for operand, values in zip((a, b), zip(*left, strict=True), strict=True):
            if isinstance(operand, str):
                if state.last_load and state.last_load[0] is state.read(operand):
                    state.write(state.last_load[1], one_of(values))
                state.registers[operand] = one_of(values)
    elif x is None and isinstance(a, str) and isinstance(y, int):
        state.registers[a] = _at_most(y, lambda value: holds(value, y) == outcome)
    elif y is None and isinstance(b, str) and isinstance(x, int):
        state.registers[b] = _at_most(x, lambda value: holds(x, value) == outcome)
    return state


def _at_most(limit: int, passes: Callable[[int], bool]) -> Word:
    """The values that pass a comparison with a small number, as before a jump table, if no larger one does.

    Above the number, a comparison can change its outcome only where the sign changes.
    """
    if limit >= MOST_VALUES // 8 or any(map(passes, (limit + 1, MASK >> 1, (MASK >> 1) + 1, MASK))):
        return None
    return one_of(filter(passes, range(limit + 1))) or None
