"""What a method is: a view to its signature, and two signatures to a similarity and a heading."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from panoloc.view import View

#: The channels and the harmonics in a circular key.
CHANNELS, HARMONICS = 12, 8


@dataclass(frozen=True, eq=False)
class Signature:
    """A described view. A map stores `key` and `detail`, each with one shape and dtype throughout.

    Attributes:
        key: (n,) float32, float64 or int8. Kept in memory and searched by Euclidean distance.
        detail: Whatever else `compare` needs of a place. Read from disk for the shortlist only.
        probes: (tries, n), for a key that changes as the robot turns: the key at each heading
            tried. A place is as near as its nearest probe. Not stored.
        circular: The key is Fourier terms round the circle, (CHANNELS, HARMONICS, 2): real and
            imaginary parts, from one cycle up, as int8 of a length up to 255. A place is as near
            as its key can be turned.
        extra: Whatever else `compare` needs of a query. Not stored.
    """

    key: NDArray[Any]
    detail: NDArray[Any] = field(default_factory=lambda: np.empty(0, np.uint8))
    probes: NDArray[Any] | None = None
    circular: bool = False
    extra: Any = None


class Comparison(NamedTuple):
    """A query against several places.

    Attributes:
        similarity: (places,) Higher is more alike.
        yaw: (places,) The robot's yaw minus its yaw at each place, in radians; None for a method
            that gives no heading.
    """

    similarity: NDArray[np.floating]
    yaw: NDArray[np.floating] | None


@dataclass(frozen=True, eq=False)
class Method(ABC):
    """Subclass as a frozen dataclass whose fields (numbers, flags, text) are the parameters.

    A map stores `name`, the parameters and `learned`, and makes the method again from them.
    """

    name: ClassVar[str]
    #: Whether a map keeps each place's view by default, which poses, steering and `merge` need.
    stores_views: ClassVar[bool] = False
    #: The least standard deviation assumed for chance likenesses, on a scale from 0 (somewhere
    #: else) to 1 (the same view). Distances need a wide one: to a strange view, all are alike.
    least_spread: ClassVar[float] = 0.12

    learned: Mapping[str, NDArray[Any]] = field(default_factory=dict, kw_only=True, repr=False)

    @property
    def parameters(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self) if not f.kw_only}

    @property
    def shortlist(self) -> int:
        """How many of the nearest keys go to `compare`."""
        return 24

    def fit(self, views: Sequence[View]) -> Self:
        """A copy with `learned` filled from a sample of one to a few hundred of a map's views."""
        return self

    @abstractmethod
    def describe(self, view: View) -> Signature:
        """The signature of a view, whose masked pixels have no effect on it."""

    def compare(self, query: Signature, keys: NDArray[Any], details: NDArray[Any]) -> Comparison:
        """Judge the places with these stacked keys and details; by default, by distance alone."""
        apart = keys.astype(np.float32) - query.key.astype(np.float32)
        return Comparison(-np.linalg.norm(apart, axis=1), None)
