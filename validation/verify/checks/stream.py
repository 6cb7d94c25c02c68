"""The stream against `predict`. The harness compares them, on each window and in every build."""

import numpy as np

from plainsvm.text import counted
from plainsvm.validation.harness.replies import Replies
from plainsvm.validation.verify.checklist import Checklist

FAULTS = {
    1: "a result comes with the wrong sample",
    2: "a window with an invalid sample gets another status",
    3: "the result is not that of predict",
    4: "stream_is_certain differs from is_certain",
    5: "stream_begin leaves a part of the state as it was",
}
"""By the number that the harness gives."""


def check_stream(checklist: Checklist, replies: Replies) -> None:
    if not checklist.module.program.model.window:
        return
    found, fault = replies.rows["stream"], None
    if found.any():
        fault = f"{FAULTS[int(found[found != 0][0])]}, for {np.count_nonzero(found):,} of {len(found):,} windows"
    same = f"the bits of predict for {counted(len(found), 'window')}, also after earlier and invalid samples"
    checklist.judge("stream", fault, same)
