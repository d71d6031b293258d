"""The laws of poses, and of the rays of a view."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from panoloc.geometry import Pose, Pose3D, wrap
from panoloc.view import Extent, Raster, View, pixel_at

angles, lengths = st.floats(-math.pi, math.pi), st.floats(-9, 9)
pitches = st.floats(-1.5, 1.5) | st.sampled_from([math.pi / 2, -math.pi / 2])
flat = st.builds(Pose, lengths, lengths, angles)
poses = st.builds(Pose3D, lengths, lengths, lengths, angles, pitches, angles)
ROUND, AHEAD = Raster(Extent(0.9, -0.6), (96, 384)), Raster(Extent(0.5, -0.4, 1.4), (96, 128))
rasters = pytest.mark.parametrize("raster", [ROUND, AHEAD], ids=["all-round", "forward"])


def same(one, other):
    """By the rotation, since several sets of angles give each."""
    return one.distance_to(other) < 1e-4 and np.allclose(one.rotation, other.rotation, atol=1e-5)


@given(flat, flat)
def test_step_to_undoes_compose(start, step):
    back = start.step_to(start.compose(step))
    assert (*back[:2], wrap(back.yaw - step.yaw)) == pytest.approx((*step[:2], 0), abs=1e-9)


@given(poses, poses, poses)
def test_full_poses_are_a_group(a, b, c):
    assert same(a.compose(b).compose(c), a.compose(b.compose(c)))
    assert same(a.compose(Pose3D()), a) and same(Pose3D().compose(a), a)
    assert same(a.compose(a.inverse()), Pose3D()) and same(a.inverse().compose(a), Pose3D())
    assert same(a.step_to(a.compose(b)), b)


@given(flat, flat)
def test_level_poses_compose_as_flat_ones(a, b):
    assert same(Pose3D.level(a).compose(Pose3D.level(b)), Pose3D.level(a.compose(b)))


@given(poses)
def test_the_angles_and_the_quaternion_are_those_of_ros(pose):
    assert np.allclose(pose.rotation, Rotation.from_euler("ZYX", pose[3:]).as_matrix())
    assert np.allclose(pose.rotation, Rotation.from_quat(pose.quaternion).as_matrix())


@rasters
def test_a_pixel_comes_back_from_its_ray(raster):
    rows, columns = np.indices(raster.shape)
    rays = raster.rays(columns, rows)
    assert np.allclose(np.linalg.norm(rays, axis=0), 1)
    assert np.allclose(pixel_at(raster.axes, *3 * rays), (columns, rows), atol=1e-3)


@rasters
def test_a_raster_covers_its_extent_from_the_top_left(raster):
    (rows, columns), (top, bottom, across) = raster.shape, raster.extent
    middle = (columns - 1) / 2
    heights = raster.rays(np.full(2, middle), np.array([-0.5, rows - 0.5]))[2]
    assert np.arcsin(heights) == pytest.approx((top, bottom), abs=1e-5)
    x, y, _ = raster.rays(np.array(-0.499), np.array(0))
    assert math.atan2(y, x) == pytest.approx(across / 2, abs=1e-3)


def test_what_is_behind_a_forward_view_is_not_in_it():
    column, _ = pixel_at(AHEAD.axes, np.array(-1.0), np.array(0.0), np.array(0.0))
    assert not 0 <= column < AHEAD.shape[1]


def painted(raster, rotation):
    """A smooth scene, each of whose rays the rotation takes to the view's."""
    rays = raster.rays(*np.indices(raster.shape)[::-1])
    x, y, z = np.einsum("ji,j...->i...", rotation, rays)
    image = 128 + 40 * (np.sin(5 * x) + np.sin(7 * y) + np.sin(9 * z))
    return View(image.round().astype(np.uint8), np.ones(raster.shape, bool), raster.extent)


@rasters
def test_a_resampled_view_shows_the_same_scene_and_invents_none(raster):
    rotation = Pose3D(yaw=2.9, pitch=0.4, roll=-0.2).rotation
    view = painted(ROUND, np.eye(3)).resampled(raster, rotation)
    assert abs(view.image.astype(int) - painted(raster, rotation).image)[view.mask].max() <= 4
    rays = raster.rays(*np.indices(raster.shape)[::-1])
    was = np.arcsin(np.einsum("j,j...->...", rotation[:, 2], rays))
    beyond = np.maximum(was - ROUND.extent.top, ROUND.extent.bottom - was)
    assert (beyond > 0.01).any() and not view.mask[beyond > 0.01].any()
    assert view.mask[beyond < -0.01].all()


@pytest.mark.parametrize("rotation", [None, Pose3D(yaw=0.5, roll=0.3).rotation])
def test_a_mask_turns_with_the_view(rotation):
    views = []
    for level in 0, 255:
        view = painted(ROUND, np.eye(3))
        view.mask[30:50, 150:200], view.image[30:50, 150:200] = False, level
        views.append(view.resampled(ROUND.scaled(0.75), rotation))
    assert np.array_equal(views[0].image, views[1].image) and views[0].mask.mean() > 0.7
