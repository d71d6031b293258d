"""The pose between two rendered views."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from panoloc.appearance.edges import edge_channels
from panoloc.geometry import Pose, Pose3D, wrap
from panoloc.maps.keyframes import Quality, pack_landmarks, unpack_landmarks
from panoloc.registration.depth import Depths, fuse_depths
from panoloc.registration.features import Features
from panoloc.registration.pairs import register

angles = st.floats(-math.pi, math.pi)


def measured_depths(seen, kind, steps):
    """A view, and its inverse depths in metres from views at known steps, as a map stores them."""
    here = seen(kind=kind)
    found = [register(here, seen(step, kind)).estimate for step in steps]
    units = [math.hypot(*step[:3]) / each.parallax for step, each in zip(steps, found, strict=True)]
    depths = fuse_depths(
        Depths.unknown(here.landmarks.rays, 1 / np.mean(units)),
        [each.measured / unit for each, unit in zip(found, units, strict=True)],
        [each.information * unit**2 for each, unit in zip(found, units, strict=True)],
        0.02,
    )
    stored = pack_landmarks(here.landmarks, depths, Quality())
    return here, unpack_landmarks(stored, here.view.raster)[1]


@given(bearing=angles, turn=angles, length=st.floats(0.2, 0.7))
def test_two_views_give_the_direction_and_the_turn(seen, bearing, turn, length):
    step = Pose(length * math.cos(bearing), length * math.sin(bearing), turn)
    estimate = register(seen(), seen(Pose3D.level(step))).estimate
    assert abs(wrap(estimate.bearing - bearing)) < math.radians(5)
    assert abs(wrap(estimate.bearing_back - step.bearing_to(Pose(0, 0)))) < math.radians(5)
    assert abs(wrap(estimate.pose.yaw - turn)) < math.radians(1.5)


def test_depths_from_known_steps_give_metres(seen):
    steps = [Pose3D(0.5), Pose3D(0, -0.5), Pose3D(-0.4, 0.3, 0, 2)]
    here, depths = measured_depths(seen, "panorama", steps)
    step = Pose3D(0.3, 0.4, 0, -1)
    assert register(here, seen(step), depths).estimate.pose == pytest.approx(step, abs=0.03)


def test_every_second_row_of_channels_is_the_same_alone(seen):
    view = seen().view
    assert np.array_equal(edge_channels(view, every=2), edge_channels(view)[:, ::2])


def test_light_from_the_other_side_does_not_turn_the_view_round(seen):
    view, light = seen().view, 0.45 * np.cos(np.arange(384) * math.tau / 384)
    left, right = (
        Features(replace(view, image=(view.image * (0.55 + side * light)).astype(np.uint8)))
        for side in (1, -1)
    )
    found = register(left, right)
    assert found.score > 0.36 and abs(found.estimate.pose.yaw) < 0.01


def test_a_higher_camera_gets_its_height(seen):
    steps = [Pose3D(0.5), Pose3D(0, -0.5), Pose3D(-0.4, 0.3)]
    here, depths = measured_depths(seen, "equirect", steps)
    step = Pose3D(0.2, 0.1, 0.5, 2.0)
    found = register(here, seen(step, "equirect"), depths)
    assert found.estimate.pose == pytest.approx(step, abs=0.03)


@pytest.mark.parametrize("step", [Pose3D(0.5, 0, 0, 0.1), Pose3D(0.5, 0, 0, -0.1)])
def test_forward_views_go_through_the_same_matcher_and_solver(seen, step):
    estimate = register(seen(kind="forward"), seen(step, "forward")).estimate
    # The lens is guessed, so every angle is only near the truth. The steps are ahead, since
    # in so narrow a view, one sideways looks like a turn.
    assert estimate.pose.yaw == pytest.approx(step.yaw, abs=0.06)
    assert estimate.bearing == pytest.approx(math.atan2(step.y, step.x), abs=0.2)
    assert estimate.score > 0.2


def test_alignment_on_the_image_sharpens_the_patch_search(seen):
    here, misses = seen(), []
    for n in range(8):
        step = Pose3D(0.4 * math.cos(n), 0.4 * math.sin(n), 0, 0.77 * n - 3)
        found = register(here, seen(step))
        misses.append([wrap(each.pose.yaw - step.yaw) for each in (found.rough, found.estimate)])
    rough, fine = np.sqrt(np.mean(np.square(misses), axis=0))
    assert fine < min(rough / 2, math.radians(0.08))


def test_few_landmarks_align_in_a_mirror_image(seen):
    view = seen(Pose3D(0.3)).view
    mirrored = Features(replace(view, image=view.image[:, ::-1].copy()))
    assert register(seen(), mirrored).aligned < register(seen(), Features(view)).aligned / 4
