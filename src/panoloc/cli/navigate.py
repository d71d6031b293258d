"""`panoloc navigate`."""

from typing import Annotated

import typer

from panoloc.cli import options
from panoloc.cli.output import Format, degrees, print_rows, rounded
from panoloc.report.cells import Cell
lazy from panoloc.frame import Frame
lazy from panoloc.maps import Map
lazy from panoloc.navigation import Navigator, Step
lazy from panoloc.sources import read

COLUMNS = (
    *("frame", "time", "status", "place", "next_place", "bearing_deg"),
    *("remaining_places", "remaining_m", "confidence", "pace", "reason"),
)


def navigate(
    map_file: options.MapFile,
    source: options.Source,
    to: Annotated[
        str | None, typer.Option(metavar="GOAL", help="A label, a place's number or a photo.")
    ] = None,
    follow: Annotated[
        str | None, typer.Option(metavar="PASS", help="Drive a taught pass whole: name or number.")
    ] = None,
    reverse: Annotated[bool, typer.Option("--reverse", help="Follow it backwards.")] = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="Take the pass up where the robot is.")
    ] = False,
    min_confidence: options.MinConfidence = None,
    form: options.Form = Format.CSV,
    camera: options.OtherCamera = None,
    method: options.OwnMethod = None,
    forward_deg: options.ForwardDeg = None,
    mirrored: options.Mirrored = None,
    odometry: options.Odometry = None,
    topic: options.Topic = None,
    fps: options.Fps = None,
) -> None:
    """Give steering advice, one row a frame. It sees no obstacles.

    The status is going, arrived or lost. The bearing is in degrees to the left of the robot's
    front, and the pace is the share of its usual speed at which it may drive forward. The last
    column says why it is lost.

    \b
    Example:
      panoloc navigate office.map /dev/video0 --to kitchen
      panoloc navigate field.map run.mp4 --follow rows.mp4 --reverse
    """
    if (to is None) == (follow is None):
        raise typer.BadParameter("pass either --to or --follow")
    if follow is None and (reverse or resume):
        raise typer.BadParameter("--reverse and --resume need --follow")

    with Map.open(map_file, method) as site:
        navigator = Navigator(
            site,
            to,
            follow=follow,
            reverse=reverse,
            resume=resume,
            forward=options.radians(forward_deg),
            mirrored=mirrored,
            min_confidence=options.confidence(min_confidence),
            camera=camera,
        )
        frames = read(source, topic=topic, fps=fps, odometry=odometry, grey=True)
        print_rows(COLUMNS, (_row(*advice) for advice in navigator.run(frames)), form)


def _row(frame: Frame, step: Step) -> tuple[Cell, ...]:
    return (
        *(frame.name, frame.time, step.status.value, step.fix.place, step.next_place),
        *(degrees(step.bearing), step.remaining_places, rounded(step.remaining_m)),
        *(rounded(step.fix.confidence), rounded(step.pace), step.reason and step.reason.value),
    )
