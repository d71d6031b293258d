"""`panoloc serve`."""

import os
import signal
from typing import Annotated

import typer

from panoloc.cli import options
lazy from panoloc.geometry import Pose
lazy from panoloc.service.inbox import Inbox
lazy from panoloc.service.loop import Service
lazy from panoloc.service.settings import Settings


def _positive(text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(callback=options.positive, help=text)
    return option


def serve(
    map_file: options.MapFile,
    max_speed: Annotated[float, _positive("Metres a second.")] = 0.2,
    max_turn_rate: Annotated[float, _positive("Radians a second.")] = 0.8,
    timeout: Annotated[
        float, _positive("Stop if an image is older than so many seconds, or none comes.")
    ] = 0.5,
    camera_x: Annotated[
        float | None,
        typer.Option(callback=options.finite, help="Metres ahead of the wheels' axis."),
    ] = None,
    camera_y: Annotated[
        float | None, typer.Option(callback=options.finite, help="Metres left of its middle.")
    ] = None,
    camera_height: Annotated[
        float | None, _positive("Metres above the floor: a taught map's scale, with no odometry.")
    ] = None,
    camera: options.OtherCamera = None,
    forward_deg: options.ForwardDeg = None,
    mirrored: options.Mirrored = None,
    min_confidence: options.MinConfidence = None,
    ros: Annotated[bool, typer.Option("--ros", help="Also speak ROS 2, for the node.")] = False,
    map_frame: Annotated[str, typer.Option(help="With --ros.")] = "map",
    base_frame: Annotated[str, typer.Option(help="With --ros.")] = "base_link",
    publish_tf: Annotated[bool, typer.Option(help="With --ros: map to odom.")] = True,
) -> None:
    """Locate, steer and learn for a robot's own program, over standard input and output.

    Each record is a line of JSON, and an image's bytes follow its line. The map need not exist
    until a pass has been taught. It sees no obstacles.

    \b
    Example:
      panoloc serve office.map --max-speed 0.3
    """
    is_placed = camera_x is not None or camera_y is not None
    settings = Settings(
        max_speed=max_speed,
        max_turn_rate=max_turn_rate,
        timeout=timeout,
        min_confidence=options.confidence(min_confidence),
        camera_at=Pose(camera_x or 0.0, camera_y or 0.0) if is_placed else None,
        camera=camera,
        forward=options.radians(forward_deg),
        mirrored=mirrored,
        camera_height=camera_height,
        map_frame=map_frame,
        base_frame=base_frame,
        publish_tf=publish_tf,
    )
    # Copies of both, so that nothing that a library prints can get into the stream.
    inbox = Inbox(os.fdopen(os.dup(0), "rb"))
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    service = Service(map_file, settings, inbox, output, ros=ros)
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: inbox.close())
    service.run()
