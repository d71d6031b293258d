"""`panoloc home`."""

from typing import Annotated

import typer

from panoloc.cli import options
from panoloc.cli.output import Format, degrees, print_rows, rounded
lazy from panoloc.cameras import read_mask
lazy from panoloc.localization.query import CAMERA_SAMPLES
lazy from panoloc.navigation import Homing
lazy from panoloc.sources import read

COLUMNS = ("frame", "time", "bearing_deg", "relative_yaw_deg", "confidence")


def home(
    goal_image: Annotated[str, typer.Argument(help="An all-round image taken at the goal.")],
    source: options.Source,
    min_confidence: options.MinConfidence = None,
    form: options.Form = Format.CSV,
    camera: options.Camera = "auto",
    forward_deg: options.ForwardDeg = None,
    mirrored: options.Mirrored = None,
    mask: options.Mask = None,
    topic: options.Topic = None,
    fps: options.Fps = None,
) -> None:
    """Give the direction to where one image was taken, with no map.

    Bearings are degrees to the left of the front. They are empty for a view of somewhere else, and
    at the goal itself.

    \b
    Example:
      panoloc home dock.jpg run.mp4
    """
    frames = read(source, topic=topic, fps=fps, grey=True)
    homing = Homing(
        goal_image,
        camera,
        forward=options.radians(forward_deg),
        mirrored=mirrored,
        mask=None if mask is None else read_mask(mask),
        min_confidence=options.confidence(min_confidence),
        samples=frames.sample(CAMERA_SAMPLES),
    )
    rows = (
        (frame.name, frame.time, degrees(bearing), degrees(yaw), rounded(confidence))
        for frame, (bearing, yaw, confidence) in homing.run(frames)
    )
    print_rows(COLUMNS, rows, form)
