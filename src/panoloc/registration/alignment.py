"""Matches refined on the image itself, once the pose is roughly known.

Each landmark's patch is warped as the pose and its depth predict, as if it were upright and faced
halfway between the two cameras. Lucas and Kanade's method then moves it to fit, allowing for gain
and offset. It reaches about two pixels.
"""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from panoloc.compiled import compiled
from panoloc.registration.landmarks import RADIUS
from panoloc.registration.matches import (
    COLUMN,
    COVAR,
    ROW,
    SCORE,
    VAR_COLUMN,
    VAR_ROW,
    Floats,
    pixel_at,
    pixel_steps,
)
from panoloc.registration.solver import Doubles
from panoloc.view import Axes, View

f32 = np.float32

#: A field after those of a match: 1 if the patch is a clear corner, and so a detail of this place.
CORNER = 6
_CLEAR_CORNER = 4.0  # Squared grey levels a pixel, in its weaker direction: above a sensor's noise.
_ROUND_CORNER = 0.08  # That direction's share. A straight edge, which many places have, has less.
_SIDE = 2 * RADIUS
_PIXELS = _SIDE * _SIDE
_BORDER = 2 * _SIDE  # Room for a stretched patch at the seam, and for one that slides.
_STRETCH = 3.0  # A patch that would grow or shrink more shows other detail.
_ROUNDS = 5
_CHANCE = 0.6  # The correlation of a small patch with the best spot nearby in another scene.
_FLOOR = 0.15  # Pixels: the error of a perfect match, from resampling, JPEG and the lens model.
_REACH = 3.0  # Pixels.


def bordered(view: View) -> Floats:
    """The image as alignment takes it: with a border, and NaN where nothing is shown."""
    image = view.image.astype(f32)
    if not view.mask.all():
        image[~view.mask] = np.nan
    sides = cv2.BORDER_WRAP if view.wraps else cv2.BORDER_CONSTANT
    wide = cv2.copyMakeBorder(image, 0, 0, _BORDER, _BORDER, sides, value=math.nan)
    return np.asarray(
        cv2.copyMakeBorder(wide, _BORDER, _BORDER, 0, 0, cv2.BORDER_CONSTANT, value=math.nan)
    )


@compiled
def align(
    reference: Floats, reference_axes: Axes, image: Floats, axes: Axes,
    rays: Floats, depths: Floats, wanted: NDArray[np.bool_], position: Doubles, rotation: Doubles,
) -> Floats:  # fmt: skip
    """(1, 7, landmarks) Matches in pixels. The score is NaN for what is out of sight.

    Args:
        reference, image: Both `bordered`.
        depths: Inverse depths.
        wanted: Landmarks are skipped where this is False.
    """
    found = np.zeros((1, 7, len(depths)), f32)
    template = np.empty((_SIDE + 2, _SIDE + 2), f32)
    work = np.empty((4, _PIXELS), f32)
    for n in range(len(depths)):
        found[0, SCORE, n] = np.nan
        if not wanted[n]:
            continue
        ax, ay, az = float(rays[0, n]), float(rays[1, n]), float(rays[2, n])
        px, py, pz = _turned_back(
            rotation,
            ax - depths[n] * position[0],
            ay - depths[n] * position[1],
            az - depths[n] * position[2],
        )
        column, row = pixel_at(axes, px, py, pz)
        if not (-1 < column < image.shape[1] - 2 * _BORDER and 0 < row < len(image) - 2 * _BORDER):
            continue
        # A step of one column or row in the keyframe, as steps along the patch's surface.
        level = math.sqrt(ax * ax + ay * ay)
        left, climb, _, up = pixel_steps(reference_axes, ax, ay, az)
        lx, ly = -ay / level, ax / level
        qx, qy = ax - depths[n] * position[0], ay - depths[n] * position[1]
        # The tangent of half the angle between the two lines of sight, over the ground.
        slant = (qx * lx + qy * ly) / (
            math.sqrt(qx * qx + qy * qy) + max(qx * ly - qy * lx, 0.0) + 1e-9
        )
        back = left * slant / level
        sideways = left * lx - back * ax, left * ly - back * ay, climb / level - back * az
        a, c = _pixel_step(axes, px, py, pz, _turned_back(rotation, *sideways))
        b, d = _pixel_step(axes, px, py, pz, _turned_back(rotation, 0.0, 0.0, up / level))
        determinant = a * d - b * c
        if not (min(a, d) > 1 / _STRETCH and max(a, d) < _STRETCH and determinant > a * d / 2):
            continue
        at_column, at_row = pixel_at(reference_axes, ax, ay, az)
        warp = (
            f32(d / determinant),
            f32(-b / determinant),
            f32(-c / determinant),
            f32(a / determinant),
        )
        if _sample(reference, f32(at_column + _BORDER), f32(at_row + _BORDER), warp, template):
            _fit(template, image, column, row, work, found[0, :, n])
    return found


@compiled
def _turned_back(rotation: Doubles, x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        rotation[0, 0] * x + rotation[1, 0] * y + rotation[2, 0] * z,
        rotation[0, 1] * x + rotation[1, 1] * y + rotation[2, 1] * z,
        rotation[0, 2] * x + rotation[1, 2] * y + rotation[2, 2] * z,
    )


@compiled
def _pixel_step(
    axes: Axes, x: float, y: float, z: float, step: tuple[float, float, float]
) -> tuple[float, float]:
    """The columns and rows by which a point moves in a view, if it takes a small step."""
    closer = 1 / math.sqrt(x * x + y * y + z * z)
    x, y, z = x * closer, y * closer, z * closer
    level = math.sqrt(x * x + y * y)
    left, climb, _, up = pixel_steps(axes, x, y, z)
    columns = (x * step[1] - y * step[0]) / level * closer / left
    raised = (level * step[2] - z * (x * step[0] + y * step[1]) / level) * closer
    return columns, (raised - climb * columns) / up


@compiled
def _sample(
    image: Floats, column: np.float32, row: np.float32,
    warp: tuple[np.float32, np.float32, np.float32, np.float32], out: Floats,
) -> bool:  # fmt: skip
    middle = f32(len(out) - 1) / f32(2)
    across, down = (abs(warp[0]) + abs(warp[1])) * middle, (abs(warp[2]) + abs(warp[3])) * middle
    if not (across < column < image.shape[1] - 2 - across and down < row < len(image) - 2 - down):
        return False
    for j in range(_SIDE + 2):
        for i in range(_SIDE + 2):
            u, v = f32(i) - middle, f32(j) - middle
            x, y = column + warp[0] * u + warp[1] * v, row + warp[2] * u + warp[3] * v
            left, top = np.uint32(x), np.uint32(y)
            right, below = left + np.uint32(1), top + np.uint32(1)
            u, v = x - f32(left), y - f32(top)
            upper = image[top, left] + u * (image[top, right] - image[top, left])
            lower = image[below, left] + u * (image[below, right] - image[below, left])
            out[j, i] = upper + v * (lower - upper)
    return True


@compiled
def _fit(
    template: Floats, image: Floats, column: float, row: float, work: Floats, out: Floats
) -> None:
    """Move a template from where it is expected to where it fits best."""
    for j in range(_SIDE):
        for i in range(_SIDE):
            work[0, j * _SIDE + i] = template[j + 1, i + 1]
            work[1, j * _SIDE + i] = (template[j + 1, i + 2] - template[j + 1, i]) * f32(0.5)
            work[2, j * _SIDE + i] = (template[j + 2, i + 1] - template[j, i + 1]) * f32(0.5)
    for k in range(3):
        total = f32(0)
        for n in range(_PIXELS):
            total += work[k, n]
        for n in range(_PIXELS):
            work[k, n] -= total / f32(_PIXELS)
    tt = tx = ty = xx = xy = yy = f32(0)
    for n in range(_PIXELS):
        t, gx, gy = work[0, n], work[1, n], work[2, n]
        tt, tx, ty = tt + t * t, tx + t * gx, ty + t * gy
        xx, xy, yy = xx + gx * gx, xy + gx * gy, yy + gy * gy
    if not tt > 0:
        return
    # What a change of gain could explain as well says nothing of the position.
    xx, xy, yy = xx - tx * tx / tt, xy - tx * ty / tt, yy - ty * ty / tt
    weaker = (xx * yy - xy * xy) / (xx + yy + 1e-9)
    out[CORNER] = weaker > _CLEAR_CORNER * _PIXELS and weaker > _ROUND_CORNER * (xx + yy)
    damping = 0.01 * (xx + yy)  # So that a straight edge doesn't slide along itself.
    inverse = 1 / ((xx + damping) * (yy + damping) - xy * xy + 1e-9)
    dx = dy = correlation = 0.0
    for _ in range(_ROUNDS):
        x, y = column + dx + _BORDER - RADIUS + 0.5, row + dy + _BORDER - RADIUS + 0.5
        left, top = np.uint64(x), np.uint64(y)
        u, v, one = f32(x - left), f32(y - top), np.uint64(1)
        for j in range(np.uint64(_SIDE)):
            for i in range(np.uint64(_SIDE)):
                a, b = image[top + j, left + i], image[top + j, left + i + one]
                c, d = image[top + j + one, left + i], image[top + j + one, left + i + one]
                upper = a + u * (b - a)
                work[3, j * np.uint64(_SIDE) + i] = upper + v * (c + u * (d - c) - upper)
        q = qq = qt = qx = qy = f32(0)
        for n in range(_PIXELS):
            level = work[3, n] - work[3, 0]
            q, qq, qt = q + level, qq + level * level, qt + level * work[0, n]
            qx, qy = qx + level * work[1, n], qy + level * work[2, n]
        if math.isnan(q):
            return
        out[SCORE] = 0
        # One grey level of noise keeps a blank from fitting.
        correlation = float(qt) / math.sqrt(tt * (qq - q * q / _PIXELS + _PIXELS))
        if not correlation > 0.1:
            return
        ex, ey = qx * tt / qt - tx, qy * tt / qt - ty
        step_x = ((yy + damping) * ex - xy * ey) * inverse
        step_y = ((xx + damping) * ey - xy * ex) * inverse
        length = math.sqrt(step_x * step_x + step_y * step_y)
        dx, dy = dx - float(step_x) / max(length, 1.0), dy - float(step_y) / max(length, 1.0)
        if not dx * dx + dy * dy < _REACH**2:
            return
        if length < _FLOOR / 2:
            break
    if correlation > _CHANCE:
        # Neighbouring pixels err together, so only about a quarter of them count.
        spread = (
            tt * (1 / correlation**2 - 1) / (_PIXELS / 4) / (xx * yy - xy * xy + 1e-3 * damping**2)
        )
        out[SCORE], out[COLUMN], out[ROW] = (
            (correlation - _CHANCE) / (1 - _CHANCE),
            column + dx,
            row + dy,
        )
        out[VAR_COLUMN], out[VAR_ROW] = _FLOOR**2 + spread * yy, _FLOOR**2 + spread * xx
        out[COVAR] = -spread * xy
