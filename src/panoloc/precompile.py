"""Compiles every kernel ahead, by doing each kind of job on a few simulated frames."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from panoloc.appearance.sampling import Prior
from panoloc.appearance.sampling_search import rank_windows
from panoloc.frame import Frame
from panoloc.localization import Locator
from panoloc.mapping import build
from panoloc.methods import METHODS
from panoloc.navigation import Navigator
from panoloc.progress import Progress, silent
from panoloc.simulation import Optics, Rig, room

_FRAMES = 12
_DRIVE, _TOUR = 0.15, 1.2  # Metres between frames: near views, and views matched by their codes.


def compile_all(progress: Progress = silent) -> None:
    jobs = list(_jobs())
    photo = next(frames[0] for frames, options in jobs if options["camera"] == "forward")
    with tempfile.TemporaryDirectory() as folder:
        for frames, options in progress(jobs, "Compiling", len(jobs)):
            with build(frames, Path(folder, "site.map"), overwrite=True, **options) as site:
                Navigator(site).update(frames[0])
                if site.keeps_views:
                    Locator(site).locate(photo)
    rank_windows(Prior.fit(frame.image for frame in frames), 1, 2)


def _jobs() -> Iterator[tuple[list[Frame], dict[str, Any]]]:
    world = room()

    def frames(kind: str, spacing: float, count: int = _FRAMES) -> list[Frame]:
        return list(Rig(world, Optics(kind)).frames(world.tour(spacing)[:count]))

    drive = frames("panorama", _DRIVE)
    yield [replace(frame, pose=None) for frame in drive], {"camera": "panorama", "thin": True}
    yield frames("equirect", _TOUR, 4), {"camera": "equirect"}
    yield frames("forward", _DRIVE), {"camera": "forward"}
    for name, method in METHODS.items():
        if not method.needs:
            yield drive, {"camera": "panorama", "method": name}
    # A user's own method gives floats.
    yield drive, {"camera": "panorama", "method": lambda image: image.mean(axis=1)}
