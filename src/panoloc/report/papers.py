"""The figures of the Information Sampling paper, and the page of `panoloc attention`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from panoloc.appearance.sampling import Prior
from panoloc.appearance.sampling_search import WindowRanking
from panoloc.phrases import counted
from panoloc.report.page import figure, note, page, tag

_WIDTH = 11
_BEST, _OTHERS = "#d55e00", "#56b4e9"
_MOST_DOTS, _MOST_BOXES = 256, 16
_MOST_DENSE = 400  # Rows or columns of a surface, to keep a page small.


def ranked_windows(prior: Prior, ranking: WindowRanking) -> Figure:
    """The best windows over the mean image, numbered by rank; and how much each pixel varies."""
    drawing, (ranks, spread) = _image_panels(2, prior.mask.shape, most_across=2)
    ranks.imshow(np.ma.array(prior.mean, mask=~prior.mask), cmap="gray")
    small = ranking.boxes[:, 3].max() < prior.mask.shape[1] / 100
    best = ranking.boxes[: _MOST_DOTS if small else _MOST_BOXES]
    ranks.set_title(f"The best {counted(len(best), 'window')}, over the mean image")
    for rank, (top, left, height, width) in enumerate(best):
        colour, layer = (_BEST, 3) if rank == 0 else (_OTHERS, 2)
        x, y = left + (width - 1) / 2, top + (height - 1) / 2
        if small:
            ranks.plot(x, y, ".", color=colour, zorder=layer)
        else:
            outline = Rectangle((left - 0.5, top - 0.5), width, height, fill=False, zorder=layer)
            outline.set(color=colour, linewidth=2 if rank == 0 else 1.2)
            ranks.add_patch(outline)
            back = {"facecolor": "white", "alpha": 0.85, "linewidth": 0, "pad": 1.5}
            ranks.text(x, y, rank + 1, ha="center", va="center", size=9, bbox=back, zorder=4)
    shown = spread.imshow(np.ma.array(np.sqrt(prior.variance), mask=~prior.mask), vmin=0)
    spread.set_title("Standard deviation of each pixel")
    drawing.colorbar(shown, ax=spread, label="Grey levels", shrink=0.8)
    return drawing


def information_curves(rankings: Mapping[str, WindowRanking]) -> Figure:
    """The fall in uncertainty U, against rank: for each window alone, and with those before it."""
    drawing = Figure((_WIDTH, 3.4), layout="constrained")
    alone, together = drawing.subplots(1, 2)
    for name, ranking in rankings.items():
        ranks = np.arange(1, len(ranking.alone) + 1)
        marker = "." if len(ranks) <= 64 else ""
        alone.plot(ranks, ranking.alone, marker=marker, label=name)
        together.plot(ranks, ranking.together, marker=marker, label=name)
    for axes, title in ((alone, "Each window alone"), (together, "With the windows before it")):
        axes.set(title=title, xlabel="Rank", ylabel="Information", ylim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#e4e7eb")
    together.legend(frameon=False)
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


def attention_page(
    source: str, prior: Prior, ranking: WindowRanking, search: str, examples: Sequence[NDArray[Any]]
) -> str:
    """A self-contained page, with `examples` of the prior's images rebuilt from the windows."""
    rows, columns = prior.mask.shape
    counts = sorted({1, min(4, len(ranking.boxes)), len(ranking.boxes)})
    selections = [ranking.pixels(slice(count)) for count in counts]
    titles = ["Image", *(f"From the best {count}" for count in counts)]
    rebuilt = [
        [image, *(prior.reconstruct(pixels, image.ravel()[pixels]) for pixels in selections)]
        for image in examples
    ]
    return page(
        "Where to look",
        tag("p", f"Information Sampling on {prior.count:,} images from {source}."),
        note(
            f"Size {columns}x{rows}, {search} search, noise variance {prior.noise_variance:.3g}, "
            f"variance floor {prior.variance_floor:.3g}."
        ),
        figure(ranked_windows(prior, ranking)),
        figure(
            information_curves({search: ranking}),
            "Information is the fall in uncertainty: higher is better.",
        ),
        figure(
            image_table(titles, rebuilt),
            "The prior has seen these images. New ones are rebuilt less well.",
        ),
    )


def _image_panels(count: int, shape: tuple[int, ...], most_across: int) -> tuple[Figure, list[Any]]:
    aspect = shape[0] / shape[1]
    across = most_across if aspect > 0.3 else 1
    down = -(-count // across)
    height = min(_WIDTH / across * aspect * 0.9, 5) + 0.35
    drawing = Figure((_WIDTH, down * height), layout="constrained")
    panels = list(drawing.subplots(down, across, squeeze=False).ravel())
    for axes in panels:
        axes.set_axis_off()
    return drawing, panels
