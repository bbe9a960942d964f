"""Time every feature on one thread, beside its fastest peer, and print Markdown tables."""

import argparse
import importlib
import os
import pkgutil
from pathlib import Path

for variable in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
    os.environ[f"{variable}_NUM_THREADS"] = "1"

from .tables import table_header, table_line  # noqa: E402

TITLES = "feature", "size", "through", "time", "MB", "fastest peer", "speed-up"


def duration(seconds):
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def main():
    areas = [module.name for module in pkgutil.iter_modules([Path(__file__).parent / "speed"])]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("areas", nargs="*", help=f"any of {', '.join(areas)}; default: all")
    for area in parser.parse_args().areas or areas:
        if area not in areas:
            parser.error(f"no area {area!r}; choose from {', '.join(areas)}")
        module = importlib.import_module(f"benchmarks.speed.{area}")
        print(table_header(f"speed-{area}", *TITLES))
        for row in module.rows():
            peer = ratio = ""
            if row.peer:
                peer = f"{row.peer}, {duration(row.peer_seconds)}"
                ratio = f"{row.peer_seconds / row.seconds:.1f}x"
            ours = row.feature, row.size, row.interface, duration(row.seconds), f"{row.peak_mb:.0f}"
            print(table_line(*ours, peer, ratio), flush=True)


main()
