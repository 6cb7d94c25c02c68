"""A foreign file's bytes and text, and the faults of the libraries that parse them."""

import bz2
import gzip
import io
import lzma
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from bs4.dammit import UnicodeDammit
from polars.exceptions import PanicException
from pydantic import ValidationError

from plainsvm.errors import InputError, PlainsvmError
from plainsvm.files import PathLike
from plainsvm.progress import notice
from plainsvm.tables import limits

PIECE_BYTES = 1 << 20
_PACKERS = {rb"\x1f\x8b": gzip.open, rb"BZh\d1AY&SY": bz2.open, rb"\xfd7zXZ": lzma.open}


@contextmanager
def parsing(source: str, kind: str) -> Iterator[None]:
    """A library may raise anything at a damaged file, and warns of things that do not concern our user."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except PlainsvmError:
        raise
    except (Exception, PanicException) as error:
        raise InputError(f"{source} is damaged or is no {kind}: {reason_of(error)}") from error


def reason_of(error: BaseException) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return " ".join([*map(str, first["loc"]), first["msg"].removeprefix("Value error, ")])
    reason = f"{error} is missing" if isinstance(error, KeyError) else str(error).strip() or type(error).__name__
    return reason.splitlines()[0][:200]


def _read_within_limit(source: str, file: BinaryIO) -> bytes:
    """In pieces, because `read(n)` reserves all n bytes."""
    content = io.BytesIO()
    while content.write(file.read(PIECE_BYTES)):
        limits.check_bytes(source, content.tell())
    return content.getvalue()


def read_bytes(path: PathLike) -> bytes:
    """The content of a file or pipe, unpacked if it is compressed."""
    source = str(path)
    try:
        limits.check_bytes(source, os.path.getsize(path))
        with open(path, "rb") as file:
            content = _read_within_limit(source, file)
    except OSError as error:
        raise InputError(f"cannot read {source}: {error.strerror}") from error
    for magic, unpack in _PACKERS.items():
        if re.match(magic, content):
            with parsing(source, "compressed file"):
                content = _read_within_limit(source, unpack(io.BytesIO(content)))  # type: ignore[operator]
    if not content:
        raise InputError(f"{source} is empty")
    return content


def decode(source: str, content: bytes) -> str:
    """Text with Unix line ends, from what a byte-order mark declares, else UTF-8, else Windows-1252."""
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    text, encoding = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
    if decoded.contains_replacement_characters or "\0" in text or not encoding.startswith(("utf", "windows-1252")):
        raise InputError(
            f"{source} is neither in a format that plainsvm reads nor text; if it is text, save it as UTF-8"
        )
    if encoding == "windows-1252":
        notice(f"{source} is not UTF-8, and is read as Windows-1252")
    text = text.removesuffix("\x1a")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
