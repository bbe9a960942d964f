"""Named Markdown tables: as the benchmarks print them, and as they stand in docs/figures."""

import re
from pathlib import Path

PAGES = Path(__file__).parents[1] / "docs" / "figures"
TABLE = re.compile(r"^<!-- table: (?P<name>\S+) -->\n+(?P<lines>(?:\|.*\n)*)", re.MULTILINE)


def table_line(*cells):
    return "| " + " | ".join(map(str, cells)) + " |"


def table_header(name, *titles):
    """The start of a table. Its name, in a comment, says where in the docs it belongs."""
    return f"\n<!-- table: {name} -->\n\n{table_line(*titles)}\n{'|---' * len(titles)}|"


def tables_in(text):
    """Yield (name, rows) for each named table that has rows. A row is {title: cell}."""
    for table in TABLE.finditer(text):
        lines = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table[2].splitlines()]
        if rows := [list(zip(lines[0], line, strict=True)) for line in lines[2:]]:
            if len(set(lines[0])) < len(lines[0]):
                raise ValueError(f"two columns of the table {table['name']} have one title")
            yield table["name"], [dict(row) for row in rows]


def published(folder=PAGES):
    """The tables of the docs, as {name: rows}."""
    pages = (page.read_text(encoding="utf-8") for page in sorted(folder.glob("*.md")))
    return {name: rows for page in pages for name, rows in tables_in(page)}


def as_markdown(name, rows):
    titles = list(dict.fromkeys(title for row in rows for title in row))
    lines = [table_line(*(row.get(title, "") for title in titles)) for row in rows]
    return "\n".join([table_header(name, *titles).lstrip(), *lines, ""])
