"""How far a row lies outside the balls that cover the training data, and whether it lies in its class's box."""

from dataclasses import dataclass

import numpy as np

from plainsvm.codegen.ir.builder import Body, ProgramBuilder, count, table
from plainsvm.codegen.ir.contracts import RESULT
from plainsvm.codegen.ir.nodes import Function, Type, Variable, maximum, minimum
from plainsvm.codegen.numerics.affine import feature_map
from plainsvm.codegen.numerics.distance import CLIP_LIMIT, FAR, distance_to
from plainsvm.codegen.numerics.elementary import ARGUMENT_BITS
from plainsvm.codegen.numerics.interval import Interval
from plainsvm.codegen.numerics.vectors import WHOLE, Features
from plainsvm.model import Floats


@dataclass(frozen=True)
class NoveltyCode:
    function: Function
    of_box: Function | None
    """It takes the features, the class and what `function` gave."""
    error: Interval
    """For each range: a row whose novelty is below minus this lies inside a ball of the exact model."""
    unit: float
    """The novelty is a difference of squared distances between scaled features, times the square of this."""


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
    of_box = None if balls.boxes is None else _write_box(builder, features, balls.boxes)
    return NoveltyCode(function, of_box, Interval.of(error.upper.max(axis=1)), unit)


def _write_box(builder: ProgramBuilder, features: Features, boxes: Floats) -> Function:
    """Within the slack of a side, the exact feature may lie beyond it. A novelty of 0 keeps such a row uncertain."""
    arithmetic, vector, body = builder.arithmetic, features.vector, Body()
    least, most = vector.limits.value[WHOLE]
    reachable = np.clip(boxes, least, most)
    sizes = np.where(reachable == boxes, np.abs(boxes), 0).max(axis=(0, 1))
    error = ((vector.error + np.zeros((2, len(sizes))))[WHOLE] + vector.relative * (2 * sizes)).upper
    if arithmetic.fixed:
        slack = np.where(error > 2.0**-40 * np.ldexp(1.0, -vector.bits), np.ceil(np.ldexp(error, vector.bits)), 0)
        scaled = np.ldexp(reachable, vector.bits)
        ends = np.array([np.ceil(scaled[0]), np.floor(scaled[1])])
    else:  # storing an end rounds it, and so does adding the slack
        slack, ends = 2 * error + 4 * arithmetic.roundoff * np.maximum(sizes, arithmetic.tiny**0.5), reachable
    beyond = np.array([boxes[0] < least - 2 * error, boxes[1] > most + 2 * error])
    ends = np.where(beyond, ends + np.array([-2, 2])[:, None, None] * slack, ends)  # no feature comes near these
    lows = table("box_lows", "For each class, the least value of each feature in its box.", arithmetic.round(ends[0]))
    highs = table("box_highs", "The same of the greatest value.", arithmetic.round(ends[1]))
    slacks = table("box_slack", "No feature errs by more near a side of a box.", arithmetic.round(slack))

    k, given = Variable("k", Type.INDEX), Variable("of_balls", arithmetic.real)
    novelty = body.variable("novelty", given.type, given)
    with body.loop("j", vector.length) as j:
        value = body.let("value", features.variable[j])
        low, high = body.let("low", lows[k][j].to(value.type)), body.let("high", highs[k][j].to(value.type))
        if slack.any():
            near = body.let("slack", slacks[j].to(value.type))
            with body.when((value < low + near) | (value > high - near)):
                body.set(novelty, maximum(novelty, 0))
        with body.when((value < low) | (value > high)):
            body.set(novelty, builder.one(ARGUMENT_BITS))
    quantity = builder.quantity(ARGUMENT_BITS)
    return builder.define(
        "novelty_in_class",
        (features.variable, k, given),
        body,
        novelty,
        doc="Above 0 also for a row outside the box of class k."
        + " At least 0 for one within box_slack of a side." * bool(slack.any()),
        formula=f"of_balls if box_lows[k][j] <= {features.variable.name}[j] <= box_highs[k][j] for each j, "
        f"or else {2 ** arithmetic.shift(ARGUMENT_BITS)}",
        contract=features.contract | {given.name: quantity, RESULT: quantity},
    )
