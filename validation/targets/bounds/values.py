"""What is known of a 32-bit word: its value, a few values that it may have, or nothing."""

from collections.abc import Callable, Iterable
from itertools import product
from operator import and_, mul

Word = int | frozenset[int] | None
Operation = Callable[[int, int], int]

MASK, SIGN = 0xFFFF_FFFF, 0x8000_0000
MOST_VALUES = 256
BOOLEAN = frozenset((0, 1))
FEW_BITS = 3
"""So many unknown bits are still followed as a set of values."""


class NoBound(Exception):
    """The message is the reason."""


def signed(word: int) -> int:
    return (word ^ SIGN) - SIGN


def values_of(word: int | frozenset[int]) -> Iterable[int]:
    return (word,) if isinstance(word, int) else word


def one_of(values: Iterable[int]) -> Word:
    distinct = frozenset(values)
    if len(distinct) == 1:
        return next(iter(distinct))
    return distinct if len(distinct) <= MOST_VALUES else None


def either(a: Word, b: Word) -> Word:
    if a is None or b is None:
        return None
    return a if a == b else one_of((*values_of(a), *values_of(b)))


def pairs(a: Word, b: Word) -> Iterable[tuple[int, int]] | None:
    if a is None or b is None:
        return None
    if isinstance(a, frozenset) and isinstance(b, frozenset) and len(a) * len(b) > 4 * MOST_VALUES:
        return None
    return product(values_of(a), values_of(b))


def shift_left(a: int, bits: int) -> int:
    return a << (bits & 255)


def shift_right(a: int, bits: int) -> int:
    return a >> (bits & 255)


def shift_right_signed(a: int, bits: int) -> int:
    return signed(a) >> (bits & 255)


def less(a: int, b: int) -> int:
    return int(a < b)


def less_signed(a: int, b: int) -> int:
    return int(signed(a) < signed(b))


def leading_zeros(a: int, _: int) -> int:
    return 32 - a.bit_length()


def _is_small_mask(mask: int) -> bool:
    """It keeps a few low bits. A compiler may have shifted it by the size of an array's elements, up to 8 bytes."""
    return mask.bit_count() <= FEW_BITS and mask < 8 << FEW_BITS


def apply(operation: Operation, a: Word, b: Word) -> Word:
    if (known := pairs(a, b)) is not None:
        return one_of([operation(x, y) & MASK for x, y in known])
    if operation in (less, less_signed):
        return BOOLEAN
    if operation is leading_zeros:
        return frozenset(range(33))
    if operation in (and_, mul) and 0 in (a, b):
        return 0
    if operation is and_ and isinstance(mask := a if b is None else b, int) and _is_small_mask(mask):
        return one_of(value & mask for value in range(mask + 1))
    if operation in (shift_right, shift_right_signed) and isinstance(b, int) and 32 - FEW_BITS <= b < 32:
        return one_of(operation(top << b, b) & MASK for top in range(1 << (32 - b)))
    return None
