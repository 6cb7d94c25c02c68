"""Independent fits through joblib: in threads, unless `joblib.parallel_config` names another backend."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any, TypeVar

from plainsvm.errors import InputError
from plainsvm.parallel import available_threads, serial_blas
from plainsvm.progress import advance, log, say

Result = TypeVar("Result")


def run_all(task: str, function: Callable[..., Result], calls: Sequence[tuple[Any, ...]]) -> list[Result]:
    """`function(*call)` for each call, in order."""
    from joblib import Parallel, delayed
    from joblib.parallel import ThreadingBackend, get_active_backend

    def is_not_inner_progress(record: logging.LogRecord) -> bool:
        return bool(getattr(record, "progress", [task])[0] == task)

    n_jobs = get_active_backend()[1]
    if n_jobs is None and isinstance(get_active_backend(prefer="threads")[0], ThreadingBackend):
        n_jobs = available_threads()
    parallel = Parallel(n_jobs, prefer="threads", return_as="generator", batch_size=1)
    results = []
    log.addFilter(is_not_inner_progress)
    try:
        with serial_blas():
            for result in parallel(delayed(function)(*call) for call in calls):
                results.append(result)
                advance(task, len(results), len(calls))
    finally:
        log.removeFilter(is_not_inner_progress)
    return results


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
        say(f"Cross-validating on {sum(client.nthreads().values())} threads of the Dask cluster at {address}")
        with parallel_config(backend="dask"):
            yield
