"""The direction to where one panorama was taken, with no map."""

import math
import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from panoloc.cameras import CameraSpec, choose_camera, naming
from panoloc.errors import CameraError, SourceError
from panoloc.frame import Frame
from panoloc.geometry import wrap
from panoloc.localization import MIN_CONFIDENCE
from panoloc.localization.fix import checked_confidence
from panoloc.phrases import option
from panoloc.registration.capture import capture, known_up, least_size, search_raster
from panoloc.registration.features import Features
from panoloc.registration.pairs import LEAST_PARALLAX, Registration, register
from panoloc.sources import as_frame, read
from panoloc.threads import one_thread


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
                f"if this is one, name its kind with {option('camera')}"
            )
        self._raster = search_raster(self.camera)
        self._goal = self._features(goal)

    @one_thread
    def update(self, image: Any) -> HomeVector:
        """`image` is a grey or RGB array, a Frame, or a ROS image message. Nothing is kept."""
        here = self._features(as_frame(image))
        there = register(self._goal, here)
        # Matching the other way round, which is cheap once the turn is known, checks the first.
        back = register(here, self._goal, yaw=-there.estimate.pose.yaw)
        same_scene = (
            0.0 if self._goal.view.is_blank or here.view.is_blank else _same_scene(there, back)
        )
        confidence = same_scene * _has_direction(there, back)
        return HomeVector(
            _bearing(there, back) if confidence >= self.min_confidence else None,
            there.estimate.pose.yaw if same_scene >= self.min_confidence else None,
            confidence,
        )

    def run(self, source: Any) -> Iterator[tuple[Frame, HomeVector]]:
        """Each frame of whatever `read` takes, with its answer. Files are done on every core."""
        return read(source, grey=True).prepared(
            self.update, least_size(self.camera, self._raster, None)
        )

    def _features(self, frame: Frame) -> Features:
        with naming(frame.name):
            captured = capture(
                self.camera, frame.image, self._raster, None, known_up(self.camera, frame)
            )
        return Features(captured.view, zenith=captured.zenith)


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


def _same_scene(there: Registration, back: Registration) -> float:
    """A rough logistic fit to pairs of views: near, far, and of different sites."""
    score = max((there.score + back.score) / 2, 1e-3)
    discord = min(abs(wrap(there.estimate.bearing_back - back.estimate.bearing)), 1.0)
    error = _sideways_error(there, back)
    odds = 10 * math.pow(score, 3.5) / (error + 0.005) * math.exp(-2.5 * discord)
    return odds / (1 + odds)


def _has_direction(there: Registration, back: Registration) -> float:
    """The chance that a short step's own error turns it by less than 30 degrees."""
    error = math.hypot(min(_sideways_error(there, back), 0.02), LEAST_PARALLAX)
    return math.erf(
        0.5 * min(there.estimate.parallax, back.estimate.parallax) / error / math.sqrt(2)
    )


def _sideways_error(*both: Registration) -> float:
    """The larger standard error across the step. Two views don't show its length at all."""
    errors = []
    for estimate, *_ in both:
        across = np.array([-math.sin(estimate.bearing), math.cos(estimate.bearing)])
        errors.append(math.sqrt(across @ estimate.covariance[:2, :2] @ across))
    return max(errors)


def _bearing(there: Registration, back: Registration) -> float:
    offset = wrap(back.estimate.bearing - there.estimate.bearing_back)
    share = back.score / max(there.score + back.score, 1e-9)
    return wrap(
        there.estimate.bearing_back + offset * (share if abs(offset) < 0.6 else share > 0.5)
    )
