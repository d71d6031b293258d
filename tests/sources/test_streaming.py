import concurrent.futures.thread
import itertools
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from panoloc.errors import SourceError
from panoloc.frame import Frame
from panoloc.geometry import Pose
from panoloc.sources import ahead, as_frame, read


def test_work_runs_on_other_threads_and_comes_in_order(folder, number_of):
    source = read(folder(*(f"{n}.png" for n in range(50))))
    done = [got for _, got in source.prepared(lambda f: (number_of(f), threading.get_ident()))]
    assert [number for number, _ in done] == list(range(50))
    assert threading.get_ident() not in {thread for _, thread in done}
    assert [number_of(frame) for frame in source.sample(5)] == [5, 15, 25, 35, 45]


def test_a_sample_of_huge_frames_is_smaller_but_still_spread(folder, number_of, monkeypatch):
    monkeypatch.setattr("panoloc.sources.source.MAX_SAMPLE_BYTES", 2 * 64 * 32 * 3)
    source = read(folder(*(f"{n}.png" for n in range(20))))
    assert [number_of(frame) for frame in source.sample(10)] == [5, 15]


def test_an_error_in_work_comes_after_the_frames_before_it(folder, number_of):
    seen = []
    frames = read(folder(*(f"{n}.png" for n in range(30)))).prepared(
        lambda frame: 1 // (number_of(frame) - 17)
    )
    with pytest.raises(ZeroDivisionError):
        seen.extend(number_of(frame) for frame, _ in frames)
    assert seen == list(range(17))


def test_an_error_in_the_stream_comes_after_the_items_before_it():
    seen = []
    with pytest.raises(ZeroDivisionError):
        seen.extend(ahead.map_ahead(str, (n + 0 // (9 - n) for n in range(20)), lambda *_: 1))
    assert seen == list("012345678")


@pytest.mark.parametrize(("size", "most"), [(1, 18 * ahead.MAX_BATCH), (1 << 30, 1)])
def test_reading_ahead_is_bounded(size, most):
    drawn = itertools.count()
    results = ahead.map_ahead(abs, (n for n in drawn), lambda *_: size)
    assert list(itertools.islice(results, 2000)) == list(range(2000))
    results.close()
    assert next(drawn) <= 2000 + most


def test_abandoning_a_source_ends_its_threads(folder):
    before = set(threading.enumerate())
    for _ in read(folder(*(f"{n}.png" for n in range(20)))):
        assert set(threading.enumerate()) - before
        break
    assert set(threading.enumerate()) <= before


def test_a_generator_that_reuses_its_buffer_loses_nothing_to_sampling(picture, number_of):
    def camera():
        buffer = picture()
        for number in range(8):
            buffer[:] = picture(number)
            yield buffer

    source = read(camera())
    assert [number_of(frame) for frame in source.sample(3)] == [0, 1, 2]
    assert [number_of(frame) for frame in source.sample(4)] == [0, 1, 2, 3]
    assert [number_of(frame) for frame in source] == list(range(8))
    with pytest.raises(SourceError, match="used up"):
        list(source)


def test_arrays_stacks_and_frames(picture):
    for thing, count in (picture(), 1), (picture()[..., 0], 1), (np.zeros((5, 8, 9)), 5):
        assert len(list(read(thing))) == count
    given = Frame(picture(), time=2.0, odometry=Pose(1, 1), pose=Pose(1, 2), name="a", label="b")
    (frame,) = read([given], poses="auto", grey=True)
    assert vars(frame) == vars(given) | {"image": frame.image}
    assert frame.image.shape == (32, 64)
    assert as_frame(given) is given
    with pytest.raises(SourceError, match="no frames"):
        list(read([]))


@pytest.mark.parametrize(
    "change",
    [lambda a: a / 255, lambda a: a.astype(np.float32), lambda a: a.astype(int),
     lambda a: a.astype(np.uint16) * 257, lambda a: np.dstack([a, a[..., 0]]), np.asfortranarray],
)  # fmt: skip
def test_other_array_types_give_the_same_pixels(picture, change):
    image = as_frame(change(picture())).image
    assert image.dtype == np.uint8
    assert image.flags.c_contiguous
    assert (image == picture()).all()


@pytest.mark.parametrize(
    ("thing", "cause"),
    [(None, "None"), ("a.jpg", "a str"), (np.zeros(9), "shape"), (np.zeros((3, 32, 64)), "shape"),
     (np.zeros((0, 9)), "shape"), (np.full((4, 4), np.nan), "NaN"), (-np.ones((4, 4)), "negative"),
     (np.zeros((4, 4), complex), "complex")],
)  # fmt: skip
def test_what_is_no_image_is_refused(thing, cause):
    with pytest.raises(SourceError, match=cause):
        as_frame(thing)


COLOUR = np.array([200, 100, 50], np.uint8)


def message(pixels, encoding, big_endian=False):
    rows = [row.tobytes() + b"\xff" * 6 for row in pixels]
    return SimpleNamespace(
        header=SimpleNamespace(stamp=SimpleNamespace(secs=3, nsecs=500_000_000)),
        height=pixels.shape[0], width=pixels.shape[1], encoding=encoding, step=len(rows[0]),
        is_bigendian=big_endian, data=b"".join(rows),
    )  # fmt: skip


def tiled(cell, dtype=np.uint8):
    cell = np.array(cell, dtype)
    return np.tile(cell, (4, 4, 1)[: cell.ndim])


@pytest.mark.parametrize(
    ("encoding", "pixels"),
    [
        ("rgb8", tiled([[[200, 100, 50]]])),
        ("bgr8", tiled([[[50, 100, 200]]])),
        ("rgba8", tiled([[[200, 100, 50, 9]]])),
        ("bgra8", tiled([[[50, 100, 200, 9]]])),
        ("rgb16", tiled([[[51400, 25700, 12850]]], "<u2")),
        ("bayer_rggb8", tiled([[200, 100], [100, 50]])),
        ("bayer_bggr8", tiled([[50, 100], [100, 200]])),
        ("bayer_gbrg8", tiled([[100, 50], [200, 100]])),
        ("bayer_grbg16", tiled([[25700, 51400], [12850, 25700]], "<u2")),
        ("yuv422", tiled([[[91, 123], [175, 123]]])),
        ("yuv422_yuy2", tiled([[[123, 91], [123, 175]]])),
    ],
)
def test_ros_encodings(encoding, pixels):
    frame = as_frame(message(pixels, encoding))
    assert frame.time == 3.5
    assert frame.image.shape == (*pixels.shape[:2], 3)
    assert np.abs(frame.image.astype(int) - COLOUR).max() <= 2
    (grey,) = read(message(pixels, encoding), grey=True)
    assert np.abs(grey.image.astype(int) - 124).max() <= 2


@pytest.mark.parametrize("order", "<>")
def test_ros_byte_order(order):
    frame = as_frame(message(tiled([[0xC000]], f"{order}u2"), "mono16", order == ">"))
    assert (frame.image == 191).all()


def test_bad_ros_messages():
    with pytest.raises(SourceError, match="'32FC1' isn't supported"):
        as_frame(message(tiled([[1]], "f4"), "32FC1"))
    with pytest.raises(SourceError, match="don't make 4x4"):
        as_frame(message(tiled([[1]]), "rgba8"))


def test_poses_named_for_an_open_source_are_not_ignored(folder):
    source = read(folder("0.png"))
    assert read(source) is source
    with pytest.raises(SourceError, match="is open already"):
        read(source, poses="truth.csv")


def test_any_three_numbers_are_a_pose(picture):
    frame = as_frame(Frame(picture(), pose=np.array([1, 2, 0.5]), odometry=[3, 4, 0]))
    assert (frame.pose.yaw, frame.odometry.x) == (0.5, 3)
    with pytest.raises(SourceError, match="must be Pose"):
        as_frame(Frame(picture(), pose=(1, 2)))


def test_six_numbers_are_a_pose_with_height_and_lean(picture):
    frame = as_frame(Frame(picture(), pose=[1, 2, 3, 0.4, 0.5, 0.6], odometry=np.arange(6)))
    assert (frame.pose3d, frame.odometry) == ((1, 2, 3, 0.4, 0.5, 0.6), (0, 1, 3))


@pytest.mark.parametrize(
    ("field", "value"),
    [("label", 1), ("name", 7), ("time", "noon"), ("time", np.nan), ("pose", "123")],
)
def test_a_field_of_the_wrong_kind_is_named(picture, field, value):
    frame = Frame(picture(), **{field: value})
    for attempt in as_frame, lambda frame: list(read([frame])):
        with pytest.raises(SourceError, match=f"frame's {field} must be"):
            attempt(frame)


def test_a_stream_that_is_collected_inside_another_pools_submit_still_closes(monkeypatch):
    monkeypatch.setattr(ahead, "_HAND_OVER_SECONDS", 0.01)  # It runs out, as the lock is held.
    before, ended = set(threading.enumerate()), threading.Event()

    def numbers():
        try:
            yield from range(10**9)
        finally:
            ended.set()

    stream = ahead.map_ahead(str, numbers(), lambda item, result: 1)
    assert next(stream) == "0"
    with concurrent.futures.thread._global_shutdown_lock:
        stream.close()
    assert ended.wait(300)
    for thread in set(threading.enumerate()) - before:  # Closing could not wait for them.
        thread.join(300)
