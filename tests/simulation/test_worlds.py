import csv
import math
from itertools import pairwise

import numpy as np
import pytest
from typer.testing import CliRunner

from panoloc.cli import make_app
from panoloc.errors import RouteError, SourceError
from panoloc.geometry import Pose
from panoloc.simulation import Rect, Robot, building, corridor, room, warehouse

BUILDING, ROOM = building(0), room(0)


@pytest.mark.parametrize("world", [BUILDING, building(1), building(2), warehouse(0)])
def test_a_tour_visits_every_room_and_faces_where_it_goes(world):
    tour = world.tour(0.1)
    assert {world.room_at(p.x, p.y) for p in tour} == set(world.rooms)
    assert min(world.clearance(p.x, p.y) for p in tour) >= 0.45
    for here, there in pairwise(tour):
        assert here.distance_to(there) == pytest.approx(0.1, abs=0.005)
        assert abs(here.bearing_to(there)) < 0.25


def test_an_offset_tour_keeps_clear():
    tour = BUILDING.tour(0.1, offset=0.4, weave=0.1)
    assert min(BUILDING.clearance(p.x, p.y) for p in tour) > 0.25


def test_the_corridor_has_90_places_and_a_pass_to_their_left():
    world = corridor(0)
    assert len(world.tour(0.5)) == 90
    assert world.tour(0.5, offset=0.1, start=0.2)[4] == pytest.approx((2.2, 0.1, 0))


def test_the_middle_of_the_room_is_free_for_a_grid():
    assert len(ROOM.grid(0.2, Rect(0, 0, 3.4, 2.4))) == 18 * 13
    assert all(ROOM.clearance(p.x, p.y) >= 0.45 for p in ROOM.grid(0.3))


def test_a_path_goes_round_walls():
    tour = BUILDING.tour()
    start, goal = tour[25], tour[300]
    path = BUILDING.path(start, goal)
    assert not BUILDING.sees(start, goal)
    assert all(BUILDING.sees(a, b) and a.distance_to(b) < 0.26 for a, b in pairwise(path))
    assert (path[0][:2], path[-1][:2]) == (pytest.approx(start[:2]), goal[:2])
    assert min(BUILDING.clearance(p.x, p.y) for p in path) >= 0.45
    assert BUILDING.path(start, start)[-1][:2] == start[:2]
    with pytest.raises(RouteError):
        BUILDING.path(start, BUILDING.walls[0].centre)


def test_a_robot_drives_arcs_and_its_odometry_misses_the_slip():
    exact, slipping = Robot(ROOM, Pose(1, 1), slip=0), Robot(ROOM, Pose(1, 1), slip=0.1)
    for _ in range(10):
        for robot in (exact, slipping):
            robot.drive(math.pi / 2, math.pi / 2, 0.1)
    assert exact.pose == pytest.approx((2, 2, math.pi / 2))
    assert slipping.odometry == pytest.approx((1, 1, math.pi / 2))
    assert 0.005 < slipping.pose.distance_to(exact.pose) < 0.6
    assert not exact.collided


def test_a_wall_stops_a_robot_however_fast():
    robot = Robot(ROOM, Pose(1, 1), slip=0)
    robot.drive(100, 0, 1)
    assert robot.collided
    assert 0.2 <= ROOM.clearance(*robot.pose[:2]) < 0.26


@pytest.mark.parametrize("layout", [[], ["--grid"]])
def test_simulate_writes_passes_and_overwrites_nothing(tmp_path, layout):
    command = ["simulate", "-o", str(tmp_path), "--scene", "room", "--spacing", "2", *layout]
    assert CliRunner().invoke(make_app(), command).exit_code == 0
    for name in ("map", "same-day", "other-day"):
        with (tmp_path / name / "poses.csv").open() as file:
            rows = list(csv.DictReader(file))
        assert [row["filename"] for row in rows] == sorted(
            image.name for image in (tmp_path / name).glob("*.png")
        )
        assert np.unique([row["label"] for row in rows]) == ["room"]
    assert isinstance(CliRunner().invoke(make_app(), command).exception, SourceError)


def test_a_grid_that_misses_the_floor_is_refused(tmp_path):
    command = ["simulate", "-o", str(tmp_path), "--scene", "room", "--grid", "--spacing", "5"]
    assert "smaller spacing" in str(CliRunner().invoke(make_app(), command).exception)
    assert not any(tmp_path.iterdir())
