"""The turn and the direction of travel that most matches agree on, by random sampling.

Both views are level, so three matches fix the pose but for its length (Fraundorfer, Tanskanen and
Pollefeys, 2010): each spans a plane, and at the right yaw the planes meet in the line of travel. In
every second sample the level ground stands in for the third. The best matches are sampled first.
"""

import math

import numpy as np

from panoloc.compiled import compiled
from panoloc.registration.matches import Floats

f32 = np.float32

_SAMPLES = 600
_YAWS = 24  # Steps round the circle, between which a root is placed by interpolation.
_SIZE_TOLERANCE = f32(0.6)  # (k - 1) / (k + 1) for a patch that is twice or half the size expected.
_STEEPEST = 0.75  # The sine of the steepest way: a ladder, nearly.
_OFF_LEVEL = 0.85  # A third match fits more by chance, so such a sample's score counts for less.
_COS, _SIN = (f(np.arange(_YAWS + 1) * math.tau / _YAWS) for f in (np.cos, np.sin))

type Vector = tuple[float, float, float]


@compiled
def consensus(
    ours: Floats, theirs: Floats, growth: Floats, weights: Floats, tolerance: float
) -> tuple[float, float, Vector]:
    """The best score, and its yaw and unit direction of travel.

    Args:
        ours, theirs: (3, matches) Unit rays, the best match first.
        growth: How many times larger each patch is in their view, squared.
        tolerance: Radians off its plane at which a match no longer counts.
    """
    best, state = (0.0, 0.0, (1.0, 0.0, 0.0)), 1
    for sample in range(_SAMPLES * (len(weights) >= 3)):
        pool = min(len(weights), 6 + sample * len(weights) // _SAMPLES)
        level = sample % 2 == 1
        # Park and Miller's generator: the same answer on every run and thread.
        state = state * 48271 % 2147483647
        i, j, k = state % pool, (state >> 10) % pool, (state >> 20) % pool
        if i == j or (not level and k in (i, j)):
            continue
        before = 0.0
        for step in range(_YAWS + 1):
            x, y, z = _meeting(ours, theirs, i, j, _COS[step], _SIN[step])
            third = (0.0, 0.0, 1.0) if level else _plane(ours, theirs, k, _COS[step], _SIN[step])
            now = x * third[0] + y * third[1] + z * third[2]
            if now * before < 0:
                yaw = (step - now / (now - before)) * math.tau / _YAWS
                cos, sin = math.cos(yaw), math.sin(yaw)
                x, y, z = _meeting(ours, theirs, i, j, cos, sin)
                unit = 1 / math.sqrt(x * x + y * y + z * z + 1e-18)
                if abs(z * unit) < _STEEPEST:
                    way = f32(x * unit), f32(y * unit), f32(z * unit)
                    on, back = _scores(
                        ours, theirs, growth, weights, f32(cos), f32(sin), way, f32(tolerance)
                    )
                    score = float(max(on, back)) * (1.0 if level else _OFF_LEVEL)
                    unit = unit if on > back else -unit
                    if score > best[0]:
                        best = score, yaw, (x * unit, y * unit, z * unit)
            before = now
    return best


@compiled
def _plane(ours: Floats, theirs: Floats, n: int, cos: float, sin: float) -> Vector:
    x = cos * theirs[0, n] - sin * theirs[1, n]
    y = sin * theirs[0, n] + cos * theirs[1, n]
    z = float(theirs[2, n])
    return (
        ours[1, n] * z - ours[2, n] * y,
        ours[2, n] * x - ours[0, n] * z,
        ours[0, n] * y - ours[1, n] * x,
    )


@compiled
def _meeting(ours: Floats, theirs: Floats, i: int, j: int, cos: float, sin: float) -> Vector:
    a, b = _plane(ours, theirs, i, cos, sin), _plane(ours, theirs, j, cos, sin)
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@compiled
def _scores(
    ours: Floats, theirs: Floats, growth: Floats, weights: Floats, cos: np.float32, sin: np.float32,
    way: tuple[np.float32, np.float32, np.float32], tolerance: np.float32,
) -> tuple[np.float32, np.float32]:  # fmt: skip
    """The weight of the matches that fit a step along `way`, and a step against it."""
    tx, ty, tz = way
    on = f32(0)
    back = f32(0)
    one = f32(1)
    tiny = f32(1e-6)
    for n in range(len(weights)):
        ax, ay, az = ours[0, n], ours[1, n], ours[2, n]
        bx = cos * theirs[0, n] - sin * theirs[1, n]
        by = sin * theirs[0, n] + cos * theirs[1, n]
        bz = theirs[2, n]
        ux, uy, uz = ty * az - tz * ay, tz * ax - tx * az, tx * ay - ty * ax
        vx, vy, vz = ty * bz - tz * by, tz * bx - tx * bz, tx * by - ty * bx
        uu, vv = ux * ux + uy * uy + uz * uz + tiny, vx * vx + vy * vy + vz * vz + tiny
        # Sampson's error; and by the law of sines, the patch grows by the root of vv / uu.
        off = ux * bx + uy * by + uz * bz
        size = (uu * growth[n] - vv) / (uu * growth[n] + vv) / _SIZE_TOLERANCE
        fit = max(f32(0), one - off * off / (uu + vv) / (tolerance * tolerance) - size * size)
        fit *= weights[n] * f32(ux * vx + uy * vy + uz * vz > 0)
        recedes = tx * (ax - bx) + ty * (ay - by) + tz * (az - bz)
        on = on + fit * f32(recedes > -tolerance)
        back = back + fit * f32(recedes < tolerance)
    return on, back
