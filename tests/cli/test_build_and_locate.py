import json
import shutil
import subprocess
import sys
from dataclasses import replace

import cv2
import pytest

from panoloc.cli import COMMANDS
from panoloc.maps import Map
from panoloc.simulation import save


@pytest.fixture
def tour(floor, tmp_path):
    save(floor.frames, tmp_path / "tour")
    return tmp_path / "tour"


@pytest.fixture
def queries(floor, tmp_path):
    blank = replace(floor.queries[2], image=floor.queries[2].image * 0)
    save([*floor.queries[:2], blank], tmp_path / "queries")
    return tmp_path / "queries"


def refused(result, cause):
    return (result.code, result.out) == (1, "") and cause in result.err.splitlines()[-1]


def test_a_row_a_frame_and_empty_cells_for_no_fix(command, floor, tour, queries, tmp_path):
    assert command("build", tour, "-o", tmp_path / "site.map").code == 0
    result = command("locate", tmp_path / "site.map", queries)
    assert result.out.splitlines()[0] == (
        "frame,time,place,place_frame,label,x,y,yaw_deg,uncertainty_m,relative_yaw_deg,confidence"
        ",z,pitch_deg,roll_deg,reason"
    )
    found, _, blank = result.rows
    assert (float(found["x"]), float(found["y"])) == pytest.approx(
        floor.queries[0].pose[:2], abs=0.05
    )
    assert found["place_frame"] == floor.frames[int(found["place"])].name
    assert list(blank.values())[1:] == [""] * 9 + ["0.0", "", "", "", "blank"]
    assert "1 of 3 frames" in result.err and "1 blank. For those blank, check" in result.err
    assert command("locate", floor.site.path, queries, "--min-confidence", 0).rows[2]["place"]

    (queries / "poses.csv").unlink()
    assert command("locate", tmp_path / "site.map", queries).out == result.out


def test_other_formats(command, floor, queries):
    lines = command("locate", floor.site.path, queries, "--format", "jsonl").out.splitlines()
    assert [json.loads(line)["place"] is None for line in lines] == [False, False, True]
    lines = command(
        "locate", floor.site.path, queries, "--format", "tum", "--track"
    ).out.splitlines()
    assert [len(line.split(" ")) for line in lines] == [8, 8]


def test_odometry_is_read_only_on_request(command, floor, queries):
    options = "--odometry", queries / "poses.csv"
    assert command("locate", floor.site.path, queries, *options).code == 2
    assert len(command("locate", floor.site.path, queries, *options, "--track").rows) == 3


def test_poses_as_a_spreadsheet_saves_them_give_the_same_map(command, tour, tmp_path):
    command("build", tour, "-o", tmp_path / "clean.map")
    header, *rows = (tour / "poses.csv").read_text().replace(",", ";").splitlines()
    rows = [row.replace(".", ",").replace(",png", ".png") for row in rows]
    saved = "\r\n".join(["Tour of the lab;;;;", "", header.upper(), *rows, ";;;;", ""])
    (tour / "poses.csv").write_text(saved, encoding="utf-8-sig", newline="")
    command("build", tour, "-o", tmp_path / "saved.map")
    assert (tmp_path / "saved.map").read_bytes() == (tmp_path / "clean.map").read_bytes()


def test_no_file_is_overwritten_unasked(command, tour, tmp_path):
    (tmp_path / "notes").write_text("precious")
    assert refused(command("build", tour, "-o", tmp_path / "notes"), "is not a map")
    assert refused(
        command("build", tour, "-o", tmp_path / "notes", "--append"), "not a panoloc map"
    )
    assert refused(command("build", tour, "-o", tmp_path / "notes", "--overwrite"), "is not a map")
    assert (tmp_path / "notes").read_text() == "precious"


def test_mistakes_get_one_line(command, floor, tour, tmp_path):
    (tmp_path / "empty").mkdir()
    site = tmp_path / "site.map"
    assert refused(command("build", tmp_path / "empty", "-o", site), "empty")
    assert refused(command("build", tour, "-o", site, "--method", "sift"), "choose from")
    assert refused(command("locate", site, tour), "no such map")
    assert not site.exists()
    cv2.imwrite(str(tour / "odd.png"), floor.frames[0].image[:, :100])
    built = command("build", tour, "-o", site)
    assert built.code == 0 and "Skipped odd.png" in built.err


def test_identical_images_make_a_map(command, tour, tmp_path):
    (tmp_path / "same").mkdir()
    for number in range(8):
        shutil.copy(min(tour.glob("*.png")), tmp_path / "same" / f"{number}.png")
    assert command("build", tmp_path / "same", "-o", tmp_path / "site.map").code == 0
    assert all(
        row["place"] for row in command("locate", tmp_path / "site.map", tmp_path / "same").rows
    )


def test_a_name_that_looks_like_a_formula_stays_text(command, floor, tour):
    image = min(tour.glob("*.png")).rename(tour / '=1+1,"x".png')
    assert command("locate", floor.site.path, image).rows[0]["frame"] == '\'=1+1,"x".png'


def test_a_closed_pipe_is_no_error(floor, tour):
    program = [sys.executable, "-m", "panoloc", "locate", floor.site.path, tour]
    with subprocess.Popen(program, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
    assert process.returncode in (0, 1)


@pytest.mark.parametrize("name", COMMANDS)
def test_help_shows_an_example(command, name):
    assert f"panoloc {name}" in command(name, "--help").out.partition("Example")[2]


def test_help_loads_nothing_heavy():
    code = "import sys, panoloc.cli; panoloc.cli.make_app(); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_images_that_a_shell_expanded_are_one_pass(command, tour, tmp_path):
    images = sorted(tour.glob("*.png"), reverse=True)
    assert command("build", *images, "--poses", "none", "-o", tmp_path / "site.map").code == 0
    with Map.open(tmp_path / "site.map") as site:
        (taught,) = site.passes()
        assert [site.place(n).frame for n in taught.places] == [i.name for i in images[::-1]]


def test_each_source_gets_its_own_poses(command, floor, tour, queries, tmp_path):
    build = "build", tour, queries, "-o", tmp_path / "site.map", "--poses", tour / "poses.csv"
    shared = command(*build)
    assert shared.code == 2
    assert "once for each source" in shared.err
    assert command(*build, "--poses", queries / "poses.csv").code == 0
    with Map.open(tmp_path / "site.map") as site:
        for number, frame in (0, floor.frames[0]), (len(floor.frames), floor.queries[0]):
            assert site.place(number).pose[:2] == pytest.approx(frame.pose[:2], abs=1e-3)


def test_a_spacing_that_would_be_ignored_is_refused(command, tour, tmp_path):
    result = command("build", tour, "--spacing", 2, "-o", tmp_path / "site.map")
    assert result.code == 2
    assert "--thin" in result.err


def test_evaluate_does_not_take_the_first_of_a_shells_images_for_the_map(command, tour, queries):
    result = command("evaluate", *tour.glob("*.png"), queries)
    assert (result.code, result.out) == (2, "")
    assert "quote the pattern" in result.err


def test_overwrite_never_replaces_an_input(command, tour, tmp_path):
    check, image, table = tmp_path / "check", min(tour.glob("*.png")), tour / "poses.csv"
    assert command("unwrap", tour, "-o", check).code == 0
    camera, truth = check / "camera.yaml", shutil.copy(table, check / "queries.csv")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    for arguments in [
        ("build", tour, "-o", table),
        ("build", tour / "*.png", "-o", table),
        ("build", tour, "-o", image),
        ("build", tour, "--poses", truth, "-o", truth),
        ("build", tour, "--camera", camera, "-o", camera),
        ("build", tour, "--mask", check / "preview.png", "-o", check / "preview.png"),
        ("attention", tour, "--report", image),
        ("evaluate", tour, tour, "--report", table),
        ("evaluate", tour, tour, "--poses", table, "--poses", truth, "-o", check),
        ("unwrap", tour, "--camera", camera, "-o", check),
        ("unwrap", check / "panoramas", "-o", check),
    ]:
        assert refused(command(*arguments, "--overwrite"), "also an input"), arguments
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    assert command("unwrap", tour, "-o", check, "--overwrite").code == 0


def test_a_lack_of_memory_is_one_line(command, floor, tour, monkeypatch):
    def exhaust(*_):
        raise MemoryError

    monkeypatch.setattr(cv2, "imdecode", exhaust)
    assert refused(command("locate", floor.site.path, tour), "out of memory")
    assert refused(command("attention", tour), "--resize")


def test_ctrl_c_while_loading_is_quiet(command, monkeypatch):
    def interrupted():
        raise KeyboardInterrupt  # A real signal is ignored in a shell's background job.

    monkeypatch.setattr("panoloc.cli.make_app", interrupted)
    assert command("--help").code == 130


def test_unwrap_finishes_though_its_reader_has_gone(tour, tmp_path):
    program = [sys.executable, "-m", "panoloc", "unwrap", tour, "-o", tmp_path / "check"]
    with subprocess.Popen(program, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert len(list(tmp_path.glob("check/panoramas/*"))) == len(list(tour.glob("*.png")))


def test_too_wide_an_image_is_refused_by_name(command, floor, tmp_path):
    cv2.imwrite(str(wide := tmp_path / "wide.jpg"), cv2.resize(floor.frames[0].image, (33_000, 8)))
    assert refused(command("locate", floor.site.path, wide), "wide.jpg: 33000x8")


def test_label_says_that_the_number_comes_first(command, floor):
    assert "number first" in command("label", floor.site.path, "dock", 12).err


def test_a_table_fits_the_terminal(command, tour, queries, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    text = command("evaluate", tour, queries, "--method", "hog", "--format", "table").out
    lines = [line for line in text.splitlines() if not line.startswith(str(queries))]
    assert max(map(len, lines)) <= 60
    assert sum(line.startswith("hog") for line in lines) > 1
