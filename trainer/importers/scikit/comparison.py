"""Catches what the conversion does not know of: a new version, or attributes that were changed by hand."""

import warnings
from typing import Any

import numpy as np

from plainsvm.model import Model
from plainsvm.prediction.rows import predict_rows
from plainsvm.trainer.importers.affine import Scaler
from plainsvm.trainer.importers.machines import Unsupported
from plainsvm.trainer.importers.scikit.steps import as_given

TRIAL_ROWS = 200


def compare(estimator: Any, tolerance: float, model: Model, scaler: Scaler | None) -> None:
    """`tolerance` is for the probabilities. The model has the `scaler` in it, and the estimator has not."""
    low, high = model.usual_ranges
    rng = np.random.default_rng(0)
    spread = rng.uniform(-0.5, 0.5, (TRIAL_ROWS, len(low))) * rng.uniform(size=(TRIAL_ROWS, 1))
    x = (low + high) / 2 + (high - low) * spread
    ours = predict_rows(model, x)
    rows = as_given(estimator, scaler.affine.apply(x) if scaler else x)
    with warnings.catch_warnings(action="ignore"):  # of an array without feature names
        labels = estimator.predict(rows).tolist()
        if model.is_one_class:
            labels = [model.classes[label == 1] for label in labels]
        same = np.array([str(a) == str(b) for a, b in zip(labels, ours.labels, strict=True)])
        if ours.probabilities is not None:
            theirs = estimator.predict_proba(rows)[:, [estimator.classes_.tolist().index(c) for c in model.classes]]
            # Where every sigmoid underflows, scikit-learn gives all classes the same share, or none a number.
            underflown = ~(np.ptp(theirs, axis=1) > 0)
            close = np.abs(theirs - ours.probabilities).max(axis=1) < tolerance
            tied = np.diff(np.sort(theirs)[:, -2:]).ravel() < 1e-9
            same = (close & (same | tied)) | (underflown & same)
    if same.mean() < 0.98:
        raise Unsupported(f"the converted model differs from it on {np.sum(~same)} of {len(x)} trial rows")
