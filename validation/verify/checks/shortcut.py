"""`classify` against `predict`. The harness calls both for each row, in every build."""

from itertools import product

import numpy as np

from plainsvm.codegen.program import Program, Shortcut
from plainsvm.text import counted
from plainsvm.validation.harness.cases import Cases
from plainsvm.validation.harness.module import Encoded
from plainsvm.validation.harness.replies import Replies
from plainsvm.validation.harness.runners import HostProgram
from plainsvm.validation.verify.checklist import Checklist

OPERATIONS = 2e9
"""A few seconds. Beyond it, some cells are drawn at random."""
MOST_ROWS = 1 << 20


def check_shortcut(checklist: Checklist, replies: Replies, host: HostProgram) -> None:
    module = checklist.module
    if not (shortcut := module.program.shortcut):
        return
    rows, n_cells = _rows_of_cells(module.program, shortcut, min(int(OPERATIONS / module.operations), MOST_ROWS))
    x = np.concatenate([replies.cases.rows, rows])
    answers = np.concatenate([replies.rows, host.answer(Cases(module, rows)).rows])
    wrong, fault = np.flatnonzero(answers["classified"] != answers["class_index"]), None
    if len(wrong):
        first = answers[wrong[0]]
        fault = (
            f"{len(wrong):,} of {len(x):,} inputs differ, such as {x[wrong[0]].tolist()}: classify gives "
            f"{first['classified']}, and predict {first['class_index']}"
        )
    cells = f"{n_cells:,} of {counted(shortcut.grid.n_cells, 'cell')}"
    checklist.judge("shortcut", fault, f"predict's class for {len(x):,} inputs, with the corners and edges of {cells}")


def _rows_of_cells(program: Program, shortcut: Shortcut, most_rows: int) -> tuple[Encoded, int]:
    """Of each cell: the corners, the middles of its edges and faces, and a point at random. Also how many cells."""
    grid, rng, kind = shortcut.grid, np.random.default_rng(6), program.arithmetic.real.dtype
    shares = np.array(list(product((0, 0.5, 1), repeat=len(grid.shape))))
    boxes = rng.permutation(grid.boxes())[: max(most_rows // (2 * len(shares) + 1), 1)]
    # In floating point a box reaches a little into the neighbours, so its corners are also tried from within.
    inset = 1.0 if grid.is_whole else 2 * grid.blur
    low, high = boxes[:, :1], boxes[:, 1:]
    points = [low + shares * (high - low), low + inset + shares * (high - low - 2 * inset), rng.uniform(low, high)]
    return np.concatenate(points, axis=1).reshape(-1, len(grid.shape)).astype(kind), len(boxes)
