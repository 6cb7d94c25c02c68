"""Simulated points that the line 5x + 3y = 8 separates. The primal recovers it, and so does the hard margin."""

from plane import command_line, points_around_line, save_picture

from plainsvm.trainer.solvers.formulations import hard_margin, primal

arguments = command_line(__doc__).parse_args()
points, signs = points_around_line()
results = {"cost 100": primal(points, signs, cost=100), "hard margin": hard_margin(points, signs)}

for name, result in results.items():
    a, b = result.weights * 8 / result.offset
    errors = (result.margins <= 0).sum()
    print(f"{name}: {a:.2f}x + {b:.2f}y = 8, margin {result.margin:.4f}, {errors} errors")
save_picture(arguments.figure, results)
