"""What the tests of the importers share."""

import numpy as np

import plainsvm

LABELS = {
    "two words": ("yes", "no"),
    "two integers": (1, -1),
    "integers": (7, -1, 30, 2),
    "numerals": ("10", "9", "01", "1.0"),
    "odd words": ("NA", "b", "B", "größe */", "a b"),
}


def simulated(labels, n_rows=160, n_new=400):
    """Overlapping classes in four unlike units, which first appear in the order given; and new rows."""
    rng = np.random.default_rng(len(labels))
    codes = np.arange(n_rows + n_new) % len(labels)
    x = rng.normal(size=(len(labels), 4))[codes] + rng.normal(size=(len(codes), 4))
    x = (x * [300, 20, 1, 0.1] + [2000, -5, 0, 1]).astype(np.float32).astype(np.float64)
    return x[:n_rows], np.array(labels)[codes[:n_rows]], x[n_rows:]


def assert_same_labels(model, prediction, expected, rounding=1e-9):
    """On every row that is not within rounding of a boundary, and that must be nearly all."""
    if model.head.probabilities and model.head.probabilities.decides:
        margins = np.diff(np.sort(prediction.probabilities))[:, -1]
    elif model.head.pairwise:
        margins = np.abs(prediction.scores).min(axis=1)
    else:
        margins = np.diff(np.sort(prediction.scores))[:, -1]
    clear = np.flatnonzero(margins > rounding)
    assert not prediction.status.any()
    assert len(clear) > 0.98 * len(expected)
    assert len(set(expected)) > 1
    labels = prediction.labels
    assert [labels[row] for row in clear] == [expected[row] for row in clear]


def check(estimator, model, x, arithmetic=None, within=1e-9):
    """The model gives the classes and the probabilities of a scikit-learn estimator."""
    prediction = plainsvm.predict(model, x, arithmetic)
    assert_same_labels(model, prediction, estimator.predict(x).tolist())
    assert (prediction.probabilities is not None) == hasattr(estimator, "predict_proba")
    if prediction.probabilities is not None:
        order = [estimator.classes_.tolist().index(label) for label in model.classes]
        np.testing.assert_allclose(prediction.probabilities, estimator.predict_proba(x)[:, order], atol=within)


def soil(n_rows=40):
    """Simulated colour counts of dry and wet soil: two classes well apart, far from the origin."""
    rng = np.random.default_rng(0)
    wet = np.arange(n_rows) % 2
    x = np.array([[1200, 1790, 82], [1350, 1600, 115]])[wet] + rng.normal(size=(n_rows, 3)) * [25, 30, 6]
    return x.round(), np.array(["dry", "wet"])[wet]
