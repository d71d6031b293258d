import itertools
import math
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import dijkstra

import panoloc
from panoloc.errors import RouteError
from panoloc.geometry import Pose
from panoloc.maps import Link
from panoloc.navigation.graph import shortest_way
from panoloc.simulation import Optics, Rig, corridor


def graph(links, all_round=True):
    camera = SimpleNamespace(extent=SimpleNamespace(wraps=all_round))
    return SimpleNamespace(links=links, camera=camera)


@given(st.integers(0, 10**6))
def test_the_way_is_as_short_as_scipy_finds(seed):
    random = np.random.default_rng(seed)
    lengths = np.triu(random.uniform(0.1, 1, (30, 30)) * (random.random((30, 30)) < 0.09), 1)
    lengths += lengths.T
    site = graph(lambda n: [Link(m, 0, 0, 0, lengths[n, m]) for m in np.flatnonzero(lengths[n])])
    way, best = shortest_way(site, [0], [28, 29]), dijkstra(lengths, indices=0)[28:].min()
    if math.isinf(best):
        assert way is None
    else:
        assert way[0] == 0 and way[-1] >= 28
        assert sum(lengths[step] for step in itertools.pairwise(way)) == pytest.approx(best)


def test_only_the_surroundings_of_the_way_are_read():
    asked = []

    def endless_line(n):
        asked.append(n)
        return [] if n < 0 else [Link(n + 1, 1, 0, 0, 1), Link(n - 1, -1, math.pi, 0, 1)]

    assert shortest_way(graph(endless_line), [500_000], [500_020]) == [*range(500_000, 500_021)]
    assert shortest_way(graph(endless_line), [500_000], [-5]) is None
    assert len(asked) < 60


def test_a_forward_camera_goes_round_a_loop_as_taught():
    ring = graph(lambda n: [Link((n + d) % 6, d, 0, 0, 1) for d in (1, -1)], all_round=False)
    assert shortest_way(ring, [1], [0]) == [1, 2, 3, 4, 5, 0]


def test_instructions_give_turns_and_steps(plain):
    way = panoloc.route(plain.map, " dock", "=DESK")
    said = [instruction.text for instruction in way.instructions]
    assert way.metres is None and "steps" in said[0] and said[-1] == "Arrive at =desk."
    assert [text.split()[1] for text in said[1:-1]] == ["left", "left"]
    for back in (
        panoloc.route(plain.map, "=desk", "dock"),
        panoloc.route(plain.map, "dock", "=desk", mirrored=True),
    ):
        assert [step.text.split()[1] for step in back.instructions[1:-1]] == ["right", "right"]


def test_a_label_on_several_places_leads_to_their_middle(posed):
    first, *_, last = posed.map.find("=desk")
    assert first < panoloc.route(posed.map, 0, "=desk").places[-1] < last


def test_poses_give_metres(posed):
    way = panoloc.route(posed.map, 0, 5)
    assert way.metres == pytest.approx(2.0, abs=0.01) and "2.0 m" in way.instructions[0].text
    assert panoloc.route(posed.map, 3, 3).places == [3]


def test_sides_are_left_out_while_in_doubt(teach):
    site = teach(Optics("mirror", (320, 240)), spacing=0.4, count=14, thin=False).map
    assert "degrees" in panoloc.route(site, 0, 13).instructions[1].text
    assert "left" in panoloc.route(site, 0, 13, mirrored=False).instructions[1].text


def test_what_is_unknown_or_unconnected_is_an_error(plain, tmp_path):
    stranger = Rig(corridor())
    for goal, cause in (
        ("attic", "labelled"),
        (999, "no place"),
        (stranger.image(Pose(9, 0)), "rec"),
    ):
        with pytest.raises(RouteError, match=cause):
            panoloc.route(plain.map, 0, goal)
    panoloc.build(plain.frames[:8], tmp_path / "two.map").close()
    elsewhere = [stranger.image(Pose(0.3 * n, 0)) for n in range(4)]
    site = panoloc.build(elsewhere, tmp_path / "two.map", append=True)
    with pytest.raises(RouteError, match="no way leads"):
        panoloc.route(site, 0, len(site) - 1)


def test_the_command_takes_a_photo(posed, tmp_path, command):
    cv2.imwrite(str(tmp_path / "here.png"), Rig(posed.world).image(Pose(1.2, 0.05, 2.0)))
    result = command("route", posed.map.path, tmp_path / "here.png", "=desk")
    rows = result.rows
    assert rows[0]["place"] == "3" and rows[-1]["instruction"] == "Arrive at =desk."
    assert not rows[-1]["label"].startswith("=")
