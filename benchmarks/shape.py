"""The cost and the accuracy of building a map with no poses.

    python benchmarks/shape.py [--keyframes 2000] [--step 0.1] [--large] [--keep DIR]

The video tours one simulated building after another, with a cut between them. Their corridors are
alike, so a cut may pass for a step. The shape is judged building by building, and part by part,
after the turn, scale and shift that fit best.
--large adds ten times as many keyframes; --keep reuses the videos. `build` is the command on one
core, start-up included.
"""

import argparse
import itertools
import logging
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from timing import HEADING, milliseconds, orb, run, show

import panoloc
from panoloc.simulation import Optics, Rig, building

OPTICS = Optics("equirect", (1024, 512))
FPS = 10
SPACING = 0.35  # Metres between keyframes, in these buildings.
JUMP = 20  # Metres from one building to the next, at least.
SAVES = 10


def record(path, count, step):
    """Write a video, and beside it each frame's true position as x + iy."""
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), FPS, OPTICS.pixels, False)
    truth = []
    for seed in itertools.count():
        world = building(seed)
        rig = Rig(world, OPTICS)
        for pose in world.tour(step)[: count - len(truth)]:
            video.write(rig.image(pose))
            truth.append(complex(pose.x + 50 * seed, pose.y))
        if len(truth) == count:
            break
    video.release()
    np.save(path.with_suffix(".npy"), truth)


def peer_ms(path):
    """Decoding plus ORB extraction, a frame."""
    capture = cv2.VideoCapture(str(path))
    count = min(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 300)
    return milliseconds(lambda _: orb(capture.read()[1]), range(count)).mean()


def shape_errors(site, truth):
    """For each building's connected parts of three places or more, each place's error in metres."""
    ours = site.place_table().cameras[:, :2] @ [1, 1j]
    true = truth[[int(place.frame.rpartition("#")[2]) for place in site.places()]]
    buildings = np.append(0, (abs(np.diff(true)) > JUMP).cumsum())
    parts = site.shape_parts() * (buildings.max() + 1) + buildings
    for part in np.flatnonzero(np.bincount(parts) >= 3):
        a, b = (each[parts == part] - each[parts == part].mean() for each in (ours, true))
        yield abs(a * np.vdot(a, b) / np.vdot(a, a) - b)


def build(video, path):
    """Returns the seconds a frame."""
    truth = np.load(video.with_suffix(".npy"))
    peer = peer_ms(video)
    seconds, peak, _ = run("build", video, "-o", path, "--poses", "none", "--overwrite")
    with panoloc.Map.open(path) as site:
        count = len(site)
        errors = list(shape_errors(site, truth))
    each = 1000 * seconds / len(truth)
    name = f"`build`, {count:,} keyframes: a frame, to decoding plus ORB ({peer:.1f} ms)"
    show(name, f"{each:.1f} ms; {seconds:.0f} s in all", each / peer, 2)
    show("Its peak memory, to 1 GB", f"{peak:.0f} MB", peak / 1000, 1)
    rms = [np.sqrt(np.mean(part**2)) for part in errors]
    parts = f"{len(errors)} parts, for {1 + (abs(np.diff(truth)) > JUMP).sum()} buildings"
    print(
        f"| Its shape, rms: {parts} | median {np.median(rms):.2f} m, worst {max(rms):.2f} m | | | |"
    )
    return each


def saving(video, path):
    """A robot that saves after each tenth of the drive. The first save also sets the map up."""
    frames, seconds = panoloc.read(video, grey=True), []
    with panoloc.Mapper(path, camera="equirect") as mapper:
        for count, frame in enumerate(frames, 1):
            mapper.add(frame)
            if count % (frames.count // SAVES) == 0:
                start = time.perf_counter()
                mapper.save()
                seconds.append(time.perf_counter() - start)
    early = np.mean(seconds[1:4])
    late = np.mean(seconds[-3:])
    show("`Mapper.save`, late to early", f"{late:.2f} s and {early:.2f} s", late / early, 1.5)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--keyframes", type=int, default=2000, help="roughly")
    parser.add_argument("--step", type=float, default=0.1, help="metres a frame")
    parser.add_argument("--large", action="store_true")
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    print(HEADING)
    with tempfile.TemporaryDirectory() as work:
        folder, costs = Path(options.keep or work), []
        folder.mkdir(parents=True, exist_ok=True)
        for keyframes in (options.keyframes, 10 * options.keyframes)[: 1 + options.large]:
            video = folder / f"{keyframes}-{options.step}.mp4"
            if not video.with_suffix(".npy").exists():
                record(video, round(keyframes * SPACING / options.step), options.step)
            costs.append(build(video, Path(work, "site.map")))
            if keyframes == options.keyframes:
                saving(video, Path(work, "drive.map"))
    if options.large:
        show("A frame, at ten times the keyframes", f"{costs[1]:.1f} ms", costs[1] / costs[0], 1.2)


if __name__ == "__main__":
    main()
