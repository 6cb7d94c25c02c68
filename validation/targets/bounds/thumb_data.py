"""The instructions of Cortex-M that compute in registers."""

import re
from operator import add, and_, mul, or_, sub, xor

from plainsvm.validation.targets.bounds.flags import add_with_carry, forget_flags, note_sign
from plainsvm.validation.targets.bounds.machine import Effect, Operand, compute, forget, move
from plainsvm.validation.targets.bounds.values import (
    Operation,
    leading_zeros,
    shift_left,
    shift_right,
    shift_right_signed,
    signed,
)

_SHIFTS: dict[str, Operation] = {
    "lsl": shift_left,
    "lsr": shift_right,
    "asr": shift_right_signed,
    "ror": lambda a, bits: (a << 32 | a) >> (bits & 31),
}
_OPERATIONS: dict[str, Operation] = {
    "add": add,
    "addw": add,
    "sub": sub,
    "subw": sub,
    "rsb": lambda a, b: b - a,
    "and": and_,
    "orr": or_,
    "eor": xor,
    "bic": lambda a, b: a & ~b,
    "orn": lambda a, b: a | ~b,
    "mul": mul,
    "movt": lambda a, b: a & 0xFFFF | b << 16,
    "uxtab": lambda a, b: a + (b & 0xFF),
    "uxtah": lambda a, b: a + (b & 0xFFFF),
    "smulbb": lambda a, b: (signed(a << 16 & 0xFFFF_0000) >> 16) * (signed(b << 16 & 0xFFFF_0000) >> 16),
} | _SHIFTS
_OF_ONE: dict[str, tuple[Operation, int]] = {
    "mov": (add, 0),
    "movw": (add, 0),
    "mvn": (xor, -1),
    "uxtb": (and_, 0xFF),
    "uxth": (and_, 0xFFFF),
    "sxtb": (lambda a, sign: (a & 0xFF ^ sign) - sign, 0x80),
    "sxth": (lambda a, sign: (a & 0xFFFF ^ sign) - sign, 0x8000),
    "clz": (leading_zeros, 0),
}
_SUMS = {"add": (False, 0), "adc": (False, None), "sub": (True, 1), "sbc": (True, None), "rsb": (True, 1)}
"""Whether each subtracts, and its carry."""
_TESTS = {"cmp": "subs", "cmn": "adds", "tst": "ands", "teq": "eors"}
_TWO_RESULTS = re.compile(r"[su]m(ull|lal\w*|aal|lsld\w*)")
_ONE_RESULT = re.compile(r"[su]div|[su]sat|[su]xta?[bh]\w*|bf[ic]|rbit|rev\w*|rrx|pkh\w+|sm(ul|la|m|ua|us|ls)\w*|q\w+")
"""Their results are taken as unknown. None of them changes N, Z, C or V."""


def operand(word: str) -> Operand:
    return int(word[1:], 0) if word.startswith("#") else word


def single_registers(names: list[str]) -> list[str]:
    """Each double register is two single ones."""
    return [
        part
        for name in names
        for part in ([f"s{2 * int(name[1:]) + half}" for half in (0, 1)] if name[0] == "d" else [name])
    ]


def data_effects(name: str, words: list[str], size: int) -> list[Effect] | None:
    if name == "nop":
        return []
    if name.startswith("v"):
        return _floating(name, words)
    if name in _TESTS:
        name, words = _TESTS[name], ["discarded", *words]
    if _TWO_RESULTS.fullmatch(name):
        return [forget(*words[:2])]
    if name in ("mla", "mls"):
        return [compute("part", mul, *words[1:3]), compute(words[0], add if name == "mla" else sub, words[3], "part")]
    if name in ("ubfx", "sbfx"):
        low, width = (int(operand(word)) for word in words[2:])
        down = shift_right if name == "ubfx" else shift_right_signed
        return [compute("part", shift_left, words[1], 32 - low - width), compute(words[0], down, "part", 32 - width)]
    if name == "rrxs":
        return [forget(words[0]), forget_flags]
    effects = _arithmetic(name, words, size)
    return [forget(words[0])] if effects is None and _ONE_RESULT.fullmatch(name) else effects


def _arithmetic(name: str, words: list[str], size: int) -> list[Effect] | None:
    sets, name, effects = name.endswith("s"), name.removesuffix("s"), []
    shift, _, bits = words[-1].partition(" ")
    if shift in _SHIFTS or shift == "rrx":
        effects = [compute("part", _SHIFTS[shift], words[-2], operand(bits)) if bits else forget("part")]
        words = [*words[:-2], "part"]
    if name not in _OPERATIONS and name not in _OF_ONE and name not in _SUMS:
        return None
    result, a, b = words[0], operand(words[-2]), operand(words[-1])
    if name in _SUMS and (sets or name not in _OPERATIONS):
        a, b = (b, a) if name == "rsb" else (a, b)
        return [*effects, add_with_carry(result, a, b, *_SUMS[name], sets)]
    # A shift sets the carry, and so may the constant of a 32-bit instruction.
    keeps_carry = not (effects or name in _SHIFTS or (size == 4 and isinstance(b, int)))
    if name in _OF_ONE:
        effects.append(compute(result, _OF_ONE[name][0], b, _OF_ONE[name][1]))
    else:
        effects.append(compute(result, _OPERATIONS[name], a, b))
    return effects + [note_sign(result, keeps_carry)] * sets


def _floating(name: str, words: list[str]) -> list[Effect]:
    """Only copies are followed, since compilers also park integers in these registers."""
    if name == "vmrs" and words[0].lower() == "apsr_nzcv":
        return [forget_flags]
    if name.startswith("vcmp"):
        return []
    if not name.startswith("vmov") or words[-1].startswith("#") or "[" in "".join(words):
        return [forget(*single_registers([words[0].partition("[")[0]]))]
    singles = single_registers(words)
    half = len(singles) // 2
    return [move(result, source) for result, source in zip(singles[:half], singles[half:], strict=True)]
