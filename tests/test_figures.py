"""A benchmark's output replaces its tables in the docs, and the plots follow from those."""

import sys
from pathlib import Path

import numpy as np
import pytest

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks import plots
from benchmarks.publish import publish
from benchmarks.tables import published, table_header, table_line


def table(name, *rows):
    return "\n".join([table_header(name, "case", "error"), *(table_line(*r) for r in rows), ""])


@pytest.fixture
def page(tmp_path):
    path = tmp_path / "page.md"
    path.write_text(f"Method.\n{table('a', ('x', 1), ('y', 2))}\nMore.\n{table('b', ('x', 3))}")
    return path


def test_a_run_replaces_its_own_table_and_leaves_the_text(page):
    publish(f"a log line\n{table('a', ('z', 9))}done\n", folder=page.parent)
    assert page.read_text() == f"Method.\n{table('a', ('z', 9))}\nMore.\n{table('b', ('x', 3))}"


def test_a_partial_run_can_keep_the_other_rows(page):
    publish(table("a", ("x", 7), ("z", 9)), n_keys=1, folder=page.parent)
    rows = [tuple(row.values()) for row in published(page.parent)["a"]]
    assert rows == [("x", "7"), ("y", "2"), ("z", "9")]


def test_a_new_table_goes_under_its_name(page):
    page.write_text("Method.\n\n<!-- table: c -->\n\nMore.\n")
    publish(table("c", ("x", 1)), folder=page.parent)
    assert page.read_text() == f"Method.\n{table('c', ('x', 1))}\nMore.\n"


@pytest.mark.parametrize(
    ("output", "message"),
    [(table("a", ("z", 9)) + table("c", ("x", 1)), "table: c"), (table("a"), "no named table")],
)
def test_nothing_is_written_if_a_table_has_no_place_or_the_run_died(page, output, message):
    before = page.read_text()
    with pytest.raises(ValueError, match=message):
        publish(output, folder=page.parent)
    assert page.read_text() == before


@pytest.mark.parametrize("plot", plots.PLOTS)
def test_the_published_tables_hold_what_each_plot_needs(plot):
    for ax in plot(published()).axes:
        assert ax.lines
        assert all(np.isfinite(line.get_xydata()[:, 0]).any() for line in ax.lines)
