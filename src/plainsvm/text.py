"""How numbers, plurals, lists and users' names are worded, alike in messages, tables and the report."""

from collections.abc import Iterable

NOTHING = "-"


def percent(share: float | None, decimals: int = 2) -> str:
    """Only none is 0% and only all is 100%: anything else gets as many decimals as it takes to differ."""
    if share is None:
        return NOTHING
    while share not in (0, 1) and round(100 * share, decimals) in (0, 100) and decimals < 8:
        decimals += 1
    return f"{share:.{decimals}%}"


def points(difference: float) -> str:
    """A difference of two shares, in percentage points."""
    return f"{100 * difference:+.2f}"


def counted(number: int, noun: str) -> str:
    """As in `1 row`, `1,200 rows` and `2 classes`."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}{'es' if noun.endswith(('s', 'ch')) else 's'}"


def visible(text: str, keep: str = "\n") -> str:
    """A control character, which could hide or reorder text, is shown by its code, unless it is one to keep."""
    return "".join(c if c.isprintable() or c in keep else ascii(c)[1:-1] for c in text)


def some_of(names: Iterable[object], most: int = 8) -> str:
    """As in `a, b, c and 5 more`."""
    every = list(names)
    shown = visible(", ".join(map(str, every[:most])))
    return shown if len(every) <= most else f"{shown} and {len(every) - most:,} more"


def listing(names: Iterable[object], most: int = 12) -> str:
    """`some_of` with each name in quotes, for a message in which the exact spelling matters."""
    return some_of((repr(name[:60] if isinstance(name, str) else name) for name in names), most)


def sentence(text: str) -> str:
    """With a capital and a full stop."""
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "?", "!")) else ".")
