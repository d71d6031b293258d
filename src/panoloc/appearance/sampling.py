"""Information Sampling: what a few pixels tell of a whole image.

Equation numbers are those of paper A in docs/papers.md. Images are Gaussian, with the covariance
C = F F' + floor I, where F has one column an image. A selection S of pixels is seen with the noise
N = noise I. Every formula is rewritten in terms of F, so the largest square matrix is images by
images, and the resolution is free.

Pixels are named by their index in the flattened image.
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from panoloc.errors import MethodError

#: The default noise variance, as a share of the mean variance of a pixel. It is large because it
#: also stands for all that a new image shows and the old ones did not.
NOISE_SHARE = 0.5
#: The default variance floor, as a share of the noise variance: just enough to invert C.
FLOOR_SHARE = 1e-6
#: The most numbers, pixels times images held, that a prior takes: 2 GB.
MAX_VALUES = 2**29
_LEAST_SHARE = 1e-6
_BLOCK = 2**14  # Pixels worked on at a time, where a step needs a copy of them.

type Images = Iterable[NDArray[Any]]
type Pixels = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Prior:
    """The Gaussian model of a set of images. Make one with `Prior.fit`.

    It is weak where a Gaussian is: it rebuilds an image well only if that is close to a blend of
    the images it has seen, and its error variances don't know when that fails.

    Attributes:
        mean: (rows, columns); 0 where masked.
        mask: (rows, columns); True where a pixel counts.
        deviations: (pixels, at most `rank`), F times the root of `count` - 1.
        count: How many images went in.
        rank: With more images than this, only so many of the strongest directions are kept.
    """

    mean: NDArray[np.float32] = field(repr=False)
    mask: NDArray[np.bool_] = field(repr=False)
    deviations: NDArray[np.float32] = field(repr=False)
    count: int
    rank: int
    _noise: float | None
    _floor: float | None

    @classmethod
    def fit(
        cls,
        images: Images,
        mask: ArrayLike | None = None,
        *,
        noise_variance: float | None = None,
        variance_floor: float | None = None,
        rank: int = 256,
    ) -> Prior:
        """Learn from grey images of one size: an array (images, rows, columns), or any iterable.

        Args:
            mask: (rows, columns); pixels where it is false have no effect and are never chosen.
            noise_variance: Of one observed pixel, in squared grey levels; see `NOISE_SHARE`.
            variance_floor: Added to every pixel's variance; see `FLOOR_SHARE`.
            rank: Bounds the memory and the time an image, however many images there are.
        """
        for name, value in (
            ("noise variance", noise_variance),
            ("variance floor", variance_floor),
            ("rank", rank),
        ):
            if value is not None and not 0 < value < math.inf:
                raise MethodError(f"the {name} must be a positive number, not {value}")
        rest = iter(images)
        first = next(rest, None)
        if first is None or np.ndim(first) != 2:
            raise MethodError("Information Sampling needs one or more grey images, each 2-D")
        shape = np.shape(first)
        valid = np.ones(shape, bool) if mask is None else np.asarray(mask, bool)
        if valid.shape != shape:
            raise MethodError(f"the mask has the shape {valid.shape}, but the images {shape}")
        if not valid.any():
            raise MethodError("the mask hides every pixel; it should be white where the scene is")
        nothing = np.empty((valid.size, 0), np.float32)
        mean = np.zeros(shape, np.float32)
        empty = cls(mean, valid, nothing, 0, rank, noise_variance, variance_floor)
        return empty.updated(itertools.chain([first], rest))

    def updated(self, images: Images) -> Prior:
        """The prior with more images: the same as fitting all at once, up to `rank` of them."""
        prior, rest = self, iter(images)
        room = MAX_VALUES // self.mask.size
        # Copies, since a camera may fill one buffer again and again.
        while batch := [np.array(i) for i in itertools.islice(rest, min(self.rank, room + 1))]:
            if prior.deviations.shape[1] + len(batch) > room:
                rows, columns = self.mask.shape
                raise MethodError(
                    f"more than {room} images of {columns}x{rows} would take over 2 GB; "
                    "shrink them (--resize in `panoloc attention`), or use fewer"
                )
            prior = prior._joined(batch)
        return prior

    @cached_property
    def variance(self) -> NDArray[np.float32]:
        """(rows, columns): each pixel's variance over the images, without the floor."""
        squares: NDArray[np.float32] = np.einsum("ij,ij->i", self.deviations, self.deviations)
        return squares.reshape(self.mask.shape) / np.float32(self._divisor)

    @cached_property
    def noise_variance(self) -> float:
        typical = float(self.variance.sum()) / int(np.count_nonzero(self.mask))
        if self._noise and self._noise < _LEAST_SHARE * typical:
            raise MethodError(
                f"a noise variance of {self._noise:g} is too small to tell from rounding; "
                f"for these images use more than {_LEAST_SHARE * typical:.2g}"
            )
        return self._noise or NOISE_SHARE * typical or 1.0  # Identical images set no scale.

    @property
    def variance_floor(self) -> float:
        return self._floor or FLOOR_SHARE * self.noise_variance

    @property
    def scale(self) -> float:
        """Turns `deviations` into F in units of what F leaves out: the noise and the floor."""
        return 1 / math.sqrt(self._divisor * (self.noise_variance + self.variance_floor))

    @property
    def floor_information(self) -> float:
        """What seeing any pixel tells of its own floor, and of nothing else."""
        return math.log1p(self.variance_floor / self.noise_variance)

    def reconstruct(self, pixels: ArrayLike, values: ArrayLike) -> NDArray[np.float32]:
        """The likeliest image (eq. 3), given `values` (..., pixels): (..., rows, columns)."""
        chosen = self._checked(pixels)
        given = np.asarray(values, np.float64)
        if given.shape[-1:] != chosen.shape:
            raise MethodError(f"{len(chosen)} pixels need as many values, not {given.shape}")
        surprise = given - self.mean.ravel()[chosen]
        evidence = np.zeros((*given.shape[:-1], self.deviations.shape[1]))
        for part, block in self._blocks(chosen):
            evidence += surprise[..., part] @ block
        weights = evidence @ np.linalg.inv(self._precision(chosen)) * self.scale**2
        change = weights.astype(np.float32) @ self.deviations.T
        change[..., chosen] += (1 - self._noise_part) * (surprise - change[..., chosen])
        images: NDArray[np.float32] = change.reshape(*given.shape[:-1], *self.mask.shape)
        return images + self.mean

    def error_variance(self, pixels: ArrayLike) -> NDArray[np.float64]:
        """(rows, columns): the diagonal of eq. 4, the variance left in a reconstruction."""
        chosen = self._checked(pixels)
        root = whitening(self._precision(chosen)) / math.sqrt(self._divisor)
        left = np.concatenate([np.square(rows @ root).sum(axis=1) for _, rows in self._blocks()])
        left[chosen] *= self._noise_part
        left += self.variance_floor
        left[chosen] *= self._noise_part
        return np.where(self.mask, left.reshape(self.mask.shape), 0)

    def information(self, pixels: ArrayLike) -> float:
        """How far seeing these pixels lowers the uncertainty U. This is the figure to plot."""
        chosen = self._checked(pixels)
        shared = np.linalg.slogdet(self._precision(chosen))[1]
        return float(shared) + len(chosen) * self.floor_information

    def uncertainty(self, pixels: ArrayLike = ()) -> float:
        """U of eq. 6: the log determinant of the error covariance, over the unmasked pixels."""
        spread = self._gram() / (self._divisor * self.variance_floor)
        before = np.linalg.slogdet(np.eye(len(spread)) + spread)[1]
        before += np.count_nonzero(self.mask) * math.log(self.variance_floor)
        return float(before) - self.information(pixels)

    @property
    def _divisor(self) -> int:
        return max(self.count - 1, 1)

    @property
    def _noise_part(self) -> float:
        return self.noise_variance / (self.noise_variance + self.variance_floor)

    def _checked(self, pixels: ArrayLike) -> Pixels:
        chosen = np.asarray(pixels).ravel()
        if chosen.size and (
            chosen.dtype.kind not in "iu"
            or not 0 <= chosen.min() <= chosen.max() < self.mask.size
            or len(np.unique(chosen)) < len(chosen)
            or not self.mask.ravel()[chosen].all()
        ):
            raise MethodError("give pixels as distinct, unmasked indices into the flattened image")
        return chosen.astype(np.intp)

    def _blocks(self, pixels: Pixels | None = None) -> Iterator[tuple[slice, NDArray[np.float64]]]:
        """The deviations of these pixels, or of all, a part at a time."""
        for start in range(0, self.mask.size if pixels is None else len(pixels), _BLOCK):
            part = slice(start, start + _BLOCK)
            yield part, self.deviations[part if pixels is None else pixels[part]].astype(np.float64)

    def _gram(self, pixels: Pixels | None = None) -> NDArray[np.float64]:
        nothing = np.zeros((self.deviations.shape[1],) * 2)
        return sum((block.T @ block for _, block in self._blocks(pixels)), nothing)

    def _precision(self, pixels: Pixels) -> NDArray[np.float64]:
        """Of the weights with which F's columns blend, once these pixels are seen."""
        return np.eye(self.deviations.shape[1]) + self._gram(pixels) * self.scale**2

    def _joined(self, batch: list[NDArray[Any]]) -> Prior:
        mean, deviations = _centre(batch, self.mask)
        count = self.count + len(batch)
        if self.count:
            # Scatter about the joint mean is that of each part, plus that of the parts' means.
            shift = mean - self.mean
            between = shift.reshape(-1, 1) * math.sqrt(self.count * len(batch) / count)
            within = [deviations] if len(batch) > 1 else []
            deviations = np.hstack([self.deviations, between, *within])
            mean = self.mean + shift * np.float32(len(batch) / count)
        prior = replace(self, mean=mean, deviations=deviations, count=count)
        if deviations.shape[1] <= self.rank:
            return prior
        strongest = np.linalg.eigh(prior._gram())[1][:, -self.rank :]
        return replace(prior, deviations=deviations @ strongest.astype(np.float32))


def whitening(precision: NDArray[np.float64]) -> NDArray[np.float64]:
    """W such that W W' is the inverse of `precision`."""
    return np.asarray(np.linalg.inv(np.linalg.cholesky(precision)).T, np.float64)


def _centre(
    batch: list[NDArray[Any]], mask: NDArray[np.bool_]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The mean image, and each pixel's deviations from it, (pixels, images)."""
    for image in batch:
        if np.shape(image) != mask.shape:
            raise MethodError(
                f"an image has the shape {np.shape(image)}, but the first {mask.shape}; "
                "resize them to one size"
            )
    stack = np.reshape(batch, (len(batch), -1))
    if stack.dtype != np.uint8:
        stack = stack.astype(np.float32)
    deviations = np.asarray(cv2.transpose(stack), np.float32)
    deviations[~mask.ravel()] = 0
    mean = deviations @ np.ones(len(batch), np.float32) / np.float32(len(batch))
    if not np.isfinite(mean).all():
        raise MethodError("an image holds NaN or infinity; mask those pixels")
    deviations -= mean[:, None]
    return mean.reshape(mask.shape), deviations
