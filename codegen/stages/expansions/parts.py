"""What the score function asks of the code for one expansion."""

from collections.abc import Callable
from dataclasses import dataclass

from plainsvm.codegen.ir.builder import Body
from plainsvm.codegen.ir.nodes import Variable
from plainsvm.codegen.numerics.interval import Interval
from plainsvm.model import Ints


@dataclass(frozen=True)
class Part:
    """The format of the scores follows from the magnitudes of all parts, so a part is finished in a second step."""

    body: Body
    magnitude: Interval
    """(range, score): no exact contribution is greater."""
    finish: Callable[[Variable, int], tuple[Interval, Ints, str]]
    """Adds to the scores, given their fraction bits. Returns each score's error and additions, and the formula."""
    doc: str
