"""The fits of cross-validation: on the Workers, unless `joblib.parallel_config` names processes or a cluster."""

import logging
import pkgutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from itertools import count
from typing import Any, TypeVar

from plainsvm.errors import InputError
from plainsvm.parallel import Workers, serial_blas
from plainsvm.progress import advance, log, say
from plainsvm.version import __version__

Result = TypeVar("Result")


def run_all(task: str, function: Callable[..., Result], calls: Sequence[tuple[Any, ...]]) -> list[Result]:
    """`function(*call)` for each call, in order."""
    from joblib import Parallel, delayed, effective_n_jobs
    from joblib.parallel import ThreadingBackend, get_active_backend

    finished = count(1)

    def counted(result: Result) -> Result:
        advance(task, next(finished), len(calls))
        return result

    n_jobs = get_active_backend()[1]
    with _only_progress_of(task), serial_blas():
        if not isinstance(get_active_backend(prefer="threads")[0], ThreadingBackend):
            elsewhere = Parallel(n_jobs, return_as="generator", batch_size=1)
            return [counted(result) for result in elsewhere(delayed(function)(*call) for call in calls)]
        with Workers(n_jobs and effective_n_jobs(n_jobs)) as workers:
            return workers.map(lambda call: counted(function(*call)), calls)


@contextmanager
def _only_progress_of(task: str) -> Iterator[None]:
    def is_not_inner_progress(record: logging.LogRecord) -> bool:
        return bool(getattr(record, "progress", [task])[0] == task)

    log.addFilter(is_not_inner_progress)
    try:
        yield
    finally:
        log.removeFilter(is_not_inner_progress)


@contextmanager
def dask_cluster(address: str) -> Iterator[None]:
    """Send cross-validation's fits, and with them the training rows, to the Dask scheduler at `address`."""
    from joblib import parallel_config

    try:
        distributed = import_module("distributed")
    except ImportError:
        raise InputError("a Dask cluster needs the optional extra: pip install 'plainsvm[dask]'") from None
    try:
        client = distributed.Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=30)
        except TimeoutError:
            raise InputError(f"the Dask scheduler at {address} has no workers") from None
        _check_installed(client, address)
        say(f"Cross-validating on {sum(client.nthreads().values())} threads of the Dask cluster at {address}")
        with parallel_config(backend="dask"):
            yield


def _check_installed(client: Any, address: str) -> None:
    """The scheduler unpacks each job too, and one that it cannot unpack is never answered."""
    question = pkgutil.resolve_name, "plainsvm.version:__version__"  # the function is in the standard library
    try:
        found = {f"the Dask scheduler at {address}": client.run_on_scheduler(*question)}
    except Exception as error:
        found = {f"the Dask scheduler at {address}": error}
    found |= {f"the Dask worker at {at}": answer for at, answer in client.run(*question, on_error="return").items()}
    for who, answer in found.items():
        if answer != __version__:
            problem = f"has plainsvm {answer}" if isinstance(answer, str) else f"cannot import plainsvm ({answer})"
            raise InputError(f"{who} {problem}; install plainsvm {__version__} on the scheduler and on every worker")
