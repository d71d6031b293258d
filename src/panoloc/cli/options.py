"""Arguments and options that several commands share."""

import math
from pathlib import Path
from typing import Annotated

import typer

from panoloc.cli.output import Format
lazy from panoloc.localization import MIN_CONFIDENCE

_KINDS = "panorama, equirect, mirror, mirror-up, fisheye, fisheye-down, dual-fisheye, forward"


def finite(value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise typer.BadParameter("must be a number")
    return value


def positive(value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise typer.BadParameter("must be a number above 0")
    return value


MapFile = Annotated[Path, typer.Argument(help="A map file.")]
Source = Annotated[str, typer.Argument(help="Images, a video, a bag, a camera, or - for MJPEG.")]
Topic = Annotated[str | None, typer.Option(help="Which camera, if there are several.")]
Fps = Annotated[
    float | None,
    typer.Option(
        callback=positive, help="Frames a second of a bare .h264 or .mjpg, which has no clock."
    ),
]
Camera = Annotated[str, typer.Option(help=f"auto, {_KINDS}, or a camera or calibration file.")]
OtherCamera = Annotated[
    str | None,
    typer.Option("--camera", help="For another camera than the map's: auto, its kind or its file."),
]
OwnMethod = Annotated[
    str | None,
    typer.Option(
        "--method", metavar="MODULE:NAME", help="Only for a map made with a method of your own."
    ),
]
ForwardDeg = Annotated[
    float | None,
    typer.Option(help="How far left of the panorama's middle the front is.", callback=finite),
]
Mirrored = Annotated[
    bool | None,
    typer.Option("--mirrored/--not-mirrored", help="Whether left and right are swapped."),
]
Mask = Annotated[
    Path | None, typer.Option(help="One of the images, with what to ignore painted black.")
]
MinConfidence = Annotated[
    float | None,
    typer.Option(
        min=0, max=1, callback=finite, help="Answer only from this confidence up.  [default: 0.9]"
    ),
]
Odometry = Annotated[
    str | None,
    typer.Option(
        help="The robot's own dead reckoning: a pose file, a bag's topic, or two frames of its "
        "tf, as in odom:base_link."
    ),
]
Form = Annotated[Format, typer.Option("--format")]
NewFolder = Annotated[Path, typer.Option("--output", "-o", help="A new or empty folder.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace this command's earlier output.")
]
Plan = Annotated[
    Path | None,
    typer.Option(help="A floor plan for --report: ROS map_server YAML, or an image."),
]
PlanScale = Annotated[
    float | None, typer.Option(callback=positive, help="Metres a pixel of a --plan image.")
]


def confidence(given: float | None) -> float:
    """The default is not the option's own, since importing it would slow `--help`."""
    return MIN_CONFIDENCE if given is None else given


def radians(degrees: float | None) -> float | None:
    return None if degrees is None else math.radians(math.remainder(degrees, 360))
