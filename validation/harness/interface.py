"""Running C that this release did not generate: only in the emulator, and only through its documented interface.

Nothing here knows a Program. What it needs of the code it reads from the header, so it serves the code of any release.
"""

import re
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from itertools import islice, pairwise, takewhile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainsvm.codegen.counts import NO_INPUT, Counts
from plainsvm.dataset import Dataset
from plainsvm.model import Floats, Ints, Model, Status, Verdict
from plainsvm.parallel import Workers
from plainsvm.prediction.alarm import Finding
from plainsvm.prediction.reasons import REASONS
from plainsvm.prediction.rows import Prediction
from plainsvm.prediction.runs import RunResult, split_runs
from plainsvm.templates import render
from plainsvm.validation.harness.runners import compile_text, instruction_limit
from plainsvm.validation.harness.syntax import c_tokens
from plainsvm.validation.targets.catalogue import DEFAULT_CHIP
from plainsvm.validation.targets.compilers import compiler_for
from plainsvm.validation.targets.emulator import Emulator
from plainsvm.validation.targets.images import read_image
from plainsvm.validation.targets.processes import BuildFailed, RunFailed

BLOCK_ROWS = 4_096
DESCRIPTION_ANSWERS = 1 << 18
PROBABILITY_BITS_OF_FIXED = 16
WINDOW_OPERATIONS = 200
"""More than the features of a window take for each of its values."""

_STANDARD_HEADER = re.compile(r"#\s*include\s*<(stddef|stdint|stdbool|float|limits)\.h>")
_READS_FILES = re.compile(r"#\s*include.*|include(_next)?|import|embed|__has_\w+|_*asm_*|_Pragma|dependency|##")


class Task(IntEnum):
    DESCRIBE = 0
    CLASSIFY = 1
    COUNT = 2
    COUNT_WITH_ROWS = 3
    STREAM = 4


def refuse_other_files(sources: Mapping[str, bytes]) -> None:
    """The compiler runs on this machine, so the C must not make it read any file but these and standard headers."""
    for path, content in sources.items():
        tokens = c_tokens(content)
        if tokens is None or re.search(r"\?\?=|% :", " ".join(t for t in tokens if t[-1] != '"').replace("? ", "?")):
            raise BuildFailed(f"{path} has characters that compilers read differently, and is not compiled")
        for token, following in pairwise([*tokens, ""]):
            is_own = token == "include" and following.strip('"') in sources
            if token == "\\" or (_READS_FILES.fullmatch(token) and not (is_own or _STANDARD_HEADER.fullmatch(token))):
                raise BuildFailed(f"{path} has `{token:.60}`, which could read other files, and is not compiled")


@dataclass(frozen=True, eq=False)
class Rows:
    """What the code gives for single rows, in the model's units."""

    status: Ints
    class_index: Ints
    certain: NDArray[np.bool_]
    shortcut_class: Ints
    """What NAME_classify gives. Code without it repeats the class."""
    scores: Floats
    probabilities: Floats


@dataclass(frozen=True, eq=False)
class Counted:
    """What the code gives for a run."""

    status: Ints
    class_index: Ints
    corrected: Floats
    """The rows as the classifier got them, if they were asked for."""
    verdict: Verdict
    rejected: int
    counts: Ints


class StoredCode:
    """NAME.h and NAME.c in `folder`, which claim to compute `model`."""

    def __init__(self, folder: Path, name: str, model: Model) -> None:
        self.folder, self.name, self.model = folder, name, model
        sources = {path: (folder / path).read_bytes() for path in (f"{name}.h", f"{name}.c")}
        refuse_other_files(sources)
        header, prefix = sources[f"{name}.h"].decode(errors="replace"), f"{name.upper()}_"
        starts = dict(re.findall(rf"^#define ({prefix}\w+) [\s\\]*([-({{\d])", header, re.MULTILINE))
        macros = [*starts, *re.findall(rf"^ +({prefix}\w+) = ", header, re.MULTILINE)]
        self.functions = set(re.findall(rf"^\w+ {name}_(\w+)\(", header, re.MULTILINE))
        """Those that the header declares, without the prefix."""
        self.classifier = f"{name}_predict{'_corrected' if model.alignment else ''}"
        harness = render(
            "harness/interface.c.j2",
            name=name,
            NAME=name.upper(),
            model=model,
            width=model.row_length,
            n_classes=len(model.classes),
            classifier=self.classifier.removeprefix(f"{name}_"),
            functions=self.functions,
            macros=macros,
            lists=[macro for macro, start in starts.items() if start == "{"],
            Task=Task,
        )
        self.compiler = compiler_for(DEFAULT_CHIP)
        self.object = self.compiler.compile(folder / f"{name}.c")
        objects = [self.object, compile_text(self.compiler, folder, "plainsvm-interface.c", harness)]
        self.image = read_image(self.compiler.link(objects, "interface_entry"))
        self.operations = 1_000 + self.image.flash + WINDOW_OPERATIONS * model.row_length * bool(model.window)
        """More than a row takes, since that reads no table twice."""

        answers = iter(self._ask(Task.DESCRIBE, np.zeros((0, 0)), DESCRIPTION_ANSWERS).tolist())
        self.self_test_passes = bool(next(answers))
        self.stated = {macro.removeprefix(prefix): list(islice(answers, int(next(answers)))) for macro in macros}
        """The header's numbers by name, in its order, as the compiler reads them."""
        size, self.fixed = int(next(answers)), bool(next(answers))
        self.input_type = np.dtype(f"<{'i' if self.fixed else 'f'}{size}")
        texts = (bytes(map(int, takewhile(bool, answers))) for _ in range(1 + len(model.classes)))
        self.identifier, *self.class_names = (text.decode(errors="replace") for text in texts)

    def number(self, macro: str, otherwise: float | None = None) -> float:
        if macro not in self.stated and otherwise is None:
            raise RunFailed(f"the header does not state {macro}")
        return float(self.stated.get(macro, [otherwise or 0.0])[0])

    @property
    def steps(self) -> Floats:
        """What one count of each value of a row is worth."""
        bits = self.stated.get("INPUT_FRACTION_BITS", [0.0] * len(self.model.inputs))
        return np.resize(self.stated.get("INPUT_STEPS") or np.exp2(-np.array(bits)), self.model.row_length)

    @property
    def _counts(self) -> Counts | None:
        """The rules for measurements that came with the steps. The code of 0.1.0 has none, and all were rounded."""
        return Counts.of(self.model) if "INPUT_STEPS" in self.stated else None

    @property
    def limits(self) -> NDArray[Any]:
        """The least and the greatest of each value that the code must accept."""
        return self._counts.limits(self.model.ranges) if self._counts else self.nearest_input(self.model.ranges)

    def encode(self, x: Floats) -> NDArray[Any]:
        """A user's measurements, as the release gave them to its code."""
        if self._counts:
            return self._counts.encode(x)
        encoded = self.nearest_input(x)
        if self.model.is_one_class:  # a value beyond the range must not be rounded into it
            ends = np.concatenate([self.model.ranges, self.limits])
            encoded[np.isfinite(x) & ((x < ends.min(axis=0)) | (x > ends.max(axis=0)))] = np.finfo(encoded.dtype).max
        return encoded

    def nearest_input(self, x: Floats) -> NDArray[Any]:
        """For synthetic rows. What the input type cannot hold becomes a value that is refused."""
        with np.errstate(over="ignore", invalid="ignore"):
            if not self.fixed:
                largest = np.finfo(self.input_type).max if self.model.is_one_class else np.inf
                return np.where(np.isfinite(x), x.clip(-largest, largest), x).astype(self.input_type)
            limits = np.iinfo(self.input_type)
            counts = np.rint(np.nan_to_num(x / self.steps, nan=-np.inf))
            if self.model.is_one_class:  # the least count stands for no measurement
                counts = np.where(np.isfinite(x), np.maximum(counts, limits.min + 1), limits.min)
            return np.clip(counts, limits.min, limits.max).astype(self.input_type)

    def decode(self, encoded: NDArray[Any]) -> Floats:
        x = encoded.astype(np.float64) * self.steps
        if self.fixed and self.model.is_one_class:
            x[encoded == NO_INPUT] = np.nan
        return x

    def classify(self, encoded: NDArray[Any]) -> Rows:
        model = self.model
        width = 4 + model.n_scores + len(model.classes) * bool(model.head.probabilities)
        blocks = np.split(encoded, range(BLOCK_ROWS, len(encoded), BLOCK_ROWS))
        with Workers() as workers:
            parts = workers.map(lambda block: self._ask(Task.CLASSIFY, block, width * len(block)), blocks)
        head, scores, shares = np.split(np.concatenate(parts).reshape(-1, width), [4, 4 + model.n_scores], axis=1)
        return Rows(
            self._statuses(head[:, 0]),
            head[:, 1].astype(np.int64),
            head[:, 2] != 0,
            head[:, 3].astype(np.int64),
            scores * 2 ** -self.number("SCORE_FRACTION_BITS", 0),
            shares * 2.0 ** -(PROBABILITY_BITS_OF_FIXED * self.fixed),
        )

    def stream_faults(self, encoded: NDArray[Any]) -> int:
        """With these windows as one stream: the samples for which stream_add does not give what predict does."""
        assert self.model.window
        windows_a_row = 1 + self.model.window.length // self.model.window.hop
        return int(self._ask(Task.STREAM, encoded, 1, 3 * windows_a_row)[0])

    def count(self, encoded: NDArray[Any], with_rows: bool = False) -> Counted:
        """Code without the run functions leaves the counting to its caller."""
        if "run_add" not in self.functions:
            found = self.classify(encoded)
            totals = np.bincount(found.class_index + 1, minlength=len(self.model.classes) + 1)
            return Counted(found.status, found.class_index, encoded, Verdict.NO_VERDICT, totals[0], totals[1:])
        width, n_last = 2 + encoded.shape[1] * with_rows, 2 + len(self.model.classes)
        answers = self._ask(Task.COUNT_WITH_ROWS if with_rows else Task.COUNT, encoded, width * len(encoded) + n_last)
        rows, last = answers[:-n_last].reshape(-1, width), answers[-n_last:].astype(np.int64)
        verdict = next((v for v in Verdict if self.stated.get(v.name) == [last[0]]), None)
        if verdict is None:
            raise RunFailed(f"a run got the verdict {last[0]}, which the header does not name")
        return Counted(self._statuses(rows[:, 0]), rows[:, 1].astype(np.int64), rows[:, 2:], verdict, last[1], last[2:])

    def predict_runs(self, data: Dataset) -> tuple[Prediction, list[RunResult]]:
        """As `plainsvm.predict_runs`, without the scores."""
        encoded, groups = self.encode(data.x), split_runs(data.runs, len(data))
        with Workers() as workers:
            runs = workers.map(lambda rows: self.count(encoded[rows]), list(groups.values()))
        status, class_index, results = np.zeros(len(data), np.int64), np.zeros(len(data), np.int64), []
        for (name, rows), run in zip(groups.items(), runs, strict=True):
            status[rows], class_index[rows] = run.status, run.class_index
            results.append(RunResult(name, rows, run.counts, run.rejected, Finding(run.verdict), REASONS[run.verdict]))
        return Prediction(self.model.classes, status, class_index, np.zeros((len(data), 0))), results

    def run_board_test(self, source: str, most_characters: int) -> str:
        """What that test program in the folder prints."""
        entry = render("harness/board/entry.c.j2", name=self.name)
        objects = [self.object, self.compiler.compile(self.folder / source)]
        objects.append(compile_text(self.compiler, self.folder, "plainsvm-board.c", entry))
        emulator = Emulator(DEFAULT_CHIP, read_image(self.compiler.link(objects, "board_entry")), 0, most_characters)
        call = emulator.call("board_entry", b"", most_characters, instruction_limit(1_000 * self.operations))
        return call.output[: call.returned].decode(errors="replace")

    def _statuses(self, numbers: Floats) -> Ints:
        """By their names, which last where their numbers may not."""
        found = np.full(len(numbers), -1)
        for status in Status:
            found[numbers == self.number(status.name, -1)] = status
        if (found < 0).any():
            raise RunFailed(f"a row got the status {numbers[found < 0][0]:g}, which the header does not name")
        return found

    def _ask(self, task: Task, encoded: NDArray[Any], n_answers: int, predictions_a_row: int = 2) -> Floats:
        request = struct.pack("<II", task, len(encoded)) + encoded.tobytes()
        emulator = Emulator(DEFAULT_CHIP, self.image, len(request), 8 * n_answers)
        limit = instruction_limit(self.operations * (predictions_a_row * len(encoded) + 20))
        call = emulator.call("interface_entry", request, 8 * n_answers, limit)
        if task != Task.DESCRIBE and call.returned != n_answers:
            raise RunFailed("it did not answer for every row")
        return np.frombuffer(call.output, "<f8")
