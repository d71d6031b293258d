import csv
import io
import re
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from panoloc import localization
from panoloc.cameras import choose_camera
from panoloc.cli import make_app
from panoloc.errors import MethodError, PanolocError, SourceError
from panoloc.evaluation import Spoil, evaluate
from panoloc.report.evaluation import write_report
from panoloc.simulation import Optics, Rig, corridor, room, save

ROOM = room(0)
RIG = Rig(ROOM, Optics(size=(384, 64)))
PLACES = list(RIG.frames(ROOM.tour(0.8)))
QUERIES = list(RIG.frames(ROOM.tour(0.8, start=0.06)))[: len(PLACES)]
FEW = slice(6)  # A build costs by the place, and most tests need only some.
TRAP = "=<script>$\\x$"


def thumbnail(image):
    return image[::4, ::8]


def unposed(frames):
    return [replace(frame, pose=None) for frame in frames]


def run_command(*arguments):
    return CliRunner().invoke(make_app(), ["evaluate", *map(str, arguments)])


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("passes")
    save((replace(frame, label=TRAP) for frame in PLACES[FEW]), root / "day")
    save((replace(frame, label=TRAP) for frame in QUERIES[FEW]), root / "night")
    return root / "day", root / "night"


def test_methods_are_compared_under_rotation():
    results = evaluate(
        PLACES, QUERIES, methods=["edges", "fourier:terms=8", thumbnail], rotations=2
    )
    edges, fourier, own = (run.scores() for run in results.runs)
    assert len(edges) == 2 * len(QUERIES)
    assert min(edges.recall(), fourier.recall()) > 0.9
    assert own.recall() < 0.6
    assert max(edges.mean_heading_error_deg, fourier.mean_heading_error_deg) < 3
    assert edges.heading_failures == 0
    assert own.heading_failures is None
    assert results.runs[2].method.descriptor_bytes == 12 * 48 * 4


def test_errors_that_are_not_like_for_like_say_so_and_can_be_made_so(folders):
    both = *folders, "--method", "edges", "--method", "hog"
    assert "only for edges" in " ".join(run_command(*both, "--format", "table").stdout.split())
    assert "like for like" not in run_command(*both, "--format", "latex", "--no-views").stdout
    for flag, error in ("--keep-views", 0.0), ("--no-views", 0.06):
        rows = csv.DictReader(io.StringIO(run_command(*both, flag).stdout))
        assert [float(row["median_error"]) for row in rows] == pytest.approx([error] * 2, abs=0.015)


def test_queries_in_the_map_are_reported_apart():
    results = evaluate(PLACES[FEW], PLACES[FEW], methods="fourier", spacing=1.2)
    new, known = results.groups()
    assert (new.in_map, known.in_map) == (False, True)
    assert len(known.runs[0][1]) == results.settings["places"] < len(PLACES[FEW])
    assert known.runs[0][1].recall() == 1
    assert len(results.runs[0].scores(None)) == len(PLACES[FEW])


def test_a_seed_fixes_the_spoiling_and_all_methods_see_the_same():
    def scores(seed):
        spoil = [Spoil(noise=9, occlusion=0.2, light=1)]
        results = evaluate(PLACES[:2], QUERIES[:4], methods=[thumbnail] * 2, spoil=spoil, seed=seed)
        return [run.scores().values("score").tolist() for run in results.runs]

    clean, spoiled, _, again = scores(1)
    assert spoiled == again == scores(1)[1]
    assert clean != spoiled != scores(2)[1]


def test_no_truth_reaches_the_locator(monkeypatch):
    seen, locate = [], localization.Locator.locate
    monkeypatch.setattr(localization.Locator, "locate", lambda s, f: seen.append(f) or locate(s, f))
    evaluate(PLACES[FEW], QUERIES, methods=thumbnail)
    assert len(seen) >= len(QUERIES)
    assert not any(frame.pose or frame.label or frame.name for frame in seen[-len(QUERIES) :])


def test_frame_order_is_the_truth_without_poses():
    places, queries = unposed(PLACES[:9]), unposed(QUERIES[:9])
    results = evaluate(iter(places), [frame.image for frame in queries], methods="hog")
    assert (results.unit, results.runs[0].scores().median_error) == ("frames", 0)
    assert "frame order" in results.rule
    assert evaluate(places, queries[::-1], methods="hog").runs[0].scores().recall() < 0.2
    stretched = evaluate(places, queries[::2], methods="hog", truth="stretched", tolerance=1)
    assert stretched.runs[0].scores().recall() > 0.8


def test_doubtful_truth_is_refused():
    with pytest.raises(SourceError, match='truth="stretched"'):
        evaluate(unposed(PLACES), unposed(QUERIES[1:]))
    with pytest.raises(SourceError, match='truth="order"'):
        evaluate(PLACES, unposed(QUERIES))
    with pytest.raises(PanolocError, match="tolerance"):
        evaluate(PLACES, QUERIES, tolerance=float("nan"))


def test_only_a_method_that_was_not_asked_for_may_be_left_out(monkeypatch):
    def broken(image):
        return []

    monkeypatch.setattr("panoloc.evaluation.protocol.installed_methods", lambda: [broken, "hog"])
    results = evaluate(PLACES[:3], QUERIES[:3])
    assert ([run.name for run in results.runs], list(results.skipped)) == (["hog"], ["broken"])
    with pytest.raises(MethodError):
        evaluate(PLACES[:3], QUERIES[:3], methods=broken)


def test_descriptors_from_elsewhere(folders, tmp_path):
    def scores(arrays):
        np.savez(tmp_path / "d.npz", **arrays)
        return (
            evaluate(*folders, methods=[], descriptors={"d": tmp_path / "d.npz"}).runs[0].scores()
        )

    arrays = {f"/other/day/{f.name}": np.array(f.pose[:2]) for f in PLACES}
    arrays |= {f"night\\{f.name}": np.array(f.pose[:2]) for f in QUERIES}
    assert scores(arrays).recall() == 1
    assert scores(arrays | {"night\\00000.png": np.array([9, 9])}).recall() < 1
    faults = {
        "fits two different images": {f.name: np.zeros(2) for f in PLACES},
        "no one key fits night/00000.png": {f"day/{f.name}": np.zeros(2) for f in PLACES},
        "has 3 values": arrays | {"night\\00001.png": np.zeros(3)},
        "finite": arrays | {"night\\00001.png": np.full(2, np.nan)},
        "plain arrays": {"00000.png": np.array([{}])},
    }
    for complaint, faulty in faults.items():
        with pytest.raises(SourceError, match=complaint):
            scores(faulty)


def test_tracking_times_first_fixes_and_recoveries():
    world = corridor(0)
    rig = Rig(world, Optics(size=(384, 64)))
    places, queries = world.tour(0.5)[:44], world.tour(0.5, start=0.1)[:44]
    single, tracked = evaluate(
        rig.frames(places), rig.frames(queries), methods="edges", track=True
    ).runs
    assert (single.tracked, tracked.tracked) == (False, True)
    assert (len(tracked.first_fix.frames), len(tracked.recovery.frames)) == (3, 2)
    assert tracked.first_fix.median <= 5
    assert tracked.recovery.median <= 10
    assert tracked.scores().answers_near > 0.9


def test_the_command_writes_tables_figures_and_a_page(folders, tmp_path):
    np.savez(
        tmp_path / f"{TRAP[1:4]}$_$.npz".replace("<", ""),
        **{f"{d.name}/{f.name}": f.image[0] for d in folders for f in PLACES[::-1]},
    )
    page, output = tmp_path / "r.html", tmp_path / "out"
    options = ["--method", "fourier:terms=1,8", "--spacing", 1.2, "--seed", 7]
    options += ["--descriptors", *tmp_path.glob("*.npz"), "--report", page, "-o", output]
    done = run_command(*folders, *options)
    assert done.exit_code == 0, done.exception
    assert done.stdout == (output / "summary.csv").read_text()
    summary = list(csv.DictReader(io.StringIO(done.stdout)))
    assert [row["method"] for row in summary[1:3]] == ["fourier:terms=1", "fourier:terms=8"]
    assert summary[0]["seed"] == "7" and summary[0]["version"] and "nearest" in summary[0]["rule"]

    queries = list(csv.DictReader(io.StringIO((output / "queries.csv").read_text())))
    first = [row["right_rank"] == "1" for row in queries if row["method"] == "fourier:terms=1"]
    assert np.mean(first) == pytest.approx(float(summary[1]["recall_1"]))
    assert queries[0]["label"] == f"'{TRAP}"
    assert (output / "night_precision-recall.svg").read_text().startswith("<svg")

    text = page.read_text()
    assert "<script" not in text and "&lt;script&gt;" in text
    assert "data:image/jpeg" in text and "<svg" in text
    assert not re.search(r'(src|href)="(?!data:|#)', text)

    assert "--overwrite" in str(run_command(*folders, "--report", page).exception)
    assert "--overwrite" in str(run_command(*folders, "-o", output).exception)
    assert page.read_text() == text


def test_a_table_states_its_rule(folders):
    done = run_command(*folders, "--method", "hog", "--tolerance", 0.3, "--format", "table")
    assert "or within 0.3 m" in " ".join(done.stdout.split())


def test_the_report_shows_each_methods_own_misses(tmp_path):
    def constant(image):
        return [0]

    results = evaluate(PLACES[3:10], QUERIES[5:9], methods=[thumbnail, constant], rotations=[3.0])
    write_report(results, tmp_path / "r.html")
    misses = [miss for run in results.runs for miss in run.worst_misses()]
    assert len(misses) > 3
    assert (tmp_path / "r.html").read_text().count("data:image/jpeg") == 3 * len(misses)


def test_a_function_ranks_as_its_descriptors_do():
    queries = [replace(frame, name=f"q{frame.name}") for frame in QUERIES]
    camera = choose_camera("panorama", [PLACES[0].image])
    arrays = {f.name: thumbnail(camera.view(f.image).image) for f in [*PLACES, *queries]}
    given, computed = evaluate(
        PLACES[FEW], queries, methods=thumbnail, descriptors={"d": arrays}
    ).runs
    assert [o.match for o in given.outcomes] == [o.match for o in computed.outcomes]
    assert given.scores().values("score") == pytest.approx(computed.scores().values("score"))


def test_yaw_that_runs_clockwise_is_no_heading_error():
    def compass(poses):
        return [replace(f, pose=f.pose._replace(yaw=-f.pose.yaw)) for f in RIG.frames(poses)]

    places, queries = compass(ROOM.tour(0.3)), compass(ROOM.tour(0.9, start=0.1))
    assert evaluate(places, queries, methods="edges").runs[0].scores().heading_failures == 0


def test_queries_from_another_camera_must_be_named():
    queries = list(Rig(ROOM, Optics("equirect")).frames(ROOM.tour(2, start=0.1)))
    with pytest.raises(PanolocError, match="query_camera="):
        evaluate(PLACES[:3], queries, methods="edges")
    results = evaluate(PLACES, queries, methods="edges", query_camera="equirect", rotations=1)
    assert results.runs[0].scores().median_error < 0.1
