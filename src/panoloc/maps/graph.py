"""All of a map's places or links as arrays, for work on the whole graph."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import csr_matrix
lazy from scipy.sparse.csgraph import connected_components

from panoloc.maps.records import LINK_FIELDS, PLACE_FIELDS

_PLACE, _LINK = (np.dtype([*f.items()]).newbyteorder("<") for f in (PLACE_FIELDS, LINK_FIELDS))


class PlaceTable(NamedTuple):
    """`poses` is (places, 3): x, y and yaw, or NaN. `labels` gives the places that have each."""

    poses: NDArray[np.float64]
    labels: dict[str, list[int]]

    @classmethod
    def unpack(cls, batches: Iterable[list[bytes]]) -> PlaceTable:
        """From each place's record in turn. Raises ValueError for one that makes no sense."""
        batched, labels, first, size = [], defaultdict[bytes, list[int]](list), 0, _PLACE.itemsize
        for batch in batches:
            fixed = np.frombuffer(b"".join([data[:size] for data in batch]), _PLACE, len(batch))
            batched.append(np.column_stack([fixed["x"], fixed["y"], fixed["yaw"]]))
            for at, skip in enumerate(fixed["frame_bytes"].tolist()):
                if label := batch[at][size + skip :]:
                    labels[label].append(first + at)
            first += len(batch)
        poses = np.concatenate(batched)
        poses[~np.isfinite(poses).all(axis=1)] = np.nan
        return cls(poses, {k.decode(errors="surrogateescape"): v for k, v in labels.items()})


class LinkTable(NamedTuple):
    """Each link once, as seen from its lower-numbered `start`. The rest is as in `Link`."""

    places: int
    start: NDArray[np.intp]
    to: NDArray[np.intp]
    driven: NDArray[np.int8]
    bearing: NDArray[np.float32]
    turn: NDArray[np.float32]
    length: NDArray[np.float32]

    @classmethod
    def unpack(cls, batches: Iterable[list[bytes]], places: int) -> LinkTable:
        """From each place's record in turn. Raises ValueError for one that makes no sense."""
        starts, kept, first = [], [], 0
        for batch in batches:
            counts, spare = np.divmod(list(map(len, batch)), _LINK.itemsize)
            links = np.frombuffer(b"".join(batch), _LINK)
            finite = all(np.isfinite(links[field]).all() for field in LINK_FIELDS)
            if spare.any() or not finite or (links["length"] < 0).any():
                raise ValueError("an impossible link")
            start = np.repeat(np.arange(first, first + len(batch)), counts)
            once = (start < links["to"]) & (links["to"] < places)
            starts.append(start[once])
            kept.append(links[once])
            first += len(batch)
        links = np.concatenate(kept)
        to, *others = (links[field] for field in LINK_FIELDS)
        return cls(places, np.concatenate(starts), to.astype(np.intp), *others)

    def matrix(self) -> csr_matrix[np.float64]:
        """(places, places), non-zero at [start, to] of each link."""
        return csr_matrix((np.ones(len(self.to)), (self.start, self.to)), (self.places,) * 2)

    def parts(self) -> NDArray[np.intp]:
        """For each place, which connected part it is in: 0 is the largest."""
        _, parts = connected_components(self.matrix(), directed=False)
        return np.argsort(np.argsort(-np.bincount(parts), kind="stable"))[parts]
