"""A cluster that lacks plainsvm stops the training at once. Each test starts its own, on the loopback address."""

import subprocess
import sys

import pytest
from distributed import Client, LocalCluster

from plainsvm import InputError
from plainsvm.trainer.tuning.jobs import dask_cluster

WITHOUT_PLAINSVM = """
import sys
sys.modules["plainsvm"] = None
from distributed import LocalCluster
here = "127.0.0.1:0"
cluster = LocalCluster(n_workers=1, processes=False, protocol="tcp", host="127.0.0.1",
                       dashboard_address=here, worker_dashboard_address=here)
print(cluster.scheduler_address, flush=True)
sys.stdin.read()
cluster.close()
"""


def test_a_scheduler_without_plainsvm():
    command = [sys.executable, "-c", WITHOUT_PLAINSVM]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as scheduler:
        address = scheduler.stdout.readline().strip()
        assert address.startswith("tcp://127.0.0.1:")
        with pytest.raises(InputError, match=r"scheduler at .* cannot import plainsvm"), dask_cluster(address):
            pass


def test_a_worker_without_plainsvm_or_with_another_version():
    faults = {
        "has plainsvm 0.1.0": "import plainsvm.version as v; v.__version__ = '0.1.0'",
        "cannot import plainsvm": "import sys; sys.modules['plainsvm'] = sys.modules['plainsvm.version'] = None",
    }
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, **loopback) as cluster:
        for reason, fault in faults.items():
            with Client(cluster) as client:
                client.run(exec, fault, {})
            with pytest.raises(InputError, match=f"worker at .* {reason}"), dask_cluster(cluster.scheduler_address):
                pass
