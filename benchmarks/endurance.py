"""Whether memory stays flat while a robot is tracked for a long time.

    python benchmarks/endurance.py [--frames 1000000]

A simulated drive is played forwards and backwards, with odometry, and each frame at a new heading.
A million frames take about 45 minutes. Linux only.
"""

import argparse
import itertools
import math
import resource
import tempfile
import time
from pathlib import Path

import numpy as np

import panoloc
from panoloc.simulation import CHANGED, Rig, building


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def endless(frames):
    rng = np.random.default_rng(0)
    for count, frame in enumerate(itertools.cycle(frames + frames[::-1])):
        columns = frame.image.shape[1]
        shift = int(rng.integers(columns))
        odometry = frame.pose.compose(panoloc.Pose(0, 0, shift * math.tau / columns))
        image = np.roll(frame.image, shift, axis=1)
        yield panoloc.Frame(image, time=count / 10, odometry=odometry)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--frames", type=int, default=1_000_000)
    total, world = parser.parse_args().frames, building(1)
    frames = list(Rig(world, None, CHANGED).frames(world.tour(0.2)))
    with (
        tempfile.TemporaryDirectory() as work,
        panoloc.build(Rig(world).frames(world.tour(0.4)), Path(work, "site.map")) as site,
    ):
        fixes = panoloc.Tracker(site).run(endless(frames))
        step = total // 10
        print("| Frames | Answered | A frame | Resident |\n|---|---|---|---|")
        for done in range(step, total + 1, step):
            start = time.perf_counter()
            answered = sum(fix.place is not None for _, fix in itertools.islice(fixes, step))
            each = 1000 * (time.perf_counter() - start) / step
            cells = f"{done:,} | {answered / step:.1%} | {each:.1f} ms"
            print(f"| {cells} | {resident_megabytes():.1f} MB |", flush=True)


if __name__ == "__main__":
    main()
