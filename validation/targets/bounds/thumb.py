"""The instructions of Cortex-M, as Capstone prints them."""

import re
from dataclasses import replace
from functools import partial
from operator import add, eq, mul, ne

import capstone

from plainsvm.validation.targets.bounds.flags import CONDITIONS, divide, flags_of_sum
from plainsvm.validation.targets.bounds.machine import (
    Effect,
    Instruction,
    Operand,
    Split,
    State,
    branch,
    compute,
    load,
    merged,
    move,
    store,
)
from plainsvm.validation.targets.bounds.thumb_data import data_effects, operand, single_registers
from plainsvm.validation.targets.bounds.values import MASK, shift_left
from plainsvm.validation.targets.images import Image

Line = tuple[int, int, str, str]
"""Address, size, mnemonic and operands."""
_LONGEST_GROUP = 18
"""Bytes of an IT instruction with the four that it governs."""


class Thumb:
    arguments, link, code_bit = ("r0", "r1"), "lr", 1
    preserved = frozenset(("sp", "r4", "r5", "r6", "r7", "r8", "sb", "sl", "fp", *(f"s{n}" for n in range(16, 32))))

    def __init__(self, image: Image) -> None:
        self.image = image
        modes = capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS
        self.readers = [capstone.Cs(capstone.CS_ARCH_ARM, modes | more) for more in (0, capstone.CS_MODE_V8)]

    def decode(self, address: int) -> Instruction | None:
        """None for an instruction that is not modelled."""
        code = self.image.constant(address, _LONGEST_GROUP)
        read = max((list(reader.disasm_lite(code, address, 5)) for reader in self.readers), key=len)
        lines: list[Line] = [(at, size, name.removesuffix(".w"), text) for at, size, name, text in read]
        if not lines:
            return None
        if re.fullmatch("it[te]*", lines[0][2]):
            return self._if_then(lines)
        first = self._single(*lines[0])
        return first and ((lines[1:] and _with_branch(first, *lines[:2])) or first)

    def _if_then(self, lines: list[Line]) -> Instruction | None:
        (_, _, pattern, condition), steps = lines[0], []
        for letter, (address, size, name, text) in zip(pattern[1:], lines[1:], strict=False):
            stem, dot, suffix = name.partition(".")
            if not (step := self._single(address, size, stem[:-2] + dot + suffix, text)):
                return None
            steps.append((CONDITIONS[condition] if letter == "t" else ~CONDITIONS[condition], step))
        if len(steps) < len(pattern) - 1:
            return None

        def split(state: State) -> tuple[State | None, State | None]:
            going_on: list[State] = [state]
            jumping: list[State] = []
            for flags, step in steps:
                halves = [divide(each, flags) for each in going_on]
                going_on = [skipping for _, skipping in halves if skipping]
                for running in (running for running, _ in halves if running):
                    for effect in step.effects:
                        effect(running)
                    (going_on if step.target is None else jumping).append(running)
            return merged(jumping), merged(going_on)

        size, last = 2 + sum(step.size for _, step in steps), steps[-1][1]
        return Instruction(size, (), last.target, split, last.links, 1 + len(steps))

    def _single(self, address: int, size: int, name: str, text: str) -> Instruction | None:
        words = text.split(", ")
        if name in ("b", "bx"):
            return Instruction(size, (), operand(text))
        if name in ("bl", "blx"):
            return (
                Instruction(size, [move("lr", address + size + 1)], operand(text), links=True) if text != "lr" else None
            )
        if name[0] == "b" and name[1:] in CONDITIONS:
            return Instruction(size, (), operand(text), partial(divide, condition=CONDITIONS[name[1:]]))
        if name in ("cbz", "cbnz"):
            return Instruction(size, (), operand(words[1]), branch(eq if name == "cbz" else ne, words[0], 0))
        if name in ("tbb", "tbh"):
            entry = self._transfer("ldr" + name[2], "entry, " + text, address + 4) or []
            scaled = [compute("entry", mul, "entry", 2), compute("pc", add, "entry", address + 4)]
            return Instruction(size, [*entry, *scaled], "pc")
        aligned, jumps = (address + 4) & ~3, words[0] == "pc" or text.endswith("pc}")
        if "{" in text:
            effects = self._transfer_several(name, text)
        elif "[" in text and not name.startswith("vmov"):
            effects = self._transfer(name, text, aligned)
        elif name == "adr":
            effects = [move(words[0], aligned + int(operand(words[1])))]
        else:
            effects = data_effects(name, words, size)
            if effects and "pc" in words:
                effects = [move("pc", aligned if "#" in text else address + 4), *effects]
        return None if effects is None else Instruction(size, effects, "pc" if jumps else None)

    def _transfer(self, name: str, text: str, counter: int) -> list[Effect] | None:
        kind = re.fullmatch(r"v?(ldr|str)(s?)([bhd]?)", name)
        parts = re.fullmatch(r"(.+), \[(\w+)(?:, ([^,]+))?(?:, lsl #(\d))?\](!?)(?:, (#\S+))?", text)
        if not (kind and parts):
            return None
        listed, pointer, offset, shift, before, after = parts.groups()
        base: Operand = counter if pointer == "pc" else pointer
        step, effects = operand(offset or "#0"), []
        if isinstance(step, str):
            effects = [compute("index", shift_left, step, int(shift))] if shift else []
            effects.append(compute("address", add, base, "index" if shift else step))
            base, step = "address", 0
        size, registers = {"b": 1, "h": 2}.get(kind[3], 4), single_registers(listed.split(", "))
        effects += self._words(kind[1] == "ldr", registers, base, step, size, bool(kind[2]))
        return effects + ([compute(pointer, add, pointer, operand(after or offset))] if before or after else [])

    def _transfer_several(self, name: str, text: str) -> list[Effect] | None:
        if name.endswith(("push", "pop")):
            name, text = "stmdb" if name.endswith("push") else "ldm", "sp!, " + text
        kind, parts = re.fullmatch(r"v?(ldm|stm)(ia|db)?", name), re.fullmatch(r"(\w+)(!?), \{([\w, ]+)\}", text)
        if not (kind and parts):
            return None
        base, registers = parts[1], single_registers(parts[3].split(", "))
        step = len(registers) * (-4 if kind[2] == "db" else 4)
        effects = self._words(kind[1] == "ldm", registers, base, min(step, 0), 4, False)
        return effects + [compute(base, add, base, step)] * bool(parts[2])

    def _words(
        self, loads: bool, names: list[str], base: Operand, offset: int, size: int, signed: bool
    ) -> list[Effect]:
        places = [(name, offset + 4 * n) for n, name in enumerate(names)]
        if not loads:
            return [store(name, base, at, size) for name, at in places]
        places.sort(key=lambda place: place[0] == base)  # the base is overwritten last
        return [load(self.image, name, base, at, size, signed) for name, at in places]


def _with_branch(first: Instruction, line: Line, following: Line) -> Instruction | None:
    """A comparison and the branch after it, as one, so that each side learns from it."""
    (_, _, name, text), (_, size, jump, target) = line, following
    if not (jump[0] == "b" and jump[1:] in CONDITIONS):
        return None
    condition, words = CONDITIONS[jump[1:]], text.split(", ")
    if name == "cmp" and len(words) == 2:
        compared = branch(lambda a, b: bool(flags_of_sum(a, b ^ MASK, 1) & condition), words[0], operand(words[1]))
    elif name in ("adds", "subs") and jump in ("beq", "bne"):
        compared = branch(eq if jump == "beq" else ne, words[0], 0)
    else:
        return None
    return replace(first, size=first.size + size, target=operand(target), split=_both(compared, condition), count=2)


def _both(compared: Split, condition: int) -> Split:
    def split(state: State) -> tuple[State | None, State | None]:
        jumping, going_on = divide(state, condition)
        if jumping and going_on:
            return compared(jumping)[0], compared(going_on)[1]
        return jumping, going_on

    return split
