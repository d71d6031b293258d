"""`link` has the last word on where a robot can drive."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from maps.trials import KEPT

import panoloc
from panoloc import maps
from panoloc.errors import RouteError
from panoloc.simulation import Rig, room


@pytest.fixture(scope="module")
def frames():
    return list(Rig(room()).frames(room().tour(0.4)[:14]))


@pytest.fixture(scope="module")
def built(frames, tmp_path_factory):
    with panoloc.build(frames[:10], tmp_path_factory.mktemp("link") / "site.map") as site:
        return site.path


@pytest.fixture
def path(built, tmp_path):
    return shutil.copyfile(built, tmp_path / "site.map")


def link_of(path, start, end):
    with maps.StoredMap.open(path) as site:
        return next((link for link in site.links(start) if link.to == end), None)


def edge_of(path, start, end):
    with maps.StoredMap.open(path) as site:
        return site.edge(site.graph.edges_at(start)[end])


def test_a_cut_closes_a_way_and_a_link_opens_it_as_it_was(command, path):
    before, edge = link_of(path, 4, 5), edge_of(path, 4, 5)
    result = command("link", path, 5, 4, "--cut")
    assert (result.code, result.out) == (0, "") and "is cut" in result.err
    assert link_of(path, 4, 5) is link_of(path, 5, 4) is None
    assert edge_of(path, 4, 5).information.tolist() == edge.information.tolist()
    assert command("link", path, 5, 4).code == 0
    assert link_of(path, 4, 5) == before and before.driven == 1
    maps.check(path)


def test_a_cut_says_what_way_is_left(command, path):
    panoloc.link(path, 0, 2)
    assert "the places 0, 2, 1 still join" in command("link", path, 0, 1, "--cut").err
    assert "no way joins them" in command("link", path, 0, 2, "--cut").err
    with panoloc.Map.open(path) as site, pytest.raises(RouteError):
        panoloc.route(site, 0, 9)


@pytest.mark.parametrize("posed", [True, False])
def test_a_new_link_is_measured(frames, tmp_path, posed):
    path, given = tmp_path / "a.map", [f if posed else replace(f, pose=None) for f in frames[:8]]
    with panoloc.build(given, path, thin=False) as site:
        end = next(n for n in range(2, 8) if n not in site.graph.edges_at(1))
    panoloc.link(path, 1, end)
    link, (here, there) = link_of(path, 1, end), (frames[n].pose for n in (1, end))
    assert edge_of(path, 1, end).information[0, 0] > 0
    assert link.bearing == pytest.approx(here.bearing_to(there), abs=0.1)
    assert not posed or link.length == pytest.approx(here.distance_to(there))
    way = sum(link_of(path, n, n + 1).length for n in range(1, end))
    assert link.length == pytest.approx(way, rel=0.35)


def test_without_views_the_poses_give_the_direction_or_it_says_so(frames, tmp_path, caplog):
    def rows(image):
        return image.mean(axis=1)

    panoloc.build(frames, path := tmp_path / "own.map", method=rows).close()
    panoloc.link(path, np.int64(12), 0)
    assert link_of(path, 12, 0).bearing == pytest.approx(frames[12].pose.bearing_to(frames[0].pose))
    assert "straight ahead" not in caplog.text and len(panoloc.Map.open(path, rows)) == 14
    panoloc.build([f.image for f in frames], path, method=rows, thin=False, overwrite=True).close()
    panoloc.link(path, 12, 0)
    assert link_of(path, 12, 0) and "straight ahead" in caplog.text


def test_a_forward_cameras_link_leads_one_way_in_an_old_map(tmp_path):
    path = shutil.copyfile(KEPT / "format-1/forward.edges.map", tmp_path / "old.map")
    panoloc.link(path, 4, 0)
    with panoloc.Map.open(path) as site:
        assert panoloc.route(site, 4, 1).places == [4, 0, 1]
        assert panoloc.route(site, 0, 4).places != [0, 4]


def test_it_survives_driving_there_again(path, frames):
    panoloc.link(path, 4, 5, cut=True)
    panoloc.link(path, 0, 9)
    panoloc.link(path, 2, 8, cut=True)
    with panoloc.build(frames, path, append=True) as site:
        assert len(site) == 14
    assert not link_of(path, 4, 5) and link_of(path, 0, 9) and not link_of(path, 2, 8)


def test_it_survives_aligning_an_old_map(tmp_path):
    path = shutil.copyfile(KEPT / "format-1/panorama.edges.map", tmp_path / "old.map")
    panoloc.link(path, 1, 2, cut=True)
    panoloc.link(path, 4, 0)
    panoloc.align(path).close()
    assert not link_of(path, 1, 2) and link_of(path, 4, 0)


def test_it_stands_when_its_measurement_turns_out_false(path):
    panoloc.link(path, 4, 5)
    with maps.edit(path) as site:
        site.revise_edges([site.graph.edges_at(4)[5]])
    assert link_of(path, 4, 5) and not edge_of(path, 4, 5).information.any()


@pytest.mark.parametrize(
    "order",
    [1, -1],
    ids=["first map", "second map"],
)
def test_it_survives_a_merge(built, path, order):
    panoloc.link(path, 4, 5, cut=True)
    panoloc.link(path, 0, 9)
    panoloc.merge([path, built][::order], both := path.with_name("both.map")).close()
    assert not link_of(both, 4, 5) and link_of(both, 0, 9)


@pytest.mark.parametrize(("ends", "words"), [((3, 3), "two places"), ((3, 10), "from 0 to 9")])
def test_a_mistake_changes_nothing(command, built, path, ends, words):
    result = command("link", path, *ends)
    assert result.code == 1 and words in result.err and path.read_bytes() == built.read_bytes()
