"""What the score function asks of the code for one expansion."""

from collections.abc import Callable
from dataclasses import dataclass

from plainsvm.codegen.ir.builder import Body
from plainsvm.codegen.ir.nodes import Variable
from plainsvm.codegen.numerics.interval import Enclosure
from plainsvm.model import Ints


@dataclass(frozen=True)
class Part:
    """The format of the scores follows from the magnitudes of all parts, so a part is finished in a second step."""

    body: Body
    magnitude: Enclosure
    """(range, score): no exact contribution is greater."""
    finish: Callable[[Variable, int], tuple[Enclosure, Ints]]
    """Given the scores and their fraction bits, adds to them. Returns the error and the additions of each score."""
    doc: str
    formula: str
