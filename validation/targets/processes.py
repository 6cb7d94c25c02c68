"""Running compilers and test programs, so that whatever goes wrong in them becomes a message."""

import atexit
import errno
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from plainsvm.errors import CheckFailed, InputError

Files = Mapping[str, str | bytes]
"""The contents of source files by their names."""
CRASH_STATUS = 128
"""A test program that gets a signal ends with this status plus the signal's number, as a shell reports it."""
_NO_ROOM = {
    errno.ENOSPC: "No space left|NoSpaceLeft",
    errno.EFBIG: "File too large|FileTooBig|File size limit|Filesize limit",
    errno.EDQUOT: "Disk quota exceeded|DiskQuota",
}
"""As the C library and Zig word them."""


class BuildFailed(CheckFailed):
    """The compiler or the linker refused the code."""


class RunFailed(CheckFailed):
    """The code crashed, did not end, or did not answer as it must."""


@contextmanager
def workspace(files: Files) -> Iterator[Path]:
    """A temporary folder that holds these files. A forked process inherits it, but must not remove it."""
    owner, folder = os.getpid(), None
    try:
        folder = Path(tempfile.mkdtemp(prefix="plainsvm-"))
        for relative, content in files.items():
            (folder / relative).parent.mkdir(parents=True, exist_ok=True)
            (folder / relative).write_bytes(content.encode() if isinstance(content, str) else content)
        yield folder
    except OSError as error:
        raise InputError(f"cannot use {error.filename or folder or 'temporary files'}: {error.strerror}") from error
    finally:
        if folder and os.getpid() == owner:
            shutil.rmtree(folder, ignore_errors=True)


def zig_caches(folder: Path) -> dict[str, str]:
    """Variables for the bundled compiler, which would otherwise keep every object that it ever made."""
    return {"ZIG_LOCAL_CACHE_DIR": str(folder), "ZIG_GLOBAL_CACHE_DIR": str(_cache_of_libraries())}


@cache
def _cache_of_libraries() -> Path:
    """Zig's own place or, where that cannot be written, one that lasts as long as this process."""
    caches = os.environ.get("LOCALAPPDATA" if os.name == "nt" else "XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    usual = Path(os.environ.get("ZIG_GLOBAL_CACHE_DIR") or Path(caches, "zig"))
    with suppress(OSError):
        usual.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=usual):
            return usual
    cleanup = ExitStack()
    atexit.register(cleanup.close)
    return cleanup.enter_context(workspace({}))


def execute(
    command: Sequence[str | Path], seconds: float, given: bytes = b"", environment: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    """Run to the end, whatever the exit status. A failure for want of room says nothing of the code, so it raises."""
    variables = {**os.environ, **environment} if environment else None
    try:
        finished = subprocess.run(command, input=given, capture_output=True, timeout=seconds, env=variables)
    except subprocess.TimeoutExpired:
        raise RunFailed(f"it did not end within {seconds:.0f} s") from None
    except OSError as error:
        raise InputError(f"cannot run {command[0]}: {error.strerror}") from error
    if finished.returncode and (cause := _lack_of_room(finished)):
        raise InputError(f"{Path(command[0]).name} cannot write in {tempfile.gettempdir()} or its cache: {cause}")
    return finished


def _lack_of_room(finished: subprocess.CompletedProcess[bytes]) -> str | None:
    said = complaint(finished) + finished.stderr.decode(errors="replace")
    for number, signs in _NO_ROOM.items():
        if re.search(signs, said):
            return os.strerror(number)
    # A linker that maps its output into memory just crashes on a full disk.
    return os.strerror(errno.ENOSPC) if shutil.disk_usage(tempfile.gettempdir()).free < 1 << 20 else None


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
