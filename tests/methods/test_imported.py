"""A user's method, named as `module:Name`."""

import sys
from pathlib import Path

import pytest
from maps.trials import forge_header

import panoloc
from panoloc.errors import MethodError
from panoloc.evaluation.sweeps import make_methods
from panoloc.methods import make_method
from panoloc.simulation import Optics, Rig, room, save

MINE = """
from dataclasses import dataclass
import numpy as np
from panoloc.methods import Method, Signature

@dataclass(frozen=True, eq=False)
class Rows(Method):
    name, stores_views = "rows", True
    bands: int = 8
    Gain: float = 1

    def describe(self, view):
        terms = np.abs(np.fft.rfft(view.image[:: 48 // self.bands]))[:, :6]
        return Signature((self.Gain * terms).astype(np.float32).ravel())

class Unfinished(Method):
    name = "unfinished"

class Nameless(Method):
    pass

def means(image):
    return image.mean(axis=1)

coarse, text = Rows(bands=2), "hog"
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [place for place in sys.path if place])
    Path("my code").mkdir()
    for name in "mine.py", "my code/hog.py", "json.py":
        Path(name).write_text(MINE)
    Path("broken.py").write_text("x = 1\nimport not_installed\n")
    Path("typo.py").write_text("def (")
    yield
    for name in "mine", "hog":
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    ("text", "name", "parameters"),
    [
        ("mine:Rows", "rows", {"bands": 8, "Gain": 1}),
        ("mine.py:Rows:bands=4, gain=0.5", "rows", {"bands": 4, "Gain": 0.5}),
        ("my code/hog.py:coarse:Gain=2", "rows", {"bands": 2, "Gain": 2}),
        ("mine:means", "means", {}),
    ],
)
def test_a_class_an_instance_or_a_function_is_imported(text, name, parameters):
    method = make_method(text)
    assert (method.name, method.parameters) == (name, parameters)


def test_its_parameters_can_be_swept():
    methods = make_methods(["mine:Rows:bands=2,4", "mine:means"])
    assert list(methods) == ["mine:Rows:bands=2", "mine:Rows:bands=4", "mine:means"]
    assert methods["mine:Rows:bands=4"].bands == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mien:Rows", "no module 'mien'"),
        ("gone.py:Rows", "no such file"),
        ("mine", "give your own as module:Name"),
        ("mine:Row", r"mine.py: defines no 'Row'"),
        ("mine:np", "not a method"),
        ("mine:text", "not a method"),
        ("mine:Unfinished", "describe"),
        ("mine:Nameless", "a name of its own"),
        ("mine:Rows:band=2", "its parameters are: bands=8"),
        ("mine:means:bands=2", "its parameters are: none"),
        ("json.py:Rows", "rename the file"),
        ("broken:Rows", r"No module named 'not_installed' \(.*broken.py, line 2\)"),
        ("typo:Rows", r"SyntaxError.*typo.py, line 1"),
    ],
)
def test_a_mistake_gets_one_line(text, message):
    with pytest.raises(MethodError, match=message) as raised:
        make_method(text)
    assert "\n" not in str(raised.value)


@pytest.fixture(scope="module")
def tour(tmp_path_factory):
    world, folder = room(), tmp_path_factory.mktemp("own") / "tour"
    save(Rig(world, Optics(size=(384, 64))).frames(world.tour(0.4)[:5]), folder)
    return folder


def test_every_command_that_needs_it_takes_it(command, tour):
    own = ("--method", "mine:Rows:bands=4")
    assert command("build", tour, "-o", "own.map", *own).code == 0
    for arguments in [
        ("locate", "own.map", tour),
        ("route", "own.map", 0, 3),
        ("navigate", "own.map", tour, "--to", 4),
        ("merge", "own.map", "own.map", "-o", "both.map"),
        ("align", "own.map"),
        ("build", tour, "-o", "own.map", "--append"),
    ]:
        assert "pass it again with --method module:Name" in command(*arguments).err
        done = command(*arguments, *own)
        assert done.code == 0, done.err
    assert [row["place"] for row in command("locate", "own.map", tour, *own).rows] == [*"01234"]
    assert "pass the same" in command("locate", "own.map", tour, "--method", "mine:Rows").err


@pytest.mark.parametrize("name", ["mine:Rows", "mine.py:Rows", "mine"])
def test_a_map_never_causes_an_import(command, tour, name):
    panoloc.build(tour, "a.map", method="fourier").close()
    forge_header(Path("a.map"), method=name)
    assert "is not built in" in command("locate", "a.map", tour).err
    assert "was made with" in command("locate", "a.map", tour, "--method", "hog").err
    assert command("info", "a.map", "--check").code == 0
    assert "mine" not in sys.modules
