"""Why a seeded fault cannot change any result. Each reason is an argument about one form that the generator writes.

A reason is looked up only for a fault that the search did not catch. One that has none is reported as open.
"""

import re
from collections.abc import Sequence
from math import gcd

from plainsvm.prediction.runs import MAX_ROWS
from plainsvm.validation.mutation.instrumentation import Fault

_ZERO = r"0(?:LL|U|\.0f?)?"
_AT_A_TIE = (
    (
        r"\((?P<a>.+) [<>] (?P<b>.+)\) \? (?:(?P=a) : (?P=b)|(?P=b) : (?P=a))",
        "at the tie, both choices are the same number",
    ),
    (
        rf"\((?P<a>\w+) < {_ZERO}\) \? \((?:-|{_ZERO} - )(?P=a)\) : (?P=a)",
        "at the tie the number is 0, and so is its negative",
    ),
    (
        rf"if \((?P<a>gap\w*) < {_ZERO}\) \{{ (?:const \w+ size\w* = -(?P=a); )?"
        r"\w+->below[^;]+ \+= \w+_lesser[^;]+; \} else \{ \w+->above[^;]+ \+= \w+_lesser[^;]+; \}",
        "at the tie, either side adds 0 to its sum",
    ),
    (rf"if \(k > {_ZERO}\) .*", "a kernel of 0 adds 0 to each score"),
    (
        r"for \(size_t first = 0U; first < \w+; first\+\+\) \{ for \(size_t second = first \+ 1U; [^{]+\{.*\} \}",
        "the added round is for the last class, which has no later class to pair with",
    ),
    (
        r"for \(size_t step = 0U; step < 30U; step\+\+\) \{ if \(lifted < 1073741824U\) \{[^{}]+\} \}",
        "30 doublings bring any count to the limit, so the added round does nothing",
    ),
    (
        r"for \(size_t step = 0U; step < \w+; step\+\+\) \{ estimate \+= [^;]+; residual = [^;]+; \}",
        "Newton's residual has vanished by then, so the added round adds nothing",
    ),
)
"""Patterns for the construct, where < and <= were exchanged."""
_AT_THE_ONLY_TIE = (
    (
        rf"(?:pair_probability|kernel\w*): \((?:t|base) < {_ZERO}\) \? .*",
        "the result depends on that number alone, and its one tie, 0, was tried and gives the same",
    ),
    (
        r"reciprocal: if \(\(v \* scale\) >= \w+_binades.*",
        "every tie is a power of two, which is then scaled to 2 in place of 1; that was tried and gives the same",
    ),
)
"""For "function: construct". These hold only once the tie has been tried."""
_ANYWHERE = (
    (r"\+= made -= in near \+= 1U: .*return near > 0U; \}", "only whether the count is 0 is used"),
    (r"\+ made - in \([^:]+ \* 1U\) \+ j: .*", "with one feature, j is 0"),
    (r"\+= made -= in pair \+= 1U: .*first < 1U;.*", "two classes have one pair, so the next is never read"),
    (
        r"\+\+ made -- in (\w+)\+\+: for \(size_t \1 = 0U; \1 < 1U; .*",
        "the loop has one round, and ends as well when its counter wraps",
    ),
    (rf"[^:]+: for [^{{]+\{{ run->gain\[k\] = {_ZERO}; \}}", "every gain is set again, to 1, before it is read"),
)
"""For "change: construct"."""
_SHARE = re.compile(r"if \(\(\(int64_t\)run->rejected \* (\d+)LL\) > \(\(int64_t\)rows \* (\d+)LL\)\).*")


def why_equivalent(fault: Fault, name: str, tried: int) -> str | None:
    """`name` is the module's, and the fault has acted in `tried` cases."""
    function = fault.function.removeprefix(f"{name}_")
    if function == "byte_at":
        return "it acts only on a big-endian machine, and no target is one"
    if function == "liberties" or fault.change == f"^= made |= in crc ^= {name}_liberties()":
        return "the test for fused or reordered arithmetic gives 0 either way, unless the compiler breaks IEEE 754"
    if fault.equality_at is None:
        return _first_reason(_ANYWHERE, f"{fault.change}: {fault.construct}")
    if share := _SHARE.fullmatch(fault.construct):
        whole, part = map(int, share.groups())
        if whole // gcd(whole, part) > MAX_ROWS:
            return "only a run of more than MAX_ROWS rows could have exactly that share rejected"
    reason = _first_reason(_AT_A_TIE, fault.construct)
    return reason or (_first_reason(_AT_THE_ONLY_TIE, f"{function}: {fault.construct}") if tried else None)


def _first_reason(forms: Sequence[tuple[str, str]], text: str) -> str | None:
    return next((reason for form, reason in forms if re.fullmatch(form, text)), None)
