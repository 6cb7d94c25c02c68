"""The checkerboard of Ho and Kleinberg (1996) under the Gaussian kernel, as in JuMP's Classifiers tutorial.

Get checker.txt from the University of Wisconsin's cpo-dataset collection (machine-learn/checker), or from the
sources of that tutorial in github.com/jump-dev/JuMP.jl.
"""

import numpy as np
from plane import command_line, save_picture

from plainsvm.model import Kernel
from plainsvm.trainer.solvers.formulations import dual

parser = command_line(__doc__)
parser.add_argument("data", help="the path of checker.txt")
arguments = parser.parse_args()
table = np.loadtxt(arguments.data)
points, signs = table[:, 1:] / 100, np.where(table[:, 0] == 0, -1, 1)

results = {}
for gamma in (10, 0.5):
    result = results[f"gamma {gamma}"] = dual(points, signs, cost=1e5, kernel=Kernel(kind="rbf", gamma=gamma))
    print(
        f"gamma {gamma}: objective {result.objective:.2f}, g {result.offset:.3f}, "
        f"{len(result.support)} support vectors, training accuracy {(result.margins > 0).mean():.1%}"
    )
save_picture(arguments.figure, results)
