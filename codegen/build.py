"""Model in, Program out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from plainsvm.codegen.analysis.overflow import prove_no_overflow
from plainsvm.codegen.analysis.probes import run_probes
from plainsvm.codegen.ir.builder import ProgramBuilder
from plainsvm.codegen.numerics.arithmetic import arithmetic_named
from plainsvm.codegen.numerics.elementary import UNIT_BITS
from plainsvm.codegen.numerics.vectors import USUAL, WHOLE
from plainsvm.codegen.program import Program
from plainsvm.codegen.stages.certainty import write_certainty
from plainsvm.codegen.stages.inputs import describe_inputs
from plainsvm.codegen.stages.predict import write_classifier
from plainsvm.codegen.stages.runs.accumulator import write_runs
from plainsvm.codegen.stages.self_test import write_self_test
from plainsvm.codegen.stages.shortcut.lookup import check_shortcut, write_shortcut
from plainsvm.codegen.stages.windows.stream import write_stream
from plainsvm.errors import InputError
from plainsvm.model import Model, check_model


def build(
    model: Model, arithmetic: str = "float32", without: Sequence[str] = (), shortcut: int | None = None
) -> Program:
    """Raises InputError, with the remedy, for a model that the arithmetic cannot compute well."""
    check_model(model)
    if any(expansion.kernel.kind == "custom" for expansion in model.expansions):
        raise InputError(
            "no code can be generated for a kernel that is a Python function, since nothing says that it is made of "
            "additions, multiplications and exponentials; train with the rbf, poly or linear kernel"
        )
    without = _checked(model, without)
    if shortcut is not None:
        check_shortcut(model, shortcut)
    builder = ProgramBuilder(model, arithmetic_named(arithmetic))
    with np.errstate(over="ignore", invalid="ignore"):  # what overflows is refused by its size
        inputs = describe_inputs(builder)
        classifier = write_classifier(builder, inputs)
        certainty, runs = write_certainty(builder, classifier), write_runs(builder, classifier)
        stream = write_stream(classifier.window, classifier, certainty) if classifier.window else None
    with_runs = "runs" not in without
    entry_points = (
        classifier.predict,
        certainty.is_certain,
        *((stream.begin, stream.add, stream.is_certain) if stream else ()),
        *((runs.begin, runs.add, runs.finish, runs.correct) if with_runs else ()),
    )
    scores, probabilities = classifier.scores, classifier.probabilities
    probability_error = probabilities.error if probabilities else None
    program = Program(
        model=model,
        arithmetic=builder.arithmetic,
        entry_points=tuple(filter(None, entry_points)),
        records=(classifier.result, *[runs.record] * with_runs, *([stream.record] if stream else [])),
        without=without,
        input_bits=inputs.bits,
        input_limits=inputs.limits.raw[WHOLE],
        score_type=scores.type,
        score_bits=scores.bits,
        probability_bits=builder.arithmetic.shift(UNIT_BITS),
        bound=scores.error.upper[WHOLE],
        usual_bound=scores.error.upper[USUAL],
        probability_bound=float(probability_error.upper[WHOLE]) if probability_error else None,
        usual_probability_bound=float(probability_error.upper[USUAL]) if probability_error else 0.0,
        window_errors=classifier.values.quantity.error if model.window else None,
        probability_needs_signs=bool(probabilities and probabilities.needs_signs),
    )
    if shortcut is not None:
        lookup = write_shortcut(builder, program, classifier, shortcut)
        program = replace(program, entry_points=(*program.entry_points, lookup.function), shortcut=lookup)
    if builder.arithmetic.fixed:
        proven = prove_no_overflow(program, classifier, certainty.is_certain, runs, stream)
        program = replace(program, proven_ranges=proven)
    return replace(program, self_test=write_self_test(builder, program, run_probes(program)))


def _checked(model: Model, without: Sequence[str]) -> tuple[str, ...]:
    parts = tuple(dict.fromkeys([without] if isinstance(without, str) else without))
    for part in parts:
        if part != "runs":
            raise InputError(f"--without takes only runs, and not {part!r}")
        if model.alignment:
            raise InputError(
                "this model aligns each run before it classifies, so it cannot do without the run functions; "
                "train it without --align"
            )
    return parts
