"""Pictures for walls, floors and furniture, drawn from a random generator."""

import colorsys
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from panoloc.simulation.atlas import BLOCK, WIDTH

type Colour = Sequence[float] | NDArray[Any]

WHITE, DARK, STEEL = (238, 238, 234), (42, 44, 50), (150, 156, 164)
WOODS = np.array([(176, 132, 86), (132, 90, 58), (206, 172, 122), (98, 70, 52)])
PAINTS = np.array(
    [
        (232, 222, 196),
        (196, 214, 226),
        (202, 218, 194),
        (234, 204, 176),
        (222, 222, 220),
        (176, 204, 204),
        (226, 196, 188),
    ]
)


def tint(random: Generator, saturation: float, value: float) -> NDArray[Any]:
    """A colour of any hue."""
    return np.array(colorsys.hsv_to_rgb(random.random(), saturation, 255 * value))


class Canvas:
    """A picture measured in metres from its bottom left corner."""

    def __init__(self, width: float, height: float, colour: Colour, detail: float = 56) -> None:
        self.width, self.height = width, height
        columns, rows = (
            min(BLOCK * max(round(side * detail / BLOCK), 1), WIDTH) for side in (width, height)
        )
        self.image: NDArray[Any] = np.empty((rows, columns, 3), np.uint8)
        self.rect(0, 0, width, height, colour)

    def pixel(self, x: float, y: float) -> tuple[int, int]:
        rows, columns = self.image.shape[:2]
        return round(x / self.width * columns), round((1 - y / self.height) * rows)

    def rect(self, x: float, y: float, width: float, height: float, colour: Colour) -> None:
        left, top = self.pixel(x, y + height)
        right, bottom = self.pixel(x + width, y)
        corner = max(left, right - 1), max(top, bottom - 1)
        cv2.rectangle(self.image, (left, top), corner, [float(c) for c in colour], -1)

    def framed(
        self, x: float, y: float, width: float, height: float, colour: Colour, frame: Colour
    ) -> None:
        self.rect(x - 0.04, y - 0.04, width + 0.08, height + 0.08, frame)
        self.rect(x, y, width, height, colour)

    def disc(self, x: float, y: float, radius: float, colour: Colour) -> None:
        size = round(radius / self.height * len(self.image))
        cv2.circle(self.image, self.pixel(x, y), size, [float(c) for c in colour], -1, cv2.LINE_AA)

    def shade(self, brightness: NDArray[Any]) -> None:
        """Multiply by a picture of any size, stretched smoothly over this one."""
        gain = cv2.resize(brightness.astype(np.float32), self.image.shape[1::-1])
        self.image = cv2.multiply(self.image, cv2.merge([gain] * 3), dtype=cv2.CV_8U)

    def mottle(self, random: Generator, grain: float, strength: float) -> None:
        cells = int(self.height / grain) + 2, int(self.width / grain) + 2
        self.shade(random.normal(1, strength, cells))


def door(wall: Canvas, x: float, colour: Colour) -> None:
    wall.framed(x, 0, 0.9, 2.03, colour, WHITE)
    wall.framed(x + 0.3, 1.3, 0.3, 0.5, (176, 200, 212), DARK)
    wall.rect(x + 0.7, 1.0, 0.14, 0.04, DARK)
    wall.rect(x, 0, 0.9, 0.18, STEEL)


def poster(wall: Canvas, x: float, width: float, random: Generator) -> None:
    y, height = random.uniform(1.05, 1.4), random.uniform(0.5, 0.9)
    wall.framed(x, y, width, height, tint(random, 0.3, random.uniform(0.5, 1)), DARK)
    for _ in range(5):
        colour = tint(random, 0.7, random.uniform(0.3, 0.95))
        size = random.uniform(0.2, 0.6) * min(width, height)
        left, low = x + random.uniform(0, width - size), y + random.uniform(0, height - size)
        if random.random() < 0.5:
            wall.disc(left + size / 2, low + size / 2, size / 2, colour)
        else:
            wall.rect(left, low, size, size * random.uniform(0.3, 1), colour)


def board(wall: Canvas, x: float, width: float, random: Generator) -> None:
    wall.framed(x, 1.0, width, 0.95, (184, 142, 96) if random.random() < 0.5 else WHITE, STEEL)
    for _ in range(round(6 * width)):
        left = x + random.uniform(0, width - 0.2)
        low = random.uniform(1.02, 1.65)
        wall.rect(left, low, 0.19, random.uniform(0.1, 0.28), tint(random, 0.35, 0.9))


def window(wall: Canvas, x: float, width: float, random: Generator) -> None:
    wall.framed(x, 0.95, width, 1.25, (196, 226, 255), WHITE)
    for left in np.arange(x, x + width - 0.1, width / 6):
        skyline = (110, 156, 104) if random.random() < 0.5 else (158, 170, 190)
        wall.rect(left, 0.95, width / 6, random.uniform(0.1, 0.7), skyline)
    wall.rect(x + width / 2 - 0.03, 0.95, 0.06, 1.25, WHITE)
    wall.rect(x, 1.8, width, 0.05, WHITE)
    for left in np.arange(x + 0.1, x + width - 0.1, 0.1):
        wall.rect(left, 0.2, 0.06, 0.55, WHITE)


def hang_pictures(wall: Canvas, random: Generator) -> None:
    """Posters, boards and windows, with plain stretches between them."""
    x = random.uniform(0.2, 0.8)
    while x + (width := random.uniform(0.6, 1.5)) < wall.width - 0.15:
        (poster, poster, board, window)[random.integers(4)](wall, x, width, random)
        x += width + 0.25 + random.exponential(0.6)


def line_corridor(wall: Canvas, doors: Colour, pattern: Generator, details: Generator) -> None:
    """Shut doors and boards, placed by `pattern`, and small signs, placed by `details`."""
    x = pattern.uniform(0.3, 0.9)
    while x + 1.2 < wall.width:
        if pattern.random() < 0.55:
            door(wall, x, doors)
        else:
            (poster, board)[pattern.integers(2)](wall, x, 0.9, pattern)
        sign = tint(details, 0.8, details.uniform(0.3, 0.9))
        width, height = details.uniform(0.15, 0.35, 2)
        wall.rect(x + details.uniform(1.0, 1.3), details.uniform(1.1, 1.8), width, height, sign)
        if details.random() < 0.3:  # A fire extinguisher.
            wall.rect(x + 1.3, 0.45, 0.15, 0.45, (200, 36, 32))
            wall.rect(x + 1.33, 0.9, 0.09, 0.1, DARK)
        x += pattern.uniform(1.7, 2.6)


def shelves(
    width: float, height: float, frame: Colour, random: Generator, item: float = 0.07
) -> Canvas:
    """Rows of things about `item` metres wide: books, or cartons when they are large."""
    face = Canvas(width, height, np.multiply(frame, 0.2) + 20)
    rows = max(round(height / (0.33 + item / 2)), 1)
    for y in np.arange(rows) * height / rows:
        x = 0.05
        while x + (size := item * random.uniform(0.5, 1.6)) < width:
            carton = item > 0.2 and random.random() < 0.8
            colour = WOODS[2] * random.uniform(0.7, 1.1) if carton else tint(random, 0.5, 0.65)
            tall = height / rows * random.uniform(0.55, 0.9)
            if random.random() < 0.85:
                face.rect(x, y, size * 0.92, tall, colour)
                face.rect(x + size * 0.2, y + tall * 0.55, size * 0.4, tall * 0.18, WHITE)
            x += size
        face.rect(0, y, width, 0.05, frame)
    for x in np.linspace(0, width - 0.05, max(round(width / (0.6 + 3 * item)), 1) + 1):
        face.rect(x, 0, 0.05, height, frame)
    face.rect(0, height - 0.04, width, 0.04, frame)
    return face


def panels(width: float, height: float, colour: Colour, rows: int) -> Canvas:
    """Cupboard doors, or drawers."""
    face = Canvas(width, height, np.multiply(colour, 0.5))
    columns = max(round(width / 0.5), 1)
    wide, tall = width / columns, (height - 0.08) / rows
    for x in np.arange(columns) * wide:
        for y in 0.08 + np.arange(rows) * tall:
            face.rect(x + 0.015, y, wide - 0.03, tall - 0.03, colour)
            face.rect(x + wide / 2 - 0.07, y + 0.7 * tall, 0.14, 0.03, DARK)
    return face


def cloth(colour: Colour, random: Generator, strength: float = 0.05) -> Canvas:
    face = Canvas(0.6, 0.6, colour)
    face.mottle(random, 0.08, strength)
    face.shade(np.array([[1.08], [1.0], [0.8]]))
    return face


def outfit(random: Generator) -> list[Canvas]:
    """A person's legs, body and head."""
    skin = np.multiply((232, 186, 156), random.uniform(0.45, 1))
    legs, body = cloth(tint(random, 0.4, 0.3), random), cloth(tint(random, 0.65, 0.7), random)
    legs.rect(0.28, 0, 0.04, 0.5, DARK)
    legs.rect(0, 0, 0.6, 0.05, DARK)
    for x in (0, 0.52):
        body.rect(x, 0, 0.08, 0.25, skin)
    head = cloth(skin, random, 0.01)
    head.rect(0, 0.42, 0.6, 0.18, WOODS[random.integers(4)] * 0.5)
    return [legs, body, head]
