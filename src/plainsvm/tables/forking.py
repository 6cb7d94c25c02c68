"""Reading in a forked process.

A fork inherits polars' pool of threads without the threads, and would wait for them forever. So it has a fresh
interpreter read for it, which it starts once and which ends with it.
"""

import logging
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from functools import cache
from logging.handlers import BufferingHandler
from typing import Any, TypeVar

from plainsvm.errors import InputError

Result = TypeVar("Result")

_IMPORTED_IN = os.getpid()
_POLARS_CAME_FIRST = "polars" in sys.modules


def has_inherited_polars() -> bool:
    """This module was imported before a fork, or polars may have been."""
    workers = sys.modules.get("multiprocessing")
    is_worker = bool(workers and workers.parent_process() and workers.get_start_method(allow_none=True) == "fork")
    return os.getpid() != _IMPORTED_IN or (is_worker and _POLARS_CAME_FIRST)


@cache
def _reader(process: int) -> tuple["subprocess.Popen[bytes]", threading.Lock]:
    program = f"import sys; sys.path[:] = {sys.path!r}; from {__name__} import serve; serve()"
    return subprocess.Popen([sys.executable, "-c", program], stdin=-1, stdout=-1), threading.Lock()


def call_afresh(function: Callable[[], Result]) -> Result:
    """The result, the notices and the errors are those of a call in this process."""
    reader, lock = _reader(os.getpid())
    assert reader.stdin and reader.stdout
    with lock:
        try:
            reader.stdin.write(pickle.dumps((os.getcwd(), function)))
            reader.stdin.flush()
            outcome, notices = pickle.load(reader.stdout)
        except BaseException as error:  # an answer that is still to come must not be taken for the next
            reader.kill()
            _reader.cache_clear()
            if isinstance(error, EOFError | BrokenPipeError):
                raise InputError("the process that reads data for this forked worker has ended") from error
            raise
    for level, message in notices:
        logging.getLogger("plainsvm").log(level, "%s", message)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome  # type: ignore[no-any-return]


def serve() -> None:
    log = BufferingHandler(sys.maxsize)
    logging.getLogger("plainsvm").addHandler(log)
    while True:
        try:
            folder, function = pickle.load(sys.stdin.buffer)
        except (EOFError, KeyboardInterrupt):
            return
        try:
            os.chdir(folder)
            outcome: Any = function()
        except Exception as error:
            outcome = error
        pickle.dump((outcome, [(record.levelno, record.getMessage()) for record in log.buffer]), sys.stdout.buffer)
        sys.stdout.buffer.flush()
        log.flush()
