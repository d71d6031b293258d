"""Maps that measure themselves, and the links that a robot can trust."""

from dataclasses import replace

import numpy as np
import pytest

import panoloc
from panoloc import Pose
from panoloc.maps import PoseSource
from panoloc.simulation import HAND_HELD, Optics, Rig


def posed_only(frames, numbers=()):
    return [f if n in numbers else replace(f, pose=None) for n, f in enumerate(frames)]


def spots(site, frames):
    """Each place's position on the ground as a complex number: in the map, and in truth."""
    truth = {frame.name: frame.pose for frame in frames}
    pairs = [(place.camera, truth[place.frame]) for place in site.places()]
    return np.array([[complex(*pose[:2]) for pose in pair] for pair in pairs]).T


def shape_error(ours, true):
    """Metres rms, once turned, scaled and moved to fit. A mirror image doesn't fit."""
    ours, true = ours - ours.mean(), true - true.mean()
    return np.std(ours * np.vdot(ours, true) / np.vdot(ours, ours) - true)


def test_a_drive_without_poses_has_the_right_shape_and_no_metres(drive, tmp_path):
    with panoloc.build(posed_only(drive.frames[:150]), tmp_path / "site.map", thin=True) as site:
        assert shape_error(*spots(site, drive.frames)) < 0.05
        assert {(p.source, p.pose) for p in site.places()} == {(PoseSource.UNSCALED, None)}
        fix = panoloc.Locator(site).locate(drive.frames[50])
    assert fix.place is not None and (fix.pose, fix.pose3d, fix.covariance) == (None, None, None)


def test_a_hand_held_walk_has_the_right_shape(drive, tmp_path):
    rig = Rig(drive.world, Optics("equirect"), HAND_HELD)
    frames = list(rig.frames(frame.pose for frame in drive.frames[:75:3]))
    with panoloc.build(posed_only(frames), tmp_path / "site.map", thin=True) as site:
        assert shape_error(*spots(site, frames)) < 0.08


def test_three_poses_make_a_drive_metric(drive, tmp_path):
    frames = posed_only(drive.frames[:120], (3, 58, 115))
    with panoloc.build(frames, tmp_path / "site.map", thin=True) as site:
        assert abs(np.subtract(*spots(site, drive.frames))).max() < 0.1
        given = [place.pose for place in site.places() if place.source == PoseSource.GIVEN]
        assert np.allclose(given, [frame.pose for frame in frames if frame.pose], 0, 1e-9)
        for frame in drive.frames[10:120:25]:
            assert panoloc.Locator(site).locate(frame).pose.distance_to(frame.pose) < 0.1


@pytest.mark.parametrize("posed_first", [True, False])
def test_passes_with_and_without_poses_share_one_frame(drive, tmp_path, posed_first):
    passes = drive.frames[:60:2], posed_only(drive.frames[41:90:2])
    for frames in passes if posed_first else passes[::-1]:
        panoloc.build(frames, tmp_path / "site.map", append=True).close()
    with panoloc.Map.open(tmp_path / "site.map") as site:
        assert all(place.pose for place in site.places())
        assert abs(np.subtract(*spots(site, drive.frames))).max() < 0.15


@pytest.mark.parametrize("prepare", [posed_only, list])
def test_lanes_side_by_side_are_edges_but_not_links(floor, tmp_path, prepare):
    along = np.arange(0, 3.3, 0.25)
    lanes = [Pose(x, 0.8) for x in along], [Pose(x, 1.5, np.pi) for x in along[::-1]]
    bend = [Pose(3.2, 0.95, 1.0), Pose(3.25, 1.15, 1.6), Pose(3.2, 1.35, 2.2)]
    frames = list(floor.rig.frames([*lanes[0], *bend, *lanes[1]]))
    with panoloc.build(prepare(frames), tmp_path / "site.map") as site:
        true, edges = spots(site, frames)[1], site.graph.edges
        starts, ends = true[edges["start"]], true[edges["end"]]
        across = (abs(starts.imag - ends.imag) > 0.6) & (np.minimum(starts.real, ends.real) < 2.4)
        assert across.any() and not edges["drivable"][across].any()
        assert len(panoloc.route(site, 0, len(site) - 1).places) > 10
