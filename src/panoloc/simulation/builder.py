"""A floor plan to a world: walls with doorways, floors, ceilings and lamps."""

import copy
from collections.abc import Callable, Mapping, Sequence

import cv2
import numpy as np

from panoloc.errors import SourceError
from panoloc.simulation import painting
from panoloc.simulation.atlas import Atlas
from panoloc.simulation.painting import STEEL, WHITE, Canvas, Colour
from panoloc.simulation.paths import rounded
from panoloc.simulation.world import CEILING, HEADROOM, Point, Rect, World

WALL = 0.06  # Each room has its own lining, so a wall between two rooms is twice this.
_DOOR_HEIGHT = 2.1
_GOLDEN = (5**0.5 - 1) / 2  # Steps of this size cover 0 to 1 evenly, however few they are.


class Builder:
    """Collects boxes and their pictures.

    Args:
        rooms: By name. Neighbours share an edge.
        doorways: Stretches of those edges to leave open, as rectangles with no thickness.
        corners: The tour, before its corners are rounded.
        bare: The share of walls left in plain paint.
    """

    def __init__(
        self,
        rooms: Mapping[str, Rect],
        doorways: Sequence[Rect],
        corners: Sequence[Point],
        random: np.random.Generator,
        bare: float = 0.0,
    ) -> None:
        if not 0 <= bare <= 1:
            raise SourceError(f"bare is {bare!r}; give the share of plain walls, from 0 to 1.")
        self._bare = bare
        # Drawn from a generator of its own, so that `bare` changes nothing else in the world.
        self._wall_draw = random.spawn(1)[0].random()
        self.rooms, self.random = rooms, random
        self.route = rounded(np.array(corners), 0.3)
        self.doorways = [doorway.grown(1e-6) for doorway in doorways]
        self.walls: list[Rect] = []
        self.furniture: list[Rect] = []
        self._boxes: list[tuple[float, ...]] = []
        self._faces: list[list[int]] = []
        self._pictures: dict[Canvas, int] = {}
        self._lamps: list[Point] = []
        edges = np.array(list(rooms.values()))
        self._bounds = Rect(*edges.min(0)[:2], *edges.max(0)[2:])
        self._floor = Canvas(*self._bounds.size, STEEL, detail=32)
        self._ceiling = Canvas(*self._bounds.size, WHITE, detail=32)
        self._trim = Canvas(0.1, 0.1, WHITE)

    def box(self, area: Rect, low: float, high: float, *faces: Canvas) -> None:
        """A box with one picture all over, or five: west, east, south, north and lid."""
        self._boxes.append((area.x0, area.y0, low, area.x1, area.y1, high))
        self._faces.append([self._number(face) for face in faces] * (5 // len(faces)))

    def is_free(self, area: Rect, gap: float = 0.65) -> bool:
        """Whether furniture here would leave the tour, the doorways and other furniture alone."""
        taken = [*self.furniture, *(doorway.grown(0.4) for doorway in self.doorways)]
        clear = area.distance(*self.route.T).min() >= gap
        return clear and not any(area.overlaps(other) for other in taken)

    def line(self, room: Rect, paint: Colour, decorate: Callable[[Canvas, int], None]) -> None:
        """Put up a room's walls. `decorate` gets each stretch and the face that it is."""
        x0, y0, x1, y1 = room
        sides = (
            Rect(x1 - WALL, y0, x1, y1),
            Rect(x0, y0, x0 + WALL, y1),
            Rect(x0, y1 - WALL, x1, y1),
            Rect(x0, y0, x1, y0 + WALL),
        )
        for face, side in enumerate(sides):
            self._wall_draw = (self._wall_draw + _GOLDEN) % 1
            is_bare = self._wall_draw < self._bare
            axis = 1 if face < 2 else 0
            cuts = [side[axis], side[axis + 2]]
            for gap in self.doorways:
                if gap.overlaps(side) and gap.size[axis] > gap.size[1 - axis]:
                    cuts += [max(gap[axis], side[axis]), min(gap[axis + 2], side[axis + 2])]
            cuts.sort()
            for number in range(len(cuts) - 1):
                start, end = cuts[number : number + 2]
                if end - start < 1e-3:
                    continue
                low = _DOOR_HEIGHT if number % 2 else 0.0
                picture = Canvas(end - start, CEILING - low, paint)
                area = side._replace(y0=start, y1=end) if axis else side._replace(x0=start, x1=end)
                if low < HEADROOM:
                    picture.rect(0, 0, picture.width, 0.1, np.multiply(paint, 0.45))
                    # A bare wall's copy is decorated, so that later random draws stay the same.
                    decorate(copy.deepcopy(picture) if is_bare else picture, face)
                    self.walls.append(area)
                picture.mottle(self.random, 0.35, 0.008)
                picture.shade(np.interp(range(12), [0, 2, 8, 11], [0.9, 1, 1, 0.88])[:, None])
                faces = [picture if n == face else self._trim for n in range(5)]
                self.box(area, low, CEILING, *faces)

    def cover(self, room: Rect, colour: Colour, tile: Point) -> None:
        """Lay a room's floor in tiles or boards of this size, and give its ceiling lamps."""
        x0, y0 = room.x0 - self._bounds.x0, room.y0 - self._bounds.y0
        width, depth = room.size
        for x in np.arange(0, width - 1e-6, tile[0]):
            for y in np.arange(0, depth - 1e-6, tile[1]):
                size = min(tile[0], width - x), min(tile[1], depth - y)
                shade = np.multiply(colour, self.random.normal(1, 0.035))
                self._floor.rect(x0 + x, y0 + y, *size, shade)
        self._ceiling.rect(x0, y0, width, depth, (216, 216, 212))
        for x in np.arange(0, width, 0.6):
            self._ceiling.rect(x0 + x, y0, 0.02, depth, (196, 196, 194))
        for y in np.arange(0, depth, 0.6):
            self._ceiling.rect(x0, y0 + y, width, 0.02, (196, 196, 194))
        columns, rows = (max(round(side / 2.8), 1) for side in room.size)
        for x in (np.arange(columns) + 0.5) * width / columns:
            for y in (np.arange(rows) + 0.5) * depth / rows:
                self._ceiling.framed(x0 + x - 0.3, y0 + y - 0.3, 0.6, 0.6, (255, 255, 246), STEEL)
                self._lamps.append((room.x0 + x, room.y0 + y))

    def finish(self) -> World:
        self._cast_shadows()
        self.box(self._bounds, -0.1, 0.0, self._floor)
        self.box(self._bounds, CEILING, CEILING + 0.1, self._ceiling)
        outfits = [[self._number(part) for part in painting.outfit(self.random)] for _ in range(8)]
        return World(
            self.rooms,
            self.walls,
            self.furniture,
            self.route,
            np.array(self._lamps),
            np.array(self._boxes),
            np.array(self._faces),
            np.array(outfits),
            Atlas([picture.image for picture in self._pictures]),
        )

    def _number(self, picture: Canvas) -> int:
        return self._pictures.setdefault(picture, len(self._pictures))

    def _cast_shadows(self) -> None:
        shadows = Canvas(*self._bounds.size, (255, 255, 255), detail=16)
        for area in (*self.walls, *self.furniture):
            corner = area.x0 - self._bounds.x0, area.y0 - self._bounds.y0
            shadows.rect(*corner, *area.size, (120, 120, 120))
        self._floor.shade(cv2.GaussianBlur(shadows.image[..., 0], (0, 0), 2) / 255)
