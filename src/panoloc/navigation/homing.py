"""The direction to where one panorama was taken, with no map."""

import math
import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from panoloc.cameras import choose_camera
from panoloc.errors import CameraError, SourceError
from panoloc.frame import Frame
from panoloc.geometry import wrap
from panoloc.localization import MIN_CONFIDENCE
from panoloc.localization.fix import checked_confidence
from panoloc.localization.query import CameraSpec, is_blank, view_of
from panoloc.parallax.motion import LEAST_PARALLAX, Motion, find_motion
from panoloc.parallax.patches import Panorama
from panoloc.sources import as_frame, read


class HomeVector(NamedTuple):
    """The angles are None where the confidence is too low.

    Attributes:
        bearing: The goal's direction from the robot's front, in radians to the left.
        relative_yaw: The robot's yaw minus its yaw at the goal.
        confidence: About the probability that the bearing is within 30 degrees. It is low at the
            goal itself, which lies in no direction; `relative_yaw` is still given there.
    """

    bearing: float | None
    relative_yaw: float | None
    confidence: float


class Homing:
    """Many frames against one goal view. It reaches about half the distance to the scene.

    Args:
        goal_image: A grey or RGB array, a Frame, or an image file.
        camera: "auto", a kind, a camera file or a Camera.
        forward, mirrored: The mounting, as for `build`. Two views can't show it.
        mask: One of the camera's images, with what to ignore painted black.
        min_confidence: Below this there is no bearing; 0 always gives one.
        samples: More of the camera's frames, which help to work out a mirror or a fisheye.
    """

    def __init__(
        self,
        goal_image: Any,
        camera: CameraSpec = "auto",
        *,
        forward: float | None = None,
        mirrored: bool | None = None,
        mask: NDArray[Any] | None = None,
        min_confidence: float = MIN_CONFIDENCE,
        samples: Sequence[Frame] = (),
    ) -> None:
        goal = one_frame(goal_image)
        images = [frame.image for frame in (goal, *samples)]
        self.camera = choose_camera(camera, images, goal.crop).mounted(forward, mirrored)
        if mask is not None:
            self.camera = self.camera.with_mask_image(mask)
        self.min_confidence = checked_confidence(min_confidence)
        if not self.camera.extent.wraps:
            raise CameraError(
                f"{goal.name or 'the goal image'}: homing needs an all-round view; "
                "if this is one, name its kind with --camera"
            )
        view = view_of(self.camera, goal)
        self._goal, self._is_blank = Panorama(view), is_blank(view)

    def update(self, image: Any) -> HomeVector:
        """`image` is a grey or RGB array, a Frame, or a ROS image message. Nothing is kept."""
        view = view_of(self.camera, as_frame(image))
        here = Panorama(view)
        there = find_motion(self._goal, here)
        # Matching the other way round, which is cheap once the turn is known, checks the first.
        back = find_motion(here, self._goal, turns=[-there.step.yaw], thorough=False)
        same_scene = 0.0 if self._is_blank or is_blank(view) else _same_scene(there, back)
        confidence = same_scene * _has_direction(there, back)
        return HomeVector(
            _bearing(there, back) if confidence >= self.min_confidence else None,
            there.step.yaw if same_scene >= self.min_confidence else None,
            confidence,
        )

    def run(self, source: Any) -> Iterator[tuple[Frame, HomeVector]]:
        """Each frame of whatever `read` takes, with its answer. Files are done on every core."""
        return read(source, grey=True).prepared(self.update, self.camera.least_size)


def home(goal_image: Any, image: Any, camera: CameraSpec = "auto", **options: Any) -> HomeVector:
    """The way from where `image` was taken to where `goal_image` was. Options are `Homing`'s."""
    frame = one_frame(image)
    return Homing(goal_image, camera, samples=[frame], **options).update(frame)


def one_frame(image: Any) -> Frame:
    """An image in memory or in a file."""
    if not isinstance(image, str | os.PathLike):
        return as_frame(image)
    frames = read(image, grey=True).sample(2)
    if len(frames) > 1:
        raise SourceError(f"{os.fspath(image)}: it holds several images; name one")
    return frames[0]


def _same_scene(there: Motion, back: Motion) -> float:
    """A logistic fit to real and simulated pairs: near, far, and of different sites."""
    support = max((there.support + back.support) / 2, 1e-3)
    discord = min(abs(wrap(there.bearing_back - back.bearing)), 1.0)
    odds = 105 * math.pow(support, 3.5) / (there.error + 0.02) * math.exp(-1.9 * discord)
    return odds / (1 + odds)


def _has_direction(there: Motion, back: Motion) -> float:
    """The chance that a short step's own error turns it by less than 30 degrees."""
    error = math.hypot(min(max(there.error, back.error), 0.02), LEAST_PARALLAX)
    return math.erf(0.5 * min(there.parallax, back.parallax) / error / math.sqrt(2))


def _bearing(there: Motion, back: Motion) -> float:
    offset = wrap(back.bearing - there.bearing_back)
    share = back.support / max(there.support + back.support, 1e-9)
    return wrap(there.bearing_back + offset * (share if abs(offset) < 0.6 else share > 0.5))
