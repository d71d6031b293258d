"""Several threads and several programs at one map."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from maps.trials import Child, edge_of, records, run

import panoloc
from panoloc import maps
from panoloc.errors import MapError
from panoloc.maps import editor, writing
from panoloc.maps.editor import Packed, create


@pytest.fixture
def impatient(monkeypatch):
    for name in "WAIT", "LONG_WAIT":
        monkeypatch.setattr(editor, name, 0)


def test_one_map_serves_several_threads(made, path):
    with panoloc.Map.open(path) as site:
        locator = panoloc.Locator(site, min_confidence=0)

        def ask(frame):
            return locator.locate(frame.image), list(site.places()), site.links(3)

        alone = list(map(ask, made.frames))
        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(ask, made.frames * 2)) == alone * 2


def brief(fix):
    """Code that was just compiled may differ in its last digits from that which was loaded."""
    return f"{fix.place} {fix.confidence:.4f} {fix.pose.x:.4f}"


def print_fix(given, image):
    locator = given if isinstance(given, panoloc.Locator) else panoloc.Locator(given)
    print(brief(locator.locate(image)), locator.min_confidence)


@pytest.mark.parametrize("least", [None, 0.25], ids=["map", "locator"])
def test_a_map_or_a_locator_can_be_sent_to_another_process(made, path, monkeypatch, least):
    monkeypatch.chdir(path.parent)
    with panoloc.Map.open(path.name) as site:
        monkeypatch.chdir(made.east)
        locator, image = panoloc.Locator(site, min_confidence=least or 0.9), made.frames[4].image
        fix = locator.locate(image)
        ended = run(print_fix, locator if least else site, image)
    assert fix.place == 4 and ended == (0, f"{brief(fix)} {locator.min_confidence}\n", "")


def test_a_closed_map_says_so(path):
    with panoloc.Map.open(path) as site:
        pass
    with pytest.raises(MapError, match="closed"):
        site.place(0)


def test_writers_take_turns_and_none_is_lost(path):
    children = [Child("label", path, number, f"spot {number}") for number in range(4)]
    assert [child.wait().code for child in children] == [0] * 4
    with maps.StoredMap.open(path) as site:
        assert [site.find(f"spot {number}") for number in range(4)] == [[n] for n in range(4)]


def test_a_second_writer_is_refused_in_the_end(made, path, impatient):
    with maps.edit(path) as site:
        site.set_label(0, "first")
        for second in (
            lambda: maps.label(path, 0, "second"),
            lambda: panoloc.build(made.west, path, append=True),
            lambda: panoloc.build(made.west, path, overwrite=True),
        ):
            with pytest.raises(MapError, match="another program is writing"):
                second()
    with maps.StoredMap.open(path) as site:
        assert site.find("first") == [0]


def copy_places(source, site, times=1):
    signature, packed = source.method.describe(source.view(0)), Packed.of(source, 0)
    for _ in range(times):
        site.add_place(maps.Place(0, "copy"), signature, packed)


def test_two_builds_of_one_new_map_cannot_both_go_ahead(made, tmp_path):
    path = tmp_path / "new.map"
    with panoloc.Map.open(made.east_map) as east, create(path, east.header, False) as site:
        with pytest.raises(MapError, match="another program is writing"):
            panoloc.build(made.west, path)
        copy_places(east, site)
    assert len(panoloc.Map.open(path)) == 1


def test_a_writer_that_waited_for_a_replaced_map_is_told(made, path, monkeypatch):
    waiting, check_writable = threading.Event(), writing.check_writable
    with ThreadPoolExecutor(1) as pool, panoloc.Map.open(made.east_map) as east:
        with create(path, east.header, overwrite=True) as site:
            copy_places(east, site)
            monkeypatch.setattr(
                writing, "check_writable", lambda path: (check_writable(path), waiting.set())
            )
            late = pool.submit(maps.label, path, 0, "late")
            assert waiting.wait(60)
        with pytest.raises(MapError, match="replaced meanwhile"):
            late.result()


def test_a_long_append_keeps_no_reader_out(made, path):
    with panoloc.Map.open(made.east_map) as east, maps.edit(path) as site:
        copy_places(east, site, times=1500)  # Far more than SQLite keeps in memory.
        assert records(path) == records(made.east_map)
    assert len(maps.StoredMap.open(path)) == 1510


def test_readers_during_an_append_see_a_whole_map(made, path):
    child, sizes = Child("build", made.west, "-o", path, "--append"), set()
    running = True
    while running:
        running = child.is_running()
        with panoloc.Map.open(path) as site:
            site.check()
            sizes.add((len(site), len(site.passes())))
    assert child.wait().code == 0
    assert sizes <= {(10, 1), max(sizes)} and max(sizes) > (10, 1)


def test_an_open_map_goes_on_as_it_was(made, tmp_path):
    def seen(site):
        passes = [(name, places.tolist()) for name, places in site.passes()]
        return list(site.places()), list(site.all_links()), passes, site.graph.edges.tolist()

    path = shutil.copyfile(made.east_map, tmp_path / "site.map")
    with panoloc.Map.open(path) as site:
        before = seen(site)
        with maps.edit(path) as longer:
            copy_places(site, longer)
            longer.connect([edge_of(9, maps.Link(10, 1, 0.0, 0.0, 1.0))])
            longer.add_pass("", [9, 10], continues=True)
        assert seen(site) == before
        panoloc.build(made.west, path, overwrite=True).close()
        maps.label(path, 0, "in the new file")
        assert seen(site) == before
