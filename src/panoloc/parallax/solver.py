"""Robust Gauss-Newton for the step between two panoramas.

The unknowns are x, y, height, yaw, pitch and roll. Each patch adds its own nearness, which is
eliminated by widening that patch's covariance along the line on which nearness would move it.
"""

import math

import numpy as np
from numpy.typing import NDArray

from panoloc.compiled import compiled, compiled_brief
from panoloc.parallax import patches
from panoloc.parallax.patches import PATCHES, RIVALS, WEAK, Peaks

type Floats = NDArray[np.float32]
type Doubles = NDArray[np.float64]
type Six = tuple[float, float, float, float, float, float]
f32 = np.float32

# Radians: the error of a perfect match, and what a broad or weak peak adds.
_NOISE, _BLUR = 0.004, 0.007
# The score that a rival loses for each squared standard error that it lies off the model.
_RIVALRY = f32(0.015)
# Standard errors at which a match has lost three quarters of its weight.
_OUTLIER = f32(4)
# Every patch gets this leeway in radians, halved each round, so that a rough start will do.
_LEEWAY, _ROUNDS = 0.2, 8

_BEARINGS = patches.BEARINGS.astype(f32)
_AHEAD, _ASIDE = np.cos(_BEARINGS), np.sin(_BEARINGS)
# A ray is a match as a direction, a slope above the horizon, and their covariance.
_SCORE, _COS, _SIN, _SLOPE, _VAR_AROUND, _VAR_BOTH, _VAR_UP = range(7)
# After a patch's two equations, of seven terms each.
_NEAR, _TRUST, _SEEN, _WEIGHT = range(14, 18)


@compiled_brief
def rays_of(matches: Peaks, top: float, bottom: float) -> tuple[Floats, Floats]:
    """Matches as rays, and the slope of each patch in the reference view."""
    rays = np.zeros((RIVALS, 7, PATCHES), f32)
    rays[:, _VAR_AROUND] = rays[:, _VAR_UP] = 1
    slopes = np.empty(PATCHES, f32)
    for band in range(patches.BANDS):
        slope = math.tan(top + (bottom - top) * patches.HEIGHTS[band])
        stretch = (top - bottom) * patches.CELL_HEIGHT * (1 + slope * slope)
        tall = stretch / patches.CELL_ANGLE
        for n in range(band * patches.SECTORS, (band + 1) * patches.SECTORS):
            slopes[n] = slope
            for rival in range(RIVALS):
                score = matches[rival, patches.SCORE, n]
                if score <= WEAK:
                    continue
                bearing = f32(_BEARINGS[n] - matches[rival, patches.RIGHT, n] * patches.CELL_ANGLE)
                doubt = _BLUR**2 * (1.05 - score) / score
                around = _NOISE**2 + doubt * matches[rival, patches.SPREAD_RIGHT, n]
                up = _NOISE**2 + doubt * matches[rival, patches.SPREAD_DOWN, n]
                rays[rival, _SCORE, n] = score - WEAK
                rays[rival, _COS, n], rays[rival, _SIN, n] = np.cos(bearing), np.sin(bearing)
                rays[rival, _SLOPE, n] = slope - matches[rival, patches.DOWN, n] * stretch
                rays[rival, _VAR_AROUND, n], rays[rival, _VAR_UP, n] = around, up * tall * tall
                rays[rival, _VAR_BOTH, n] = doubt * matches[rival, patches.SPREAD_BOTH, n] * tall
    return rays, slopes


@compiled
def fit_step(
    rays: Floats, slopes: Floats, prior: Floats, prior_error: Floats, start: Six, slack: Six
) -> tuple[tuple[float, float, float], float, float, Floats, Floats, Floats]:
    """x, y and yaw; the position's error; the support; and each patch's trust, nearness and weight.

    Args:
        prior, prior_error: Each patch's nearness, and its standard error.
        start, slack: A guess at the unknowns, and its standard errors.
    """
    fit, near, stiffness, leeway = np.array(start), prior, np.array(slack) ** -2, _LEEWAY
    for _ in range(_ROUNDS):
        terms = _equations(rays, slopes, fit, near, prior, prior_error, f32(leeway * leeway))
        normal, gradient = np.zeros((6, 6)), np.empty(6)
        for i in range(6):
            normal[i, i], gradient[i] = stiffness[i], stiffness[i] * (start[i] - fit[i])
            for j in range(i, 7):
                total = f32(0)
                for n in range(PATCHES):
                    total += terms[i, n] * terms[j, n] + terms[7 + i, n] * terms[7 + j, n]
                if j == 6:
                    gradient[i] += total
                else:
                    normal[j, i] = normal[i, j] = normal[i, j] + total
        covariance = _inverse(normal)
        for i in range(6):
            for j in range(6):
                fit[i] += covariance[i, j] * gradient[j]
        near, leeway = terms[_NEAR], leeway / 2
    support, error = 0.0, math.sqrt(covariance[0, 0] + covariance[1, 1])
    for n in range(PATCHES):
        terms[_TRUST, n] /= 1 - WEAK
        support += terms[_TRUST, n] / PATCHES
    return (fit[0], fit[1], fit[3]), error, support, terms[_TRUST], terms[_SEEN], terms[_WEIGHT]


@compiled
def _equations(
    rays: Floats,
    slopes: Floats,
    fit: Doubles,
    near: Floats,
    prior: Floats,
    prior_error: Floats,
    leeway: np.float32,
) -> Floats:
    # One loop with no early exit, in float32 throughout, so that it vectorises.
    x, y, z, pitch, roll = f32(fit[0]), f32(fit[1]), f32(fit[2]), f32(fit[4]), f32(fit[5])
    cos_yaw, sin_yaw = f32(math.cos(fit[3])), f32(math.sin(fit[3]))
    one, zero = f32(1), f32(0)
    terms = np.empty((18, PATCHES), f32)
    for n in range(PATCHES):
        # Where the patch should be seen, and how it swings and climbs with its nearness.
        ahead, aside = _AHEAD[n] - near[n] * x, _ASIDE[n] - near[n] * y
        closer = one / np.sqrt(max(ahead * ahead + aside * aside, f32(0.05)))
        cos, sin, slope = ahead * closer, aside * closer, (slopes[n] - near[n] * z) * closer
        swing, climb = (x * sin - y * cos) * closer, (slope * (x * cos + y * sin) - z) * closer
        turned_cos, turned_sin = cos * cos_yaw + sin * sin_yaw, sin * cos_yaw - cos * sin_yaw
        offset = slope * (sin * pitch - cos * roll) + swing * (prior[n] - near[n])
        raised = slope + cos * pitch + sin * roll + climb * (prior[n] - near[n])
        give = prior_error[n] * prior_error[n]

        # The rival that best combines looking right with lying right.
        best, score, misfit = f32(-1e9), zero, zero
        around, up, aa, au, uu = zero, zero, one, zero, one
        for k in range(RIVALS):
            off_a = rays[k, _SIN, n] * turned_cos - rays[k, _COS, n] * turned_sin - offset
            off_u = rays[k, _SLOPE, n] - raised
            var_a = rays[k, _VAR_AROUND, n] + leeway + give * swing * swing
            var_u = rays[k, _VAR_UP, n] + leeway * f32(0.3) + give * climb * climb
            both = rays[k, _VAR_BOTH, n] + give * swing * climb
            off = var_u * off_a * off_a - f32(2) * both * off_a * off_u + var_a * off_u * off_u
            off /= var_a * var_u - both * both
            merit = rays[k, _SCORE, n] - _RIVALRY * off
            if (merit > best) & (rays[k, _SCORE, n] > zero):
                best, score, misfit = merit, rays[k, _SCORE, n], off
                around, up, aa, au, uu = off_a, off_u, var_a, both, var_u
        root = np.sqrt(score) / (one + misfit / (_OUTLIER * _OUTLIER))

        # Two independent equations of unit variance: the derivatives, then the residual.
        lean, r = au / aa, near[n] * closer
        first, second = np.sqrt(one / aa), np.sqrt(one / (uu - lean * au))
        sideways = (r * sin, -r * cos, zero, -one, slope * sin, -slope * cos, around)
        upwards = (slope * r * cos, slope * r * sin, -r, zero, cos, sin, up)
        for k in range(7):
            terms[k, n] = root * first * sideways[k]
            terms[7 + k, n] = root * second * (upwards[k] - lean * sideways[k])

        # What is left of the residual is put down to nearness.
        along, over, trust = first * swing, second * (climb - lean * swing), root * root
        pull = along * first * around + over * second * (up - lean * around)
        sureness = along * along + over * over + f32(1e-9)
        terms[_NEAR, n] = max(zero, prior[n] + give * pull * min(one, f32(3) * trust))
        terms[_TRUST, n], terms[_SEEN, n] = trust, prior[n] + pull / sureness
        terms[_WEIGHT, n] = trust * sureness / max(one - give * sureness, f32(1e-4))
    return terms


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
