"""A budget of slack in place of a cost, on simulated points. A larger budget is a smaller cost and a wider margin."""

import numpy as np
from plane import command_line, points_around_line, save_picture

from plainsvm import InputError
from plainsvm.trainer.solvers.formulations import budget, primal

arguments = command_line(__doc__).parse_args()
points, signs = points_around_line(flip_within=1.1)

results = {}
print("budget  margin  violators    cost  |w − w at that cost|")
for total in (10, 28, 33, 45, 100):
    try:
        result = budget(points, signs, total)
    except InputError as error:
        print(f"{total:6}  {error}")
        continue
    if result.margin is None:
        print(f"{total:6}  {result.advice}")
        continue
    difference = np.linalg.norm(result.weights - primal(points, signs, result.cost).weights)
    print(f"{total:6}  {result.margin:6.3f}  {len(result.violators):9}  {result.cost:6.3f}  {difference:.1e}")
    results[f"budget {total}"] = result
save_picture(arguments.figure, results)
