"""Running compilers and test programs, so that whatever goes wrong in them becomes a message."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from plainsvm.errors import CheckFailed, InputError

Files = Mapping[str, str | bytes]
"""The contents of source files by their names."""
CRASH_STATUS = 128
"""A test program that gets a signal ends with this status plus the signal's number, as a shell reports it."""


class BuildFailed(CheckFailed):
    """The compiler or the linker refused the code."""


class RunFailed(CheckFailed):
    """The code crashed, did not end, or did not answer as it must."""


@contextmanager
def workspace(files: Files) -> Iterator[Path]:
    """A temporary folder that holds these files."""
    with tempfile.TemporaryDirectory(prefix="plainsvm-", ignore_cleanup_errors=True) as name:
        for relative, content in files.items():
            path = Path(name, relative)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        yield Path(name)


def execute(
    command: Sequence[str | Path], seconds: float, given: bytes = b"", environment: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    """Run to the end, whatever the exit status."""
    variables = {**os.environ, **environment} if environment else None
    try:
        return subprocess.run(command, input=given, capture_output=True, timeout=seconds, env=variables)
    except subprocess.TimeoutExpired:
        raise RunFailed(f"it did not end within {seconds:.0f} s") from None
    except OSError as error:
        raise InputError(f"cannot run {command[0]}: {error.strerror}") from error


def complaint(finished: subprocess.CompletedProcess[bytes], folder: Path | None = None) -> str:
    """Why a process failed, in one line: its first error message, or else its last words or how it ended."""
    text = finished.stderr.decode(errors="replace")
    lines = [line.strip() for line in (text.replace(f"{folder}{os.sep}", "") if folder else text).splitlines()]
    marks = ("error", "undefined reference", "will not fit", "overflowed", "not within region")
    telling = [line for line in lines if any(mark in line.lower() for mark in marks)] or [*filter(None, lines)][-1:]
    if telling:
        return telling[0][:300]
    number = -finished.returncode if finished.returncode < 0 else finished.returncode - CRASH_STATUS
    if number in signal.valid_signals():
        return f"it crashed: {signal.strsignal(number)}"
    return f"it ended with status {finished.returncode}"
