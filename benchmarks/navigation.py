"""Homing's error on the simulator, and the cost of homing and navigating, on one thread.

    python benchmarks/navigation.py [FOLDER]

With a folder of all-round images, homing and ORB are timed on those instead.
"""

import math
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from timing import orb

import panoloc
from panoloc.geometry import Pose, wrap
from panoloc.simulation import CHANGED, Conditions, Rig, building

SEEDS, PAIRS = (1000, 1001, 1002), 100


def homing_errors(seed: int, day: Conditions) -> list[float]:
    """Degrees, for goals along a tour and views 0.1 to 1 m away with a free line between."""
    world = building(seed)
    random = np.random.default_rng(seed)
    tour = world.tour()
    taught = Rig(world)
    later = Rig(world, None, day, seed=seed)
    errors: list[float] = []
    while len(errors) < PAIRS:
        goal = tour[random.integers(len(tour))]
        far = random.uniform(0.1, 1)
        direction, yaw = random.uniform(-math.pi, math.pi, 2)
        step = np.array([math.cos(direction), math.sin(direction)]) * far
        line = [goal.compose(Pose(*step * share, yaw)) for share in (0.25, 0.5, 0.75, 1)]
        if min(world.clearance(pose.x, pose.y) for pose in line) > 0.2:
            images = taught.image(goal), later.image(line[-1], len(errors))
            bearing = panoloc.home(*images, "panorama", min_confidence=0).bearing
            assert bearing is not None
            errors.append(math.degrees(abs(wrap(bearing - line[-1].bearing_to(goal)))))
    return errors


def milliseconds(work: Callable[[Any], object], images: Sequence[Any]) -> float:
    work(images[0])
    start = time.process_time()
    for image in images:
        work(image)
    return 1000 * (time.process_time() - start) / len(images)


def main() -> None:
    for name, day in ("same day", Conditions()), ("another day", CHANGED):
        errors = [error for seed in SEEDS for error in homing_errors(seed, day)]
        print(f"homing, {name}: mean {np.mean(errors):.2f}, median {np.median(errors):.2f} degrees")

    world = building(SEEDS[0])
    later = Rig(world, None, CHANGED)
    drive = [later.image(pose) for pose in world.tour(0.08, offset=0.05)[:400]]
    images = [f.image for f in panoloc.read(sys.argv[1], grey=True)] if sys.argv[1:] else drive
    camera = panoloc.Homing(images[0]).camera
    jobs = {
        "ORB extraction": (orb, images),
        "home, both images": (lambda image: panoloc.home(images[0], image, camera), images),
        "Homing.update": (panoloc.Homing(images[0]).update, images),
    }
    taught = (frame.image for frame in Rig(world).frames(world.tour(0.1)[:400]))
    with (
        tempfile.TemporaryDirectory() as folder,
        panoloc.build(taught, Path(folder, "site.map"), thin=True) as site,
    ):
        jobs["Locator.locate"] = panoloc.Locator(site).locate, drive
        jobs["Navigator.update"] = panoloc.Navigator(site, follow=0).update, drive
        for name, job in jobs.items():
            print(f"{name}: {milliseconds(*job):.2f} ms")


if __name__ == "__main__":
    main()
