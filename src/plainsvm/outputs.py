"""What an output may replace: an empty file, or an earlier output of the same kind."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from plainsvm.errors import InputError
from plainsvm.files import PathLike, check_writable, is_stream, real_path

Kind = Literal["model", "table of predictions", "table of counts", "table of margins", "plot"]


def _header(start: str, kinds: str) -> bytes:
    """After its start, each title of the CSV is one of these kinds, a space and the user's text."""
    return rf'\A{start}(,({kinds}) [^,\r\n]*|,"({kinds}) ([^"]|"")*")*\r?\n'.encode()


PLOT_MARK = "drawn by plainsvm"
"""It stands in a plot's metadata."""
_SIGNS: dict[Kind, bytes] = {
    "model": rb'\A\s*\{.*"format":\s*"plainsvm-model"',
    # A table to which the user has added a column is no longer just an output.
    "table of predictions": _header("prediction,status(,first row,last row)?(,run)?(,verdict)?", "probability|score"),
    "table of counts": _header("run,verdict,reason,rows,no class", "count|percent|error"),
    "table of margins": rb"\Apair,row,dual,slack,place\r?\n",
    "plot": rb"\A(\x89PNG|<\?xml|%PDF).*" + PLOT_MARK.encode(),
}
_SEARCHED_BYTES = 1 << 22
"""At each end of a file. A PDF has its metadata last."""


def check_output(path: PathLike | None, kind: Kind, inputs: Iterable[PathLike | None] = ()) -> None:
    """Call it before the long work."""
    if path is None or is_stream(Path(path)):
        return
    place = real_path(path)
    for given in inputs:
        if given and os.path.isfile(place) and os.path.exists(given) and place.samefile(given):
            raise InputError(f"the output {path} would overwrite the input {given}; choose another name")
    check_writable(Path(path))
    try:
        content = _ends(place)
    except FileNotFoundError:
        return
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    if content and not re.search(_SIGNS[kind], content, re.DOTALL):
        raise InputError(
            f"{path} exists and is no {kind} that plainsvm wrote, so it is not replaced; choose another name, or "
            "remove it"
        )


def _ends(path: Path) -> bytes:
    with path.open("rb") as file:
        start = file.read(_SEARCHED_BYTES)
        file.seek(max(len(start), path.stat().st_size - _SEARCHED_BYTES))
        return start + file.read()
