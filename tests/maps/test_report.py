"""The map's page, and its layout without poses."""

import math
import re

import numpy as np
from maps.browser import MARKUP, needs_browser, visit
from maps.trials import graph_map

from panoloc import Pose, maps
from panoloc.maps import Link
from panoloc.maps.summary import Summary
from panoloc.report import map_drawing, map_page
from panoloc.report.map_layout import lay_out


def oblong(width=20, height=10):
    """Once round, to the left, a metre a step."""
    poses = [Pose(0, 0)]
    for side in width, height, width, height:
        for step in range(side):
            poses.append(poses[-1].compose(Pose(1, 0, math.pi / 2 * (step == side - 1))))
    return poses[:-1]


def ring_links(poses, first=0):
    for a, here in enumerate(poses):
        b = (a + 1) % len(poses)
        turn = here.step_to(poses[b]).yaw
        yield first + a, Link(first + b, 1, here.bearing_to(poses[b]), turn, 1.0)


def summary_of(tmp_path, *what, **options):
    return Summary.of(maps.StoredMap.open(graph_map(tmp_path / "a.map", *what, **options)))


def test_parts_lie_apart_and_places_with_no_pose_follow_their_links(tmp_path):
    poses = [Pose(100, 50, 1.0).compose(pose) for pose in oblong()]
    links = [link for first in (0, 60, 120) for link in ring_links(poses, first=first)]
    spots = lay_out(summary_of(tmp_path, [*poses[:5], *[None] * 176], links))
    np.testing.assert_allclose(spots[:5], np.array(poses)[:5, :2])
    np.testing.assert_allclose(spots[[5, 59]], spots[[4, 0]])
    boxes = [(part.min(axis=0), part.max(axis=0)) for part in np.split(spots, [60, 120, 180])]
    for at, (low, high) in enumerate(boxes):
        assert all(((low > top) | (high < bottom)).any() for bottom, top in boxes[:at])


def test_a_loop_stays_open_without_directions(tmp_path):
    links = [(a, Link((a + 1) % 40, 1, 0.0, 0.0, 1.0)) for a in range(40)]
    summary = summary_of(tmp_path, [None] * 41, links)
    ring = lay_out(summary)[:40]
    assert np.hypot(*(ring - np.roll(ring, 1, axis=0)).T).max() < 2.5
    assert np.hypot(*(ring - ring.mean(axis=0)).T).min() > 5


def test_a_large_map_is_thinned_but_keeps_its_labels(tmp_path, monkeypatch):
    monkeypatch.setattr(map_drawing, "MOST_PLACES", 30)
    monkeypatch.setattr(map_drawing, "MOST_LINKS", 100)
    poses = oblong(100, 50)
    summary = summary_of(tmp_path, poses, ring_links(poses), {77: "dock"})
    map_page.write_map_report(summary, tmp_path / "a.html")
    text = (tmp_path / "a.html").read_text()
    numbers = [int(number) for number in re.findall(r'"number": (\d+)', text)]
    assert 77 in numbers and 10 < len(numbers) <= 32 and np.diff([*numbers, 300]).max() < 40
    assert 40 < len(re.findall(r"M\d+ \d+L", text)) <= 100
    assert f"{len(numbers)} of its 300 places" in text


@needs_browser
def test_pointing_shows_a_place_and_markup_stays_text(tmp_path):
    summary = summary_of(tmp_path, [None] * 60, ring_links(oblong()), {25: MARKUP}, MARKUP, MARKUP)
    map_page.write_map_report(summary, tmp_path / "a.html")
    steps = """
    const seen = [], look = () => seen.push([text("name"), text("about")]);
    const width = $("view").naturalWidth;
    mouse("pointermove", spot(25)); look();
    mouse("wheel", spot(7)); mouse("wheel", spot(7)); mouse("pointermove", spot(8)); look();
    tap(spot(7)); mouse("pointermove", spot(8)); look();
    document.querySelector("button").click(); look();
    return [seen, pixel < whole, width];"""
    names = f"Place 25: {MARKUP}", "Place 8", "Place 7", f"Place 25: {MARKUP}"
    assert visit(tmp_path / "a.html", steps) == [[[name, MARKUP] for name in names], True, 384]
