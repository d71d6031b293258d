"""Several maps to one."""

import contextlib
import functools
import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from panoloc.errors import MapError
from panoloc.mapping.passes import add_places, driven_link, joins_earlier
from panoloc.mapping.spool import Shot
from panoloc.maps import Map, MapEditor
from panoloc.maps.editor import create
from panoloc.methods import MethodSpec
from panoloc.phrases import counted
from panoloc.progress import Progress, silent
from panoloc.view import View

log = logging.getLogger(__name__)

# Radians by which the edges of two cameras' views may differ.
_EXTENT_SLACK = 0.04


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
    `method` is needed only for one of your own.
    """
    if isinstance(maps, str | os.PathLike) or not maps:
        raise MapError("give a list of the maps to merge, then the new map's path")
    with contextlib.ExitStack() as stack:
        parts = [stack.enter_context(Map.open(part, method)) for part in maps]
        for part in parts:
            _check_fit(parts[0], part)
        header = parts[0].header
        survey = replace(
            header.survey,
            knows_forward=all(part.survey.knows_forward for part in parts),
            knows_handedness=all(part.survey.knows_handedness for part in parts),
        )
        camera = header.camera.masked(np.all([part.camera.mask for part in parts], axis=0))
        header = replace(header, camera=camera, survey=survey, passes=0)
        with create(Path(path), header, overwrite) as site:
            for part in parts:
                _add(site, part, progress)
            stack.close()  # Some systems can't replace a file that is open.
    log.info("%s: %s, from %s.", path, counted(len(site), "place"), f"{sum(map(len, parts)):,}")
    return Map.open(path, method)


def _add(site: MapEditor, part: Map, progress: Progress) -> None:
    first = len(site)
    places = add_places(site, functools.partial(_shot, site, part), len(part), progress)
    if first and not joins_earlier(site, places, first):
        _check_apart(site, part, first)
        log.warning(
            "%s shares no place with the maps before it, so no route joins them.", part.path
        )
    for number, links in enumerate(progress(part.all_links(), "Linking", len(part))):
        start = places[number]
        for link in (link for link in links if link.to > number and places[link.to] != start):
            if min(start, places[link.to]) >= first:
                site.link(start, link._replace(to=places[link.to]))
            elif moved := driven_link(site, start, places[link.to], unbroken=True):
                site.link(start, moved._replace(driven=link.driven))
        if start >= first and site.has_parallax and site.survey.has_poses:
            site.set_nearness(start, part.nearness(number))
    for name, visited in part.passes():
        site.add_pass(name, [places[number] for number in visited])


def _shot(site: Map, part: Map, number: int) -> Shot:
    view = View(part.view(number).image, site.camera.mask, site.camera.extent)
    return Shot(view, part.place(number))


def _check_fit(first: Map, other: Map) -> None:
    ours, theirs = first.method, other.method
    if ours.name != theirs.name:
        reason = f"its method is {theirs.name}, not {ours.name}; build both with the same one"
    elif ours.parameters != theirs.parameters:
        reason = f"its method is set to {theirs.parameters}, not {ours.parameters}; use the same"
    elif not theirs.stores_views:
        reason = f"{theirs.name} keeps no views to merge; use build --append with the images"
    elif not np.allclose(first.camera.extent, other.camera.extent, 0, _EXTENT_SLACK):
        reason = "its camera sees other angles; use build --append --camera with the images"
    elif first.survey.has_poses != other.survey.has_poses:
        reason = "only one of the maps has poses; build both with them, or both with --poses none"
    elif first.survey.origin != other.survey.origin:
        reason = "its GPS poses count from another origin; use build --append with the images"
    else:
        return
    raise MapError(f"{other.path}: {reason}")


def _check_apart(site: Map, part: Map, first: int) -> None:
    """Maps that share no view can't lie on the same ground, as two that both start at 0, 0 do."""
    cell = site.survey.spacing * site.survey.stride
    if not cell:
        return
    spots: tuple[set[tuple[float, float]], ...] = set(), set()
    for place in site.places():
        if place.pose:
            spots[place.number >= first].add((place.pose.x // cell, place.pose.y // cell))
    if len(spots[0] & spots[1]) >= 3:
        raise MapError(
            f"{part.path}: its poses lie on ground where the other map shows something else; "
            "give both poses in one frame of reference"
        )
