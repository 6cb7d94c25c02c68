"""The self test, the class names, and the range test of a model with many features."""

from plainsvm.model import Status
from plainsvm.validation.harness.cases import Cases
from plainsvm.validation.harness.replies import Replies
from plainsvm.validation.harness.runners import HostProgram
from plainsvm.validation.synthetic.inputs import other_rows_out_of_range
from plainsvm.validation.verify.checklist import Checklist
from plainsvm.validation.verify.checks.fidelity import judge_loud


def check_self_test(checklist: Checklist, replies: Replies) -> None:
    expected = checklist.module.basics_reply
    fault = f"{checklist.module.name}_self_test fails" if replies.basics[0] != Status.OK else None
    fault = fault or (None if (replies.basics == expected).all() else "a class name is not the model's")
    checklist.judge("self test", fault, "the tables, the known answers and the class names are right")


def check_other_ranges(checklist: Checklist, program: HostProgram) -> None:
    """For the features whose ends are not among the synthetic inputs."""
    for rows in other_rows_out_of_range(checklist.module.program):
        replies = program.answer(Cases(checklist.module, rows)).rows
        accepted = replies["status"] != Status.INVALID_INPUT
        if checklist.module.program.model.is_one_class:
            judged = judge_loud(checklist.module.program, replies)
            accepted = judged["bad_label"] | (judged["share"] > 1)
        if accepted.any():
            checklist.record("classes against the oracle", "failed", "a value just beyond its range is accepted")
