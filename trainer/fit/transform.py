"""The way from the inputs to the kernel, fitted to training rows: compensation, warps and scaling."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from math import ceil

import numpy as np

from plainsvm.dataset import Dataset
from plainsvm.errors import InputError
from plainsvm.model import Floats, Input, Model, Scaling, Transform
from plainsvm.model.names import by_feature
from plainsvm.model.steps import Asinh, Clip, Compensation, Log, Step
from plainsvm.model.steps.compensation import Spillover
from plainsvm.text import some_of
from plainsvm.trainer.fit.tails import Bulk, has_long_tail
from plainsvm.trainer.settings import Settings
from plainsvm.trainer.step_settings import read_warp

LOG_MARGIN = 16
"""A logarithm's floor lies this many times below the least training value."""


def fit_transform(settings: Settings, names: Sequence[str], x: Floats, weights: Floats | None = None) -> Transform:
    steps: list[Step] = [_compensation(spillover, names)] if (spillover := settings.spillover) else []
    x = steps[0].apply(x) if steps else x
    declared = {j: read_warp(text) for j, text in by_feature(names, settings.transforms, "a transform").items()}
    method = "standard" if settings.scale == "auto" else settings.scale
    scaling = Scaling.fit(x, method, weights)

    asinhs = {j: (0.0, numbers[0]) for j, (kind, numbers) in declared.items() if kind == "asinh" and numbers}
    if unsized := [j for j, warp in declared.items() if warp == ("asinh", ())]:
        sizes = Bulk.of(x[:, unsized], weights, about_zero=True).cofactors
        asinhs |= {j: (0.0, _rounded(size) or 1.0) for j, size in zip(unsized, sizes, strict=True)}
    if settings.scale == "auto":
        bulk = Bulk.of(x, weights)
        for j in set(np.flatnonzero(has_long_tail(x, weights, scaling, bulk)).tolist()) - declared.keys():
            asinhs[j] = (bulk.centres[j], _rounded(bulk.cofactors[j]))
    clips = {j: numbers for j, (kind, numbers) in declared.items() if kind == "clip"}
    logs = {j: (_floor(names[j], x[:, j]), 0.0) for j, (kind, _) in declared.items() if kind == "log"}

    warps = [warp.over(chosen) for warp, chosen in ((Clip, clips), (Log, logs), (Asinh, asinhs)) if chosen]
    if warps:
        scaling = Scaling.fit(reduce(lambda rows, warp: warp.apply(rows), warps, x), method, weights)
    return Transform.model_validate({"steps": [*steps, *warps], "scaling": scaling})


def transform_of(data: Dataset, settings: Settings) -> Transform:
    return fit_transform(settings, data.feature_names, data.x)


def after_steps(data: Dataset, transform: Transform) -> Dataset:
    """The rows with the transform's features in place of its inputs."""
    return replace(data, x=transform.features(data.x), feature_names=transform.names(data.feature_names))


def warped_by_auto(model: Model, settings: Settings) -> list[str]:
    """The features that were given an asinh for which the user did not ask."""
    names = model.transform.names(model.feature_names)
    warped = (j for step in model.transform.final_warps if isinstance(step, Asinh) for j in step.columns)
    declared = by_feature(names, settings.transforms, "a transform") if settings.scale == "auto" else range(len(names))
    return [names[j] for j in warped if j not in declared]


def within_domain(inputs: Sequence[Input], transform: Transform) -> tuple[Input, ...]:
    """A range that was guessed ends at the floor of its input's logarithm, so that 0 and less get no class."""
    kept, changed = list(inputs), set[int]()
    for step in transform.steps:
        if not isinstance(step, Asinh | Clip | Compensation | Log):
            break
        for j, floor in zip(step.columns, step.floors, strict=True) if isinstance(step, Log) else ():
            if kept[j].range_is_guessed and j not in changed:
                least = kept[j].usual[0]  # below the floor only where the logarithm is of corrected rows
                kept[j] = above(kept[j], float(floor) if floor <= least else min(least, least / LOG_MARGIN))
        changed.update(step.columns)
    return tuple(kept)


def above(given: Input, floor: float) -> Input:
    return given.replace(low=max(given.low, ceil(floor) if given.whole else floor))


def _rounded(number: float) -> float:
    return float(f"{number:.3g}")


def _floor(name: str, column: Floats) -> float:
    if (least := float(column.min())) <= 0:
        raise InputError(f"{name!r} has no logarithm, since its values go down to {least:g}; use asinh for it")
    return _rounded(least / LOG_MARGIN)


def _compensation(spillover: Spillover, names: Sequence[str]) -> Compensation:
    """measured = true @ spillover, so true = measured @ its inverse."""
    unmixing, found = np.linalg.inv(spillover.matrix).T.astype(np.float64), _columns_of(spillover, names)
    present = sorted(found, key=found.__getitem__)
    if not present:
        raise InputError(
            f"none of the spillover's channels ({some_of(spillover.channels)}) is among the features: {some_of(names)}"
        )
    needed = np.abs(unmixing[present]).max(axis=0) > 1e-12
    if lacking := [channel for k, channel in enumerate(spillover.channels) if needed[k] and k not in found]:
        raise InputError(
            f"compensation needs every channel that spills into a feature, and the features lack {some_of(lacking)}; "
            "add them, or give --compensate a table without them"
        )
    return Compensation(columns=tuple(found[k] for k in present), matrix=unmixing[np.ix_(present, present)])


def _columns_of(spillover: Spillover, names: Sequence[str]) -> dict[int, int]:
    """For each channel that is among the names, its place there. Letter case and spacing do not count."""
    from plainsvm.tables.table import folded

    places = {folded(name): j for j, name in enumerate(names)} | {name: j for j, name in enumerate(names)}
    found: dict[int, int] = {}
    for spellings in (spillover.channels, spillover.aliases):
        for k, name in enumerate(spellings):
            place = places.get(name, places.get(folded(name)))
            if name and place is not None and place not in found.values():
                found.setdefault(k, place)
    return found
