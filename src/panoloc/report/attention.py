"""The page of `panoloc attention`."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from panoloc.appearance.sampling import Prior
from panoloc.appearance.sampling_search import WindowRanking
from panoloc.phrases import counted
from panoloc.report.page import Html, figure, note, page, table, tag
from panoloc.report.papers import image_table, information_curves, ranked_windows
from panoloc.sources.source import spread

_MOST_UNSEEN = 2  # That are shown. All count in the errors.
_TOO_FEW = "Too few images differ for any to be left out. Name others with --unseen."


class Unseen(NamedTuple):
    """Images, with a prior and a ranking that were made without them. `origin` says whose."""

    images: Sequence[NDArray[Any]]
    origin: str
    prior: Prior
    ranking: WindowRanking


def attention_page(
    source: str,
    prior: Prior,
    ranking: WindowRanking,
    search: str,
    example: NDArray[Any],
    unseen: Unseen | None,
) -> str:
    """A self-contained page. `example` is one of the prior's own images."""
    rows, columns = prior.mask.shape
    counts = sorted({1, min(4, len(ranking.boxes)), len(ranking.boxes)})
    titles = ["Image", *(f"From the best {count}" for count in counts)]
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
        tag("h2", "Images that it was not fitted to"),
        *(_unseen_part(unseen, counts, titles) if unseen else [note(_TOO_FEW)]),
        tag("h2", "An image that it was fitted to"),
        figure(
            image_table(titles, [[example, *_rebuilt(example, prior, ranking, counts)]]),
            "This flatters the method, since the image is part of the prior.",
        ),
    )


def _unseen_part(unseen: Unseen, counts: Sequence[int], titles: Sequence[str]) -> Iterator[Html]:
    images, origin, prior, ranking = unseen
    shown, squares = [], []
    for number, image in enumerate(images):
        rebuilt = _rebuilt(image, prior, ranking, counts)
        guesses = prior.mean, *rebuilt
        squares.append([np.square(guess - image)[prior.mask].mean() for guess in guesses])
        if number in spread(len(images), _MOST_UNSEEN):
            shown.append([image, *rebuilt])
    errors = (f"{error:.1f}" for error in np.sqrt(np.mean(squares, axis=0)))
    yield tag("p", f"{counted(len(images), 'image')} {origin}.")
    yield table(["", "The mean image", *titles[1:]], [["RMS error, grey levels", *errors]])
    yield figure(image_table(titles, shown))


def _rebuilt(
    image: NDArray[Any], prior: Prior, ranking: WindowRanking, counts: Sequence[int]
) -> list[NDArray[Any]]:
    """From each count of the best windows."""
    selections = (ranking.pixels(slice(count)) for count in counts)
    return [prior.reconstruct(pixels, image.ravel()[pixels]) for pixels in selections]
