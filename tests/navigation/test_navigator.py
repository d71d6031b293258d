import math
import shutil
from dataclasses import replace

import numpy as np
import pytest

from panoloc import Frame, Navigator, build
from panoloc.errors import CameraError, MethodError, RouteError
from panoloc.evaluation.trials import drive
from panoloc.geometry import Pose
from panoloc.maps import Kind, Map, edit
from panoloc.navigation.trail import _target
from panoloc.simulation import CHANGED, Optics, Rig, Robot, corridor, save


def driven(taught, navigator, start, *, seconds=60, carry=None):
    """The robot, its track and its advice. `carry` is a frame's number and where it is put then."""
    robot, track, steps = Robot(taught.world, start), [], []
    for _, step in drive(navigator, robot, Rig(taught.world, taught.optics, CHANGED), seconds):
        track.append(robot.pose)
        steps.append(step)
        if carry and len(steps) == carry[0]:
            robot.pose = carry[1]
    return robot, track, steps


def strays(poses, line):
    return max(min(map(pose.distance_to, line)) for pose in poses)


def test_drives_against_the_taught_direction_from_beside_the_path(plain):
    robot, track, steps = driven(plain, Navigator(plain.map, 1), Pose(3.0, 1.3, 2.0))
    assert steps[-1].status == "arrived" and steps[-1].bearing is None
    assert robot.pose.distance_to(plain.truth[1]) < 0.15
    assert strays(track[60:], plain.truth) < 0.35
    assert steps[0].pace == 0 and steps[60].remaining_places > steps[-5].remaining_places


def test_replans_when_carried_and_counts_down_metres(posed):
    navigator = Navigator(posed.map, 6)
    robot, _, steps = driven(posed, navigator, posed.truth[2], carry=(8, posed.truth[13]))
    assert steps[-1].status == "arrived" and robot.pose.distance_to(posed.truth[6]) < 0.15
    assert steps[0].remaining_m == pytest.approx(1.6, abs=0.45)
    assert steps[14].remaining_m > 2 and steps[-1].remaining_m == 0


def test_a_robot_carried_ahead_goes_back_to_where_it_left_a_pass(plain):
    navigator, end = Navigator(plain.map, follow=0, reverse=True), len(plain.map) - 1
    for frame in [*plain.frames[:-8:-1], *plain.frames[6:2:-1]]:
        step = navigator.update(frame)
    assert abs(step.bearing) < 0.3 and step.remaining_places > 1.3 * end
    assert end - 4 <= max(navigator.places) < end and navigator.places[-1] == 0


def test_resuming_takes_a_pass_up_where_the_robot_is(posed):
    image, name = posed.frames[14].image, posed.map.passes()[0].name
    assert Navigator(posed.map, follow=name.upper(), resume=True).update(image).next_place == 15
    assert Navigator(posed.map, follow=name).update(image).next_place < 14


def test_a_dense_map_steers_as_well(teach):
    taught = teach(spacing=0.04, count=70, thin=False)
    robot, _, steps = driven(taught, Navigator(taught.map, 65), Pose(0.2, 0.2, 0.5))
    assert len(taught.map.graph.around(35, 1)) > 8 and steps[-1].status == "arrived"
    assert robot.pose.distance_to(taught.truth[65]) < 0.15


def test_no_bearing_when_lost(plain):
    navigator = Navigator(plain.map, "=desk")
    for image in Rig(corridor()).image(Pose(9, 0)), np.zeros_like(plain.frames[0].image):
        assert navigator.update(plain.frames[9]).status == "going"
        step = navigator.update(image)
        assert (step.status, step.bearing, step.pace, step.next_place) == ("lost", None, 0, None)


def test_creeps_to_a_familiar_view_while_there_is_no_fix(plain):
    navigator, beside = Navigator(plain.map, "=desk"), Pose(1.7, 0.5, -1.4)
    navigator.tracker.min_confidence = math.inf
    step = navigator.update(Rig(plain.world).image(beside))
    assert step.status == "going" and step.next_place is None and step.pace <= 0.3
    assert math.sin(beside.yaw + step.bearing) < -0.5


def test_goes_a_little_way_along_the_path_while_there_is_no_fix_even_on_it(plain):
    navigator, start = Navigator(plain.map, "=desk"), plain.truth[1]
    navigator.tracker.min_confidence = math.inf
    rig = Rig(plain.world)
    assert navigator.update(rig.image(start)).bearing == pytest.approx(0, abs=0.1)
    steps = [navigator.update(rig.image(pose)) for pose in plain.truth[2:10]]
    assert steps[0].status == "going" and steps[-1].status == "lost"


def test_arrival_holds_until_the_robot_is_seen_elsewhere(posed):
    rig, goal = Rig(posed.world), posed.truth[6]
    navigator = Navigator(posed.map, 6)
    assert [navigator.update(rig.image(goal)).status for _ in range(3)][-1] == "arrived"
    assert navigator.update(rig.image(goal.compose(Pose(0.08, 0.08)))).status == "arrived"
    assert navigator.update(rig.image(posed.truth[2])).status == "going"


def test_aims_far_along_a_straight_but_not_round_a_corner():
    assert _target(0j, [0j, 0.2, 0.4, 0.6, 0.8]).real > 0.5
    assert abs(_target(0j, [0j, 0.2, 0.2 + 0.2j, 0.2 + 0.4j]) - 0.2) < 0.05
    assert _target(0.3j, [0j, 0.2, 0.4, 0.6, 0.8]).real < 0.2


def test_a_mounting_in_doubt_is_refused_until_given(teach):
    optics = Optics("mirror", (320, 240), turned=1.0, mirrored=True)
    taught = teach(optics, spacing=0.3, count=9, thin=False)
    with pytest.raises(CameraError, match="mirrored=True or mirrored=False"):
        Navigator(taught.map, 8)
    here = Pose(0.6, 0, 0.7)
    image = Rig(taught.world, optics).image(here)
    for mounting in {}, {"forward": -1.0}:
        step = Navigator(taught.map, 8, mirrored=True, **mounting).update(image)
        assert step.bearing == pytest.approx(-0.7, abs=0.15)

    taught.map.header = replace(taught.map.header, camera=taught.map.camera.knowing(False, False))
    with pytest.raises(CameraError, match="forward="):
        Navigator(taught.map, 8, mirrored=True)


def test_images_mirrored_unawares_leave_the_robot_standing_and_are_noticed(teach, caplog):
    taught = teach(Optics(mirrored=True), spacing=0.3, count=9, thin=False)
    robot, _, _ = driven(taught, Navigator(taught.map, 8), Pose(0.6, 0, 0.3), seconds=14)
    assert robot.travelled < 0.5 and "mirror-imaged" in caplog.text

    rig, poses = Rig(taught.world, taught.optics), [Pose(0.6, 0, 0.2 * n) for n in range(9)]
    turning = [Frame(rig.image(pose), odometry=pose) for pose in poses]
    assert len(list(Navigator(taught.map, 8, mirrored=True).run(turning))) == 9
    with pytest.raises(CameraError, match="odometry"):
        list(Navigator(taught.map, 8).run(turning))


def test_a_forward_camera_repeats_only_as_taught(tmp_path):
    world = corridor(1)
    rig = Rig(world, Optics("forward"))
    images = [rig.image(pose) for pose in world.tour(0.25)[:24]]
    site = build(images, tmp_path / "forward.map", camera="forward")
    robot = Robot(world, Pose(0, 0.03, 0.1))
    *_, (_, last) = drive(Navigator(site, follow=0), robot, rig, 60)
    assert last.status == "arrived" and robot.pose.distance_to(Pose(5.75, 0)) < 0.4
    with pytest.raises(RouteError, match="as taught"):
        Navigator(site, follow=0, reverse=True)
    # With no way back, it looks round for one, and then gives up.
    noisy = (
        np.clip(images[12] + np.random.default_rng(n).normal(0, 2, images[12].shape), 0, 255)
        for n in range(150)
    )
    steps = [step for _, step in Navigator(site, 0).run(image.astype(np.uint8) for image in noisy)]
    assert steps[0].is_looking_round and steps[-1].reason == "unreachable"
    assert not any(step.pace for step in steps)


@pytest.fixture(scope="module")
def ahead(teach):
    return teach(Optics("forward"), count=22, thin=False, camera="forward")


def test_a_forward_camera_has_arrived_only_until_it_is_seen_elsewhere(ahead):
    navigator, blank = Navigator(ahead.map, 18), np.zeros_like(ahead.frames[0].image)
    *_, (_, past_it) = navigator.run(ahead.frames)
    assert past_it.status == "arrived" and navigator.update(blank).pace == 0
    again = [step for _, step in navigator.run(ahead.frames[:19])]
    assert again[5].status == "going" and again[5].remaining_places > 9
    assert again[-1].status == "arrived"


@pytest.mark.parametrize("posed", [False, True])
@pytest.mark.parametrize("rejoins", [False, True])
def test_a_pass_with_a_gap_is_followed_on_its_own_frames(drive_with_gap, posed, rejoins, caplog):
    site, frames, gap = drive_with_gap(posed, rejoins)
    assert "no link for 1 step" in caplog.text
    assert gap + 1 not in [link.to for link in site.links(gap)]
    for reverse in False, True:
        navigator = Navigator(site, follow=0, reverse=reverse)
        steps = [step for _, step in navigator.run(frames[:: -1 if reverse else 1])]
        assert steps[-1].status == "arrived"
        assert sum(step.status == "lost" for step in steps) <= 3
        left = [step.remaining_places for step in steps if step.remaining_places is not None]
        assert left == sorted(left, reverse=True) and left[0] <= len(frames)
    assert "the bearing there is a guess" in caplog.text


def test_a_step_that_the_user_cut_is_not_followed(posed, tmp_path):
    path = shutil.copy(posed.map.path, tmp_path)
    with edit(path) as site:
        edges = map(site.edge, range(len(site.graph.edges)))
        across = [edge for edge in edges if min(edge[:2]) <= 5 < max(edge[:2])]
        site.connect([edge._replace(kind=Kind.USER, drivable=False) for edge in across])
    with Map.open(path) as site, pytest.raises(RouteError, match="no way leads"):
        Navigator(site, follow=0)


def test_orders_change_on_the_way_and_the_tracker_goes_on(posed):
    navigator, images = Navigator(posed.map), [frame.image for frame in posed.frames]
    tracker, idle = navigator.tracker, navigator.update(images[4])
    assert (idle.status, idle.bearing, idle.pace, idle.reason) == ("idle", None, 0, None)
    assert idle.fix.place == 4
    navigator.go_to(posed.truth[7].compose(Pose(0.1, 0.2)))
    assert navigator.update(images[5]).status == "going" and navigator.places[-1] == 7
    with pytest.raises(RouteError, match="no place is near"):
        navigator.go_to(Pose(9, 9))
    assert [navigator.update(image).status for image in images[6:8]] == ["going", "arrived"]
    navigator.follow(0, reverse=True, resume=True)
    assert navigator.update(images[7]).next_place < 7
    assert navigator.update(0 * images[7]).reason == "blank"
    navigator.cancel()
    assert navigator.update(images[6]).status == "idle" and navigator.places == []
    assert navigator.tracker is tracker


def test_impossible_orders_are_refused(plain, teach):
    for orders in {"goal": 1, "follow": 0}, {"goal": 1, "reverse": True}, {"follow": "night"}:
        with pytest.raises(RouteError):
            Navigator(plain.map, **orders)
    with pytest.raises(RouteError, match="no metres"):
        Navigator(plain.map, Pose(0, 0))
    with pytest.raises(MethodError, match="keep_views=True"):
        Navigator(teach(count=6, thin=False, method="fourier").map, 1)


def test_the_command(posed, tmp_path, command):
    save(posed.frames[:7], tmp_path / "run")
    result = command("navigate", posed.map.path, tmp_path / "run", "--to", 6)
    rows = result.rows
    assert [row["status"] for row in rows] == ["going"] * 6 + ["arrived"]
    assert abs(float(rows[2]["bearing_deg"])) < 5 and rows[-1]["bearing_deg"] == ""
    assert command("navigate", posed.map.path, tmp_path / "run").code == 2
