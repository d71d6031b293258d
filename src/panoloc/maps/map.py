"""A map, opened for reading."""

import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from panoloc.errors import MapError, MethodError
from panoloc.geometry import Pose
from panoloc.maps.file import MapFile
from panoloc.maps.header import Header
from panoloc.maps.index import KeyIndex
from panoloc.maps.outline import Outline, making_sense, opening, read_header
from panoloc.maps.records import Place, unpack_image
from panoloc.methods import MethodSpec, Signature
from panoloc.parallax.depth import unpack_nearness
from panoloc.parallax.motion import Nearness
from panoloc.progress import Progress, silent
from panoloc.view import View

_CHECKED_AT_ONCE = 16


class Map(Outline):
    """Places and the links between them. Keys are in memory; the rest is read as it is needed.

    Any number of threads may share one. It goes on showing the places that it had when it was
    opened, whatever is appended to the file meanwhile.
    """

    def __init__(self, file: MapFile, header: Header, index: KeyIndex) -> None:
        super().__init__(file, header)
        self.index = index

    @classmethod
    def open(cls, path: str | os.PathLike[str], method: MethodSpec | None = None) -> Self:
        """Open a map. One made with a method of your own needs that method again."""
        with opening(path) as file:
            header = read_header(file)
            index = _read_keys(file, header)
        # A method may take long to load, and a writer must not have to wait for that.
        try:
            return cls(file, _with_method(file, header, method), index)
        except BaseException:
            file.close()
            raise

    @classmethod
    def _read(cls, file: MapFile, method: MethodSpec | None) -> Self:
        header = _with_method(file, read_header(file), method)
        return cls(file, header, _read_keys(file, header))

    def __len__(self) -> int:
        return self.index.count

    def nearest(self, query: Signature, count: int, hidden: range = range(0)) -> NDArray[np.intp]:
        """The numbers of the places whose keys are nearest, nearest first, but for `hidden`."""
        found = self.index.nearest(query, count + len(hidden))
        if count and len(self) and not len(found):
            raise MapError(f"{self.path}: its keys, or this view's, are not finite; rebuild it")
        return found[(found < hidden.start) | (found >= hidden.stop)][:count] if hidden else found

    def details(self, numbers: Sequence[int]) -> NDArray[Any]:
        like = self.header.decoy_details
        shape = (len(numbers), *like.shape[1:])
        data = b"".join(self._file.get("details", numbers)) if like.size else b""
        return self._unpacked(lambda data: np.frombuffer(data, like.dtype).reshape(shape), data)

    def nearness(self, number: int) -> Nearness | None:
        """How near each patch of a place's view is, if poses and parallax have shown it."""
        if not (self.has_parallax and self.survey.has_poses):
            return None
        return self._record("depths", number, lambda data: unpack_nearness(data) if data else None)

    def scenes(
        self, numbers: Sequence[int], metric: bool
    ) -> list[tuple[View, Nearness | None, Pose | None]]:
        """`view` and, if `metric`, `nearness` and the pose, for several places in one read."""
        camera, posed = self.camera, metric and self.survey.has_poses
        tables = ("views", "depths", "places") if posed else ("views",)
        jpegs, *others = self._file.get_together(tables, numbers)
        with making_sense(self._file, "a record"):
            images = (unpack_image(data, camera.shape) for data in jpegs)
            views = [View(image, camera.mask, camera.extent) for image in images]
            if not posed:
                return [(view, None, None) for view in views]
            nearness = [unpack_nearness(data) if data else None for data in others[0]]
            poses = [place.pose for place in map(Place.unpack, numbers, others[1], strict=True)]
        return list(zip(views, nearness, poses, strict=True))

    def check(self, progress: Progress = silent) -> None:
        """Read every record, and raise MapError at the first that is damaged."""
        self._file.check_structure()
        self.passes()
        self.link_table()
        for place in progress(self.places(), "Checking", len(self)):
            if place.number % _CHECKED_AT_ONCE == 0:
                numbers = range(len(self))[place.number : place.number + _CHECKED_AT_ONCE]
                self.details(numbers)
                if self.method.stores_views:
                    self.scenes(numbers, self.has_parallax)


def check_open(site: object) -> None:
    """A path is easily passed in place of its map."""
    if not isinstance(site, Map):
        raise MapError(f"{site!r} is not an open map; pass panoloc.Map.open(path)")


def check(path: str | os.PathLike[str], progress: Progress = silent) -> None:
    """As `Map.check`, for a map whose method need not be at hand."""
    with opening(path) as file:
        header = read_header(file)
        site = Map(file, header, _read_keys(file, header))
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
        blocks = file.scan("blocks", header.blocks)
        return KeyIndex.unpack(header.decoy_keys[0], blocks, header.blocks, header.places)
