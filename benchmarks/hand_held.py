"""The cost of leaning cameras and photo tours, as ratios to peers timed in the same run.

    python benchmarks/hand_held.py [FOLDER] [--photos 100] [--places 10000]

FOLDER holds a tour of equirectangular photos, perhaps with a poses.csv. Every fourth is a query
and the rest are mapped; leaning queries are those photos turned, and strangers are simulated.
`build` is timed on its first --photos and on ten times as many, as far as it has them. Without a
FOLDER, all is simulated. The command's time is for each further image on one core, without
start-up, and its peer then includes decoding.
"""

import argparse
import itertools
import logging
import math
import tempfile
from dataclasses import replace
from pathlib import Path

import cv2
import large_maps
import numpy as np
from timing import HEADING, milliseconds, orb, quickest, run, show, side_by_side

import panoloc
from panoloc.simulation import Optics, Rig, building, room, save, warehouse
from panoloc.threads import one_thread
from panoloc.view import Extent, View

VIDEO, PHOTO = Optics("equirect", (1024, 512)), Optics("equirect", (2048, 1024))
LEAN, APART, QUERIES = math.radians(25), 1.5, 24
SIFT = cv2.SIFT_create()


@one_thread
def sift(image):
    return SIFT.detectAndCompute(image, None)


def leaning(image, towards):
    """An equirectangular image, as a camera that leaned would have taken it."""
    view = View(image, np.ones(image.shape, bool), Extent(math.pi / 2, -math.pi / 2))
    lean = panoloc.Pose3D(pitch=LEAN * math.cos(towards), roll=LEAN * math.sin(towards))
    return view.resampled(view.raster, lean.rotation).image


def strangers(like):
    world = warehouse()
    rig = Rig(world, Optics("equirect", like.shape[::-1]))
    return [rig.image(pose) for pose in world.tour(0.3)[:QUERIES]]


def shots(world):
    """Poses along the tour, none within `APART` of another."""
    kept = []
    for pose in world.tour(0.1):
        if all(pose.distance_to(other) >= APART for other in kept):
            kept.append(pose)
    return kept


def simulated_photos():
    """Through one building after another."""
    for seed in itertools.count():
        world = building(seed)
        for frame in Rig(world, PHOTO).frames(shots(world)):
            pose = frame.pose._replace(x=frame.pose.x + 50 * seed)
            yield replace(frame, name=f"{seed}-{frame.name}", pose=pose)


def command_ms(path, images, *options):
    """Milliseconds for each image by the command, and of that, for decoding it."""
    with tempfile.TemporaryDirectory() as work:
        files = [Path(work, f"{n}.jpg") for n in range(10 * len(images))]
        for file, image in zip(files, itertools.cycle(images)):
            cv2.imwrite(str(file), image)
        decoding = milliseconds(lambda file: cv2.imread(str(file), cv2.IMREAD_GRAYSCALE), files)
        one, every = (quickest("locate", path, s, *options, times=2)[0] for s in (files[0], work))
    return 1000 * (every - one) / (len(files) - 1), np.median(decoding)


def compare(name, site, images, peer, most):
    locate = panoloc.Locator(site).locate
    label = peer.__name__.upper()
    times = side_by_side({"ours": locate, "peer": peer}, images, laps=2)
    ours, theirs = np.median(times["ours"]), np.median(times["peer"])
    fixes = sum(locate(image).place is not None for image in images)
    measured = f"{ours:.1f} ms; {fixes} fixes in {len(images)}"
    show(f"{name}, to {label} ({theirs:.1f} ms)", measured, ours / theirs, most)
    each, decoding = command_ms(site.path, images)
    show(
        "The same by the command", f"{each:.1f} ms", each / (most * theirs + decoding) * most, most
    )


def show_size(name, site, most):
    """What each place adds, apart from the arrays that a map holds once."""
    once = [*site.method.learned.values(), site.header.decoy_keys, site.header.decoy_details]
    each = (site.file_size - sum(array.nbytes for array in once)) / len(site) / 1000
    show(f"{name}, to {most} kB", f"{each:.1f} kB", each / most, 1)


def dense_map(work, frames, queries, places):
    """`frames` are thinned as a video's are, so that the map keeps no detail."""
    with panoloc.build(frames, work / "dense.map", thin=True, camera="equirect") as small:
        show_size("A place of a whole sphere", small, 12)
    large_maps.enlarge(small.path, work / "large.map", places)
    lost = strangers(queries[0])
    with panoloc.Map.open(work / "large.map") as site:
        tilted = [leaning(image, n) for n, image in enumerate(queries)]
        compare(f"A leaning query, {len(site):,} places", site, tilted, orb, 1)
        compare("A query from nowhere", site, lost, orb, 1)
        compare("One that leans too", site, [leaning(i, n) for n, i in enumerate(lost)], orb, 1)
        each = milliseconds(panoloc.Tracker(site).update, lost * 3)[len(lost) :].mean()
        by_command = command_ms(site.path, lost, "--track")[0]
    for name, ms in ("A lost tracker, to 30 frames a second", each), ("By the command", by_command):
        show(name, f"{1000 / ms:.0f} a second", 1000 / ms / 30, least=1)


def photo_tour(work, frames, queries):
    with panoloc.build(frames, work / "tour.map", camera="equirect") as site:
        show_size("A place of a photo tour", site, 60)
        compare(f"A tour's query, {len(site)} places", site, queries, sift, 0.1)
        compare("A stranger there", site, strangers(queries[0]), sift, 0.1)


def building_tours(work, photos, count):
    """`photos` gives the frames afresh at each call."""
    figures = []
    for name, most in ("few", count), ("many", 10 * count):
        save(itertools.islice(photos(), most), work / name)
        seconds, peak, _ = run("build", work / name, "-o", work / f"{name}.map", cores=2)
        with panoloc.Map.open(work / f"{name}.map") as site:
            figures.append(np.array([seconds, peak]) / len(site))
            print(f"| `build`, {len(site):,} photos | {seconds:.1f} s, {peak:.0f} MB | | | |")
    for name, growth in zip(("time", "memory"), figures[1] / figures[0], strict=True):
        show(f"Its {name} a photo, many to few", "", growth, 1.2)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--photos", type=int, default=100)
    parser.add_argument("--places", type=int, default=10_000, help="in the dense map")
    options = parser.parse_args()
    logging.disable(logging.WARNING)

    def photos():
        if options.folder:
            return iter(panoloc.read(options.folder, poses="auto", grey=True))
        return simulated_photos()

    tour = list(itertools.islice(photos(), options.photos))
    asked = [frame.image for frame in tour[1::4][:QUERIES]]
    mapped = [frame for n, frame in enumerate(tour) if n % 4 != 1]
    # No hand-held video comes with a tour, so there the mapped photos themselves lean.
    dense = mapped
    beside = [frame.image for frame in mapped[:QUERIES]]
    if not options.folder:
        world = room()
        rig = Rig(world, VIDEO)
        dense = rig.frames(world.tour(0.25))
        beside = [rig.image(pose) for pose in world.tour(0.6, offset=0.15, start=0.1)[:QUERIES]]
    print(HEADING)
    with tempfile.TemporaryDirectory() as work:
        dense_map(Path(work), dense, beside, options.places)
        photo_tour(Path(work), mapped, asked)
        building_tours(Path(work), photos, options.photos)


if __name__ == "__main__":
    main()
