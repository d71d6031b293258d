"""Spooled frames to a map.

frames -> keyframes -> known ones -> new places -> neighbours and depths -> loop closures
           -> poses
"""

import itertools
import logging
import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from panoloc.errors import MapError
from panoloc.geometry import Pose3D
from panoloc.localization.query import Query
from panoloc.mapping.headings import sorted_poses
from panoloc.mapping.linking import JUMP, Linker
from panoloc.mapping.look_alikes import learn_look_alikes
from panoloc.mapping.loops import Revisit, close_loops, recognise
from panoloc.mapping.neighbours import Doubles
from panoloc.mapping.parallel import in_parallel
from panoloc.mapping.selection import Selection
from panoloc.mapping.selftest import self_test
from panoloc.mapping.shape import Clues, find_poses, report_parts
from panoloc.mapping.spool import Spool
from panoloc.maps import Map, MapEditor, Place, PoseSource
from panoloc.maps.editor import Packed
from panoloc.maps.keyframes import Quality, pack_landmarks, pack_view
from panoloc.methods import Signature
from panoloc.phrases import option
from panoloc.progress import Progress
from panoloc.registration.capture import MOST_LEAN, Capture, lean
from panoloc.registration.depth import Depths
from panoloc.registration.features import Features
from panoloc.registration.levelling import direction

log = logging.getLogger(__name__)

_DRIFT = 0.1  # Odometry drifts by at most this share of the distance driven.


class NewKeyframes(Protocol):
    """The keyframes of a pass that is not in the map yet, by their positions in it."""

    @property
    def chosen(self) -> Selection: ...
    @property
    def skips_known(self) -> bool: ...
    def query(self, at: int) -> Query: ...
    def place(self, at: int) -> Place: ...
    def keyframe(self, at: int) -> tuple[Place, Signature, Packed | None]: ...


def add_pass(
    site: MapEditor, keyframes: NewKeyframes, last_place: int | None, progress: Progress
) -> list[int]:
    """Add one pass, which may go on from `last_place`. Returns the place of each keyframe."""
    chosen, first = keyframes.chosen, len(site)
    revisits = find_revisits(site, keyframes, progress)
    # In a new map every image of a folder becomes a place.
    places = add_places(site, keyframes, revisits if keyframes.skips_known else {}, progress)
    new = range(first, len(site))
    driven, views = (
        (places, chosen.views)
        if last_place is None
        else ([last_place, *places], np.append(-1.0, chosen.views))
    )
    linker = Linker(site, chosen, driven, views, new)
    linker.link_neighbours(progress)
    closures = {
        (places[at], each.place): each for at, each in revisits.items() if places[at] in new
    }
    linker.link_loops(
        closures | _own_loops(site, keyframes, places, new, linker.spacing, progress), progress
    )
    site.add_pass(chosen.source.name, places, continues=last_place is not None)
    if first and not joins_earlier(site, driven, first):
        log.warning("%s shares no place with the map, so no route joins them.", chosen.source.name)
    return places


def write_passes(
    site: MapEditor,
    spool: Spool,
    passes: Sequence[Selection],
    yaw_sign: int,
    last_place: int | None,
    progress: Progress,
) -> int | None:
    """Add every pass. The first goes on from `last_place`; returns where an open last one ended."""
    old = len(site)
    ended = None
    clues = Clues()
    by_gps = site.header.coordinates.origin is not None
    poses, positions = sorted_poses(
        spool,
        passes,
        yaw_sign,
        site.header.coordinates.yaw_offset,
        by_gps=by_gps,
        keeps_views=site.keeps_views,
    )
    if not site.has_poses:
        poses[:] = np.nan
    queries: dict[int, tuple[Spooled, int]] = {}
    for chosen in passes:
        keyframes = Spooled(site, spool, chosen, poses, chosen.source.thin or old > 0)
        first = len(site)
        needs_detail = chosen.is_sparse or not site.camera.extent.wraps
        if needs_detail and site.keeps_views and not site.header.detail:
            detail = spool.capture(chosen.numbers[0], detailed=True).detail
            site.set_header(detail=detail and detail.raster)
        places = add_pass(site, keyframes, last_place, progress)
        last_place = None
        ended = places[-1] if chosen.source.is_open else None
        queries |= {place: (keyframes, at) for at, place in enumerate(places) if place >= first}
        _add_clues(clues, spool, chosen.numbers, places, positions)
    find_poses(site, old, clues)
    report_parts(site, old)

    def query(place: int) -> Query:
        return queries[place][0].query(queries[place][1])

    learn_look_alikes(site, list(queries), query)
    self_test(site, list(queries), query)
    return ended


class Spooled(NamedTuple):
    """The keyframes of a pass, as they wait in the spool."""

    site: Map
    spool: Spool
    chosen: Selection
    poses: Doubles
    skips_known: bool

    def capture(self, at: int) -> Capture:
        return self.spool.capture(
            self.chosen.numbers[at], detailed=self.site.header.detail is not None
        )

    def query(self, at: int) -> Query:
        return Query(self.capture(at), self.site.header)

    def place(self, at: int) -> Place:
        """As it was given."""
        number = self.chosen.numbers[at]
        place = self.spool.place(number)
        pose = self.poses[number]
        if np.isfinite(pose).all():
            return place._replace(camera=Pose3D(*pose.tolist()), source=PoseSource.GIVEN)
        return place

    def keyframe(self, at: int) -> tuple[Place, Signature, Packed | None]:
        captured = self.capture(at)
        is_sparse = self.chosen.is_sparse and self.site.keeps_views
        place = _leaning(self.place(at), captured, is_sparse)
        signature = Query(captured, self.site.header).signature
        if not self.site.keeps_views:
            return place, signature, None
        view = (is_sparse and captured.detail) or captured.usual
        features = Features(view, captured.view.raster)
        depths = Depths.unknown(features.landmarks.rays)
        landmarks = pack_landmarks(features.landmarks, depths, Quality())
        return (
            place,
            signature,
            Packed(pack_view(view), landmarks, features.codes if is_sparse else None),
        )


def find_revisits(site: Map, keyframes: NewKeyframes, progress: Progress) -> dict[int, Revisit]:
    """The keyframes that show mapped places, without the look-alikes that poses rule out."""
    views = keyframes.chosen.views
    revisits = recognise(site, keyframes.query, views, progress) if len(site) else {}
    apart, far = {}, set()
    for at, revisit in revisits.items():
        new = keyframes.place(at).pose3d
        old = site.place(revisit.place).pose3d
        if new and old and (spacing := site.graph.spacing(revisit.place)):
            apart[at] = new.distance_to(old)
            far |= {at} if apart[at] > JUMP * spacing else set()
    if 2 * len(far) > len(apart):  # If that is most, the poses are at fault.
        usual = np.median(list(apart.values()))
        ignoring = option("poses", "none")
        raise MapError(
            f"{site.path}: the new poses put known places {usual:.1f} m from where the map has "
            f"them; give poses in the map's frame of reference, or use {ignoring}"
        )
    return {at: revisit for at, revisit in revisits.items() if at not in far}


def add_places(
    site: MapEditor, keyframes: NewKeyframes, revisits: dict[int, Revisit], progress: Progress
) -> list[int]:
    """Add the keyframes that the map doesn't know. Returns each one's place, old or new."""
    count = len(keyframes.chosen.views)
    known = {at: each for at, each in revisits.items() if each.known}
    labelled = _pass_on_labels(
        site, [keyframes.place(at).label for at in range(count)] if known else [], known
    )
    places = {at: revisit.place for at, revisit in known.items() if at not in labelled}
    fresh = [at for at in range(count) if at not in places]
    for at, keyframe in zip(
        fresh, in_parallel(keyframes.keyframe, fresh, progress, "Adding places"), strict=True
    ):
        places[at] = site.add_place(*keyframe)
    return [places[at] for at in range(count)]


def joins_earlier(site: Map, places: Sequence[int], first: int) -> bool:
    """Whether any of these places is, or links to, one from before number `first`."""
    return any(p < first or any(way.to < first for way in site.links(p)) for p in places)


def _add_clues(
    clues: Clues, spool: Spool, numbers: list[int], places: list[int], positions: Doubles
) -> None:
    for number, place in zip(numbers, places, strict=True):
        if np.isfinite(positions[number]).all():
            clues.positions.setdefault(place, positions[number].tolist())
    for (a, first), (b, last) in itertools.pairwise(zip(places, numbers, strict=True)):
        start, end = spool.odometry(first), spool.odometry(last)
        if start and end and a != b:
            clues.odometry.setdefault((a, b), start.step_to(end))
        else:
            clues.frames[a, b] = last - first


def _own_loops(
    site: Map,
    keyframes: NewKeyframes,
    places: list[int],
    new: range,
    spacing: float,
    progress: Progress,
) -> dict[tuple[int, int], Revisit]:
    if not site.keeps_views or keyframes.chosen.is_sparse or not new:
        return {}
    ats = [at for at, place in enumerate(places) if place in new]
    views = keyframes.chosen.views[ats]
    closures = {}
    for n, revisit in close_loops(
        site, lambda n: keyframes.query(ats[n]), new, views, progress
    ).items():
        here = site.place(new[n]).pose3d
        there = site.place(revisit.place).pose3d
        driven = (
            abs(views[n] - views[revisit.place - new.start]) if revisit.place in new else views[n]
        )
        if not (here and there) or here.distance_to(there) <= spacing * (JUMP + _DRIFT * driven):
            closures[new[n], revisit.place] = revisit
    return closures


def _pass_on_labels(site: MapEditor, labels: list[str], known: dict[int, Revisit]) -> list[int]:
    """Give known keyframes' labels to their places. Returns those that must keep their own.

    A label on one frame alone marks a spot, such as a dock, so it doesn't move to a place nearby.
    """
    counts, unplaced = Counter(labels), {}
    for at, revisit in known.items():
        if label := labels[at]:
            old = site.place(revisit.place).label
            if not old and (counts[label] > 1 or revisit.fit == math.inf):
                site.set_label(revisit.place, label)
            elif label != old:
                unplaced[label] = at
    mapped = site.place_table().labels if unplaced else {}
    return [at for label, at in unplaced.items() if label not in mapped]


def _leaning(place: Place, captured: Capture, is_sparse: bool) -> Place:
    """With the image's pitch and roll, unless those given will do."""
    pose = place.camera
    seen = direction(captured.rotation.T @ captured.zenith)
    is_given = place.source == PoseSource.GIVEN and (pose.pitch, pose.roll) != (0, 0)
    is_off = (
        lean(direction(captured.rotation @ pose.rotation[2])) > (2 if is_given else 1) * MOST_LEAN
    )
    needs_up = is_sparse or not captured.view.wraps or place.source != PoseSource.GIVEN
    if is_off or (captured.knows_up and needs_up and not is_given):
        pose = pose._replace(pitch=-math.asin(seen[0]), roll=math.atan2(seen[1], seen[2]))
    return place._replace(camera=pose, up=captured.up)
