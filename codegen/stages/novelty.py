"""How far a row lies outside the balls that cover the training data."""

from dataclasses import dataclass

from plainsvm.codegen.ir.builder import Body, Draft, table
from plainsvm.codegen.ir.nodes import Function, select
from plainsvm.codegen.numerics.affine import Inputs, feature_map
from plainsvm.codegen.numerics.distance import FAR, REACH, distance_to
from plainsvm.codegen.numerics.elementary import ARGUMENT_BITS
from plainsvm.codegen.numerics.interval import Enclosure


@dataclass(frozen=True)
class NoveltyCode:
    function: Function
    error: Enclosure
    """For each range: a row whose novelty is below minus this lies inside a ball of the exact model."""


def write_novelty(draft: Draft, inputs: Inputs) -> NoveltyCode:
    arithmetic, balls, body = draft.arithmetic, draft.model.novelty, Body()
    assert balls
    unit = 0.9 * REACH / float(balls.radii.max())
    exact, centres = feature_map(draft.model, inputs).times(unit), Enclosure.of(balls.centres) * unit
    distance = distance_to(draft, body, inputs, ("scale_for_balls", "balls"), exact, centres)
    radii = Enclosure.of(balls.radii) * unit
    squares = arithmetic.store(radii * radii, ARGUMENT_BITS)
    square_table = table("squared_radii", "Of each ball.", squares.raw)

    least = body.variable("least", arithmetic.real, draft.number(1, ARGUMENT_BITS))
    with body.loop("i", len(balls.radii)) as i:
        t = distance.write(body, i)
        near = body.let("near", select(t < FAR, t, FAR)) if arithmetic.fixed else t
        excess = body.let("excess", near.to(arithmetic.real) - square_table[i].to(arithmetic.real))
        body.set(least, select(excess < least, excess, least))
    function = draft.define(
        "novelty_of",
        (draft.x,),
        body,
        least,
        doc="Above 0 for a row outside every ball that covers the training data.",
        formula="min over i of |z - ball[i]|^2 - radius[i]^2",
    )
    # At an exact distance beyond the radius, t is at least (radius - slip)²·(1 - stretch)² less the truncation.
    error = (distance.slip + radii * distance.stretch) * radii * 2 + distance.truncation + squares.error
    return NoveltyCode(function, Enclosure.of(error.upper.max(axis=1)))
