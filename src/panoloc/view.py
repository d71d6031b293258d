"""An image unwrapped and shrunk, with its mask."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

PANORAMA_SHAPE = (48, 384)
FORWARD_SHAPE = (64, 128)


class Extent(NamedTuple):
    """What a view covers, in radians: the elevations of its edges, and its width."""

    top: float
    bottom: float
    across: float = math.tau

    @property
    def wraps(self) -> bool:
        return self.across >= math.tau


@dataclass(frozen=True, eq=False)
class View:
    """What every method sees, whatever the camera.

    The middle looks forward and the left half shows the robot's left, so a left turn moves the
    scene to higher columns. In a panorama, rows are evenly spaced in elevation.

    Attributes:
        image: Grey, `PANORAMA_SHAPE` or `FORWARD_SHAPE`.
        mask: Same shape; True where a pixel shows the scene. The others must have no effect.
        extent: The angles covered.
    """

    image: NDArray[np.uint8] = field(repr=False)
    mask: NDArray[np.bool_] = field(repr=False)
    extent: Extent

    @property
    def wraps(self) -> bool:
        return self.extent.wraps

    def remounted(self, forward: float, mirrored: bool) -> View:
        """Flip left and right if `mirrored`, then bring the bearing `forward` to the middle."""
        shift = round(forward / math.tau * self.image.shape[1])
        order = -1 if mirrored else 1
        return replace(
            self,
            image=np.roll(self.image[:, ::order], shift, axis=1),
            mask=np.roll(self.mask[:, ::order], shift, axis=1),
        )
