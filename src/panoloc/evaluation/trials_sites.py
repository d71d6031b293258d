"""Where closed-loop trials take place, and what the robot is asked to do there."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from panoloc.frame import Frame
from panoloc.geometry import Pose
from panoloc.mapping import build
from panoloc.maps import Map
from panoloc.simulation import Optics, Rig, World, building, warehouse
from panoloc.simulation.paths import poses_along, rounded
from panoloc.simulation.world import ROBOT_RADIUS

_SPACING = 0.1  # Metres between the frames of the teaching drive.
_SHORTEST = 20.0  # Metres. No errand to a goal is shorter.
_FURTHEST_START = 0.5  # Metres from the taught path.
_START_GAP = 0.05  # Metres between the robot and anything else, at the least, when it starts.
# A forward camera must start with the taught scene in sight, so it starts closer.
_FORWARD_START = 0.3  # Metres from the taught path.
_FORWARD_TURN = math.radians(15)  # From the taught heading.


class Layout(NamedTuple):
    """A kind of site. `drive` is "tour" (of a building), "loop" (of its corridors) or "aisles".

    `optics` teach it, and steer too unless there are `query_optics`.
    """

    name: str
    drive: str = "tour"
    optics: Optics = Optics()
    errands: int = 10
    query_optics: Optics | None = None

    @property
    def steering(self) -> Optics:
        return self.query_optics or self.optics


_TURNED = Layout("turned camera", optics=Optics(turned=math.radians(100)))
_MIRRORED = Layout("mirror-imaged", optics=Optics(mirrored=True))
_PLAIN = Layout("building")
_LOOP = Layout("closed loop", "loop", errands=5)
_AISLES = Layout("ten aisles", "aisles", errands=5)
LAYOUTS = (_PLAIN, _TURNED, _MIRRORED, _LOOP, _AISLES, _PLAIN) * 2


def layouts_for(camera: str | None, query_camera: str | None) -> Sequence[Layout]:
    """With these kinds of the simulator's cameras, mounted as usual. None is the panorama."""
    if camera is None and query_camera is None:
        return LAYOUTS
    optics = Optics(camera) if camera else Optics()
    other = None if query_camera in (None, optics.kind) else Optics(str(query_camera))
    plain = (layout for layout in LAYOUTS if layout.optics == Optics())
    return [layout._replace(optics=optics, query_optics=other) for layout in plain]


class Errand(NamedTuple):
    """`orders` are the navigator's arguments; it is told nothing else."""

    start: Pose
    end: Pose
    orders: dict[str, Any]
    route: str
    length: float


@dataclass(frozen=True, eq=False)
class Taught:
    """A world, the true poses of one drive through it, and the map made from its images alone."""

    layout: Layout
    seed: int
    world: World
    poses: list[Pose]
    map: Map
    spacing: float = _SPACING

    @property
    def line(self) -> NDArray[np.float64]:
        return np.array(self.poses)[:, :2]

    def pose_of(self, place: int) -> Pose:
        return self.poses[int(self.map.place(place).frame)]

    def errand(self, number: int) -> Errand:
        random = np.random.default_rng([self.seed, number])
        optics = self.layout.steering
        if self.layout.drive == "tour":
            errand = self._to_a_goal(random)
        else:
            errand = self._along_the_pass(reverse=bool(number % 2) and not self._is_one_way)
        # No image can show handedness, so the robot's owner says.
        told: dict[str, Any] = {"mirrored": True} if optics.mirrored else {}
        if self.layout.query_optics:
            told |= {"camera": optics.kind, "forward": 0.0, "mirrored": False}
        start = start_near(self.world, errand.start, optics, random)
        return errand._replace(start=start, orders=told | errand.orders)

    @property
    def _is_one_way(self) -> bool:
        return self.layout.optics.kind == "forward"

    def _along_the_pass(self, reverse: bool) -> Errand:
        start, end = (self.poses[0], self.poses[-1])[:: -1 if reverse else 1]
        return Errand(
            start.compose(Pose(0, 0, math.pi * reverse)),
            end,
            {"follow": 0, "reverse": reverse},
            "follow reversed" if reverse else "follow",
            self.spacing * len(self.poses),
        )

    def _to_a_goal(self, random: np.random.Generator) -> Errand:
        while True:
            at, goal = int(random.integers(len(self.poses))), int(random.integers(len(self.map)))
            start, end = self.poses[at], self.pose_of(goal)
            frames_ahead = int(self.map.place(goal).frame) - at
            if start.distance_to(end) < _SHORTEST / 2 or (self._is_one_way and frames_ahead < 0):
                continue
            way = self.world.path(start, end)
            length = sum(a.distance_to(b) for a, b in itertools.pairwise(way))
            if length >= _SHORTEST:
                break
        driven = self.spacing * abs(frames_ahead)
        if self._is_one_way:  # It may have no shorter way than the tour's.
            return Errand(start, end, {"goal": goal}, "taught", driven)
        # A way counts as taught unless the tour took half as long again between its ends.
        route = "never driven" if driven > 1.5 * length else "taught"
        if self._is_against(way):
            route += " reversed"
        return Errand(start, end, {"goal": goal}, route, length)

    def _is_against(self, way: list[Pose]) -> bool:
        taught = (min(self.poses, key=pose.distance_to) for pose in way[::4])
        return sum(math.cos(a.yaw - b.yaw) for a, b in zip(way[::4], taught, strict=True)) < 0


def start_near(world: World, pose: Pose, optics: Optics, random: np.random.Generator) -> Pose:
    """Anywhere free within reach of a pose. An all-round camera may have any heading."""
    is_forward = optics.kind == "forward"
    reach, turn = (_FORWARD_START, _FORWARD_TURN) if is_forward else (_FURTHEST_START, math.pi)
    while True:
        x, y = random.uniform(-reach, reach, 2).tolist()
        start = Pose(pose.x + x, pose.y + y, is_forward * pose.yaw + random.uniform(-turn, turn))
        is_free = world.clearance(start.x, start.y) >= ROBOT_RADIUS + _START_GAP
        if is_free and math.hypot(x, y) <= reach and world.sees(pose, start):
            return start


def teach(layout: Layout, seed: int, path: Path) -> Taught:
    world = warehouse(seed) if layout.drive == "aisles" else building(seed)
    poses = _round_the_corridors(world) if layout.drive == "loop" else world.tour(_SPACING)
    rig = Rig(world, layout.optics, seed=seed)
    frames = (Frame(rig.image(pose), name=str(number)) for number, pose in enumerate(poses))
    # Only panoramas are left to be worked out, since they alone are mounted in other ways.
    kind = layout.optics.kind
    told: dict[str, Any] = {} if kind == "panorama" else {"camera": kind, "mirrored": False}
    return Taught(layout, seed, world, poses, build(frames, path, thin=True, **told))


def _round_the_corridors(world: World) -> list[Pose]:
    south, north, west, east = (
        world.rooms[f"{side} corridor"].centre for side in ("south", "north", "west", "east")
    )
    corners = [(east[0], south[1]), (east[0], north[1]), (west[0], north[1]), (west[0], south[1])]
    return poses_along(rounded(np.array([south, *corners, south]), 0.35), _SPACING)
