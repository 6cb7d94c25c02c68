"""The self test and the class names."""

from plainsvm.model import Status
from plainsvm.validation.harness.replies import Replies
from plainsvm.validation.verify.checklist import Checklist


def check_self_test(checklist: Checklist, replies: Replies) -> None:
    expected = checklist.module.basics_reply
    fault = f"{checklist.module.name}_self_test fails" if replies.basics[0] != Status.OK else None
    fault = fault or (None if (replies.basics == expected).all() else "a class name is not the model's")
    checklist.judge("self test", fault, "the tables, the known answers and the class names are right")
