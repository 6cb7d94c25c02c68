"""What the comment above a function says: its purpose, its formula, its contract and its outcomes."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

from plainsvm.codegen.ir.contracts import RESULT, Contract, Quantity
from plainsvm.codegen.ir.nodes import Function, Type


def rounded_up(bound: float) -> float:
    return float(Context(prec=3, rounding=ROUND_CEILING).create_decimal(float(bound) * (1 + 2.0**-40)))


def describe(function: Function, contract: Contract, formula: bool = True) -> list[str]:
    """A paragraph each. Of an array, the widest range and the greatest error of any entry are given."""
    paragraphs = [function.doc, *([f"Formula: {function.formula}"] if formula and function.formula else ())]
    kinds = {parameter.name: parameter.type for parameter in function.parameters}
    for name, kind in (kinds | {RESULT: function.result.type if function.result else Type.VOID}).items():
        if name in contract and (facts := _facts(contract[name], kind)):
            paragraphs.append(f"{'Returns' if name == RESULT else name}: {', '.join(facts)}.")
    if function.outcomes:
        *others, last = (outcome.name for outcome in function.outcomes)
        paragraphs.append(f"Returns: {', '.join(others)} or {last}.")
    return paragraphs


def _facts(quantity: Quantity, kind: Type) -> list[str]:
    facts, floating = [], kind.kind == "f"
    if quantity.bits is not None and not floating:
        least, most = int(quantity.bits.min()), int(quantity.bits.max())
        facts.append(f"{least} fraction bits" if least == most else f"{least} to {most} fraction bits by entry")
    if quantity.range:
        low, high = quantity.range[0].min().item(), quantity.range[1].max().item()
        if floating:
            facts.append(f"from {_outward(low, ROUND_FLOOR)} to {_outward(high, ROUND_CEILING)}")
        else:
            facts.append(f"{'from' if kind is Type.INDEX else 'stored as'} {int(low)} to {int(high)}")
    if quantity.error is not None and (error := float(quantity.error.max())) > _NO_ERROR:
        facts.append(f"errs by at most {rounded_up(error):.3g}")
    return facts


_NO_ERROR = 2.0**-400
"""Below this lies only what outward rounding has added to an error of 0."""


def _outward(end: float, rounding: str) -> str:
    return f"{float(Context(prec=5, rounding=rounding).plus(Decimal(end))):.5g}"
