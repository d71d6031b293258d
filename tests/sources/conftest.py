import threading

import cv2
import numpy as np
import pytest


@pytest.fixture
def picture():
    """Makes a smooth RGB image whose mean green tells its number."""

    def make(number=0, size=(64, 32)):
        image = np.empty((size[1], size[0], 3), np.uint8)
        image[..., 0] = np.linspace(120, 250, size[0])
        image[..., 1] = 20 + 4 * (number % 55)
        image[..., 2] = np.linspace(0, 60, size[1])[:, None]
        return image

    return make


@pytest.fixture
def number_of():
    return lambda frame: round((frame.image[..., 1].mean() - 19) / 4)


@pytest.fixture
def folder(tmp_path, picture):
    """Writes numbered pictures under the given names, and returns their root."""

    def write(*names):
        for number, name in enumerate(names):
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(cv2.imencode(path.suffix.lower(), picture(number)[..., ::-1])[1])
        return tmp_path

    return write


@pytest.fixture(autouse=True)
def no_thread_outlives_its_reading(monkeypatch):
    """A reading waits only a second for its threads, which a busy computer may overrun."""
    for wait in "ahead._HAND_OVER_SECONDS", "live.STOP_WAIT", "live.TIMEOUT":
        monkeypatch.setattr(f"panoloc.sources.{wait}", 300.0)
    before = set(threading.enumerate())
    yield
    assert [t.name for t in set(threading.enumerate()) - before if "panoloc" in t.name] == []
