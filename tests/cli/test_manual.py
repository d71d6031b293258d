"""The manual's examples run as they stand, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import cv2
import pytest

from panoloc.cli import COMMANDS, export, home, locate, navigate
from panoloc.localization.fix import Reason
from panoloc.simulation import HAND_HELD, Optics, Rig, room, write_dataset

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# The first two write their own `sim`; the others are given it.
RUN = ["robot", "simulator", "cameras", "evaluate", "locating", "map-format", "mapping", "methods"]


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def commands(text):
    lines = (line.removeprefix("$ ") for line in text.replace("\\\n", " ").splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("panoloc ")]


def is_slow(arguments):
    """Rendering a whole building, or running every installed method, a transformer among them."""
    return "building" in arguments or (arguments[0] == "evaluate" and "--method" not in arguments)


@pytest.fixture(scope="module")
def sim(tmp_path_factory):
    """What `panoloc simulate -o sim --scene room` writes."""
    folder = tmp_path_factory.mktemp("sim")
    write_dataset(folder, room(), Optics(), colour=True)
    return folder


@pytest.mark.parametrize("name", RUN)
def test_examples_on_the_simulator_run(name, sim, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if name not in RUN[:2]:
        shutil.copytree(sim, "sim")
    examples = blocks(ROOT / "docs" / f"{name}.md")
    assert examples
    for language, text in examples:
        if language == "python":
            exec(text, {})
        for arguments in commands(text):
            if not is_slow(arguments):
                result = command(*arguments)
                assert result.code == 0, result.err


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    """A video from a hand-held 360 camera, with no poses."""
    path, world = tmp_path_factory.mktemp("walk") / "walk.mp4", room()
    rig = Rig(world, Optics("equirect"), HAND_HELD)
    images = [frame.image for frame in rig.frames(world.tour(0.15))]
    size = images[0].shape[1::-1]
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 5, size, isColor=False)
    for image in images:
        video.write(image)
    video.release()
    return path


@pytest.mark.parametrize("name", ["README.md", "docs/360-camera.md"])
def test_a_video_becomes_a_plan(name, walk, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for copy in "walk.mp4", "run.mp4":
        shutil.copy(walk, copy)
    cv2.imwrite("photo.jpg", Rig(room(), Optics("forward")).image(room().tour(0.15)[5]))
    for _, text in blocks(ROOT / name):
        for arguments in commands(text):
            result = command(*arguments)
            assert result.code == 0, result.err
    assert Path("plan.html").exists()
    assert {row["unit"] for row in command("export", "site.map").rows} == {"m"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_other_examples_use_options_that_exist(page, command):
    for language, text in blocks(page):
        if language == "python":
            compile(text, page.name, "exec")
        for name, *arguments in commands(text):
            assert name in COMMANDS
            known = re.findall(r"(?<![\w-])--?[a-z][a-z-]*", command(name, "--help").out)
            assert {a for a in arguments if re.match(r"--?[a-z]", a)} <= set(known)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.parametrize("module", [locate, export, home, navigate], ids=lambda m: m.__name__)
def test_the_columns_are_as_documented(module):
    assert f"`{', '.join(module.COLUMNS)}`" in (ROOT / "docs/reference.md").read_text("utf-8")


def test_every_command_page_and_reason_is_listed():
    reference, readme, locating = (
        (ROOT / name).read_text("utf-8")
        for name in ("docs/reference.md", "README.md", "docs/locating.md")
    )
    assert set(COMMANDS) <= set(re.findall(r"^\| \[?`(\w+)", reference, re.M))
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
    assert [reason for reason in Reason if f"| `{reason}` |" not in locating] == []
