"""The most stack that an AVR program can take: the compiler's frames, summed along the deepest chain of calls."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from plainsvm.validation.targets.images import Image

LIBRARY_STACK = 64
"""An allowance for the arithmetic routines, whose frames the compiler does not report."""
_INDIRECT = -1
_INDIRECT_CALLS = (0x9509, 0x9519, 0x9409, 0x9419)
"""icall, eicall, ijmp and eijmp."""


def deepest_stack(image: Image, reports: Iterable[Path]) -> int:
    """`reports` are the files of -fstack-usage. Nothing recurses, and pointers lead to what is not called by name."""
    sizes: Counter[str] = Counter()
    for line in (line for path in reports for line in path.read_text().splitlines()):
        place, size, _ = line.split("\t")
        name = _source_name(place.rpartition(":")[2])
        sizes[name] = max(sizes[name], int(size))
    frames = {
        start: sizes[_source_name(name)] for start, name in image.functions.items() if _source_name(name) in sizes
    }
    starts = sorted(set(image.addresses.values()))
    callees = {}
    for start in frames:
        code = image.constant(start, starts[bisect_right(starts, start)] - start)
        callees[start] = set(_destinations(code, start)) & ({*frames, _INDIRECT} - {start})

    pointed_to = frames.keys() - set().union(*callees.values()) - {image.addresses["main"]}

    def depth(start: int, callers: frozenset[int]) -> int:
        called = callees[start] | (pointed_to if _INDIRECT in callees[start] else set())
        below = (depth(callee, callers | {start}) for callee in called - callers - {start, _INDIRECT})
        return frames[start] + max(below, default=0)

    return max((depth(start, frozenset()) for start in frames), default=0) + LIBRARY_STACK


def _source_name(symbol: str) -> str:
    """gcc names a specialised copy like scale.constprop.3."""
    return symbol.partition(".")[0]


def _destinations(code: bytes, start: int) -> Iterator[int]:
    """The byte addresses of the calls and jumps in this code."""
    words = enumerate(np.frombuffer(code[: len(code) & ~1], "<u2").tolist())
    for place, word in words:
        if word & 0xFE0C == 0x940C:  # call or jmp; a test program lies in the first 64 kB
            yield 2 * next(words, (0, 0))[1]
        elif word & 0xE000 == 0xC000:  # rcall or rjmp, by a signed 12 bits
            yield start + 2 * (place + 1 + (word & 0x7FF) - (word & 0x800))
        elif word in _INDIRECT_CALLS:
            yield _INDIRECT
        elif word & 0xFC0F == 0x9000:  # lds or sts, whose second word is an address
            next(words, None)
