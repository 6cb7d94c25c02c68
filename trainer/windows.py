"""Training on windows. The trainer learns from their features as from any rows, and the window is then put in front."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from plainsvm.dataset import Dataset
from plainsvm.errors import InputError
from plainsvm.model import Floats, Input, Ints, Model, Transform, describe_inputs
from plainsvm.model.inputs import COUNT_BITS, drawn_in
from plainsvm.model.steps import Window, WindowFeature
from plainsvm.model.steps.window import MAX_WINDOW_VALUES, all_features
from plainsvm.prediction.rows import after_window, in_model_order
from plainsvm.progress import say
from plainsvm.text import counted
from plainsvm.trainer.fit.rows import check_finite, warn_of_ranges
from plainsvm.trainer.runs.settings import RunSettings
from plainsvm.trainer.runs.train import runs_hold_one_class
from plainsvm.trainer.settings import Settings
from plainsvm.windows import cut, described, samples_in

MEASURED_VALUES = 1 << 22
"""The floors are found from evenly spaced windows, of about so many values in all."""
FEWEST_COUNTS = 256
"""A step is made coarser only while a channel's typical deviation keeps so many counts."""
_PER_FEATURE, _PER_LOGARITHM = 60, 75
_PER_VALUE = {"extremes": 6.0, "band1": 2.5, "band2": 1.2, "band3": 1.0, "difference": 1.0}
"""Instructions of a Cortex-M0+. They only rank the features; each choice is then measured on real code."""
_BY_CHANNEL: dict[str, Any] = {"window": None, "hop": None, "ranges": {}, "steps": {}}
"""The settings that are about the samples, as they are for the features."""


def train_on_windows(data: Dataset, settings: Settings, train: Callable[[Dataset, Settings], Model]) -> Model:
    """`train` takes rows of features."""
    assert settings.window
    length, hop = settings.window, settings.window_hop
    if length * len(data.feature_names) > MAX_WINDOW_VALUES:
        raise InputError(
            f"a window of {length:,} samples of {counted(len(data.feature_names), 'channel')} has more than "
            f"{MAX_WINDOW_VALUES:,} values; shorten it, or choose the channels with --features"
        )
    windows = cut(data, length, hop)
    samples = Dataset(data.feature_names, samples_in(windows))
    check_finite(samples if data.spans else data)
    warn_of_ranges(samples, settings)
    channels = describe_inputs(data.feature_names, samples.x, settings.ranges, settings.steps)
    channels = tuple(map(drawn_in, channels)) if settings.one_class else channels
    window = _fit_window(windows, channels, length, hop)
    channels = _with_steps_for_32_bits(channels, window)
    say(f"{counted(len(windows), 'window')} of {length:,} samples, with a hop of {hop:,}")
    # The features have no long tails, and drawing in the several peaks of a mean does harm. But to a one-class
    # model, one glitch in the training data must not hide all smaller changes of a mean.
    scale = "standard" if settings.scale == "auto" and not settings.one_class else settings.scale
    for_features = settings.replace(**_BY_CHANNEL, scale=scale)
    # A run of a single class is no specimen whose counts could be unreliable, so it gets no alarm by default.
    if settings.runs == RunSettings() and runs_hold_one_class(windows) and not settings.one_class:
        for_features = for_features.replace(runs=RunSettings(alarm=False))
    model = train(described(windows, window), for_features)
    used = Settings.model_validate(model.provenance["settings"])
    used = used.replace(**{name: getattr(settings, name) for name in _BY_CHANNEL})
    model = model.replace(provenance=model.provenance | {"settings": used.model_dump(mode="json")})
    return model.behind(window, channels, data.recording_column)


def _with_steps_for_32_bits(channels: tuple[Input, ...], window: Window) -> tuple[Input, ...]:
    """A channel of fractions would get the finest step, under which the totals of a window need 64 bits.

    Integer code weights all totals to one floor. So each such channel gets the step that gives its floor the most
    counts, a power of two, with which no total can pass 2^COUNT_BITS.
    """
    used = {c: channels[c] for c in window.used_channels}
    widest = max(max(ch.high - ch.low, -ch.low, ch.high) / window.floors[c] for c, ch in used.items())
    counts = 2.0 ** np.floor(np.log2(2**COUNT_BITS / (2 * window.n_summed * widest + 1)))  # a pair sums two channels
    if counts < FEWEST_COUNTS * window.length:
        return channels
    free = {c for c, channel in used.items() if not (channel.step or channel.whole)}
    return tuple(
        channel.with_step(max(window.floors[c] / counts, channel.count_value)) if c in free else channel
        for c, channel in enumerate(channels)
    )


def _fit_window(windows: Dataset, channels: tuple[Input, ...], length: int, hop: int) -> Window:
    """A floor is the channel's typical deviation within a window, times the length, as a power of two of its counts."""
    varying = [c for c, channel in enumerate(channels) if channel.usual[0] < channel.usual[1]]
    if not varying:
        raise InputError("every channel is constant, so its windows have nothing to learn from")
    x = windows.x[:: 1 + len(windows) * windows.x.shape[1] // MEASURED_VALUES].reshape(-1, length, len(channels))
    deviations = np.abs(x - x.mean(axis=1, keepdims=True)).mean(axis=1)
    floors = [_floor(deviations[:, c], channel, length) for c, channel in enumerate(channels)]
    return Window(length=length, hop=hop, floors=np.array(floors), features=all_features(length, hop, varying))


def _floor(deviations: Floats, channel: Input, length: int) -> float:
    """The geometric mean lies between still and lively windows, where the arithmetic one would drown the still."""
    least = (channel.usual[1] - channel.usual[0]) / 4096 or channel.count_value
    typical = np.log2(np.maximum(deviations, least)).mean() + np.log2(length / channel.count_value)
    return float(np.ldexp(channel.count_value, max(round(typical), 0)))


def on_features(model: Model, data: Dataset, checked: bool = False) -> tuple[Model, Dataset]:
    """The model after its window, as if it had been trained by itself, and the features of the data's windows.

    If they are `checked`, a window with a value outside the ranges is invalid or loud, as in a prediction.
    """
    assert model.window
    data, rest = in_model_order(model, data), model.after_window
    if isinstance(settings := model.provenance.get("settings"), dict):
        rest = rest.replace(provenance={**model.provenance, "settings": {**settings, **_BY_CHANNEL}})
    if checked:
        return rest, replace(data, feature_names=rest.feature_names, x=after_window(model, data.x)[1])
    return rest, described(data, model.window)


def behind_window_of(parent: Model, small: Model) -> Model:
    """Puts the parent's window in front of a model of its features, which must have no alarm yet.

    The window then computes only the features that have a say.
    """
    assert parent.window and not small.alarm
    transform, window = small.transform, parent.window
    if transform.projection and not small.novelty and transform.final_warps == transform.steps:
        matrix = transform.projection.matrix
        kept = np.flatnonzero((matrix * transform.scaling.scales).any(axis=0)).tolist() or [0]
        steps = (step.take(kept) for step in transform.final_warps)
        projection = transform.projection.replace(matrix=matrix[:, kept])
        transform = Transform.model_validate(
            {"steps": tuple(filter(None, steps)), "scaling": transform.scaling.take(kept), "projection": projection}
        )
        small, window = (
            small.replace(inputs=tuple(small.inputs[j] for j in kept), transform=transform),
            window.take(kept),
        )
    return small.behind(window, parent.inputs, parent.recording_column)


def feature_costs(window: Window, kept: Ints) -> Floats:
    """About how many instructions each of the kept features takes, with its share of the work that several need."""
    features, costs = [window.features[j] for j in kept], []
    sharing = Counter(_shared_work(feature) for feature in features)
    for feature in features:
        shared = _shared_work(feature)
        passes = {"correlation": 1, "lead": 2}.get(feature.measure, 0)
        own = _PER_FEATURE + _PER_LOGARITHM * (2 * passes or feature.measure != "mean") + 3.5 * window.length * passes
        costs.append(own + _PER_VALUE.get(shared, 0) * window.length * window.n_channels / sharing[shared])
    return np.array(costs)


def _shared_work(feature: WindowFeature) -> str:
    return (
        "extremes"
        if feature.measure in ("spread", "rise", "fall")
        else f"{feature.measure}{min(feature.band, 3) or ''}"
    )
