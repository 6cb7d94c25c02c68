"""Whole runs: their counts and verdicts."""

import numpy as np

from plainsvm.dataset import Dataset
from plainsvm.model import Verdict
from plainsvm.prediction import runs
from plainsvm.validation.harness.replies import Replies
from plainsvm.validation.harness.runners import HostProgram
from plainsvm.validation.harness.synthetic_runs import longest_run
from plainsvm.validation.verify.checklist import Checklist
from plainsvm.validation.verify.test_plan import Plan


def check_runs(checklist: Checklist, plan: Plan, replies: Replies, program: HostProgram) -> None:
    checklist.judge("runs", *compare_runs(replies, plan.data))
    if longest := longest_run(checklist.module):
        long, short = map(program.answer, longest)
        if len(short.differences(long)):
            checklist.record("runs", "failed", "a run of exactly MAX_ROWS rows is not aligned as its valid rows are")


def compare_runs(replies: Replies, data: Dataset) -> tuple[str | None, str]:
    """What is wrong with the runs' counts, and what to say if nothing is. No bound is proven for a verdict."""
    model, endings = replies.cases.module.program.model, replies.runs
    least = model.alarm.min_rows if model.alarm else 0
    for run, (rows, ending) in zip(replies.cases.runs, endings, strict=True):
        counted = np.cumsum(run.weights) <= runs.MAX_ROWS + 1
        tally = [run.weights[counted & (rows["class_index"] == k)].sum() for k in range(-1, len(model.classes))]
        total, verdict = int(run.weights[counted].sum()), ending["verdict"]
        if [ending["rows"], ending["rejected"], *ending["counts"]] != [total, *tally]:
            return f"a run of {total:,} rows is miscounted", ""
        if (verdict == Verdict.TOO_MANY_ROWS, verdict == Verdict.TOO_FEW_ROWS) != (
            total > runs.MAX_ROWS,
            total < least,
        ):
            return f"a run of {total:,} rows has the wrong verdict", ""
    detail = f"the counts and the limits on length are right in {len(endings):,} runs"
    if model.alarm and len(data):
        exact = [result.verdict for result in runs.predict_runs(model, data.x, data.runs)[1]]
        same = sum(a == b["verdict"] for a, (_, b) in zip(exact, endings[-len(exact) :], strict=True))
        detail += f"; {same:,} of your {len(exact):,} get the exact model's verdict"
    return None, detail
