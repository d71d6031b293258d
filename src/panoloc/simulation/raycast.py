"""The renderer's inner loop: which point of the atlas each pixel of a level panorama shows.

Every column of a level panorama is a vertical plane, so a box costs one 2D intersection a column.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from panoloc.compiled import compiled
from panoloc.simulation.atlas import HALVINGS, WIDTH

LIGHT_CELL = 0.05
# The scale to read at, by the number of half texels that one pixel covers.
_SCALES = 0.5 ** np.clip(np.round(np.log2(np.arange(1, 65) / 2)), 0, HALVINGS)


@compiled
def _texel(along: float, pixel: float, start: float, size: float, sheet: float) -> float:
    """One atlas coordinate, from a position and a pixel's footprint as shares of a picture."""
    scale = _SCALES[int(min(2 * pixel * size, 63.0))]
    within = min(max(along * size * scale, 0.5), size * scale - 0.5)
    return float(2 * sheet * (1 - scale) + start * scale + within - 0.5)


@compiled
def _columns(box: NDArray[Any], yaw: float, count: int) -> tuple[int, int]:
    """The columns that a box may cover, counted from 0 up to twice round."""
    if box[0] <= 0 <= box[3] and box[1] <= 0 <= box[4]:
        return 0, count
    x, y = box[0] + box[3], box[1] + box[4]
    left = right = 0.0
    for i in (0, 3):
        for j in (1, 4):
            angle = math.atan2(x * box[j] - y * box[i], x * box[i] + y * box[j])
            left, right = max(left, angle), min(right, angle)
    first = (math.pi + yaw - math.atan2(y, x) - left) % math.tau / math.tau * count
    return int(first), int(first + (left - right) / math.tau * count) + 1


@compiled
def _crossing(box: NDArray[Any], dx: float, dy: float) -> tuple[float, float, int]:
    """How far away a ray enters and leaves a box's footprint, and the face it enters by."""
    x_in, x_out = (box[0] / dx, box[3] / dx) if dx > 0 else (box[3] / dx, box[0] / dx)
    y_in, y_out = (box[1] / dy, box[4] / dy) if dy > 0 else (box[4] / dy, box[1] / dy)
    face = int(dx < 0) if x_in > y_in else 2 + int(dy < 0)
    return max(x_in, y_in, 1e-6), min(x_out, y_out), face


@compiled
def _row(height: float, distance: float, step: float, rows: int) -> int:
    """The first row below a point."""
    return min(max(math.ceil((rows - 1) / 2 - math.atan(height / distance) / step), 0), rows)


@compiled
def cast(
    boxes: NDArray[Any],
    patches: NDArray[Any],
    sheet_height: float,
    light: NDArray[Any],
    eye: tuple[float, float],
    yaw: float,
    columns: int,
    rows: int,
) -> NDArray[np.float32]:
    """Atlas x, atlas y and illumination, as (3, columns, rows), with the horizon in the middle.

    Args:
        boxes: (n, 6) Corners, measured from the camera; the floor and the ceiling come last.
        patches: (n, 5, 4) Where each face's picture is in the atlas.
        sheet_height: `Atlas.height`.
        light: Illumination over the floor plan, by x and y.
        eye: The camera's position on `light`, in metres.
    """
    step = math.tau / columns
    azimuths = yaw + math.pi - step * (np.arange(columns) + 0.5)
    xs, ys = np.cos(azimuths) + 1e-12, np.sin(azimuths) + 1e-12
    slopes = np.tan(step * ((rows - 1) / 2 - np.arange(rows)))
    runs = 1 / slopes
    last_x, last_y = light.shape[0] - 1.0, light.shape[1] - 1.0
    seen = np.zeros((3, columns, rows), np.float32)
    depth = np.full((columns, rows), np.inf, np.float32)

    # Nothing behind a full-height wall needs drawing.
    reach = np.full(columns, np.inf)
    for box in boxes:
        if box[2] <= boxes[-2, 5] and box[5] >= boxes[-1, 2]:
            first, last = _columns(box, yaw, columns)
            for turn in range(first, last):
                column = turn - columns if turn >= columns else turn
                near, far, _ = _crossing(box, xs[column], ys[column])
                if near < far:
                    reach[column] = min(reach[column], near + 1e-3)

    for number in range(len(boxes)):
        box = boxes[number]
        bottom, top = box[2], box[5]
        per_x, per_y, per_z = 1 / (box[3] - box[0]), 1 / (box[4] - box[1]), 1 / (top - bottom)
        first, last = _columns(box, yaw, columns)
        for turn in range(first, last):
            column = turn - columns if turn >= columns else turn
            dx, dy = xs[column], ys[column]
            near, far, face = _crossing(box, dx, dy)
            far = min(far, reach[column])
            if near >= far:
                continue
            upper, lower = _row(top, near, step, rows), _row(bottom, near, step, rows)

            patch = patches[number, face]
            if face < 2:
                along = (near * dy - box[1]) * per_y
                pixel = near * step / abs(dx) * per_y
            else:
                along = (near * dx - box[0]) * per_x
                pixel = near * step / abs(dy) * per_x
            u = _texel(along, pixel, patch[0], patch[2], WIDTH)
            lit = light[
                int(min(max((eye[0] + near * dx) / LIGHT_CELL, 0.0), last_x)),
                int(min(max((eye[1] + near * dy) / LIGHT_CELL, 0.0), last_y)),
            ] * (0.92 if face < 2 else 1.0)
            for row in range(upper, lower):
                if near < depth[column, row]:
                    down, pixel = (top - near * slopes[row]) * per_z, near * step * per_z
                    depth[column, row] = near
                    seen[0, column, row] = u
                    seen[1, column, row] = _texel(down, pixel, patch[1], patch[3], sheet_height)
                    seen[2, column, row] = lit

            if top < 0:
                level, upper, lower = top, _row(top, far, step, rows), upper
            elif bottom > 0:
                level = bottom
                upper = lower
                lower = _row(bottom, far, step, rows)
            else:
                continue
            patch = patches[number, 4]
            for row in range(upper, lower):
                distance = level * runs[row]
                if distance < depth[column, row]:
                    x, y = distance * dx, distance * dy
                    wide = distance * step
                    long = abs(level) * step * (1 + runs[row] ** 2)
                    pixel_x = max(long * abs(dx), wide * abs(dy)) * per_x
                    pixel_y = max(long * abs(dy), wide * abs(dx)) * per_y
                    depth[column, row] = distance
                    seen[0, column, row] = _texel(
                        (x - box[0]) * per_x, pixel_x, patch[0], patch[2], WIDTH
                    )
                    seen[1, column, row] = _texel(
                        (box[4] - y) * per_y, pixel_y, patch[1], patch[3], sheet_height
                    )
                    seen[2, column, row] = light[
                        int(min(max((eye[0] + x) / LIGHT_CELL, 0.0), last_x)),
                        int(min(max((eye[1] + y) / LIGHT_CELL, 0.0), last_y)),
                    ]
    return seen
