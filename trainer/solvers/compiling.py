"""How the solver's loops are compiled and cached."""

import gc
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from numba import njit
from numba.core import event

from plainsvm.progress import say

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}
"""The loops allocate nothing. Without numba's runtime they count no references, and compile sooner."""

_SOURCES = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))
"""It goes into the names of the cache's files, since numba would miss a change in a function that another calls."""


class _CompileNotice(event.Listener):
    said = False

    def on_start(self, event: Any) -> None:
        if not self.said:
            say("Compiling the solver for this machine. This takes a few seconds, once.")
        self.said = True

    def on_end(self, event: Any) -> None:
        pass


_notice = _CompileNotice()


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """It would take a tenth of the time to compile or to load, and find little."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def inlined(function: Callable[..., Any]) -> Any:
    """For a function that only compiled code calls."""
    options: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, **_OPTIONS}
    return njit(**options)(function)


def entry(signature: str) -> Callable[[Callable[..., Any]], Any]:
    """Compile now, or load from numba's cache: beside the source or, if that is read-only, in the user's cache."""

    def compile_function(function: Callable[..., Any]) -> Any:
        function.__qualname__ += f"_{_SOURCES:08x}"
        with event.install_listener("numba:compile", _notice), _without_garbage_collection():
            try:
                return njit(signature, cache=True, **_OPTIONS)(function)
            except (RuntimeError, OSError):  # no folder can be written
                return njit(signature, **_OPTIONS)(function)

    return compile_function
