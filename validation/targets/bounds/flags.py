"""Arm's condition flags, as the set of the sixteen combinations that they may have."""

from collections.abc import Callable

from plainsvm.validation.targets.bounds.machine import ANY_FLAGS, Effect, Operand, State
from plainsvm.validation.targets.bounds.values import MASK, SIGN, one_of, pairs, values_of


def _where(holds: Callable[[int, int, int, int], object]) -> int:
    return sum(1 << i for i in range(16) if holds(i >> 3, i >> 2 & 1, i >> 1 & 1, i & 1))


_OPPOSITES = {
    ("eq", "ne"): _where(lambda n, z, c, v: z),
    ("hs", "lo"): _where(lambda n, z, c, v: c),
    ("mi", "pl"): _where(lambda n, z, c, v: n),
    ("vs", "vc"): _where(lambda n, z, c, v: v),
    ("hi", "ls"): _where(lambda n, z, c, v: c and not z),
    ("ge", "lt"): _where(lambda n, z, c, v: n == v),
    ("gt", "le"): _where(lambda n, z, c, v: n == v and not z),
}
CONDITIONS = {
    name: flags ^ ANY_FLAGS * opposite for names, flags in _OPPOSITES.items() for opposite, name in enumerate(names)
}


def flags_of_sum(a: int, b: int, carry: int) -> int:
    total = a + b + carry
    result = total & MASK
    overflow = ((a ^ result) & (b ^ result)) >> 31
    return 1 << (result >> 31 << 3 | (result == 0) << 2 | total >> 32 << 1 | overflow)


def divide(state: State, condition: int) -> tuple[State | None, State | None]:
    """The executions in which the condition holds, and the others."""
    if not state.flags & condition:
        return None, state
    if not state.flags & ~condition:
        return state, None
    holding = state.fork()
    holding.flags &= condition
    state.flags &= ~condition
    return holding, state


def add_with_carry(result: str, a: Operand, b: Operand, subtracts: bool, carry: int | None, sets: bool) -> Effect:
    """a + b + carry, with b inverted to subtract. Without a carry it takes the flag."""
    inverted, cancels = MASK * subtracts, subtracts and a == b

    def effect(state: State) -> None:
        x, y = (0, 0) if cancels else (state.read(a), state.read(b))
        if isinstance(x, int) and isinstance(y, int) and carry is not None:
            state.registers[result], flags = (x + (y ^ inverted) + carry) & MASK, flags_of_sum(x, y ^ inverted, carry)
        elif (known := pairs(x, y)) is None:
            state.registers[result], flags = None, ANY_FLAGS
        else:
            flagged = [bit for bit, name in enumerate(("lo", "hs")) if state.flags & CONDITIONS[name]]
            terms = [(p, q ^ inverted, bit) for p, q in known for bit in (flagged if carry is None else [carry])]
            state.registers[result] = one_of(sum(each) & MASK for each in terms)
            flags = sum({flags_of_sum(*each) for each in terms})
        if sets:
            state.flags = flags

    return effect


def note_sign(result: str, keeps_carry: bool) -> Effect:
    """N and Z follow the result, and V stays."""

    def effect(state: State) -> None:
        word, flags = state.registers[result], state.flags
        kept = (flags | flags >> 4 | flags >> 8 | flags >> 12) & 15
        if not keeps_carry:
            kept |= (kept << 2 | kept >> 2) & 15
        examples = (0, 1, SIGN) if word is None else values_of(word)
        state.flags = sum({kept << (8 if value & SIGN else 0 if value else 4) for value in examples})

    return effect


def forget_flags(state: State) -> None:
    state.flags = ANY_FLAGS
