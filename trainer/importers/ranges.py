"""The input range of an imported model: from the user, from data, or from what the source betrays of its own data."""

from collections.abc import Mapping, Sequence

import numpy as np

from plainsvm.errors import InputError
from plainsvm.model import Floats, Input, describe_inputs
from plainsvm.model.inputs import declare
from plainsvm.model.names import by_feature
from plainsvm.model.steps import Log
from plainsvm.progress import notice
from plainsvm.trainer.fit.transform import LOG_MARGIN, above
from plainsvm.trainer.importers.affine import Extent, between
from plainsvm.trainer.importers.machines import Machine, Unsupported

Ranges = Mapping[str, tuple[float, float]]
Steps = Mapping[str, float]

UNKNOWN_REACH = 1e9


def ranged_features(
    machine: Machine, names: Sequence[str], x: Floats | None, declared: Ranges, steps: Steps
) -> list[Input]:
    """Where a feature's first warp is a logarithm, a guessed range ends short of the values that have none."""
    inputs = _ranged(machine, names, x, declared, steps)
    if machine.rule == "one_class":
        inputs = list(map(_near_if_constant, inputs))
    for j, ((kind, (_, shift)), *_) in machine.affine.warps.items():
        if kind is Log and inputs[j].range_is_guessed:
            if (least := inputs[j].usual[0] + shift) <= 0:
                raise Unsupported(
                    f"{names[j]!r} goes down to {inputs[j].usual[0]:g} in the data, which has no logarithm"
                )
            inputs[j] = above(inputs[j], least / LOG_MARGIN - shift)
    return inputs


def _near_if_constant(given: Input) -> Input:
    """To a one-class model a constant feature does have a say, and integers could not hold a range of any value."""
    least, most = given.usual
    reach = 100 * max(abs(most), 1)
    return given.replace(low=least - reach, high=most + reach) if given.range_is_guessed and least == most else given


def _ranged(machine: Machine, names: Sequence[str], x: Floats | None, declared: Ranges, steps: Steps) -> list[Input]:
    if x is not None:
        complete = x[np.isfinite(x).all(axis=1)]
        if not len(complete):
            raise InputError("the data has no complete row to take the input range from")
        return list(describe_inputs(names, complete, declared, steps))
    given = by_feature(names, declared, "a range")

    found = {"scaler": machine.affine.extent, "support vectors": _of_vectors(machine)}
    extents = {origin: extent for origin, extent in found.items() if extent}
    least, most, margin = np.full((3, len(names)), np.nan)
    for extent in extents.values():
        least, most = np.fmin(least, extent.low), np.fmax(most, extent.high)
        margin = np.where(np.isnan(margin), extent.margin, margin)
    margin = np.where(margin > 0, np.maximum(margin, 3 * (most - least)), 100 * np.maximum(np.abs(most), 1))
    unknown = np.isnan(least)
    least[unknown], most[unknown], margin[unknown] = -UNKNOWN_REACH, UNKNOWN_REACH, 0
    if warped := sorted(machine.affine.warps):  # so far, these are the ends after the warps
        ends = machine.affine.transform.inputs_of(np.array([least, most]))
        ends = np.where(unknown, ends.clip(-UNKNOWN_REACH, UNKNOWN_REACH), ends)
        least[warped], most[warped] = ends[:, warped]
        for j, ((kind, (_, shift)), *_) in machine.affine.warps.items():
            if kind is Log:
                least[j] = max(least[j], max(abs(shift) / 64, 1 / UNKNOWN_REACH) - shift)
        margin[warped] = (50 * np.where(most > least, most - least, np.abs(most) + 1) * ~unknown)[warped]
    how = f"is unknown and is set to ±{UNKNOWN_REACH:,.0f}"
    if extents:
        how = f"is a generous guess from its {' and '.join(extents)}" + f", or else {how}" * bool(unknown.any())
    if len(given) < len(names):
        notice(f"the model's input range {how}; to settle it, give --data or --range (in Python, data= or ranges=)")
    features = [
        Input(name=name, low=low - beyond, high=high + beyond, usual=(low, high), range_is_guessed=True)
        for name, low, high, beyond in zip(names, least, most, margin, strict=True)
    ]
    return list(declare(features, declared, steps))


def _of_vectors(machine: Machine) -> Extent | None:
    """An RBF model keeps the outliers of its data. Other kernels keep only rows near the boundary."""
    centres, of_distance = machine.support_vectors, machine.expansions[0].kernel.facts.of_distance
    if centres is None or machine.raw_support_vectors is None:
        return None
    low, high = centres.min(axis=0), centres.max(axis=0)
    margin = 10 * (high - low).max() if of_distance else 100 * max((high - low).max(), np.abs(centres).max())
    return machine.affine.raw_extent(between(low, high, np.full(len(low), margin)))
