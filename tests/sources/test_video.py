import os

import av
import cv2
import numpy as np
import pytest

from panoloc.errors import SourceError
from panoloc.sources import read


@pytest.fixture
def encode(tmp_path, picture):
    """Writes numbered pictures at 10 a second, in one track for each size."""

    def write(name, codec="libx264", count=30, sizes=((64, 32),), change=None, **settings):
        with av.open(tmp_path / name, "w") as container:
            tracks = []
            for width, height in sizes:
                track = container.add_stream(codec, rate=10)
                settings = {"pix_fmt": "yuvj420p" if codec == "mjpeg" else "yuv420p"} | settings
                for key, value in (settings | {"width": width, "height": height}).items():
                    setattr(track.cctx, key, value)
                track.cctx.gop_size = 12
                if codec == "libx265":
                    track.cctx.options["x265-params"] = "log-level=none"
                if change:
                    change(track)
                tracks.append(track)
            for number in [*range(count), None]:
                for track, size in zip(tracks, sizes, strict=True):
                    frame = None
                    if number is not None:
                        frame = av.VideoFrame.from_ndarray(picture(number, size)).reformat(
                            format=track.cctx.pix_fmt, dst_color_range=track.cctx.color_range
                        )
                    container.mux(track.encode(frame))
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.avi", "libx264"), ("a.ts", "libx264"),
     ("a.flv", "libx264"), ("a.mov", "libx265"), ("a.webm", "libvpx-vp9")],
)  # fmt: skip
def test_frames_come_in_order_with_times_from_the_first(encode, number_of, caplog, name, codec):
    source = read(encode(name, codec, 80))
    frames = list(source)
    assert source.has_clock
    assert [frame.time for frame in frames] == pytest.approx(np.arange(80) / 10)
    assert [number_of(frame) for frame in frames[:50:7]] == pytest.approx(range(0, 50, 7), abs=1)
    assert not caplog.text
    (middle,) = source.sample(1)
    assert number_of(middle) == pytest.approx(40, abs=12)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.h264", "libx264"), ("a.h265", "libx265"), ("a.mjpg", "mjpeg")]
)
def test_a_bare_stream_has_times_only_with_fps(encode, tmp_path, name, codec):
    path = encode(name, codec)
    for each in path, path.copy(tmp_path / "misnamed.mp4"):
        source = read(each)
        assert (source.has_clock, [frame.time for frame in source]) == (False, [None] * 30)
        assert len(source.sample(3)) == 3
    table = tmp_path / "truth.csv"
    table.write_text("time,x,y\n" + "".join(f"{n / 5},{n},0\n" for n in range(30)))
    assert [f.pose.x for f in read(path, fps=5, poses=table)] == pytest.approx(range(30))


def test_fps_is_checked_and_never_overrules_a_clock(encode, caplog):
    path = encode("a.mp4")
    assert list(read(path, fps=99))[10].time == pytest.approx(1)
    assert "fps= isn't used" in caplog.text
    for fps in 0, -1, float("nan"), "5":
        with pytest.raises(SourceError, match="frames a second"):
            read(path, fps=fps)


@pytest.mark.parametrize("layout", ["yuv420p", "yuv444p", "yuv420p10le"])
@pytest.mark.parametrize("levels", [1, 2], ids=["video range", "full range"])
def test_grey_and_colour_keep_their_levels(encode, picture, layout, levels):
    path = encode("a.mkv", "ffv1", 1, pix_fmt=layout, color_range=levels)
    ((colour,), (grey,)) = read(path), read(path, grey=True)
    assert cv2.absdiff(colour.image, picture()).mean() < 2.5
    assert cv2.absdiff(grey.image, cv2.cvtColor(picture(), cv2.COLOR_RGB2GRAY)).mean() < 1.2


def test_changing_a_frame_spoils_no_later_one(encode):
    path = encode("a.mp4", color_range=2)
    for frame in read(path, grey=True):
        assert frame.image.min() > 30
        frame.image[:] = 0


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("flipped", [False, True])
def test_turned_and_flipped_video_is_upright(encode, picture, degrees, flipped):
    path = encode("a.mp4", count=2, change=lambda t: t.set_display_rotation(degrees, hflip=flipped))
    shown = np.rot90(picture(), degrees // 90)[:, :: -1 if flipped else 1]
    assert np.abs(next(iter(read(path))).image - shown.astype(int)).mean() < 4


def test_anamorphic_video_is_stretched_before_it_is_turned(encode):
    assert read(encode("a.mp4", sample_aspect_ratio=2)).sample(1)[0].image.shape == (32, 128, 3)
    path = encode("b.mp4", sample_aspect_ratio=2, change=lambda t: t.set_display_rotation(90))
    shapes = read(path, grey=True).prepared(lambda frame: frame.image.shape, (16, 64))
    assert {shape for _, shape in shapes} == {(64, 16)}


def test_two_picture_tracks_are_refused_but_a_preview_is_not(encode):
    with pytest.raises(SourceError, match=r"2 picture tracks.*equirectangular"):
        read(encode("a.mp4", sizes=[(64, 32)] * 2))
    assert read(encode("b.mp4", sizes=[(32, 16), (64, 32)])).sample(1)[0].image.shape[1] == 64


@pytest.mark.parametrize("name", ["concat:b.mp4", "%d.mp4", "a|b?.mp4", os.fsdecode(b"\xe9.mp4")])
def test_a_name_is_only_a_name(encode, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    encode("a.mp4").rename(name)
    assert len(list(read(name))) == 30


@pytest.mark.parametrize(
    ("name", "text"),
    [("list.mp4", "ffconcat version 1.0\nfile a.ts\n"), ("notes.nfo", "hello\n" * 999),
     ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\na.ts\n#EXT-X-ENDLIST\n"),
     ("empty.mp4", ""), ("junk.h264", "junk" * 99), ("junk.mjpg", "junk" * 99)],
    ids=lambda value: value[:9],
)  # fmt: skip
def test_playlists_and_text_are_no_video(encode, tmp_path, monkeypatch, name, text):
    monkeypatch.chdir(tmp_path)
    encode("a.ts")
    (tmp_path / name).write_text(text)
    with pytest.raises(SourceError, match=name):
        list(read(name))


def damaged(path, broken):
    with av.open(path) as container:
        packet = list(container.demux())[broken]
        start, size = packet.pos, packet.size
    data = bytearray(path.read_bytes())
    data[start : start + size] = b"\xff" * size
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("broken", [5, 29])
def test_a_damaged_packet_costs_only_its_own_frame(encode, broken):
    path = damaged(encode("a.mp4", max_b_frames=0), broken)
    times = {frame.name: frame.time for frame in read(path)}
    assert times == pytest.approx({f"a.mp4#{n}": n / 10 for n in range(30) if n != broken})


def test_frames_lost_to_damage_near_the_end_are_counted(encode):
    source = read(damaged(encode("a.mp4"), 27))
    assert len(list(source)) + source.skipped == 30


def test_a_lone_video_is_taken_beside_its_thumbnail(encode, folder, caplog):
    root = folder("thumbnail.png")
    encode("a.mp4").rename(root / "drive.insv")
    assert (read(root).name, "thumbnail.png" in caplog.text) == ("drive.insv", True)
    encode("export.mp4")
    assert (read(root).name, "drive.insv, thumbnail.png" in caplog.text) == ("export.mp4", True)
