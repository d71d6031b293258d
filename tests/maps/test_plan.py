"""Floors, walls and the floor plan on the map's page."""

import csv
import io
import math
from dataclasses import replace

import numpy as np
import pytest
from maps.browser import MARKUP, data_of, needs_browser, visit
from maps.test_report import oblong, ring_links, summary_of
from maps.trials import graph_map
from PIL import Image

import panoloc
from panoloc import Pose, Pose3D, maps
from panoloc.report.map_drawing import Drawing
from panoloc.report.map_page import write_map_report
from panoloc.report.walls import floors_of, wall_points
from panoloc.simulation import room


@pytest.fixture
def plan(tmp_path):
    """30 by 20 m, from (25, -5), turned a quarter to the left."""
    Image.new("L", (600, 400), 254).save(tmp_path / "floor.pgm")
    text = f"image: floor.pgm\nresolution: 0.05\norigin: [25, -5, {math.pi / 2}]\nnegate: 0\n"
    (tmp_path / "floor.yaml").write_text(text)
    return tmp_path / "floor.yaml"


def two_floors():
    """Once round downstairs, up a stair of nine steps, and once round above, swaying."""
    heights = [1.4] * 60 + np.linspace(1.7, 4.1, 9).tolist() + [4.4] * 60
    spots = [*oblong(), *oblong()[:9], *oblong()]
    return [
        Pose3D(x, y, z + 0.1 * math.sin(n), yaw)
        for n, ((x, y, yaw), z) in enumerate(zip(spots, heights, strict=True))
    ]


def test_floors_are_where_places_dwell(tmp_path):
    floors = floors_of(summary_of(tmp_path, two_floors(), []))
    assert floors[:63].tolist() == [0] * 63 and floors[66:].tolist() == [1] * 63


def test_the_walls_drawn_lie_on_the_true_ones(made):
    with maps.StoredMap.open(made.both_map) as site:
        owners, offsets = wall_points(site, range(len(site)))
        points = site.place_table().poses[owners, :2] + offsets
    solids = [*room().walls, *room().furniture]
    misses = np.min([solid.distance(*points.T) for solid in solids], axis=0)
    assert len(points) > 200 and np.quantile(misses, 0.8) < 0.15
    assert np.mean([solid.grown(-0.5).distance(*points.T) == 0 for solid in solids]) < 0.01


def test_walls_further_off_than_the_path_is_long_keep_their_distance(tmp_path):
    drawing = Drawing(summary_of(tmp_path, [Pose(0, 0), Pose(1, 0)], []), None)
    [wall] = drawing.beside(np.array([0]), np.array([[4.0, -3.0]]))
    assert (wall - drawing.spots[0]) / drawing.scale == pytest.approx([4, 3])


def test_depths_that_were_only_guessed_are_no_walls(made, tmp_path):
    with panoloc.build(made.frames[:1], tmp_path / "one.map") as site:
        assert len(site.landmarks(0)[0]) > 20 and not len(wall_points(site, [0])[0])


@needs_browser
def test_one_floor_shows_at_a_time(tmp_path):
    write_map_report(summary_of(tmp_path, two_floors(), []), tmp_path / "a.html")
    steps = """
    const look = () => [text("name"), groups.map(group => group.getBoundingClientRect().width > 0)];
    mouse("pointermove", spot(25)); const below = look();
    set("floor", 1); mouse("pointermove", spot(25)); const above = look();
    set("number", 30); return [below, above, look()];"""
    assert visit(tmp_path / "a.html", steps) == [
        ["Place 25", [True, False]],
        ["Place 94", [False, True]],
        ["Place 30", [True, False]],
    ]


PAIR = """
const picture = $("picture").transform.baseVal.consolidate().matrix;
const pair = ({x, y}) => [x, y];
const onPlan = (x, y) => pair(new DOMPoint(x, y).matrixTransform(picture));
if (!$("pairing").checked) $("pairing").click();
tap(spot(0)); tap(onPlan(0.5, 0.5));
tap(spot(25)); tap(onPlan(0.9, 0.9));
tap(spot(25)); tap(onPlan(0.1, 0.25));
tap(spot(40)); tap(onPlan(0.3, 0.3)); $("undo").click();
const saved = decodeURIComponent($("save").href.split(",")[1]);
return [$("rows").value, saved, spot(0), onPlan(1 / 6, -0.25)];
"""


@needs_browser
@pytest.mark.parametrize("posed", [True, False])
def test_clicking_a_place_and_then_the_plan_gives_a_row(command, tmp_path, plan, posed):
    poses, page = oblong(), tmp_path / "a.html"
    path = tmp_path / "a.map"
    graph_map(path, poses if posed else [None] * 60, ring_links(poses), frame=f"a,{MARKUP}")
    assert command("info", path, "--report", page, "--plan", plan).code == 0
    shown, saved, first, world_origin = visit(page, PAIR)
    header, *rows = csv.reader(io.StringIO(shown))
    assert saved == shown and header == ["filename", "x", "y"]
    assert [row[0] for row in rows] == [f"a,{MARKUP}"] * 2
    spots = [list(map(float, row[1:])) for row in rows]
    np.testing.assert_allclose(spots, [(15, 10), (10, -2)], atol=0.1)
    assert (math.dist(first, world_origin) < 5) == posed


@needs_browser
def test_the_rows_from_two_pairs_put_the_map_on_the_plan(command, made, tmp_path, plan):
    path, page, table = (tmp_path / name for name in ("a.map", "a.html", "poses.csv"))
    panoloc.build([replace(f, pose=None) for f in made.frames[:8]], path, thin=False).close()
    assert command("info", path, "--report", page, "--plan", plan).code == 0
    truth = [Pose(12, 8, 1.0).compose(frame.pose) for frame in made.frames[:8]]
    steps = "const at = (x, y) => [(x - corner[0]) * metre, (corner[1] - y) * metre];"
    steps += "".join(f"tap(spot({n})); tap(at({truth[n].x}, {truth[n].y}));" for n in (0, 7))
    table.write_text(visit(page, steps + 'return $("rows").value;'))
    with panoloc.align(path, poses=table) as site:
        assert all(truth[each.number].distance_to(each.pose) < 0.2 for each in site.places())


def test_a_large_image_is_shrunk_and_keeps_its_size_in_metres(command, path, tmp_path):
    noise = np.random.default_rng(0).integers(2, size=(100, 6000), dtype=np.uint8)
    Image.fromarray(255 * noise).save(picture := tmp_path / "floor.png")
    page = tmp_path / "a.html"
    assert (
        command("info", path, "--report", page, "--plan", picture, "--plan-scale", 0.01).code == 0
    )
    assert data_of(page)["metre"] == pytest.approx(100_000 / 60, rel=0.01)
    assert page.stat().st_size < 300_000


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"image: floor.pgm\norigin: [0, 0, 0]", "`resolution`"),
        (b"image: floor.pgm\nresolution: .nan\norigin: [0, 0, 0]", "$.resolution"),
        (b"image: gone.pgm\nresolution: 1\norigin: [0, 0, 0]", "gone.pgm: can't be read"),
        (b"image: floor.yaml\nresolution: 1\norigin: [0, 0, 0]", "give a PNG"),
        (b"image: [", "not YAML"),
        (b"\xff\xfe", "a plan needs"),
    ],
)
def test_a_bad_plan_gets_one_line(command, path, plan, content, words):
    plan.write_bytes(content)
    result = command("info", path, "--report", path.with_suffix(".html"), "--plan", plan)
    assert (result.code, result.out, result.err.count("\n")) == (1, "", 1) and words in result.err
    assert not path.with_suffix(".html").exists()


def test_the_plans_options_must_fit_together(command, path, plan):
    info, picture = ("info", path, "--report", path.with_suffix(".html")), plan.with_suffix(".pgm")
    assert "with --plan-scale" in command(*info, "--plan", picture).err
    assert "its own scale" in command(*info, "--plan", plan, "--plan-scale", 1).err
    assert "needs --plan" in command(*info, "--plan-scale", 1).err
    assert "needs --report" in command("info", path, "--plan", plan).err
    assert "also an input" in command("info", path, "--plan", plan, "--report", picture).err
