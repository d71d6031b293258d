"""The charts that compare methods.

Most take scores by the name to show in the legend. `order` lists the names in all the charts of a
report, so that a method looks the same in each.
"""

import textwrap
from collections.abc import Mapping, Sequence, Sized
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, NullFormatter, PercentFormatter

from panoloc.evaluation.intervals import Interval
from panoloc.evaluation.metrics import HEADING_FAILURE_DEG, NEIGHBOURS, Scores
from panoloc.evaluation.results import TRACKED, Curve, Similarity
from panoloc.report.figures import COLUMN, PAGE_WIDTH, for_paper
from panoloc.report.lines import Style, bar_style, panels, shortened, styles

_ORDINALS = ("Best match", "Best two matches", "Best three matches")
_MOST_POINTS = 500  # On a curve, to keep a page small.
_MARKER_GAP = 0.2  # Between the markers on a dense curve, as a share of its panel's diagonal.
_DODGE = 0.012  # Between two methods' error bars, as a share of the axis.
_MOST_DODGE = 0.05  # The same, between the first method's and the last's.
_WIDE_RANGE = 20  # Errors that differ by more than this factor get a logarithmic axis.

type Compared = Mapping[str, Scores]


@for_paper()
def recall_at_n(compared: Compared, order: Sequence[str] = ()) -> Figure:
    styled = styles(compared, order)
    figure, [axes] = panels(styled, 1)
    counts = np.arange(1, NEIGHBOURS + 1)
    marked = [1, *range(5, NEIGHBOURS + 1, 5)]
    for (name, scores), aside in zip(compared.items(), _dodges(compared, NEIGHBOURS), strict=True):
        points = [(scores.recall(n), scores.recall_interval(n)) for n in counts.tolist()]
        _with_bars(axes, counts + aside, points, styled[name], [n - 1 for n in marked])
    axes.set(xlabel="N", ylabel="Recall at N", xticks=marked, ylim=(max(axes.get_ylim()[0], 0), 1))
    return figure


@for_paper()
def against(curve: Curve, across: str, unit: str, order: Sequence[str] = ()) -> Figure:
    """Recall and the median error, with their intervals. `across` names what was varied."""
    lines = curve.lines()
    styled = styles(lines, order)
    figure, (recall, error) = panels(styled, 2)
    errors = []
    dodges = _dodges(lines, curve.levels[-1] - curve.levels[0])
    for (name, line), aside in zip(lines.items(), dodges, strict=True):
        levels = np.array(list(line)) + aside
        recalls = [(scores.recall(), scores.recall_interval()) for scores in line.values()]
        medians = [(s.median_error or 0.0, s.median_error_interval) for s in line.values()]
        _with_bars(recall, levels, recalls, styled[name])
        _with_bars(error, levels, medians, styled[name])
        errors += [median for median, _ in medians]
    if 0 < min(errors) < max(errors) / _WIDE_RANGE:
        error.set_yscale("log")
        error.yaxis.set_minor_formatter(NullFormatter())
    else:
        error.set_ylim(0, None)
    error.yaxis.set_major_formatter("{x:g}")
    recall.set(ylabel="Recall at 1", ylim=(0, 1))
    error.set(ylabel=f"Median error ({unit})")
    for axes in recall, error:
        axes.set_xlabel(across)
        axes.xaxis.set_major_formatter("{x:g}")
    return figure


@for_paper()
def precision_recall(compared: Compared, order: Sequence[str] = ()) -> Figure:
    styled = styles(compared, order)
    figure, row = panels(styled, len(_ORDINALS))
    for neighbours, axes in enumerate(row, 1):
        for number, (name, scores) in enumerate(compared.items()):
            precision, recall = scores.precision_recall(neighbours)
            some = _some(len(recall))
            _dense(axes, recall[some], precision[some], number / len(compared), styled[name])
        _shares(axes, "Recall", "Precision", _ORDINALS[neighbours - 1])
    return figure


@for_paper()
def errors(compared: Compared, unit: str, order: Sequence[str] = ()) -> Figure:
    """Position errors, and beside them heading errors if any method has them."""
    styled = styles(compared, order)
    headed = [name for name, scores in compared.items() if scores.heading_failures is not None]
    handles = [
        (Line2D([], [], **style), Patch(**bar_style(style), visible=name in headed))
        for name, style in styled.items()
    ]
    figure, row = panels(styled, 2 if headed else 1, handles if headed else ())
    position, heading = row[0], row[-1]
    for number, (name, scores) in enumerate(compared.items()):
        ordered = np.append(0, np.sort(scores.values("error")))
        some = _some(len(ordered))
        style = styled[name] | {"drawstyle": "steps-post"}
        _dense(position, ordered[some], some / len(scores), number / len(compared), style)
    linear = 0.01 if unit == "m" else 1
    position.set_xscale("symlog", linthresh=linear)
    largest = position.get_xlim()[1]
    ticks = linear * np.outer(10.0 ** np.arange(9), (1, 3)).ravel()
    position.set_xticks([0, *ticks[ticks < largest]])
    position.xaxis.set_major_formatter("{x:g}")
    position.set(title="Position", xlabel=f"Error ({unit})", ylabel="Queries within that error")
    position.set(xlim=(0, None), ylim=(0, 1.03))
    if headed:
        bins = np.append(np.arange(HEADING_FAILURE_DEG), HEADING_FAILURE_DEG + 0.5)
        width = 0.84 / len(headed)
        for number, name in enumerate(headed):
            left = bins + 0.08 + number * width
            shares = compared[name].heading_histogram()
            used = shares > 0
            heading.bar(left[used], shares[used], width, align="edge", **bar_style(styled[name]))
        edges = range(HEADING_FAILURE_DEG + 1)
        heading.set_xticks([*edges, bins[-1] + 0.7], [*map(str, edges), f">{edges[-1]}"])
        heading.set(title="Heading", xlabel="Error (degrees)", ylabel="Queries")
        heading.set_xlim(-0.2, bins[-1] + 1.2)
    return figure


@for_paper()
def calibration(compared: Compared, order: Sequence[str] = ()) -> Figure:
    """Stated against observed confidence; single frames and tracked ones side by side."""
    modes = sorted({name.endswith(TRACKED) for name in compared})
    styled = styles(compared, order)
    figure, row = panels(styled, len(modes))
    for tracked, axes in zip(modes, row, strict=True):
        axes.plot([0, 1], [0, 1], color="#9aa5b1", linewidth=0.6)
        for name, scores in compared.items():
            if name.endswith(TRACKED) == tracked:
                stated, observed, counts = scores.calibration()
                style = styled[name]
                axes.plot(stated, observed, **style)[0].set_marker("")
                paint = {"facecolor": style["markerfacecolor"], "edgecolor": style["color"]}
                sizes = 6 + 60 * counts / len(scores)
                axes.scatter(stated, observed, sizes, marker=style["marker"], zorder=3, **paint)
        _shares(axes, "Stated confidence", "Observed", "Tracked" if tracked else "Single frames")
    return figure


@for_paper()
def similarities(matrices: Mapping[str, Similarity]) -> Figure:
    """A panel a method, each on its own scale."""
    across = 2 if len(matrices) == 4 else min(len(matrices), 3)
    down = -(-len(matrices) // across)
    width = COLUMN if across == 1 else PAGE_WIDTH
    figure = Figure((width, down * (0.55 * width / across + 0.7)), layout="constrained")
    for number, (name, matrix) in enumerate(matrices.items(), 1):
        axes = figure.add_subplot(down, across, number)
        finite = np.ma.masked_invalid(matrix.values)
        # A few strange views must not take the whole scale.
        least = float(np.percentile(finite.compressed(), 2)) if finite.count() else None
        sides = _cell_edges(matrix.places), _cell_edges(matrix.queries)
        shown = axes.pcolormesh(*sides, finite, vmin=least, cmap="viridis", rasterized=True)
        letters = int(13 * width / across)
        title = textwrap.fill(shortened(name, 3 * letters), letters)
        axes.set(title=title, xlabel="Map frame", ylabel="Query frame", ylim=sides[1][[-1, 0]])
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        figure.colorbar(shown, ax=axes, format="{x:.4g}", pad=0.02, label="Similarity")
    figure.set_dpi(300)  # For the matrices alone; the rest is drawn as vectors.
    return figure


def _cell_edges(numbers: Any) -> Any:
    return np.concatenate([numbers[:1] - 0.5, (numbers[1:] + numbers[:-1]) / 2, numbers[-1:] + 0.5])


def _dodges(lines: Sized, span: float) -> Any:
    """How far to set each line aside, on an axis of this span."""
    half = span * min(_DODGE * (len(lines) - 1), _MOST_DODGE) / 2
    return np.linspace(-half, half, len(lines))


def _with_bars(
    axes: Axes,
    x: Any,
    points: Sequence[tuple[float, Interval]],
    style: Style,
    marked: list[int] | slice = slice(None),
) -> None:
    """A line, with a marker and an interval at the `marked` points."""
    low, high = np.array([interval for _, interval in points])[marked].T
    axes.vlines(x[marked], low, high, color=style["color"], linewidth=0.6, alpha=0.7)
    axes.plot(x, [value for value, _ in points], markevery=marked, clip_on=False, **style)


def _dense(axes: Axes, x: Any, y: Any, offset: float, style: Style) -> None:
    """Markers are staggered by `offset`, from 0 to 1, so that lines that coincide all show."""
    axes.plot(x, y, markevery=(offset * _MARKER_GAP, _MARKER_GAP) if len(x) > 1 else 1, **style)


def _shares(axes: Axes, across: str, up: str, title: str) -> None:
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.04, 1.05), xlabel=across, ylabel=up, title=title)
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0))


def _some(count: int) -> Any:
    return np.linspace(0, count - 1, min(count, _MOST_POINTS)).round().astype(int)
