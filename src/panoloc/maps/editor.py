"""A map, opened for writing."""

import contextlib
import itertools
import os
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from panoloc.errors import MapError, MethodError
from panoloc.geometry import Pose
from panoloc.maps import records
from panoloc.maps.file import LONG_WAIT, WAIT
from panoloc.maps.header import MOST_PLACES, Header, Survey
from panoloc.maps.index import KeyIndex
from panoloc.maps.map import Map
from panoloc.maps.outline import Outline, read_header
from panoloc.maps.records import Link, Pass, Place
from panoloc.maps.writing import changed_file, new_file
from panoloc.methods import MethodSpec, Signature
from panoloc.parallax.depth import pack_nearness
from panoloc.parallax.motion import Nearness
from panoloc.phrases import unused_name

LONGEST_LABEL = 1000


class MapEditor(Map):
    """Reads what it has written. Nothing reaches the file unless its `with` block finishes."""

    def add_place(
        self, signature: Signature, image: bytes, frame: str, label: str, pose: Pose | None
    ) -> int:
        """`image` is the packed view, for a method that keeps views."""
        number = len(self)
        if number == MOST_PLACES:
            raise MapError(
                f"{self.path}: a map holds at most {MOST_PLACES:,} places; split the site"
            )
        if not self.header.fits(signature):
            raise MethodError(f"{self.method.name}: every view must give the same shape and dtype")
        if not np.isfinite(signature.key).all():
            raise MethodError(f"{self.method.name}: the key of {frame} must be finite numbers")
        self.index.add(signature.key, signature.circular)
        self._file.put("places", number, Place(number, frame, label, pose).pack())
        self._file.put("links", number, b"")
        if signature.detail.size:
            self._file.put("details", number, signature.detail.tobytes())
        if self.method.stores_views:
            self._file.put("views", number, image)
        return number

    def link(self, number: int, link: Link) -> None:
        """Join two places, both ways. A link that is there stays, unless this one is driven."""
        for start, way in (number, link), (link.to, link.back(number)):
            links = {old.to: old for old in self.links(start)}
            if way.to in links and (links[way.to].driven or not way.driven):
                return  # The other end holds the same link.
            self._file.put("links", start, records.pack_links((links | {way.to: way}).values()))

    def set_nearness(self, number: int, nearness: Nearness | None) -> None:
        self._file.put("depths", number, pack_nearness(nearness) if nearness else b"")

    def set_label(self, number: int, label: str) -> None:
        self._file.put("places", number, _labelled(self, number, label).pack())

    def add_pass(self, name: str, places: Sequence[int], *, continues: bool = False) -> None:
        """Record a pass under a name of its own; or, if it `continues`, lengthen the last."""
        passes, places = self.passes(), [place for place, _ in itertools.groupby(places)]
        if continues:
            name, before = passes[-1]
            whole = np.append(before[: -1 if before[-1] == places[0] else None], places)
            self._file.put("passes", len(passes) - 1, Pass(name, whole).pack())
            return
        name = unused_name(name, {old.name for old in passes})
        self._file.put("passes", self.header.passes, Pass(name, np.array(places, np.uint32)).pack())
        self.header = replace(self.header, passes=self.header.passes + 1)

    def set_survey(self, survey: Survey) -> None:
        self.header = replace(self.header, survey=survey)

    def _finish(self) -> None:
        for block in sorted(self.index.changed):
            self._file.put("blocks", block, self.index.pack(block))
        self.header = replace(self.header, places=len(self), blocks=self.index.blocks)
        self.header.write(self._file)


@contextlib.contextmanager
def create(path: Path, header: Header, overwrite: bool) -> Iterator[MapEditor]:
    """A new map. The counts in `header` are ignored."""
    with new_file(path, overwrite) as file:
        header = replace(header, places=0, passes=0, blocks=0)
        header.begin(file)
        editor = MapEditor(file, header, KeyIndex(header.decoy_keys[0]))
        yield editor
        if not len(editor):
            raise MapError(f"{path}: a map needs at least one place; give it a usable image")
        editor._finish()


@contextlib.contextmanager
def edit(path: str | os.PathLike[str], method: MethodSpec | None = None) -> Iterator[MapEditor]:
    """Change a map in one transaction."""
    with changed_file(Path(path), LONG_WAIT) as file:
        editor = MapEditor._read(file, method)
        yield editor
        editor._finish()


def label(path: str | os.PathLike[str], place: int, name: str) -> Place:
    """Name a place in a map file, and return the place as it was before.

    Several places may share a name. An empty one removes the label.
    """
    with changed_file(Path(path), WAIT) as file:
        site = Outline(file, read_header(file))
        before = site.place(place)
        file.put("places", int(place), _labelled(site, place, name).pack())
    return before


def _labelled(site: Outline, number: int, label: str) -> Place:
    label = label.strip()
    if len(label) > LONGEST_LABEL:
        raise MapError(f"{site.path}: a label has at most {LONGEST_LABEL} characters; shorten it")
    if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in label):
        raise MapError(f"{site.path}: {label!r} is not one line of plain text; type it again")
    return site.place(number)._replace(label=label)
