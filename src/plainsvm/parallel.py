"""Threads for work that releases the interpreter's lock. No result depends on their number."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, ClassVar, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def available_threads() -> int:
    """The cores that this process may use. joblib and batch systems lower that through OMP_NUM_THREADS."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores, int(limit))) if limit.isdecimal() else cores


class Workers:
    """The calling thread and its helpers. A task may itself call `map`, and helpers that are idle then join in."""

    def __init__(self, threads: int | None = None) -> None:
        self.threads = threads or available_threads()
        self._helpers = ThreadPoolExecutor(max(self.threads - 1, 1))
        self._idle = threading.Semaphore(self.threads - 1)
        self._stopped = False

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped = True
        self._helpers.shutdown()

    @property
    def has_idle(self) -> bool:
        """Whether a helper would join a `map` now."""
        if is_idle := self._idle.acquire(blocking=False):
            self._idle.release()
        return is_idle

    def check(self) -> None:
        """Long tasks call this, so that they end soon after an interrupt."""
        if self._stopped:
            raise CancelledError

    def start(self, function: Callable[..., Result], *arguments: object) -> Future[Result]:
        """Hand a task to the helpers, while the caller goes on with other work."""
        return self._helpers.submit(function, *arguments)

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        results: dict[int, Result] = {}
        pending = iter(range(len(items)))

        def work() -> None:
            try:
                for index in pending:
                    self.check()
                    results[index] = function(items[index])
            finally:
                deque(pending, maxlen=0)  # after a failure, no thread starts another item

        def help_out() -> None:
            try:
                work()
            finally:
                self._idle.release()

        helping: list[Future[None]] = []
        while len(helping) < len(items) - 1 and self._idle.acquire(blocking=False):
            helping.append(self._helpers.submit(help_out))
        work()
        for future in helping:
            if future.cancel():
                self._idle.release()
            else:
                future.result()
        return [results[index] for index in range(len(items))]


class _BlasLimit:
    """BLAS's thread count belongs to the process, so the first user lowers it and the last restores it."""

    lock = threading.Lock()
    users = 0
    limiters: ClassVar[dict[bool, Any]] = {}


@cache
def _blas(scipy_is_loaded: bool) -> Any:
    """The search for libraries is slow, so it is repeated only once scipy has brought its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keeps BLAS from competing with the Workers, and its sums from depending on the number of cores."""
    with _BlasLimit.lock:
        if (loaded := "scipy.linalg._fblas" in sys.modules) not in _BlasLimit.limiters:
            _BlasLimit.limiters[loaded] = _blas(loaded).limit(limits=1)
        _BlasLimit.users += 1
    try:
        yield
    finally:
        with _BlasLimit.lock:
            _BlasLimit.users -= 1
            while _BlasLimit.users == 0 and _BlasLimit.limiters:
                _BlasLimit.limiters.popitem()[1].restore_original_limits()
