"""The figures of the Information Sampling paper."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from panoloc.appearance.sampling import Prior
from panoloc.appearance.sampling_search import WindowRanking
from panoloc.phrases import counted

_WIDTH = 11  # Inches, of a figure.
_MOST_HEIGHT = 5  # Inches, of one image in it.
_LEAST_POINTS = 8  # The side of the smallest window whose number can be read.
_BEST, _OTHERS = "#d55e00", "#56b4e9"
_MOST_BOXES = 16  # Windows that are drawn with their numbers.
_MOST_DOTS = 256  # Windows that are drawn, if they are too small for numbers.
_MOST_DENSE = 400  # Rows or columns of a surface, to keep a page small.


def ranked_windows(prior: Prior, ranking: WindowRanking) -> Figure:
    """The best windows over the mean image; their ranks, apart; and how much each pixel varies."""
    rows, columns = prior.mask.shape
    drawing, (image, ranks, varying) = _image_panels(3, (rows, columns), most_across=3)
    mean = np.ma.array(prior.mean, mask=~prior.mask)
    image.imshow(mean, cmap="gray")
    ranks.imshow(mean, cmap="gray", alpha=0.25)
    across = _WIDTH / ranks.get_gridspec().ncols
    points = 72 * min(across / columns, _MOST_HEIGHT / rows) * ranking.boxes[:, 2:].min(1).max()
    small = points < _LEAST_POINTS
    best = ranking.boxes[: _MOST_DOTS if small else _MOST_BOXES]
    image.set_title(f"The best {counted(len(best), 'window')}, over the mean image", size=10)
    ranks.set_title("Their ranks", size=10)
    ys, xs = (best[:, :2] + (best[:, 2:] - 1) / 2).T
    if small:  # No number would fit, so the rank is a shade.
        image.plot(xs, ys, ".", color=_OTHERS, markersize=3)
        dots = ranks.scatter(xs, ys, 9, range(1, len(best) + 1), cmap="magma")
        drawing.colorbar(dots, ax=ranks, label="Rank", shrink=0.8, ticks=MaxNLocator(integer=True))
    for rank, (top, left, height, width) in enumerate([] if small else best):
        box = (left - 0.5, top - 0.5), width, height
        colour, layer = (_BEST, 3) if rank == 0 else (_OTHERS, 2)
        image.add_patch(Rectangle(*box, fill=False, color=colour, zorder=layer, clip_on=False))
        ranks.add_patch(Rectangle(*box, facecolor="white", edgecolor=colour, zorder=layer))
        size = min(9, 0.65 * points)  # Two digits then fit within a window.
        ranks.text(xs[rank], ys[rank], rank + 1, ha="center", va="center", size=size, zorder=4)
    shown = varying.imshow(np.ma.array(np.sqrt(prior.variance), mask=~prior.mask), vmin=0)
    varying.set_title("Standard deviation of each pixel", size=10)
    drawing.colorbar(shown, ax=varying, label="Grey levels", shrink=0.8)
    return drawing


def information_curves(rankings: Mapping[str, WindowRanking]) -> Figure:
    """The fall in uncertainty U, against rank: for each window alone, and with those before it."""
    drawing = Figure((_WIDTH, 3.4), layout="constrained")
    alone, together = drawing.subplots(1, 2)
    for (name, ranking), dashes in zip(rankings.items(), cycle(("-", "--", ":")), strict=False):
        ranks = np.arange(1, len(ranking.alone) + 1)
        marker = "." if len(ranks) <= 64 else ""
        alone.plot(ranks, ranking.alone, marker=marker, linestyle=dashes, label=name)
        together.plot(ranks, ranking.together, marker=marker, linestyle=dashes, label=name)
    for axes, title in ((alone, "Each window alone"), (together, "With the windows before it")):
        axes.set(title=title, xlabel="Rank", ylabel="Information", ylim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#e4e7eb")
    together.legend(frameon=False, loc="lower right")
    return drawing


def distance_surfaces(distances: Mapping[str, NDArray[Any]]) -> Figure:
    """Each (queries, places) matrix seen from above, with a dot at each query's minimum."""
    drawing = Figure((_WIDTH, _WIDTH / len(distances) * 0.85), layout="constrained")
    panels = drawing.subplots(1, len(distances), squeeze=False)[0]
    for axes, (name, matrix) in zip(panels, distances.items(), strict=True):
        drawing.colorbar(axes.imshow(matrix, aspect="auto", vmin=0), ax=axes)
        queries = np.arange(0, len(matrix), 1 + len(matrix) // _MOST_DENSE)
        axes.plot(matrix[queries].argmin(axis=1), queries, ".", color="white", markersize=3)
        axes.set(title=name, xlabel="Place", ylabel="Query")
    return drawing


def image_table(titles: Sequence[str], rows: Sequence[Sequence[NDArray[Any]]]) -> Figure:
    """Grey images from 0 to 255, with one title a column. Wide ones are stacked instead."""
    images = [image for row in rows for image in row]
    drawing, panels = _image_panels(len(images), images[0].shape, most_across=len(titles))
    for number, (axes, image) in enumerate(zip(panels, images, strict=True)):
        axes.imshow(image, cmap="gray", vmin=0, vmax=255)
        axes.set_title(titles[number % len(titles)], size=9)
    return drawing


def _image_panels(count: int, shape: tuple[int, ...], most_across: int) -> tuple[Figure, list[Any]]:
    aspect = shape[0] / shape[1]
    across = most_across if aspect > 0.3 else 1
    down = -(-count // across)
    height = min(_WIDTH / across * aspect * 0.9, _MOST_HEIGHT) + 0.35
    drawing = Figure((_WIDTH, down * height), layout="constrained")
    panels = list(drawing.subplots(down, across, squeeze=False).ravel())
    for axes in panels:
        axes.set_axis_off()
    return drawing, panels
