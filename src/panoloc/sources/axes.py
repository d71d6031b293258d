"""Poses in a camera's optical frame (x right, y down, z forward) to x forward, y left, z up.

No pose format says which axes it uses. Two things tell: a camera is held more or less upright,
and it doesn't travel up or down more steeply than stairs. Poses that pass both as they are stay as
they are.
"""

import logging
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from panoloc.errors import SourceError
from panoloc.geometry import Pose3D
from panoloc.sources.poses import Entry

log = logging.getLogger(__name__)

type Doubles = NDArray[np.float64]

X, Y, Z = np.eye(3)
OPTICAL = np.array([Z, -X, -Y]).T  # Its columns are forward, left and up in optical axes.

MAX_LEAN = math.radians(70)  # Someone who films the floor ahead stays within this.
MAX_SLOPE = math.radians(50)  # Stairs in a home reach about 45 degrees.
STRIDE = 0.5  # Metres over which a slope is taken: more than a stair, a walker's bob or noise.
STEEP_SHARE = 0.2  # Of the path. Less than this may be a lift, or a camera being picked up.
AHEAD = 0.7  # The mean cosine between a camera's axis and its travel, if it looks where it goes.
LEVEL_ENOUGH = math.radians(5)  # About the error of `_find_up` for a hand-held camera.
JUDGED = 1000  # Poses that are looked at, evenly spread.


def to_ros_axes(name: str, entries: list[Entry], is_optical: bool = False) -> list[Entry]:
    """`entries`, which are in the order of travel, with their poses as in ROS.

    `is_optical` says that the thing whose pose they give is known to be an optical frame.
    """
    posed = [entry for entry in entries if entry.pose]
    if not posed:
        return entries
    steps, turns, travel = _motion(posed)
    is_steep = _is_steep(steps, Z)
    if not len(turns):
        if is_steep and not _is_steep(steps, Y):
            raise _doubt(name)
        return entries

    as_ros, as_optical = turns[:, 2, 2], -turns[:, 2, 1]  # Cosines of the lean, if z is up.
    is_optical |= bool(as_optical.mean() > max(as_ros.mean(), math.cos(MAX_LEAN)))
    is_upright = _is_upright(as_optical if is_optical else as_ros)
    if is_steep or not is_upright:
        up = _find_up(steps, turns)
        if up @ -Y > math.cos(MAX_LEAN) and _stands(up, steps, turns):
            # Backwards is how a forward drive looks in OpenGL's axes, where y is up.
            if travel @ Z < -AHEAD / 2 or (is_upright and travel @ Z < AHEAD):
                raise _doubt(name)
            return _converted(name, entries, _levelling(up))
        hangs = not is_steep and np.median(as_ros) < -math.cos(LEVEL_ENOUGH * 2)
        if not (is_upright or hangs):
            raise SourceError(
                f"{name}: the camera isn't upright with z up, nor in an optical frame with y "
                "down; convert the poses to x forward, y left, z up"
            )
    return _converted(name, entries, None) if is_optical else entries


def levelled(name: str, entries: list[Entry]) -> list[Entry]:
    """Poses of an optical frame in a world that lies anyhow, as structure from motion leaves it."""
    steps, turns, _ = _motion(entries)
    up = _find_up(steps, turns)
    if not _is_upright(-turns[:, :, 1] @ up):
        raise SourceError(
            f"{name}: the cameras agree on no way up; give the poses as a table of filename, x, y "
            "and yaw"
        )
    return _converted(name, entries, _levelling(up))


def _motion(posed: Sequence[Entry]) -> tuple[Doubles, Doubles, Doubles]:
    """Steps of at least `STRIDE` (n, 3), rotations (m, 3, 3), and the travel in body axes."""
    steps, turns, travel = [], [], np.zeros(3)
    last = None
    for entry in posed[:: len(posed) // JUDGED + 1]:
        if not (pose := entry.pose):
            continue
        if entry.has_yaw:
            turns.append(pose.rotation)
        last = last or pose
        if last.distance_to(pose) >= STRIDE:
            steps.append(pose.position - last.position)
            travel += steps[-1] @ turns[-1] if entry.has_yaw else 0
            last = pose
    path = np.reshape(steps, (-1, 3))
    return path, np.reshape(turns, (-1, 3, 3)), travel / (np.linalg.norm(path, axis=1).sum() or 1)


def _is_steep(steps: Doubles, up: Doubles) -> bool:
    lengths = np.linalg.norm(steps, axis=1)
    steep = np.abs(steps @ up) > math.sin(MAX_SLOPE) * lengths
    return bool(lengths[steep].sum() > STEEP_SHARE * lengths.sum())


def _is_upright(cosines: Doubles) -> bool:
    """A tenth of the poses may lean further, as when the camera is put down."""
    return bool(np.mean(cosines < math.cos(MAX_LEAN)) <= 0.1)


def _stands(up: Doubles, steps: Doubles, turns: Doubles) -> bool:
    return _is_upright(-turns[:, :, 1] @ up) and not _is_steep(steps, up)


def _find_up(steps: Doubles, turns: Doubles) -> Doubles:
    """The direction most nearly square to the images' rows, which stay level as a camera pitches.

    If it never turns, that leaves a choice, which the travel settles, or else the line of sight.
    Each is weighted to count only where those before it say next to nothing.
    """
    ways = steps / np.linalg.norm(steps, axis=1, keepdims=True)
    level = (turns[:, :, 0], 1.0), (ways, 0.03), (turns[:, :, 2], 1e-4)
    scatter = np.sum([weight * v.T @ v / max(len(v), 1) for v, weight in level], axis=0)
    up: Doubles = np.linalg.eigh(scatter)[1][:, 0]
    return up if up @ turns[:, :, 1].sum(axis=0) < 0 else -up


def _levelling(up: Doubles) -> Doubles:
    """The rotation of the world that takes `up` to z. A world that is nearly level isn't tilted."""
    world = np.eye(3) if up @ Z > abs(up @ Y) else OPTICAL.T
    x, y, z = world @ up
    if z > math.cos(LEVEL_ENOUGH):
        return world
    return Pose3D(pitch=math.atan2(-x, math.hypot(y, z)), roll=math.atan2(y, z)).rotation @ world


def _converted(name: str, entries: list[Entry], world: Doubles | None) -> list[Entry]:
    """Turn an optical body to x forward, and the world by `world` if z isn't up in it."""
    if world is None:
        log.info("%s: taken as poses of an optical frame, z forward, in a world with z up", name)
        world = np.eye(3)
    else:
        log.info(
            "%s: taken as poses of an optical frame, z forward, in a world where up is "
            "(%.2f, %.2f, %.2f); turned to z up", name, *world[2].round(2) + 0.0,
        )  # fmt: skip

    def turned(pose: Pose3D, has_yaw: bool) -> Pose3D:
        rotation = world @ pose.rotation @ OPTICAL if has_yaw else np.eye(3)
        return Pose3D.from_matrix(world @ pose[:3], rotation)

    return [e._replace(pose=turned(e.pose, e.has_yaw)) if e.pose else e for e in entries]


def _doubt(name: str) -> SourceError:
    return SourceError(
        f"{name}: the path runs along z and hardly along y, as in a camera's optical frame, but "
        "the orientations don't bear that out; give the poses as x, y and yaw, with z up"
    )
