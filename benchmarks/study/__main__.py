"""python -m benchmarks.study [PART ...]: the tables of docs/figures/study.md."""

import argparse

import mne

from ..localiser.case import FIRST_SEED
from ..tables import table_header, table_line
from . import conditions, heads, power

PARTS = {
    "heads": (heads.heads, 24),
    "noisy-heads": (heads.noisy_heads, 24),
    "fields": (heads.fields, 0),
    "waveforms": (conditions.waveforms, 20),
    "joint": (conditions.joint, 24),
    "power": (power.power, 20),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--cases", type=int)
    arguments = parser.parse_args()
    mne.set_log_level("error")
    for name in arguments.parts or PARTS:
        table, cases = PARTS[name]
        seeds = range(arguments.first_seed, arguments.first_seed + (arguments.cases or cases))
        for index, row in enumerate(table(seeds)):
            if not index:
                print(table_header(f"study-{name}", *row))
            print(table_line(*row.values()), flush=True)


if __name__ == "__main__":
    main()
