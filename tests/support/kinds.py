"""A small seeded Model for each kind of code that the generator can write."""

import numpy as np

from plainsvm.model import Novelty, OneClass, Probabilities, Projection, Scaling
from plainsvm.model.steps import Asinh, Clip, Compand, Compensation, Log
from plainsvm.prediction.scores import gram
from support import random_model
from support.narrow_models import clipped, narrow_model
from support.random_models import boxed, with_limits, with_runs
from support.window_models import window_model


def _clipped(model):
    middle, unit = model.transform.scaling.offsets[1:], 1 / model.transform.scaling.scales[1:]
    return model.with_transform(steps=(Clip(columns=(1, 2), lows=middle - unit, highs=middle + unit / 2),))


def _after(model, *steps):
    """The model behind these steps, with a scaling that suits them."""
    x = np.random.default_rng(0).uniform(*model.usual_ranges, (50, len(model.inputs)))
    features = model.with_transform(steps=steps).transform.features(x)
    return model.with_transform(steps=steps, scaling=Scaling.fit(features))


def _one_class(model):
    """The boundary runs through the middle of the centres' own densities."""
    (expansion,) = model.expansions
    weights = 0.2 + np.abs(expansion.coefficients.toarray()[:, :1])
    weights /= np.median(gram(expansion.kernel, expansion.centres, expansion.centres) @ weights)
    parts = {"intercepts": [1.0], "expansions": (expansion.replace(coefficients=-weights),)}
    return model.replace(classes=OneClass.classes, head=OneClass(), **parts)


def _kinds():
    rng = np.random.default_rng(0)
    votes, highest = random_model(3, n_classes=4), random_model(3, rule="highest", n_classes=4)
    (expansion,) = votes.expansions
    sparse = expansion.coefficients.toarray() * (rng.random((12, 6)) < 0.4)
    pairs = {"slopes": np.full(6, 2.0), "offsets": rng.normal(size=6) / 4}
    sigmoids = Probabilities(slopes=np.full(4, 2.0), offsets=np.full(4, -3.0), method="sigmoids")
    spillover = Compensation(columns=(0, 2), matrix=[[1.02, -0.2], [-0.1, 1.02]])
    aligning = with_runs(votes, 0, align=True)
    aligning = aligning.replace(alignment=aligning.alignment.replace(min_rows=3))
    return {
        **{kind: random_model(1, kind) for kind in ("rbf", "linear", "poly", "sigmoid")},
        "smallest": random_model(1, n_features=1, n_classes=2, n_centres=1),
        "wide poly": random_model(2, "poly", n_features=20, n_centres=30),
        "wide rbf": random_model(2, "rbf", "highest", n_features=20, n_centres=30, n_classes=6),
        "sparse": votes.replace(expansions=(expansion.replace(coefficients=sparse),)),
        "two kernels": votes.replace(expansions=(expansion, *random_model(3, "poly", n_classes=4).expansions)),
        "loss and novelty": votes.with_head(
            probabilities=Probabilities(**pairs, doubt_below=0.4, loss=rng.random((4, 4))),
        ).replace(
            novelty=Novelty(centres=rng.normal(size=(5, 3)), radii=np.full(5, 1.5)),
        ),
        "boxes": votes.replace(novelty=boxed(votes, Novelty(centres=np.zeros((1, 3)), radii=[4.0]))),
        "coupled": votes.with_head(probabilities=Probabilities(**pairs, method="coupled", decides=False)),
        "sigmoids of votes": votes.with_head(probabilities=sigmoids),
        "sigmoids": highest.with_head(probabilities=sigmoids),
        "projection": highest.with_transform(
            projection=Projection(matrix=rng.normal(size=(3, 3)) / 2, offset=rng.normal(size=3)),
        ).with_head(
            probabilities=Probabilities(slopes=np.ones(4), offsets=np.zeros(4)),
        ),
        "narrow": narrow_model(0, n_features=3, width=2, n_centres=6),
        "narrow clipped": clipped(narrow_model(2, n_features=6, width=3, n_centres=12, dedicated=True), 2),
        "narrow sparse": clipped(narrow_model(4, n_features=5, width=4, n_centres=4), 4, from_zero=True),
        "narrow dot product": narrow_model(1, n_features=20, width=7, n_centres=14, dedicated=True),
        "clip": _clipped(highest),
        "cytometry": _after(highest, spillover, Asinh(columns=(0, 1, 2), centres=[0, 0, 3], cofactors=[150, 5, 150])),
        "compand": _after(highest, Compand(columns=(0, 2), centres=[0.3, -1], cofactors=[2**-9, 4])),
        "log": _after(highest, Log(columns=(0, 2), floors=[0.01, 0], shifts=[0, 1])),
        "window": window_model(16, 8, 2),
        "window and alarm": window_model(22, 11, 2, rest=lambda rest: with_runs(rest, 0, align=False)),
        "one class": _one_class(votes),
        "one class window": window_model(16, 8, 2, rest=_one_class),
        "alarm": with_runs(highest, 0, align=False),
        "alignment": aligning,
        "mixture": with_limits(aligning),
    }


KINDS = _kinds()
FLOATING_ONLY = {"coupled", "sigmoids of votes"}
