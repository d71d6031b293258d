"""What the tests of maps share. Set PANOLOC_FULL=1 for the full number of kills and flips."""

import contextlib
import functools
import gc
import json
import multiprocessing
import os
import pickle
import resource
import signal
import sqlite3
import sys
import tempfile
import traceback
from pathlib import Path
from typing import NamedTuple

import numpy as np

from panoloc import Pose3D, cli, maps
from panoloc.cameras import Camera
from panoloc.maps import Edge, Kind, Place, PoseSource
from panoloc.maps.edges import direction_of
from panoloc.maps.editor import Packed, create
from panoloc.maps.file import MapFile
from panoloc.maps.format1 import OldFile
from panoloc.maps.header import Coordinates, Header
from panoloc.maps.keyframes import Quality, pack_landmarks, pack_view
from panoloc.methods import Method, Signature
from panoloc.registration.depth import Depths
from panoloc.registration.features import Features

_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload(["__main__", "maps.warm", "maps.trials"])
KEPT = Path(__file__).parent / "kept"
FULL = bool(os.environ.get("PANOLOC_FULL"))


class Ended(NamedTuple):
    code: int
    out: str
    err: str


class Child:
    """A command, or a function and its arguments, in a process that starts with all loaded."""

    def __init__(self, *command, before=None):
        self._files = [tempfile.NamedTemporaryFile("w+") for _ in range(2)]  # noqa: SIM115
        arguments = pickle.dumps((command, before)), [file.name for file in self._files]
        self._process = _SERVER.Process(target=_in_child, args=arguments)
        self._process.start()

    def is_running(self):
        return self._process.is_alive()

    def wait(self, send=None):
        if send and self.is_running():
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._process.pid, send)
        self._process.join()
        with self._files[0] as out, self._files[1] as err:
            return Ended(self._process.exitcode, out.read(), err.read())


def _in_child(job, outputs):
    gc.disable()  # It would touch, and so copy, every page of the server.
    signal.alarm(300)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.stdout, sys.stderr = (Path(name).open("w") for name in outputs)  # noqa: SIM115
    sys.path.append(str(Path(__file__).parents[2]))  # pytest names modules from the project's root.
    code = 0
    try:
        command, before = pickle.loads(job)
        if before:
            before()
        if callable(command[0]):
            command[0](*command[1:])
        else:
            sys.argv = ["panoloc", *map(str, command)]
            cli.main()
    except SystemExit as stop:
        code = stop.code or 0
        if isinstance(code, str):
            print(code, file=sys.stderr)
            code = 1
    except BaseException:
        traceback.print_exc()
        code = 70
    finally:
        for file in sys.stdout, sys.stderr:
            with contextlib.suppress(OSError):
                file.flush()
        os._exit(code)


def run(*command, before=None):
    return Child(*command, before=before).wait()


def is_refusal(ended, words):
    last = ended.err.splitlines()[-1] if ended.err else ""
    return ended.code == 1 and last.startswith("panoloc: ") and words in last


def limit_files(size, *, fatal=False):
    """For `before`: writing past `size` bytes fails, or kills the process in the act."""
    return functools.partial(_limit_files, size, fatal)


def _limit_files(size, fatal):
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL if fatal else signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def without_rights(path):
    """For `before`: the file's folder is read-only."""
    for file in path.parent.iterdir():
        file.chmod(0o444)
    path.parent.chmod(0o555)
    return _leave_root


def _leave_root():
    """Permissions don't bind root."""
    if os.geteuid() == 0:
        os.setuid(65534)


def beside(path):
    return {file.name for file in path.parent.iterdir()} - {path.name}


def sql(path, statement, *values):
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement, values).fetchall()


def records(path):
    """All that a map holds, once it has passed its check; None if there is no file."""
    if not path.exists():
        return None
    maps.check(path)
    tables = sql(path, "SELECT name FROM sqlite_master ORDER BY name")
    return [sql(path, f"SELECT * FROM {table}") for (table,) in tables]


def forge(path, table, number, change):
    """Alter a record, and give it the right checksum."""
    with contextlib.closing(MapFile.open(path, "rw")) as file:
        file.largest = file.largest | OldFile.largest
        file.salt = json.loads(file.get("header", [0])[0])["salt"]
        file.put(table, number, change(file.get(table, [number])[0]))


def forge_header(path, **changes):
    forge(path, "header", 0, lambda data: json.dumps(json.loads(data) | changes).encode())


class Corner(Method):
    """A user's own method."""

    name = "corner"

    def describe(self, view):
        return Signature(view.image[0, :4].astype(np.float32))


def graph_map(path, poses, links, labels=(), frame="", name="pass", origin=None):
    """A map of made-up places, one for each of `poses`. `links` holds (start, Link) pairs."""
    camera = Camera.from_fields({"kind": "panorama", "size": [384, 64]})
    keys, labels = np.zeros((2, 4), np.float32), dict(labels)
    view = camera.view(np.zeros((64, 384), np.uint8))
    landmarks = Features(view).landmarks
    depths = Depths.unknown(landmarks.rays)
    packed = Packed(pack_view(view), pack_landmarks(landmarks, depths, Quality()))
    coordinates = Coordinates(metric=any(poses), origin=origin)
    header = Header(
        camera, Corner(), keys, np.zeros((2, 0), np.uint8), camera.raster, coordinates=coordinates
    )
    random = np.random.default_rng(0)
    with create(path, header, overwrite=True) as site:
        for number, pose in enumerate(poses):
            place = Place(number, frame, labels.get(number, ""))
            if pose:
                whole = pose if isinstance(pose, Pose3D) else Pose3D.level(pose)
                place = place._replace(camera=whole, source=PoseSource.GIVEN)
            site.add_place(place, Signature(random.random(4, np.float32)), packed)
        site.connect([edge_of(start, link) for start, link in links])
        site.add_pass(name, range(len(poses)))
    return path


def edge_of(start, link):
    kind = Kind.DRIVEN if link.driven else Kind.NEIGHBOUR
    return Edge(start, link.to, kind, True, 1.0, link.length, direction_of(link.bearing, link.turn))
