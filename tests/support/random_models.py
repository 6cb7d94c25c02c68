"""Seeded random Models that combine everything a Model can hold."""

import numpy as np

from plainsvm.model import (
    Alarm,
    Alignment,
    AlignmentPass,
    Expansion,
    Kernel,
    Mixture,
    Novelty,
    Probabilities,
    Projection,
    Readout,
)
from support import random_model, random_rows

KINDS = ("rbf", "linear", "poly", "sigmoid")


def varied_model(seed, kind=None):
    """A Model and rows for it. The seed picks the shape, the layout of the coefficients and the extras."""
    rng = np.random.default_rng([seed, 2])
    kind = kind or KINDS[seed % 4]
    n_features, n_classes = int(rng.choice([1, 2, 3, 7, 20])), int(rng.choice([2, 3, 5, 7]))
    rule = "votes" if rng.random() < 0.6 else "highest"
    model = random_model(seed, kind, rule, n_features, n_classes, int(rng.choice([3, 10, 90])))
    (expansion,) = model.expansions
    kept = rng.random(expansion.coefficients.shape) < rng.choice([0.15, 1.0])
    kept[0] = True
    expansions = [expansion.replace(coefficients=expansion.coefficients.toarray() * kept)]
    if rng.random() < 0.3:
        expansions.append(_specialist(rng, model))
    if rng.random() < 0.25:
        matrix = rng.normal(size=(n_features, n_features)) / np.sqrt(n_features)
        model = model.with_transform(projection=Projection(matrix=matrix, offset=rng.normal(size=n_features) / 2))
    if rng.random() < 0.3:
        model = model.with_head(precedence=tuple(rng.permutation(n_classes).tolist()))
    if rng.random() < 0.4:
        model = model.with_head(probabilities=_probabilities(rng, model))
    if rng.random() < 0.3:
        radii = rng.uniform(0.8, 1.5, 4) * np.sqrt(n_features)
        balls = Novelty(centres=rng.normal(size=(4, n_features)) / 2, radii=radii)
        model = model.replace(novelty=boxed(model, balls) if seed % 2 else balls)
    if rng.random() < 0.3:
        model = model.replace(inputs=tuple(feature.with_range(*feature.usual) for feature in model.inputs))
    return model.replace(expansions=tuple(expansions)), random_rows(seed, n_features)


def boxed(model, balls):
    """The first class has no limits."""
    reach = np.random.default_rng(0).uniform(0.7, 2.5, (2, len(model.classes), model.transform.n_features))
    reach[:, 0] = 1e100
    return balls.replace(lows=model.transform.scaling.invert(-reach[0]), highs=model.transform.scaling.invert(reach[1]))


def _specialist(rng, model):
    last = len(model.inputs) - 1
    kind, inputs = ("rbf", ((last,),)) if rng.random() < 0.5 else ("linear", ((0,), (0, last)))
    coefficients = np.zeros((4, model.n_scores))
    coefficients[:, rng.integers(model.n_scores)] = rng.normal(size=4) / 2
    centres = rng.normal(size=(4, len(inputs)))
    return Expansion(kernel=Kernel(kind=kind, gamma=2), centres=centres, coefficients=coefficients, inputs=inputs)


def _probabilities(rng, model):
    n_classes = len(model.classes)
    return Probabilities(
        slopes=rng.uniform(0.5, 3, model.n_scores),
        offsets=rng.normal(size=model.n_scores) / 2,
        loss=rng.uniform(1, 5, (n_classes, n_classes)) * (1 - np.eye(n_classes)) if rng.random() < 0.5 else None,
        doubt_below=rng.choice([0, 1.2 / n_classes]),
    )


def with_runs(model, seed, align):
    """The Model with an uncalibrated alarm and, if asked, alignment."""
    rng = np.random.default_rng([seed, 3])
    n_classes, n_features = len(model.classes), len(model.inputs)
    offsets, scales = model.transform.scaling.offsets, model.transform.scaling.scales
    alarm = Alarm(
        min_rows=20,
        max_rejected=0.6,
        margin=0.3,
        centres=offsets + rng.normal(size=(n_classes, n_features)) / scales / 3,
        scales=scales * rng.uniform(0.7, 2, (n_classes, n_features)),
        usual_inside=rng.uniform(0, 0.3, n_classes),
        usual_spread=np.full(n_classes, n_features),
        inside_weights=rng.uniform(0, 2, n_classes) / n_classes,
        shift_weights=rng.uniform(0, 3, (n_classes, n_features)) / n_classes / n_features,
        spread_weights=rng.uniform(0, 3, n_classes) / n_classes / n_features,
        correction_limits=np.full((n_features, 2), 0.6) if align else None,
    )
    if not align:
        return model.replace(alarm=alarm)
    steps = [
        AlignmentPass(gain=rng.normal(size=(n_features, 10)) / 30, offset=rng.normal(size=(n_features, 10)) / 10)
        for _ in "12"
    ]
    anchors = rng.normal(size=(3, n_features))
    alignment = Alignment(origins=offsets, scales=scales * 1.5, anchors=anchors, steps=tuple(steps), min_rows=20)
    return model.replace(alarm=alarm, alignment=alignment)


def with_limits(model):
    """A model of `with_runs` as training makes them: with limits on channels and shares, and a mixture if it aligns."""
    rng, (n_classes, n_features) = np.random.default_rng(4), model.alarm.centres.shape
    alarm = model.alarm.replace(
        channel_limits=rng.uniform([1.3, 0.2, 1.5], [1.6, 0.4, 1.9], (n_features, 3)),
        share_limits=rng.uniform([0.01, 0.7], [0.05, 0.9], (n_classes, 2)),
        clear_shares=np.eye(n_classes)[-1],
        pile_limits=np.column_stack([2 ** np.ceil(-np.log2(8 * model.alarm.scales[0])), np.full(n_features, 0.3)]),
    )
    if not (alignment := model.alignment):
        return model.replace(alarm=alarm)
    axes, roots = np.eye(n_features) + rng.normal(size=(2, n_features, n_features)) / 4
    covariances = [(roots @ roots.T * size).ravel() for size in (0.5, 1, 2)]
    mixture = Mixture(
        axes=axes,
        shares=[0.5, 0.3, 0.2],
        centres=alignment.anchors @ axes.T,
        covariances=covariances,
        rounds=2,
        pull=0.5,
        readout=Readout(
            axis_weights=rng.integers(-12, 13, (3 * n_features, 12)) / 256,
            slope_weights=rng.integers(-40, 41, (3, n_features**2 + 1)) / 256 + np.eye(n_features**2 + 1)[-1],
        ),
    )
    steps = tuple(step.replace(gain=np.rint(step.gain * 256) / 256, softness=1.5) for step in alignment.steps)
    return model.replace(alarm=alarm, alignment=alignment.replace(steps=steps, mixture=mixture))
