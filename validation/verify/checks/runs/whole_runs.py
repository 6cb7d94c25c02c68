"""Whole runs against the oracle.

A row on a tie may get either class, which moves the counts and the risk. So each stage is compared on what the code's
stage before it gave: the correction, the corrected rows, their scores and classes, the counts, and the alarm. Then the
user's runs are compared from end to end.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from plainsvm.dataset import Dataset
from plainsvm.model import Status
from plainsvm.parallel import Workers
from plainsvm.prediction.runs import split_runs
from plainsvm.text import counted, percent
from plainsvm.validation import oracle
from plainsvm.validation.harness.cases import Cases, Run
from plainsvm.validation.harness.decoding import classified_rows
from plainsvm.validation.harness.module import Module
from plainsvm.validation.harness.replies import Replies
from plainsvm.validation.harness.runners import HostProgram
from plainsvm.validation.synthetic.varied_runs import longest_run
from plainsvm.validation.verify.checklist import Checklist
from plainsvm.validation.verify.checks.fidelity import compare_with_oracle
from plainsvm.validation.verify.checks.runs.stages import alignment_fault, count_fault
from plainsvm.validation.verify.checks.runs.verdict import alarm_fault
from plainsvm.validation.verify.test_plan import Plan

Answered = tuple[Run, NDArray[np.void], np.void]
"""A run, the replies to its rows, and its ending."""

RELABELLED_SHARE, RELABELLED_ROWS = 0.01, 2
"""No bound is proven through an alignment. This share of the user's rows, and so many more, may get another class."""


def check_runs(checklist: Checklist, plan: Plan, replies: Replies, program: HostProgram) -> None:
    """Every run that the search tried is compared, and not only those that the other builds get."""
    module, model = checklist.module, checklist.module.program.model
    synthetic = _answered(program.answer(Cases.without_rows(module, plan.searched_runs)))
    given = _answered(replies.take(plan.given_runs))
    fault = _stage_fault(module, synthetic + given) or _longest_run_fault(module, program)
    stages = "the correction, " * bool(model.alignment) + "the classes, the counts" + ", the risk" * bool(model.alarm)
    detail = f"{stages} and the verdict are the oracle's in {counted(len(synthetic + given), 'run')}"
    if given and not fault:
        relabelled, same_verdict = _compare_end_to_end(module, plan.data, given)
        differing = f"{relabelled:,} of your {counted(len(plan.data), 'row')} get another class than the exact model's"
        detail += f"; from end to end, {differing}"
        detail += f", and its verdict is given to {same_verdict:,} of {counted(len(given), 'run')}" * bool(model.alarm)
        if model.alignment and relabelled > RELABELLED_SHARE * len(plan.data) + RELABELLED_ROWS:
            fault = f"after alignment {differing}, which is over {percent(RELABELLED_SHARE, 0)}"
    checklist.judge("runs", fault, detail)


def _answered(replies: Replies) -> list[Answered]:
    return [(run, *answers) for run, answers in zip(replies.cases.runs, replies.runs, strict=True)]


def _stage_fault(module: Module, runs: list[Answered]) -> str | None:
    """Of the earliest stage that has one."""
    program = module.program

    def first(stage: Callable[..., str | None]) -> str | None:
        faults = [(run, fault) for run, *answers in runs if (fault := stage(program, run, *answers))]
        if not faults:
            return None
        run, fault = faults[0]
        return f"{len(faults):,} of {len(runs):,} differ; in one of {counted(int(run.weights.sum()), 'row')}, {fault}"

    return first(alignment_fault) or _row_fault(module, runs) or first(count_fault) or first(alarm_fault)


def _row_fault(module: Module, runs: list[Answered]) -> str | None:
    if not runs:
        return None
    replies = np.concatenate([rows for _, rows, _ in runs])
    x = np.concatenate([classified_rows(module.program, run, rows) for run, rows, _ in runs])
    if aligns := bool(module.program.model.alignment):
        corrected = ~np.isin(replies["status"], (Status.INVALID_INPUT, Status.NOT_ALIGNED))
        replies, x = replies[corrected], x[corrected]
    if not len(x):
        return None
    if aligns:  # corrected rows lie between counts
        model = module.program.model
        inputs = tuple(given.replace(whole=False, step=None) for given in model.inputs)
        module = replace(module, program=replace(module.program, model=model.replace(inputs=inputs)))
    found = compare_with_oracle(module, x, replies, len(x))
    return (fault := found.score_fault or found.label_fault) and f"within runs, {fault}"


def _longest_run_fault(module: Module, program: HostProgram) -> str | None:
    if longest := longest_run(module):
        long, short = map(program.answer, longest)
        if len(short.differences(long)):
            return "a run of exactly MAX_ROWS rows is not aligned as its valid rows are"
    return None


def _compare_end_to_end(module: Module, data: Dataset, given: list[Answered]) -> tuple[int, int]:
    """How many rows get another class than the oracle's, and how many runs get its verdict."""
    groups = list(split_runs(data.runs, len(data)).values())
    with Workers() as workers:
        exact = workers.map(lambda rows: oracle.answer_run(module.program.model, data.x[rows]), groups)
    relabelled = same_verdict = 0
    for (_, rows, ending), (class_index, verdict) in zip(given, exact, strict=True):
        relabelled += int((rows["class_index"] != class_index).sum())
        same_verdict += int(ending["verdict"] == verdict)
    return relabelled, same_verdict
