"""A forward camera in a bend where it sees nothing."""

import numpy as np
import pytest

import panoloc
from panoloc import Frame, Navigator, Pose
from panoloc.navigation.legs import Legs
from panoloc.simulation import Optics, Rig, room

BARE = range(9, 12)


def wall(seed):
    noise = np.random.default_rng(seed).normal(0, 2, (240, 320))
    return (np.linspace(120, 160, 320) + noise).astype(np.uint8)


def taught(turn, path):
    """A map of an arc that turns so far at each step, and the views along it."""
    rig, poses = Rig(room(), Optics("forward")), [Pose(0.5, 0.5, 0.0)]
    for _ in range(16):
        poses.append(poses[-1].compose(Pose(0.12, 0.06 * turn, turn)))
    images = [wall(n) if n in BARE else rig.image(pose) for n, pose in enumerate(poses)]
    frames = [Frame(image, focal=0.596) for image in images]
    return panoloc.build(frames, path, camera="forward"), images


def test_a_step_that_no_view_measured_turns_as_those_round_it(tmp_path):
    site, _ = taught(0.2, tmp_path / "site.map")
    with site:
        legs = Legs(site, list(range(len(site))))
        assert not site.edge(site.graph.edges_at(10)[11]).information.any()
        assert [legs.step(at)[0].yaw for at in BARE] == pytest.approx([0.2] * 3, abs=0.04)


@pytest.mark.parametrize("turn", [0.0, 0.2, -0.2])
def test_it_creeps_on_blind_only_where_the_way_runs_straight(tmp_path, turn):
    site, images = taught(turn, tmp_path / "site.map")
    with site:
        drive = [*images[: BARE[0]], *map(wall, range(100, 140))]
        blind = [step for _, step in Navigator(site, follow=0).run(drive)][BARE[0] :]
    creeping = sum(step.pace > 0 for step in blind)
    assert creeping == 0 if turn else 5 < creeping <= 20
    assert blind[-1].is_looking_round and blind[-1].bearing * turn >= 0
