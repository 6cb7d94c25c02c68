"""What the speed benchmarks share: the peers, and ways to time a call and a whole command."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from cases import Case
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

Result = TypeVar("Result")


def peers(avx2: bool) -> dict[str, Any]:
    if avx2:
        print("--avx2 does not reach scikit-learn-intelex, so it is left out.", file=sys.stderr)
        return {"scikit-learn": SVC}
    try:
        from sklearnex.svm import SVC as IntelSVC
    except ImportError:
        print("scikit-learn-intelex is not installed, so it is left out.", file=sys.stderr)
        return {"scikit-learn": SVC}
    return {"scikit-learn": SVC, "intelex": IntelSVC}


def peer_inputs(case: Case) -> tuple[dict[str, float | None], Any, Any]:
    """The peers' parameters and their scaled rows. Their scaling is not timed, and plainsvm's is."""
    scaler = (MinMaxScaler((-1, 1)) if case.settings.scale == "minmax" else StandardScaler()).fit(case.train.x)
    parameters = {"C": case.settings.cost, "gamma": case.settings.gamma}
    return parameters, scaler.transform(case.train.x), scaler.transform(case.test.x)


def fastest(call: Callable[[], Result], seconds: float = 1.0, least_calls: int = 2) -> tuple[float, Result]:
    """The least wall time of some calls, and of more while they take under `seconds` in all."""
    time.sleep(0.3)  # the threads of the last library spin for a while
    times: list[float] = []
    while len(times) < least_calls or sum(times) < seconds:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def command(*arguments: object, environment: Mapping[str, str] | None = None) -> tuple[float, float]:
    """The wall seconds and peak megabytes of a plainsvm command as a whole process, on Linux.

    A process starts with its parent's peak, so a small launcher stands between.
    """
    launcher = (
        "import resource, subprocess, sys, time; start = time.perf_counter(); "
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    )
    line = [sys.executable, "-c", launcher, sys.executable, "-m", "plainsvm", *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True, env={**os.environ, **(environment or {})})
    if done.returncode:
        raise SystemExit(done.stderr)
    seconds, megabytes = map(float, done.stdout.split())
    return seconds, megabytes
