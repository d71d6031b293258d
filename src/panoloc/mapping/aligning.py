"""Giving a finished map its shape, scale and frame."""

import logging
import os
from pathlib import Path

import numpy as np

from panoloc.errors import MapError
from panoloc.geometry import Pose3D
from panoloc.mapping.linking import Linker
from panoloc.mapping.scale import scale_by_distance, scale_by_height
from panoloc.mapping.selection import PendingPass, Selection
from panoloc.mapping.shape import Clues, find_poses, report_parts
from panoloc.maps import Goal, Map, MapEditor, PoseSource, edit
from panoloc.methods import MethodSpec
from panoloc.phrases import counted, option
from panoloc.progress import Progress, silent
from panoloc.sources.files import expanded_path
from panoloc.sources.poses import Entry, Trajectory, match_files
from panoloc.sources.tables import read_table

log = logging.getLogger(__name__)


def align(
    path: str | os.PathLike[str],
    *,
    poses: str | os.PathLike[str] | None = None,
    distance: tuple[Goal, Goal, float] | None = None,
    camera_height: float | None = None,
    method: MethodSpec | None = None,
    progress: Progress = silent,
) -> Map:
    """Give a map its scale and frame, and return it open. With none of these, just its shape.

    Args:
        poses: A pose table for some of its places' frames: two or more, far apart. Those with a
            yaw stay as given.
        distance: Two places, by number or label, and the metres between them.
        camera_height: Metres above the floor.
        method: Needed only for one of your own.
    """
    if sum(each is not None for each in (poses, distance, camera_height)) > 1:
        raise MapError(
            f"give only one of {option('poses')}, {option('distance')} "
            f"and {option('camera_height')}"
        )
    with edit(path, method) as site:
        if not site.keeps_views:
            raise MapError(f"{site.path}: only a map that keeps views can measure itself")
        _measure_edges(site, progress)
        clues = Clues() if poses is None else _take_poses(site, expanded_path(os.fspath(poses)))
        find_poses(site, 0, clues)
        if distance is not None:
            scale_by_distance(
                site, _one_place(site, distance[0]), _one_place(site, distance[1]), distance[2]
            )
        elif camera_height is not None:
            scale_by_height(site, camera_height)
        table = site.place_table()
        spots = table.cameras[table.sources >= PoseSource.MEASURED, :2]
        posed = len(spots)
        if poses is not None and posed < 2:
            raise MapError(
                f"{poses}: its poses give no scale; give two, far apart, in one part of the map"
            )
        report_parts(site, 0)
    # The size shows at a glance whether a length was mistyped.
    size = ", and span {:.1f} by {:.1f} m".format(*np.ptp(spots, axis=0)) if posed else ""
    places = counted(len(site), "place")
    log.info("%s: %s of %s have poses in metres%s.", path, f"{posed:,}", places, size)
    return Map.open(path, method)


def _measure_edges(site: MapEditor, progress: Progress) -> None:
    """Only a map of format 1 has places with no pose at all, and no edge that was measured."""
    if site.place_table().sources.all():
        return
    numbers = list(range(len(site)))
    views = site.graph.widths.cumsum(dtype=float)
    chosen = Selection(PendingPass(site.path.name, thin=True), numbers, views)
    Linker(site, chosen, numbers, views, range(len(site))).measure_again(progress)


def _take_poses(site: MapEditor, table: Path) -> Clues:
    """Poses that the images gave are void beside these, which may be in another frame."""
    entries, clues = _entries(site, table), Clues()
    for place in site.places():
        entry = entries.get(place.number)
        if entry and entry.pose and entry.has_yaw:
            pose = (
                entry.pose
                if entry.pose.pitch or entry.pose.roll
                else Pose3D(*entry.pose[:4], *place.camera[4:])
            )
            site.set_place(place._replace(camera=pose, source=PoseSource.GIVEN))
            clues.unscaled.add(place.number)
        elif place.source == PoseSource.MEASURED or (entry and entry.pose):
            site.set_place(place._replace(source=PoseSource.UNSCALED))
        if entry and entry.pose and not entry.has_yaw:
            clues.positions[place.number] = entry.pose[:3]
    return clues


def _entries(site: Map, table: Path) -> dict[int, Entry]:
    rows = read_table(table).entries
    places = list(site.places())
    if named := [row for row in rows if row.name]:
        frames, counts = np.unique([place.frame for place in places], return_counts=True)
        matched = match_files(table, named, frames.tolist())
        if twice := matched.keys() & set(frames[counts > 1].tolist()):
            raise MapError(
                f"{table}: several places have a frame called {min(twice)!r}; choose others"
            )
        found = {place.number: matched[place.frame] for place in places if place.frame in matched}
        if len(matched) < len(named) < len(places):
            log.warning(
                "%s: no place has the frame of %s; `panoloc export` lists those kept.",
                table,
                counted(len(named) - len(matched), "row"),
            )
    else:
        trajectory = Trajectory(str(table), rows)
        found = {place.number: trajectory(place.frame, place.time) for place in places}
    if not any(entry.pose for entry in found.values()):
        raise MapError(
            f"{table}: no row fits a place of {site.path}; `panoloc export` lists their frames"
        )
    return found


def _one_place(site: Map, goal: Goal) -> int:
    if len(found := site.find(goal)) > 1:
        raise MapError(f"{site.path}: several places are labelled {goal!r}; give one's number")
    return found[0]
