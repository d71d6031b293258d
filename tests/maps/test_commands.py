"""`info` and `label`."""

import csv
import io
import json

import numpy as np
import pytest
from maps.trials import forge, graph_map, is_refusal, records, run, sql

import panoloc
from panoloc import Pose, maps
from panoloc.errors import MethodError, RouteError
from panoloc.maps import Link
from panoloc.maps.labels import BUCKETS, label_hash


def info(path, *options):
    ended = run("info", path, "--format", "jsonl", *options)
    assert ended.code == 0, ended.err
    rows = [tuple(json.loads(line).values()) for line in ended.out.splitlines()]
    return {row[0]: row[1] for row in rows}, [row for row in rows if row[2] is not None]


def test_info_describes_a_built_map(made):
    facts, lists = info(made.both_map, "--check")
    wanted = {"places": 16, "poses": 16, "connected_parts": 1, "method": "edges", "check": "ok"}
    assert facts.items() >= (wanted | {"camera": "panorama", "image_size": "768x128"}).items()
    assert facts["bytes_per_place"] == round(made.both_map.stat().st_size / 16)
    assert 0 < facts["self_test_error_m"] < 0.2
    assert lists == [("pass", "east", 10, 0), ("pass", "west", 10, 6), ("label", "room", 16, 0)]


def test_info_counts_links_parts_and_poses(tmp_path):
    links = [(a, Link(b, 1, 0.0, 0.0, 1.0)) for a, b in [(0, 1), (4, 3), (4, 5), (5, 3)]]
    poses = [Pose(1, 2), Pose(4, 7), *[None] * 4]
    facts, lists = info(graph_map(tmp_path / "a.map", poses, links, {4: "hall", 2: "hall"}))
    wanted = {"links": 4, "connected_parts": 3, "poses": 2, "span_x_m": 3, "span_y_m": 5}
    assert facts.items() >= wanted.items() and "check" not in facts
    parts = [("part", 0, 3, 3), ("part", 1, 2, 0), ("part", 2, 1, 2)]
    assert lists == [("pass", "pass", 6, 0), *parts, ("label", "hall", 2, 2)]


def test_info_names_the_flag_for_a_mounting_in_doubt(made, tmp_path):
    panoloc.build([made.frames[0].image], tmp_path / "one.map", method="fourier:terms=3").close()
    facts, _ = info(tmp_path / "one.map", "--report", tmp_path / "one.html")
    assert "--forward-deg" in facts["mounting_doubts"]
    assert (facts["parameters"], facts["self_test_error_m"]) == ("terms=3,rows=16", None)


def test_a_users_own_method_is_needed_only_to_search(made, tmp_path):
    def rows(image, count=48):
        return image.mean(axis=1)[:count]

    path = tmp_path / "own.map"
    panoloc.build(made.east, path, method=rows).close()
    assert run("label", path, 2, "dock").code == 0
    facts, lists = info(path, "--check", "--report", tmp_path / "own.html")
    assert facts["method"] == "rows" and ("label", "dock", 1, 2) in lists
    assert panoloc.Map.open(path, rows).find("dock") == [2]
    for wrong, words in (None, "pass it again"), (np.sort, "made with the method 'rows'"):
        with pytest.raises(MethodError, match=words):
            panoloc.Map.open(path, wrong)
    rows.__defaults__ = (20,)
    with pytest.raises(MethodError, match="gives other keys"):
        panoloc.Map.open(path, rows)


def test_text_stays_text_in_csv(tmp_path):
    labels = {0: '=HYPERLINK("x")', 1: 'a, "b"'}
    path = graph_map(tmp_path / "a.map", [None] * 2, [], labels, name="@caf\udce9")
    values = [row["value"] for row in csv.DictReader(io.StringIO(run("info", path).out))]
    assert {"'" + labels[0], labels[1], "'@caf?"} <= set(values)


def test_labels_are_set_shared_and_removed(made, path):
    assert "it was 'room'" in run("label", path, 3, " Café  bar ").err
    assert maps.label(path, 7, "CAFÉ BAR").label == "room"
    with panoloc.Map.open(path) as site:
        assert site.find("cafe\u0301 bar") == [3, 7]
        assert site.find("5") == site.find(5) == [5]
        assert run("label", path, 3, "").code == 0
        assert site.place(3).label == ""
        assert "rather than place number 5" in run("label", path, 1, "5").err
        assert (site.find("5"), site.find(5)) == ([1], [5])
        with pytest.raises(RouteError, match="its labels are: '5', 'CAFÉ BAR', 'room'"):
            site.find("cellar")
    for place in 1, 3, 7:
        maps.label(path, place, "room")
    assert records(path) == records(made.east_map)


def test_finding_a_label_reads_no_place(tmp_path):
    labels = {number: f"Shelf  {number % 150}" for number in range(1, 300)}
    path = graph_map(tmp_path / "a.map", [None] * 300, [], labels)
    sql(path, "DELETE FROM places")
    with maps.StoredMap.open(path) as site:
        assert [site.find(f"shelf {n}") for n in range(1, 150)] == [
            [n, n + 150] for n in range(1, 150)
        ]
        assert site.find("7") == [7]


def test_an_open_map_finds_no_label_among_later_places(made, path):
    with panoloc.Map.open(path) as site:
        panoloc.build(made.west, path, append=True).close()
        assert site.find("room") == list(range(10))
        site.check()
    with panoloc.Map.open(path) as site:
        assert site.find("room") == list(range(len(site))) and len(site) > 10


def test_an_index_that_has_lost_a_label_fails_the_check(path):
    forge(path, "labels", label_hash("room") % BUCKETS, lambda data: data[12:])
    assert is_refusal(run("info", path, "--check"), "index of labels")


@pytest.mark.parametrize(
    ("place", "name", "words"),
    [
        (10, "hall", "from 0 to 9"),
        (10**30, "hall", "from 0 to 9"),
        (0, "x" * 1001, "at most 1000"),
        (0, "two\nlines", "one line"),
        (0, "caf\udce9", "one line"),
    ],
    ids=["past the end", "huge", "long", "two lines", "not text"],
)
def test_a_bad_label_changes_nothing(made, path, place, name, words):
    assert is_refusal(run("label", path, place, name), words)
    assert path.read_bytes() == made.east_map.read_bytes()


def test_a_merge_may_replace_only_its_first_map(made, path):
    maps.label(path, 8, "dock")
    before, alias = path.read_bytes(), path.with_name("alias.map")
    alias.symlink_to(path)
    assert is_refusal(run("merge", made.west_map, path, "-o", alias, "--overwrite"), "an input")
    assert is_refusal(run("merge", path, made.west_map, "-o", path), "--overwrite")
    assert path.read_bytes() == before

    def held(site):
        return [(site.place(number), site.view_jpeg(number)) for number in range(10)]

    with maps.StoredMap.open(path) as site:
        places = held(site)
    with panoloc.merge([path, made.west_map], path, overwrite=True) as site:
        assert (held(site), site.find("dock"), len(site)) == (places, [8], 16)


def test_a_report_overwrites_nothing_unasked(made, path):
    page = path.with_suffix(".html")
    page.write_text("mine")
    assert is_refusal(run("info", path, "--report", page, "--overwrite"), "not this command's own")
    assert is_refusal(run("info", path, "--report", path, "--overwrite"), "also an input")
    assert page.read_text() == "mine" and path.read_bytes() == made.east_map.read_bytes()
    page.unlink()
    assert run("info", path, "--report", page).code == 0
    assert is_refusal(run("info", path, "--report", page), "--overwrite")
    assert run("info", path, "--report", page, "--overwrite").code == 0
    assert page.read_text().count("data:image/jpeg") == 10
