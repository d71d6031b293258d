"""`panoloc attention`."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from enum import StrEnum
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option
lazy import cv2
lazy from numpy.typing import NDArray

from panoloc.cli import options
from panoloc.cli.inputs import input_files
from panoloc.cli.output import Format, explaining_memory, print_rows, rounded, show_progress
from panoloc.errors import SourceError
from panoloc.report.files import check_output, check_unread, write_page
lazy from panoloc.appearance.sampling import Prior
lazy from panoloc.appearance.sampling_search import rank_windows
lazy from panoloc.cameras import Camera, naming
lazy from panoloc.cameras.images import read_mask, resized_mask, size_of
lazy from panoloc.cameras.projection import Projection
lazy from panoloc.frame import Frame
lazy from panoloc.pixels import Size
lazy from panoloc.report.attention import Unseen, attention_page
lazy from panoloc.sources import read

COLUMNS = ("rank", "top", "left", "height", "width", "information_alone", "information_together")
# The report tests on the last tenth of the images, which wait in memory. They are one stretch,
# since a frame between two fitted ones would be as good as seen.
_HELD_SHARE = 0.1
_MOST_HELD = 32


class Search(StrEnum):
    GREEDY = "greedy"
    SIMPLE = "simple"


@explaining_memory("shrink the images with --resize, or use fewer --frames")
def attention(
    source: Annotated[str, Argument(help="Images of one size, raw or unwrapped, or a recording.")],
    window: Annotated[
        str | None,
        Option(
            metavar="SIZE",
            help="Such as 32, 64x16, or 1 for pixels. [default: a quarter of the shorter side]",
        ),
    ] = None,
    count: Annotated[int, Option(min=1, help="Rank at most so many windows.")] = 1000,
    search: Annotated[
        Search, Option(help="Judge a window given the better ones, or alone.")
    ] = Search.GREEDY,
    resize: Annotated[
        str | None, Option(metavar="SIZE", help="Shrink the images first, such as to 256x64.")
    ] = None,
    mask: options.Mask = None,
    noise_variance: Annotated[
        float | None, Option(help="In squared grey levels. [default: half a pixel's mean variance]")
    ] = None,
    variance_floor: Annotated[
        float | None, Option(help="[default: a millionth of the noise variance]")
    ] = None,
    frames: Annotated[int | None, Option(min=2, help="Use only the first so many.")] = None,
    topic: options.Topic = None,
    fps: options.Fps = None,
    report: Annotated[Path | None, Option(help="Write one self-contained HTML page.")] = None,
    unseen: Annotated[
        str | None,
        Option(
            metavar="SOURCE",
            help="Other images for the report to rebuild. [default: leave out the last tenth]",
        ),
    ] = None,
    overwrite: options.Overwrite = False,
    form: options.Form = Format.CSV,
) -> None:
    """Rank windows or pixels by Information Sampling.

    The best are those that tell most about the rest of the image. Information is the fall in the
    log determinant of the error covariance, for a window alone and together with those before it.

    \b
    Example:
      panoloc attention tour/ --window 32 --report windows.html
      panoloc attention tour/ --window 1 --count 64
    """
    box, size = _size(window, "--window"), _size(resize, "--resize")
    if unseen and not report:
        raise BadParameter("--unseen needs --report")

    if report:
        check_unread([report], input_files(filter(None, [source, unseen]), topic, [mask]))
        check_output(report, overwrite=overwrite)
    opened = read(source, topic=topic, fps=fps, grey=True)
    if opened.is_live and not frames:
        raise SourceError(f"{opened.name}: may never end; say how many --frames to use")
    stream = iter(show_progress(islice(opened, frames), "Reading", frames or opened.count))
    first = next(stream)
    shape = first.image.shape
    if size and (size[0] > shape[1] or size[1] > shape[0]):
        raise SourceError(f"{opened.name}: is {_text(shape)}, and --resize can only shrink it")

    others = read(unseen, topic=topic, fps=fps, grey=True).sample(_MOST_HELD) if unseen else []
    given = list(_images(others, shape, size))

    total = min(filter(None, [frames, opened.count]), default=0)
    held_count = min(max(int(total * _HELD_SHARE), 1), _MOST_HELD)
    held: deque[NDArray[Any]] = deque(maxlen=held_count)
    images = _images(stream, shape, size)
    example = _shrunk(first.image, size)
    early = Prior.fit(
        chain([example], _all_but_last(images, held)),
        _mask(mask, first.image, size or (shape[1], shape[0])) if mask else None,
        noise_variance=noise_variance,
        variance_floor=variance_floor,
    )
    prior = early.updated(held)
    if not prior.variance.any():
        raise SourceError(f"{opened.name}: nothing changes; give two or more images that differ")
    side = max(min(prior.mask.shape) // 4, 1)
    width, height = box or (side, side)
    ranking = rank_windows(prior, (height, width), count, search.value, show_progress)
    if report:
        test = Unseen(given, f"from {unseen}", prior, ranking) if given else None
        if not test and early.variance.any():
            without = rank_windows(early, (height, width), count, search.value, show_progress)
            origin = "from the end of the source. The prior and the windows were found without them"
            test = Unseen(held, origin, early, without)
        write_page(report, attention_page(opened.name, prior, ranking, search.value, example, test))
    ranked = zip(ranking.boxes.tolist(), ranking.alone, ranking.together, strict=True)
    rows = (
        (rank, *place, rounded(float(alone)), rounded(float(together)))
        for rank, (place, alone, together) in enumerate(ranked, 1)
    )
    print_rows(COLUMNS, rows, form)


def _size(text: str | None, option: str) -> Size | None:
    """Width and height."""
    if text is None:
        return None
    found = re.fullmatch(r"([1-9]\d{0,5})(?:\s*x\s*([1-9]\d{0,5}))?", text.strip().lower())
    if not found:
        raise BadParameter("give a side such as 32, or WIDTHxHEIGHT.", param_hint=option)
    return int(found[1]), int(found[2] or found[1])


def _text(shape: tuple[int, ...]) -> str:
    return f"{shape[1]}x{shape[0]}"


def _shrunk(image: NDArray[Any], size: Size | None) -> NDArray[Any]:
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA) if size else image


def _images(
    frames: Iterable[Frame], shape: tuple[int, ...], size: Size | None
) -> Iterator[NDArray[Any]]:
    for frame in frames:
        if frame.image.shape != shape:
            raise SourceError(
                f"{frame.name}: is {_text(frame.image.shape)}, but the first image is "
                f"{_text(shape)}; keep to one camera's images"
            )
        yield _shrunk(frame.image, size)


def _all_but_last[Item](items: Iterable[Item], last: deque[Item]) -> Iterator[Item]:
    """As many as `last` has room for are left in it."""
    for item in items:
        if len(last) == last.maxlen:
            yield last.popleft()
        last.append(item)


def _mask(path: Path, image: NDArray[Any], size: Size) -> NDArray[Any]:
    """Read as a camera's mask is, so that one file serves every command."""
    drawn = read_mask(path)
    camera = Camera.of(Projection.flat("forward", size_of(image)))
    with naming(path):
        shown = camera.with_mask_image(drawn).image_mask
    assert shown is not None
    return resized_mask(shown, size)
