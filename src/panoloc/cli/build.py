"""`panoloc build`."""

import logging
import signal
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated

import typer

from panoloc.cli import options
from panoloc.cli.inputs import input_files
from panoloc.cli.output import show_progress
from panoloc.report.files import check_unread
lazy from panoloc.cameras import read_mask
lazy from panoloc.mapping import Mapper
lazy from panoloc.mapping.builder import READING
lazy from panoloc.sources import one_recording
lazy from panoloc.sources.files import in_order, is_image_name
lazy from panoloc.sources.names import is_grid_pattern

log = logging.getLogger(__name__)


def build(
    sources: Annotated[list[str], typer.Argument(help="Folders, videos, bags or a camera.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The map file.")],
    poses: Annotated[
        list[str] | None,
        typer.Option(
            help="A pose file, a bag's topic, two frames of its tf as in map:base_link, a pattern "
            "such as 'cv_{x}_{y}_*', or none. Repeat it for each source. [default: auto]"
        ),
    ] = None,
    spacing: Annotated[float | None, typer.Option(help="Metres a step, for a pattern.")] = None,
    odometry: Annotated[
        list[str] | None,
        typer.Option(
            help="Dead reckoning, for the scale: a pose file or a bag's topic, one per pass."
        ),
    ] = None,
    camera_height: Annotated[
        float | None, typer.Option(help="Metres above the floor, for the scale.")
    ] = None,
    camera: options.Camera = "auto",
    method: Annotated[
        str | None,
        typer.Option(
            help="edges (the default), fourier, fourier-pca, hog, eigenspace, attention or dinov2; "
            "parameters follow a colon, as in fourier:terms=2. Your own is module:Name."
        ),
    ] = None,
    thin: Annotated[
        bool | None,
        typer.Option("--thin/--every-frame", help="Keep only distinct views, as for recordings."),
    ] = None,
    append: Annotated[bool, typer.Option("--append", help="Add to an existing map.")] = False,
    overwrite: options.Overwrite = False,
    forward_deg: options.ForwardDeg = None,
    mirrored: options.Mirrored = None,
    yaw_clockwise: Annotated[
        bool | None,
        typer.Option(
            "--yaw-clockwise/--yaw-counter-clockwise", help="Which way the poses' yaw runs."
        ),
    ] = None,
    mask: options.Mask = None,
    keep_views: Annotated[
        bool | None,
        typer.Option(
            "--keep-views/--no-views",
            help="Store views, for poses between places and steering. [default: by method]",
        ),
    ] = None,
    topic: options.Topic = None,
    fps: options.Fps = None,
) -> None:
    """Make a map. Each source is one pass; a poses.csv in a folder is used.

    The mounting and the sign of yaw are worked out unless given. Ctrl-C stops reading and keeps
    what was read.

    \b
    Example:
      panoloc build tour/ -o office.map
      panoloc build night.mp4 -o office.map --append
    """
    if append and overwrite:
        raise typer.BadParameter("pass --append or --overwrite, not both")
    if spacing is not None and not any(map(_needs_spacing, poses or ())):
        raise typer.BadParameter(
            "--spacing needs a --poses pattern or COLMAP's poses; for fewer places pass --thin"
        )
    passes = _passes(sources, poses or ["auto"])
    wheels_of = _for_each(len(passes), odometry or ["none"], "--odometry")
    if not append:
        named = [source for source, _ in passes]
        check_unread(
            [output], input_files(named, topic, [*(poses or ()), *(odometry or ()), mask], [camera])
        )
    with Mapper(
        output,
        camera=camera,
        method=method,
        append=append,
        overwrite=overwrite,
        forward=options.radians(forward_deg),
        mirrored=mirrored,
        yaw_clockwise=yaw_clockwise,
        mask=None if mask is None else read_mask(mask),
        keep_views=keep_views,
        camera_height=camera_height,
        progress=_progress,
    ) as mapper:
        for (source, posed), wheels in zip(passes, wheels_of, strict=True):
            mapper.add_source(
                source,
                thin=thin,
                poses=posed,
                odometry=wheels,
                spacing=spacing,
                topic=topic,
                fps=fps,
            )


def _needs_spacing(poses: str) -> bool:
    is_colmap = Path(poses).stem == "images"
    return is_colmap or is_grid_pattern(poses)


def _passes(sources: list[str], poses: list[str]) -> list[tuple[str | list[str], str]]:
    """Each source with its poses. Image files, as from a shell's `tour/*.jpg`, are one source."""
    passes: list[str | list[str]] = [*sources]
    if len(sources) > 1 and all(is_image_name(name) and Path(name).is_file() for name in sources):
        passes = [in_order(sources)]
    elif len(sources) > 1 and one_recording(sources):
        passes = [sources]
    return list(zip(passes, _for_each(len(passes), poses, "--poses"), strict=True))


def _for_each(count: int, values: list[str], flag: str) -> list[str]:
    # One value serves every pass, unless it is a file. Passes often have the same names or times,
    # and would then get each other's poses.
    if len(values) == 1 and not Path(values[0]).is_file():
        return values * count
    if len(values) != count:
        raise typer.BadParameter("give it once for each source, in order.", param_hint=flag)
    return values


def _progress[Item](items: Iterable[Item], task: str, total: int | None) -> Iterator[Item]:
    """Ctrl-C ends the reading at once. After that it would lose the map, so it takes two."""
    if task != READING:
        yield from show_progress(items, task, total)
        return
    _on_stop(signal.default_int_handler)
    try:
        yield from show_progress(items, task, total)
    finally:
        _on_stop(_ask_again)


def _ask_again(*_: object) -> None:
    log.warning("Finishing the map; press Ctrl-C again to give it up.")
    _on_stop(signal.default_int_handler)


def _on_stop(handler: Callable[..., object]) -> None:
    """A service manager's request to stop is treated as Ctrl-C is."""
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, handler)
