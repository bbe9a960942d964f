import socket
import time

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from steadfield import InputError, _parallel
from steadfield._parallel import on_cluster, run_tasks


def test_order_is_kept_when_early_tasks_are_slow():
    def slow_start(task):
        time.sleep(0.05 * (task == 0))
        return task

    assert list(run_tasks(slow_start, range(6), 2)) == list(range(6))
    assert sorted(run_tasks(slow_start, range(6), 2, ordered=False)) == list(range(6))


def test_blas_is_capped_inside_and_restored_after():
    def threads(_):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    list(run_tasks(threads, [0]))
    with threadpool_limits(2, "blas"):
        before = threads(None)
        assert list(run_tasks(threads, range(3), 2)) == [{1}] * 3
        assert threads(None) == before


def test_zero_jobs_is_refused():
    with pytest.raises(InputError, match="-1 for all cores"):
        list(run_tasks(np.sqrt, [1], 0))


def test_a_scheduler_that_is_not_there(monkeypatch):
    monkeypatch.setattr(_parallel, "CONNECT_SECONDS", 0.1)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(InputError, match="No Dask scheduler answers"), on_cluster(address):
            pass
