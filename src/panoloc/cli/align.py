"""`panoloc align`."""

from pathlib import Path
from typing import Annotated

import typer

from panoloc.cli import options
from panoloc.cli.output import show_progress
lazy from panoloc import mapping


def align(
    map_file: options.MapFile,
    poses: Annotated[
        Path | None, typer.Option(help="A pose table for two or more of its frames.")
    ] = None,
    distance: Annotated[
        tuple[str, str, float] | None,
        typer.Option(
            metavar="A B METRES", help="Two places, by number or label, and how far apart."
        ),
    ] = None,
    camera_height: Annotated[float | None, typer.Option(help="Metres above the floor.")] = None,
    method: options.OwnMethod = None,
) -> None:
    """Give a map its scale and frame, from a few poses, one distance or the camera's height.

    \b
    Example:
      panoloc align office.map --distance door window 12.4
      panoloc align office.map --poses corners.csv
    """
    mapping.align(
        map_file,
        poses=poses,
        distance=distance,
        camera_height=camera_height,
        method=method,
        progress=show_progress,
    ).close()
