"""Simulated classes that overlap. Only the active points, on the margin or over it, have a say in the boundary."""

import numpy as np
from plane import command_line, points_around_line, save_picture

from plainsvm import InputError
from plainsvm.trainer.solvers.formulations import hard_margin, primal

COST = 100

arguments = command_line(__doc__).parse_args()
points, signs = points_around_line(flip_within=1.1)

try:
    hard_margin(points, signs)
except InputError as error:
    print(error)

result = primal(points, signs, COST)
at_cost = np.isclose(result.duals, COST, rtol=1e-4)
print(f"{len(result.on_margin)} points lie on the margin, with dual values between 0 and the cost")
print(
    f"{len(result.violators)} points violate it; {at_cost[result.violators].sum()} of their dual values equal the cost"
)

active = primal(points[result.support], signs[result.support], COST)
change = np.abs(active.weights - result.weights).max()
print(f"without the other {len(points) - len(result.support)} points the weights change by {change:.1e}")
save_picture(arguments.figure, {"all points": result, "the active points alone": active})
