"""A map, opened for reading."""

import functools
import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from panoloc.errors import MapError, MethodError
from panoloc.maps.codes import CodeIndex
from panoloc.maps.file import MapFile
from panoloc.maps.graph import Numbers
from panoloc.maps.header import Header
from panoloc.maps.index import KeyIndex
from panoloc.maps.keyframes import (
    Keyframe,
    unpack_landmarks,
    unpack_view,
    view_pose,
)
from panoloc.maps.records import Place
from panoloc.maps.stored import StoredMap, making_sense, opening, read_header
from panoloc.methods import MethodSpec, Signature
from panoloc.progress import Progress, silent
from panoloc.registration.features import Features
from panoloc.registration.levelling import direction
from panoloc.registration.sliding import Spectra, spectrum_of

NO_PLACES: Numbers = np.empty(0, np.intp)
_CHECKED_AT_ONCE = 16
_KEYFRAMES_HELD = 24  # A moving robot, and a build, come back to the same few again and again.


class Map(StoredMap):
    """Places and the edges between them. Keys are in memory; the rest is read as it is needed.

    Any number of threads may share one. It goes on showing the places that it had when it was
    opened, whatever is appended to the file meanwhile. Another process opens the file again.
    """

    def __init__(
        self, file: MapFile, header: Header, index: KeyIndex, method: MethodSpec | None = None
    ) -> None:
        super().__init__(file, header)
        self.index, self._given = index, method
        self._held = functools.lru_cache(_KEYFRAMES_HELD)(self._read_keyframe)

    @classmethod
    def open(cls, path: str | os.PathLike[str], method: MethodSpec | None = None) -> Self:
        """Open a map. One made with a method of your own needs that method again."""
        with opening(path) as file:
            header = read_header(file)
            index = _read_keys(file, header)
        # A method may take long to load, and a writer must not have to wait for that.
        try:
            return cls(file, _with_method(file, header, method), index, method)
        except BaseException:
            file.close()
            raise

    @classmethod
    def _read(cls, file: MapFile, method: MethodSpec | None) -> Self:
        header = _with_method(file, read_header(file), method)
        return cls(file, header, _read_keys(file, header))

    @classmethod
    def _read_without_method(cls, file: MapFile) -> Self:
        header = read_header(file)
        return cls(file, header, _read_keys(file, header))

    def __reduce__(self) -> tuple[Any, ...]:
        return Map.open, (self._file.location, self._given)

    def __len__(self) -> int:
        return self.index.count

    def close(self) -> None:
        self._held.cache_clear()
        super().close()

    @functools.cached_property
    def code_index(self) -> CodeIndex:
        with making_sense(self._file, "a keyframe's codes"):
            index = CodeIndex(self._file.scan("codes", self.header.counts.codes))
            if max(index.codes, default=0) >= max(len(self), 1):
                raise ValueError("codes of no place")
        return index

    @functools.cached_property
    def spectra(self) -> Spectra:
        """Of every panorama, for finding photos. The first photo waits while all views are read."""
        views = (self._read_keyframe(number).features.coarse for number in range(len(self)))
        return np.stack(list(map(spectrum_of, views)), axis=1)

    def nearest(self, query: Signature, count: int, hidden: Numbers = NO_PLACES) -> Numbers:
        """The numbers of the places whose keys are nearest, nearest first, but for `hidden`."""
        found = self.index.nearest(query, count + len(hidden))
        if count and len(self) and not len(found):
            raise MapError(f"{self.path}: its keys, or this view's, are not finite; rebuild it")
        return found[~np.isin(found, hidden)][:count] if len(hidden) else found

    def details(self, numbers: Sequence[int]) -> NDArray[Any]:
        like = self.header.decoy_details
        shape = (len(numbers), *like.shape[1:])
        data = b"".join(self._file.get("details", numbers)) if like.size else b""
        return self._unpacked(lambda data: np.frombuffer(data, like.dtype).reshape(shape), data)

    def keyframe(self, number: int) -> Keyframe:
        """Only in a map that keeps views."""
        return self._held(number)

    def check(self, progress: Progress = silent) -> None:
        """Read every record, and raise MapError at the first that is damaged."""
        self._file.check_structure()
        self.passes()
        _ = self.graph, self.code_index
        self._labels.check(self.place_table().labels, len(self))
        for place in progress(self.places(), "Checking", len(self)):
            if place.number % _CHECKED_AT_ONCE == 0:
                self.details(range(len(self))[place.number : place.number + _CHECKED_AT_ONCE])
            if self.keeps_views:
                self._read_keyframe(place.number)

    def _read_keyframe(self, number: int) -> Keyframe:
        records = self._file.get_together(("places", "views", "landmarks"), [self._checked(number)])
        codes = self.code_index.codes.get(number)
        with making_sense(self._file, "a record"):
            place = Place.unpack(number, records[0][0])
            view = unpack_view(records[1][0])
            landmarks, depths, quality = unpack_landmarks(records[2][0], view.raster)
            if view.wraps != self.camera.extent.wraps or (
                codes is not None and codes.shape[1] != len(landmarks)
            ):
                raise ValueError("the records don't fit together")
        zenith = direction(view_pose(place).rotation[2])
        features = Features(
            view,
            self.header.search,
            zenith=zenith,
            sparse=codes is not None,
            landmarks=landmarks,
            codes=codes,
        )
        return Keyframe(place, features, depths, quality)


def check_open(site: object) -> None:
    """A path is easily passed in place of its map."""
    if not isinstance(site, Map):
        raise MapError(f"{site!r} is not an open map; pass panoloc.Map.open(path)")


def check(path: str | os.PathLike[str], progress: Progress = silent) -> None:
    """As `Map.check`, for a map whose method need not be at hand."""
    with opening(path) as file:
        site = Map._read_without_method(file)
    with site:
        site.check(progress)


def _with_method(file: MapFile, header: Header, method: MethodSpec | None) -> Header:
    if method is None:
        with making_sense(file, "its method"):
            return header.with_method(None)
    try:  # What a user's own code raises is no sign of damage.
        return header.with_method(method)
    except MethodError as error:
        raise MethodError(f"{file.path}: {error}") from None


def _read_keys(file: MapFile, header: Header) -> KeyIndex:
    with making_sense(file, "a block of keys"):
        blocks = file.scan("blocks", header.counts.blocks)
        return KeyIndex.unpack(
            header.decoy_keys[0], blocks, header.counts.blocks, header.counts.places
        )
