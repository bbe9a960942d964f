"""Timing and peak memory, shared by every benchmark."""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from dataclasses import dataclass
from pathlib import Path

DATA = Path(os.environ.get("STEADFIELD_DATA", Path(__file__).parents[2] / "shared" / "data"))


@dataclass(frozen=True)
class Row:
    feature: str
    size: str
    interface: str
    seconds: float
    peak_mb: float
    peer: str = ""
    peer_seconds: float | None = None


def best_seconds(call, budget=1.0):
    """The quickest of the calls that fit in the budget; a first call may compile."""
    times = []
    while len(times) < 2 or (sum(times[1:]) < budget and len(times) < 200):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_mb(call):
    """Peak memory allocated during a call, beyond its inputs."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def measure(feature, size, calls, peers=None):
    """Rows for ``calls`` ({interface: callable}), each beside the fastest of ``peers``.

    A peer is a callable, or the seconds it took earlier in this run (for one too slow to repeat).
    """
    timed = {
        name: best_seconds(peer) if callable(peer) else peer for name, peer in (peers or {}).items()
    }
    fastest = min(timed, key=timed.get, default="")
    for interface, call in calls.items():
        seconds = best_seconds(call)
        yield Row(feature, size, interface, seconds, peak_mb(call), fastest, timed.get(fastest))


# A child's ru_maxrss starts at its parent's, so a small go-between does the measuring.
_GO_BETWEEN = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure_command(feature, size, arguments, runs=2, environment=None):
    """A row for a whole ``steadfield`` process, run in an empty folder."""
    command = [Path(sys.executable).with_name("steadfield"), *map(str, arguments)]
    outcomes = []
    for _ in range(runs):
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            done = subprocess.run(
                [sys.executable, "-c", _GO_BETWEEN, *command],
                cwd=folder,
                env=os.environ | (environment or {}),
                capture_output=True,
                text=True,
            )
            if done.returncode:
                raise RuntimeError(done.stderr)
            resident = int(done.stdout) * (1 if sys.platform == "darwin" else 1024)
            outcomes.append((time.perf_counter() - start, resident / 1e6))
    return Row(feature, size, "command", *min(outcomes))
