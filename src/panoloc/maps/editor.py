"""A map, opened for writing."""

import contextlib
import itertools
import os
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from panoloc.errors import MapError, MethodError
from panoloc.maps.edges import EDGE, PAGE, VOID, Edge, Kind
from panoloc.maps.file import FORMAT_VERSION, LONG_WAIT, WAIT, MapFile
from panoloc.maps.header import MOST_PLACES, Counts, Header
from panoloc.maps.index import KeyIndex
from panoloc.maps.keyframes import Quality, pack_landmarks, with_typical
from panoloc.maps.labels import pack_index
from panoloc.maps.map import Map
from panoloc.maps.records import Pass, Place
from panoloc.maps.stored import StoredMap, read_header
from panoloc.maps.writing import changed_file, new_file
from panoloc.methods import MethodSpec, Signature
from panoloc.phrases import unused_name
from panoloc.registration.depth import Depths
from panoloc.registration.keypoints import Codes
lazy from panoloc.maps import format1

LONGEST_LABEL = 1000


class Packed(NamedTuple):
    """A keyframe's view and landmarks as they are stored, and its codes if it keeps them."""

    view: bytes
    landmarks: bytes
    codes: Codes | None = None

    @classmethod
    def of(cls, site: Map, number: int) -> Packed:
        [view], [landmarks] = site._file.get_together(("views", "landmarks"), [number])
        return cls(view, landmarks, site.code_index.codes.get(number))


class MapEditor(Map):
    """Reads what it has written. Nothing reaches the file unless its `with` block finishes."""

    def add_place(self, place: Place, signature: Signature, packed: Packed | None = None) -> int:
        """Returns the number that it gets. `packed` is needed in a map that keeps views."""
        number = len(self)
        if number == MOST_PLACES:
            raise MapError(
                f"{self.path}: a map holds at most {MOST_PLACES:,} places; split the site"
            )
        if not self.header.fits(signature):
            raise MethodError(f"{self.method.name}: every view must give the same shape and dtype")
        if not np.isfinite(signature.key).all():
            raise MethodError(
                f"{self.method.name}: the key of {place.frame} must be finite numbers"
            )
        self.index.add(signature.key, signature.circular)
        self._file.put("places", number, place.pack())
        self._labels.relabel(number, "", place.label)
        if signature.detail.size:
            self._file.put("details", number, signature.detail.tobytes())
        if packed:
            self._file.put("views", number, packed.view)
            self._file.put("landmarks", number, packed.landmarks)
            if packed.codes is not None:
                count = self.header.counts.codes
                self._file.put("codes", count, self.code_index.add(number, packed.codes))
                self._count(codes=count + 1)
        vars(self).pop("graph", None)
        return number

    def connect(self, edges: Sequence[Edge]) -> None:
        """Add edges. Two places have one at most: the first, unless another is of a later kind."""
        pages: dict[int, NDArray[Any]] = {}
        numbers: dict[frozenset[int], int] = {}
        graph, count = self.graph, self.header.counts.edges
        for edge in edges:
            ends = frozenset(edge[:2])
            number = numbers[ends] = numbers.get(
                ends, graph.edges_at(edge.start).get(edge.end, count)
            )
            page, row = divmod(number, PAGE)
            if page not in pages:
                pages[page] = np.zeros(PAGE, EDGE)
                if page * PAGE < self.header.counts.edges:
                    old = self._edge_page(page)
                    pages[page][: len(old)] = old
            if number == count or edge.replaces(pages[page][row]):
                pages[page][row] = edge.pack()[0]
                count = max(count, number + 1)
        for page, rows in pages.items():
            self._file.put("edges", page, rows[: count - page * PAGE].tobytes())
        self._count(edges=count)
        del self.graph

    def set_place(self, place: Place) -> None:
        _replace_place(self, place)
        self._held.cache_clear()

    def set_depths(self, number: int, depths: Depths, quality: Quality) -> None:
        landmarks = self.landmarks(number)[0]
        self._file.put("landmarks", number, pack_landmarks(landmarks, depths, quality))
        self._held.cache_clear()

    def set_scene_distance(self, number: int, distance: float) -> None:
        """Change the unit of a keyframe's depths."""
        [record] = self._file.get("landmarks", [number])
        self._file.put("landmarks", number, with_typical(record, 1 / distance))
        self._held.cache_clear()

    def revise_edges(self, false: Collection[int] = ()) -> None:
        """Make each length fit the poses, which have changed, and void the `false` edges."""
        poses = self.place_table().poses[:, :3]
        voided = np.array(list(false), np.intp)
        self.set_coordinates(metric=bool(np.isfinite(poses).any()))
        for number, old in enumerate(self.edge_pages()):
            page = old.copy()
            metres = np.linalg.norm(poses[page["start"]] - poses[page["end"]], axis=1)
            page["length"] = np.where(np.isnan(metres), page["length"], metres)
            rows = voided[voided // PAGE == number] % PAGE
            page["information"][rows] = 0
            # A user's edge may have been measured wrongly, but the user's word stands.
            rows = rows[page["kind"][rows] != Kind.USER]
            page["drivable"][rows], page["span"][rows] = 0, VOID
            if page.tobytes() != old.tobytes():
                self._file.put("edges", number, page.tobytes())
        vars(self).pop("graph", None)

    def set_label(self, number: int, label: str) -> None:
        self.set_place(_labelled(self, number, label))

    def add_pass(self, name: str, places: Sequence[int], *, continues: bool = False) -> None:
        """Record a pass under a name of its own; or, if it `continues`, lengthen the last."""
        passes = self.passes()
        places = [place for place, _ in itertools.groupby(places)]
        if continues:
            name, before = passes[-1]
            whole = np.append(before[: -1 if before[-1] == places[0] else None], places)
            self._file.put("passes", len(passes) - 1, Pass(name, whole).pack())
            return
        name = unused_name(name, {old.name for old in passes})
        self._file.put("passes", len(passes), Pass(name, np.array(places, np.uint32)).pack())
        self._count(passes=len(passes) + 1)

    def set_header(self, **changes: Any) -> None:
        self.header = replace(self.header, **changes)

    def set_coordinates(self, **changes: Any) -> None:
        self.set_header(coordinates=msgspec.structs.replace(self.header.coordinates, **changes))

    def _count(self, **counts: int) -> None:
        self.set_header(counts=msgspec.structs.replace(self.header.counts, **counts))

    def _finish(self) -> None:
        for block in sorted(self.index.changed):
            self._file.put("blocks", block, self.index.pack(block))
        self._labels.write()
        self._count(places=len(self), blocks=self.index.blocks)
        self.header.write(self._file)


@contextlib.contextmanager
def create(path: Path, header: Header, overwrite: bool) -> Iterator[MapEditor]:
    """A new map. The counts in `header` are ignored."""
    with new_file(path, overwrite, LONG_WAIT) as file:
        header = replace(header, counts=Counts())
        header.begin(file)
        for bucket, empty in enumerate(pack_index({})):
            file.put("labels", bucket, empty)
        editor = MapEditor(file, header, KeyIndex(header.decoy_keys[0]))
        yield editor
        if not len(editor):
            raise MapError(f"{path}: a map needs at least one place; give it a usable image")
        editor._finish()


@contextlib.contextmanager
def edit(path: str | os.PathLike[str], method: MethodSpec | None = None) -> Iterator[MapEditor]:
    """Change a map in one transaction."""
    with _changing(Path(path), LONG_WAIT) as file:
        editor = MapEditor._read(file, method)
        yield editor
        editor._finish()


@contextlib.contextmanager
def edit_without_method(path: str | os.PathLike[str]) -> Iterator[MapEditor]:
    """As `edit`, for a change that describes no view, so that the method need not be at hand."""
    with _changing(Path(path), WAIT) as file:
        editor = MapEditor._read_without_method(file)
        yield editor
        editor._finish()


def label(path: str | os.PathLike[str], place: int, name: str) -> Place:
    """Name a place in a map file, and return the place as it was before.

    Several places may share a name. An empty one removes the label.
    """
    with _changing(Path(path), WAIT) as file:
        site = StoredMap(file, read_header(file))
        before = site.place(place)
        _replace_place(site, _labelled(site, int(place), name))
        site._labels.write()
    return before


@contextlib.contextmanager
def _changing(path: Path, wait: float) -> Iterator[MapFile]:
    with contextlib.ExitStack() as stack:
        file = None
        if _is_old(path):
            try:
                file = stack.enter_context(format1.upgrading(path, wait))
            except MapError:
                if _is_old(path):  # Otherwise the writer that we waited for has upgraded it.
                    raise
        yield file or stack.enter_context(changed_file(path, wait))


def _is_old(path: Path) -> bool:
    with contextlib.closing(MapFile.open(path)) as file:
        return file.version < FORMAT_VERSION


def _replace_place(site: StoredMap, place: Place) -> None:
    if (old := site.place(place.number).label) != place.label:
        site._labels.relabel(place.number, old, place.label)
    site._file.put("places", place.number, place.pack())


def _labelled(site: StoredMap, number: int, label: str) -> Place:
    if not isinstance(label, str):
        raise MapError(f"{site.path}: a label must be text, not {label!r}")
    label = label.strip()
    if len(label) > LONGEST_LABEL:
        raise MapError(f"{site.path}: a label has at most {LONGEST_LABEL} characters; shorten it")
    if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in label):
        raise MapError(f"{site.path}: {label!r} is not one line of plain text; type it again")
    return site.place(number)._replace(label=label)
