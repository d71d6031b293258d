"""From what the user names to a source, with the poses asked for."""

import copy
import glob
import logging
import math
import os
import re
from collections.abc import Iterable
from numbers import Real
from pathlib import Path
from typing import Any
lazy from urllib.request import url2pathname

import numpy as np

from panoloc.errors import SourceError
from panoloc.frame import Frame
from panoloc.phrases import option
from panoloc.sources import files, folders
from panoloc.sources.arrays import InMemory
from panoloc.sources.bag_files import BAG_SUFFIXES, METADATA, consecutive_parts
from panoloc.sources.bags import Bag
from panoloc.sources.file_poses import pose_files
from panoloc.sources.files import ImageFiles, expanded_path
from panoloc.sources.images import IMAGE_FORMATS
from panoloc.sources.live import LiveCamera, Stream
from panoloc.sources.messages import is_image_message
from panoloc.sources.pipe import Pipe
from panoloc.sources.posing import named_poses, own_poses
from panoloc.sources.source import Source
from panoloc.sources.video import Video

log = logging.getLogger(__name__)

type Named = str | os.PathLike[str]


def read(
    source: Any,
    *,
    topic: str | None = None,
    poses: Named | None = None,
    odometry: Named | None = None,
    spacing: float | None = None,
    origin: tuple[float, float] | None = None,
    grey: bool = False,
    fps: float | None = None,
) -> Source:
    """Open images, a recording or a camera as a stream of frames.

    Args:
        source: An image, folder, glob, video or ROS bag; a camera's number or device; a stream's
            URL; "-" for MJPEG on standard input; a list of image files, or of a split bag's
            files; an array, Frame or ROS image message, or an iterable of those. A Source keeps
            the poses that it was opened with; if none were chosen then, "auto" gives a copy of
            it with its own.
        topic: Which image topic of a bag, or which camera's folder, if there are several.
        poses: Fills each frame's `pose` and `label`. "auto" takes what the source brings, if
            anything. Otherwise a pose file, a bag's topic, or a pattern such as `cv_{x}_{y}_*`.
            With None or "none", no pose is looked at.
        odometry: The same for each frame's `odometry`. Here "auto" needs a bag.
        spacing: Metres between the grid lines of a pattern.
        origin: The latitude and longitude, in degrees, that GPS poses count from. By default the
            first photo's.
        grey: Decode to grey, which is faster.
        fps: Frames a second of a recording that stores no times: a bare .h264, .h265 or .mjpg
            file, or a pipe, which is then never taken for a camera. Without it, they have no times.
    """
    if fps is not None and not (isinstance(fps, Real) and 0 < fps < math.inf):
        raise SourceError(f"{option('fps')} is {fps!r}; give the frames a second, such as 30")
    if isinstance(source, Source):
        if poses not in (None, "none", "auto") or odometry is not None:
            raise SourceError(f"{source.name}: is open already; name its poses to the first `read`")
        if fps not in (None, source.fps) and source.is_bare:
            raise SourceError(f"{source.name}: is open already; give its fps to the first `read`")
        if poses != "auto" or source.poses_chosen or not source.files():
            return source
        opened = copy.copy(source)  # The caller's own stays blind to poses.
    else:
        opened = _open(source, topic, fps)
        opened.grey = grey
        if opened.passed_over:
            others = folders.listed(opened.passed_over, 5)
            log.warning("%s: is read without the other media there: %s", opened.name, others)
        if fps and opened.is_bare:
            opened.fps = float(fps)
        elif fps:
            log.warning("%s: is no bare video stream, so %s isn't used", opened.name, option("fps"))
    opened.origin = opened.origin or origin
    opened.poses_chosen = poses is not None
    if poses == "auto":
        opened.poses = own_poses(opened)
    elif poses not in (None, "none"):
        opened.poses = named_poses(opened, os.fspath(poses or ""), spacing)
    if odometry == "auto":
        if not isinstance(opened, Bag):
            raise SourceError(f"{opened.name}: only a bag brings odometry; name a file of it")
        opened.odometry = opened.own_odometry()
    elif odometry not in (None, "none"):
        opened.odometry = named_poses(opened, os.fspath(odometry or ""), spacing)
    return opened


def one_recording(names: Iterable[Named]) -> bool:
    """Whether these are consecutive files of one split bag. `read` takes their list as one pass."""
    return _bag_parts(names) is not None


def _bag_parts(names: Iterable[Named]) -> list[Path] | None:
    texts = [os.fspath(name) for name in names]
    if not all(text.lower().endswith(BAG_SUFFIXES) for text in texts):
        return None
    return consecutive_parts([expanded_path(text) for text in texts])


def files_read(source: Any, topic: str | None) -> list[Path]:
    """The files of whatever `read` takes, and the pose tables that lie with them."""
    if isinstance(source, str) and (source == "-" or expanded_path(source).is_fifo()):
        return []  # Opening a pipe would use up its first frames.
    opened = _open(source, topic, None)
    paths = opened.files()
    homes = {path.parent for path in paths} if isinstance(opened, ImageFiles) else set()
    for folder in homes | ({opened.home} if opened.home else set()):
        paths += pose_files(folder)
    return paths


def _open(source: Any, topic: str | None, fps: float | None) -> Source:
    if isinstance(source, str | os.PathLike):
        try:
            return _open_named(os.fspath(source), topic, fps)
        except OSError as error:
            raise SourceError(f"{source}: {error.strerror}; check the path") from None
    if isinstance(source, int):
        return LiveCamera(source)
    if isinstance(source, np.ndarray):
        is_stack = source.ndim == 4 or (source.ndim == 3 and min(source.shape[1:]) > 4)
        return InMemory(source if is_stack else [source])
    if isinstance(source, Frame) or is_image_message(source) or not isinstance(source, Iterable):
        return InMemory([source])
    items = source if isinstance(source, list | tuple) else ()
    if items and all(isinstance(item, str | os.PathLike) for item in items):
        if parts := _bag_parts(source):
            return Bag(parts[0], topic, parts)
        return _open_images([str(Path(item)) for item in source])
    return InMemory(source)


def _open_images(paths: list[str]) -> Source:
    for path in paths:
        is_recording = path.lower().endswith(folders.RECORDING_SUFFIXES)
        if is_recording or (not files.is_image_name(path) and Path(path).is_dir()):
            raise SourceError(
                f"{path}: a list may hold only image files, or consecutive files of one bag; "
                "for several passes, call Mapper.add_source with each"
            )
    return ImageFiles("images", paths)


def _open_named(text: str, topic: str | None, fps: float | None) -> Source:
    if text == "-":
        return Pipe(None, fps)
    if not text:
        raise SourceError("the source's name is empty; give a folder, a file or a camera")
    if text.startswith("file://"):
        text = url2pathname(text.removeprefix("file://"))
    elif re.match(r"[A-Za-z][\w+]+://", text):
        return Stream(text)
    path = expanded_path(text)
    if path.is_dir():
        opened = _open_folder(path, topic)
        opened.home = path
        return opened
    if path.is_char_device():
        return LiveCamera(text)
    if path.is_fifo():
        return Pipe(path, fps)
    if path.exists():
        return _open_file(path, topic)
    if re.fullmatch(r"\d{1,3}", text):
        return LiveCamera(int(text))
    if not re.search(r"[*?[]", text):
        raise SourceError(f"{text}: no such file, folder or camera; check the path")
    matches = glob.glob(str(path), recursive=True)  # noqa: PTH207 (the pattern may be absolute)
    if images := [match for match in matches if files.is_image_name(match)]:
        opened = ImageFiles(text, files.in_order(images))
        opened.passed_over = folders.other_media(map(files.base_name, matches))
        return opened
    if len(matches) == 1:
        return _open_named(matches[0], topic, fps)
    folders.check_heic(text, matches)
    raise SourceError(f"{text}: no image matches; check the pattern, or name each recording")


def _open_file(path: Path, topic: str | None) -> Source:
    if files.is_image_name(path.name):
        return ImageFiles(path.name, [str(path)])
    if path.name == METADATA or path.name.lower().endswith(BAG_SUFFIXES):
        return Bag(path, topic)
    if path.suffix.lower() in (".csv", ".txt", ".map"):
        raise SourceError(f"{path}: not images, a video or a bag; check the order of the arguments")
    folders.check_heic(path, [path.name])
    if path.suffix.lower() in folders.PHOTOS_TO_CONVERT:  # FFmpeg would give a tile or a preview.
        raise SourceError(f"{path}: not a {IMAGE_FORMATS} image; convert it")
    return Video(path)


def _open_folder(folder: Path, topic: str | None) -> Source:
    images, recording, passed_over = folders.choose(folder, topic)
    if recording:
        opened = Bag(folder, topic) if recording == folder else _open_file(recording, topic)
    else:
        opened = ImageFiles(folder.resolve().name or str(folder), files.in_order(images))
    opened.passed_over = passed_over
    return opened
