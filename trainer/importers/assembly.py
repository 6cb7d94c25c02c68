"""From a source's machines to one Model."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import block_diag, csr_array

from plainsvm.model import Expansion, HighestScore, Input, Model, Projection, Scaling, Transform, Votes, require
from plainsvm.trainer.fit.merging import merge_expansions
from plainsvm.trainer.importers.machines import Machine, in_sorted_order


def assemble(machines: Sequence[Machine], inputs: Sequence[Input]) -> Model:
    """The model's scaling is that of the first machine."""
    members = [in_sorted_order(machine) for machine in machines]
    first = members[0]
    for member in members:
        width = max(map(max, member.expansion.factors())) + 1
        fits = width <= member.affine.width if member.expansion.inputs else width == member.affine.width
        require(fits, "the classifier does not take as many features as it is given")
    expansions, projection = _side_by_side(members)
    probabilities = first.probabilities
    if probabilities:
        each = [member.probabilities for member in members if member.probabilities]
        slopes, offsets = np.hstack([p.slopes for p in each]), np.hstack([p.offsets for p in each])
        probabilities = probabilities.replace(slopes=slopes, offsets=offsets)
    reordered = first.rule == "votes" and machines[0].classes != first.classes
    precedence = tuple(first.classes.index(label) for label in machines[0].classes) if reordered else None
    head = Votes if first.rule == "votes" else HighestScore
    return Model(
        inputs=tuple(inputs),
        classes=first.classes,
        transform=Transform(
            scaling=Scaling(offsets=first.affine.offset, scales=first.affine.scale), projection=projection
        ),
        intercepts=np.hstack([member.intercepts for member in members]),
        expansions=expansions,
        head=head(precedence=precedence, members=len(members), probabilities=probabilities),
    )


def _side_by_side(members: Sequence[Machine]) -> tuple[tuple[Expansion, ...], Projection | None]:
    """Each member adds to its own scores. Members with scalers of their own read their own rows of one projection."""
    first = members[0]
    if len(members) == 1:
        return (first.expansion,), first.affine.projection
    shared = all(member.affine.same_as(first.affine) for member in members)
    coefficients = csr_array(block_diag([member.expansion.coefficients for member in members]))
    parts = []
    row = column = 0
    for member in members:
        n, width = member.expansion.centres.shape
        inputs = None if shared else tuple((column + j,) for j in range(width))
        parts.append(member.expansion.replace(coefficients=coefficients[row : row + n], inputs=inputs))
        row, column = row + n, column + width
    expansions = merge_expansions(parts)  # members trained on overlapping folds share most support vectors
    if shared:
        return expansions, first.affine.projection
    maps = [member.affine.after(first.affine) for member in members]
    return expansions, Projection(
        matrix=np.vstack([m.matrix for m in maps]), offset=np.hstack([m.offset for m in maps])
    )
