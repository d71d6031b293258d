"""Panels with a line for each method, told apart by colour, dashes and marker at once."""

from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend_handler import HandlerTuple
from matplotlib.lines import Line2D

from panoloc.evaluation.results import TRACKED
from panoloc.report.figures import COLUMN, PAGE_WIDTH, one_line

type Style = dict[str, Any]

# Okabe and Ito's colours, which colour-blind readers can tell apart, then three more.
_COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#222222"),
    *("#882255", "#999933", "#999999"),
)
# Their counts have no common factor, so that 63 methods differ even in black and white.
_MARKERS = "os^Dv<P>X"
_DASHES = ((), (4, 1.5), (1, 1.2), (5, 1.2, 1, 1.2), (8, 2), (2, 2.5), (4, 1, 1, 1, 1, 1))
_HATCHES = ("", "//////", "------", "\\" * 6, "xxxxx", "||||||", "+++++")
_PANEL_HEIGHT, _LEGEND_ROW = 2.1, 0.17  # Inches.
_LETTER = 0.066  # Inches across a letter of 8 points.
_HANDLE = 0.62  # Inches across a legend's line, with its gaps.
_LONGEST_NAME = 90  # Letters that fit across a page.


def styles(names: Iterable[str], order: Sequence[str] = ()) -> dict[str, Style]:
    """A method keeps its place in `order` in every figure. Its tracked run has hollow markers."""
    names = list(names)
    methods = list(dict.fromkeys(name.removesuffix(TRACKED) for name in [*order, *names]))
    found = {}
    for name in names:
        number = methods.index(name.removesuffix(TRACKED))
        colour = _COLOURS[number % len(_COLOURS)]
        is_tracked = name.endswith(TRACKED)
        found[name] = {
            "color": colour,
            "linestyle": (0, _DASHES[number % len(_DASHES)]),
            "linewidth": 0.7 if is_tracked else 1.2,
            "marker": _MARKERS[number % len(_MARKERS)],
            "markersize": 4.5 if is_tracked else 3.5,
            "markeredgewidth": 0.7,
            "markerfacecolor": "white" if is_tracked else colour,
        }
    return found


def bar_style(line: Style) -> Style:
    """The bar that goes with a line: hatched as that is dashed, and hollow if its markers are."""
    face = line["markerfacecolor"]
    hatch = _HATCHES[_DASHES.index(line["linestyle"][1])]
    ink = line["color"] if face == "white" else "white"
    edge = {"edgecolor": line["color"], "linewidth": 0.4}
    return {"facecolor": face, "hatch": hatch, "hatchcolor": ink, **edge}


def panels(
    styled: dict[str, Style], count: int, handles: Sequence[Any] = ()
) -> tuple[Figure, list[Axes]]:
    """Panels in a row, with shares up their sides, over one legend.

    `handles` are pairs of a line and a bar, to show in place of lines alone.
    """
    names = [shortened(name, _LONGEST_NAME) for name in styled]
    parts = 2 if handles else 1
    entry = _HANDLE * parts + _LETTER * max(map(len, names))
    width = COLUMN if count == 1 and entry <= COLUMN else PAGE_WIDTH
    rows = -(-len(names) // max(int(width / entry), 1))
    figure = Figure((width, _PANEL_HEIGHT + _LEGEND_ROW * (rows + 1)), layout="constrained")
    row = list(figure.subplots(1, count, squeeze=False)[0])
    for axes in row:
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_axisbelow(True)
        axes.grid(color="#e4e7eb")
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    legend = figure.legend(
        handles or [Line2D([], [], **style) for style in styled.values()],
        [" "] * len(names),
        loc="outside lower center",
        ncols=-(-len(names) // rows),
        frameon=False,
        handletextpad=0.3,
        handlelength=3.4 * parts,
        handler_map={tuple: HandlerTuple(ndivide=None, pad=0.3)},
    )
    # Set afterwards, or a name that starts with an underscore is hidden.
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)
    return figure, row


def shortened(name: str, most: int) -> str:
    """Cut in the middle, since names often differ only at their ends."""
    name = one_line(name)
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"
