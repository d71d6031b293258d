"""A map's places, edges, passes and views: all that needs neither its method nor its keys."""

import contextlib
import os
import struct
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from panoloc.cameras import Camera
from panoloc.errors import CameraError, MapError, MethodError, RouteError
from panoloc.maps.edges import PAGE, Edge, Link, unpack_page
from panoloc.maps.file import FORMAT_VERSION, MapFile
from panoloc.maps.graph import Graph, Numbers
from panoloc.maps.header import Header, TooLargeError
from panoloc.maps.keyframes import Quality, jpeg_of, raster_of, unpack_landmarks, unpack_view
from panoloc.maps.labels import LabelIndex, plain
from panoloc.maps.records import Pass, Place, PlaceTable, PoseSource
from panoloc.methods import Method
from panoloc.phrases import option
from panoloc.registration.depth import Depths
from panoloc.registration.landmarks import Landmarks
from panoloc.view import View
lazy from panoloc.maps import format1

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
    if file.version < FORMAT_VERSION:
        file.close()
        file = format1.OldFile.open(Path(path))
    try:
        with file.transaction():
            yield file
    except BaseException:
        file.close()
        raise


class StoredMap:
    """Opens at once, however large the map and whatever its method. `Map` adds the search."""

    def __init__(self, file: MapFile, header: Header) -> None:
        self._file = file
        self.header = header
        self._labels = LabelIndex(file)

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

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process opens the file again."""
        return type(self).open, (self._file.location,)

    def __len__(self) -> int:
        return self.header.counts.places

    @property
    def path(self) -> Path:
        return self._file.path

    @property
    def format(self) -> int:
        return self._file.version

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
    def has_poses(self) -> bool:
        """Whether places have poses in metres."""
        return self.header.coordinates.metric

    @property
    def keeps_views(self) -> bool:
        return self.header.search is not None

    @cached_property
    def graph(self) -> Graph:
        with making_sense(self._file, "an edge"):
            return Graph(len(self), self.edge_pages())

    def place(self, number: int) -> Place:
        return self._record("places", number, lambda data: Place.unpack(number, data))

    def places(self) -> Iterator[Place]:
        with making_sense(self._file, "a place"):
            yield from map(
                Place.unpack, range(len(self)), self._file.scan("places", len(self)), strict=True
            )

    def place_table(self) -> PlaceTable:
        """Every pose and label: far quicker than `places` in a large map."""
        with making_sense(self._file, "a place"):
            return PlaceTable.unpack(self._file.batches("places", len(self)))

    def shape_parts(self) -> Numbers:
        """For each place, which part of the shape it is in: 0 is the largest.

        Past a step that nothing measured, poses from the images are in a frame of their own.
        """
        edges = self.graph.edges
        is_unscaled = self.place_table().sources == PoseSource.UNSCALED
        return self.graph.parts(
            edges["measured"] | ~(is_unscaled[edges["start"]] | is_unscaled[edges["end"]])
        )

    def links(self, number: int) -> list[Link]:
        """The ways from a place that a robot can drive."""
        return self.graph.links(self._checked(number))

    def all_links(self) -> Iterator[list[Link]]:
        """The links of each place in turn."""
        return map(self.graph.links, range(len(self)))

    def edge(self, number: int) -> Edge:
        return Edge.unpack(self._edge_page(number // PAGE)[number % PAGE])

    def edge_pages(self) -> Iterator[NDArray[Any]]:
        """Every edge, in arrays of the type `EDGE`."""
        return map(self._edge_page, range(-(-self.header.counts.edges // PAGE)))

    def passes(self) -> list[Pass]:
        with making_sense(self._file, "a pass"):
            passes = list(map(Pass.unpack, self._file.scan("passes", self.header.counts.passes)))
        # A drive may have gone on since the map was opened.
        return [Pass(name, places[places < len(self)]) for name, places in passes]

    def view(self, number: int) -> View:
        """A place's view, as its method was given it."""
        return self._unpacked(unpack_view, self._view_record(number)).resampled(self.camera.raster)

    def landmarks(self, number: int) -> tuple[Landmarks, Depths, Quality]:
        """Those parts of a keyframe, without decoding its view. Only in a map that keeps views."""
        [view], [record] = self._file.get_together(("views", "landmarks"), [self._checked(number)])
        return self._unpacked(lambda data: unpack_landmarks(data, raster_of(view)), record)

    def view_jpeg(self, number: int) -> bytes:
        """The view as it is stored."""
        self.view(number)
        return jpeg_of(self._view_record(number))

    def find(self, goal: Goal) -> list[int]:
        """The places with this label, whatever its letter case; or else the one of this number."""
        if not isinstance(goal, str):
            return [self._checked(int(goal))]
        # Places may have been appended since the map was opened.
        if found := [number for number in self._labels.find(goal) if number < len(self)]:
            return found
        if (wanted := plain(goal)).isdecimal() and len(wanted) < 20:
            return [self._checked(int(wanted))]
        labels = self.place_table().labels
        known = ", ".join(map(repr, sorted(labels)[:20])) or "none; add one with `panoloc label`"
        raise RouteError(f"{self.path}: no place is labelled {goal!r}; its labels are: {known}")

    def _view_record(self, number: int) -> bytes:
        if not self.keeps_views:
            remedy = f"build it with {option('keep_views', True)}"
            raise MethodError(f"{self.path}: the map keeps no views; {remedy}")
        return self._file.get("views", [self._checked(number)])[0]

    def _edge_page(self, number: int) -> NDArray[Any]:
        page = self._unpacked(unpack_page, self._file.get("edges", [number])[0])
        # Edges may have been appended since the map was opened.
        count = min(PAGE, self.header.counts.edges - number * PAGE)
        if len(page) < count:
            raise self._file.damaged("some edges are missing")
        return page[:count]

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
