"""The instructions of RV32IMAFDC, as Capstone prints them."""

import re
from collections.abc import Callable
from operator import add, and_, eq, ge, lt, mul, ne, or_, sub, xor

import capstone

from plainsvm.validation.targets.bounds.machine import (
    Effect,
    Instruction,
    Operand,
    branch,
    compute,
    forget,
    load,
    move,
    store,
)
from plainsvm.validation.targets.bounds.values import (
    MASK,
    Operation,
    less,
    less_signed,
    shift_left,
    shift_right,
    shift_right_signed,
    signed,
)
from plainsvm.validation.targets.images import Image

_SHIFTS: dict[str, Operation] = {"sll": shift_left, "srl": shift_right, "sra": shift_right_signed}
_OPERATIONS: dict[str, Operation] = {
    "add": add,
    "sub": sub,
    "and": and_,
    "or": or_,
    "xor": xor,
    "slt": less_signed,
    "sltu": less,
    "mul": mul,
    "mulh": lambda a, b: signed(a) * signed(b) >> 32,
    "mulhsu": lambda a, b: signed(a) * b >> 32,
    "mulhu": lambda a, b: a * b >> 32,
    "divu": lambda a, b: a // b if b else MASK,
    "remu": lambda a, b: a % b if b else a,
} | _SHIFTS
_BRANCHES: dict[str, Callable[[int, int], bool]] = {
    "beq": eq,
    "bne": ne,
    "bltu": lt,
    "bgeu": ge,
    "blt": lambda a, b: signed(a) < signed(b),
    "bge": lambda a, b: signed(a) >= signed(b),
}
_ALIASES = {
    "nop": "add zero, zero, 0",
    "li": "add {0}, zero, {1}",
    "mv": "add {0}, {1}, 0",
    "not": "xor {0}, {1}, -1",
    "neg": "sub {0}, zero, {1}",
    "seqz": "sltu {0}, {1}, 1",
    "snez": "sltu {0}, zero, {1}",
    "sltz": "slt {0}, {1}, zero",
    "sgtz": "slt {0}, zero, {1}",
    "beqz": "beq {0}, zero, {1}",
    "bnez": "bne {0}, zero, {1}",
    "bltz": "blt {0}, zero, {1}",
    "bgez": "bge {0}, zero, {1}",
    "bgtz": "blt zero, {0}, {1}",
    "blez": "bge zero, {0}, {1}",
    "j": "jal zero, {0}",
    "jr": "jalr zero, {0}, 0",
    "ret": "jalr zero, ra, 0",
    "sltiu": "sltu {0}, {1}, {2}",
    "addi16sp": "add sp, sp, {1}",
    "addi4spn": "add {0}, sp, {2}",
}
_SIZES = {"b": 1, "h": 2, "w": 4, "d": 8}


class RiscV:
    arguments, link, code_bit = ("a0", "a1"), "ra", 0
    preserved = frozenset(("sp", "gp", *(f"s{n}" for n in range(12))))

    def __init__(self, image: Image) -> None:
        self.image = image
        self.reader = capstone.Cs(capstone.CS_ARCH_RISCV, capstone.CS_MODE_RISCV32 | capstone.CS_MODE_RISCVC)

    def decode(self, address: int) -> Instruction | None:
        """None for an instruction that is not modelled."""
        for _, size, mnemonic, text in self.reader.disasm_lite(self.image.constant(address, 4), address, 1):
            name, words = mnemonic.removeprefix("c."), re.findall(r"[-\w]+", text)
            if name in _ALIASES:
                name, *words = re.findall(r"[-\w]+", _ALIASES[name].format(*words))
            operands = [0 if word == "zero" else word if word[0].isalpha() else int(word, 0) for word in words]
            if name in _BRANCHES:
                return Instruction(size, (), address + int(operands[2]), branch(_BRANCHES[name], *operands[:2]))
            if name in ("jal", "jalr"):
                return self._jump(name, operands, address, size)
            if (effects := self._effects(name, words[0] if words else "", operands, address)) is not None:
                return Instruction(size, effects)
        return None

    def _jump(self, name: str, operands: list[Operand], address: int, size: int) -> Instruction:
        link, goal, offset = [*(["ra", *operands] if len(operands) == 1 else operands), 0][:3]
        back = [move(link, address + size)] if isinstance(link, str) else []
        if name == "jal":
            return Instruction(size, back, address + int(goal), links=bool(back))
        return Instruction(size, [compute("target", add, goal, offset), *back], "target", links=bool(back))

    def _effects(self, name: str, result: str, operands: list[Operand], address: int) -> list[Effect] | None:
        if access := re.fullmatch(r"(f?)([ls])([bhwd])(u?)(?:sp)?", name):
            size, (value, offset, base) = _SIZES[access[3]], operands
            if access[2] == "s":
                return [store(value, base, int(offset) + part, min(size, 4)) for part in range(0, size, 4)]
            return [] if access[1] else [load(self.image, result, base, int(offset), size, not access[4])]
        if name.startswith(("feq.", "flt.", "fle.")):
            return [compute(result, less, "unknown", "unknown")]
        if name.startswith("f") or name in ("div", "rem"):  # nothing is ever known of a floating-point register
            return [forget(result)]
        if name in ("lui", "auipc"):
            return [move(result, (int(operands[1]) << 12) + address * (name == "auipc"))]
        if not (operation := _OPERATIONS.get(name.removesuffix("i"))):
            return None
        a, b = operands[-2:]
        if name in _SHIFTS:
            return [compute("bits", and_, b, 31), compute(result, operation, a, "bits")]
        return [compute(result, operation, a, b)]
