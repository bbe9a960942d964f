"""The docs' examples run, their links lead somewhere, and the API reference is whole."""

import doctest
import inspect
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def read(page):
    return page.read_text(encoding="utf-8")


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@each([page for page in PAGES if "```python" in read(page)])
def test_examples_run(page, in_empty_folder):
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
    """The full names that the API reference lists."""
    listed = r"currentmodule:: (\S+)\n.*?\n\n(.*?)```"
    lists = re.findall(listed, read(ROOT / "docs" / "api.md"), re.DOTALL)
    return [f"{module}.{name}" for module, names in lists for name in names.split()]


def exported(package):
    for name in package.__all__:
        value = getattr(package, name)
        if inspect.ismodule(value):
            yield from exported(value)
        else:
            yield name, value


def test_the_reference_lists_every_exported_name():
    listed, text = list(map(pkgutil.resolve_name, reference())), read(ROOT / "docs" / "api.md")
    assert not [
        name
        for name, value in exported(import_module("steadfield"))
        if not (value in listed if callable(value) else f"`{name}`" in text)
    ]


def docstring_examples(name):
    """Those of a function, or of a class and its methods. Each imports what it uses."""
    found = doctest.DocTestFinder().find(pkgutil.resolve_name(name), name, globs={})
    return [test for test in found if test.examples]


@pytest.mark.parametrize("name", [name for name in reference() if docstring_examples(name)])
def test_docstring_examples_run(name, in_empty_folder):
    runner = doctest.DocTestRunner(
        verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    )
    assert not sum(runner.run(test).failed for test in docstring_examples(name))


def test_every_citation_is_in_the_bibliography():
    """A citation is known by its last name and year, as in "Hastie (2005)" or "al. 2020)"."""
    cited = re.compile(r"([A-Z][\w-]+(?: et al\.)?),? \(?((?:19|20)\d\d)[),;]")
    texts = [*map(read, PAGES), *(pkgutil.resolve_name(name).__doc__ for name in reference())]
    citations = set(cited.findall(" ".join(" ".join(texts).split())))
    entries = re.findall(r"\*\*(.*?)\*\*", read(ROOT / "docs" / "bibliography.md"))
    assert not citations - set(cited.findall(" ".join(entries)))
