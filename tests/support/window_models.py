"""Small seeded Models with a window, and windows for them."""

import numpy as np

from plainsvm.model import Scaling, describe_inputs
from plainsvm.model.steps import Window
from plainsvm.model.steps.window import all_features
from support import random_model


def random_windows(count, length, n_channels, whole=True, seed=0):
    """(windows, values): waves of many paces and strengths, around a level of their own."""
    rng, shape = np.random.default_rng(seed), (count, 1, n_channels)
    waves = np.sin(np.arange(length)[:, None] * rng.uniform(0.1, 3, (count, 1, 1)) + rng.uniform(0, 6, shape))
    x = rng.normal(200, 100, shape) + (waves + rng.normal(0, 0.3, waves.shape)) * np.exp(rng.uniform(1, 5, shape))
    return (np.rint(x) if whole else x).reshape(count, -1)


def window_model(length, hop, n_channels, whole=True, step=None, keep=None, rest=lambda model: model):
    """`keep` chooses among the features, and `rest` changes the model that follows them."""
    x = random_windows(60, length, n_channels, whole) * (step or 1)
    names = [f"a{c}" for c in range(n_channels)]
    channels = describe_inputs(names, x.reshape(-1, n_channels), steps={"*": step} if step else None)
    floors = np.ldexp(step or 1.0, length.bit_length() + 3 + np.arange(n_channels) % 2)
    features = tuple(filter(keep, all_features(length, hop, range(n_channels))))
    window = Window(length=length, hop=hop, floors=floors, features=features)
    model = random_model(1, rule="highest", n_features=len(features), n_classes=3, n_centres=6)
    scaling = Scaling.fit(window.apply(x))
    centres = scaling.apply(window.apply(x[:6]))
    model = model.replace(expansions=(model.expansions[0].replace(centres=centres),))
    return rest(model.with_transform(scaling=scaling)).behind(window, channels)
