"""White blood cells, tuned to a client's specification and then tested on later runs.

The data is Daniel Kaplan's, labelled by experts whom he does not name. Get Class_notes/Blood-Cell-data.rda from
github.com/dtkaplan/math253. Cells1 develops the model, and Cells2 tests it once.
"""

import argparse
from pathlib import Path

import numpy as np

import plainsvm
from plainsvm.cli.console import print_table
from plainsvm.trainer.fit.classifier import fit_scorer
from plainsvm.trainer.tuning.folds import make_folds
from plainsvm.trainer.tuning.specification import read_limits

SPECIFICATION = plainsvm.Settings(min_accuracy=0.955, min_recall={"D": 0.65}, min_pair_accuracy={"*": 0.95})


def confusion(model, data):
    return np.array(plainsvm.evaluate(model, data).confusion)


def cross_validate(data, settings, split, seed):
    folds = make_folds(data, seed=seed, split=split)
    return sum(confusion(fit_scorer(data.take(fold.training), settings), data.take(fold.held_out)) for fold in folds)


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("data", help="the path of Blood-Cell-data.rda")
parser.add_argument("--output", type=Path, help="a folder for the model and its figures")
arguments = parser.parse_args()

cells = plainsvm.read_data(arguments.data, table="Cells1", features=["x1", "x2"], run="expt")
model = plainsvm.train(cells, SPECIFICATION.replace(split="rows"))  # over rows, as Kaplan measured
settings = plainsvm.Settings(**model.provenance["settings"])
print(f"cost {settings.cost:g}, gamma {settings.gamma:g}, bias {settings.class_bias}, {model.n_vectors:,} vectors")

later_cells = plainsvm.read_data(arguments.data, model, table="Cells2")
columns = {
    "rows, as tuned": np.array(model.provenance["tuning"]["confusion"]),
    "rows, other folds": cross_validate(cells, settings, "rows", seed=1),
    "runs held out": cross_validate(cells, settings, "runs", seed=0),
    "Cells2": confusion(model, later_cells),
}
print_table(
    ["", "at least", *columns],
    [
        [limit.name(model.classes), f"{limit.least:.1%}"]
        + [f"{limit.value(counts):.2%}" + ("" if limit.is_met(counts) else " MISSED") for counts in columns.values()]
        for limit in read_limits(model.classes, SPECIFICATION)
    ],
)

if arguments.output:
    model.save(arguments.output / "blood.json")
    for kind, data in {"regions": cells, "tuning": None, "confusion": later_cells, "runs": later_cells}.items():
        plainsvm.plot(model, data, kind).savefig(arguments.output / f"{kind}.png", dpi=160)
