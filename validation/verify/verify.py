"""`verify`: shows that generated files, as they lie on disk, do what their model does."""

import hashlib
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from plainsvm.codegen.build import build
from plainsvm.codegen.generate import find_module
from plainsvm.dataset import Dataset
from plainsvm.errors import InputError
from plainsvm.files import PathLike, read_file, write_files
from plainsvm.parallel import Workers, available_threads
from plainsvm.prediction.rows import in_model_order
from plainsvm.progress import notice
from plainsvm.validation.exhaustive.inputs import possible_inputs
from plainsvm.validation.harness.board import board_paths, board_texts
from plainsvm.validation.harness.module import Module
from plainsvm.validation.targets.catalogue import DEFAULT_CHIP, HOST, Target, target_named
from plainsvm.validation.targets.compilers import Compiler, compiler_for, reachable_targets
from plainsvm.validation.verify.checklist import Checklist
from plainsvm.validation.verify.checks import proof
from plainsvm.validation.verify.checks.chips import check_board
from plainsvm.validation.verify.checks.exhaustive import EVERY_INPUT, check_every_input
from plainsvm.validation.verify.pipeline import run_checks
from plainsvm.validation.verify.result import Check, Verification
from plainsvm.version import __version__

MOST_WINDOW_VALUES = 1 << 24
AS_GENERATED = "files as generated"
FURTHER = (
    "seeded faults",
    "branch coverage",
    "comparisons",
    "undefined behaviour",
    "address sanitizer",
    "operations",
    "symbols",
)
"""Checks that may be left out. A verification fails by them, but also passes without them."""


def verify(
    directory: PathLike,
    data: Dataset | ArrayLike | None = None,
    *,
    name: str | None = None,
    targets: Sequence[str] = (),
    cc: str | Sequence[str] | None = None,
    all_rows: bool = False,
    prove: bool | None = False,
    exhaustive: bool = False,
    board_test: PathLike | None = None,
    board_output: PathLike | None = None,
) -> Verification:
    """Compile and run the module in `directory`, on synthetic inputs and on the rows of `data`.

    The host is always among the targets. A failed check does not raise: the result is then false.
    `board_test` is a folder for the test program for real hardware, and `board_output` a file of what that printed.
    `prove` requires Frama-C to rule out undefined behaviour. None tries that where it is installed, and only reports.
    `exhaustive` also runs every possible input against the oracle, and is refused if there are over 2^32.
    """
    manifest = find_module(directory, name)
    compilers = choose_compilers(targets, cc)
    if prove:
        proof.require_frama_c()
    log = None if board_output is None else read_file(board_output).decode(errors="replace").replace("\0", "")
    outputs = [] if board_test is None else board_paths(board_test, manifest.name)
    model = manifest.model(directory)
    rows = _thinned_windows(in_model_order(model, np.zeros((0, model.row_length)) if data is None else data))
    paths = [manifest.name + suffix for suffix in (".h", ".c", ".py", ".model.json")]
    files = {path: read_file(Path(directory, path)) for path in paths}
    if manifest.generator != __version__:
        notice(f"plainsvm {manifest.generator} generated these files, and this is {__version__}; generate them again")
    module = Module(build(model, manifest.arithmetic, manifest.without, manifest.shortcut), manifest.name, files)
    axes = possible_inputs(module.program) if exhaustive else None
    # This thread mostly waits for the others, so it does not count.
    with ExitStack() as folders, Workers(available_threads() + 1) as background:
        checklist = Checklist(module, folders)
        proving = None if prove is False else background.start(proof.check_proof, checklist, bool(prove))
        ran = run_checks(checklist, background, compilers, rows, all_rows)
        proven = proving.result() if proving else None
        swept = check_every_input(checklist, axes) if axes else None
    for_board = None
    if ran:
        plan, replies = ran
        for_board = replies.take(plan.for_board())
        if log is not None:
            check_board(checklist, for_board, log)
    result = _summary(checklist, with_board=log is not None).replace(proof=proven, exhaustive=swept)
    if for_board and result.passed and outputs:
        write_files(dict(zip(outputs, board_texts(for_board.cases), strict=True)))
    return result


def _thinned_windows(rows: Dataset) -> Dataset:
    """Every build gets a copy of each window, which for a short hop is far more than the samples."""
    if not rows.spans:
        return rows
    step = 1 + len(rows) * rows.x.shape[1] // MOST_WINDOW_VALUES
    if step > 1:
        notice(f"the data has {len(rows):,} windows, of which one in {step:,} is run")
    rows = rows.take(np.arange(0, len(rows), step))
    return replace(rows, x=np.asarray(rows.x))


def _essential_checks(checklist: Checklist, with_board: bool) -> list[str]:
    """Those without which no verification passes."""
    program, (on_host, *on_chips) = checklist.module.program, (f"C on {target}" for target in checklist.builds)
    always = ["self test", "header", "C against Python", "scores against the oracle", "classes against the oracle"]
    optional = {"shortcut": program.shortcut, "stream": program.model.window, "runs": program.has_runs}
    present = [name for name, part in optional.items() if part]
    return [AS_GENERATED, on_host, *always, "is_certain", *present, *on_chips, *["board output"] * with_board]


def _summary(checklist: Checklist, with_board: bool) -> Verification:
    module, essential = checklist.module, _essential_checks(checklist, with_board)
    failed = any(check.outcome == "failed" for check in checklist.recorded.values())
    reason = "another check failed" if failed else "the host's object files are not in ELF format"
    if checklist.recorded[AS_GENERATED].outcome == "failed":
        reason = "files that are not as generated are run only in an emulator, against the oracle"
    listed = [
        checklist.recorded.get(name, Check(name=name, outcome="not run", detail=reason))
        for name in (*essential, *FURTHER, *filter(checklist.recorded.get, (proof.NAME, EVERY_INPUT)))
    ]
    return Verification(
        name=module.name,
        arithmetic=module.program.arithmetic.name,
        model=module.program.model.identifier,
        sha256={path: hashlib.sha256(content).hexdigest() for path, content in module.files.items()},
        passed=not failed and all(check.outcome != "not run" for check in listed[: len(essential)]),
        checks=tuple(listed),
        inputs=checklist.inputs,
        builds=tuple(checklist.builds.values()),
        fidelity=checklist.fidelity,
        faults=checklist.faults,
        coverage=checklist.coverage,
        operations=checklist.operations,
    )


def choose_compilers(names: Sequence[str], cc: Sequence[str] | None) -> list[Compiler]:
    """The host's first. Each command serves the named targets that it can, or else the one that it is made for."""
    commands = [cc] if isinstance(cc, str) else list(cc or ())
    named = [target_named(name) for name in ([names] if isinstance(names, str) else names)]
    served: dict[Target, str] = {}
    # A compiler for one target comes before one for many, such as clang.
    for command in sorted(commands, key=lambda command: len(reachable_targets(command))):
        reached = reachable_targets(command)
        free = [target for target in named or reached[:1] if target in reached and target not in served]
        if not free:
            taken = any(target in reached for target in served)
            reason = (
                "is a second compiler for its target"
                if taken
                else f"does not compile for {' or '.join(t.name for t in named)}"
            )
            raise InputError(f"`{command}` {reason}")
        served |= dict.fromkeys(free, command)
    wanted = named or [target for target in served if target != HOST] or [DEFAULT_CHIP]
    return [compiler_for(target, served.get(target)) for target in dict.fromkeys([HOST, *wanted])]
