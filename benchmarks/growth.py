"""Commands that are easily forgotten, at a usual size and at ten times it.

    python benchmarks/growth.py [--keep DIR]

Times are of the whole command on two cores, start-up included. Sources are in sources.py.
The images take about ten minutes to simulate; --keep reuses them.
"""

import argparse
import logging
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import large_maps
from timing import run

import panoloc
from panoloc.simulation import Optics, Rig, building, save

USUAL, LARGE_MAP = 200, 10_000
CAMERAS = ("equirect", "mirror", "dual-fisheye", "forward")


def tour(count, first_seed, kind="panorama"):
    """`count` frames with poses, through as many buildings as it takes."""
    for seed in range(first_seed, first_seed + count // USUAL):
        world = building(seed)
        for frame in Rig(world, Optics(kind)).frames(world.tour(0.4)[:USUAL]):
            pose = frame.pose._replace(x=frame.pose.x + 50 * seed)
            yield replace(frame, name=f"{seed}-{frame.name}", pose=pose)


def prepare(data, scale):
    """Folders of images, and maps."""
    if (data / "large.map").exists():
        return
    shutil.rmtree(data, ignore_errors=True)
    save(tour(USUAL, 99), data / "more")
    for name, seed in ("a", 0), ("b", 50):
        save(tour(scale * USUAL, seed), data / name)
        panoloc.build(data / name, data / f"{name}.map").close()
    for kind in CAMERAS:
        save(tour(scale * USUAL, 0, kind), data / kind)
    with panoloc.build(tour(USUAL, 0), data / "seed.map") as seed:
        large_maps.enlarge(seed.path, data / "large.map", scale * LARGE_MAP)


def commands(data, work, scale):
    work.mkdir()
    images = data / "a"
    large = shutil.copy(data / "large.map", work)
    maps, images_of = (data / "a.map", data / "b.map"), f"{USUAL} images"
    return {
        f"`evaluate`, six methods, {images_of} and queries": ("evaluate", images, images),
        "`evaluate --report`, `edges` alone": (
            *("evaluate", images, images, "--method", "edges"),
            *("--report", work / "evaluate.html"),
        ),
        f"`attention`, {images_of}": ("attention", images),
        "`attention --report`": ("attention", images, "--report", work / "attention.html"),
        f"`merge`, two maps of {USUAL}": ("merge", *maps, "-o", work / "merged.map"),
        f"`info`, {LARGE_MAP:,} places": ("info", large),
        "`info --check`": ("info", large, "--check"),
        "`info --report`": ("info", large, "--report", work / "info.html"),
        "`label`": ("label", large, scale * LARGE_MAP - 1, "end"),
        "`route` to that label, through every place": ("route", large, 0, "end"),
        f"`build --append`, always {images_of}": ("build", data / "more", "-o", large, "--append"),
    } | {
        f"`build`, {USUAL} {kind} images": ("build", data / kind, "-o", work / f"{kind}.map")
        for kind in CAMERAS
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--keep", type=Path)
    keep = parser.parse_args().keep
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as work:
        sizes = []
        for scale in 1, 10:
            data = Path(keep or work, f"data-{scale}")
            prepare(data, scale)
            sizes.append(commands(data, Path(work, str(scale)), scale))
        print("| Command, at its usual size | Usual | Ten times | Ratio |\n|---|---|---|---|")
        for name in sizes[0]:
            usual, large = (run(*size[name], cores=2)[:2] for size in sizes)
            cells = " | ".join(
                f"{seconds:.1f} s, {peak:.0f} MB" for seconds, peak in (usual, large)
            )
            print(f"| {name} | {cells} | {large[0] / usual[0]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
