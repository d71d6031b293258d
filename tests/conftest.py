import csv
import logging
import os
import signal
from types import SimpleNamespace

# The tests' own workers fill the cores, and BLAS threads that wait for one only spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import panoloc
from panoloc import cli, simulation

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=25,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def floor(tmp_path_factory):
    """A furnished room, mapped on a one-metre grid, with queries between the places."""
    world, rng = simulation.room(), np.random.default_rng(0)
    rig = simulation.Rig(world)
    frames = list(rig.frames(world.grid(1.0, simulation.Rect(0, 0, 3, 2))))
    poses = [panoloc.Pose(*rng.uniform((0, 0, -3), (3, 2, 3)).tolist()) for _ in range(12)]
    with panoloc.build(frames, tmp_path_factory.mktemp("floor") / "floor.map") as site:
        yield SimpleNamespace(
            world=world, rig=rig, frames=frames, queries=list(rig.frames(poses)), site=site
        )


@pytest.fixture(scope="session")
def drive():
    """The first 30 m of a building's tour, into a room and out again: a frame every 0.15 m."""
    world = simulation.building(seed=1)
    frames = list(simulation.Rig(world).frames(world.tour(0.15)[:200]))
    return SimpleNamespace(world=world, frames=frames)


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs `panoloc` in this process, and gives its exit status, output and messages."""

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["panoloc", *map(str, arguments)])
        log = logging.getLogger("panoloc")
        handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
        monkeypatch.setattr(log, "handlers", [])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        log.handlers.clear()
        for name in [*logging.root.manager.loggerDict]:
            if name.startswith("panoloc"):
                logging.getLogger(name).setLevel(logging.NOTSET)
        for number, handler in handlers.items():
            signal.signal(number, handler)
        out, err = capsys.readouterr()
        code = stopped.value.code
        if isinstance(code, str):
            code, err = 1, f"{err}{code}\n"
        rows = list(csv.DictReader(out.splitlines()))
        return SimpleNamespace(code=code, out=out, err=err, rows=rows)

    return run
