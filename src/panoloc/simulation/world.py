"""A world of textured boxes: what is where, and the ways through it."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from panoloc.errors import RouteError
from panoloc.geometry import Pose
from panoloc.simulation.atlas import Atlas
from panoloc.simulation.paths import cheapest_way, poses_along, rounded

CEILING = 2.6  # Metres, as are all lengths here.
HEADROOM = 1.9  # Anything higher up is no obstacle.
ROBOT_RADIUS = 0.2
_CELL = 0.1  # Of the grid on which `path` searches.

type Point = tuple[float, float]


class Rect(NamedTuple):
    """Part of the floor plan, in metres."""

    x0: float
    y0: float
    x1: float
    y1: float

    @property
    def centre(self) -> Point:
        return (self.x0 + self.x1) / 2, (self.y0 + self.y1) / 2

    @property
    def size(self) -> Point:
        return self.x1 - self.x0, self.y1 - self.y0

    def grown(self, by: float) -> Rect:
        return Rect(self.x0 - by, self.y0 - by, self.x1 + by, self.y1 + by)

    def overlaps(self, other: Rect) -> bool:
        across = self.x0 < other.x1 and other.x0 < self.x1
        return across and self.y0 < other.y1 and other.y0 < self.y1

    def distance(self, x: Any, y: Any) -> Any:
        """From a point or arrays of points; 0 inside."""
        return _distance(np.array(self), x, y)


@dataclass(frozen=True, eq=False)
class World:
    """Made by the functions in `SCENES`. Distances are in metres.

    Attributes:
        rooms: Each room and corridor by name.
        walls: Their footprints, for drawing a plan. Doorways are gaps.
        furniture: The footprints of everything else that a robot can hit.
        route: (points, 2) The line that `tour` follows.
        lamps: (lamps, 2)
        boxes: (boxes, 6) Lowest and highest corner of all that is drawn; floor and ceiling last.
        faces: (boxes, 5) Each box's pictures in `atlas`: west, east, south, north, and lid.
        outfits: (people, parts) The pictures that people wear.
    """

    rooms: Mapping[str, Rect]
    walls: Sequence[Rect] = field(repr=False)
    furniture: Sequence[Rect] = field(repr=False)
    route: NDArray[np.float64] = field(repr=False)
    lamps: NDArray[np.float64] = field(repr=False)
    boxes: NDArray[np.float64] = field(repr=False)
    faces: NDArray[np.int64] = field(repr=False)
    outfits: NDArray[np.int64] = field(repr=False)
    atlas: Atlas = field(repr=False)

    @property
    def bounds(self) -> Rect:
        return Rect(*self.boxes[-1, [0, 1, 3, 4]].tolist())

    def room_at(self, x: float, y: float) -> str:
        """The room's name, or "" outside the building."""
        inside = (n for n, r in self.rooms.items() if r.x0 <= x <= r.x1 and r.y0 <= y <= r.y1)
        return next(inside, "")

    def clearance(self, x: float, y: float) -> float:
        """The distance to the nearest wall or furniture; 0 inside one."""
        return float(_distance(self._solids, x, y).min())

    def sees(self, start: Sequence[float], end: Sequence[float]) -> bool:
        """Whether no wall stands between two points or poses."""
        walls = self._solids[:, : len(self.walls)].reshape(2, 2, -1)
        origin = np.array(start[:2])[:, None]
        step = np.array(end[:2])[:, None] - origin
        crossings = (walls - origin) / np.where(step == 0, 1e-12, step)
        enter, leave = crossings.min(0).max(0), crossings.max(0).min(0)
        return not np.any(np.maximum(enter, 0) < np.minimum(leave, 1))

    def tour(
        self, spacing: float = 0.25, *, offset: float = 0, weave: float = 0, start: float = 0
    ) -> list[Pose]:
        """Poses through every room and round every loop, facing the way of travel.

        Args:
            spacing: Metres between poses.
            offset: Metres to the left of the usual line. It shrinks where the way is narrow.
            weave: Metres by which the line also swings from side to side.
            start: Metres along the line to the first pose.
        """
        line = self.route
        if offset or weave:
            ahead = np.gradient(line, axis=0)
            step = np.linalg.norm(ahead, axis=1)
            room = np.maximum(self._clearances(line[:, 0], line[:, 1]) - ROBOT_RADIUS - 0.1, 0)
            aside = np.clip(offset + weave * np.sin(step.cumsum() * 0.9), -room, room)
            line = rounded(line + ahead[:, ::-1] * [-1, 1] * (aside / step)[:, None], 0.1)
        return poses_along(line, spacing, start)

    def path(
        self, start: Sequence[float], goal: Sequence[float], spacing: float = 0.25
    ) -> list[Pose]:
        """Poses on a smooth, short way between two points or poses, clear of obstacles."""
        xs, ys, clearance = self._floor_grid
        cost = 1 + 20 * np.maximum(0.8 - clearance, 0)
        cost[clearance < ROBOT_RADIUS - _CELL / 2] = np.inf
        ends = [(int(abs(xs - p[0]).argmin()), int(abs(ys - p[1]).argmin())) for p in (start, goal)]
        cells = cheapest_way(cost, *ends)
        if cells is None:
            raise RouteError(f"No way leads from {start[:2]} to {goal[:2]}; choose free points.")
        between = np.column_stack([xs[cells[1:-1, 0]], ys[cells[1:-1, 1]]])
        line = rounded(np.vstack([start[:2], between, goal[:2]]), 0.25)
        poses = poses_along(line, spacing) or [Pose(start[0], start[1])]
        return [*poses, Pose(goal[0], goal[1], poses[-1].yaw)]

    def grid(self, spacing: float, area: Rect | None = None, margin: float = 0.45) -> list[Pose]:
        """Poses facing +x, row by row over `area`, wherever there is `margin` of clearance."""
        area = area or self.bounds
        columns, rows = (math.floor(side / spacing + 1e-6) + 1 for side in area.size)
        xs, ys = area.x0 + spacing * np.arange(columns), area.y0 + spacing * np.arange(rows)
        free = self._clearances(xs[None], ys[:, None]) >= margin
        poses = (Pose(float(xs[column]), float(ys[row])) for row, column in np.argwhere(free))
        return [pose for pose in poses if self.room_at(pose.x, pose.y)]

    @functools.cached_property
    def _solids(self) -> NDArray[np.float64]:
        return np.array([*self.walls, *self.furniture]).T.copy()

    @functools.cached_property
    def _floor_grid(self) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        x0, y0, x1, y1 = self.bounds
        xs, ys = np.arange(x0, x1, _CELL), np.arange(y0, y1, _CELL)
        return xs, ys, self._clearances(xs[:, None], ys[None])

    def _clearances(self, x: NDArray[Any], y: NDArray[Any]) -> Any:
        return functools.reduce(np.minimum, (_distance(solid, x, y) for solid in self._solids.T))


def _distance(rects: NDArray[Any], x: Any, y: Any) -> Any:
    x0, y0, x1, y1 = rects
    dx = np.maximum(np.maximum(x0 - x, x - x1), 0)
    dy = np.maximum(np.maximum(y0 - y, y - y1), 0)
    return np.sqrt(dx * dx + dy * dy)
