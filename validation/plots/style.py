"""The look that all figures share. Nothing is told by colour alone, and users' text is never read as mathematics."""

import functools
import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar

import matplotlib.style
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font

from plainsvm.outputs import PLOT_MARK

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

FORMATS: dict[str, dict[str, Any]] = {
    "png": {"Software": PLOT_MARK},
    "svg": {"Date": None, "Creator": PLOT_MARK},
    "pdf": {"CreationDate": None, "Creator": PLOT_MARK},
}
"""With the metadata that leaves the date out, and by which a later plot may replace the file."""
INK = "#1a1a1a"
ERROR = "#b00020"
FONT = "DejaVu Sans"  # it comes with matplotlib, so a figure is the same on every machine
STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "font.family": FONT,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.linewidth": 0.6,
    "axes.formatter.limits": (-4, 7),
    "figure.titlesize": 10,
    "figure.labelsize": 9,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "savefig.dpi": 160,
    "svg.hashsalt": "plainsvm",
}
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#7a6a00", "#d55e00", "#5b3a9e")  # most after Okabe and Ito
TINTS = ("#cfe5f6", "#fde0b4", "#cbecd9", "#f8d7e8", "#fbf8b8", "#f2c4b3", "#d8cdf0")
"""For regions. They are chosen by eye, since colours that are lightened alike come too near each other."""
MARKERS = ("o", "s", "^", "D", "v", "P", "<", "*", ">", "p")  # with seven colours, seventy classes differ


@dataclass(frozen=True)
class ClassStyle:
    colour: str
    marker: str
    tint: tuple[float, ...]


def class_style(index: int) -> ClassStyle:
    colour = COLOURS[index % len(COLOURS)]
    return ClassStyle(colour, MARKERS[index % len(MARKERS)], to_rgb(TINTS[index % len(TINTS)]))


def styled(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Draw in this style whatever the user's own matplotlib settings are, and leave those untouched."""

    @functools.wraps(function)
    def in_style(*arguments: Parameters.args, **options: Parameters.kwargs) -> Result:
        with matplotlib.style.context(["default", STYLE]):
            return function(*arguments, **options)

    return in_style


def new_figure(width: float, height: float) -> Figure:
    """The size is in inches."""
    return Figure(figsize=(width, height), layout="constrained")


def label(text: object, limit: int = 24) -> str:
    """A user's name on one line of at most `limit` characters. One that the font lacks is shown by its code."""
    font = get_font(findfont(FONT))
    shown = "".join(c if c.isprintable() and font.get_char_index(ord(c)) else ascii(c)[1:-1] for c in str(text))
    if len(shown) <= limit:
        return shown
    tail = (limit - 1) // 2  # long names often differ only at their ends
    return f"{shown[: limit - 1 - tail]}…{shown[len(shown) - tail :]}"


@styled
def render(figure: Figure, file_format: str) -> bytes:
    """The same figure always gives the same bytes."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format=file_format, metadata=FORMATS[file_format])
    return buffer.getvalue()
