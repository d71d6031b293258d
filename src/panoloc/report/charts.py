"""The charts that compare methods. Each takes scores by the name to show in the legend."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from panoloc.evaluation.metrics import HEADING_FAILURE_DEG, NEIGHBOURS, Scores
from panoloc.evaluation.results import TRACKED

# Okabe and Ito's colours, which colour-blind readers can tell apart, then three more.
_COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#222222"),
    *("#882255", "#999933", "#999999"),
)
_ORDINALS = ("First neighbour", "Within two neighbours", "Within three neighbours")
_MOST_POINTS = 500

type Compared = Mapping[str, Scores]


def precision_recall(compared: Compared) -> Figure:
    figure, panels = _panels(compared, NEIGHBOURS)
    for neighbours, axes in enumerate(panels, 1):
        for scores, style in _styled(compared):
            precision, recall = scores.precision_recall(neighbours)
            some = _some(len(recall))
            axes.plot(recall[some], precision[some], marker="o", markevery=[-1], ms=4, **style)
        _shares(axes, "Recall", "Precision", _ORDINALS[neighbours - 1])
    return figure


def errors(compared: Compared, unit: str) -> Figure:
    """Position errors, and beside them heading errors if any method has them."""
    headed = [each for each in _styled(compared) if each[0].heading_failures is not None]
    figure, panels = _panels(compared, 2 if headed else 1)
    position, heading = panels[0], panels[-1]
    for scores, style in _styled(compared):
        ordered = np.append(0, np.sort(scores.values("error")))
        some = _some(len(ordered))
        position.step(ordered[some], some / len(scores), where="post", **style)
    linear = 0.1 if unit == "m" else 1
    position.set_xscale("symlog", linthresh=linear)
    largest = position.get_xlim()[1]
    ticks = linear * np.outer(10.0 ** np.arange(9), (1, 3)).ravel()
    position.set_xticks([0, linear / 2, *ticks[ticks < largest]])
    position.xaxis.set_major_formatter("{x:g}")
    position.set(title="Position", xlabel=f"Error ({unit})", ylabel="Queries within that error")
    position.set(xlim=(0, None), ylim=(0, 1.03))
    if headed:
        bins = np.append(np.arange(HEADING_FAILURE_DEG), HEADING_FAILURE_DEG + 0.5)
        width = 0.84 / len(headed)
        for number, (scores, style) in enumerate(headed):
            left, shares = bins + 0.08 + number * width, scores.heading_histogram()
            alpha = 1 if style["linestyle"] == "-" else 0.5
            heading.bar(left, shares, width, align="edge", color=style["color"], alpha=alpha)
        edges = range(HEADING_FAILURE_DEG + 1)
        heading.set_xticks([*edges, bins[-1] + 0.5], [*map(str, edges), "failed"])
        heading.set(title="Heading", xlabel="Error (degrees)", ylabel="Queries")
    return figure


def calibration(compared: Compared) -> Figure:
    """Stated against observed confidence; single frames and tracked ones side by side."""
    modes = sorted({name.endswith(TRACKED) for name in compared})
    figure, panels = _panels(compared, len(modes))
    for tracked, axes in zip(modes, panels, strict=True):
        axes.plot([0, 1], [0, 1], color="#9aa5b1", linewidth=1, linestyle=":")
        for name, (scores, style) in zip(compared, _styled(compared), strict=True):
            if name.endswith(TRACKED) == tracked:
                stated, observed, counts = scores.calibration()
                axes.plot(stated, observed, alpha=0.6, **style)
                axes.scatter(stated, observed, 8 + 150 * counts / len(scores), style["color"])
        _shares(axes, "Stated confidence", "Observed", "Tracked" if tracked else "Single frames")
    return figure


def _styled(compared: Compared) -> list[tuple[Scores, dict[str, Any]]]:
    """A colour a method; its tracked run is dashed."""
    methods = list(dict.fromkeys(name.removesuffix(TRACKED) for name in compared))
    styled = []
    for name, scores in compared.items():
        again, colour = divmod(methods.index(name.removesuffix(TRACKED)), len(_COLOURS))
        dashes = "--" if name.endswith(TRACKED) else ("-", ":", "-.")[again % 3]
        styled.append((scores, {"color": _COLOURS[colour], "linestyle": dashes, "linewidth": 1.6}))
    return styled


def _panels(compared: Compared, count: int) -> tuple[Figure, Sequence[Axes]]:
    width = min(6 * count, 12)
    columns = max(min(len(compared), int(12 * width / (8 + max(map(len, compared))))), 1)
    rows = -(-len(compared) // columns)
    figure = Figure((width, 3.3 + 0.24 * rows), layout="constrained")
    panels = list(figure.subplots(1, count, squeeze=False)[0])
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_axisbelow(True)
        axes.grid(color="#e4e7eb")
        axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    lines = [Line2D([], [], **style) for _, style in _styled(compared)]
    blank = [" "] * len(lines)
    legend = figure.legend(lines, blank, loc="outside lower center", ncols=columns, frameon=False)
    # Set afterwards, or a name with dollar signs is a formula and one with an underscore hidden.
    for text, name in zip(legend.get_texts(), compared, strict=True):
        text.set(text=name, parse_math=False)
    return figure, panels


def _shares(axes: Axes, across: str, up: str, title: str) -> None:
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.04, 1.05), xlabel=across, ylabel=up, title=title)
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0))


def _some(count: int) -> Any:
    """Indices for a curve, few enough to keep the page small."""
    return np.linspace(0, count - 1, min(count, _MOST_POINTS)).round().astype(int)
