"""Why a seeded fault cannot change any result. Each reason is an argument about one form that the generator writes.

A reason is looked up only for a fault that the search did not catch. One that has none is reported as open.
"""

import re
from math import gcd

from plainsvm.runs import MAX_ROWS
from plainsvm.validation.instrumenting import Fault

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
_SHARE = re.compile(r"if \(\(\(int64_t\)run->rejected \* (\d+)LL\) > \(\(int64_t\)rows \* (\d+)LL\)\).*")


def why_equivalent(fault: Fault, name: str, tried: int) -> str | None:
    """`name` is the module's, and the fault has acted in `tried` cases."""
    if fault.function == f"{name}_byte_at":
        return "it acts only on a big-endian machine, and no target is one"
    if fault.function == f"{name}_liberties" or fault.change == f"^= made |= in crc ^= {name}_liberties()":
        return "the test for fused or reordered arithmetic gives 0 either way, unless the compiler breaks IEEE 754"
    if fault.change == "+= made -= in near += 1U" and fault.construct.endswith("return near > 0U; }"):
        return "only whether the count is 0 is used"
    if fault.function == f"{name}_run_begin" and re.fullmatch(
        rf"for [^{{]+\{{ run->gain\[k\] = {_ZERO}; \}}", fault.construct
    ):
        return "every gain is set again, to 1, before it is read"
    if fault.equality_at is None:
        return None
    if fault.function == f"{name}_reciprocal" and "_binades[" in fault.change and tried:
        return (
            "every tie is a power of two, which is then scaled to 2 in place of 1; that was tried, and gives the same"
        )
    if share := _SHARE.fullmatch(fault.construct):
        whole, part = map(int, share.groups())
        if whole // gcd(whole, part) > MAX_ROWS:
            return "only a run of more than MAX_ROWS rows could have exactly that share rejected"
    return next((reason for form, reason in _AT_A_TIE if re.fullmatch(form, fault.construct)), None)
