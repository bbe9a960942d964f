"""The figures in the tables of Davies (2017), kept in published.csv."""

import csv
from importlib.resources import files

from .study import Published

_REPETITIONS = 250


def published_figures(study: str) -> dict[tuple[str, float, str], Published]:
    """A study's published figures, by method, level and measure."""
    lines = (files(__package__) / "published.csv").read_text().splitlines()
    figures = {}
    for name, tables, method, level, *cells in csv.reader(lines[1:]):
        for cell in cells if name == study else []:
            measure, mean, *sd = cell.split()
            figures[method, float(level), measure] = Published(
                float(mean), float(sd[0]) if sd else None, _REPETITIONS, tables
            )
    return figures
