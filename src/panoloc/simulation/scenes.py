"""The worlds. A seed sets the decoration, and in `building` the floor plan too.

`bare` is the share of walls left in plain paint, with no pictures, windows, signs or shut doors.
"""

from collections.abc import Callable, Iterable

import numpy as np

from panoloc.simulation import painting
from panoloc.simulation.builder import Builder
from panoloc.simulation.furniture import BIN, furnish, scatter
from panoloc.simulation.painting import PAINTS, WOODS, Canvas, tint
from panoloc.simulation.world import Point, Rect, World

_NAMES = ("kitchen", "office", "lab", "library", "lounge", "workshop", "studio", "store")
_DOOR = 1.2  # Metres across a doorway.


def building(seed: int = 0, *, bare: float = 0.0) -> World:
    """Eight rooms off a ring of corridors, with a fifth corridor across its middle.

    The west, middle and east corridors differ only in small signs, bins and extinguishers. The
    tour goes once round the ring and into every room, then up the middle.
    """
    random = np.random.default_rng(seed)
    hall, depth = random.uniform(1.9, 2.2), random.uniform(5.5, 7.0)
    middle = hall + random.uniform(5.0, 7.0)
    east = middle + hall + random.uniform(5.0, 7.0)
    length, north = east + hall, hall + depth
    halls = {
        "south corridor": Rect(0, 0, length, hall),
        "north corridor": Rect(0, north, length, north + hall),
    }
    doorways = []
    for name, x in (("west", 0.0), ("middle", middle), ("east", east)):
        halls[f"{name} corridor"] = Rect(x, hall, x + hall, north)
        doorways += [Rect(x + 0.1, y, x + hall - 0.1, y) for y in (hall, north)]

    # Each room, with the y of the wall that has its door.
    doors = [
        (Rect(hall, hall, middle, north), hall),
        (Rect(middle + hall, hall, east, north), north),
    ]
    for wall, outward in ((0.0, -1), (north + hall, 1)):
        low, high = sorted([wall, wall + outward * random.uniform(4.4, 5.4)])
        cuts = [0, *(length * (np.array([1, 2]) / 3 + random.uniform(-0.04, 0.04, 2))), length]
        doors += [(Rect(cuts[n], low, cuts[n + 1], high), wall) for n in range(3)]
    lanes = hall / 2, north + hall / 2
    visits: tuple[list[list[Point]], ...] = [], []
    for area, wall in doors:
        x = random.uniform(max(area.x0 + 1.3, hall + 0.8), min(area.x1 - 1.3, east - 0.8))
        doorways.append(Rect(x - _DOOR / 2, wall, x + _DOOR / 2, wall))
        side = int(wall >= north)
        visits[side].append(_visit(area, (x, wall), lanes[side]))
    left, centre, right = hall / 2, middle + hall / 2, east + hall / 2
    corners = [
        (left + 0.5, lanes[0]),
        *(corner for visit in sorted(visits[0]) for corner in visit),
        *[(right, lanes[0]), (right, lanes[1])],
        *(corner for visit in sorted(visits[1], reverse=True) for corner in visit),
        *[(left, lanes[1]), (left, lanes[0]), (centre, lanes[0])],
        *[(centre, lanes[1]), (centre + 3, lanes[1])],
    ]

    names = random.permutation(_NAMES).tolist()
    rooms = {name: area for name, (area, _) in zip(names, doors, strict=True)}
    site = Builder(rooms | halls, doorways, corners, random, bare)
    _fit_rooms(site, rooms.values())
    _fit_corridors(site, halls.values())
    return site.finish()


def warehouse(seed: int = 0, *, bare: float = 0.0) -> World:
    """Ten similar aisles, 1 m wide and 6 m long. The tour is a serpentine through them all."""
    random = np.random.default_rng(seed)
    rack, pitch, front, back, height = 0.7, 1.7, 2.2, 8.2, 2.2
    hall = Rect(0, 0, 10 * pitch + rack, back + front)
    rooms = {"front": hall._replace(y1=front), "back": hall._replace(y0=back)}
    corners: list[Point] = []
    for n in range(10):
        rooms[f"aisle {n + 1}"] = aisle = Rect(n * pitch + rack, front, (n + 1) * pitch, back)
        ends = [(aisle.centre[0], front - 1), (aisle.centre[0], back + 1)]
        corners += ends[:: -1 if n % 2 else 1]
    site = Builder(rooms, [], corners, random, bare)
    site.line(hall, (206, 208, 204), lambda wall, _: painting.hang_pictures(wall, random))
    site.cover(hall, (150, 150, 146), (1.7, 1.7))
    frame = tint(random, 0.6, 0.6)
    for n in range(11):
        area = Rect(n * pitch, front, n * pitch + rack, back)
        sides = (back - front, back - front, rack, rack)
        faces = [painting.shelves(side, height, frame, random, item=0.4) for side in sides]
        site.box(area, 0, height, *faces, faces[-1])
        site.furniture.append(area)
    return site.finish()


def corridor(seed: int = 0, *, bare: float = 0.0) -> World:
    """A straight corridor with offices on one side. A tour at 0.5 m has 90 poses."""
    random = np.random.default_rng(seed)
    hall = Rect(-1.5, -1.0, 46.5, 1.0)
    offices = {f"office {n + 1}": Rect(4 * n - 1.5, 1.0, 4 * n + 2.5, 4.5) for n in range(12)}
    ajar = [area.x0 + random.uniform(0.4, 2.4) for area in offices.values()]
    doorways = [Rect(x, 1.0, x + _DOOR, 1.0) for x in ajar if random.random() < 0.6]
    site = Builder({"corridor": hall} | offices, doorways, [(0, 0), (45, 0)], random, bare)
    _fit_rooms(site, offices.values())
    _fit_corridors(site, [hall])
    return site.finish()


def room(seed: int = 0, *, bare: float = 0.0) -> World:
    """One furnished room, for grids. Its middle, 3.4 by 2.4 m from the origin, is clear."""
    random = np.random.default_rng(seed)
    area = Rect(-1.6, -1.6, 5.0, 4.0)
    rows = [[(0.0, y), (3.4, y)][:: -1 if n % 2 else 1] for n, y in enumerate((0, 0.8, 1.6, 2.4))]
    site = Builder({"room": area}, [], [corner for row in rows for corner in row], random, bare)
    _fit_rooms(site, [area])
    return site.finish()


SCENES: dict[str, Callable[..., World]] = {
    scene.__name__: scene for scene in (building, warehouse, corridor, room)
}


def _visit(area: Rect, door: Point, lane: float) -> list[Point]:
    """From the corridor's centre line through a door, round a small loop, and back."""
    x, wall = door
    inward = 1 if area.centre[1] > wall else -1
    drift = float(np.clip(area.centre[0] - x, -0.7, 0.7))
    loop = [
        (0, 0.9),
        (drift + 0.8, 1.9),
        (drift + 0.7, 2.9),
        (drift - 0.7, 2.9),
        (drift - 0.8, 1.9),
    ]
    inside = [(x + across, wall + inward * deep) for across, deep in (*loop, loop[0])]
    return [(x, lane), *inside, (x, lane)]


def _fit_rooms(site: Builder, rooms: Iterable[Rect]) -> None:
    random = site.random
    for area in rooms:
        paint = random.choice(PAINTS)
        site.line(area, paint, lambda wall, _: painting.hang_pictures(wall, random))
        if random.random() < 0.5:
            site.cover(area, WOODS[random.integers(3)], (1.6, 0.2))
        else:
            site.cover(area, random.choice(PAINTS) * random.uniform(0.5, 0.8), (0.5, 0.5))
        furnish(site, area)


def _fit_corridors(site: Builder, corridors: Iterable[Rect]) -> None:
    random = site.random
    paint = (228, 225, 216)
    floor = random.choice(PAINTS) * 0.66
    band = 220 * (random.choice(PAINTS) / 255) ** 2.2
    doors = WOODS[random.integers(4)]
    style = int(random.integers(2**31))

    def decorate(wall: Canvas, face: int) -> None:
        wall.rect(0, 0.1, wall.width, 0.75, band)
        # Walls of one length that face one way get the same doors and pictures.
        pattern = np.random.default_rng([style, face, round(wall.width * 10)])
        painting.line_corridor(wall, doors, pattern, random)

    for area in corridors:
        site.line(area, paint, decorate)
        site.cover(area, floor, (0.5, 0.5))
        scatter(site, area, [BIN], round(max(area.size) / 8), walls=True)
