"""A linear model needs no support vectors: its weights give the same scores."""

import numpy as np

from plainsvm.model import Expansion, Model


def is_linear(model: Model) -> bool:
    return all(expansion.kernel.is_linear for expansion in model.expansions)


def collapse(model: Model) -> Model:
    """A vector for each score, or for each input where those are fewer. A model with no more than that stays itself."""
    collapsed = model.replace(expansions=tuple(map(_collapse, model.expansions)))
    return collapsed if collapsed.n_vectors < model.n_vectors else model


def _collapse(expansion: Expansion) -> Expansion:
    if not expansion.kernel.is_linear:
        return expansion
    weights = expansion.coefficients.T @ expansion.centres
    n_scores, n_inputs = weights.shape
    if len(expansion.centres) <= min(n_scores, n_inputs):
        return expansion
    if n_scores <= n_inputs:
        return expansion.replace(centres=weights, coefficients=np.eye(n_scores))
    return expansion.replace(centres=np.eye(n_inputs), coefficients=weights.T)
