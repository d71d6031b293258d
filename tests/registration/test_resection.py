"""A photo's pose from made-up codes whose true matches are known."""

import numpy as np
import pytest

from panoloc.geometry import Pose3D
from panoloc.registration.depth import Depths
from panoloc.registration.keypoints import WORDS, Keypoints
from panoloc.registration.levelling import UP
from panoloc.registration.resection import resect

COUNT = 60


def views(pose):
    """Only every fourth landmark of the photo has its own code."""
    rng = np.random.default_rng(0)
    points = rng.uniform((3, -1, -1), (6, 3, 1), (COUNT, 3)).T
    codes = rng.integers(2**64, size=(WORDS, COUNT), dtype=np.uint64)
    mixed = codes.copy()
    wrong = np.flatnonzero(np.arange(COUNT) % 4)
    mixed[:, wrong] = codes[:, rng.permutation(wrong)]

    def keypoints(rays, codes):
        distances = np.linalg.norm(rays, axis=0).astype(np.float32)
        return Keypoints(rays.astype(np.float32) / distances, 0.03 / distances, codes, UP)

    depths = Depths.of(0.25, 1 / np.linalg.norm(points, axis=0), np.full(COUNT, 0.001))
    seen = pose.rotation.T @ (points - pose.position[:, None])
    return keypoints(points, codes), depths, keypoints(seen, mixed)


def test_the_pose_is_found_among_wrong_matches():
    pose = Pose3D(1.0, -0.8, 0.2, 0.4, 0.04, -0.02)
    found = resect(*views(pose))
    assert found.pose == pytest.approx(pose, abs=0.02)
    assert found.consensus >= COUNT / 4


def test_a_pose_that_lies_on_its_side_is_refused():
    assert resect(*views(Pose3D(1.0, roll=1.2))) is None


def test_guessed_depths_give_no_pose():
    panorama, _, photo = views(Pose3D(1.0))
    assert resect(panorama, Depths.unknown(panorama.rays), photo) is None
