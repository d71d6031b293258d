import numpy as np
import pytest

from panoloc.cameras import choose_camera
from panoloc.errors import CameraError, PanolocError
from panoloc.evaluation.changes import Spoil, check_can_turn, tilted, turned
from panoloc.geometry import Pose, Pose3D
from panoloc.simulation import Conditions, Optics, Rig, room

ROOM = room(0)


def camera_of(kind, mirrored=False):
    rig = Rig(ROOM, Optics(kind, mirrored=mirrored), Conditions(noise=0))
    camera = choose_camera(kind, [rig.image(pose) for pose in ROOM.tour(3)])
    return rig, camera.mounted(mirrored=mirrored)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("kind", ["panorama", "equirect", "mirror"])
def test_an_artificial_turn_looks_like_a_real_one(kind, mirrored):
    rig, camera = camera_of(kind, mirrored)
    real = camera.view(rig.image(Pose(1, 1, 0.7)))
    made = camera.view(turned(rig.image(Pose(1, 1)), camera, 0.7))
    assert np.abs(real.image.astype(int) - made.image)[real.mask].mean() < 2


@pytest.mark.parametrize("kind", ["panorama", "equirect", "mirror", "forward"])
def test_an_artificial_tilt_looks_like_a_real_one(kind):
    rig, camera = camera_of(kind)
    level, real = rig.image(Pose(1, 1)), camera.view(rig.image(Pose3D(1, 1, pitch=0.1)))

    def differences(image):
        return np.abs(real.image.astype(int) - camera.view(image).image)[real.mask]

    # What comes into view is lost, and a forward camera's width is only a guess.
    most = differences(level).mean() / (10 if kind == "equirect" else 2.5)
    assert differences(tilted(level, camera, 0.1, 0)).mean() < most


def test_a_turn_is_finer_than_a_column():
    wave = np.tile(128 + 100 * np.sin(np.arange(64) / 64 * 8 * np.pi), (8, 1)).astype(np.uint8)
    moved = turned(wave, choose_camera("panorama", [wave]), 0.5 / 64 * 2 * np.pi)
    assert moved[0] == pytest.approx(128 + 100 * np.sin((np.arange(64) - 0.5) / 8 * np.pi), abs=3)


def test_a_forward_camera_cannot_be_turned():
    with pytest.raises(CameraError, match="rotations="):
        check_can_turn(camera_of("forward")[1])


@pytest.mark.parametrize("kind", ["panorama", "mirror"])
def test_spoiling_has_the_stated_size(kind):
    rig, camera = camera_of(kind)
    white = np.full_like(rig.image(Pose(1, 1)), 240)
    random = np.random.default_rng(0)
    view = camera.view(
        Spoil(occlusion=0.3).apply(white * camera.optics.scene(white.shape[::-1]), camera, random)
    )
    assert (view.image[view.mask] < 230).mean() == pytest.approx(0.3, abs=0.03)
    scene = camera.optics.scene(white.shape[::-1])
    assert Spoil(noise=5).apply(white // 2, camera, random)[scene].std() == pytest.approx(
        5, abs=0.1
    )
    lit = Spoil(light=1).apply(white // 4, camera, random)[scene]
    assert lit.max() / lit.min() == pytest.approx(3, rel=0.1)


def test_a_percentage_is_not_taken_for_a_share():
    with pytest.raises(PanolocError, match="from 0 to 1"):
        Spoil(occlusion=20)
