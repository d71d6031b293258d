"""Which way is up, from the image: upright edges lie on great circles that meet at the zenith.

It is weak where little is upright, as in woodland, and then gives no answer.
"""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from panoloc.compiled import compiled
from panoloc.geometry import Pose, Pose3D
from panoloc.registration.matches import Floats, pixel_steps
from panoloc.view import Axes, Raster, View

#: A unit vector: x forward, y left, z up.
type Direction = tuple[float, float, float]
UP: Direction = (0.0, 0.0, 1.0)
f32 = np.float32

_CELL = 4  # Pixels. Each edge is measured over two by two cells.
_CLEAR = 4.0  # Grey levels a pixel at which an edge counts for a half.
_BINS, _WIDEST = 35, 0.875  # Votes cover leans with tangents up to this, which is 41 degrees.
_STARTS = 3  # The most votes may go to a chance crossing, so several are refined.
_EDGE_SIGMA = 0.02  # Radians: the error of one edge's direction.
# Edges must meet so many times better than they do at a usual spot, and than straight up.
_PROMINENCE, _LEAD = 2.5, 1.5
# A photo's pitch and roll, as tangents: those that are tried, and the usual ones.
_PHOTO_LEANS = np.mgrid[-0.5:0.5:21j, -0.3:0.3:31j].reshape(2, -1).astype(f32)
_USUAL_LEAN = 0.2, 0.12
_TRUST = 8.0  # How much more the edges count than what is usual.


def find_zenith(view: View) -> Direction | None:
    """Up, in the frame of a view that leans by up to 40 degrees; None if nothing shows it."""
    normals = _normals(view)
    starts, usual = _most_voted(normals)
    crossings = (_refined(normals, *start) for start in starts)
    ahead, left, meeting = max(crossings, key=lambda crossing: crossing[2])
    level_ahead, level_left, level_meeting = _refined(normals, 0.0, 0.0)
    if meeting < _LEAD * level_meeting:
        ahead, left, meeting = level_ahead, level_left, level_meeting
    if meeting < _PROMINENCE * usual + 1:
        return None
    length = math.hypot(ahead, left, 1)
    return ahead / length, left / length, 1 / length


def guess_zenith(view: View) -> Direction:
    """The likeliest up in a hand-held photo. Its edges show roll well, but pitch only roughly."""
    normals, (ahead, left) = _normals(view), _PHOTO_LEANS
    off = (np.outer(ahead, normals[0]) + np.outer(left, normals[1]) + normals[2]) / (
        2 * _EDGE_SIGMA
    )
    meeting = np.square(np.maximum(1 - off * off, 0)) @ normals[3]
    unusual = np.square(_PHOTO_LEANS.T / _USUAL_LEAN).sum(axis=1) / 2
    return direction(np.append(_PHOTO_LEANS[:, (_TRUST * np.log1p(meeting) - unusual).argmax()], 1))


def _normals(view: View) -> Floats:
    normals, count = _edge_normals(view.image, view.mask, view.raster.axes, _cell_rays(view.raster))
    return normals[:, :count].copy()


def levelling(up: Direction) -> NDArray[np.float64]:
    """The least rotation that makes a direction point straight up."""
    x, y, z = up
    k = 1 / max(1 + z, 1e-9)
    return np.array(((1 - k * x * x, -k * x * y, -x), (-k * x * y, 1 - k * y * y, -y), (x, y, z)))


def on_ground(step: Pose, up: Direction) -> Pose3D:
    """A step along the ground, in the frame of a view that has `up` there."""
    if up == UP:
        return Pose3D.level(step)
    back = levelling(up).T
    turn = Pose3D(yaw=step.yaw).rotation
    return Pose3D.from_matrix(back @ (step.x, step.y, 0.0), back @ turn @ back.T)


def direction(vector: NDArray[np.float64]) -> Direction:
    x, y, z = (vector / math.hypot(*vector)).tolist()
    return x, y, z


@functools.lru_cache(8)
def _cell_rays(raster: Raster) -> Floats:
    rows, columns = (np.indices(np.array(raster.shape) // _CELL - 1) + 1) * _CELL - 0.5
    return raster.rays(columns, rows)


@compiled
def _edge_normals(
    image: NDArray[np.uint8], mask: NDArray[np.bool_], axes: Axes, rays: Floats
) -> tuple[Floats, int]:
    """(4, cells) The unit normal of each clear edge's great circle, and its weight; their count."""
    rows, columns = image.shape
    tensors = np.zeros((3, rows // _CELL, columns // _CELL), f32)
    sums = np.zeros((3, columns), f32)
    for y in range(1, rows - 1):
        a, b, c = image[y - 1], image[y], image[y + 1]
        for x in range(columns - 2):
            # Scharr's filter, whose directions are the least biased towards the axes.
            falling, rising = f32(c[x + 2]) - f32(a[x]), f32(a[x + 2]) - f32(c[x])
            shown = f32(
                mask[y - 1, x]
                & mask[y - 1, x + 2]
                & mask[y + 1, x]
                & mask[y + 1, x + 2]
                & mask[y, x + 1]
            )
            right = (f32(3) * (falling + rising) + f32(10) * (f32(b[x + 2]) - f32(b[x]))) * shown
            down = (f32(3) * (falling - rising) + f32(10) * (f32(c[x + 1]) - f32(a[x + 1]))) * shown
            sums[0, x + 1] += right * right
            sums[1, x + 1] += right * down
            sums[2, x + 1] += down * down
        if y % _CELL == _CELL - 1 or y == rows - 2:
            for k in range(3):
                for x in range(columns // _CELL):
                    for n in range(_CELL):
                        tensors[k, y // _CELL, x] += sums[k, x * _CELL + n]
            sums[:] = 0
    normals, count = np.empty((4, rays[0].size), f32), 0
    clear = (32 * _CLEAR) ** 2 * 2 * _CELL * 2
    for j in range(rays.shape[1]):
        for i in range(rays.shape[2]):
            xx, xy = _block_sum(tensors[0], j, i), _block_sum(tensors[1], j, i)
            yy = _block_sum(tensors[2], j, i)
            straight = math.sqrt((xx - yy) ** 2 + 4 * xy * xy)
            weight = (straight / (xx + yy + 1)) ** 8 * straight / (straight + clear)
            if weight < 0.1:
                continue
            right, down = (xx - yy + straight, 2 * xy) if xx > yy else (2 * xy, yy - xx + straight)
            x, y, z = rays[0, j, i], rays[1, j, i], rays[2, j, i]
            across, climb, _, along = pixel_steps(axes, x, y, z)
            up = down / along
            left = (right - climb * up) / across
            unit = 1 / math.sqrt(left * left + up * up)
            level = math.sqrt(x * x + y * y)
            normals[0, count] = (-y * left - z * x * up) * unit / level
            normals[1, count] = (x * left - z * y * up) * unit / level
            normals[2, count], normals[3, count] = level * up * unit, weight
            count += abs(normals[2, count]) < _WIDEST / math.hypot(1, _WIDEST)
    return normals, count


def _most_voted(normals: Floats) -> tuple[list[tuple[float, float]], float]:
    """Where edges from two ways cross most, on the plane z = 1; and how well they usually do."""
    votes, step = _votes(normals), 2 * _WIDEST / _BINS
    crossings, starts = np.sqrt(votes[0] * votes[1].T), []
    usual = float(crossings.sum()) / crossings.size
    for _ in range(_STARTS):
        i, j = divmod(int(crossings.argmax()), _BINS)
        starts.append(((i - _BINS // 2) * step, (j - _BINS // 2) * step))
        crossings[max(i - 2, 0) : i + 3, max(j - 2, 0) : j + 3] = 0
    return starts, usual


@compiled
def _votes(normals: Floats) -> Floats:
    votes = np.zeros((2, _BINS, _BINS), f32)
    step = 2 * _WIDEST / _BINS
    for n in range(normals.shape[1]):
        steep = int(abs(normals[0, n]) > abs(normals[1, n]))
        slope = -normals[steep, n] / normals[1 - steep, n]
        offset = -normals[2, n] / normals[1 - steep, n]
        for i in range(_BINS):
            j = (slope * (i - _BINS // 2)) + offset / step + _BINS / 2
            if 0 <= j < _BINS:
                votes[steep, i, int(j)] += normals[3, n]
    return votes


@compiled
def _refined(normals: Floats, ahead: float, left: float) -> tuple[float, float, float]:
    """A robust least-squares crossing, and the weight of the edges that fix it both ways."""
    meeting = 0.0
    for sigma in 3 * _EDGE_SIGMA, 2 * _EDGE_SIGMA, _EDGE_SIGMA, _EDGE_SIGMA, _EDGE_SIGMA:
        xx = xy = yy = xz = yz = f32(0)
        u = f32(ahead)
        v = f32(left)
        gain = f32(1 / (4 * sigma**2 * (1 + ahead**2 + left**2)))
        for n in range(normals.shape[1]):
            x, y, z = normals[0, n], normals[1, n], normals[2, n]
            off = x * u + y * v + z
            near = max(f32(0), f32(1) - off * off * gain)
            weight = normals[3, n] * near * near
            xx, xy, yy = xx + weight * x * x, xy + weight * x * y, yy + weight * y * y
            xz, yz = xz + weight * x * z, yz + weight * y * z
        meeting = math.sqrt(max(float(xx * yy - xy * xy), 0.0))
        if meeting < 0.1:
            break
        ahead, left = float(xy * yz - yy * xz) / meeting**2, float(xy * xz - xx * yz) / meeting**2
    return ahead, left, meeting


@compiled
def _block_sum(cells: Floats, row: int, column: int) -> np.float32:
    """Of two cells by two."""
    total: np.float32 = cells[row, column] + cells[row, column + 1]
    return np.float32(total + cells[row + 1, column] + cells[row + 1, column + 1])
