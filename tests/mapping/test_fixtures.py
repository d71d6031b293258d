"""What is fixed to the camera is hidden, and the scene is not."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

import panoloc
from panoloc import Pose
from panoloc.cameras import camera_of
from panoloc.mapping.fixtures import scene_mask
from panoloc.simulation import CHANGED, Conditions, Optics, Rig, corridor, room

FORWARD = Optics("forward", (320, 240))


@pytest.fixture(scope="module")
def lap():
    return list(Rig(room(), FORWARD).frames(room().tour(0.1)))


def bonnet(image):
    image[192:], image[206:216] = 70, 200


def gripper(image):
    for side in -1, 1:
        corners = np.array([(96, 240), (48, 240), (26, 144), (45, 139)]) * (side, 1) + (160, 0)
        cv2.fillPoly(image, [corners], (20, 20, 20))
        cv2.circle(image, (160 + side * 58, 204), 8, (240, 240, 240), -1)


def caption(image):
    cv2.putText(image, "2027-01-09 CAM 1", (8, 24), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (0, 0, 0), 2)


def painted(image, paint):
    image = image.copy()
    paint(image)
    return image


def mask_of(frames, kind):
    camera = camera_of(kind, frames)
    return scene_mask([camera.view(frame.image) for frame in frames])


@pytest.mark.parametrize(
    ("paint", "spot"), [(bonnet, (51, 64)), (gripper, (54, 41)), (caption, (5, 30))]
)
def test_a_forward_camera_ignores_it(lap, paint, spot):
    mask = mask_of([replace(f, image=painted(f.image, paint)) for f in lap[::3]], "forward")
    assert not mask[spot]
    assert mask[14:32].all()


def test_a_gripper_does_not_hold_a_fix_to_its_place(lap, tmp_path):
    frames = [replace(frame, image=painted(frame.image, gripper)) for frame in lap]
    poses = [frame.pose.compose(Pose(0.04, 0.15, 0.1)) for frame in lap[3::9]]
    rig = Rig(room(), FORWARD, CHANGED, seed=1)
    with panoloc.build(frames, tmp_path / "site.map", thin=True) as site:
        locator = panoloc.Locator(site)
        fixes = [locator.locate(painted(rig.image(pose), gripper)).pose for pose in poses]
    errors = [fix.distance_to(pose) for fix, pose in zip(fixes, poses, strict=True) if fix]
    assert len(errors) > 0.7 * len(poses)
    assert np.median(errors) < 0.06


@pytest.mark.parametrize("tilt", [0, 0.25])
@pytest.mark.parametrize("count", [5, 20, 120])
def test_a_straight_drive_keeps_its_skirting_boards_and_what_lies_far_ahead(count, tilt):
    world = corridor(1)
    rig = Rig(world, Optics("forward", (160, 120)), Conditions(tilt=tilt))
    assert (
        mask_of(list(rig.frames(world.tour(0.1)[:count]))[:: count // 20 or 1], "forward") is None
    )


def test_a_turning_panorama_loses_the_robots_deck_but_keeps_the_horizon():
    def deck(image):
        rows = 160 + 10 * np.cos(np.linspace(0, 4 * np.pi, 512))
        image[np.arange(256)[:, None] > rows] = 10
        image[126:130] = 255

    rng = np.random.default_rng(0)
    poses = [pose._replace(yaw=rng.uniform(-3, 3)) for pose in room().tour(0.4)]
    frames = Rig(room(), Optics("equirect", (512, 256))).frames(poses)
    mask = mask_of([replace(f, image=painted(f.image, deck)) for f in frames], "equirect")
    assert (~mask).any(axis=0).mean() > 0.6
    assert mask[: len(mask) // 2 + 3].all()
