"""Pairs of classes whose score comes from a machine with its own cost, gamma or features."""

from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array

from plainsvm.dataset import Dataset
from plainsvm.errors import InputError
from plainsvm.model import Model, Transform
from plainsvm.model.names import find_class, find_feature
from plainsvm.provenance import Provenance, Solver, read_provenance
from plainsvm.trainer.fit.machines import fit
from plainsvm.trainer.fit.merging import merge_expansions
from plainsvm.trainer.fit.rows import class_weights
from plainsvm.trainer.fit.transform import after_steps
from plainsvm.trainer.settings import Settings, Specialist


def specialist_problem(data: Dataset, settings: Settings, specialist: Specialist) -> tuple[Dataset, Settings]:
    """The pair's rows in the specialist's features, and the settings of its plain fit. `data` has passed the steps."""
    labels, names = data.truth.values, specialist.features or data.feature_names
    if settings.objective != "hinge":
        raise InputError("specialists need the hinge loss: logistic regression has no score of its own for a pair")
    if specialist.gamma and not settings.kernel_takes("gamma"):
        raise InputError("a specialist has a gamma only under the rbf or the poly kernel")
    if specialist.cost and (settings.hard_margin or settings.budget):
        raise InputError("a specialist has no cost under a hard margin or a budget")
    columns = sorted({find_feature(data.feature_names, name, "a specialist") for name in names})
    pair = [find_class(labels, name, "a specialist") for name in specialist.classes]
    if pair[0] == pair[1]:
        raise InputError("a specialist needs two different classes")
    rows = data.take(np.isin(data.truth.codes, pair))
    weights = class_weights(data, settings)
    return (
        replace(rows, x=rows.x[:, columns], feature_names=tuple(data.feature_names[j] for j in columns)),
        settings.replace(
            cost=specialist.cost or settings.cost,
            gamma=specialist.gamma or settings.gamma,
            class_weights={str(labels[k]): float(weights[k]) for k in pair if weights[k] > 0},
            ranges={},
            steps={},
            transforms={},
            compensate=None,
            specialists=(),
        ),
    )


def add_specialists(model: Model, data: Dataset, settings: Settings) -> Model:
    """Each specialist's terms take the place of the model's own in the score of its pair."""
    for specialist in settings.specialists:
        features = after_steps(data, model.transform)
        rows, own_settings = specialist_problem(features, settings, specialist)
        if len(set(model.classes) & {rows.truth.values[k] for k in np.unique(rows.truth.codes)}) < 2:
            continue  # a fold may lack a class
        columns = [features.feature_names.index(name) for name in rows.feature_names]
        own = fit(rows, own_settings, Transform(scaling=model.transform.scaling.take(columns)))
        first, second = map(model.classes.index, own.classes)
        score, sign = model.pairs.index((min(first, second), max(first, second))), 1 if first < second else -1
        into_score = coo_array(([sign], ([0], [score])), shape=(1, model.n_scores))
        others = np.arange(model.n_scores) != score
        (terms,) = own.expansions
        inputs = tuple(tuple(columns[j] for j in factors) for factors in terms.factors())
        expansions = [
            *(expansion.replace(coefficients=expansion.coefficients * others) for expansion in model.expansions),
            terms.replace(
                coefficients=terms.coefficients @ into_score,
                inputs=terms.inputs if len(columns) == model.transform.n_features else inputs,
            ),
        ]
        model = model.replace(
            intercepts=np.where(others, model.intercepts, sign * own.intercepts[0]),
            expansions=merge_expansions(expansions, model.pairs),
            provenance=model.provenance | Provenance(solver=_solver_record(model, own, score)).stored(),
        )
    return model


def _solver_record(model: Model, own: Model, score: int) -> Solver:
    """The duality gaps and margins, with the specialist's in place of those of the machine that it replaces."""
    whole, special = (read_provenance(each.provenance).solver for each in (model, own))
    assert whole and whole.pairs and special and special.pairs
    return Solver.of_pairs(whole.name, whole.pairs.with_pair(score, special.pairs))
