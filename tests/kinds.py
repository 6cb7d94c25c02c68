"""A small seeded Model for each kind of code that the generator can write."""

import numpy as np

from plainsvm.model import Alarm, Alignment, Novelty, Probabilities, Projection
from plainsvm.model.runs import Step
from support import random_model


def with_runs(model, aligns, signals=3):
    rng = np.random.default_rng(0)
    offsets, scales = np.array([(feature.offset, feature.scale) for feature in model.features]).T
    n_classes, n_features = len(model.classes), len(model.features)
    centres = rng.normal(size=(n_classes, n_features))
    steps = [Step(gain=g, offset=o) for g, o in rng.normal(0, 0.01, (2, 2, n_features, 1 + signals * n_classes))]
    alarm = Alarm(
        min_rows=3,
        max_rejected=0.1,
        margin=1.0,
        centres=offsets + centres / scales,
        scales=np.tile(scales, (n_classes, 1)),
        usual_inside=np.full(n_classes, 0.1),
        usual_spread=np.full(n_classes, 2.0),
        inside_weights=rng.random(n_classes),
        shift_weights=rng.random((n_classes, n_features)),
        spread_weights=rng.random(n_classes),
        correction_limits=np.full((n_features, 2), 0.5) if aligns else None,
    )
    alignment = Alignment(origins=offsets, scales=scales, anchors=centres, steps=steps, min_rows=3)
    return model.replace(alarm=alarm, alignment=alignment if aligns else None)


def _kinds():
    rng = np.random.default_rng(0)
    votes, highest = random_model(3, n_classes=4), random_model(3, rule="highest", n_classes=4)
    (expansion,) = votes.expansions
    sparse = expansion.coefficients.toarray() * (rng.random((12, 6)) < 0.4)
    pairs = {"slopes": np.full(6, 2.0), "offsets": rng.normal(size=6) / 4}
    sigmoids = Probabilities(slopes=np.full(4, 2.0), offsets=np.full(4, -3.0), method="sigmoids")
    return {
        **{kind: random_model(1, kind) for kind in ("rbf", "linear", "poly", "sigmoid")},
        "smallest": random_model(1, n_features=1, n_classes=2, n_centres=1),
        "wide poly": random_model(2, "poly", n_features=20, n_centres=30),
        "wide rbf": random_model(2, "rbf", "highest", n_features=20, n_centres=30, n_classes=6),
        "sparse": votes.replace(expansions=(expansion.replace(coefficients=sparse),)),
        "two kernels": votes.replace(expansions=(expansion, *random_model(3, "poly", n_classes=4).expansions)),
        "loss and novelty": votes.replace(
            probabilities=Probabilities(**pairs, doubt_below=0.4, loss=rng.random((4, 4))),
            novelty=Novelty(centres=rng.normal(size=(5, 3)), radii=np.full(5, 1.5)),
        ),
        "coupled": votes.replace(probabilities=Probabilities(**pairs, method="coupled", decides=False)),
        "sigmoids of votes": votes.replace(probabilities=sigmoids),
        "sigmoids": highest.replace(probabilities=sigmoids),
        "projection": highest.replace(
            projection=Projection(matrix=rng.normal(size=(3, 3)) / 2, offset=rng.normal(size=3)),
            probabilities=Probabilities(slopes=np.ones(4), offsets=np.zeros(4)),
        ),
        "alarm": with_runs(highest, aligns=False),
        "alignment": with_runs(votes, aligns=True),
    }


KINDS = _kinds()
FLOATING_ONLY = {"coupled", "sigmoids of votes"}
