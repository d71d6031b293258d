import io
import json
import time
from types import SimpleNamespace

import pytest

import panoloc
from panoloc.service.inbox import Inbox, Letter
from panoloc.service.loop import Service
from panoloc.service.records import read_record
from panoloc.service.ros_types import decode
from panoloc.service.settings import Settings
from panoloc.simulation import Rig, room


@pytest.fixture(scope="session")
def line(tmp_path_factory):
    """Two metres of a room, mapped with the camera's poses."""
    rig, path = Rig(room(1)), tmp_path_factory.mktemp("line") / "line.map"
    panoloc.build(rig.frames(panoloc.Pose(0.2 * n, 0) for n in range(11)), path).close()
    panoloc.label(path, 10, "Küche")
    return SimpleNamespace(rig=rig, path=path)


class Client:
    """Talks to a service in this process, a record at a time. Its clock moves only when told."""

    def __init__(self, path, *, ros=False, **settings):
        usual = {"max_speed": 0.3, "max_turn_rate": 0.7, "timeout": 0.5, "min_confidence": 0.9}
        self._output, self.inbox = io.BytesIO(), Inbox(io.BytesIO())
        self.service = Service(
            path, Settings(**usual | settings), self.inbox, self._output, ros=ros
        )
        self.first = self.wait()

    def send(self, kind, data=b"", **fields):
        line = json.dumps({"type": kind, "bytes": len(data), **fields}).encode()
        found = read_record(io.BytesIO(line + b"\n" + data))
        return self.wait(Letter(*found, time.monotonic()))

    def show(self, image, **fields):
        shape = {"height": image.shape[0], "width": image.shape[1]}
        return self.send("image", image.tobytes(), encoding="mono8", **shape, **fields)

    def wait(self, *letters):
        """The last record of each type, and the last message of each topic."""
        self.service.handle(list(letters))
        stream, said = io.BytesIO(self._output.getvalue()), {}
        self._output.seek(0)
        self._output.truncate()
        for line in stream:
            record = json.loads(line)
            if record["type"] == "ros":
                said[f"/{record['topic']}"] = decode(record["topic"], stream.read(record["bytes"]))
            else:
                said[record["type"]] = SimpleNamespace(**record)
        return said


@pytest.fixture
def clock(monkeypatch):
    now = SimpleNamespace(seconds=100.0)
    monkeypatch.setattr(time, "monotonic", lambda: now.seconds)
    return now


@pytest.fixture
def connect(clock):
    return Client
