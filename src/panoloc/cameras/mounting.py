"""How a camera sits on the robot."""

import math
from typing import NamedTuple

import numpy as np

from panoloc.cameras.images import Array
from panoloc.geometry import wrap


class Mounting(NamedTuple):
    """Flip left and right if `mirrored`; the robot's front then lies at the bearing `forward`.

    Attributes:
        knows_forward, knows_handedness: Whether that part is sure enough to steer by.
    """

    forward: float = 0.0
    mirrored: bool = False
    knows_forward: bool = False
    knows_handedness: bool = False

    @property
    def side(self) -> int:
        return -1 if self.mirrored else 1

    @property
    def body_from_camera(self) -> Array:
        """The 3x3 matrix from the camera's rays to the robot's. It reflects if `mirrored`."""
        cos, sin = math.cos(self.forward), math.sin(self.forward)
        return np.array([[cos, self.side * sin, 0], [-sin, self.side * cos, 0], [0, 0, 1]])

    def bearing(self, in_camera: float) -> float:
        """A bearing in the camera's own images, from the robot's front."""
        return wrap(self.side * in_camera - self.forward)

    def columns(self, panorama: Array) -> Array:
        """The camera's own panorama as the robot sees it, to the nearest column."""
        shift = round(self.forward / math.tau * panorama.shape[1])
        return np.roll(panorama[:, :: self.side], shift, axis=1)
