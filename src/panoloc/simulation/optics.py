"""Lenses and mirrors: the direction that each pixel looks in."""

import functools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from panoloc.errors import CameraError
from panoloc.geometry import Pose3D

_SIZES = {
    "panorama": (768, 128),
    "equirect": (768, 384),
    "mirror": (640, 480),
    "dual-fisheye": (800, 400),
    "forward": (320, 240),
}
_FEWEST_RAYS = 768  # Round the horizon. Coarser images are rendered larger, then shrunk.
_MIRROR_RIM = math.radians(30)
_MIRROR_HUB = math.radians(-75)
_ROBOT_SHARE = 0.3  # Of the mirror's radius.
_FISHEYE_FIELD = math.radians(190)
_FORWARD_FIELD = math.radians(80)


@dataclass(frozen=True)
class Optics:
    """A camera and how it is mounted.

    Attributes:
        kind: `panorama` (square pixels, horizon in the middle), `equirect`, `mirror` (seen from
            below: forward is up, the robot's left is on the right, the robot is in the middle),
            `dual-fisheye` (the left lens looks forward) or `forward`.
        size: Width and height in pixels; each kind has a default.
        turned: The bearing that the camera's forward direction points at, in radians.
        mirrored: Whether left and right are swapped.
        height: Metres above the floor.
        samples: Rays a pixel along each axis. 2 gives smoother outlines at four times the cost.
    """

    kind: str = "panorama"
    size: tuple[int, int] | None = None
    turned: float = 0.0
    mirrored: bool = False
    height: float = 1.0
    samples: int = 1

    def __post_init__(self) -> None:
        if self.kind not in _SIZES:
            raise CameraError(f"Can't simulate a {self.kind!r} camera; use {', '.join(_SIZES)}.")

    @property
    def pixels(self) -> tuple[int, int]:
        return self.size or _SIZES[self.kind]


class PixelRays(NamedTuple):
    """Where each pixel's ray lies in a level panorama of `columns` by `rows`."""

    column: NDArray[Any]
    row: NDArray[Any]
    columns: int
    rows: int


class Sensor:
    """The rays of some optics, at the size that they are rendered at."""

    def __init__(self, optics: Optics) -> None:
        width, height = optics.pixels
        around = _pixels_round_the_horizon(optics)
        samples = max(optics.samples, math.ceil(_FEWEST_RAYS / around))
        self.columns = 4 * round(around * samples / 4)
        width, height = width * samples, height * samples
        right, up = np.meshgrid(
            np.arange(width) - (width - 1) / 2, (height - 1) / 2 - np.arange(height)
        )
        self._blocked = np.zeros((height, width), bool)
        self._housing = np.full((height, width), 12, np.uint8)
        if optics.kind == "mirror":
            rays = self._mirror(right, up, 0.47 * min(width, height))
        elif optics.kind == "dual-fisheye":
            rays = self._dual_fisheye(right, up, min(width / 4, height / 2))
        elif optics.kind == "forward":
            focal = width / 2 / math.tan(_FORWARD_FIELD / 2)
            rays = np.dstack([np.full_like(up, focal), -right, up])
        else:
            per_row = math.pi / height if optics.kind == "equirect" else math.tau / width
            rays = _direction(-right * math.tau / width, up * per_row)
        self._rays = (rays * [1, -1 if optics.mirrored else 1, 1]).astype(np.float32)
        self._turned = optics.turned
        self.aim = functools.lru_cache(1)(self._aim)

    def _aim(self, pitch: float, roll: float, about_x: float, about_y: float) -> PixelRays:
        """For a body with this pitch and roll, on which the camera tilts by a rotation vector."""
        lean = Pose3D(pitch=pitch, roll=roll).rotation
        tilt = cv2.Rodrigues(np.array([about_x, about_y, 0.0]))[0]
        turn = cv2.Rodrigues(np.array([0.0, 0.0, self._turned]))[0]
        x, y, z = cv2.split(cv2.transform(self._rays, lean @ tilt @ turn))
        level, from_behind = cv2.cartToPolar(-x, y)
        from_above = cv2.phase(z, level)
        per_radian = self.columns / math.tau
        row = (from_above - math.pi / 2) * per_radian
        half = min(math.ceil(max(row.max(), -row.min())) + 1, self.columns // 4)
        row = np.clip(row + (half - 0.5), 0, 2 * half - 1)
        return PixelRays(from_behind * per_radian - 0.5, row, self.columns, 2 * half)

    def expose(self, panorama: NDArray[Any], rays: PixelRays) -> NDArray[Any]:
        """The picture on the sensor, from a level panorama laid out as (columns, rows)."""
        image = cv2.remap(
            panorama, rays.row, rays.column, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP
        )
        np.copyto(image.T, self._housing.T, where=self._blocked.T)
        return image

    def _mirror(self, right: NDArray[Any], up: NDArray[Any], radius: float) -> NDArray[Any]:
        out = np.hypot(right, up) / radius
        robot = out < _ROBOT_SHARE
        self._blocked = robot | (out > 1)
        self._housing[robot] = 70
        self._housing[robot & (abs(right) < 0.12 * radius) & (up < 0)] = 140
        self._housing[out < 0.13] = 190
        self._housing[out < 0.1] = 20
        elevation = _MIRROR_HUB + (_MIRROR_RIM - _MIRROR_HUB) * np.minimum(out, 1)
        return _direction(np.arctan2(right, up), elevation)

    def _dual_fisheye(self, right: NDArray[Any], up: NDArray[Any], radius: float) -> NDArray[Any]:
        facing = -np.sign(right)
        right = right + facing * right.shape[1] / 4
        out = np.hypot(right, up) + 1e-9
        self._blocked = out > radius
        off_axis = out / radius * _FISHEYE_FIELD / 2
        spread = np.sin(off_axis) / out
        return np.dstack([facing * np.cos(off_axis), -facing * right * spread, up * spread])


def _pixels_round_the_horizon(optics: Optics) -> float:
    """About how many the camera would have in a whole turn."""
    width, height = optics.pixels
    if optics.kind == "mirror":
        return 2.5 * min(width, height)
    if optics.kind == "forward":
        return 4.5 * width  # A turn over `_FORWARD_FIELD`.
    return width


def _direction(bearing: NDArray[Any], elevation: NDArray[Any]) -> NDArray[Any]:
    level = np.cos(elevation)
    return np.dstack([level * np.cos(bearing), level * np.sin(bearing), np.sin(elevation)])
