"""Put a benchmark's tables into docs/figures, in place of those with the same names.

Pipe a run into this command, or give it the run's saved output. The text around the tables stays.
"""

import argparse
import sys
from pathlib import Path

from .tables import PAGES, TABLE, as_markdown, published, tables_in


def merged(old, new, n_keys):
    """The old rows, updated by the new ones that agree in their first ``n_keys`` cells."""
    rows = {tuple(row.values())[:n_keys]: row for row in old}
    if len(rows) < len(old):
        raise ValueError(f"the first {n_keys} cells do not tell the rows apart")
    for row in new:
        key = tuple(row.values())[:n_keys]
        rows[key] = rows.get(key, {}) | row
    return list(rows.values())


def publish(output, n_keys=0, folder=PAGES):
    """Rewrite the pages, and return a line about each table. Nothing is written after an error."""
    old, new = published(folder), {}
    for name, rows in tables_in(output):
        new.setdefault(name, []).extend(rows)
    if not new:
        raise ValueError("the output holds no named table")
    if n_keys:
        new = {name: merged(old.get(name, []), rows, n_keys) for name, rows in new.items()}
    pages = {page: page.read_text(encoding="utf-8") for page in folder.glob("*.md")}
    places = {table["name"] for text in pages.values() for table in TABLE.finditer(text)}
    if missing := sorted(set(new) - places):
        raise ValueError(f"no page has the line <!-- table: {missing[0]} -->; add it to one")

    def replacement(table):
        name = table["name"]
        if name not in new:
            return table[0]
        return as_markdown(name, new[name]) + ("" if table["lines"] else "\n")

    for page, text in pages.items():
        if (rewritten := TABLE.sub(replacement, text)) != text:
            page.write_text(rewritten, encoding="utf-8")
    return [f"{name}: {len(rows)} rows, was {len(old.get(name, []))}" for name, rows in new.items()]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.publish", description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="saved output; default: standard input")
    parser.add_argument(
        "--merge",
        type=int,
        default=0,
        metavar="N",
        help="after a partial run: keep the other rows, knowing a row by its first N cells",
    )
    arguments = parser.parse_args()
    output = [file.read_text(encoding="utf-8") + "\n" for file in arguments.files]
    for line in () if arguments.files else sys.stdin:
        print(line, end="", flush=True)
        output.append(line)
    try:
        print(*publish("".join(output), arguments.merge), sep="\n", file=sys.stderr)
    except ValueError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
