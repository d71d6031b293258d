"""A route in words."""

import itertools
import math
from collections import Counter
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from panoloc.maps import Link, Map

# A line that strays by fewer distinct views than this is straight, and so is a gentler bend.
_STRAY, _GENTLE = 1.5, math.radians(25)
_TURNS = ((math.radians(55), "Bear"), (math.radians(150), "Turn"))


class Instruction(NamedTuple):
    """What to do at position `at` of a route's places."""

    at: int
    text: str


def instructions(
    site: Map, places: list[int], links: list[Link], views: list[float], sides: int
) -> list[Instruction]:
    """One for each straight stretch, and one for the end.

    Args:
        views: How many distinct views each place lies from the first.
        sides: 1 if the map's left is the robot's, -1 if it is its right, 0 if that is unknown.
    """
    labels = [site.place(place).label for place in places]
    names = [label or f"place {place}" for label, place in zip(labels, places, strict=True)]
    points = _laid_out(links)
    corners = _corners(points, views[-1])
    said = []
    for before, start, end in zip([None, *corners], corners, corners[1:], strict=False):
        if site.has_poses:
            metres = sum(link.length for link in links[start:end])
            far = f"{metres:.0f} m" if metres >= 9.5 else f"{metres:.1f} m"
        else:
            far = f"{end - start} step{'s' * (end - start > 1)}"
        label, count = Counter(labels[start : end + 1]).most_common(1)[0]
        is_news = label and label != labels[start] and 2 * count > end + 1 - start
        through = f" through {label}" if is_news else ""
        if before is None:
            opening = f"From {names[0]}, head for place {places[end]}:"
        else:
            turn = _turn(points[before], points[start], points[end])
            opening = f"{_turning(turn, sides)} at {names[start]}, then"
        said.append(Instruction(start, f"{opening} go {far}{through}."))
    return [*said, Instruction(len(links), f"Arrive at {names[-1]}.")]


def _laid_out(links: list[Link]) -> NDArray[np.complex128]:
    """Each place's position by dead reckoning along the links, which drifts but keeps the turns."""
    bearing, turn, length = np.array([link[2:] for link in links]).reshape(-1, 3).T
    steps = length * np.exp(1j * (turn.cumsum() - turn + bearing))
    return np.append(0j, np.nan_to_num(steps).cumsum())


def _corners(points: NDArray[np.complex128], views: float) -> list[int]:
    """The ends, and the positions of the bends between them."""
    if len(points) == 1:
        return []
    line = np.column_stack([points.real, points.imag]).astype(np.float32)
    stray = _STRAY * float(abs(np.diff(points)).sum()) / views
    kept = set(map(tuple, cv2.approxPolyDP(line, stray, closed=False).reshape(-1, 2).tolist()))
    bends = [at for at, point in enumerate(line.tolist()[1:-1], 1) if tuple(point) in kept]
    corners = [0]
    for at, after in itertools.pairwise([*bends, len(points) - 1]):
        if abs(_turn(points[corners[-1]], points[at], points[after])) >= _GENTLE:
            corners.append(at)
    return [*corners, len(points) - 1]


def _turn(before: complex, corner: complex, after: complex) -> float:
    return float(np.angle((after - corner) * (corner - before).conjugate()))


def _turning(turn: float, sides: int) -> str:
    verb = next((verb for most, verb in _TURNS if abs(turn) < most), None)
    if verb is None:
        return "Turn back"
    if not sides:
        return f"Turn {round(math.degrees(abs(turn)), -1):.0f} degrees"
    return f"{verb} {'left' if turn * sides > 0 else 'right'}"
