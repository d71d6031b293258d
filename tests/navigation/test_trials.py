import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from panoloc import Navigator
from panoloc.evaluation import trials
from panoloc.evaluation.trials_sites import Errand, Layout, Taught, layouts_for
from panoloc.geometry import Pose
from panoloc.report.demo import write_demo
from panoloc.report.demo_story import Moment, Story
from panoloc.simulation import Rig, Robot


def trial(taught, start, end, **orders):
    site = SimpleNamespace(
        **vars(taught),
        layout=Layout("room"),
        seed=1,
        spacing=0.4,
        line=np.array(taught.truth)[:, :2],
        errand=lambda _: Errand(start, end, orders, "taught", 4.0),
    )
    return trials.run_trial(site, 0)


def test_a_trial_is_judged_by_the_truth(posed):
    start, end = posed.truth[0], posed.truth[7]
    results = [
        trial(posed, start, end, goal=7),
        trial(posed, start, end, goal=2),
        trial(posed, posed.truth[-3], posed.truth[-1], follow=0, resume=True),
    ]
    assert [each.outcome for each in results] == ["reached", "arrived elsewhere", "skipped part"]
    total = trials.summary(results)[-1]
    assert (total["trials"], total["reached"], total["arrived_elsewhere"]) == (3, 1, 1)
    assert 0 < total["mean_off_path_m"] < 0.1


def test_commands_reach_the_motors_300_ms_late(posed):
    robot, commands = Robot(posed.world, posed.truth[0]), []
    robot.drive = lambda speed, turn, seconds: commands.append((speed, seconds))
    list(trials.drive(Navigator(posed.map, 7), robot, Rig(posed.world), 0.5))
    assert [speed > 0 for speed, _ in commands] == [False] * 3 + [True] * 3
    assert {seconds for _, seconds in commands} == {0.1}


@pytest.mark.parametrize("bearing", [None, 0.2, -3.0])
def test_the_manual_shows_the_controller_that_trials_use(bearing):
    manual = Path(__file__).parents[2].joinpath("docs/navigation.md").read_text(encoding="utf-8")
    step, names = SimpleNamespace(bearing=bearing, pace=0.5), {}
    exec(re.search(r"def motor_command.*?\n\n", manual, re.DOTALL)[0], names)
    assert names["motor_command"](step) == trials.motor_command(step)


def test_the_demo_draws_a_story(plain, tmp_path):
    navigator, view = Navigator(plain.map, "=desk"), plain.map.view(0)
    moments = [
        Moment(Pose(n, 0), navigator.update(plain.frames[7 * n]), view, view) for n in (0, 1)
    ]
    located = [(Pose(0, 0), Pose(0.03, 0)), (Pose(1, 0), None)]
    robot = Robot(plain.world, Pose(1, 0))
    write_demo(Story(plain.world, located, plain.truth, 0, "<b>", [], moments, robot), tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "median 3.0 cm" in page and "gave up" in page and "<b>" not in page
    with Image.open(tmp_path / "demo.gif") as animation:
        assert animation.n_frames == 2


def test_the_demo_keeps_a_users_files(tmp_path, command):
    (tmp_path / "report.html").write_text("mine")
    assert "--overwrite" in command("demo", "-o", tmp_path).err
    assert (tmp_path / "report.html").read_text() == "mine"


@pytest.mark.parametrize("camera", ["forward", "equirect"])
def test_a_forward_camera_starts_facing_its_way(floor, camera):
    layout = next(each for each in layouts_for(camera, "forward") if each.drive == "loop")
    taught = Taught(layout, 1, floor.world, [Pose(0.1 * n, 1) for n in range(30)], floor.site)
    errand = taught.errand(1)
    assert errand.orders["reverse"] == (camera != "forward")
    assert errand.orders.get("camera") == (None if camera == "forward" else "forward")
    assert abs(errand.start.bearing_to(errand.end)) < 0.4
