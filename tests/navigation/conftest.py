from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import panoloc
from panoloc.maps import Edge, Kind, edit
from panoloc.simulation import Rig, room
from panoloc.simulation.paths import poses_along, rounded


@pytest.fixture(scope="session")
def teach(tmp_path_factory):
    """Maps a U through a furnished room: east, north, then back west."""
    world = room(1)
    corners = np.array([(0, 0), (3.4, 0), (3.4, 2.4), (0, 2.4)], float)

    def taught(optics=None, *, spacing=0.15, posed=False, count=None, **options):
        poses = poses_along(rounded(corners, 0.2), spacing)[:count]
        frames = [
            replace(frame, pose=frame.pose if posed else None, label=_label(frame.pose))
            for frame in Rig(world, optics).frames(poses)
        ]
        path = tmp_path_factory.mktemp("maps") / "room.map"
        site = panoloc.build(frames, path, **{"thin": True, **options})
        truth = [poses[int(place.frame[:5])] for place in site.places()]
        return SimpleNamespace(world=world, optics=optics, frames=frames, map=site, truth=truth)

    return taught


@pytest.fixture
def drive_with_gap(drive, floor, tmp_path):
    """A map whose first pass jumps from a corridor to a room, its frames, and the place before.

    If it `rejoins`, the user has linked the pass's two ends, so that a long way round exists.
    """

    def mapped(posed, rejoins):
        line = list(floor.rig.frames(panoloc.Pose(0.3 * n, 1) for n in range(11)))
        moved = [replace(f, pose=f.pose._replace(y=-9)) for f in line]
        frames = [replace(f, pose=f.pose if posed else None) for f in drive.frames[:24:2] + moved]
        panoloc.build(frames, tmp_path / "site.map", mirrored=False, forward=0).close()
        if rejoins:
            with edit(tmp_path / "site.map") as site:
                site.connect([Edge(22, 0, Kind.USER, True, 9.0, 9.0, panoloc.Pose3D(1))])
        return panoloc.Map.open(tmp_path / "site.map"), frames, 11

    return mapped


def _label(pose):
    return "Dock" if pose.x < 0.3 and pose.y < 1 else "=desk" if pose.x < 1.5 and pose.y > 2 else ""


@pytest.fixture(scope="session")
def plain(teach):
    return teach()


@pytest.fixture(scope="session")
def posed(teach):
    return teach(posed=True, spacing=0.4, thin=False)
