"""The papers' scripts, on a small folder."""

import runpy
import sys
from pathlib import Path

import pytest
from PIL import Image

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(panoramas, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("images").mkdir()
    for number, view in enumerate(panoramas[:6]):
        Image.fromarray(view.image).save(f"images/{number}.png")
    rows = (f"{number}.png,{number},0,0\n" for number in range(6))
    Path("images/poses.csv").write_text("filename,x,y,yaw\n" + "".join(rows))

    def run(script, options):
        monkeypatch.setattr(sys, "argv", [script, "-o", "page.html", *options.split()])
        runpy.run_path(str(EXAMPLES / script), run_name="__main__")
        return capsys.readouterr().out, Path("page.html").read_text(encoding="utf-8")

    return run


def test_information_sampling(run):
    printed, page = run("information_sampling.py", "--map images --queries images")
    assert "16x16 | best window | 100%" in printed
    assert page.count("<svg") == 5


def test_panoramic_descriptors(run):
    printed, page = run("panoramic_descriptors.py", "--images images --spacing 2 --rotations 2")
    assert "3 places, 12 queries" in printed
    assert page.count("<svg") == 6
