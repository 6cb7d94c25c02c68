"""What many tests need: the shared data, system tools, and seeded random Models."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from plainsvm.model import Expansion, Kernel, Model, Scaling, Transform, describe_inputs

ROOT = Path(__file__).parents[2]
PLAINSVM = shutil.which("plainsvm", path=Path(sys.executable).parent)


def missing(what):
    """A user's machine may lack it; CI may not."""
    if os.environ.get("CI"):
        pytest.fail(f"CI lacks {what}")
    pytest.skip(f"needs {what}")


def shared(relative):
    folder = os.environ.get("PLAINSVM_DATA")
    if not folder or not Path(folder, relative).exists():
        missing(f"{relative} under PLAINSVM_DATA")
    return Path(folder, relative)


def tool(name):
    return shutil.which(name) or missing(name)


def random_rows(seed, n_features=3, n_rows=200):
    """Simulated rows whose first feature is a count."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n_rows, n_features)) * 10 ** rng.uniform(-1, 2, n_features) + rng.normal(0, 5, n_features)
    x[:, 0] = np.rint(rng.normal(20_000, 6_000, n_rows))
    return x


def unscaled(n_features):
    return Transform(scaling=Scaling(offsets=np.zeros(n_features), scales=np.ones(n_features)))


def random_model(seed, kind="rbf", rule="votes", n_features=3, n_classes=3, n_centres=12):
    """An untrained Model over `random_rows(seed, n_features)`, with some zero coefficients."""
    rng = np.random.default_rng([seed, 1])
    n_scores = n_classes * (n_classes - 1) // 2 if rule == "votes" else n_classes
    coefficients = rng.normal(size=(n_centres, n_scores)) * (rng.random((n_centres, n_scores)) < 0.7)
    coefficients[0] = rng.normal(size=n_scores)
    kernel = Kernel(kind=kind, gamma=rng.uniform(0.5, 1.5) / n_features, degree=int(rng.integers(2, 4)), coef0=1.0)
    x = random_rows(seed, n_features)
    return Model(
        inputs=describe_inputs([f"x{j + 1}" for j in range(n_features)], x),
        transform=Transform(scaling=Scaling.fit(x)),
        classes=tuple("ABCDEFGHIJKLMNOPQRSTUVWXYZ"[:n_classes]),
        head={"rule": rule},
        intercepts=rng.normal(0, 0.2, n_scores),
        expansions=(
            Expansion(kernel=kernel, centres=rng.normal(size=(n_centres, n_features)), coefficients=coefficients),
        ),
    )
