"""A wide lens's barrel distortion, and how much of it straightens the edges in some frames.

It is the division model (Fitzgibbon, 2001): a point at radius r belongs at r / (1 - k r^2), with r
in half widths of the image. That needs no focal length, so the field of view can be found later.
It is weak where few edges are long and straight, and then finds no distortion.
"""

import itertools
import math
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from panoloc.cameras.images import Array, grey, shrunk
from panoloc.pixels import Size

_MOST = 0.75  # Of k times a corner's r^2: a little more than a full-frame fisheye has.
_TRIED = 40  # Values of k, from 0 to the most.
_SIDE = 480  # Pixels along the longer side, at which edges are traced.
_SHORTEST = 0.1  # Of that side. A shorter edge is straight through any lens.
_STRAIGHT = 0.8  # Pixels, rms, off its line at which an edge no longer counts.
_LEAST_LENGTH = 8.0  # Sides' worth of straight edges, which a few views of a building exceed.
_SAME = 5.0  # Grey levels by which noise alone makes two frames differ, at the most.
_CLEARLY = 1.15  # How many times more of them there must be than with no distortion.


def most_barrel(size: Size) -> float:
    return _MOST / (1 + (size[1] / size[0]) ** 2)


def straightened(places: Array, k: float) -> Array:
    """Places are complex numbers, in half widths from the image's middle."""
    return np.asarray(places / (1 - k * abs(places) ** 2))


def distorted(places: Array, k: float) -> Array:
    """The inverse of `straightened`."""
    return np.asarray(2 * places / (1 + np.sqrt(1 + 4 * k * abs(places) ** 2)))


def find_barrel(images: Iterable[Array]) -> float:
    """The k that straightens most of the edges; 0 unless it clearly does."""
    frames = [shrunk(grey(image), _SIDE) for image in images]
    height, width = frames[0].shape
    frames = [frame for frame in frames if frame.shape == (height, width)]
    # A camera that stands still shows each edge again, which is no more evidence.
    moved = [new for old, new in itertools.pairwise(frames) if cv2.absdiff(old, new).mean() > _SAME]
    edges = [edge for frame in frames[:1] + moved for edge in _edges(frame)]
    if not edges:
        return 0.0
    lengths = np.array([len(edge) for edge in edges])
    places = (np.concatenate(edges) - complex(width - 1, height - 1) / 2) / (width / 2)
    tried = np.linspace(0, most_barrel((width, height)), _TRIED)
    off = np.array([_off_line(places, lengths, k) for k in tried]) * width / 2
    fit = np.maximum(1 - np.square(off / _STRAIGHT), 0) @ lengths
    best = int(fit.argmax())
    # A round fisheye bends more than any that was tried. A flat view would crop too much of it.
    if best == _TRIED - 1 or fit[best] < max(_LEAST_LENGTH * max(width, height), _CLEARLY * fit[0]):
        return 0.0
    return math.floor(1000 * float(tried[best])) / 1000


def _edges(frame: Array) -> Iterator[Array]:
    """The pixels of each long edge. One that turns a corner is cut there."""
    smooth = cv2.GaussianBlur(frame, (0, 0), 1.0)
    rows, columns = np.nonzero(cv2.Canny(smooth, 20, 50))
    right, down = (cv2.Sobel(smooth, cv2.CV_32F, *d)[rows, columns] for d in ((1, 0), (0, 1)))
    ways = np.zeros(frame.shape, np.uint8)
    ways[rows, columns] = 1 + np.rint(np.arctan2(down, right) / (math.pi / 2)) % 4
    for way in range(1, 5):
        _, labels, stats, _ = cv2.connectedComponentsWithStats((ways == way).view(np.uint8))
        own = labels[rows, columns]
        for label in np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] > _SHORTEST * max(frame.shape)):
            yield columns[own == label + 1] + 1j * rows[own == label + 1]


def _off_line(places: Array, lengths: Array, k: float) -> Array:
    """For each edge, how far its straightened places lie from their line, as the image shows it."""
    starts = lengths.cumsum() - lengths

    def means(values: Array) -> Array:
        return np.asarray(np.add.reduceat(values, starts) / lengths)

    flat = straightened(places, k)
    flat -= means(flat).repeat(lengths)
    normals = 1j * np.exp(0.5j * np.angle(means(flat**2))).repeat(lengths)
    # Straightening stretches the image, and the errors with it: most along the radius.
    shrink = 1 - k * abs(places) ** 2
    stretch = abs(normals * shrink + 2 * k * places * (places / normals).real) / shrink**2
    return np.asarray(np.sqrt(means(np.square((flat / normals).real / stretch))))
