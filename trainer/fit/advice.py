"""What the slacks of a fit say about its settings."""

from collections.abc import Sequence

import numpy as np

from plainsvm.model import Floats
from plainsvm.provenance import PairFigures
from plainsvm.text import percent
from plainsvm.trainer.solvers.problem import Solution

Figures = dict[str, float | None]
"""Of one pair of classes: its entry in each list of PairFigures."""


def figures_of(solution: Solution, weights: Floats) -> Figures:
    inside, total = solution.violators, float(weights.sum())
    return {
        "rows": len(weights),
        "cost": solution.cost,
        "objective": solution.objective,
        "duality_gap": solution.duality_gap,
        "relative_gap": solution.relative_gap,
        "margin": solution.margin,
        "on_margin": len(solution.on_margin),
        "violators": len(inside),
        "share_inside": float(weights[inside].sum()) / total,
        "share_wrong": float(weights[inside[solution.margins[inside] <= 0]].sum()) / total,
    }


def pair_figures(pairs: Sequence[Figures]) -> PairFigures:
    return PairFigures.model_validate({key: [pair[key] for pair in pairs] for key in pairs[0]})


def advice_for(pairs: PairFigures) -> str | None:
    rows = np.array(pairs.rows)
    inside, wrong = (np.average(shares, weights=rows) for shares in (pairs.share_inside, pairs.share_wrong))
    if None in pairs.cost:
        return None
    if 0 in pairs.cost:
        return "the budget pays for misclassifying a whole class, so that class gets no boundary; lower the budget"
    if sum(pairs.on_margin) + sum(pairs.violators) > 0.9 * rows.sum() > 50 and wrong == 0 and inside < 0.9:
        return "nearly every row is a support vector, so the model may only remember them; try a smaller gamma"
    if inside > 0.5 and wrong < 0.4 * inside:
        return f"{percent(inside, 0)} of the rows lie inside the margin, most on the right side; try a larger cost"
    if inside == 0:
        return "no row needs slack, so a larger cost changes nothing; a smaller cost would widen the margin"
    if wrong == 0:
        return "the classes are separated, but some rows lie inside the margin; a larger cost would clear it"
    return None
