import math
import os
import queue
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import cv2
import pytest

from panoloc.errors import SourceError
from panoloc.sources import read


@pytest.fixture
def jpeg_of(picture):
    return lambda number: cv2.imencode(".jpg", picture(number)[..., ::-1])[1].tobytes()


@pytest.fixture
def pipe(monkeypatch):
    """The writing end of standard input."""
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "wb", buffering=0) as writer:
        monkeypatch.setattr(sys, "stdin", stdin)
        yield writer


class FakeCamera:
    """Gives what is put in its queue. `join` returns once all of that has been passed on."""

    def __init__(self):
        self.images, self.taken, self.released = queue.Queue(), False, False

    def isOpened(self):  # noqa: N802
        return True

    def read(self):
        if self.taken:
            self.images.task_done()
        image, self.taken = self.images.get(), True
        return image is not None, image

    def release(self):
        self.released = True


def test_a_camera_gives_its_newest_frame_until_unplugged(monkeypatch, picture, number_of):
    camera = FakeCamera()
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: camera)
    source = read("0")
    assert (source.is_live, source.is_recording, source.count) == (True, True, None)
    frames = iter(source)
    for burst in [0], [1, 2, 3, 4], [5, 6]:
        for number in burst:
            camera.images.put(picture(number))
        if burst[0]:
            camera.images.join()
        frame = next(frames)
        assert (number_of(frame), frame.name) == (burst[-1], f"camera0#{burst[-1]}")
    camera.images.put(None)
    with pytest.raises(SourceError, match=r"camera0: stopped sending.*plugged in"):
        next(frames)
    assert camera.released


def test_a_camera_that_sends_nothing_gets_the_advice_for_a_pi(monkeypatch):
    camera = FakeCamera()
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: camera)
    camera.images.put(None)
    with pytest.raises(SourceError, match=r"sends no frames.*rpicam-vid"):
        list(read(0))


def test_a_stream_from_a_server(jpeg_of, number_of):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=cut")
            self.end_headers()
            for data in map(jpeg_of, range(10)):
                head = f"--cut\r\nContent-Type: image/jpeg\r\nContent-Length: {len(data)}\r\n\r\n"
                self.wfile.write(head.encode() + data + b"\r\n")

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        source = read(f"http://me:secret@127.0.0.1:{server.server_port}/cam?key=secret")
        seen = []
        with pytest.raises(SourceError, match="stopped sending") as error:
            seen.extend(source)
    assert number_of(seen[-1]) == 9
    assert "secret" not in f"{error.value} {source.name} {seen[-1].name}"


def test_a_live_pipe_gives_each_frame_as_it_ends_and_can_be_abandoned(
    pipe, jpeg_of, number_of, monkeypatch
):
    monkeypatch.setattr("panoloc.sources.pipe.SILENCE", 0.05)
    pipe.write(jpeg_of(0))
    source = read("-")
    assert source.is_live
    assert [number_of(frame) for frame in source.sample(1)] == [0]
    frames = iter(source)
    for number in 1, 2:
        pipe.write(jpeg_of(number))
        assert number_of(next(frames)) == number
    frames.close()


def test_a_file_through_the_pipe_loses_no_frame(pipe, jpeg_of, number_of, caplog, monkeypatch):
    monkeypatch.setattr("panoloc.sources.pipe.SILENCE", math.inf)
    pipe.write(b"".join(jpeg_of(n)[: -30 if n == 4 else None] for n in range(20)))
    pipe.close()
    source = read("-")
    assert (source.is_live, len(source.sample(3))) == (False, 3)
    assert [number_of(frame) for frame in source] == [n for n in range(20) if n != 4]
    assert "stdin#4" in caplog.text


@pytest.fixture
def sender(monkeypatch, pipe, jpeg_of):
    """Sends a frame after each of the given waits, on a clock of its own, and then ends."""

    def send(waits):
        now, pending = 0.0, list(enumerate(waits))

        def wait_for_data(readers, *_):
            nonlocal now
            if pending:
                number, wait = pending.pop(0)
                now += wait
                pipe.write(jpeg_of(number))
            else:
                pipe.close()
            return readers, [], []

        clock = SimpleNamespace(monotonic=lambda: now, time=lambda: now)
        monkeypatch.setattr("panoloc.sources.pipe.time", clock)
        monkeypatch.setattr("panoloc.sources.pipe.select", SimpleNamespace(select=wait_for_data))

    return send


def test_a_file_that_starts_late_and_stalls_loses_no_frame(sender, number_of):
    sender([60, 0, 0, 2, 0, 0, 1, 0])
    source = read("-")
    assert (source.is_live, source.has_clock) == (False, False)
    assert [(number_of(frame), frame.time) for frame in source] == [(n, None) for n in range(8)]


@pytest.mark.parametrize("waits", [[1] * 9, [1 / 30] * 50, [0.2, 0, 0, 0, 0] * 9])
def test_a_sender_with_a_cameras_pace_is_live(sender, waits):
    sender(waits)
    assert read("-").is_live


def test_fps_makes_any_pipe_a_recording(sender):
    sender([1] * 9)
    assert [frame.time for frame in read("-", fps=4)] == [n / 4 for n in range(9)]


def test_a_pipe_without_jpegs(pipe):
    pipe.write(b"hello")
    pipe.close()
    with pytest.raises(SourceError, match="send MJPEG"):
        list(read("-"))
