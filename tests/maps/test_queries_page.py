"""`locate --report`."""

import math
import shutil
from dataclasses import replace

import numpy as np
import pytest
from maps.browser import MARKUP, data_of, needs_browser, visit

import panoloc
from panoloc.maps.summary import Summary
from panoloc.report import queries as sampling
from panoloc.report.map_page import write_map_report
from panoloc.simulation import Optics, Rig, room, save


@pytest.fixture(scope="module")
def frames():
    """A drive beside the mapped one, whose third frame is blank."""
    drive = list(Rig(room(), seed=1).frames(room().tour(0.5, offset=0.1, start=0.2)[:6]))
    drive[2] = replace(drive[2], image=np.zeros_like(drive[2].image))
    return drive


@pytest.fixture(scope="module")
def drive(frames, tmp_path_factory):
    save(frames, folder := tmp_path_factory.mktemp("drive"))
    return folder


def page_of(path, frames):
    with panoloc.Map.open(path) as site:
        tracker, queries = panoloc.Tracker(site), sampling.Queries(is_drive=True)
        for frame in frames:
            queries.add(frame, *tracker.track(tracker.read(frame), frame))
        write_map_report(Summary.of(site), path.with_suffix(".html"), queries=queries)
    return path.with_suffix(".html")


@pytest.mark.parametrize("track", [[], ["--track"]])
def test_fixes_are_drawn_where_the_rows_say(command, path, drive, track):
    page = path.with_suffix(".html")
    result = command("locate", path, drive, *track, "--report", page)
    assert result.out == command("locate", path, drive, *track).out
    data = data_of(page)
    (left, top), metre = data["corner"], data["metre"]
    assert data["tracked"] == bool(track)
    for row, frame in zip(result.rows, data["frames"], strict=True):
        if row["reason"]:
            assert "at" not in frame and f"No fix ({row['reason']})" in frame["about"]
            continue
        drawn = left + frame["at"][0] / metre, top - frame["at"][1] / metre
        assert drawn == pytest.approx((float(row["x"]), float(row["y"])), abs=1e-3)
        assert frame["radius"] / metre == pytest.approx(float(row["uncertainty_m"]), abs=1e-3)
        assert len(frame["matches"]) > 10
    assert [row["reason"] for row in result.rows].count("") == 5


def test_matches_join_the_same_things(made, path):
    turned = np.roll(made.frames[4].image, 192, axis=1)
    [frame] = data_of(page_of(path, [panoloc.Frame(turned)]))["frames"]
    x, y, then_x, then_y = np.transpose(frame["matches"])
    assert frame["place"] == 4 and len(x) > 20
    assert abs((x - then_x) % 1000 - 250).max() <= 3 and abs(y - then_y).max() <= 15


def test_a_photos_matches_are_drawn_for_its_own_lens(tmp_path):
    """It sees 80 degrees across, where 70 are guessed."""
    poses = room().tour(0.4)[:8]
    rig = Rig(room(), Optics("equirect", (768, 384)))
    panoloc.build(rig.frames(poses), path := tmp_path / "a.map").close()
    photo = Rig(room(), Optics("forward")).image(poses[4])
    [frame] = data_of(page_of(path, [panoloc.Frame(photo)]))["frames"]
    x, _, then_x, _ = np.transpose(frame["matches"])
    expected = 500 + 500 * np.tan((then_x - 500) / 1000 * math.tau) / math.tan(math.radians(40))
    assert frame["place"] == 4 and np.median(abs(x - expected)) < 15


def test_fixes_lie_between_the_places_of_a_map_with_no_scale(made, frames, tmp_path):
    panoloc.build(
        [frame.image for frame in made.frames[:8]], tmp_path / "a.map", thin=False
    ).close()
    data = data_of(page_of(tmp_path / "a.map", frames[:2]))
    spots = [place["at"] for place in data["places"]]
    metre = math.dist(spots[0], spots[3]) / made.frames[0].pose.distance_to(made.frames[3].pose)
    for frame, truth in zip(data["frames"], frames, strict=False):
        for number in 0, 3:
            apart = truth.pose.distance_to(made.frames[number].pose)
            assert math.dist(frame["at"], spots[number]) / metre == pytest.approx(apart, abs=0.05)


def test_a_long_drive_is_sampled_and_its_rare_failures_kept(path, frames, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_FRAMES", 8)
    page = page_of(path, [frames[0]] * 37 + [frames[2]] + [frames[0]] * 12)
    assert [frame["number"] for frame in data_of(page)["frames"]] == [0, 8, 16, 24, 32, 37, 41, 49]
    assert "A fix for 49 of 50 frames; 8 are shown" in page.read_text("utf-8")


def test_the_page_replaces_no_input_and_is_checked_first(command, path, drive, tmp_path):
    image = min(shutil.copytree(drive, tmp_path / "drive").glob("*.png"))
    for target in path, image:
        result = command("locate", path, image.parent, "--report", target, "--overwrite")
        assert (result.code, result.out) == (1, "") and "also an input" in result.err


@needs_browser
def test_each_frame_shows_its_matches_or_its_reason(path, frames):
    page = page_of(path, [replace(frame, name=MARKUP) for frame in frames])
    steps = """
    const look = () => [text("frame-name"), text("frame-about"), $("matches").children.length];
    const loaded = [$("seen").naturalWidth, $("recalled").naturalWidth], seen = [look()];
    $("next-gap").click(); seen.push(look());
    mouse("pointermove", frames[1].at); seen.push(look());
    tap(frames[3].at); seen.push(look());
    set("frame", 5); seen.push(look());
    return [seen, loaded, document.querySelector(".track").getAttribute("d").replace(/[^ML]/g, "")];
    """
    seen, loaded, path = visit(page, steps)
    assert [name for name, _, _ in seen] == [f"Frame {n}: {MARKUP}" for n in (0, 2, 2, 3, 5)]
    assert [lines > 0 for _, _, lines in seen] == [True, False, False, True, True]
    assert seen[1][1].startswith("No fix (blank)") and seen[3][1].startswith("At place")
    assert (loaded, path) == ([384, 384], "MLMLL")


@needs_browser
def test_a_map_with_no_views_shows_its_frames(command, made, drive, tmp_path):
    panoloc.build(made.east, path := tmp_path / "a.map", method="fourier").close()
    page = tmp_path / "a.html"
    assert command("locate", path, drive, "--min-confidence", 0, "--report", page).code == 0
    steps = """
    const isShown = $("recalled").checkVisibility({visibilityProperty: true});
    return [$("seen").naturalWidth, isShown, text("frame-about").slice(0, 8)];"""
    assert visit(page, steps) == [384, False, "At place"]
