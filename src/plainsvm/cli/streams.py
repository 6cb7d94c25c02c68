"""Standard output that is complete or an error, and messages whose loss spoils no result."""

import io
import select
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO

from plainsvm.errors import InputError


class _Channel(io.RawIOBase):
    """Writes every byte. A failure is no OSError, since click and rich turn a closed pipe into exit status 1."""

    def __init__(self, stream: TextIO | None, is_result: bool) -> None:
        buffer: Any = stream and stream.buffer
        self.target, self.is_result = getattr(buffer, "raw", buffer), is_result

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return bool(self.target and self.target.isatty())

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        try:
            while rest:
                if self.target is None:
                    raise OSError(0, "it is closed")
                written = self.target.write(rest)
                if written is None:  # a full pipe that does not block
                    select.select([], [self.target], [])
                rest = rest[written:]
        except OSError as error:
            if self.is_result:
                raise InputError(f"cannot write to standard output: {error.strerror}") from error
        return len(data)


def _guarded(stream: TextIO | None, is_result: bool) -> TextIO:
    """A result in a file or a pipe is UTF-8 on every system. A terminal shows what it lacks by its code."""
    if stream and not hasattr(stream, "buffer"):
        return stream
    with suppress(OSError):
        if stream:
            stream.flush()
    channel: Any = _Channel(stream, is_result)
    encoding = stream.encoding if stream and (channel.isatty() or not is_result) else "utf-8"
    return io.TextIOWrapper(channel, encoding, "backslashreplace", write_through=True)


@contextmanager
def guarded_streams() -> Iterator[None]:
    with redirect_stdout(_guarded(sys.stdout, True)), redirect_stderr(_guarded(sys.stderr, False)):
        yield
