"""Self-contained HTML pages."""

from .overviews import conditions_page, group_page
from .pages import Entry, comparison_page, result_page

__all__ = ["Entry", "comparison_page", "conditions_page", "group_page", "result_page"]
