"""Several maps to one."""

import contextlib
import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from panoloc.cameras import Camera
from panoloc.errors import MapError
from panoloc.localization.query import Query
from panoloc.mapping.linking import Linker
from panoloc.mapping.pipeline import add_places, find_revisits, joins_earlier
from panoloc.mapping.selection import PendingPass, Selection
from panoloc.mapping.shape import Clues, find_poses
from panoloc.mapping.user_links import user_edge
from panoloc.maps import Edge, Kind, Map, MapEditor, Place
from panoloc.maps.editor import Packed, create
from panoloc.maps.keyframes import with_extent
from panoloc.methods import MethodSpec, Signature
from panoloc.phrases import counted, option
from panoloc.progress import Progress, silent
from panoloc.registration.capture import Capture

log = logging.getLogger(__name__)

_EXTENT_SLACK = 0.04  # Radians by which the edges of two cameras' views may differ.
_BARREL_SLACK = 0.04  # Each map finds its lens's distortion to within half of this.


def merge(
    maps: Sequence[str | os.PathLike[str]],
    path: str | os.PathLike[str],
    *,
    method: MethodSpec | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Map:
    """Join maps into a new one, which takes the first one's camera, and return it open.

    Views that an earlier map knows are skipped, and the maps are linked where they overlap.
    `path` may be the first map's, but no other's. `method` is needed only for one of your own.
    """
    if isinstance(maps, str | os.PathLike) or not maps:
        raise MapError("give a list of the maps to merge, then the new map's path")
    with contextlib.ExitStack() as stack:
        parts = [stack.enter_context(Map.open(part, method)) for part in maps]
        _check_target(Path(path), parts)
        for part in parts:
            _check_fit(parts[0], part)
        header = parts[0].header
        mountings = [part.camera.mounting for part in parts]
        camera = (
            header.camera.masked(np.all([part.camera.mask for part in parts], axis=0))
            if len({part.camera.mask.tobytes() for part in parts}) > 1
            else header.camera
        )
        camera = camera.knowing(
            all(m.knows_forward for m in mountings), all(m.knows_handedness for m in mountings)
        )
        header = replace(
            header,
            camera=camera,
            coordinates=max(parts, key=lambda part: part.has_poses).header.coordinates,
            detail=next(filter(None, (part.header.detail for part in parts)), None),
        )
        with create(Path(path), header, overwrite) as site:
            for part in parts:
                _add(site, part, progress)
            stack.close()  # Some systems can't replace a file that is open.
    log.info("%s: %s, from %s.", path, counted(len(site), "place"), f"{sum(map(len, parts)):,}")
    return Map.open(path, method)


class _Copied(NamedTuple):
    """The keyframes of another map."""

    site: Map
    part: Map
    chosen: Selection
    skips_known: bool = True

    def query(self, at: int) -> Query:
        features = self.part.keyframe(at).features
        header = self.site.header
        assert header.search is not None
        view = features.view
        if not view.wraps:  # It is the same camera, whichever width its own map worked out.
            view = replace(view, extent=header.search.extent)
        detail = view if view.raster.shape != header.search.shape else None
        return Query(Capture(view.resampled(header.search), detail, zenith=features.zenith), header)

    def place(self, at: int) -> Place:
        return self.part.place(at)

    def keyframe(self, at: int) -> tuple[Place, Signature, Packed]:
        packed = Packed.of(self.part, at)
        extent = self.site.camera.extent
        if not extent.wraps:
            packed = packed._replace(view=with_extent(packed.view, extent))
        return self.place(at), self.query(at).signature, packed


def _add(site: MapEditor, part: Map, progress: Progress) -> None:
    first = len(site)
    views = part.graph.widths.cumsum(dtype=float)
    chosen = Selection(PendingPass(part.path.name, thin=True), list(range(len(part))), views)
    keyframes = _Copied(site, part, chosen)
    revisits = find_revisits(site, keyframes, progress)
    places = add_places(site, keyframes, revisits, progress)
    copied, moved = [], {}
    for edge in (Edge.unpack(row) for page in part.edge_pages() for row in page):
        start, end = places[edge.start], places[edge.end]
        if min(start, end) >= first:
            copied.append(edge._replace(start=start, end=end))
        elif start != end and edge.kind == Kind.USER:
            copied.append(user_edge(site, start, end, drivable=edge.drivable))
        elif start != end and edge.kind >= Kind.DRIVEN and edge.drivable:
            moved[start, end] = edge.span
    site.connect(copied)
    linker = Linker(site, chosen, places, views, range(0))
    linker.link_driven(moved, progress)
    linker.link_loops(
        {(places[at], each.place): each for at, each in revisits.items() if places[at] >= first},
        progress,
    )
    find_poses(site, first, Clues())
    if first and not joins_earlier(site, places, first):
        _check_apart(site, part, first)
        log.warning(
            "%s shares no place with the maps before it, so no route joins them.", part.path
        )
    for name, visited in part.passes():
        site.add_pass(name, [places[number] for number in visited])


def _check_target(path: Path, parts: Sequence[Map]) -> None:
    """Only the first map is copied whole, so replacing another would lose its skipped views."""
    is_target = [path.exists() and path.samefile(part.path) for part in parts]
    if any(is_target) and not is_target[0]:
        raise MapError(
            f"{path}: is also an input, and would lose the views that an earlier map knows; "
            "name another output, or name this map first"
        )


def _check_fit(first: Map, other: Map) -> None:
    ours, theirs = first.method, other.method
    appending = f"build from its images with {option('append', True)}"
    if ours.name != theirs.name:
        reason = f"its method is {theirs.name}, not {ours.name}; build both with the same one"
    elif ours.parameters != theirs.parameters:
        reason = f"its method is set to {theirs.parameters}, not {ours.parameters}; use the same"
    elif not other.keeps_views:
        reason = f"it keeps no views to merge; {appending}"
    elif not _see_alike(first.camera, other.camera):
        reason = f"its camera sees other angles; {appending}, and {option('camera')}"
    elif first.has_poses != other.has_poses and not first.keeps_views:
        reason = f"only one of the maps has poses; give them to both, or {option('poses', 'none')}"
    elif (
        first.has_poses
        and other.has_poses
        and first.header.coordinates.origin != other.header.coordinates.origin
    ):
        reason = f"its GPS poses count from another origin; {appending}"
    else:
        return
    raise MapError(f"{other.path}: {reason}")


def _see_alike(one: Camera, other: Camera) -> bool:
    """Each map works out an uncalibrated forward camera's width anew, a little differently."""
    is_worked_out = one.optics.is_uncalibrated_forward and other.optics.is_uncalibrated_forward
    extent = other.extent.widened(one.extent.across) if is_worked_out else other.extent
    bends_alike = abs(one.optics.barrel - other.optics.barrel) <= _BARREL_SLACK
    return bends_alike and np.allclose(one.extent, extent, 0, _EXTENT_SLACK)


def _check_apart(site: Map, part: Map, first: int) -> None:
    """Maps that share no view can't lie on the same ground, as two that both start at 0, 0 do."""
    links = site.graph.edges[site.graph.edges["drivable"] > 0]
    cell = part.has_poses and len(links) and float(np.median(links["length"] / links["span"]))
    if not cell:
        return
    spots: tuple[set[tuple[float, ...]], ...] = set(), set()
    for place in site.places():
        if place.pose3d:
            spots[place.number >= first].add(tuple(at // cell for at in place.pose3d[:3]))
    if len(spots[0] & spots[1]) >= 3:
        raise MapError(
            f"{part.path}: its poses lie on ground where the other map shows something else; "
            "give both poses in one frame of reference"
        )
