import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import panoloc
from panoloc.errors import CameraError
from panoloc.geometry import Pose, wrap
from panoloc.simulation import CHANGED, Optics, Rig, corridor, room

WORLD, GOAL, HERE = room(2), Pose(1.7, 1.2, 0.4), Pose(1.2, 0.8, -1.0)
RIG = Rig(WORLD)
SNAPSHOT = RIG.image(GOAL)
HOMING = panoloc.Homing(SNAPSHOT)
angles = st.floats(-math.pi, math.pi)


@given(distance=st.floats(0.2, 1), direction=angles, yaw=angles)
def test_points_at_the_goal_from_any_side_and_heading(distance, direction, yaw):
    here = GOAL.compose(Pose(distance * math.cos(direction), distance * math.sin(direction), yaw))
    found = HOMING.update(RIG.image(here))
    assert abs(wrap(found.bearing - here.bearing_to(GOAL))) < math.radians(5)
    assert abs(wrap(found.relative_yaw - yaw)) < math.radians(2)


def test_holds_on_another_day():
    found = panoloc.home(SNAPSHOT, Rig(WORLD, None, CHANGED).image(HERE))
    assert abs(wrap(found.bearing - HERE.bearing_to(GOAL))) < math.radians(8)


def test_the_goal_itself_has_a_heading_but_no_bearing():
    found = HOMING.update(RIG.image(GOAL._replace(yaw=1.4)))
    assert found.bearing is None and found.confidence < 0.3
    assert found.relative_yaw == pytest.approx(1.0, abs=0.02)


def test_strangers_and_blanks_get_no_answer_unless_asked():
    blank = np.full_like(SNAPSHOT, 90)
    for goal, image in (SNAPSHOT, Rig(corridor()).image(HERE)), (SNAPSHOT, blank), (blank, blank):
        found = panoloc.home(goal, image, "panorama")
        assert found[:2] == (None, None) and found.confidence < 0.4
        assert math.isfinite(panoloc.home(goal, image, "panorama", min_confidence=0).bearing)


def test_a_given_mounting_is_undone():
    rig = Rig(WORLD, Optics(turned=1.0, mirrored=True))
    found = panoloc.home(rig.image(GOAL), rig.image(HERE), forward=-1.0, mirrored=True)
    assert abs(wrap(found.bearing - HERE.bearing_to(GOAL))) < math.radians(5)


def test_a_forward_camera_is_refused():
    image = Rig(WORLD, Optics("forward")).image(GOAL)
    with pytest.raises(CameraError, match="all-round"):
        panoloc.home(image, image, "forward")


def test_the_command(tmp_path, command):
    cv2.imwrite(str(tmp_path / "goal.png"), SNAPSHOT)
    cv2.imwrite(str(tmp_path / "here.png"), RIG.image(HERE))
    at_goal, away = command("home", tmp_path / "goal.png", tmp_path).rows
    assert at_goal["bearing_deg"] == ""
    assert float(away["bearing_deg"]) == pytest.approx(math.degrees(HERE.bearing_to(GOAL)), abs=5)
    assert "several images" in command("home", tmp_path, tmp_path).err
