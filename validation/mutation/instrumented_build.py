"""The instrumented build: it tells which branches each case took, and runs with any one mutant."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from plainsvm.model import Ints
from plainsvm.validation.harness.cases import Cases
from plainsvm.validation.harness.module import Module
from plainsvm.validation.harness.replies import Replies
from plainsvm.validation.harness.runners import compile_text, link_on_host, time_limit
from plainsvm.validation.harness.syntax import Syntax
from plainsvm.validation.mutation.instrumentation import Instrumented, instrument
from plainsvm.validation.targets.catalogue import HOST
from plainsvm.validation.targets.compilers import compiler_for
from plainsvm.validation.targets.processes import RunFailed, complaint, execute

FALSE, TRUE, EQUAL = range(3)
TRAPS = ("-fsanitize=undefined", "-fsanitize-trap=undefined", "-ftrap-function=stream_trap", "-fstrict-flex-arrays=3")
"""Undefined behaviour stops the program, which takes no runtime library. The last flag covers a struct's last array."""
OPTIMISATION = "-O1"
UNLIMITED = 1 << 62


@dataclass(frozen=True, eq=False)
class Trace:
    replies: Replies
    counts: NDArray[np.uint32]
    """(cases, conditions, 3): how often each condition was FALSE, was TRUE, and had EQUAL operands."""
    calls: NDArray[np.bool_]
    """(cases, functions): whether each was called."""

    @property
    def cases(self) -> Cases:
        return self.replies.cases

    def take(self, chosen: Ints) -> "Trace":
        return Trace(self.replies.take(chosen), self.counts[chosen], self.calls[chosen])

    @property
    def fuel(self) -> int:
        """A mutated build that tests more conditions than this on the same cases is taken to loop for ever."""
        tested = int(self.counts[:, :, :EQUAL].sum(dtype=np.int64))
        return 10_000 + 2 * tested + 2 * min(tested, 10_000_000)


def joined(traces: Sequence[Trace]) -> Trace:
    """Of traces that follow each other in the order of `Cases`."""
    parts = [trace.cases for trace in traces]
    rows, runs = np.concatenate([part.rows for part in parts]), tuple(run for part in parts for run in part.runs)
    words, counts, calls = map(
        np.concatenate, zip(*((t.replies.words, t.counts, t.calls) for t in traces), strict=True)
    )
    return Trace(Replies(Cases(parts[0].module, rows, runs, parts[0].basics), words), counts, calls)


@dataclass(frozen=True)
class InstrumentedBuild:
    module: Module
    code: Instrumented
    path: Path

    @classmethod
    def build(cls, module: Module, syntax: Syntax, folder: Path) -> "InstrumentedBuild":
        code, compiler = instrument(syntax), compiler_for(HOST)
        text = module.render("instrumented.c", code=code) + module.large_tables.reader(folder)
        flags = (OPTIMISATION, "-ffp-contract=off", "-ftrivial-auto-var-init=pattern", *TRAPS)
        path = link_on_host(module, compiler, [compile_text(compiler, folder, "instrumented.c", text, flags)])
        return cls(module, code, path)

    def trace(self, cases: Cases, fuel: int = UNLIMITED, mutant: int = 0, flip: Sequence[int] = ()) -> Trace:
        """`flip` is a table and one of its bits."""
        arguments = map(str, (fuel, mutant, *flip))
        finished = execute([self.path, *arguments], time_limit(cases, 1e-8), cases.request)
        if finished.returncode:
            finished.stderr = b""  # it holds counts, not words
            raise RunFailed(complaint(finished))
        note = np.dtype(
            [("counts", "u4", (len(self.code.conditions), 3)), ("calls", "u4", (len(self.code.functions),))]
        )
        if len(finished.stderr) != len(cases) * note.itemsize:
            raise RunFailed("it stopped before it had answered every case")
        notes = np.frombuffer(finished.stderr, dtype=note)
        return Trace(Replies.read(cases, finished.stdout), notes["counts"], notes["calls"] > 0)
