"""From a source's machines to one Model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, eye_array

from plainsvm.model import Expansion, Head, HighestScore, Input, Model, OneClass, Projection, Votes, require
from plainsvm.trainer.fit.merging import merge_expansions
from plainsvm.trainer.importers.machines import Machine, Unsupported, in_sorted_order

IMPORTED_ONE_CLASS = OneClass(normal_label="1")
"""scikit-learn and LIBSVM label normal rows 1, and anomalies -1."""
_HEADS: dict[str, Head] = {"votes": Votes(), "highest": HighestScore(), "one_class": IMPORTED_ONE_CLASS}


def assemble(machines: Sequence[Machine], inputs: Sequence[Input]) -> Model:
    """The model's scaling is that of the first machine."""
    members = [in_sorted_order(machine) for machine in machines]
    first = members[0]
    for member in members:
        for expansion in member.expansions:
            width = max(map(max, expansion.factors())) + 1
            fits = width <= member.affine.width if expansion.inputs else width == member.affine.width
            require(fits, "the classifier does not take as many features as it is given")
    expansions, projection = side_by_side(members)
    probabilities = first.probabilities
    if probabilities:
        each = [member.probabilities for member in members if member.probabilities]
        slopes, offsets = np.hstack([p.slopes for p in each]), np.hstack([p.offsets for p in each])
        probabilities = probabilities.replace(slopes=slopes, offsets=offsets)
    reordered = first.rule == "votes" and machines[0].classes != first.classes
    precedence = tuple(first.classes.index(label) for label in machines[0].classes) if reordered else None
    head = _HEADS[first.rule].replace(precedence=precedence, members=len(members), probabilities=probabilities)
    return Model(
        inputs=tuple(inputs),
        classes=first.classes,
        transform=first.affine.transform.replace(projection=projection),
        intercepts=np.hstack([member.intercepts for member in members]),
        expansions=expansions,
        head=head,
    )


def side_by_side(members: Sequence[Machine]) -> tuple[tuple[Expansion, ...], Projection | None]:
    """Each member adds to its own scores. Members with scalers of their own read their own rows of one projection."""
    first = members[0]
    if len(members) == 1:
        return first.expansions, first.affine.projection
    if any(member.affine.warps != first.affine.warps for member in members):
        raise Unsupported("its parts clip or warp the features differently; put that step in front of them all")
    shared = all(member.affine.same_as(first.affine) for member in members)
    n_scores = sum(len(member.intercepts) for member in members)
    parts = []
    score = column = 0
    for member in members:
        own_scores = eye_array(len(member.intercepts), n_scores, k=score)
        for expansion in member.expansions:
            inputs = expansion.inputs if shared else tuple(tuple(column + j for j in f) for f in expansion.factors())
            parts.append(expansion.replace(coefficients=csr_array(expansion.coefficients @ own_scores), inputs=inputs))
        score, column = score + len(member.intercepts), column + member.affine.width
    expansions = merge_expansions(parts)  # members trained on overlapping folds share most support vectors
    if shared:
        return expansions, first.affine.projection
    maps = [member.affine.after(first.affine) for member in members]
    return expansions, Projection(
        matrix=np.vstack([m.matrix for m in maps]), offset=np.hstack([m.offset for m in maps])
    )


def without_reordering(machine: Machine) -> Machine:
    """A projection that only changes the order of the features goes into the centres, so that no code computes it."""
    projection = machine.affine.projection
    if not projection or projection.offset.any() or any(expansion.inputs for expansion in machine.expansions):
        return machine
    order = projection.matrix.argmax(axis=0)
    if not np.array_equal(projection.matrix[order], np.eye(len(order))) or len(order) != machine.affine.width:
        return machine
    return replace(
        machine,
        affine=replace(machine.affine, projection=None),
        expansions=tuple(expansion.replace(centres=expansion.centres[:, order]) for expansion in machine.expansions),
        support_vectors=None if machine.support_vectors is None else machine.support_vectors[:, order],
    )
