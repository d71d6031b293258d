"""Maps of format 1 are released: they open whole, take changes, and are never harmed."""

import shutil
import signal
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from maps.test_damage import answers, damaged_copies, use
from maps.trials import FULL, KEPT, Child, beside, forge, is_refusal, limit_files, run, sql

import panoloc
from panoloc import maps
from panoloc.errors import MapError
from panoloc.geometry import wrap
from panoloc.maps.file import FORMAT_VERSION
from panoloc.maps.format1 import OldFile
from panoloc.simulation import Optics, Rig, room

OLD = KEPT / "format-1"
EDGES = OLD / "panorama.edges.map"
EVERY = [pytest.param(path, id=path.stem) for path in sorted(OLD.glob("*.map"))]
SEARCHABLE = [
    pytest.param(*each.values, id=each.id, marks=[pytest.mark.model] * ("dinov2" in each.id))
    for each in EVERY
]


@pytest.fixture
def old(tmp_path):
    return shutil.copyfile(EDGES, tmp_path / "old.map")


def images_of(kept):
    return kept.with_name(kept.name.partition(".")[0])


def contents(path):
    with maps.StoredMap.open(path) as site:
        passes = [(name, places.tolist()) for name, places in site.passes()]
        return list(site.places()), list(site.all_links()), passes


def fixes(path, kept):
    with panoloc.Map.open(path) as site:
        return [fix for _, fix in panoloc.Locator(site, min_confidence=0).run(images_of(kept))]


@pytest.mark.parametrize("kept", EVERY)
def test_all_that_the_old_records_hold_is_read(kept, tmp_path):
    path = shutil.copyfile(kept, tmp_path / "old.map")
    places, links, passes = contents(path)

    def stored(table):
        return [data for (data,) in sql(path, f"SELECT data FROM {table} ORDER BY id")]

    for place, data in zip(places, stored("places"), strict=True):
        assert place.pose == struct.unpack_from("<3d", data)
        assert (place.frame + place.label).encode() == data[28:]
    for own, data in zip(links, stored("links"), strict=True):
        now, then = np.array(sorted(own)), np.array(sorted(struct.iter_unpack("<Ib3f", data)))
        np.testing.assert_allclose(now[:, [0, 1, 4]], then[:, [0, 1, 4]])
        np.testing.assert_allclose(wrap(now[:, 2:4] - then[:, 2:4]), 0, atol=1e-5)
    assert stored("passes") == [
        struct.pack(f"<{len(numbers) + 1}I", len(numbers), *numbers) + name.encode()
        for name, numbers in passes
    ]


@pytest.mark.parametrize("kept", SEARCHABLE)
def test_a_label_upgrades_it_and_changes_nothing_else(kept, tmp_path):
    path = shutil.copyfile(kept, tmp_path / "old.map")
    path.chmod(0o640)
    (places, *rest), before = contents(path), fixes(path, kept)
    assert maps.label(path, 4, "dock") == places[4]
    assert contents(path) == ([*places[:4], places[4]._replace(label="dock")], *rest)
    assert fixes(path, kept) == before
    maps.check(path)
    assert sql(path, "PRAGMA user_version") == [(FORMAT_VERSION,)]
    assert path.stat().st_mode & 0o777 == 0o640 and not beside(path)


def test_a_fix_is_as_sure_as_the_old_self_test_found():
    """If it were too unsure, the tracker would smooth good positions into worse ones."""
    rig, poses = Rig(room(), Optics("panorama", (384, 64))), room().tour(0.4, start=0.15)[:4]
    with panoloc.Map.open(EDGES) as site:
        for frame, fix in panoloc.Tracker(site).run(list(rig.frames(poses))):
            assert fix.pose.distance_to(frame.pose) < 0.02 and fix.uncertainty < 0.04


def test_new_ground_is_appended_and_joined(made, old):
    places, links, passes = contents(old)
    frames = list(Rig(room(), Optics("panorama", (384, 64))).frames(room().tour(0.4)[4:9]))
    with panoloc.build(frames, old, append=True) as site:
        assert len(site) == 9 and not site.graph.parts().any()
        assert panoloc.route(site, "café", 8).places[-1] == 8
        assert panoloc.Locator(site).locate(frames[-1].image).place == 8
    now = contents(old)
    assert now[0][:5] == places and now[2][:1] == passes
    for before, after in zip(links, now[1], strict=False):
        assert {link.to for link in before} <= {link.to for link in after}


@pytest.mark.parametrize("order", [1, -1], ids=["old first", "old second"])
def test_it_merges_with_a_map_of_todays_format(made, old, order):
    with panoloc.merge([old, made.east_map][::order], old.with_name("both.map")) as site:
        site.check()
        assert len(site.passes()) == 2 and not site.graph.parts().any()
        locator = panoloc.Locator(site)
        for frame in made.frames[:10]:
            assert locator.locate(frame.image).pose.distance_to(frame.pose) < 0.05
        [cafe] = site.find("café")
        assert site.place(cafe).pose == pytest.approx(made.frames[2].pose, abs=1e-3)
        assert len(site) <= 11  # A spot with two labels is kept twice.
    assert old.read_bytes() == EDGES.read_bytes()


@pytest.mark.parametrize("name", ["forward.edges", "panorama.edges"])
def test_it_merges_with_itself_in_place(tmp_path, name):
    path = shutil.copyfile(OLD / f"{name}.map", tmp_path / "old.map")
    places, links, _ = contents(path)
    panoloc.merge([path, path], path, overwrite=True).close()
    merged = contents(path)
    assert merged[0] == places and len(merged[2]) == 2
    for now, before in zip(merged[1], links, strict=True):  # A merge may measure them again.
        assert [(link.to, link.driven) for link in now] == [link[:2] for link in before]


def test_reading_writes_nothing(old):
    elsewhere = old.parent / "pages" / "old.html"
    for words in (
        ("info", old, "--check", "--report", elsewhere),
        ("locate", old, images_of(EDGES), "--track"),
        ("route", old, 0, "café"),
        ("export", old),
    ):
        assert run(*words).code == 0
    assert old.read_bytes() == EDGES.read_bytes() and beside(old) == {"pages"}


@pytest.mark.parametrize(("job", "fatal"), [("label", False), ("label", True), ("append", False)])
def test_an_upgrade_that_stops_leaves_the_old_file_whole(old, job, fatal):
    appending = "build", images_of(EDGES), "-o", old, "--append"
    words = ("label", old, 0, "dock") if job == "label" else appending
    whole = old.stat().st_size
    for size in range(1000, whole, 2000 if FULL else whole - 2000):
        ended = run(*words, before=limit_files(size, fatal=fatal))
        assert ended.code == -signal.SIGXFSZ if fatal else is_refusal(ended, ""), ended
        assert old.read_bytes() == EDGES.read_bytes()
    assert run(*words).code == 0 and not beside(old)


def test_a_refused_change_upgrades_nothing(old):
    assert is_refusal(run("label", old, 99, "dock"), "from 0 to 4")
    assert old.read_bytes() == EDGES.read_bytes() and not beside(old)


def test_writers_that_meet_at_an_old_map_take_turns(old):
    children = [Child("label", old, number, f"spot {number}") for number in range(4)]
    assert [(ended := child.wait()).code and ended.err for child in children] == [0] * 4
    assert [place.label for place in contents(old)[0][:4]] == [f"spot {n}" for n in range(4)]


def test_flips_and_cuts_give_the_same_answer_or_our_error(old):
    frames = list(panoloc.read(images_of(EDGES)))[:1]
    right, refused = answers(old, frames), 0
    for _, data in damaged_copies(EDGES.read_bytes(), 300 if FULL else 10):
        old.write_bytes(data)
        found = answers(old, frames) or {}
        assert found == {number: right[number] for number in found}
        refused += "whole" not in found.values()
    assert refused


@pytest.mark.parametrize("table", OldFile.largest)
def test_damage_in_any_table_stops_an_upgrade(old, table):
    sql(old, f"UPDATE {table} SET crc = crc + 1 WHERE id = 0")
    before = old.read_bytes()
    for job in maps.check, lambda path: maps.label(path, 3, "dock"):
        with pytest.raises(MapError, match=f"damaged .record 0 of its {table}"):
            job(old)
    assert old.read_bytes() == before and not beside(old)


@given(
    st.sampled_from(sorted(OldFile.largest)), st.integers(0, 200), st.integers(0, 8), st.binary()
)
def test_any_old_record_with_the_right_checksum_is_survived(made, table, at, cut, patch):
    path = shutil.copyfile(EDGES, made.east_map.with_name("forged.map"))
    forge(path, table, 0, lambda data: data[:at] + patch + data[at + cut :])
    use(path, next(iter(panoloc.read(images_of(EDGES)))).image)
