"""One run against the oracle, up to its counts. Each function says what is wrong, if anything is.

No bound is proven for these stages, so they have stated tolerances.
"""

import numpy as np
from numpy.typing import NDArray

from plainsvm.codegen.program import Program
from plainsvm.model import Floats, Ints, Status
from plainsvm.validation import oracle
from plainsvm.validation.harness import decoding
from plainsvm.validation.harness.cases import Run

TOLERANCES = {"float64": 1e-10, "float32": 2e-5, "fixed": 2e-4}
"""Of a mean deviation, in units of the rows' usual spread."""
INPUT_STEPS = 4
"""A corrected value may be so many values of the input type away from the exact one."""
TIE_FACTOR = 4
"""The code may settle any of the near ties between anchors otherwise; the oracle tries all of them both ways."""


def tolerance_of(program: Program, n_terms: int, centres: Floats, scales: Floats) -> float:
    """In floating point, each term of a sum adds a rounding, and a centre far from 0 is stored less exactly."""
    roundings = n_terms + 4 * np.abs(centres * scales).max()
    of_window = 0 if program.window_errors is None else (program.window_errors * np.abs(scales)).max()
    return float(TOLERANCES[program.arithmetic.name] + roundings * program.arithmetic.roundoff + of_window)


def correction_found(program: Program, ending: np.void) -> oracle.Correction | None:
    """The code's own, for the oracle."""
    if not (found := decoding.correction_of(program, ending)):
        return None
    own = found.parts
    parts = list(map(oracle.Part, own.shifts, own.slopes, own.variances, own.costs)) if own else None
    return oracle.Correction(found.gain, found.shift * found.alignment.scales, parts)


def alignment_fault(program: Program, run: Run, rows: NDArray[np.void], ending: np.void) -> str | None:
    if not program.model.alignment:
        return None
    found = correction_found(program, ending)
    return (
        _correction_fault(program, run, found)
        or _mixture_fault(program, run, found)
        or _corrected_fault(program, run, rows, found)
    )


def _correction_fault(program: Program, run: Run, found: oracle.Correction | None) -> str | None:
    model, alignment, x = program.model, program.model.alignment, program.decode(run.surveyed)
    assert alignment
    exact = oracle.correction_of(model, x, run.surveyed_repeats)
    if not (exact and found):
        return None if exact is found else f"the run is {'aligned' if found else 'not aligned'}, unlike the oracle's"

    def distance(other: oracle.Correction | None) -> float:
        assert other
        return float(np.abs([other.gain - exact.gain, other.offset - exact.offset]).max())

    tolerance = tolerance_of(program, run.n_surveyed, alignment.origins, alignment.scales)
    weight = max(np.abs([step.gain, step.offset]).sum(axis=2).max() for step in alignment.steps)
    allowed = tolerance * (1 + weight) * (1 + np.abs([exact.gain, exact.offset]).max())
    if not distance(found) <= allowed:
        tied = (oracle.correction_of(model, x, run.surveyed_repeats, side * TIE_FACTOR * tolerance) for side in (-1, 1))
        allowed += TIE_FACTOR * max(map(distance, tied))
    if distance(found) <= allowed:
        return None
    return f"the correction is {distance(found):.2g} from the oracle's, and {allowed:.2g} is allowed"


def _mixture_fault(program: Program, run: Run, found: oracle.Correction | None) -> str | None:
    """The parts are fitted to the rows as the code's own gain and offset leave them."""
    alignment, x = program.model.alignment, program.decode(run.surveyed)
    if not (alignment and alignment.mixture and found and found.parts):
        return None
    mixture, valid = alignment.mixture, oracle.in_range(program.model, x)
    u, repeats = oracle.positions(alignment, found, x[valid]), run.surveyed_repeats[valid]

    def numbers(parts: list[oracle.Part]) -> Floats:
        return np.hstack([np.r_[part.mean, part.lower.ravel(), np.log(part.diagonal), part.cost] for part in parts])

    tolerance = tolerance_of(program, run.n_surveyed, alignment.origins, alignment.scales)
    exact = numbers(oracle.fitted_parts(mixture, u, repeats))
    distance, allowed = np.abs(numbers(found.parts) - exact).max(), tolerance * (1 + np.abs(exact).max())
    if not distance <= allowed:
        nudged = (numbers(oracle.fitted_parts(mixture, u, repeats, side * tolerance)) for side in (-1, 1))
        allowed += TIE_FACTOR * max(np.abs(other - exact).max() for other in nudged)
    if distance <= allowed:
        return None
    return f"the mixture is {distance:.2g} from the oracle's, and {allowed:.2g} is allowed"


def _corrected_fault(program: Program, run: Run, rows: NDArray[np.void], found: oracle.Correction | None) -> str | None:
    model, alignment, x = program.model, program.model.alignment, program.decode(run.rows)
    assert alignment
    valid, status = oracle.in_range(model, x), rows["status"]
    if ((status == Status.INVALID_INPUT) == valid).any() or (
        (status[valid] == Status.NOT_ALIGNED) == bool(found)
    ).any():
        return "a row has the wrong status"
    if not found:
        return None
    x, rows = x[valid], rows[valid]
    aligned, corrected = oracle.aligned(model, found, x), oracle.corrected(model, found, x)
    sizes = found.gain * (np.abs(x) + np.abs(alignment.origins)) + np.abs(aligned) + np.abs(alignment.origins)
    step = program.input_steps if program.arithmetic.fixed else 2 * sizes * program.arithmetic.roundoff
    if not (np.abs(decoding.kept_rows(program, rows, "aligned_row") - aligned) <= INPUT_STEPS * step).all():
        return "a row is not corrected by the run's gain and offset"
    allowed = INPUT_STEPS * step + (_pull_tolerance(program, found, x) if found.parts else 0)
    given = (program.decode(rows["corrected"]), decoding.kept_rows(program, rows, "corrected_row"))
    return None if (np.abs(given - corrected) <= allowed).all() else "a row is not corrected as the oracle corrects it"


def _pull_tolerance(program: Program, found: oracle.Correction, x: Floats) -> Floats:
    """A rounding of a row's costs, which grow with its squared distance, moves it by a share of the anchors' span."""
    alignment = program.model.alignment
    assert alignment and found.parts
    tolerance = tolerance_of(program, 0, alignment.origins, alignment.scales)
    u = oracle.positions(alignment, found, x)
    distances = np.abs(u[:, None] - alignment.anchors).max(axis=2).min(axis=1, keepdims=True)
    steepness = (1 + distances) * max(1, *(1 / part.diagonal.min() for part in found.parts))
    leverage = 1 + distances + np.ptp(alignment.anchors, axis=0) * steepness
    return np.asarray(tolerance * leverage / alignment.scales)


def counted_rows(run: Run) -> Ints:
    """How often each row counts. Counting stops one beyond the limit."""
    return np.where(np.cumsum(run.weights) <= oracle.MAX_ROWS + 1, run.weights, 0)


def count_fault(program: Program, run: Run, rows: NDArray[np.void], ending: np.void) -> str | None:
    tally = np.bincount(rows["class_index"] + 1, counted_rows(run), len(program.model.classes) + 1)
    right = [ending["rows"], ending["rejected"], *ending["counts"]] == [tally.sum(), *tally]
    return None if right else "the rows are miscounted"
