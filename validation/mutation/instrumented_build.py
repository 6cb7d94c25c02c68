"""The instrumented build: it tells which branches each case took, and runs with any one mutant."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainsvm.codegen.ir.nodes import Function
from plainsvm.model import Ints
from plainsvm.validation.harness.cases import Cases
from plainsvm.validation.harness.module import Module
from plainsvm.validation.harness.replies import Replies
from plainsvm.validation.harness.runners import PATIENCE, compile_text, link_on_host, time_limit
from plainsvm.validation.harness.syntax import Syntax
from plainsvm.validation.mutation.instrumentation import Instrumented, instrument
from plainsvm.validation.mutation.unit_calls import Calls, DirectCall, call_layout, callable_directly, returned_type
from plainsvm.validation.targets.catalogue import HOST
from plainsvm.validation.targets.compilers import compiler_for
from plainsvm.validation.targets.processes import RunFailed, complaint, execute

FALSE, TRUE, EQUAL = range(3)
TRAPS = ("-fsanitize=undefined", "-fsanitize-trap=undefined", "-ftrap-function=stream_trap", "-fstrict-flex-arrays=3")
"""Undefined behaviour stops the program, which takes no runtime library. The last flag covers a struct's last array."""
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
        return _fuel(self.counts)


def _fuel(counts: NDArray[np.uint32]) -> int:
    """A mutated build that tests more conditions than this on the same cases is taken to loop for ever."""
    return 10_000 + 4 * int(counts[:, :, :EQUAL].sum(dtype=np.int64))


def joined(traces: Sequence[Trace]) -> Trace:
    """Of traces that follow each other in the order of `Cases`."""
    parts = [trace.cases for trace in traces]
    rows, runs = np.concatenate([part.rows for part in parts]), tuple(run for part in parts for run in part.runs)
    words, counts, calls = map(
        np.concatenate, zip(*((t.replies.words, t.counts, t.calls) for t in traces), strict=True)
    )
    return Trace(Replies(Cases(parts[0].module, rows, runs, parts[0].basics), words), counts, calls)


@dataclass(frozen=True, eq=False)
class CallTrace:
    """Direct calls of one function."""

    function: Function
    before: Calls
    after: Calls
    counts: NDArray[np.uint32]

    @classmethod
    def joined(cls, traces: Sequence["CallTrace"]) -> "CallTrace":
        function = traces[0].function
        before, after = (
            _calls(function, b"".join(getattr(trace, side).tobytes() for trace in traces))
            for side in ("before", "after")
        )
        return cls(function, before, after, np.concatenate([trace.counts for trace in traces]))

    def __len__(self) -> int:
        return len(self.before)

    def __getitem__(self, index: int) -> DirectCall:
        return DirectCall(self.function, self.before[index], self.after[index])

    def take(self, chosen: Ints) -> "CallTrace":
        return CallTrace(self.function, self.before.take(chosen), self.after.take(chosen), self.counts[chosen])

    @property
    def ended(self) -> NDArray[np.bool_]:
        return np.asarray(self.after["stopped"] == 0)

    @property
    def fuel(self) -> int:
        return _fuel(self.counts)

    def differences(self, other: "CallTrace") -> Ints:
        mine, theirs = (_words(trace.after) for trace in (self, other))
        return np.flatnonzero((mine != theirs).any(axis=1))


def _calls(function: Function, content: bytes) -> Calls:
    return np.frombuffer(bytearray(content), call_layout(function))


def _words(calls: Calls) -> NDArray[np.uint32]:
    return calls.view(np.uint32).reshape(len(calls), calls.itemsize // 4)


@dataclass(frozen=True)
class InstrumentedBuild:
    module: Module
    code: Instrumented
    path: Path
    functions: dict[int, Function]
    """Those that can be called directly, by their number in the code."""

    @classmethod
    def build(cls, module: Module, syntax: Syntax, folder: Path) -> "InstrumentedBuild":
        code, compiler = instrument(syntax), compiler_for(HOST)
        named = {f"{module.name}_{f.name}": f for f in module.program.functions if callable_directly(f)}
        functions = {number: named[name] for number, name in enumerate(code.functions) if name in named}
        text = module.render("probed.c", code=code, functions=functions, returned_type=returned_type)
        flags = ("-O1", "-ffp-contract=off", "-ftrivial-auto-var-init=pattern", *TRAPS)
        path = link_on_host(module, compiler, [compile_text(compiler, folder, "probed.c", text, flags)])
        return cls(module, code, path, functions)

    def trace(self, cases: Cases, fuel: int = UNLIMITED, mutant: int = 0, flip: Sequence[int] = ()) -> Trace:
        """`flip` is a table and one of its bits."""
        task = ("flip", *flip) if flip else ("serve",)
        replies, noted = self._run((fuel, mutant, *task), cases.request, time_limit(cases, 1e-8))
        notes = self._notes(noted, len(cases))
        return Trace(Replies.read(cases, replies), notes["counts"], notes["calls"] > 0)

    def capture(self, function: Function, cases: Cases) -> Calls:
        """Some of the calls that the cases make of it."""
        task = (UNLIMITED, 0, "note", self._number(function))
        return _calls(function, self._run(task, cases.request, time_limit(cases, 1e-8))[1])

    def call(self, function: Function, calls: Calls, fuel: int = UNLIMITED, mutant: int = 0) -> CallTrace:
        after, noted = self._run((fuel, mutant, "call", self._number(function)), _counted(_words(calls)))
        return CallTrace(function, calls, _calls(function, after), self._notes(noted, len(calls))["counts"])

    def bisect(self, function: Function, aims: Ints, one: Calls, other: Calls) -> Calls:
        """Two neighbouring calls for each aim: a condition, and the offset, width and kind of the number to move."""
        request = _counted(np.column_stack([aims, _words(other), _words(one)]))
        return _calls(function, self._run((UNLIMITED, 0, "bisect", self._number(function)), request)[0])

    def _number(self, function: Function) -> int:
        return self.code.functions.index(f"{self.module.name}_{function.name}")

    def _run(self, arguments: Sequence[object], request: bytes, seconds: float = 6 * PATIENCE) -> tuple[bytes, bytes]:
        finished = execute([self.path, *map(str, arguments)], seconds, request)
        if finished.returncode:
            finished.stderr = b""  # it holds counts, not words
            raise RunFailed(complaint(finished))
        return finished.stdout, finished.stderr

    def _notes(self, noted: bytes, count: int) -> NDArray[np.void]:
        note = np.dtype(
            [("counts", "u4", (len(self.code.conditions), 3)), ("calls", "u4", (len(self.code.functions),))]
        )
        if len(noted) != count * note.itemsize:
            raise RunFailed("it stopped before it had answered every case")
        return np.frombuffer(noted, dtype=note)


def _counted(words: NDArray[Any]) -> bytes:
    return np.uint32(len(words)).tobytes() + words.astype(np.uint32).tobytes()
