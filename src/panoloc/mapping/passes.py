"""Adding one pass to a map: its new places, and the links along it and to what was there."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from panoloc.errors import MapError
from panoloc.mapping.neighbours import join_neighbours, link_by_poses
from panoloc.mapping.parallel import in_parallel
from panoloc.mapping.revisits import Revisit, find_revisits
from panoloc.mapping.spool import Shot
from panoloc.mapping.thinning import STEP
from panoloc.maps import Link, MapEditor
from panoloc.maps.records import Place, pack_image
from panoloc.methods import Signature
from panoloc.parallax.motion import find_motion
from panoloc.parallax.patches import Panorama
from panoloc.progress import Progress

type Shots = Callable[[int], Shot]

# With poses, more distinct views' distance than this is a jump; and between two visits to a spot,
# it means another frame of reference.
_FAR = 5
# Odometry drifts by at most this share of the distance driven.
_DRIFT = 0.1
# Shares of the map's usual support below which two views in a row are taken for a jump.
_UNBROKEN_SUPPORT, _FOLDER_SUPPORT = 0.25, 0.5


def add_places(
    site: MapEditor, shot: Shots, count: int, progress: Progress, *, skip_known: bool = True
) -> list[int]:
    """Add shots, linked to the places that they revisit. Returns each shot's place, old or new."""
    revisits = find_revisits(site, lambda at: shot(at).view, count, progress) if len(site) else {}
    revisits = _allowed_by_poses(site, shot, revisits)
    known = {at: revisit for at, revisit in revisits.items() if revisit.known and skip_known}
    labelled = _pass_on_labels(site, shot, count, known)
    places = {at: revisit.link.to for at, revisit in known.items() if at not in labelled}

    def describe(at: int) -> tuple[Signature, bytes, Place]:
        view, place = shot(at)
        image = pack_image(view.image) if site.method.stores_views else b""
        return site.method.describe(view), image, place

    fresh = [at for at in range(count) if at not in places]
    described = in_parallel(describe, fresh, progress, "Adding places")
    for at, (signature, image, place) in zip(fresh, described, strict=True):
        places[at] = site.add_place(signature, image, place.frame, place.label, place.pose)
        if at in revisits:
            site.link(places[at], revisits[at].link)
    return [places[at] for at in range(count)]


def link_along(site: MapEditor, places: Sequence[int], unbroken: bool, progress: Progress) -> None:
    """Link each place of a pass to the next. See `driven_link`."""
    steps = [(a, b) for a, b in itertools.pairwise(places) if a != b]
    links = in_parallel(
        lambda step: driven_link(site, step[0], step[1], unbroken), steps, progress, "Following"
    )
    # All are found first, since writing meanwhile would hold up the threads that read.
    for (start, _), link in zip(steps, list(links), strict=True):
        if link:
            site.link(start, link)


def link_across(site: MapEditor, first: int, progress: Progress) -> None:
    """Close the loops of the places from number `first` on, and join those that lie close."""
    if first == len(site):
        return
    if site.method.stores_views:
        loops = find_revisits(
            site, lambda at: site.view(first + at), len(site) - first, progress, first
        )
        for at, revisit in loops.items():
            if _could_have_drifted(site, first + at, revisit.link.to):
                site.link(first + at, revisit.link)
    if site.survey.has_poses:
        join_neighbours(site, range(first, len(site)), progress)


def joins_earlier(site: MapEditor, places: Sequence[int], first: int) -> bool:
    """Whether any of these places is, or links to, one from before number `first`."""
    return any(p < first or any(way.to < first for way in site.links(p)) for p in places)


def driven_link(site: MapEditor, start: int, end: int, unbroken: bool) -> Link | None:
    """The link from one place of a pass to the next, unless the robot can't have driven there.

    Args:
        unbroken: The pass is a recording. A folder may jump, so its views must agree more.
    """
    here, there, survey = site.place(start).pose, site.place(end).pose, site.survey
    usual = survey.spacing * survey.stride
    link = Link(end, 1, 0.0, 0.0, survey.spacing or 1.0)
    if here and there:
        link = link_by_poses(end, here.step_to(there), driven=1)
        if link.length <= 1.5 * usual or not site.has_parallax:
            return link if link.length <= _FAR * usual else None
    if not site.has_parallax:
        return link
    motion = find_motion(Panorama(site.view(start)), Panorama(site.view(end)))
    if motion.support < (_UNBROKEN_SUPPORT if unbroken else _FOLDER_SUPPORT) * survey.support:
        return None
    if here and there:
        return link if unbroken or link.length <= _FAR / 2 * usual else None
    # A very short step shows its direction badly, and a robot mostly drives forwards.
    creeps = motion.parallax < STEP / 3 and survey.knows_forward and survey.stride > 2
    return link._replace(
        bearing=motion.step.yaw / 2 if creeps else motion.bearing, turn=motion.step.yaw
    )


def _pass_on_labels(
    site: MapEditor, shot: Shots, count: int, known: dict[int, Revisit]
) -> list[int]:
    """Give known shots' labels to their places. Returns the shots that must keep their own.

    A label on one shot alone marks a spot, such as a dock, so it doesn't move to a place nearby.
    """
    labels = [shot(at).place.label for at in range(count)] if known else []
    counts, unplaced = Counter(labels), {}
    for at, revisit in known.items():
        if label := labels[at]:
            old = site.place(revisit.link.to).label
            if not old and (counts[label] > 1 or revisit.fit == math.inf):
                site.set_label(revisit.link.to, label)
            elif label != old:
                unplaced[label] = at
    mapped = site.place_table().labels if unplaced else {}
    return [at for label, at in unplaced.items() if label not in mapped]


def _could_have_drifted(site: MapEditor, one: int, other: int) -> bool:
    """Whether poses allow two places to be one spot, given the drive between them."""
    here, there, survey = site.place(one).pose, site.place(other).pose, site.survey
    reach = survey.spacing * (_FAR * survey.stride + _DRIFT * abs(one - other))
    return not (here and there) or here.distance_to(there) <= reach


def _allowed_by_poses(
    site: MapEditor, shot: Shots, revisits: dict[int, Revisit]
) -> dict[int, Revisit]:
    """Without the look-alikes that poses rule out. If that is most, the poses are at fault."""
    reach = _FAR * site.survey.spacing * site.survey.stride
    if not reach:
        return revisits
    pairs = {at: (shot(at).place.pose, site.place(r.link.to).pose) for at, r in revisits.items()}
    apart = {at: new.distance_to(old) for at, (new, old) in pairs.items() if new and old}
    if apart and (usual := np.median(list(apart.values()))) > reach:
        raise MapError(
            f"{site.path}: the new poses put known places {usual:.1f} m from where the "
            "map has them; give poses in the map's frame of reference, or use --poses none"
        )
    return {at: revisit for at, revisit in revisits.items() if apart.get(at, 0) <= reach}
