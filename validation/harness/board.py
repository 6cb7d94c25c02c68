"""The test program for real hardware, and reading what it printed. The AVR target runs the same program."""

import re
import zlib
from pathlib import Path

import numpy as np

from plainsvm.errors import InputError
from plainsvm.files import PathLike, check_writable, read_file, real_path
from plainsvm.validation.harness.cases import Cases
from plainsvm.validation.harness.replies import Replies
from plainsvm.validation.harness.runners import PATIENCE
from plainsvm.validation.targets import avr
from plainsvm.validation.targets.compilers import Compiler
from plainsvm.validation.targets.processes import RunFailed

_BLOCK = re.compile(r"plainsvm: begin (\w+) (\w+)((?:(?!plainsvm: begin).)*?)plainsvm: end", re.DOTALL)
_LINE = re.compile(r"plainsvm: =((?: [0-9a-f]{8})+)")


def _identifier(cases: Cases) -> str:
    return f"{zlib.crc32(cases.request):08x}"


def _vectors(cases: Cases) -> str:
    words = np.frombuffer(cases.request, dtype="<u4").tolist()
    return cases.module.render("board/vectors.h", words=words, cases=cases, identifier=_identifier(cases))


def board_paths(folder: PathLike, name: str) -> list[Path]:
    """Of the test program and its vectors. Only what an earlier verification wrote there may be replaced."""
    paths = [Path(folder, f"{name}_board_test.c"), Path(folder, f"{name}_vectors.h")]
    for path in paths:
        check_writable(path)
        content = read_file(real_path(path)) if real_path(path).exists() else b""
        if content and not content.startswith(f"/* {path.name}, written by plainsvm".encode()):
            raise InputError(f"{path} exists and was not written by plainsvm; move it, or choose another folder")
    return paths


def board_texts(cases: Cases) -> tuple[str, str]:
    return cases.module.render("board/test.c", buffer_rows=cases.buffer_rows.max()), _vectors(cases)


def read_output(cases: Cases, log: str) -> list[Replies]:
    """One for each time that the test ran to its end. Whatever else the log holds is skipped."""
    blocks, expected = _BLOCK.findall(log), cases.module.program.model.identifier
    if not blocks:
        raise RunFailed("there is no complete output from `plainsvm: begin` to `plainsvm: end`")
    replies = []
    for model, vectors, lines in blocks:
        if model != expected:
            raise RunFailed(f"the output is that of the model {model}, not of {expected}")
        if vectors != _identifier(cases):
            raise RunFailed("the output is for other test vectors; write the board test again and rerun it")
        words = np.frombuffer(bytes.fromhex("".join(_LINE.findall(lines))), dtype=">u4")
        replies.append(Replies.read(cases, words.astype("<u4").tobytes()))
    return replies


def avr_program(cases: Cases, compiler: Compiler, code: Path) -> Path:
    """Raises InputError if the device cannot hold it."""
    (code.parent / f"{cases.module.name}_vectors.h").write_text(_vectors(cases), encoding="utf-8")
    return avr.link_program(compiler, [code], cases.module.render("avr/board.c", buffer_rows=cases.buffer_rows.max()))


def answer_on_avr(cases: Cases, compiler: Compiler, code: Path) -> Replies:
    """In as many programs as it takes for the cases to fit into the flash."""
    spare = max(
        avr.spare_flash(compiler, avr_program(Cases.without_rows(cases.module, basics=True), compiler, code)), 1
    )
    batch, outputs = 4 * np.cumsum(cases.request_lengths) // spare, []
    for number in np.unique(batch):
        part = cases.take(np.flatnonzero(batch == number))
        log = avr.simulate(compiler, avr_program(part, compiler, code), PATIENCE + 2e-4 * part.operations)
        outputs.append(read_output(part, log)[0].words.tobytes())
    return Replies.read(cases, b"".join(outputs))
