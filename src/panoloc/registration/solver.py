"""The pose of a view against a keyframe, from matched rays: robust Gauss-Newton.

A landmark lies along the keyframe's unit ray a, at inverse depth d. From position t it is seen
along p = (a - d t) / |a - d t|. The other view, turned by R, matched it on the ray b. The residual
is R b - p, in the two directions across p: left and up. This is the reprojection error in inverse
depth (Civera, Davison and Montiel, 2008), which holds for points at infinity too.

Each d has a Gaussian prior, and is eliminated by widening its match's covariance along the line on
which d would move it. Depths that are only guessed also share one unknown factor, so that many
guesses don't pass for a measured scale. Outliers are weighted down by Geman and McClure's kernel,
from wide to narrow (graduated non-convexity), so that a rough start will do.

It is weak where the view is narrow and the depths unknown: a step sideways then looks like a turn,
and the prior must say which it was.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from panoloc.compiled import compiled
from panoloc.geometry import Pose, Pose3D, wrap
from panoloc.registration.depth import Depths
from panoloc.registration.levelling import UP, Direction
from panoloc.registration.matches import (
    COVAR_LEFT_UP,
    PEAKS,
    SCORE,
    VAR_LEFT,
    VAR_UP,
    Floats,
    Matches,
    X,
    Y,
    Z,
)

type Doubles = NDArray[np.float64]
f32 = np.float32

#: Radians by which the first round forgives every match, for a start from nowhere in particular.
ROUGH = 0.2
#: `Prior.aside` for a camera that rolled on wheels, or was walked straight on.
ROLLED = 0.001
_PLACED = 0.3  # Radians, and shares of the scene's distance, by which a photo's start may be off.
_OUTLIER = f32(4)  # Standard errors at which a match has lost three quarters of its weight.
_SECOND_PEAK = f32(0.02)  # The score that a match loses for each squared standard error it is off.
_GUESSED_SCALE = 0.5  # The standard error of the guessed depths' common factor.
_MOST_SHORTENED = 5.0  # Past this, a step has all but cancelled the position, which fixes no depth.
_UNKNOWNS = 7  # x, y, z; turns about x, y, z; that factor.
# The rows of `_linearised`, after each landmark's two equations. The first two are how much its
# depth changes with the residual of each.
_FIRST, _SECOND, _DEPTH, _INLIER, _SEEN, _INFORMATION = range(2 * _UNKNOWNS + 2, 2 * _UNKNOWNS + 8)


class Prior(NamedTuple):
    """What is expected of the pose, and the standard errors of that.

    Lengths are shares of the scene's distance. The defaults are level ground: a camera that may
    have gone anywhere, but has kept its height and sways by a few degrees. The prior on height has
    heavy tails, so a camera that is clearly higher gets its true height. `aside` is how far it may
    be off the arc that wheels would have rolled along. `up` is the ground's normal in the view.
    """

    pose: Pose3D = Pose3D()
    position: float = 2.0
    height: float = 0.005
    yaw: float = 0.5
    tilt: float = 0.06
    aside: float = math.inf
    up: Direction = UP

    def grounded(self, pose: Pose3D) -> Pose3D:
        """The same pose, but at the keyframe's height."""
        rise = sum(part * up for part, up in zip(pose[:3], self.up, strict=True))
        x, y, z = (part - rise * up for part, up in zip(pose[:3], self.up, strict=True))
        return pose._replace(x=x, y=y, z=z)

    @classmethod
    def placed(cls, pose: Pose3D) -> Prior:
        """A hand-held photo, which a search has put about here."""
        return cls(pose, _PLACED, _PLACED / 4, yaw=_PLACED)

    @classmethod
    def given(cls, step: Pose3D, parallax: float) -> Prior:
        """A step between two given poses, which are trusted to 3% of it and half a degree."""
        return cls(step, 0.03 * parallax, yaw=0.008)


class PoseEstimate(NamedTuple):
    """Where another view was taken, in the frame of a keyframe's.

    Attributes:
        pose: In the unit of `depths`: metres, or the scene's typical distance.
        covariance: (6, 6) Of x, y and z, then of small turns about those axes.
        inliers: (landmarks,) From 0 to 1: how well each matched and agrees with the pose.
        score: The inlier score: their mean.
        matches, depths, prior: What it was found from.
        fitted: (landmarks,) Each inverse depth, given its prior and its match.
        measured, information: (landmarks,) What its match alone says, and the inverse variance.
    """

    pose: Pose3D
    covariance: Doubles
    inliers: Floats
    score: float
    matches: Matches
    depths: Depths
    prior: Prior
    fitted: Floats
    measured: Floats
    information: Floats

    @property
    def parallax(self) -> float:
        """The length of the step, as a share of the scene's typical distance."""
        return math.hypot(*self.pose[:3]) * self.depths.typical

    @property
    def step(self) -> Pose:
        """The pose on the ground, in the same unit."""
        return Pose(
            self.pose.x * self.depths.typical, self.pose.y * self.depths.typical, self.pose.yaw
        )

    @property
    def error(self) -> float:
        """The standard error of the position on the ground."""
        return math.sqrt(self.covariance[0, 0] + self.covariance[1, 1])

    @property
    def bearing(self) -> float:
        """The direction of the other view, seen from the keyframe."""
        return math.atan2(self.pose.y, self.pose.x)

    @property
    def bearing_back(self) -> float:
        """The direction of the keyframe, seen from the other view."""
        return wrap(self.bearing + math.pi - self.pose.yaw)


def solve(
    matches: Matches,
    depths: Depths,
    prior: Prior,
    start: Pose3D | None = None,
    fitted: Floats | None = None,
    leeway: float = ROUGH,
) -> PoseEstimate:
    """The pose that best explains the matches.

    Args:
        start, fitted: The pose and inverse depths to begin from; by default those expected.
        leeway: Radians by which the start may be off.
    """
    start, far = start or prior.pose, 1 / depths.typical
    sigmas = (
        prior.position * far,
        prior.height * far,
        float(prior.tilt),
        float(prior.yaw),
        prior.aside * far,
    )
    position, rotation, covariance, score, rows = _solve(
        *matches, depths.mean, depths.sigma, depths.guessed,
        depths.mean if fitted is None else fitted, start.position, start.rotation,
        prior.pose.position, prior.pose.rotation, sigmas, prior.up, far, leeway,
    )  # fmt: skip
    pose = Pose3D.from_matrix(position.tolist(), rotation)
    return PoseEstimate(
        pose,
        covariance[:6, :6],
        rows[_INLIER],
        score,
        matches,
        depths,
        prior,
        rows[_DEPTH],
        rows[_SEEN],
        rows[_INFORMATION],
    )


@compiled
def _solve(
    rays: Floats, seen: Floats, mean: Floats, sigma: Floats, guessed: Floats, fitted: Floats,
    position: Doubles, rotation: Doubles, expected_position: Doubles, expected_rotation: Doubles,
    sigmas: tuple[float, float, float, float, float], up: Direction, far: float, leeway: float,
) -> tuple[Doubles, Doubles, Doubles, float, Floats]:  # fmt: skip
    factor, count = 0.0, _UNKNOWNS + 1
    across, height, tilt, yaw, aside = sigmas
    # With no depth measured, the guesses are the unit of length, so their factor must stay.
    is_free = guessed.sum() < len(guessed)
    shared = _GUESSED_SCALE if is_free else 1e-6
    while True:
        rows = _linearised(
            rays,
            seen,
            mean,
            sigma,
            guessed,
            fitted,
            position,
            rotation,
            f32(factor),
            f32(leeway**2),
        )
        moved = (
            position[0] - expected_position[0],
            position[1] - expected_position[1],
            position[2] - expected_position[2],
        )
        rise = up[0] * moved[0] + up[1] * moved[1] + up[2] * moved[2]
        turned = _turn_between(expected_rotation, rotation)
        left = _left_of_chord(rotation, up)
        normal = np.zeros((_UNKNOWNS, _UNKNOWNS))
        gradient = np.zeros(_UNKNOWNS)
        normal[6, 6], gradient[6] = shared**-2, -factor * shared**-2
        # Each prior is as strong in every direction along the ground, and differs across it.
        firm = 1 / (height**2 + rise**2 + (leeway * far) ** 2)
        for i in range(3):
            for j in range(3):
                upright = up[i] * up[j]
                flat = (i == j) - upright
                step_prior = flat / across**2 + upright * firm
                turn_prior = flat / tilt**2 + upright / yaw**2
                arc_prior = left[i] * left[j] / aside**2
                normal[i, j], normal[3 + i, 3 + j] = step_prior + arc_prior, turn_prior
                gradient[i] -= step_prior * moved[j] + arc_prior * position[j]
                gradient[3 + i] -= turn_prior * turned[j]
        for i in range(_UNKNOWNS):
            for j in range(i, count):
                total = f32(0)
                for n in range(len(mean)):
                    total += rows[i, n] * rows[j, n] + rows[count + i, n] * rows[count + j, n]
                if j == _UNKNOWNS:
                    gradient[i] -= total
                else:
                    normal[j, i] = normal[i, j] = normal[i, j] + total
        covariance = _inverse(normal)
        step = np.zeros(_UNKNOWNS)
        for i in range(_UNKNOWNS):
            for j in range(_UNKNOWNS):
                step[i] += covariance[i, j] * gradient[j]
        before = _length(position)
        for i in range(3):
            position[i] += step[i]
        _turn(rotation, step[3], step[4], step[5])
        step[6] = min(max(step[6], -0.9 - factor), 9.0 - factor)
        fitted = _followed(rows, guessed, step, factor, before / (_length(position) + 1e-9))
        factor += step[6]
        if leeway < 1e-3:  # Radians: less than any match's own error.
            for i in range(3 * (not is_free)):
                for j in range(3):
                    covariance[i, j] += _GUESSED_SCALE**2 * position[i] * position[j]
            score = 0.0
            for n in range(len(mean)):
                score += rows[_INLIER, n] / len(mean)
            return position, rotation, covariance, score, rows
        leeway /= 2


@compiled
def _linearised(
    rays: Floats, seen: Floats, mean: Floats, sigma: Floats, guessed: Floats, fitted: Floats,
    position: Doubles, rotation: Doubles, factor: np.float32, leeway: np.float32,
) -> Floats:  # fmt: skip
    """Two equations of unit variance for each landmark: its derivatives, then its residual."""
    # One loop with no early exit, in float32 throughout, so that it vectorises.
    tx, ty, tz = f32(position[0]), f32(position[1]), f32(position[2])
    xx, xy, xz = f32(rotation[0, 0]), f32(rotation[0, 1]), f32(rotation[0, 2])
    yx, yy, yz = f32(rotation[1, 0]), f32(rotation[1, 1]), f32(rotation[1, 2])
    zx, zy, zz = f32(rotation[2, 0]), f32(rotation[2, 1]), f32(rotation[2, 2])
    one, zero = f32(1), f32(0)
    rows = np.empty((_INFORMATION + 1, len(mean)), f32)
    for n in range(len(mean)):
        # p, the directions left of it and above it, and how it moves in those as d grows.
        scale = one + guessed[n] * factor
        depth, expected = fitted[n], mean[n] * scale
        px, py, pz = rays[0, n] - depth * tx, rays[1, n] - depth * ty, rays[2, n] - depth * tz
        flat = px * px + py * py + f32(1e-6)
        closer = one / np.sqrt(flat + pz * pz)
        narrow = one / np.sqrt(flat)
        lx, ly, uz = -py * narrow, px * narrow, flat * narrow * closer
        px, py, pz = px * closer, py * closer, pz * closer
        ux, uy = -pz * ly, pz * lx
        swing, climb = (lx * tx + ly * ty) * closer, (ux * tx + uy * ty + uz * tz) * closer
        give = (sigma[n] * scale) ** 2

        # The peak that best combines looking right with lying right.
        best, score, misfit = f32(-1e9), zero, zero
        left, up, ll, lu, uu = zero, zero, one, zero, one
        for k in range(PEAKS):
            bx = xx * seen[k, X, n] + xy * seen[k, Y, n] + xz * seen[k, Z, n]
            by = yx * seen[k, X, n] + yy * seen[k, Y, n] + yz * seen[k, Z, n]
            bz = zx * seen[k, X, n] + zy * seen[k, Y, n] + zz * seen[k, Z, n]
            off_l = lx * bx + ly * by + swing * (expected - depth)
            off_u = ux * bx + uy * by + uz * bz + climb * (expected - depth)
            var_l = seen[k, VAR_LEFT, n] + leeway + give * swing * swing
            var_u = seen[k, VAR_UP, n] + leeway * f32(0.3) + give * climb * climb
            both = seen[k, COVAR_LEFT_UP, n] + give * swing * climb
            off = var_u * off_l * off_l - f32(2) * both * off_l * off_u + var_l * off_u * off_u
            off /= max(var_l * var_u - both * both, f32(1e-5) * var_l * var_u)
            merit = seen[k, SCORE, n] - _SECOND_PEAK * off
            if (merit > best) & (seen[k, SCORE, n] > zero) & (px * bx + py * by + pz * bz > zero):
                best, score, misfit = merit, seen[k, SCORE, n], off
                left, up, ll, lu, uu = off_l, off_u, var_l, both, var_u
        root = np.sqrt(score) / (one + misfit / (_OUTLIER * _OUTLIER))

        # Whitened by the Cholesky factor of the widened covariance.
        lean, near, shared = lu / ll, depth * closer, guessed[n] * depth / scale
        first = np.sqrt(one / ll)
        second = np.sqrt(one / max(uu - lean * lu, f32(1e-5) * uu))
        sideways = (near * lx, near * ly, zero, ux, uy, uz, swing * shared, left)
        upwards = (near * ux, near * uy, near * uz, -lx, -ly, zero, climb * shared, up)
        for k in range(_UNKNOWNS + 1):
            rows[k, n] = root * first * sideways[k]
            rows[_UNKNOWNS + 1 + k, n] = root * second * (upwards[k] - lean * sideways[k])

        # What is left of the residual is put down to depth.
        along, over, inlier = first * swing, second * (climb - lean * swing), root * root
        pull = -along * first * left - over * second * (up - lean * left)
        sureness = along * along + over * over + f32(1e-9)
        yields = give * min(one, f32(4) * inlier)
        rows[_DEPTH, n] = max(zero, expected + yields * pull)
        yields /= root + f32(1e-6)
        rows[_FIRST, n], rows[_SECOND, n] = -yields * along, -yields * over
        rows[_INLIER, n], rows[_SEEN, n] = inlier, expected + pull / sureness
        rows[_INFORMATION, n] = inlier * sureness / max(one - give * sureness, f32(1e-6))
    return rows


@compiled
def _followed(
    rows: Floats, guessed: Floats, step: Doubles, factor: float, shortened: float
) -> Floats:
    """The depths after a step, by back-substitution, so that each still points at its match.

    A match fixes the product of depth and position, so a change counts for more where the step has
    `shortened` the position so many times.
    """
    depths, moved = rows[_DEPTH], np.zeros(len(guessed), f32)
    for i in range(_UNKNOWNS):
        along = f32(step[i] * min(shortened, _MOST_SHORTENED))
        for n in range(len(depths)):
            first, second = rows[i, n], rows[_UNKNOWNS + 1 + i, n]
            moved[n] += along * (rows[_FIRST, n] * first + rows[_SECOND, n] * second)
    grown = f32(step[6] / (1 + factor))
    for n in range(len(depths)):
        depths[n] = max(depths[n] * (f32(1) + guessed[n] * grown) + moved[n], f32(0))
    return np.asarray(depths)


@compiled
def _length(vector: Doubles) -> float:
    return math.sqrt(vector[0] ** 2 + vector[1] ** 2 + vector[2] ** 2)


@compiled
def _left_of_chord(rotation: Doubles, up: Direction) -> Direction:
    """The chord of an arc lies halfway between the headings at its ends."""
    a, b, c = 1 + rotation[0, 0], rotation[1, 0], rotation[2, 0]
    x, y, z = up[1] * c - up[2] * b, up[2] * a - up[0] * c, up[0] * b - up[1] * a
    length = math.sqrt(x * x + y * y + z * z) + 1e-12
    return x / length, y / length, z / length


@compiled
def _turn_between(start: Doubles, end: Doubles) -> tuple[float, float, float]:
    """The turn about x, y and z that takes one rotation to another, to first order."""
    x = y = z = 0.0
    for k in range(3):
        x += end[2, k] * start[1, k] - end[1, k] * start[2, k]
        y += end[0, k] * start[2, k] - end[2, k] * start[0, k]
        z += end[1, k] * start[0, k] - end[0, k] * start[1, k]
    return x / 2, y / 2, z / 2


@compiled
def _turn(rotation: Doubles, x: float, y: float, z: float) -> None:
    """Turn a rotation further, in place, by Cayley's form of a small turn."""
    gain = 1 / (1 + (x * x + y * y + z * z) / 4)
    for k in range(3):
        a, b, c = rotation[0, k], rotation[1, k], rotation[2, k]
        u, v, w = y * c - z * b, z * a - x * c, x * b - y * a
        rotation[0, k] = a + gain * (u + (y * w - z * v) / 2)
        rotation[1, k] = b + gain * (v + (z * u - x * w) / 2)
        rotation[2, k] = c + gain * (w + (x * v - y * u) / 2)


@compiled
def _inverse(matrix: Doubles) -> Doubles:
    """Of a small positive definite matrix, in place. Numba's own would load SciPy at each start."""
    size = len(matrix)
    for k in range(size):
        pivot, matrix[k, k] = 1 / matrix[k, k], 1.0
        for j in range(size):
            matrix[k, j] *= pivot
        for i in range(size):
            if i != k:
                factor, matrix[i, k] = matrix[i, k], 0.0
                for j in range(size):
                    matrix[i, j] -= factor * matrix[k, j]
    return matrix
