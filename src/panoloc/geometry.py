"""Poses and angles as in ROS (REP 103): x forward, y left, radians counter-clockwise."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


def wrap[Angle: (float, NDArray[Any])](angle: Angle) -> Angle:
    """The same angle, or array of angles, in [-pi, pi)."""
    wrapped: Angle = (angle + math.pi) % math.tau - math.pi
    return wrapped


class Pose(NamedTuple):
    """A position in metres and a heading in radians."""

    x: float
    y: float
    yaw: float = 0.0

    def compose(self, step: Pose) -> Pose:
        """Where `step`, given in this pose's own frame, leads."""
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        return Pose(
            self.x + cos * step.x - sin * step.y,
            self.y + sin * step.x + cos * step.y,
            wrap(self.yaw + step.yaw),
        )

    def step_to(self, other: Pose) -> Pose:
        """`other` as seen from this pose: the inverse of `compose`."""
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        dx, dy = other.x - self.x, other.y - self.y
        return Pose(cos * dx + sin * dy, cos * dy - sin * dx, wrap(other.yaw - self.yaw))

    def distance_to(self, other: Pose) -> float:
        return math.hypot(other.x - self.x, other.y - self.y)

    def bearing_to(self, other: Pose) -> float:
        """The direction of `other`, from this pose's forward direction."""
        return wrap(math.atan2(other.y - self.y, other.x - self.x) - self.yaw)


class Pose3D(NamedTuple):
    """A position in metres and an orientation in radians.

    It turns about z, then y, then x, as in ROS: positive pitch is nose down, and positive roll is
    left side up.
    """

    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    yaw: float = 0.0
    pitch: float = 0.0
    roll: float = 0.0

    @classmethod
    def level(cls, pose: Pose) -> Pose3D:
        return cls(pose.x, pose.y, 0.0, pose.yaw)

    @classmethod
    def from_matrix(cls, position: Iterable[float], rotation: NDArray[Any]) -> Pose3D:
        """`rotation` is (3, 3), and takes directions in the body's frame to the world's."""
        (xx, xy, _), (yx, yy, _), (zx, zy, zz) = rotation.tolist()
        x, y, z = map(float, position)
        pitch = math.atan2(-zx, math.hypot(xx, yx))
        if abs(zx) > 1 - 1e-12:  # Straight up or down, yaw and roll are one turn.
            return cls(x, y, z, math.atan2(-xy, yy), pitch, 0.0)
        return cls(x, y, z, math.atan2(yx, xx), pitch, math.atan2(zy, zz))

    @property
    def planar(self) -> Pose:
        return Pose(self.x, self.y, self.yaw)

    @property
    def position(self) -> NDArray[np.float64]:
        return np.array(self[:3], float)

    @property
    def rotation(self) -> NDArray[np.float64]:
        """As `from_matrix` takes it."""
        cy, cp, cr = math.cos(self.yaw), math.cos(self.pitch), math.cos(self.roll)
        sy, sp, sr = math.sin(self.yaw), math.sin(self.pitch), math.sin(self.roll)
        return np.array(
            (
                (cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr),
                (sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr),
                (-sp, cp * sr, cp * cr),
            )
        )

    @property
    def quaternion(self) -> tuple[float, float, float, float]:
        """x, y, z and w, as in ROS."""
        cy, cp, cr = (math.cos(angle / 2) for angle in self[3:])
        sy, sp, sr = (math.sin(angle / 2) for angle in self[3:])
        return (
            cy * cp * sr - sy * sp * cr,
            cy * sp * cr + sy * cp * sr,
            sy * cp * cr - cy * sp * sr,
            cy * cp * cr + sy * sp * sr,
        )

    def compose(self, step: Pose3D) -> Pose3D:
        """Where `step`, given in this pose's own frame, leads."""
        rotation = self.rotation
        return Pose3D.from_matrix(rotation @ step[:3] + self[:3], rotation @ step.rotation)

    def step_to(self, other: Pose3D) -> Pose3D:
        """`other` as seen from this pose: the inverse of `compose`."""
        back = self.rotation.T
        return Pose3D.from_matrix(back @ (other.position - self[:3]), back @ other.rotation)

    def scaled(self, factor: float) -> Pose3D:
        """The same turn and direction, so many times as far."""
        return self._replace(x=self.x * factor, y=self.y * factor, z=self.z * factor)

    def inverse(self) -> Pose3D:
        return self.step_to(Pose3D())

    def distance_to(self, other: Pose3D) -> float:
        return math.dist(self[:3], other[:3])
