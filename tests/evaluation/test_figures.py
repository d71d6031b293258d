"""Curves, matrices, files for a paper, and what an interrupted run keeps."""

import re
import signal
import sys
from dataclasses import replace
from types import SimpleNamespace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

from panoloc.evaluation import Spoil, evaluate, similarity
from panoloc.report import charts, tables
from panoloc.report.evaluation import write_report
from panoloc.report.evaluation_folder import CONTENTS, write_files
from panoloc.report.exhibits import sections
from panoloc.report.figures import pdf, svg
from panoloc.report.files import files_at_stake
from panoloc.report.latex import latex
from panoloc.report.lines import styles
from panoloc.report.rows import summary_rows
from panoloc.simulation import Optics, Rig, room, save

TRAP = "_a $\\x$ <b> & 5% {#}"


def thumbnail(image):
    return image[::4, ::8]


def trap(image):
    return image.mean(axis=1)


trap.__name__ = TRAP


@pytest.fixture(scope="module")
def passes():
    world = room(0)
    rig = Rig(world, Optics(size=(384, 64)))
    places = list(rig.frames(world.tour(0.6)))
    queries = rig.frames(world.tour(0.6, start=0.05)[: len(places)])
    return places, [replace(frame, name=f"q{frame.name}", label=TRAP) for frame in queries]


@pytest.fixture(scope="module")
def results(passes):
    spoil = [Spoil(occlusion=0.8), Spoil(occlusion=0.2), Spoil(tilt_deg=20)]
    poses = {frame.name: frame.pose[:2] for frames in passes for frame in frames}
    return evaluate(
        *passes, methods=[thumbnail, trap], descriptors={"gps": poses}, spoil=spoil, spacing=[2, 0]
    )


def texts(drawing):
    return {each.text for each in ElementTree.fromstring(svg(drawing)).iterfind(".//{*}text")}


def test_each_varied_thing_gives_one_curve_and_no_section_a_level(results):
    occlusion, tilt, spacing = results.curves()
    assert (occlusion.levels, tilt.levels, spacing.levels) == ([0, 0.2, 0.8], [0, 20], [0, 2])
    for curve in occlusion, tilt:
        first, *_, last = curve.lines()["thumbnail"].values()
        assert first.recall() > 0.9 > 0.7 > last.recall()
    assert list(occlusion.lines()["gps"]) == [0]
    dense, sparse = spacing.lines()["gps"].values()
    assert sparse.recall() == 1 and sparse.mean_error > 5 * dense.mean_error
    assert [section.title for section in sections(results)] == [
        f"frames: {what}"
        for what in ("as taken", "against occlusion", "against tilt", "against spacing")
    ]


def test_changes_made_together_get_a_section_of_their_own(passes):
    spoil = [Spoil(noise=5, light=1)]
    results = evaluate(passes[0][:3], passes[1][:3], methods=thumbnail, spoil=spoil)
    assert [section.stem for section in sections(results)] == ["frames", "frames_noise-5-light-1"]


def test_a_curve_draws_the_figures_in_the_summary(results):
    rows = [row for row in summary_rows(results) if row["method"] == "thumbnail"]
    assert {row["spacing"]: row["places"] for row in rows}[2] < results.settings["places"] / 2
    wanted = [next(r for r in rows if r["occlusion"] == level) for level in (0, 0.2, 0.8)]
    panels = charts.against(next(results.curves()), "Hidden", "m").axes
    for axes, column in zip(panels, ["recall_1", "median_error"], strict=True):
        assert axes.lines[1].get_ydata() == pytest.approx([row[column] for row in wanted])
        bars = [segment[:, 1] for segment in axes.collections[1].get_segments()]
        assert np.allclose(bars, [[r[f"{column}_low"], r[f"{column}_high"]] for r in wanted])


def test_recall_goes_on_rising_to_twenty(results):
    scores = next(results.curves()).lines()[TRAP][0.8]
    assert scores.recall(3) < scores.recall(10) < scores.recall(20) < 1


def test_the_matrix_holds_the_similarities_that_chose_the_matches(results):
    runs = [run for run in results.runs if run.similarity]
    assert [run.name for run in runs] == ["gps", "thumbnail", TRAP]
    for run in runs:
        _, places, values = run.similarity
        assert values.max(axis=1) == pytest.approx(run.scores().values("score"), rel=1e-4)
        assert places[values.argmax(axis=1)].tolist() == [o.match.number for o in run.outcomes]


def test_a_sampled_matrix_keeps_each_querys_own_place(passes, monkeypatch):
    monkeypatch.setattr(similarity, "MOST_ROWS", 4)
    [run] = evaluate(passes[0], passes[1][3:14], methods=thumbnail).runs
    queries, places, values = run.similarity
    assert len(queries) == 4 and 4 < len(places) <= 8
    assert places[values.argmax(axis=1)].tolist() == (queries + 3).tolist()


def test_the_folder_has_figures_with_real_text_and_tables(results, tmp_path, caplog):
    (tmp_path / "summary.csv").write_text("method,tracked,queries,condition,")
    (tmp_path / "old_cost.tex").write_text(latex(tables.cost_table(next(results.groups()))))
    write_files(results, tmp_path, overwrite=True)
    assert "1 file of an earlier run, such as old_cost.tex" in caplog.text
    figures = {path.stem for path in tmp_path.glob("*.svg")}
    assert figures == {path.stem for path in tmp_path.glob("*.pdf")}
    assert {"frames_recall-and-error-against-tilt", "frames_similarity-matrix"} < figures
    for name in figures:
        shown = ElementTree.parse(tmp_path / f"{name}.svg").iterfind(".//{*}text")
        assert TRAP in {each.text for each in shown}
        data = (tmp_path / f"{name}.pdf").read_bytes()
        assert b"/CIDFontType2" in data and b"/Type3" not in data
    for path in tmp_path.glob("frames_*.tex"):
        assert r"\textless{}b\textgreater{}" in path.read_text()
    # The guard on overwriting must know every name.
    known = files_at_stake(tmp_path, CONTENTS)
    assert set(known) == set(tmp_path.iterdir())


def test_names_stay_text_whatever_matplotlib_is_set_to(results, caplog):
    scores = results.runs[0].scores()
    with matplotlib.rc_context({"text.usetex": True}):
        drawing = charts.recall_at_n({TRAP: scores, "台所\x00\udce9\n.": scores})
        assert {TRAP, "台所?? ."} < texts(drawing)
        pdf(drawing)
    assert "lacks some letters" in caplog.text


def test_latex_takes_no_cell_for_a_command():
    cells = [[r"\input{x} $a_b^c$ 5% #1 & ~", "1 [0, 2]"], ["[a] --b", "*"]]
    text = latex(tables.Table("one\n\\two", ["Method", "Mean error (m)"], cells, "rule"))
    assert text.splitlines()[1:] == [
        r"% one \two",
        "% rule",
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"Method & \begin{tabular}[b]{@{}r@{}}Mean error \\ (m)\end{tabular} \\",
        r"\midrule",
        r"\textbackslash{}input\{x\} \$a\_b\textasciicircum{}c\$ 5\% \#1 \& \textasciitilde{}"
        r" & 1 [0, 2] \\",
        r"{}[a] -{}-b & {}* \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def test_lines_differ_without_colour_and_keep_their_look():
    names = [f"{number}{mode}" for number in range(30) for mode in ("", ", tracked")]
    styled = styles(names)
    looks = {
        (s["linestyle"], s["marker"], s["markerfacecolor"] == "white") for s in styled.values()
    }
    assert len(looks) == len(names)
    assert styles(["7"], order=names)["7"] == styled["7"]


def test_results_are_given_after_each_method(passes, tmp_path):
    kept = []
    whole = evaluate(passes[0][:4], passes[1][8:10], methods=[thumbnail, trap], so_far=kept.append)
    assert [(len(each.runs), each.unfinished) for each in kept] == [(1, [TRAP]), (2, [])]
    assert whole.pictures and not whole.unfinished
    write_report(kept[0], tmp_path / "r.html")
    assert re.search(
        "stopped before these finished: _a .* &lt;b", (tmp_path / "r.html").read_text()
    )


STOPS = {
    "ctrl-c": lambda: signal.raise_signal(signal.SIGINT),
    "terminated": lambda: signal.raise_signal(signal.SIGTERM),
    "failed": list,
}


@pytest.fixture
def hears_ctrl_c():
    """A shell starts its background jobs with that signal ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("hears_ctrl_c")
@pytest.mark.parametrize("stop", STOPS)
def test_a_stopped_run_keeps_the_methods_that_finished(
    passes, command, tmp_path, monkeypatch, stop
):
    save(passes[0][:3], tmp_path / "map")
    save(passes[1][:3], tmp_path / "run")
    output, on_disk = tmp_path / "out", []

    def slow(image):
        on_disk.append((output / "summary.csv").read_text())  # As a kill would leave it.
        return STOPS[stop]()

    monkeypatch.setitem(sys.modules, "own", SimpleNamespace(slow=slow))
    if stop != "ctrl-c":  # Drawing is slow, and once is enough.
        monkeypatch.setattr("panoloc.report.evaluation_folder.sections", lambda results: [])
    methods = ("--method", "fourier", "--method", "own:slow", "--method", "hog")
    done = command("evaluate", tmp_path / "map", tmp_path / "run", *methods, "-o", output)
    assert done.code == (1 if stop == "failed" else 130)
    assert "These did not finish: own:slow, hog." in done.err
    assert [row["method"] for row in done.rows] == ["fourier"]
    assert done.out == on_disk[0] == (output / "summary.csv").read_text()
    assert (output / "run_recall-at-n.pdf").exists() == (stop == "ctrl-c")


def test_the_command_takes_lists_of_levels_and_prints_latex(passes, command, tmp_path):
    save(passes[0][:4], tmp_path / "map")
    save(passes[1][:4], tmp_path / "run")
    start = ("evaluate", tmp_path / "map", tmp_path / "run", "--method", "fourier")
    levels = ("--noise", "5,9", "--noise", 7, "--tilt-deg", 3, "--spacing", "0,1")
    text = command(*start, *levels, "--format", "latex").out
    assert r"Method & Noise 0 & Noise 5 & Noise 7 & Noise 9 \\" in text
    assert "Tilt 3 deg" in text and "(2 places)" in text
    assert command(*start, "--noise", "5;9").code == 2
    assert "from 0 to 90" in command(*start, "--tilt-deg", 100).err
    assert "spacing must be zero or more" in command(*start, "--spacing", "1,nan").err
