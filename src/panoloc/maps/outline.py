"""A map's places, links, passes and views: all that needs neither its method nor its keys."""

import contextlib
import math
import os
import struct
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from panoloc.cameras import Camera
from panoloc.errors import CameraError, MapError, MethodError, RouteError
from panoloc.geometry import Pose
from panoloc.maps import records
from panoloc.maps.file import MapFile
from panoloc.maps.graph import LinkTable, PlaceTable
from panoloc.maps.header import Header, Survey, TooLargeError
from panoloc.maps.records import Link, Pass, Place
from panoloc.methods import Method
from panoloc.view import View

#: A place's number, or a label.
type Goal = int | str

# What unpacking raises for bytes that have the right checksum, but that no build wrote.
_NONSENSE = (ValueError, TypeError, LookupError, OverflowError, RecursionError, struct.error)


@contextlib.contextmanager
def making_sense(file: MapFile, what: str) -> Iterator[None]:
    """Turn whatever goes wrong in unpacking `what` into an error that names the file."""
    try:
        yield
    except MethodError as error:
        raise MethodError(f"{file.path}: {error}") from None
    except TooLargeError as error:
        raise file.damaged(str(error)) from None
    except (*_NONSENSE, CameraError, cv2.error) as error:
        raise file.damaged(f"{what} makes no sense") from error
    except MemoryError:
        raise MapError(f"{file.path}: the map doesn't fit in memory; free some") from None


def read_header(file: MapFile) -> Header:
    with making_sense(file, "its header"):
        return Header.read(file)


@contextlib.contextmanager
def opening(path: str | os.PathLike[str]) -> Iterator[MapFile]:
    """A file that holds still during the block, and stays open unless that fails."""
    file = MapFile.open(Path(path))
    try:
        with file.transaction():
            yield file
    except BaseException:
        file.close()
        raise


class Outline:
    """Opens at once, however large the map and whatever its method. `Map` adds the search."""

    def __init__(self, file: MapFile, header: Header) -> None:
        self._file, self.header = file, header

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        with opening(path) as file:
            return cls(file, read_header(file))

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __fspath__(self) -> str:
        """So that an open map serves wherever its path does, as in `label` and `merge`."""
        return os.fspath(self.path)

    def __len__(self) -> int:
        return self.header.places

    @property
    def path(self) -> Path:
        return self._file.path

    @property
    def file_size(self) -> int:
        return self._file.size()

    @property
    def camera(self) -> Camera:
        return self.header.camera

    @property
    def method(self) -> Method:
        return self.header.method

    @property
    def survey(self) -> Survey:
        return self.header.survey

    @property
    def has_parallax(self) -> bool:
        """Whether places keep all-round views, from which steps and bearings can be found."""
        return self.method.stores_views and self.camera.extent.wraps

    def place(self, number: int) -> Place:
        return self._record("places", number, lambda data: Place.unpack(number, data))

    def poses(self, numbers: Sequence[int]) -> list[Pose | None]:
        """The poses of several places, in one read."""
        rows = self._file.get("places", [self._checked(number) for number in numbers])
        with making_sense(self._file, "a place"):
            return [place.pose for place in map(Place.unpack, numbers, rows, strict=True)]

    def places(self) -> Iterator[Place]:
        with making_sense(self._file, "a place"):
            yield from map(
                Place.unpack, range(len(self)), self._file.scan("places", len(self)), strict=True
            )

    def place_table(self) -> PlaceTable:
        """Every pose and label: far quicker than `places` in a large map."""
        with making_sense(self._file, "a place"):
            return PlaceTable.unpack(self._file.batches("places", len(self)))

    def links(self, number: int) -> list[Link]:
        return self._record("links", number, self._links)

    def all_links(self) -> Iterator[list[Link]]:
        """The links of each place in turn."""
        with making_sense(self._file, "a link"):
            yield from map(self._links, self._file.scan("links", len(self)))

    def link_table(self) -> LinkTable:
        """Every link once, as arrays: far quicker than `all_links` in a large map."""
        with making_sense(self._file, "a link"):
            return LinkTable.unpack(self._file.batches("links", len(self)), len(self))

    def passes(self) -> list[Pass]:
        with making_sense(self._file, "a pass"):
            passes = list(map(Pass.unpack, self._file.scan("passes", self.header.passes)))
        # A drive may have gone on since the map was opened.
        return [Pass(name, places[places < len(self)]) for name, places in passes]

    def view(self, number: int) -> View:
        if not self.method.stores_views:
            raise MethodError(
                f"{self.path}: the method {self.method.name} keeps no views; build with edges"
            )
        camera = self.camera
        image = self._record("views", number, lambda data: records.unpack_image(data, camera.shape))
        return View(image, camera.mask, camera.extent)

    def view_jpeg(self, number: int) -> bytes:
        """The view as it is stored."""
        self.view(number)
        return self._file.get("views", [number])[0]

    def find(self, goal: Goal) -> list[int]:
        """The places with this label, whatever its letter case; or else the one of this number."""
        if not isinstance(goal, str):
            return [self._checked(int(goal))]
        wanted, labels = _plain(goal), self.place_table().labels
        if found := [n for label in labels if _plain(label) == wanted for n in labels[label]]:
            return sorted(found)
        if wanted.isdecimal() and len(wanted) < 20:
            return [self._checked(int(wanted))]
        known = ", ".join(map(repr, sorted(labels)[:20])) or "none; add one with `panoloc label`"
        raise RouteError(f"{self.path}: no place is labelled {goal!r}; its labels are: {known}")

    def _links(self, data: bytes) -> list[Link]:
        links, count = records.unpack_links(data), len(self)
        for _, _, bearing, turn, length in links:
            if length < 0 or not math.isfinite(bearing + turn + length):
                raise ValueError("an impossible link")
        # Places may have been appended since the map was opened.
        return [link for link in links if link.to < count]

    def _checked(self, number: int) -> int:
        number = int(number) if isinstance(number, np.integer) else number
        if not (isinstance(number, int) and 0 <= number < len(self)):
            raise RouteError(
                f"{self.path}: no place {number!r}; they run from 0 to {len(self) - 1}"
            )
        return number

    def _record[Record](self, table: str, number: int, unpack: Callable[[bytes], Record]) -> Record:
        return self._unpacked(unpack, self._file.get(table, [self._checked(number)])[0])

    def _unpacked[Record](self, unpack: Callable[[bytes], Record], data: bytes) -> Record:
        try:
            return unpack(data)
        except _NONSENSE as error:
            raise self._file.damaged("a record makes no sense") from error


def _plain(label: str) -> str:
    return unicodedata.normalize("NFC", " ".join(label.split())).casefold()
