"""`--overwrite` replaces a command's own output, and nothing else."""

import camera_scenes as scenes
import numpy as np
import pytest
from PIL import Image

import panoloc
from panoloc.errors import PanolocError
from panoloc.report import demo
from panoloc.report.files import check_output
from panoloc.report.page import page

EVALUATE = ("evaluate", "tour", "tour", "--method", "fourier")


@pytest.fixture(autouse=True)
def tour(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tour").mkdir()
    for seed in range(3):
        Image.fromarray(scenes.panorama(scenes.sphere(seed))).save(f"tour/{seed}.png")
    mask = np.full((120, 720, 3), 255, np.uint8)
    mask[:, :30] = 0
    Image.fromarray(mask).save("painted.png")


@pytest.fixture
def refuses(command, tmp_path):
    def check(*arguments, cause="not this command's own output"):
        before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
        result = command(*arguments, "--overwrite")
        assert result.code and cause in result.err
        assert before == {path: path.read_bytes() for path in tmp_path.rglob("*.*")}

    return check


def test_a_report_replaces_only_a_page_of_ours(command, refuses, tmp_path):
    panoloc.build("tour", "a.map").close()
    (tmp_path / "b.map").write_bytes((tmp_path / "a.map").read_bytes())
    (tmp_path / "mine.html").write_text('<!doctype html>\n<html lang="en"><head>')
    for start in ("info", "a.map"), ("attention", "tour"), EVALUATE:
        for name in "b.map", "mine.html", "painted.png":
            refuses(*start, "--report", name)
    (tmp_path / "page.html").touch()
    for _ in range(2):
        assert command("info", "a.map", "--report", "page.html", "--overwrite").code == 0


def test_a_page_of_the_first_release_is_ours_too(tmp_path):
    text = page("a.map").replace('<meta name="generator" content="panoloc">', "")
    (tmp_path / "old.html").write_text(text.replace("<style>", "<style>\n"))
    check_output("old.html", overwrite=True)
    with pytest.raises(PanolocError, match="pass overwrite=True"):
        check_output("old.html", overwrite=False)


@pytest.mark.parametrize(
    ("start", "name"),
    [
        (("unwrap", "tour"), "camera.yaml"),
        (("unwrap", "tour"), "preview.png"),
        (("unwrap", "tour"), "panoramas/0.png"),
        (EVALUATE, "summary.csv"),
        (EVALUATE, "tour_in-map_error-distribution.svg"),
        (EVALUATE, "tour_in-map_recall.tex"),
        (("demo",), "demo.png"),
        (("demo",), "report.html"),
        (("demo",), "taught.map"),
    ],
)
def test_a_users_file_in_the_folder_is_kept(refuses, tmp_path, start, name):
    (tmp_path / "out/panoramas").mkdir(parents=True)
    (tmp_path / "out" / name).write_bytes((tmp_path / "painted.png").read_bytes())
    refuses(*start, "-o", "out")


@pytest.mark.parametrize("start", [("unwrap", "tour", "--mask", "painted.png"), EVALUATE])
def test_a_folder_is_written_again_around_the_users_files(command, tmp_path, start):
    assert command(*start, "-o", "out").code == 0
    (tmp_path / "out/notes.txt").write_text("mine")
    assert command(*start, "-o", "out", "--overwrite").code == 0
    assert (tmp_path / "out/notes.txt").read_text() == "mine"


def test_the_demos_own_folder_may_be_written_again(tmp_path):
    for name in demo.PICTURE, demo.ANIMATION:
        Image.new("L", (2, 2)).save(name)
    (tmp_path / demo.REPORT).write_text(page("panoloc demo"))
    panoloc.build("tour", "taught.map").close()
    check_output(tmp_path, overwrite=True, holding=demo.CONTENTS)


def test_a_mask_is_kept_if_a_camera_file_names_it_or_the_user_painted_it(
    command, refuses, tmp_path
):
    assert command("unwrap", "tour", "-o", "out", "--mask", "painted.png").code == 0
    text = (tmp_path / "out/camera.yaml").read_text()
    (tmp_path / "mine.yaml").write_text(text.replace("\nmask: mask.png", "\nMask: out/mask.png"))
    refuses("build", "tour", "--camera", "mine.yaml", "-o", "out/mask.png", cause="also an input")
    refuses("unwrap", "tour", "--camera", "mine.yaml", "-o", "out", cause="also an input")
    (tmp_path / "out/mask.png").write_bytes((tmp_path / "painted.png").read_bytes())
    refuses("unwrap", "tour", "-o", "out", "--mask", "painted.png")
