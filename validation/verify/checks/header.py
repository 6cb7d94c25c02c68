"""The header's numbers against the model's. Firmware acts on them, though the generated functions use few of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from plainsvm.codegen.backends.names import macro_stem
from plainsvm.codegen.program import PENDING, SELF_TEST_FAILED
from plainsvm.model import Model, Status, Verdict
from plainsvm.model.inputs import grid_tolerance, is_between_counts, is_power_of_two
from plainsvm.text import some_of
from plainsvm.validation import oracle
from plainsvm.validation.harness.header import ENCODED, Stated, trial_measurements
from plainsvm.validation.harness.module import Module
from plainsvm.validation.verify.checklist import Checklist

NO_INPUT = -(2**31)
ROUNDED_UP = 1.011
"""Rounding up to three digits adds at most 1%. The rest is room for the rounding of that figure itself."""


@dataclass(frozen=True)
class Expected:
    value: str | float | Sequence[float]
    rounded_up: bool = False
    """A bound is stated with three digits."""
    optional: bool = False
    """The header leaves it out where the model has no use for it."""

    def admits(self, stated: str | list[float]) -> bool:
        if isinstance(self.value, str) or isinstance(stated, str):
            return stated == self.value
        least = np.atleast_1d(self.value)
        most = least * ROUNDED_UP if self.rounded_up else least
        return len(stated) == len(least) and bool(((least <= stated) & (stated <= most)).all())


def expected_macros(module: Module) -> dict[str, Expected]:
    """By name, without the module's prefix. A test fails if the header has a macro that is not here."""
    program, model = module.program, module.program.model
    expected = {
        "MODEL_ID": Expected(model.identifier),
        "INTERFACE_ID": Expected(program.interface.identifier),
        "N_FEATURES": Expected(model.row_length),
        "N_CLASSES": Expected(len(model.classes)),
        "N_SCORES": Expected(model.n_scores),
        "MAX_ROWS": Expected(oracle.MAX_ROWS),
        "ERROR_BOUND": Expected(program.bound.max(), rounded_up=True),
        "USUAL_ERROR_BOUND": Expected(program.usual_bound.max(), rounded_up=True, optional=True),
        "SELF_TEST_FAILED": Expected(SELF_TEST_FAILED.value),
        **{constant.name: Expected(constant.value, optional=True) for constant in (*Status, *Verdict)},
        **_positions(module, "FEATURE_", model.feature_names),
        **_positions(module, "CLASS_", model.classes),
    }
    if window := model.window:
        sizes = {"WINDOW_LENGTH": window.length, "N_CHANNELS": len(model.inputs), "HOP": window.hop}
        sizes["N_WINDOW_FEATURES"] = len(window.features)
        expected |= {name: Expected(size) for name, size in sizes.items()} | {"PENDING": Expected(PENDING.value)}
    stems = [name.removeprefix("FEATURE_") for name in _positions(module, "FEATURE_", model.feature_names)]
    steps = [given.count_value for given in model.inputs]
    for stem, step, least, most in zip(stems, steps, *program.input_limits[:, : len(steps)].tolist(), strict=True):
        expected |= {f"INPUT_MIN_{stem}": Expected(least), f"INPUT_MAX_{stem}": Expected(most)}
        expected |= {f"INPUT_STEP_{stem}": Expected(step)} if program.arithmetic.fixed else {}
    if program.arithmetic.fixed:
        expected |= {"INPUT_STEPS": Expected(steps), "NO_INPUT": Expected(NO_INPUT)}
        if all(map(is_power_of_two, steps)):
            expected["INPUT_FRACTION_BITS"] = Expected(np.rint(-np.log2(steps)).tolist())
        expected["SCORE_FRACTION_BITS"] = Expected(program.score_bits)
    return expected


def _positions(module: Module, kind: str, names: Sequence[object]) -> dict[str, Expected]:
    """Each name is turned into a macro by itself, so that no mistake in their order can be shared with the header."""
    prefix = f"{module.name.upper()}_"
    stems = [macro_stem(prefix + kind, name).removeprefix(prefix) for name in names]
    distinct = kind not in stems and len(set(stems)) == len(stems)
    return {stem if distinct else f"{stem.rstrip('_')}_{n}": Expected(n) for n, stem in enumerate(stems)}


def check_header(checklist: Checklist, stated: Stated) -> Module:
    """Gives the module with the header's bounds and fraction bits, by which a user would read its results."""
    module, faults = checklist.module, []
    expected = expected_macros(module)
    for name, wanted in expected.items():
        macro = f"{module.name.upper()}_{name}"
        if name not in stated:
            faults += [] if wanted.optional else [f"{macro} is missing"]
        elif not wanted.admits(stated[name]):
            faults.append(f"{macro} is {_shown(stated[name])} and should be {_shown(wanted.value)}")
    if module.program.arithmetic.fixed and stated[ENCODED] != _trial_counts(module.program.model):
        faults.append(f"{module.name}_encode gives a wrong count, or refuses the wrong measurements")
    checked = len(stated.keys() & expected.keys())
    checklist.judge("header", some_of(faults, 4), f"{checked:,} macros and constants have the model's values")

    def number(name: str, otherwise: float) -> float:
        return float(stated.get(name, [otherwise])[0])

    program = module.program
    bound = np.minimum(program.bound, number("ERROR_BOUND", np.inf))
    usual_bound = np.minimum(np.minimum(program.usual_bound, bound), number("USUAL_ERROR_BOUND", np.inf))
    score_bits = int(number("SCORE_FRACTION_BITS", program.score_bits))
    return replace(module, program=replace(program, bound=bound, usual_bound=usual_bound, score_bits=score_bits))


def _trial_counts(model: Model) -> list[float]:
    """The nearest count, unless the measurement is out of range, or between two counts where it must be on one."""
    x, (low, high) = trial_measurements(model), model.ranges[:, : len(model.inputs)]
    exact = x / [given.count_value for given in model.inputs]
    tolerances = np.array([grid_tolerance(given.count_value) for given in model.inputs])
    between = is_between_counts(exact, tolerances) & [given.is_count for given in model.inputs]
    counts = np.where((low <= x) & (x <= high) & ~between, np.rint(exact), NO_INPUT)
    return list(np.where(((x < low) | (x > high)) & model.is_one_class, 2**31 - 1, counts).ravel())


def _shown(value: str | float | Sequence[float]) -> str:
    return value if isinstance(value, str) else some_of(f"{number:.9g}" for number in np.atleast_1d(value))
