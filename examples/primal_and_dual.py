"""The primal and the dual give one boundary on simulated points, w = PᵀDu, and the fast solver gives it too."""

from plane import command_line, points_around_line, save_picture

import plainsvm
from plainsvm.trainer.solvers.formulations import dual, primal

COST = 100

arguments = command_line(__doc__).parse_args()
points, signs = points_around_line(flip_within=1.1)
results = {"primal": primal(points, signs, COST), "dual": dual(points, signs, COST)}

for name, result in results.items():
    w = points.T @ (signs * result.duals) if name == "dual" else result.weights
    value = w @ w / 2 + COST * result.slacks.sum() if name == "primal" else result.duals.sum() - w @ w / 2
    print(f"{name:6}  w = ({w[0]:.4f}, {w[1]:.4f})  g = {result.offset:.4f}  optimum {value:.4f}")

fast = plainsvm.SVC(C=COST, kernel="linear", scale="none").fit(points, signs)
at_origin, *at_units = fast.decision_function([[0, 0], [1, 0], [0, 1]])
print(f"fast    w = ({at_units[0] - at_origin:.4f}, {at_units[1] - at_origin:.4f})  g = {-at_origin:.4f}")
save_picture(arguments.figure, results)
