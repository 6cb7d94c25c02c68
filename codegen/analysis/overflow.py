"""Applies the range analysis to every way in which an integer Program can be called."""

from copy import deepcopy
from functools import partial

from plainsvm.codegen.analysis.ranges import Analysis, Overflow, Span, Value, join, unset
from plainsvm.codegen.ir.nodes import Function, Type
from plainsvm.codegen.numerics.vectors import WHOLE
from plainsvm.codegen.program import Program, ProvenRanges
from plainsvm.codegen.stages.predict import Classifier
from plainsvm.codegen.stages.runs.accumulator import RunCode
from plainsvm.codegen.stages.windows.stream import StreamCode
from plainsvm.prediction.alignment import MAX_ROWS


def prove_no_overflow(
    program: Program, classifier: Classifier, is_certain: Function, runs: RunCode, stream: StreamCode | None
) -> ProvenRanges:
    """An input outside the range is only compared, so the inputs within it cover every case.

    Gives the range of each function's numbers, over all its calls.
    """
    try:
        try:
            return _analyse(Analysis(coarse=True), program, classifier, is_certain, runs, stream)
        except Overflow:
            return _analyse(Analysis(coarse=False), program, classifier, is_certain, runs, stream)
    except Overflow as error:
        raise program.arithmetic.refusal(f"an overflow cannot be ruled out ({error})") from error


def _analyse(
    analysis: Analysis,
    program: Program,
    classifier: Classifier,
    is_certain: Function,
    runs: RunCode,
    stream: StreamCode | None,
) -> ProvenRanges:
    x = [(low, high) for low, high in program.input_limits.T.tolist()]
    result, run = unset(classifier.result.parameter()), unset(runs.record.parameter())
    analysis.run(classifier.predict, x, result)
    result["class_index"] = (-1, len(program.model.classes) - 1)
    analysis.run(is_certain, x, result)
    if program.shortcut:
        analysis.run(program.shortcut.function, x)
        refused = Type.I32.limits[0]  # so that the range of its result holds -1
        analysis.run(program.shortcut.function, [(refused, refused)] * len(x))
    if stream:
        _analyse_stream(analysis, stream, x[: len(program.model.inputs)], deepcopy(result))
    if runs.correct:
        analysis.run(runs.begin, run, [x], Type.U32.limits)
        analysis.run(runs.correct, run, x, list(x))
        x = [(low, high) for low, high in classifier.values.limits.raw[WHOLE].T.tolist()]  # as a row is corrected
    else:
        analysis.run(runs.begin, run)
    analysis.repeat(partial(analysis.run, runs.count, run, x, result), MAX_ROWS + 1)  # no later row is counted
    analysis.run(runs.finish, run)
    return analysis.ranges()


def _analyse_stream(analysis: Analysis, code: StreamCode, sample: list[Span], result: Value) -> None:
    """By induction: a set of states holds the first one, and no sample leads out of it. Counters may be anything."""
    first = unset(code.record.parameter())
    analysis.run(code.begin, first)
    state = {name: Type.U32.limits if isinstance(value, tuple) else deepcopy(value) for name, value in first.items()}
    state["samples"] = [list(sample) for _ in state["samples"]]
    analysis.run(code.take_block, state)
    newest = state["summary"][-code.block_entries :]
    state["summary"] = newest * (len(state["summary"]) // len(newest))
    before = deepcopy(state)
    analysis.run(code.is_certain, state, result)
    analysis.run(code.add, state, sample, result)
    if any(join(value, other[name]) != value for name, value in before.items() for other in (first, state)):
        raise Overflow("in stream_add, the state could leave its range")
