"""What the service is told when it starts."""

from dataclasses import dataclass

from panoloc.geometry import Pose


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The command's options.

    Attributes:
        max_speed, max_turn_rate: Metres and radians a second.
        timeout: Seconds. The robot stops if an image is older, or if none comes for so long.
        camera_at: The camera's position on the robot, if it is not to come from `tf`.
        camera, forward, mirrored, min_confidence: As for `Navigator`.
        camera_height: As for `Mapper`.
    """

    max_speed: float
    max_turn_rate: float
    timeout: float
    min_confidence: float
    camera_at: Pose | None = None
    camera: str | None = None
    forward: float | None = None
    mirrored: bool | None = None
    camera_height: float | None = None
    map_frame: str = "map"
    base_frame: str = "base_link"
    publish_tf: bool = True
