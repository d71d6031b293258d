"""Retrieval by landmarks, for keyframes too far apart to look alike as a whole."""

import struct
from collections.abc import Iterable, Sequence

import numpy as np

from panoloc.maps.graph import Numbers
from panoloc.registration.keypoints import WORDS, Codes, nearest_codes

_PLACE = struct.Struct("<I")
# In a large map, every fourth of a query's codes picks the keyframes that all are then tried on.
_PRESELECTED, _EVERY = 64, 4


class CodeIndex:
    """The codes of the keyframes that keep them, by place number."""

    def __init__(self, records: Iterable[bytes] = ()) -> None:
        self.codes: dict[int, Codes] = {}
        for data in records:
            words = np.frombuffer(data, "<u8", offset=_PLACE.size).reshape(WORDS, -1)
            self.codes[_PLACE.unpack_from(data)[0]] = words.copy()

    def add(self, place: int, codes: Codes) -> bytes:
        """Returns its record."""
        self.codes[place] = codes
        return _PLACE.pack(place) + codes.astype("<u8").tobytes()

    def nearest(self, query: Codes, count: int, hidden: Numbers) -> Numbers:
        """The places that share the most distinctive landmarks with a view, best first."""
        places = np.setdiff1d(list(self.codes), hidden).astype(np.intp)
        if len(places) > _PRESELECTED:
            few = np.ascontiguousarray(query[:, ::_EVERY])
            places = places[self._ranked(few, places.tolist())[:_PRESELECTED]]
        return places[self._ranked(query, places.tolist())[:count]]

    def _ranked(self, query: Codes, places: Sequence[int]) -> Numbers:
        """A landmark votes for a place as far as it matches better there than in the others."""
        if not places:
            return np.empty(0, np.intp)
        distances = np.array([nearest_codes(query, self.codes[place])[1] for place in places])
        leads = (distances.mean(axis=0) - distances) / (distances.std(axis=0) + 0.1)
        votes = np.square(np.maximum(leads - 1, 0)).sum(axis=1)
        return np.lexsort((distances.sum(axis=1), -votes))
