import shutil
from types import SimpleNamespace

import pytest

import panoloc
from panoloc.mapping import merge
from panoloc.simulation import Rig, room, save


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    """Two overlapping folders of images, and a map of each."""
    folder, world = tmp_path_factory.mktemp("made"), room()
    frames = list(Rig(world).frames(world.tour(0.4)[:16]))
    for name, part in ("east", frames[:10]), ("west", frames[6:]):
        save(part, folder / name)
        panoloc.build(folder / name, folder / f"{name}.map").close()
    merge([folder / "east.map", folder / "west.map"], folder / "both.map").close()
    # Photos so far apart keep codes for their landmarks.
    photos = Rig(world).frames(world.grid(2.5))
    panoloc.build(photos, folder / "tour.map").close()
    return SimpleNamespace(
        frames=frames,
        east=folder / "east",
        west=folder / "west",
        east_map=folder / "east.map",
        west_map=folder / "west.map",
        tour_map=folder / "tour.map",
        both_map=folder / "both.map",
    )


@pytest.fixture
def path(made, tmp_path):
    """A map of ten places with poses, to do anything with."""
    return shutil.copyfile(made.east_map, tmp_path / "site.map")
