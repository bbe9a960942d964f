"""The look that all figures share, and their way into a page."""

import base64
import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib.style
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

WIDTH = 10.0  # inches, across the page
INK, MUTED, FAINT = "#1c2530", "#66727f", "#c9d1d9"
SOURCE_COLOURS = (
    *("#d1491f", "#1668b3", "#0b8a6a", "#8a4fbf", "#b88400"),
    *("#c93a86", "#1794ab", "#6b7f1a", "#7d5238", "#4a5568"),
)
CONDITION_COLOURS = ("#1c2530", "#e0702a", "#1794ab", "#8a4fbf", "#6b7f1a", "#c93a86")
FIELD = LinearSegmentedColormap.from_list(
    "field", ["#134b87", "#6aa5d4", "#f8f7f4", "#eb9670", "#a3240f"]
)
HEAT = LinearSegmentedColormap.from_list(
    "heat", ["#ffe9a300", "#ffd97a", "#f28e3b", "#c42f2f", "#5c0f35"]
)

_SETTINGS = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.edgecolor": FAINT,
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.xmargin": 0,
    "text.color": INK,
    "xtick.color": FAINT,
    "ytick.color": FAINT,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "svg.hashsalt": "steadfield",  # the same result gives the same page
}
_ONE_AT_A_TIME = threading.Lock()  # matplotlib's settings and font caches are global


def colour(source: int) -> str:
    return SOURCE_COLOURS[source % len(SOURCE_COLOURS)]


def signed(value: float, spec: str = ".0f") -> str:
    return f"{value:z{spec}}".replace("-", "\N{MINUS SIGN}")


@contextmanager
def drawing() -> Iterator[None]:
    """Draw in the report's style, whatever the user's, and then put theirs back."""
    with _ONE_AT_A_TIME, matplotlib.style.context(["default", _SETTINGS]):
        yield


def embedded(figure: Figure) -> str:
    """Return the figure as the ``src`` of an image."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", dpi=170, metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
