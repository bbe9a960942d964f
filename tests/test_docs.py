"""The docs' examples run, their links lead somewhere, and the API reference is whole."""

import inspect
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def read(page):
    return page.read_text(encoding="utf-8")


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@each([page for page in PAGES if "```python" in read(page)])
def test_examples_run(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    request.addfinalizer(lambda: plt.close("all"))
    text, namespace = read(page), {"__name__": "__main__"}
    blocks = [block for block in FENCED.finditer(text) if block[1] == "python"]
    assert len(blocks) == text.count("```python"), "a fence is indented or never closed"
    for block in blocks:
        above = "\n" * text.count("\n", 0, block.start(2))  # so tracebacks give the page's lines
        exec(compile(above + block[2], page, "exec"), namespace)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each(PAGES)
def test_relative_links_resolve(page):
    prose = re.sub(r"`[^`]*`", "", FENCED.sub("", read(page)))
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)", prose):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def reference():
    """The entries of the API reference by full name. A heading in backticks names their module."""
    entries, module = {}, None
    pages = [ROOT / "docs" / "api.md", *sorted((ROOT / "docs" / "api").glob("*.md"))]
    for line in "".join(map(read, pages)).splitlines():
        if heading := re.fullmatch(r"## `(.*)`", line):
            module = heading[1]
        elif entry := re.match(r"\| `(([\w.]+)[^`]*)`", line):
            entries[f"{module}.{entry[2]}"] = entry[1].removeprefix(entry[2])
    return entries


def exported(package):
    for name in package.__all__:
        value = getattr(package, name)
        if inspect.ismodule(value):
            yield from exported(value)
        else:
            yield f"{package.__name__}.{name}"


def test_the_reference_lists_every_exported_name():
    assert not set(exported(import_module("steadfield"))) - set(reference())


def test_the_reference_has_the_true_signatures():
    for name, written in reference().items():
        value = pkgutil.resolve_name(name)
        if written:
            parameters = inspect.signature(value).parameters.values()
            plain = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
            assert name + written == name + str(plain).replace("'", '"')
