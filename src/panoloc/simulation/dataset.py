"""Frames to a folder of images with a `poses.csv`."""

import csv
import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np
lazy from PIL import Image

from panoloc.errors import SourceError
from panoloc.frame import Frame
from panoloc.geometry import Pose
from panoloc.progress import Progress, silent
from panoloc.simulation.optics import Optics
from panoloc.simulation.rig import CHANGED, Conditions, Rig
from panoloc.simulation.world import World


def write_dataset(
    folder: str | Path,
    world: World,
    optics: Optics,
    *,
    spacing: float = 0.5,
    grid: bool = False,
    seed: int = 0,
    colour: bool = False,
    progress: Progress = silent,
) -> dict[Path, int]:
    """Write the passes `map`, `same-day` and `other-day`; return each one's number of images.

    The queries lie between and beside the map's poses, on a tour or, with `grid`, at any heading.
    """
    mapped = world.grid(spacing) if grid else world.tour(spacing)
    if not mapped:
        raise SourceError(f"no spot of a {spacing:g} m grid is free; use a smaller spacing")
    folder = _new_folder(folder)
    written = {}
    days = {"map": Conditions(), "same-day": Conditions(), "other-day": CHANGED}
    for number, (name, day) in enumerate(days.items()):
        random = np.random.default_rng([seed, number])
        if name == "map":
            poses = mapped
        elif grid:
            reach = (spacing / 2, spacing / 2, math.pi)
            poses = [p.compose(Pose(*random.uniform(-1, 1, 3) * reach)) for p in mapped]
            poses = [
                p for p in poses if world.clearance(p.x, p.y) > 0.2 and world.room_at(p.x, p.y)
            ]
        else:
            offset = 0.1 if name == "same-day" else -0.2
            poses = world.tour(spacing * 0.9, offset=offset, weave=0.05, start=spacing / 3)
        rig = Rig(world, optics, day, seed=int(random.integers(2**31)), colour=colour)
        save(progress(rig.frames(poses), f"Rendering {name}", len(poses)), folder / name)
        written[folder / name] = len(poses)
    return written


def save(frames: Iterable[Frame], folder: str | Path) -> None:
    """Write each frame under its name, into a folder that is new or empty.

    `poses.csv` has columns for height and lean only if some frame has either.
    """
    folder = _new_folder(folder)
    titles, rows = ["filename", "x", "y", "yaw_deg", "label"], []
    is_planar = True
    for frame in frames:
        Image.fromarray(frame.image).save(folder / frame.name, compress_level=1)
        if (pose := frame.pose3d) is not None:
            values = (*pose[:3], *map(math.degrees, pose[3:]))
            x, y, z, yaw, pitch, roll = (f"{value:.4f}" for value in values)
            rows.append([frame.name, x, y, yaw, frame.label, z, pitch, roll])
            is_planar = is_planar and not any(frame.off_plane)
    if not is_planar:
        titles += ["z", "pitch_deg", "roll_deg"]
    with (folder / "poses.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerows(row[: len(titles)] for row in (titles, *rows))


def _new_folder(path: str | Path) -> Path:
    folder = Path(path)
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise SourceError(f"{folder}: is not an empty folder; name a new one.")
    folder.mkdir(parents=True, exist_ok=True)
    return folder
