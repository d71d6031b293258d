"""The demo's story, told with the public API."""

import logging
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from panoloc.evaluation.trials import drive
from panoloc.frame import Frame
from panoloc.geometry import Pose, Pose3D
from panoloc.localization import Tracker
from panoloc.mapping import build
from panoloc.maps import Map
from panoloc.maps.summary import Summary
from panoloc.navigation import Navigator, route
from panoloc.progress import Progress, silent
from panoloc.report.demo import CONTENTS, MAP_PAGE, write_demo
from panoloc.report.demo_story import Moment, Story
from panoloc.report.files import check_output
from panoloc.report.map_page import write_map_report
from panoloc.simulation import CHANGED, Rig, Robot, World, building

log = logging.getLogger(__name__)

GOAL = "kitchen"
# Metres between the frames of the teaching drive, of the posed map, and of the queries.
_TAUGHT, _POSED, _QUERIES = 0.125, 0.4, 0.7
_MOST_SECONDS = 240


def run_demo(
    folder: str | os.PathLike[str],
    *,
    seed: int = 0,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Story:
    """Map a simulated building, locate in it, drive to its kitchen, and report in `folder`."""
    folder = Path(folder)
    check_output(folder, overwrite=overwrite, holding=CONTENTS)
    folder.mkdir(parents=True, exist_ok=True)
    world = building(seed)

    log.info("1/4 Mapping a simulated building with poses, and locating in it on another day.")
    located = _locate(world, folder / "posed.map", seed, progress)

    log.info("2/4 Teaching it by one drive, with no poses.")
    tour = world.tour(_TAUGHT)
    frames = _without_poses(Rig(world, seed=seed).frames(tour))
    with build(frames, folder / "taught.map", thin=True, overwrite=True, progress=progress) as site:
        places = [tour[int(Path(place.frame).stem)] for place in site.places()]

        log.info("3/4 Driving to the %s, from the images alone.", GOAL)
        robot = Robot(world, _far_from(world, GOAL), seed=seed)
        moments, instructions = _navigate(site, robot, Rig(world, None, CHANGED, seed=seed + 2))
        loops = sum(not link.driven for links in site.all_links() for link in links) // 2
        write_map_report(Summary.of(site), folder / MAP_PAGE, overwrite=True)

    log.info("4/4 Drawing.")
    story = Story(world, located, places, loops, GOAL, instructions, moments, robot)
    write_demo(story, folder)
    return story


def _locate(
    world: World, path: Path, seed: int, progress: Progress
) -> list[tuple[Pose, Pose | None]]:
    """The true and the found pose of each frame of a drive beside the mapped one."""
    mapped = Rig(world, seed=seed).frames(world.tour(_POSED))
    later = world.tour(_QUERIES, offset=-0.2, start=0.2)
    rig = Rig(world, None, CHANGED, seed=seed + 1)
    with build(mapped, path, overwrite=True, progress=progress) as site:
        tracker = Tracker(site)
        return [(pose, tracker.update(rig.image(pose, n)).pose) for n, pose in enumerate(later)]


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
