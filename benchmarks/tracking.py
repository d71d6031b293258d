"""How well the tracker does in the simulator's look-alike corridors.

    python benchmarks/tracking.py [--buildings 5] [--runs 10] [--seed 1000] [--poses]

Each building is taught by one thinned drive. Each run, under changed light and among people, starts
in one of the three look-alike corridors and drives at a tenth to three times the places' spacing a
frame, stands, turns on the spot, reverses, and is then carried to another of the three.
"""

import argparse
import math
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import panoloc
from panoloc.simulation import CHANGED, Rig, building

TWINS = ("west corridor", "middle corridor", "east corridor")
SPACING = 0.3


def drive(world, rng):
    """Poses, each with the name of its leg."""
    first, second = (world.rooms[name] for name in rng.permutation(TWINS)[:2])
    x = first.centre[0] + rng.uniform(-0.25, 0.25)
    y = first.centre[1]
    way = rng.choice((-1, 1))
    yaw = way * math.pi / 2
    for leg, frames in ("drive", 15), ("stand", 10), ("spin", 6), ("drive", 15), ("carried", 20):
        if leg == "carried":
            first = second
            x = second.centre[0] + rng.uniform(-0.25, 0.25)
            y = rng.uniform(second.y0, second.y1)
        speed = SPACING * rng.choice((0.1, 0.5, 1, 2, 3)) * (leg in ("drive", "carried"))
        way *= -1 if leg == "spin" else 1
        for _ in range(frames):
            way *= 1 if first.y0 < y + way * speed < first.y1 else -1
            y += way * speed
            yaw += math.pi / frames * (leg == "spin")
            yield leg, panoloc.Pose(x, y, yaw)


def run(site, spots, world, seed):
    rng = np.random.default_rng(seed)
    rig = Rig(world, None, CHANGED, seed=seed)
    tracker = panoloc.Tracker(site)
    start = rng.uniform(0, 500)
    rows = []
    for count, (leg, pose) in enumerate(drive(world, rng)):
        fix = tracker.update(rig.image(pose, start + count / 5))
        apart = np.hypot(*(spots - pose[:2]).T)
        nearest = int(apart.argmin())
        right = fix.place in (nearest, *(link.to for link in site.links(nearest)))
        rows.append((leg, fix.place, right))
    return rows


def frames_until(happened):
    return next((count + 1 for count, yes in enumerate(happened) if yes), math.inf)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--buildings", type=int, default=5)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--poses", action="store_true", help="give the maps poses")
    options = parser.parse_args()
    runs = []
    for seed in range(options.seed, options.seed + options.buildings):
        world = building(seed)
        tour = world.tour(spacing=0.1)
        frames = (
            replace(frame, name=str(n), pose=frame.pose if options.poses else None)
            for n, frame in enumerate(Rig(world).frames(tour))
        )
        with (
            tempfile.TemporaryDirectory() as work,
            panoloc.build(frames, Path(work, "site.map"), thin=True) as site,
        ):
            spots = np.array([tour[int(place.frame)][:2] for place in site.places()])
            runs += [run(site, spots, world, 100 * seed + n) for n in range(options.runs)]

    first = [frames_until(place is not None for _, place, _ in rows) for rows in runs]
    after = [row for rows, n in zip(runs, first, strict=True) for row in rows[min(n, 99) - 1 :]]
    answers = [right for _, place, right in after if place is not None]
    stood = [{p for leg, p, _ in rows if leg == "stand"} - {None} for rows in runs]
    carried = [[row[1:] for row in rows if row[0] == "carried"] for rows in runs]
    dropped = [frames_until(place is None or right for place, right in rows) for rows in carried]
    found = [frames_until(right for _, right in rows) for rows in carried]
    print(f"runs: {len(runs)}; median frames to the first fix: {np.median(first):g}")
    print(f"answered after the first fix: {len(answers) / len(after):.1%}")
    print(f"answers within a place of the truth: {np.mean(answers):.1%}")
    print(f"runs in which a standing robot's place changed: {sum(len(s) > 1 for s in stood)}")
    print(f"median frames to drop the old place: {np.median(dropped):g}")
    print(f"median frames to find the new place: {np.median(found):g}")


if __name__ == "__main__":
    main()
