"""Whether maps without poses close their loops, and join nothing that lies apart.

    python benchmarks/loops.py [--buildings 10] [--seed 1000] [--changed]

A loop is a stretch where the tour touches or crosses its own line of over 3 m before; lanes side by
side are none. It is closed if the map has a way of under 2 m between the two visits. A link is
false if it is over 1.3 m long or goes through a wall. Two warehouses of similar aisles, which have
no loops, are added.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import cdist

import panoloc
from panoloc.simulation import CHANGED, Rig, building, warehouse

STEP = 0.1  # Metres between frames. Two lines that cross have frames nearer each other than this.


def judge(world, conditions):
    """How many loops closed, how many there are, and the same for false links and all links."""
    tour = world.tour(spacing=STEP)
    images = (frame.image for frame in Rig(world, None, conditions).frames(tour, rate=5))
    with (
        tempfile.TemporaryDirectory() as work,
        panoloc.build(images, Path(work, "site.map"), thin=True) as site,
    ):
        numbers = np.array([int(place.frame.rpartition("#")[2]) for place in site.places()])
        links = [
            (a, way.to) for a, ways in enumerate(site.all_links()) for way in ways if way.to > a
        ]
    line = np.array(tour)[:, :2]
    spots = line[numbers]
    apart = np.linalg.norm(spots[:, None] - spots, axis=2)
    false = sum(apart[a, b] > 1.3 or not world.sees(spots[a], spots[b]) for a, b in links)
    ends = tuple(np.transpose(links))
    ways = dijkstra(coo_matrix((apart[ends] + 1e-6, ends), apart.shape), directed=False)
    # By every frame, since a crossing may lie between two places.
    later, earlier = np.nonzero(np.tril(cdist(line, line) < STEP, -round(3 / STEP)))
    nearest = abs(np.arange(len(line))[:, None] - numbers).argmin(axis=1)
    returns = np.zeros(apart.shape, bool)
    returns[nearest[later], nearest[earlier]] = True
    back = np.flatnonzero(returns.any(axis=1))
    loops = [loop for loop in np.split(back, np.flatnonzero(np.diff(back) > 2) + 1) if len(loop)]
    return (
        sum((ways[loop][returns[loop]] < 2).any() for loop in loops),
        len(loops),
        false,
        len(links),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--buildings", type=int, default=10)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--changed", action="store_true", help="teach among people, tilted")
    options = parser.parse_args()
    worlds = [building(options.seed + n) for n in range(options.buildings)]
    worlds += [warehouse(options.seed + n) for n in range(2)]
    totals = np.sum(
        [judge(world, CHANGED if options.changed else None) for world in worlds], axis=0
    )
    print("loops closed: {} of {}; false links: {} of {}".format(*totals))


if __name__ == "__main__":
    main()
