"""What the benchmarks share: their frames, and how they time things."""

import os
import subprocess
import sys
import time

import cv2
import numpy as np

import panoloc
from panoloc.simulation import Optics, Rect, Rig, room
from panoloc.threads import one_thread

HEADING = "| Work | Measured | Ratio | Target | |\n|---|---|---|---|---|"
ORB = cv2.ORB_create(1000)


def show(work, measured, ratio, most=None, least=None):
    met = ratio <= most if most is not None else ratio >= least
    target = f"at most {most}" if most is not None else f"at least {least}"
    print(
        f"| {work} | {measured} | {ratio:.2f} | {target} | {'met' if met else 'MISSED'} |",
        flush=True,
    )


def side_by_side(works, images, laps=3):
    """Each work's times. They take turns a lap at a time, so that drift reaches all alike."""
    times = {name: [] for name in works}
    for _ in range(laps + 1):
        for name, work in works.items():
            times[name].append(milliseconds(work, images))
    return {name: np.concatenate(laps[1:]) for name, laps in times.items()}


@one_thread
def orb(image):
    """On one thread, as panoloc's queries are."""
    return ORB.detectAndCompute(image, None)


def frames_of(folder):
    """Decoded grey frames with poses: a folder's, or simulated ones of 1800x192."""
    if folder:
        return list(panoloc.read(folder, poses="auto", grey=True))
    world = room()
    return list(Rig(world, Optics(size=(1800, 192))).frames(world.grid(0.22, Rect(0, 0, 3.4, 2.4))))


def milliseconds(work, items):
    """The time that each item took."""
    times = []
    for item in items:
        start = time.perf_counter()
        work(item)
        times.append(1000 * (time.perf_counter() - start))
    return np.array(times)


def run(*arguments, cores=1, python=False):
    """Run the command, or Python, on so many cores: its seconds, peak megabytes and output."""
    program = [sys.executable, *([] if python else ["-m", "panoloc"]), *map(str, arguments)]
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    # The system would report the parent's peak for a plain child, so a small launcher is used.
    launcher = (
        "import os, resource, subprocess, sys, time\n"
        f"os.sched_setaffinity(0, {allowed})\n"
        "start = time.perf_counter()\n"
        "subprocess.run(sys.argv[1:], check=True)\n"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    done = subprocess.run(
        [sys.executable, "-c", launcher, *program], capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    *output, figures = done.stdout.splitlines()
    seconds, kibibytes = map(float, figures.split())
    return seconds, kibibytes * 1024 / 1e6, output


def quickest(*arguments, times=3, **options):
    return min(run(*arguments, **options) for _ in range(times))
