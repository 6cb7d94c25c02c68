"""How far a row lies outside the balls that cover the training data."""

from dataclasses import dataclass

from plainsvm.codegen.ir.builder import Body, ProgramBuilder, count, table
from plainsvm.codegen.ir.contracts import RESULT
from plainsvm.codegen.ir.nodes import (
    Function,
    minimum,
)
from plainsvm.codegen.numerics.affine import feature_map
from plainsvm.codegen.numerics.distance import CLIP_LIMIT, FAR, distance_to
from plainsvm.codegen.numerics.elementary import ARGUMENT_BITS
from plainsvm.codegen.numerics.interval import Interval
from plainsvm.codegen.numerics.vectors import Features


@dataclass(frozen=True)
class NoveltyCode:
    function: Function
    error: Interval
    """For each range: a row whose novelty is below minus this lies inside a ball of the exact model."""


def write_novelty(builder: ProgramBuilder, features: Features) -> NoveltyCode:
    arithmetic, balls, body = builder.arithmetic, builder.model.novelty, Body()
    assert balls
    unit = 0.9 * CLIP_LIMIT / float(balls.radii.max())
    exact, centres = feature_map(builder.model, features).times(unit), Interval.of(balls.centres) * unit
    distance = distance_to(builder, body, features, ("scale_for_balls", "balls"), exact, centres)
    radii = Interval.of(balls.radii) * unit
    squares = arithmetic.store(radii * radii, ARGUMENT_BITS)
    square_table = table("squared_radii", "The squared radius of each ball.", squares.raw)

    least = body.variable("least", arithmetic.real, builder.one(ARGUMENT_BITS))
    with body.loop("i", count("N_BALLS", "The balls that cover the training data.", len(balls.radii))) as i:
        t = distance.write(body, i)
        near = body.let("near", minimum(t, FAR)) if arithmetic.fixed else t
        excess = body.let("excess", near.to(arithmetic.real) - square_table[i].to(arithmetic.real))
        body.set(least, minimum(excess, least))
    function = builder.define(
        "novelty_of",
        (features.variable,),
        body,
        least,
        doc="Above 0 for a row outside every ball that covers the training data.",
        formula=f"min over i of t - squared_radii[i], at most {2 ** arithmetic.shift(ARGUMENT_BITS)}, "
        f"where t = {distance.formula}",
        contract=features.contract | {RESULT: builder.quantity(ARGUMENT_BITS)},
    )
    # Beyond the radius, t is at least (radius - absolute error)²·(1 - relative error)², less the truncation.
    error = (
        (distance.absolute_error + radii * distance.relative_error) * radii * 2 + distance.truncation + squares.error
    )
    return NoveltyCode(function, Interval.of(error.upper.max(axis=1)))
