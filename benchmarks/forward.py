"""The cost of a forward camera's queries and of photos in a 360 map, beside ORB and SIFT.

    python benchmarks/forward.py [--places 10000]

All images are simulated, at 640x480. A large map holds the real places, and others that are those
cut into strips, shuffled and flipped. The command's time is as in hand_held.py.
"""

import argparse
import logging
import tempfile
from pathlib import Path

import large_maps
import numpy as np
from hand_held import VIDEO, compare, show_size, sift
from timing import HEADING, orb

import panoloc
from panoloc.simulation import CHANGED, Optics, Rig, building

FORWARD, QUERIES = Optics("forward", (640, 480)), 24


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--places", type=int, default=10_000, help="in the large maps")
    places = parser.parse_args().places
    logging.disable(logging.WARNING)
    world, rng = building(7), np.random.default_rng(0)
    tour = world.tour(0.25)[:300]
    later = world.tour(0.25, offset=0.15)[:300:12][:QUERIES]
    rig = Rig(world, FORWARD, CHANGED, seed=1)
    frames = [rig.image(pose) for pose in later]
    photos = [rig.image(pose._replace(yaw=rng.uniform(-3, 3))) for pose in later]
    cases = (
        ("A forward query", FORWARD, frames, orb, 1, 1),
        ("A photo", VIDEO, photos, sift, 0.5, 3),
    )
    print(HEADING)
    with tempfile.TemporaryDirectory() as work:
        for name, optics, images, peer, most, most_if_large in cases:
            small, large = (Path(work, f"{optics.kind}-{size}.map") for size in ("small", "large"))
            with panoloc.build(Rig(world, optics).frames(tour), small, thin=True) as site:
                compare(f"{name}, {len(site)} places", site, images, peer, most)
                if optics is FORWARD:
                    show_size("A forward place", site, 8)
            large_maps.enlarge(small, large, places)
            with panoloc.Map.open(large) as site:
                compare(f"{name}, {len(site):,} places", site, images, peer, most_if_large)


if __name__ == "__main__":
    main()
