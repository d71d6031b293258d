"""The step between two panoramas, from how their patches moved."""

import math
from collections.abc import Iterable
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from panoloc.geometry import Pose, wrap
from panoloc.parallax.patches import PATCHES, Panorama
from panoloc.parallax.shading import doubt
from panoloc.parallax.solver import Floats, fit_step, rays_of

#: With less support than this, two views don't show the same place.
LEAST_SUPPORT = 0.12
#: A shorter step, as a share of the scene's distance, has no direction to speak of.
LEAST_PARALLAX = 0.015

# Standard errors: of tilt in radians, and of a change in height as a share of the scene's distance.
_TILT, _RISE = 0.06, 0.005
# The standard error, in radians, of the turn between two poses.
_POSE_YAW = 0.018
# Radians by which a step's direction and yaw may differ between poses and views.
_OFF_COURSE, _OFF_YAW = 0.7, 0.25
# The share of its support that a step loses if shading speaks clearly against its turn.
# Near walls, a step moves the shading too, so edges that fit surely are not overruled.
_DOUBTED, _UNSURE, _SURE = 0.4, 0.26, 0.36
_SUPPORT = attrgetter("support")
# Where a search starts, as shares of the scene's distance. Near walls need the outer starts.
_STARTS = ((0.0, 0.0), (0.4, 0.0), (-0.4, 0.0), (0.0, 0.4), (0.0, -0.4))


class Nearness(NamedTuple):
    """One over the distance, along the ground, to what each patch shows.

    Attributes:
        typical: The same for the whole scene.
        mean, error: (PATCHES,) The estimate and its standard error.
    """

    typical: float
    mean: Floats
    error: Floats

    @classmethod
    def unknown(cls, typical: float = 1.0) -> Nearness:
        mean = np.full(PATCHES, typical, np.float32)
        return cls(typical, mean, 1.2 * mean)


_UNKNOWN = Nearness.unknown()


class Motion(NamedTuple):
    """Where another view was taken, in the frame of a reference view.

    Attributes:
        step: In metres if `metric`; if not, in the scene's typical distance.
        typical: One over the scene's typical distance, in the step's unit.
        error: The standard error of the step's position, from matching alone.
        support: From 0 to 1: how much of the view matches well and agrees with the step.
        trust: (PATCHES,) The same for each patch.
        nearness, weight: (PATCHES,) What this pair says of each patch, and its inverse variance.
    """

    step: Pose
    metric: bool
    typical: float
    error: float
    support: float
    trust: Floats
    nearness: Floats
    weight: Floats

    @property
    def parallax(self) -> float:
        """The length of the step, as a share of the scene's typical distance."""
        return math.hypot(self.step.x, self.step.y) * self.typical

    @property
    def bearing(self) -> float:
        """The direction of the other view, seen from the reference."""
        return math.atan2(self.step.y, self.step.x)

    @property
    def bearing_back(self) -> float:
        """The direction of the reference, seen from the other view."""
        return wrap(self.bearing + math.pi - self.step.yaw)


def find_motion(
    reference: Panorama,
    other: Panorama,
    nearness: Nearness | None = None,
    turns: Iterable[float] | None = None,
    *,
    thorough: bool = True,
) -> Motion:
    """The best supported step, with no guess at it. It reaches about half the scene's distance.

    Args:
        nearness: Of the reference's patches. Without it the step has a direction but no scale.
        turns: The rough yaws to try; by default they are found by correlation.
        thorough: False starts only from no step at all, which does for short ones.
    """
    nearness = nearness or _UNKNOWN
    reach = 1 / nearness.typical

    def around(turn: float) -> Motion:
        rays = _rays(reference, other, turn)
        starts = (Pose(x * reach, y * reach, turn) for x, y in _STARTS[: None if thorough else 1])
        best = max((_solve(rays, nearness, at, reach / 2, 0.5) for at in starts), key=_SUPPORT)
        lost = _DOUBTED * min(max((_SURE - best.support) / (_SURE - _UNSURE), 0), 1)
        lost = lost and lost * doubt(reference.shading, other.shading, best.step.yaw)
        return best._replace(support=best.support * (1 - lost)) if lost else best

    tried = reference.turns_to(other) if turns is None else list(turns)
    if len(tried) == 1 and doubt(reference.shading, other.shading, tried[0]):
        tried.append(tried[0] + math.pi)
    return max(map(around, tried), key=_SUPPORT)


def confirm_motion(
    reference: Panorama, other: Panorama, step: Pose
) -> tuple[Motion, Motion | None]:
    """Set a step that poses give against the views.

    Returns:
        The motion that the views show; and, unless that contradicts the step, the motion in
        metres, which holds each patch's nearness.
    """
    rays, length = _rays(reference, other, step.yaw), math.hypot(step.x, step.y)
    towards = Pose(0.15 * step.x / length, 0.15 * step.y / length, step.yaw)
    seen = _solve(rays, _UNKNOWN, towards, 0.5, 0.5)
    off_course = abs(wrap(seen.bearing - math.atan2(step.y, step.x)))
    agrees = off_course < _OFF_COURSE and abs(wrap(seen.step.yaw - step.yaw)) < _OFF_YAW
    if not (agrees and seen.support >= LEAST_SUPPORT and seen.parallax >= LEAST_PARALLAX):
        return seen, None
    return seen, _solve(
        rays, Nearness.unknown(seen.parallax / length), step, 0.03 * length, _POSE_YAW
    )


def _rays(reference: Panorama, other: Panorama, turn: float) -> tuple[Floats, Floats]:
    return rays_of(reference.match(other, turn), reference.extent.top, reference.extent.bottom)


def _solve(
    rays: tuple[Floats, Floats], nearness: Nearness, guess: Pose, slack: float, yaw_slack: float
) -> Motion:
    start = float(guess.x), float(guess.y), 0.0, float(guess.yaw), 0.0, 0.0
    slacks = float(slack), float(slack), _RISE / float(nearness.typical), yaw_slack, _TILT, _TILT
    fitted = fit_step(*rays, nearness.mean, nearness.error, start, slacks)
    x, y, yaw = fitted[0]
    return Motion(Pose(x, y, wrap(yaw)), nearness is not _UNKNOWN, nearness.typical, *fitted[1:])
