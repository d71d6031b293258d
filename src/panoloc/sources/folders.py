"""What to read among the things in a folder, and what is then passed over."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from panoloc.errors import SourceError
from panoloc.phrases import option
from panoloc.sources import files
from panoloc.sources.bag_files import BAG_SUFFIXES, METADATA, find_bag
from panoloc.sources.images import HEIC_REMEDY, HEIC_SUFFIXES, IMAGE_FORMATS, IMAGE_SUFFIXES
from panoloc.sources.names import natural_key

USUAL_VIDEOS = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mjpg", ".mjpeg", ".h264")
# Beside a usual one, these are mostly the camera's original, from which that was exported.
OTHER_VIDEOS = (
    *(".insv", ".360", ".264", ".h265", ".265", ".hevc", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg"),
    *(".wmv", ".flv", ".ogv", ".3gp", ".mxf", ".y4m"),
)
RECORDING_SUFFIXES = (*BAG_SUFFIXES, *USUAL_VIDEOS, *OTHER_VIDEOS)
PHOTOS_TO_CONVERT = (
    *HEIC_SUFFIXES,
    *(".jxl", ".dng", ".gpr", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2"),
)
MEDIA_SUFFIXES = (
    *(*IMAGE_SUFFIXES, *RECORDING_SUFFIXES, *PHOTOS_TO_CONVERT),
    *(".gif", ".jp2", ".exr", ".hdr", ".tga", ".pbm", ".pfm", ".mpo", ".insp", ".36p", ".lrv"),
)
MAX_THUMBNAILS = 2  # So few images beside a lone recording are its cover and its preview.


class Choice(NamedTuple):
    """Images, or else one recording, which may be a bag's folder; and the other media's names."""

    images: list[str]
    recording: Path | None
    passed_over: list[str]


def choose(folder: Path, topic: str | None) -> Choice:
    """The folder's images, or the one camera's folder or recording within it."""
    entries = files.list_folder(folder)
    others = other_media(entry.name for entry in entries if not entry.is_dir())
    bag_names = _ending(others, BAG_SUFFIXES)
    parts = {path.name for path in find_bag(folder) or ()} if bag_names else set()
    if bag_names and (folder / METADATA).is_file():  # A ROS 2 bag, whatever else lies there.
        unread = [*others, *map(files.base_name, files.images_among(entries))]
        return Choice([], folder, [name for name in unread if name not in parts])
    if topic and (folder / topic).is_dir():
        images, others = _camera_folder(folder / topic)
        if not images:
            remedy = f"choose another with {option('topic')}"
            raise SourceError(f"{folder / topic}: there are no images; {remedy}")
        return Choice(images, None, [f"{topic}/{name}" for name in others])

    images = files.images_among(entries)
    recordings = _ending(others, (*BAG_SUFFIXES, *USUAL_VIDEOS)) or _ending(others, OTHER_VIDEOS)
    within = {entry.name: _camera_folder(Path(entry)) for entry in entries if entry.is_dir()}
    cameras = [name for name, (found, _) in within.items() if found]

    if not images and not cameras and len(_ending(others, HEIC_SUFFIXES)) > MAX_THUMBNAILS:
        check_heic(folder, others)  # The videos among a phone's photos are their Live Photos.
    is_one_bag = bool(parts) and parts == set(recordings)
    is_lone = is_one_bag or len(recordings) == 1
    if is_lone and len(images) <= MAX_THUMBNAILS and (images or not cameras):
        others = [name for name in others if name not in recordings]
        others += [*map(files.base_name, images), *(f"{name}/" for name in cameras)]
        return Choice([], folder if len(recordings) > 1 else folder / recordings[0], others)
    if images:
        return Choice(images, None, [*others, *(f"{name}/" for name in cameras)])
    if len(cameras) > 1 or (cameras and topic):
        raise SourceError(
            f"{folder}: images are in the folders {listed(cameras, 20)}; "
            f"choose with {option('topic', 'NAME')}"
        )
    if cameras:
        images, inner = within[cameras[0]]
        return Choice(images, None, [*others, *(f"{cameras[0]}/{name}" for name in inner)])
    if recordings:
        names = listed(recordings, 20)
        raise SourceError(f"{folder}: holds the recordings {names}; name the ones to read")
    check_heic(folder, others)
    remedy = f"convert {listed(others, 3)}" if others else "check the path"
    raise SourceError(f"{folder}: there are no {IMAGE_FORMATS} images; {remedy}")


def check_heic(where: object, unread: Iterable[str]) -> None:
    """Raise if there are HEIC photos among these, which means that the decoder is missing."""
    if _ending(unread, HEIC_SUFFIXES):
        raise SourceError(f"{where}: HEIC photos need a decoder; {HEIC_REMEDY}")


def other_media(names: Iterable[str]) -> list[str]:
    """Those that are pictures or recordings, but no image that we read."""
    return _ending((name for name in names if not files.is_image_name(name)), MEDIA_SUFFIXES)


def listed(names: list[str], most: int) -> str:
    first = ", ".join(sorted(names, key=natural_key)[:most])
    return first if len(names) <= most else f"{first} and {len(names) - most:,} more"


def _ending(names: Iterable[str], suffixes: tuple[str, ...]) -> list[str]:
    return [name for name in names if name.lower().endswith(suffixes)]


def _camera_folder(folder: Path) -> tuple[list[str], list[str]]:
    """A camera's images, and its other media. EuRoC and KITTI keep them a level down, in `data`."""
    if not os.access(folder, os.R_OK | os.X_OK):  # Such as lost+found.
        return [], []
    entries = files.list_folder(folder)
    images = files.images_among(entries)
    others = other_media(entry.name for entry in entries)
    if not images and (folder / "data").is_dir():
        entries = files.list_folder(folder / "data")
        images = files.images_among(entries)
        others += other_media(f"data/{entry.name}" for entry in entries)
    return images, others
