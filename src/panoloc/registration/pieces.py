"""A photo is a piece of a panorama: which piece, and the pose from which it was taken.

The photo's edges are slid round each panorama, at several sizes and heights. The best piece is then
cut out as a forward view, and registered like any other.
"""

import functools
import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from panoloc.appearance.correlation import curves, harmonics
from panoloc.appearance.edges import (
    CELL,
    Channels,
    cosines,
    edge_channels,
    less_surroundings,
    orientation_terms,
)
from panoloc.geometry import Pose3D
from panoloc.registration.depth import Depths
from panoloc.registration.features import Features
from panoloc.registration.landmarks import EDGES, RADIUS, Landmarks, detect
from panoloc.registration.levelling import levelling
from panoloc.registration.matches import Floats
from panoloc.registration.pairs import Registration, near_pose, register_near
from panoloc.registration.solver import PoseEstimate, solve
from panoloc.view import Extent, Raster, View, pixel_at

type Spectra = NDArray[np.complex64]

# A piece may be so many times as wide as the photo, and lie so many cells higher.
_ZOOMS, _LIFTS = (0.7, 0.9, 1.15, 1.45, 1.8), (-6, -3, 0, 3, 6)
_KINDS, _ROWS_A_TERM, _CYCLES, _TURNS = 4, 3, 28, 80  # What is kept of the edges; the turns tried.
_COLUMNS = 128  # Of a panorama's, which hold the widest piece.
_QUIET = 0.3  # Of the usual energy, so that a bare piece can't match well.
_AT_ONCE = 64  # Panoramas, so that the work stays in the cache.
# Where a focal length is only a guess: so many times shorter ones are tried; and its log's error.
_SHORTER, _GUESS_SIGMA = np.geomspace(0.66, 1.52, 9), 0.25
_LIKELIHOOD = 4.0  # Its log, for each inlier, as follows from the solver's kernel.
_MORE = 80  # Landmarks that are sought in a piece.
_SLANT = 0.015  # The share by which a depth changes from pixel to pixel, on a wall seen aslant.


class Framing(NamedTuple):
    """Where a photo lies in a panorama.

    Attributes:
        zoom: How many times wider the panorama sees it.
        lift: Radians by which it sees it higher.
    """

    yaw: float
    zoom: float = 1.0
    lift: float = 0.0


def spectrum_of(panorama: View) -> Spectra:
    """(cycles, terms) Its edges, coarsely. After them comes their energy, row by row."""
    rows = _reduced(less_surroundings(edge_channels(panorama, centred=False)))
    edges = harmonics(rows.reshape(-1, rows.shape[2]), _CYCLES)
    smooth = np.fft.irfft(edges, rows.shape[2]).reshape(rows.shape)
    return np.vstack([edges, harmonics(np.square(smooth).sum(axis=0), _CYCLES)]).T


def slide(
    photo: Features, raster: Raster, spectra: Spectra
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The photo's best correlation with each panorama, and the (panoramas, 3) framing of that.

    Args:
        spectra: (cycles, panoramas, terms) From `spectrum_of`, of views on this raster.
    """
    edges, areas = _tries(photo, raster)
    terms, area = edges.shape[1], areas[0].real.sum(axis=0)
    quiet = _QUIET * spectra[0, :, terms:].real.mean() / 2 * area + 1e-9
    # A larger piece is less likely to match by chance.
    favour = (area / max(area.mean(), 1e-9)) ** 0.25
    best, where = [], []
    for first in range(0, spectra.shape[1], _AT_ONCE):
        some = spectra[:, first : first + _AT_ONCE]
        energy = np.maximum(curves(some[..., terms:] @ areas, _TURNS), 0) + quiet
        scores = curves(some[..., :terms] @ edges, _TURNS) * favour / np.sqrt(energy)
        scores = scores.swapaxes(0, 1).reshape(some.shape[1], -1)
        best.append(scores.max(axis=1))
        where.append(scores.argmax(axis=1))
    turn, zoom, lift = np.unravel_index(np.concatenate(where), (_TURNS, len(_ZOOMS), len(_LIFTS)))
    yaws = math.pi - (turn / _TURNS * math.tau + _COLUMNS / 2 * raster.pixel) % math.tau
    lifts = np.take(_LIFTS, lift) * CELL * -raster.axes[4]
    return np.concatenate(best), np.column_stack([yaws, np.take(_ZOOMS, zoom), lifts])


def register_photo(
    panorama: Features, photo: Features, depths: Depths, framing: Framing
) -> Registration:
    """The photo's pose against the panorama. Only the landmarks of the piece take part."""
    turn = levelling(panorama.zenith).T @ Pose3D(yaw=framing.yaw).rotation @ levelling(photo.zenith)
    top, bottom, across = photo.view.extent
    top, bottom = (
        math.atan(framing.zoom * math.tan(edge) + framing.lift) for edge in (top, bottom)
    )
    extent = Extent(top, bottom, 2 * math.atan(framing.zoom * math.tan(across / 2)))
    view = panorama.view.resampled(Raster(extent, photo.view.raster.shape), turn.T)
    landmarks, own = _landmarks(view, (turn.T @ panorama.landmarks.rays).astype(np.float32), depths)
    piece = Features(view, Raster(extent, photo.search.shape), landmarks=landmarks)

    near = np.median(own.mean / landmarks.rays[0]) if len(landmarks) else 0.0
    far = 1 / max(float(near), depths.typical / 4)
    start = Pose3D((1 - framing.zoom) * far, 0.0, framing.lift * far)
    found = register_near(piece, photo, near_pose(piece, photo, own, start=start))
    estimate = found.estimate
    if photo.guesses_focal and found.estimate is not found.rough:
        estimate = _over_focal_lengths(estimate, far)
    return found._replace(estimate=_turned(estimate, turn), rough=_turned(found.rough, turn))


def _landmarks(piece: View, rays: Floats, depths: Depths) -> tuple[Landmarks, Depths]:
    """The panorama's that lie in a piece. They are few, so more take the depth of the nearest."""
    (height, width), at = piece.image.shape, np.array(pixel_at(piece.raster.axes, *rays))
    inside = ((at.T > RADIUS) & ((width - RADIUS, height - RADIUS) > at.T)).all(axis=1)
    at, rays, (mean, sigma, guessed) = (
        at[:, inside],
        rays[:, inside],
        (each[inside] for each in depths[1:]),
    )
    if (known := np.flatnonzero(guessed == 0)).size:
        more = detect([piece], [_MORE], EDGES)
        apart = np.hypot(more.columns[:, None] - at[0], more.rows[:, None] - at[1])
        new = apart.min(axis=1) > RADIUS
        nearest, pixels = (
            known[apart[new][:, known].argmin(axis=1)],
            apart[new][:, known].min(axis=1),
        )
        slant = _SLANT * pixels * np.maximum(mean[nearest], depths.typical / 2)
        mean, sigma = (
            np.append(mean, mean[nearest]),
            np.append(sigma, np.hypot(sigma[nearest], slant)),
        )
        at, rays = (
            np.hstack([at, [more.columns[new], more.rows[new]]]),
            np.hstack([rays, more.rays[:, new]]),
        )
    columns, rows = np.rint(at).astype(np.int32)
    landmarks = Landmarks(columns, rows, 0 * rows, np.ascontiguousarray(rays), piece.raster.pixel)
    guessed = np.pad(guessed, (0, len(mean) - len(guessed)))
    return landmarks, Depths(depths.typical, mean, sigma.astype(np.float32), guessed)


def _over_focal_lengths(estimate: PoseEstimate, far: float) -> PoseEstimate:
    """Their mean, as each is likely. Before a flat wall, a shorter one only moves the camera up."""
    tries, logs = [], []
    for shorter in _SHORTER.tolist():
        back = (far - estimate.pose.x) * (1 - 1 / shorter)
        start = estimate.pose._replace(x=estimate.pose.x + back)
        matches = estimate.matches.zoomed(shorter)
        tries.append(solve(matches, estimate.depths, estimate.prior, start, estimate.fitted, 0.03))
        logs.append(
            _LIKELIHOOD * tries[-1].inliers.sum() - (math.log(shorter) / _GUESS_SIGMA) ** 2 / 2
        )
    weights = np.exp(np.subtract(logs, max(logs)))
    best, poses = tries[weights.argmax()], np.array([each.pose for each in tries])
    spread = np.zeros((6, 6))
    spread[:3, :3] = np.cov(poses[:, :3].T, aweights=weights, bias=True)
    pose = Pose3D(*np.average(poses, axis=0, weights=weights).tolist())
    return best._replace(pose=pose, covariance=best.covariance + spread)


def _turned(estimate: PoseEstimate, turn: NDArray[np.float64]) -> PoseEstimate:
    """From the frame of a piece to that of its panorama."""
    both, pose = np.kron(np.eye(2), turn), estimate.pose
    return estimate._replace(
        pose=Pose3D.from_matrix(turn @ pose.position, turn @ pose.rotation),
        covariance=both @ estimate.covariance @ both.T,
        matches=estimate.matches._replace(reference=np.float32(turn) @ estimate.matches.reference),
    )


def _tries(photo: Features, raster: Raster) -> tuple[Spectra, Spectra]:
    """(cycles, terms, tries) The conjugate spectra of its edges, and of where it shows anything."""
    rows, margin, cells = raster.shape[0] // CELL, max(_LIFTS), raster.shape[1] // CELL
    x, y, z = np.tensordot(levelling(photo.zenith).T.astype(np.float32), _rays(raster), 1)
    source, edges, areas = photo.coarse, [], []
    for zoom in _ZOOMS:
        at = np.array(pixel_at(source.raster.axes, x * zoom, y, z), np.float32)
        image = cv2.remap(source.image, at[0], at[1], cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        mask = cv2.remap(source.mask.view(np.uint8), at[0], at[1], cv2.INTER_NEAREST).view(np.bool_)
        channels = less_surroundings(
            edge_channels(View(np.asarray(image, np.uint8), mask, source.extent))
        )
        for lift in _LIFTS:
            part = slice(margin + lift, margin + lift + rows)
            edges.append(_reduced(channels[:, part]).reshape(-1, _COLUMNS // CELL))
            areas.append(np.maximum(_mixers(rows)[1] @ mask[::CELL, ::CELL][part], 0))
    waves, shown = (harmonics(np.array(each), _CYCLES, cells).conj() for each in (edges, areas))
    waves /= np.linalg.norm(waves, axis=(1, 2), keepdims=True) + 1e-9
    return np.ascontiguousarray(waves.T), np.ascontiguousarray(shown.T)


@functools.lru_cache(4)
def _rays(raster: Raster) -> NDArray[np.float32]:
    """Those of the middle columns, and of as many more rows as a piece may be lifted by."""
    margin = CELL * max(_LIFTS)
    rows, columns = np.indices((raster.shape[0] + 2 * margin, _COLUMNS))
    return raster.rays(columns + (raster.shape[1] - _COLUMNS) // 2, rows - margin)


def _reduced(channels: Channels) -> Channels:
    kinds, down = _mixers(channels.shape[1])
    return np.tensordot(kinds, down @ channels, 1)


@functools.cache
def _mixers(rows: int) -> tuple[Channels, Channels]:
    few = rows // _ROWS_A_TERM
    down = cosines(few, few).T @ cosines(few, rows) * 2 / rows
    return orientation_terms(_KINDS).astype(np.float32), down.astype(np.float32)
