"""What must stop a robot, and what must not."""

import math
from dataclasses import replace

import numpy as np
import pytest

from panoloc import Frame, Navigator, Pose
from panoloc.cameras import Mounting
from panoloc.evaluation.trials import drive
from panoloc.navigation import arrival, journey
from panoloc.navigation.motion import Motions
from panoloc.simulation import Conditions, Optics, Rig, Robot


@pytest.fixture(scope="module", params=["posed", "plain"])
def taught(request):
    return request.getfixturevalue(request.param)


def reasons(navigator, frames):
    return [navigator.update(frame).reason for frame in frames]


def along(count, step=0.1):
    return [Pose(0.3 + step * n, 0) for n in range(count)]


def test_a_frozen_camera_is_lost_until_it_thaws(posed):
    rig, poses = Rig(posed.world), along(9)
    image, navigator = rig.image(poses[0]), Navigator(posed.map, 12)
    said = reasons(navigator, (Frame(image, odometry=pose) for pose in poses))
    assert said[:2] == [None] * 2 and said[4:] == ["frozen"] * 5
    assert navigator.update(Frame(rig.image(poses[-1]), odometry=poses[-1])).status == "going"

    buffers = [rig.image(pose) for pose in poses[:2]]
    assert reasons(Navigator(posed.map, 12), buffers * 6)[-1] == "frozen"


def test_a_noiseless_robot_may_stand_and_may_obey_late(posed):
    rig, start = Rig(posed.world, None, Conditions(noise=0)), Pose(0.3, 0.1, 0.4)
    standing = [Frame(rig.image(start), n / 5, start) for n in range(12)]
    assert not any(reasons(Navigator(posed.map, 12), standing))
    steps = drive(Navigator(posed.map, 12), Robot(posed.world, start), rig, 2)
    assert {step.status for _, step in steps} == {"going"}


def test_old_frames_are_stale_but_a_stopped_clock_is_not(posed):
    frames = posed.frames
    said = reasons(Navigator(posed.map, 12), [*frames[:4], frames[2], *[frames[5]] * 4])
    assert said == [None] * 4 + ["stale"] + [None] * 3 + ["stale"]
    assert not any(reasons(Navigator(posed.map, 12), (replace(f, time=0.0) for f in frames[:6])))


def test_wheels_that_spin_are_lost_until_the_robot_moves(taught):
    rig, navigator, poses = Rig(taught.world), Navigator(taught.map, 12), along(6, 0.15)
    assert not any(reasons(navigator, (Frame(rig.image(p), odometry=p) for p in poses)))
    spun = [poses[-1].compose(Pose(0.2 * n, 0)) for n in range(1, 9)]
    stuck = [Frame(rig.image(poses[-1]), n, pose) for n, pose in enumerate(spun + spun[-1:] * 4)]
    assert reasons(navigator, stuck)[7:] == ["odometry"] * 5
    steps = [Pose(0.2 * n, 0) for n in range(1, 5)]
    freed = [Frame(rig.image(poses[-1].compose(s)), odometry=spun[-1].compose(s)) for s in steps]
    assert reasons(navigator, freed)[-1] is None


def test_a_carried_robot_goes_on_but_one_with_dead_odometry_does_not(taught):
    rig, navigator, poses = Rig(taught.world), Navigator(taught.map, 12), along(14, 0.2)
    poses = poses[:7] + poses[6:7] * 3 + poses[7:] + poses[-1:] * 3
    frames = (Frame(rig.image(pose), n, Pose(0, 0)) for n, pose in enumerate(poses))
    said = reasons(navigator, frames)
    assert (said[6], said[9], said[-1]) == ("odometry", None, "odometry")


def test_odometry_shows_a_turned_camera_and_how_to_mend_it(posed, caplog):
    rig = Rig(posed.world, Optics(turned=math.pi / 2))
    frames = [Frame(rig.image(pose), odometry=pose) for pose in along(8)]
    *_, (_, step) = Navigator(posed.map, 12).run(frames)
    assert (step.reason, step.pace, step.fix.pose) == ("remounted", 0, None)
    told = float(caplog.text.partition("now about ")[2].split()[0])
    *_, (_, step) = Navigator(posed.map, 12, forward=math.radians(told)).run(frames)
    assert abs(step.bearing) < 0.15 and abs(step.fix.pose.yaw) < 0.1


@pytest.mark.parametrize("degrees", [45, -90, 180])
def test_a_turned_camera_stops_a_robot_with_no_odometry(plain, degrees):
    rig = Rig(plain.world, Optics(turned=math.radians(degrees)))
    robot = Robot(plain.world, Pose(1, 0, -math.radians(degrees)))
    *_, (_, last) = drive(Navigator(plain.map, 12), robot, rig, 4)
    assert last.reason == "remounted" and robot.travelled < 0.8


def test_a_robot_driven_by_hand_may_go_sideways(posed):
    rig, poses = Rig(posed.world), [pose._replace(yaw=1.5) for pose in along(8)]
    for has_odometry in True, False:
        frames = (Frame(rig.image(p), odometry=p if has_odometry else None) for p in poses)
        assert not any(reasons(Navigator(posed.map, 12), frames))


def standing(taught, pose, seconds):
    rig = Rig(taught.world)
    return [Frame(rig.image(pose), float(time)) for time in range(seconds)]


def test_creeping_with_no_fix_ends(plain, monkeypatch):
    monkeypatch.setattr(journey, "_DOUBT_SECONDS", 5)
    navigator = Navigator(plain.map, "=desk")
    navigator.tracker.min_confidence = math.inf
    steps = [step for _, step in navigator.run(standing(plain, Pose(1.7, 0.5), 9))]
    assert steps[3].status == "going" and steps[-1].status == "lost" and steps[-1].reason


@pytest.mark.parametrize(("short", "ending"), [(0.15, "arrived"), (0.3, "lost")])
def test_settling_at_the_goal_ends(posed, monkeypatch, short, ending):
    monkeypatch.setattr(arrival, "_SECONDS", 6)
    frames = standing(posed, posed.truth[4].compose(Pose(-short, 0)), 9)
    steps = [step for _, step in Navigator(posed.map, 4).run(frames)]
    assert steps[1].status == "going" and steps[-1].status == ending
    assert steps[-1].reason == ("unsettled" if ending == "lost" else None)


def test_a_robot_that_has_arrived_stays_put_when_in_doubt(posed):
    navigator, frames = Navigator(posed.map, 4), standing(posed, posed.truth[4], 3)
    assert navigator.update(frames[0]).status == "arrived"
    navigator.tracker.min_confidence = math.inf
    assert navigator.update(frames[1]).status == "lost"
    navigator.tracker.min_confidence = 0.9
    assert navigator.update(frames[2]).status == "arrived"


def test_a_tracker_that_no_single_view_bears_out_does_not_arrive(posed, monkeypatch):
    navigator = Navigator(posed.map, 4)
    track = navigator.tracker.track

    def doubtful(query, frame):
        fix, seen = track(query, frame)
        return fix, seen._replace(evidence=np.minimum(seen.evidence, 5.5))

    monkeypatch.setattr(navigator.tracker, "track", doubtful)
    assert reasons(navigator, posed.frames[1:5]) == [None] * 3 + ["unverified"]


def test_no_way_to_the_goal_is_lost_and_no_error(drive_with_gap, caplog):
    site, frames, gap = drive_with_gap(True, False)
    said = reasons(Navigator(site, gap + 5), frames[2:5] + frames[gap + 1 : gap + 4])
    assert said[2] == "unreachable" and said[-1] is None
    assert caplog.text.count("no way leads") == 1


def test_a_match_that_flips_round_is_no_motion(posed):
    tracker, motions = Navigator(posed.map).tracker, Motions()
    image = posed.frames[3].image
    frames = [Frame(np.roll(image, columns, 1)) for columns in (0, 20, 400)]
    seen = (tracker.track(tracker.read(frame)).observation for frame in frames)
    _, turned, flipped = (motions.to(*each, Mounting()) for each in zip(frames, seen, strict=True))
    assert turned.seen == pytest.approx((0, 0, math.tau * 20 / 768), abs=0.02)
    assert flipped.seen is None
