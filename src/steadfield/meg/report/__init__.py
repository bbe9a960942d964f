"""Self-contained HTML pages that show results without an MRI."""

from .pages import Entry, comparison_page, result_page

__all__ = ["Entry", "comparison_page", "result_page"]
