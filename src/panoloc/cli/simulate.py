"""`panoloc simulate`."""

import math
from enum import StrEnum
from typing import Annotated

import typer

from panoloc.cli import options
from panoloc.cli.output import Format, print_rows, show_progress
lazy from panoloc.simulation import SCENES, Optics, write_dataset


class Scene(StrEnum):
    BUILDING = "building"
    WAREHOUSE = "warehouse"
    CORRIDOR = "corridor"
    ROOM = "room"


class CameraKind(StrEnum):
    PANORAMA = "panorama"
    EQUIRECT = "equirect"
    MIRROR = "mirror"
    DUAL_FISHEYE = "dual-fisheye"
    FORWARD = "forward"


def simulate(
    output: options.NewFolder,
    scene: Annotated[Scene, typer.Option(help="What to build.")] = Scene.BUILDING,
    camera: Annotated[
        CameraKind, typer.Option(help="What the images look like.")
    ] = CameraKind.PANORAMA,
    seed: Annotated[int, typer.Option(min=0, help="Sets layout, light and people.")] = 0,
    spacing: Annotated[
        float,
        typer.Option(min=0.05, max=5, callback=options.finite, help="Metres between map images."),
    ] = 0.5,
    grid: Annotated[bool, typer.Option("--grid", help="Cover the floor, not a tour.")] = False,
    colour: Annotated[bool, typer.Option("--colour/--grey")] = True,
    turned_deg: Annotated[
        float, typer.Option(callback=options.finite, help="Mount the camera turned to the left.")
    ] = 0,
    mirrored: Annotated[bool, typer.Option("--mirrored", help="Swap left and right.")] = False,
    form: options.Form = Format.CSV,
) -> None:
    """Write a synthetic data set with true poses.

    The folders map, same-day and other-day each hold images and a poses.csv. The last has other
    light, passing people and a tilted camera.

    \b
    Example:
      panoloc simulate -o sim --camera mirror
    """
    written = write_dataset(
        output,
        SCENES[scene](seed),
        Optics(camera.value, turned=math.radians(turned_deg), mirrored=mirrored),
        spacing=spacing,
        grid=grid,
        seed=seed,
        colour=colour,
        progress=show_progress,
    )
    rows = ((str(folder), count) for folder, count in written.items())
    print_rows(("folder", "images"), rows, form)
