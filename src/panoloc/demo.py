"""The demo's story, told with the public API."""

import cmath
import itertools
import logging
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from panoloc.evaluation.trials import drive
from panoloc.frame import Frame
from panoloc.geometry import Pose, Pose3D
from panoloc.localization import Tracker
from panoloc.mapping import align, build
from panoloc.maps import Map
from panoloc.maps.summary import Summary
from panoloc.navigation import Navigator, route
from panoloc.progress import Progress, silent
from panoloc.report.demo import CONTENTS, MAP_PAGE, write_demo
from panoloc.report.demo_story import MeasuredPlan, Moment, Story
from panoloc.report.files import check_output
from panoloc.report.map_page import write_map_report
from panoloc.report.queries import Queries
from panoloc.report.walls import wall_points
from panoloc.simulation import CHANGED, Rig, Robot, World, building

log = logging.getLogger(__name__)

GOAL = "kitchen"
# Metres between the frames of the teaching drive, and of the queries.
_TAUGHT, _QUERIES = 0.125, 0.7
_MOST_SECONDS = 240


def run_demo(
    folder: str | os.PathLike[str],
    *,
    seed: int = 0,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Story:
    """Map and measure a simulated building, locate in it, drive there, and report in `folder`."""
    folder = Path(folder)
    check_output(folder, overwrite=overwrite, holding=CONTENTS)
    folder.mkdir(parents=True, exist_ok=True)
    world = building(seed)

    log.info("1/4 Mapping a simulated building from one drive, with no poses.")
    tour, path = world.tour(_TAUGHT), folder / "taught.map"
    frames = _without_poses(Rig(world, seed=seed).frames(tour))
    with build(frames, path, thin=True, overwrite=True, progress=progress) as site:
        places = [tour[int(Path(place.frame).stem)] for place in site.places()]
        largest = np.flatnonzero(site.shape_parts() == 0).tolist()

    log.info("2/4 Giving it one length, and locating in it on another day.")
    ends = max(itertools.combinations(largest, 2), key=lambda two: _apart(places, *two))
    with align(path, distance=(*ends, _apart(places, *ends))) as site:
        origin = _origin_of(site, places)
        plan = _measured_plan(site, origin, ends)
        located, queries = _locate(site, world, origin, seed)

        log.info("3/4 Driving to the %s, from the images alone.", GOAL)
        robot = Robot(world, _far_from(world, GOAL), seed=seed)
        moments, instructions = _navigate(site, robot, Rig(world, None, CHANGED, seed=seed + 2))
        loops = sum(not link.driven for links in site.all_links() for link in links) // 2
        write_map_report(Summary.of(site), folder / MAP_PAGE, overwrite=True, queries=queries)

    log.info("4/4 Drawing.")
    story = Story(world, located, places, loops, GOAL, instructions, moments, robot, plan)
    write_demo(story, folder)
    return story


def _apart(places: list[Pose], one: int, other: int) -> float:
    return places[one].distance_to(places[other])


def _origin_of(site: Map, places: list[Pose]) -> Pose:
    """Where the map's frame lies in the world: the best shift and turn, with no scaling."""
    poses = site.place_table().poses
    posed = np.isfinite(poses[:, 0])
    found, true = (spots[posed, :2] @ (1, 1j) for spots in (poses, np.array(places)))
    yaw = cmath.phase(np.vdot(found - found.mean(), true - true.mean()))
    shift = complex(true.mean() - found.mean() * cmath.rect(1, yaw))
    return Pose(shift.real, shift.imag, yaw)


def _measured_plan(site: Map, origin: Pose, ends: tuple[int, int]) -> MeasuredPlan:
    places = {place.number: place.pose for place in site.places() if place.pose}
    owners, offsets = wall_points(site, list(places))
    walls = site.place_table().poses[owners, :2] + offsets
    return MeasuredPlan(
        {number: origin.compose(pose) for number, pose in places.items()},
        [origin.compose(Pose(x, y)) for x, y in walls.tolist()],
        ends,
    )


def _locate(
    site: Map, world: World, origin: Pose, seed: int
) -> tuple[list[tuple[Pose, Pose | None]], Queries]:
    """The true and the found pose of each frame of a drive beside the mapped one."""
    later = world.tour(_QUERIES, offset=-0.2, start=0.2)
    frames = _without_poses(Rig(world, None, CHANGED, seed=seed + 1).frames(later))
    tracker = Tracker(site)
    located = []
    queries = Queries(is_drive=True)
    for truth, frame in zip(later, frames, strict=True):
        fix, seen = tracker.track(tracker.read(frame), frame)
        located.append((truth, fix.pose and origin.compose(fix.pose)))
        queries.add(frame, fix, seen)
    return located, queries


def _navigate(site: Map, robot: Robot, rig: Rig) -> tuple[list[Moment], list[str]]:
    moments, start = [], None
    for image, step in drive(Navigator(site, GOAL), robot, rig, _MOST_SECONDS):
        start = step.fix.place if start is None else start
        recalled = None if step.fix.place is None else site.view(step.fix.place)
        if recalled and step.fix.relative_yaw is not None:
            recalled = recalled.resampled(
                recalled.raster, Pose3D(yaw=-step.fix.relative_yaw).rotation
            )
        moments.append(Moment(robot.pose, step, site.camera.view(image), recalled))
    said = [] if start is None else route(site, start, GOAL).instructions
    return moments, [instruction.text for instruction in said]


def _without_poses(frames: Iterator[Frame]) -> Iterator[Frame]:
    """The rooms' names stay, as if given with `panoloc label`."""
    return (replace(frame, pose=None) for frame in frames)


def _far_from(world: World, room: str) -> Pose:
    """Beside the tour in the furthest room, facing any old way."""
    goal = Pose(*world.rooms[room].centre)
    return max(world.tour(offset=0.25), key=goal.distance_to)._replace(yaw=1.0)
