"""Nothing is compiled between two frames, and the host's thread settings are left as they were."""

import gc
import importlib
import pkgutil
import subprocess
import sys
import threading
from pathlib import Path

import cv2
import numpy as np
import pytest
import threadpoolctl

import panoloc
from panoloc.compiled import Kernel
from panoloc.simulation import Optics, Rig, room
from panoloc.threads import one_thread

# In a process of its own, where no other test has loaded a kernel.
WATCH = """
import sys
import numpy as np
import panoloc
from panoloc.compiled import Kernel

images = np.load(sys.argv[2])
usual = Kernel.compile

def compile(kernel, signature):
    before = len(kernel.signatures)
    entry = usual(kernel, signature)
    if len(kernel.signatures) > before:
        print("late:", kernel.__name__, signature)
    return entry
"""
TEACH = """
from panoloc.service.lesson import rehearse_teaching

rehearse_teaching()
Kernel.compile = compile
mapper = panoloc.Mapper(sys.argv[1] + ".new", camera=sys.argv[3])
for image in images:
    mapper.add(image)
"""
DRIVE = """
navigator = panoloc.Navigator(panoloc.Map.open(sys.argv[1]), forward=0, mirrored=False)
Kernel.compile = compile
navigator.go_to(len(navigator.map) - 1)
frames = [panoloc.Frame(image, n / 5, panoloc.Pose(n / 9, 0)) for n, image in enumerate(images)]
print(*sorted({str(navigator.update(frame).status) for frame in [*frames, *images]}))
"""


@pytest.mark.parametrize(
    ("kind", "spacing", "count"),
    [("mirror", 0.15, 16), ("equirect", 1.0, 4), ("forward", 0.15, 16)],
)
def test_nothing_is_compiled_while_a_robot_is_taught_or_driven(kind, spacing, count, tmp_path):
    world = room()
    rig, tour = Rig(world, Optics(kind)), world.tour(spacing)[:count]
    frames = list(rig.frames(tour))
    panoloc.build(frames, tmp_path / "site.map", camera=kind).close()
    leaning = rig.image(panoloc.Pose3D.level(tour[1])._replace(pitch=0.3))
    elsewhere = [Rig(room(seed), Optics(kind)).image(tour[0]) for seed in (3, 4)]
    images = [*(frame.image for frame in frames[:3]), leaning, *elsewhere, 0 * leaning]
    np.save(tmp_path / "images.npy", images)
    for job in TEACH, DRIVE:
        given = WATCH + job, tmp_path / "site.map", tmp_path / "images.npy", kind
        said = subprocess.check_output([sys.executable, "-c", *given], text=True)
        assert "late" not in said
    assert {"going", "lost"} <= set(said.split())


def test_compile_reaches_every_kernel(command):
    assert command("compile").out == "Everything is compiled.\n"
    for module in pkgutil.walk_packages(panoloc.__path__, "panoloc."):
        if "@compiled" in Path(module.module_finder.find_spec(module.name).origin).read_text():
            importlib.import_module(module.name)
    kernels = [thing for thing in gc.get_objects() if type(thing) is Kernel]
    ours = [kernel for kernel in kernels if kernel.__module__.startswith("panoloc.")]
    reached = [kernel for kernel in ours if kernel.signatures]
    for caller in reached:
        names = caller.py_func.__code__.co_names
        reached += [kernel for kernel in ours if kernel.__name__ in names and kernel not in reached]
    assert [kernel.__name__ for kernel in ours if kernel not in reached] == []


def settings():
    blas = threadpoolctl.ThreadpoolController().select(internal_api="openblas").info()
    return [
        cv2.getNumThreads(),
        *(each["num_threads"] for each in blas if "numpy" in each["filepath"]),
    ]


def test_a_query_runs_on_one_thread_and_leaves_the_settings_alone(floor, monkeypatch):
    during, nearest, usual = [], floor.site.nearest, cv2.getNumThreads()
    monkeypatch.setattr(
        floor.site, "nearest", lambda *a, **k: during.append(settings()) or nearest(*a, **k)
    )
    cv2.setNumThreads(3)
    try:
        before = settings()
        panoloc.Locator(floor.site).locate(floor.queries[0])
        assert settings() == before
    finally:
        cv2.setNumThreads(usual)
    assert during[0] == [1] * len(before)


def test_the_last_thread_out_puts_the_settings_back():
    before, entered, leave = settings(), threading.Event(), threading.Event()

    @one_thread
    def work():
        entered.set()
        leave.wait()

    thread = threading.Thread(target=work)
    with one_thread:
        thread.start()
        entered.wait()
    during = settings()
    leave.set()
    thread.join()
    assert (during, settings()) == ([1] * len(before), before)
