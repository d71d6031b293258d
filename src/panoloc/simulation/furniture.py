"""Furniture, made of boxes, and where it goes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from panoloc.simulation.builder import WALL, Builder
from panoloc.simulation.painting import (
    DARK,
    STEEL,
    WHITE,
    WOODS,
    Canvas,
    cloth,
    panels,
    shelves,
    tint,
)
from panoloc.simulation.world import Rect


class Piece(NamedTuple):
    """`make` gets the footprint and the side that is its back: 0 to 3 for x0, y0, x1, y1."""

    make: Callable[[Builder, Rect, int], None]
    width: float
    depth: float


def _strip(area: Rect, side: int, thickness: float) -> Rect:
    """The part of `area` along one of its sides."""
    edges = list(area)
    edges[(side + 2) % 4] = area[side] + (thickness if side < 2 else -thickness)
    return Rect(*edges)


def _fronted(site: Builder, area: Rect, back: int, front: Canvas, rest: Canvas) -> None:
    across, along = (rest, front) if back % 2 else (front, rest)
    site.box(area, 0, front.height, across, across, along, along, rest)


def _bookcase(site: Builder, area: Rect, back: int) -> None:
    wood = WOODS[site.random.integers(4)]
    height = site.random.uniform(1.1, 2.1)
    front = shelves(max(area.size), height, wood, site.random)
    _fronted(site, area, back, front, cloth(wood, site.random, 0.02))


def _cupboard(site: Builder, area: Rect, back: int) -> None:
    colour = tint(site.random, site.random.uniform(0, 0.4), site.random.uniform(0.5, 0.95))
    height = float(site.random.choice([0.7, 0.9, 1.3, 1.9]))
    front = panels(max(area.size), height, colour, int(site.random.integers(1, 4)))
    _fronted(site, area, back, front, cloth(colour, site.random, 0.01))


def _table(site: Builder, area: Rect, back: int, height: float = 0.74) -> None:
    leg = Canvas(0.1, 0.1, DARK)
    site.box(area, height - 0.05, height, cloth(WOODS[site.random.integers(4)], site.random, 0.02))
    for x in (area.x0 + 0.02, area.x1 - 0.07):
        for y in (area.y0 + 0.02, area.y1 - 0.07):
            site.box(Rect(x, y, x + 0.05, y + 0.05), 0, height - 0.05, leg)


def _desk(site: Builder, area: Rect, back: int) -> None:
    _table(site, area, back)
    screen = Canvas(0.6, 0.4, DARK)
    screen.rect(0.04, 0.04, 0.52, 0.32, tint(site.random, 0.5, 0.8))
    x, y = area.centre
    site.box(_strip(Rect(x - 0.28, y - 0.28, x + 0.28, y + 0.28), back, 0.04), 0.78, 1.18, screen)
    site.box(_strip(area.grown(-0.08), (back + 1) % 4, 0.4), 0, 0.6, panels(0.4, 0.6, WHITE, 3))


def _chair(site: Builder, area: Rect, back: int) -> None:
    _table(site, area, back, 0.46)
    site.box(_strip(area, back, 0.05), 0.46, 0.92, cloth(tint(site.random, 0.6, 0.6), site.random))


def _sofa(site: Builder, area: Rect, back: int) -> None:
    colour = tint(site.random, 0.55, 0.6)
    site.box(area.grown(-0.02), 0, 0.42, cloth(colour * 1.15, site.random))
    site.box(_strip(area.grown(-0.01), back, 0.22), 0, 0.85, cloth(colour, site.random))
    for arm in (back + 1, back + 3):
        site.box(_strip(area, arm % 4, 0.18), 0, 0.6, cloth(colour * 0.85, site.random))


def _plant(site: Builder, area: Rect, back: int) -> None:
    leaves = cloth((64, 128, 62), site.random, 0.3)
    top = site.random.uniform(1.1, 1.7)
    site.box(area.grown(-0.1), 0, 0.35, cloth((178, 98, 66), site.random))
    site.box(area.grown(-0.23), 0.35, top - 0.6, cloth(WOODS[3], site.random))
    for shrink, low, high in ((0.08, 0.65, 0.5), (0.0, 0.5, 0.2), (0.1, 0.2, 0.0)):
        site.box(area.grown(-shrink), top - low, top - high, leaves)


def _bin(site: Builder, area: Rect, back: int) -> None:
    site.box(area, 0, 0.5, cloth(tint(site.random, 0.5, 0.5), site.random))
    site.box(area, 0.5, 0.56, cloth(STEEL, site.random))


BIN = Piece(_bin, 0.3, 0.25)
_AGAINST_WALLS = (
    Piece(_bookcase, 1.2, 0.35),
    Piece(_cupboard, 1.0, 0.5),
    Piece(_desk, 1.4, 0.7),
    Piece(_sofa, 1.8, 0.8),
    Piece(_plant, 0.5, 0.5),
    Piece(_chair, 0.45, 0.45),
)
_FREE_STANDING = (Piece(_table, 1.1, 0.7), Piece(_chair, 0.45, 0.45), Piece(_plant, 0.5, 0.5))


def scatter(site: Builder, room: Rect, pieces: Sequence[Piece], count: int, walls: bool) -> None:
    """Add up to `count` pieces where there is space, against the walls or anywhere."""
    inside = room.grown(-WALL - 0.02)
    wanted = len(site.furniture) + count
    for _ in range(6 * count):
        piece = pieces[int(site.random.integers(len(pieces)))]
        back = int(site.random.integers(4))
        width, depth = (piece.width, piece.depth) if back % 2 else (piece.depth, piece.width)
        within = _strip(inside, back, piece.depth) if walls else inside
        x = within.x0 + site.random.random() * (within.size[0] - width)
        y = within.y0 + site.random.random() * (within.size[1] - depth)
        area = Rect(x, y, x + width, y + depth)
        if len(site.furniture) < wanted and site.is_free(area):
            piece.make(site, area, back)
            site.furniture.append(area)


def furnish(site: Builder, room: Rect) -> None:
    scatter(site, room, _AGAINST_WALLS, round(sum(room.size) * 0.8), walls=True)
    scatter(site, room, _FREE_STANDING, 3, walls=False)
