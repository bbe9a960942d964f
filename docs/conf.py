"""Sphinx settings. The pages are plain Markdown, which also reads well in the repository."""

import inspect
import re
from importlib import metadata
from typing import Any

project = "steadfield"
release = metadata.version(project)
author = "the steadfield developers"
copyright = f"2027, {author}"

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc"]
templates_path = ["_templates"]
default_role = "autolink"
myst_heading_anchors = 4
highlight_language = "none"

autodoc_typehints = "none"
autodoc_member_order = "groupwise"
numpydoc_show_class_members = False
numpydoc_attributes_as_param_list = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"{project} {release}"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_copy_source = False

_ROOT_PAGES = {"README.md": "index.md", "CHANGELOG.md": "changelog.md"}
_ROOT_PAGES |= {"CONTRIBUTING.md": "contributing.md"}


def _relink(app: Any, path: Any, parent: str, text: list[str]) -> None:
    """A page from the top of the repository is shown inside docs, so its links move with it."""

    def moved(link: re.Match[str]) -> str:
        target = link[0]
        if target.startswith("docs/"):
            return target.removeprefix("docs/")
        return _ROOT_PAGES.get(target, f"../{target}")

    text[0] = re.sub(r"(?<=\]\()(?!\w+:)[^)#\s]+", moved, text[0])


def _skip_foreign(app: Any, what: str, name: str, member: Any, skip: bool, options: Any) -> bool:
    """Leave out what a class inherits from other libraries, which document it themselves."""
    function = inspect.unwrap(getattr(member, "fget", getattr(member, "func", member)))
    ours = str(getattr(function, "__module__", "")).startswith(project)
    generated = re.fullmatch(r"set_\w+_request|set_params", name)
    return skip or (what != "module" and (not ours or bool(generated)))


def setup(app: Any) -> None:
    app.connect("include-read", _relink)
    app.connect("autodoc-skip-member", _skip_foreign)
