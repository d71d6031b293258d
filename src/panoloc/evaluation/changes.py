"""Artificial changes to a query image: a turn or a tilt, other light, occlusion and noise."""

import functools
import math
from dataclasses import asdict, dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from panoloc.cameras import Camera
from panoloc.cameras.images import grey, size_of
from panoloc.cameras.projection import Projection, rays_towards
from panoloc.errors import CameraError, PanolocError
from panoloc.phrases import option
from panoloc.pixels import Size

_MOST = {"noise": 255, "occlusion": 1, "light": 1, "tilt_deg": 90}
_OBSTACLES = 2
_BLURS_ACROSS = 12  # A blur of 30 degrees in a panorama keeps the brightness and no detail.


@dataclass(frozen=True)
class Spoil:
    """How to spoil a query. Each image gets its own random draw, the same for every method.

    Attributes:
        noise: The standard deviation of Gaussian noise, in grey levels of 255.
        occlusion: The share of the view, from 0 to 1, behind two plain full-height obstacles.
        light: From 0 to 1. At 1, gamma and exposure each change by a factor of up to 1.65, and
            one side is 50% brighter and the other 50% darker.
        tilt_deg: The camera leans by this much, up to 90, in a random direction. What it then
            sees and didn't before is filled with a blur.
    """

    noise: float = 0.0
    occlusion: float = 0.0
    light: float = 0.0
    tilt_deg: float = 0.0

    def __post_init__(self) -> None:
        for name, most in _MOST.items():
            if not 0 <= (value := getattr(self, name)) <= most:
                raise PanolocError(f"{name} must be from 0 to {most}, not {value:g}")

    def __str__(self) -> str:
        return ", ".join(f"{name} {value:g}" for name, value in self.changes.items())

    @property
    def changes(self) -> dict[str, float]:
        """The fields that aren't 0."""
        return {name: value for name, value in asdict(self).items() if value}

    def apply(
        self, image: NDArray[Any], camera: Camera, random: np.random.Generator
    ) -> NDArray[Any]:
        if self == Spoil():
            return image
        image = grey(image)
        if self.tilt_deg:
            towards = random.uniform(0, math.tau)
            image = tilted(image, camera, math.radians(self.tilt_deg), towards)
        around, scene = _layout(camera.optics, size_of(image))
        gamma, exposure = np.exp(self.light * random.uniform(-0.5, 0.5, 2)).tolist()
        side = 1 + self.light / 2 * np.sin(math.tau * (around + random.random()))
        levels = 255 * exposure * side * (image / np.float32(255)) ** gamma
        # Each obstacle keeps to its own part of the view, so that their shares add up.
        parts = (around + random.random()) % 1 * _OBSTACLES
        for part in range(_OBSTACLES):
            start = part + random.uniform(0, 1 - self.occlusion)
            hidden = (parts >= start) & (parts < start + self.occlusion)
            np.copyto(levels, random.uniform(20, 220), where=hidden)
        levels += self.noise * random.standard_normal(image.shape, np.float32)
        return np.where(scene, np.clip(np.rint(levels), 0, 255).astype(np.uint8), image)


def check_can_turn(camera: Camera) -> None:
    if not camera.optics.wraps and not _is_round(camera.optics):
        raise CameraError(
            f"these {camera.kind} images can't be turned artificially, which takes a whole "
            f"panorama, a mirror or one fisheye; leave out {option('rotations')}, "
            "or unwrap all-round images"
        )


def turned(image: NDArray[Any], camera: Camera, angle: float) -> NDArray[Any]:
    """The image after the robot turns left on the spot by `angle`, to a fraction of a pixel."""
    if not angle:
        return image
    image, optics = grey(image), camera.optics
    angle = angle * camera.mounting.side
    size = size_of(image)
    if optics.wraps:
        move = np.array([[1, 0, angle / math.tau * size[0]], [0, 1, 0]])
        return cv2.warpAffine(image, move, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP)
    # What was on the left comes to the front: see which way round the image that is.
    centre = _centre(optics, size)
    x, y, _ = optics.project(rays_towards(np.array([0.1, 0]), np.zeros(2)))
    left, front = (x * size[0] - 0.5 - centre[0]) + 1j * (y * size[1] - 0.5 - centre[1])
    sense = np.sign(np.angle(left / front))
    move = cv2.getRotationMatrix2D(centre, math.degrees(sense * angle), 1)
    return cv2.warpAffine(image, move, size, flags=cv2.INTER_CUBIC)


def tilted(image: NDArray[Any], camera: Camera, angle: float, towards: float) -> NDArray[Any]:
    """The grey image after the camera's top leans by `angle` to the bearing `towards`."""
    size = size_of(image)
    rays, scene = _rays(camera, size)
    lean = cv2.Rodrigues(angle * np.array([-math.sin(towards), math.cos(towards), 0]))[0]
    columns, rows, seen = camera.project(rays @ lean.T, size)
    columns, rows = (np.where(seen, each, 0).astype(np.float32) for each in (columns, rows))
    moved = cv2.remap(image, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    # Plain grey would draw a sharp edge round the gap, which a method could match.
    window = (1 + size[0] // _BLURS_ACROSS,) * 2
    total, weight = (cv2.blur(each.astype(np.float32), window) for each in (image * scene, scene))
    blur = (total / np.maximum(weight, 1e-6)).clip(0, 255).astype(np.uint8)
    return np.where(scene, np.where(seen, moved, blur), image)


@functools.lru_cache(maxsize=1)
def _rays(camera: Camera, size: Size) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each pixel's ray, and whether it has one. Those without look ahead."""
    rays = camera.unproject(np.arange(size[0])[None], np.arange(size[1])[:, None], size)
    scene = np.isfinite(rays).all(axis=-1)
    return np.where(scene[..., None], rays, (1, 0, 0)), scene


def _is_round(optics: Projection) -> bool:
    return optics.all_round and len(optics.lenses) == 1


def _centre(optics: Projection, size: Size) -> tuple[float, float]:
    x, y = (np.add(optics.lenses[0].centre, 0.5) * size / optics.size - 0.5).tolist()
    return x, y


@functools.lru_cache(maxsize=2)
def _layout(optics: Projection, size: Size) -> tuple[NDArray[Any], NDArray[Any]]:
    """How far round the view each pixel is, as a share, and whether it shows the scene."""
    columns = np.arange(size[0])[None]
    rows = np.arange(size[1])[:, None]
    around = columns / size[0]
    if _is_round(optics):
        x, y = _centre(optics, size)
        around = np.arctan2(rows - y, columns - x) / math.tau
    return around.astype(np.float32), optics.scene(size)
