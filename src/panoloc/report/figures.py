"""How figures are styled and saved: with real text, which is never taken for a formula."""

import contextlib
import io
import logging
import warnings
from collections.abc import Iterator
from typing import Any

lazy import matplotlib
lazy from matplotlib.figure import Figure

log = logging.getLogger(__name__)

#: Inches across one column and across the page, in the IEEE's templates.
COLUMN, PAGE_WIDTH = 3.5, 7.16

# These overrule a user's matplotlibrc, which may well send all text through LaTeX.
_PLAIN_TEXT: dict[Any, Any] = {
    "text.usetex": False,
    "text.parse_math": False,
    "axes.formatter.use_mathtext": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "panoloc",
    "pdf.fonttype": 42,  # TrueType. Publishers refuse the default, Type 3.
}
# The IEEE asks for about 8 points in a figure at its printed size.
_PAPER: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.linewidth": 0.6,
    "grid.linewidth": 0.5,
    "hatch.linewidth": 0.6,
    "legend.columnspacing": 1.2,
}


@contextlib.contextmanager
def for_paper() -> Iterator[None]:
    """Figures made within can go into a paper unscaled. It also serves as a decorator."""
    with matplotlib.rc_context(_PLAIN_TEXT | _PAPER):
        yield


def one_line(text: str) -> str:
    """A user's text without what XML, PDF or a LaTeX comment can't hold."""
    return "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in text)


def svg(drawing: Figure) -> str:
    """The figure as an SVG element, with the same bytes on every run."""
    text = _saved(drawing, "svg", ("Creator", "Date", "Format", "Type"))[0].decode()
    return text[text.index("<svg") :]


def pdf(drawing: Figure) -> bytes:
    data, lacks_letters = _saved(drawing, "pdf", ("CreationDate",))
    if lacks_letters:
        log.warning("The figures' font lacks some letters of a name; the SVG files have them all.")
    return data


def _saved(drawing: Figure, kind: str, left_out: tuple[str, ...]) -> tuple[bytes, bool]:
    """The file, and whether the font lacked any letter."""
    file = io.BytesIO()
    with matplotlib.rc_context(_PLAIN_TEXT), warnings.catch_warnings(record=True) as warned:
        warnings.filterwarnings("always", "Glyph")
        drawing.savefig(file, format=kind, metadata=dict.fromkeys(left_out))
    return file.getvalue(), any("Glyph" in str(warning.message) for warning in warned)
