"""An image as it was taken."""

from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from panoloc.geometry import Pose, Pose3D


@dataclass(frozen=True, eq=False)
class Frame:
    """One image and what is known about it.

    Attributes:
        image: Grey (rows, columns) or RGB (rows, columns, 3).
        time: Seconds.
        odometry: The robot's own dead reckoning, in any fixed frame. Trackers use it.
        name: A file's base name, or `run.mp4#123` in a recording.
        pose: Where the image was taken: a place's pose in `build`, the truth in `evaluate`.
            No locator or tracker reads it. A `Pose3D` may be given; `pose3d` gives it back.
        has_yaw: False if `pose` came with a position only; its yaw is then 0.
        label: A name for the place, such as a room.
        crop: If the file says that it is equirectangular, or part of that: the elevations of its
            top and bottom edges, its width and, if it was cut off centre, the bearing of its
            middle in the whole panorama. Radians. Only `Source.sample` fills it.
        camera_info: The ROS `CameraInfo` message recorded with it. Only `Source.sample` fills it.
        off_plane: The z, pitch and roll of a `Pose3D` given as `pose`.
        gravity: Which way is up, as an accelerometer at rest reads it: x forward, y left and z up
            in the robot's frame. Any length will do; level is (0, 0, 9.8). It is a sensor's
            reading and not the truth, so locators may use it. A bag's IMU fills it.
        zenith: Which way is up, as a unit vector in the image's own frame, before any mounting:
            x towards the middle of the whole panorama, y to the left of that, z to its top edge.
            A photo's GPano pitch and roll fill it, unless both are 0.
        focal: The focal length, as a share of the image's longer side, so that it holds when the
            image is shrunk. A photo's EXIF fills it, if what that says is plausible.
    """

    image: NDArray[Any] = field(repr=False)
    time: float | None = None
    odometry: Pose | None = None
    name: str = ""
    pose: Pose | None = None
    has_yaw: bool = True
    label: str = ""
    crop: tuple[float, ...] | None = None
    camera_info: Any = field(default=None, repr=False)
    off_plane: tuple[float, float, float] = (0.0, 0.0, 0.0)
    gravity: tuple[float, float, float] | None = None
    zenith: tuple[float, float, float] | None = None
    focal: float | None = None

    def __post_init__(self) -> None:
        # Programs unpack these as x, y and yaw, whatever was given.
        pose: object = self.pose
        odometry: object = self.odometry
        if isinstance(pose, Pose3D):
            vars(self).update(pose=pose.planar, off_plane=(pose.z, pose.pitch, pose.roll))
        if isinstance(odometry, Pose3D):
            vars(self).update(odometry=odometry.planar)

    @property
    def pose3d(self) -> Pose3D | None:
        """`pose`, with its height and lean. Those are 0 unless they were given."""
        if self.pose is None:
            return None
        (x, y, yaw), (z, pitch, roll) = self.pose, self.off_plane
        return Pose3D(x, y, z, yaw, pitch, roll)
