"""Which files make up one recording, and opening each."""

import re
import shutil
import tempfile
import weakref
from collections.abc import Sequence
from compression import zstd
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

lazy import yaml

from panoloc.errors import SourceError
from panoloc.sources.bag_index import DAMAGE, Storage
from panoloc.sources.files import list_folder
from panoloc.sources.names import natural_key
lazy from panoloc.sources.bag_mcap import McapStorage
lazy from panoloc.sources.bag_ros1 import Ros1Storage
lazy from panoloc.sources.bag_sqlite import SqliteStorage

BAG_SUFFIXES = (".bag", ".bag.active", ".mcap", ".db3", ".db3.zstd", ".mcap.zstd")
METADATA = "metadata.yaml"
MAX_SPLIT_GAP = 5 * 10**9  # Nanoseconds: longer than a recorder takes to start its next file.
DATE = r"\d{4}(?:[-_]\d\d){5}"
# Recorders number their files `run_0` or `run_DATE_0`, and from ROS 2 Lyrical on `0_run_DATE`.
PART_NAMES = (
    re.compile(rf"(?P<number>\d+)_(?P<run>.*)_{DATE}(?P<kind>\.db3|\.mcap)(?:\.zstd)?"),
    re.compile(rf"(?P<run>.*?)(?:_?{DATE})?_(?P<number>\d+)(?P<kind>\.bag|\.db3|\.mcap)(?:\.\w+)?"),
)


def find_bag(path: Path) -> list[Path] | None:
    """The files, in order, of the one recording that a folder holds or a file belongs to.

    None if it is no bag, or a folder of several recordings.
    """
    if path.is_dir() or path.name == METADATA:
        folder = path if path.is_dir() else path.parent
        files = _bag_files(folder)
        if listed := _listed(folder, files):
            return listed
        return files if files and _parts(files[0], files) == files else None
    if not path.name.lower().endswith(BAG_SUFFIXES):
        return None
    files = _bag_files(path.parent)
    for recording in _listed(path.parent, files), files and _parts(path, files):
        if path in recording:
            return recording
    return [path]


def consecutive_parts(paths: Sequence[Path]) -> list[Path] | None:
    """The paths in order, if they are files of one recording, with none left out between them."""
    if not paths or not all(path.is_file() for path in paths):
        return None
    parts = find_bag(paths[0]) or []
    places = {part.resolve(): place for place, part in enumerate(parts)}
    named = sorted(places.get(path.resolve(), -1) for path in paths)
    is_run = named[0] >= 0 and named == list(range(named[0], named[0] + len(named)))
    return [parts[place] for place in named] if is_run else None


def missing_parts(folder: Path, files: list[Path]) -> list[str]:
    """What a recording lacks, by its metadata or else by the numbers of its files."""
    present = {path.name.removesuffix(".zstd") for path in files}
    if present & (listed := _listed_names(folder)):
        return sorted(listed - present, key=natural_key)
    numbers = [part[1] for path in files if (part := _part(path))]
    return [f"number {before + 1}" for before, after in pairwise(numbers) if after > before + 1]


def open_storage(path: Path) -> Storage:
    try:
        if not path.name.lower().endswith(".zstd"):
            return _open(path)
        # Neither SQLite nor an index can seek in a compressed file.
        folder = tempfile.mkdtemp(prefix="panoloc-")
        try:
            storage = _open(_unpack(path, Path(folder, path.stem)))
        except BaseException:
            shutil.rmtree(folder)
            raise
        weakref.finalize(storage, shutil.rmtree, folder, ignore_errors=True)
        return storage
    except DAMAGE:
        raise SourceError(f"{path}: the bag is damaged or cut short; copy it again") from None


def _open(path: Path) -> Storage:
    with path.open("rb") as file:  # SQLite would not say why it can't.
        if not file.read(1):
            raise EOFError
    kind = {".db3": SqliteStorage, ".mcap": McapStorage}.get(path.suffix.lower(), Ros1Storage)
    return kind(path)


def _unpack(path: Path, copy: Path) -> Path:
    with zstd.open(path) as packed:
        try:
            with copy.open("wb") as unpacked, suppress(EOFError):  # Read as far as it goes.
                shutil.copyfileobj(packed, unpacked)
        except OSError as error:
            raise SourceError(
                f"{path}: can't be unpacked to {copy.parent.parent} ({error.strerror}); "
                "set TMPDIR to a folder with more room"
            ) from None
    return copy


def _bag_files(folder: Path) -> list[Path]:
    """Without a file's compressed twin, or the original that `rosbag reindex` sets aside."""
    names = {e.name for e in list_folder(folder) if e.name.lower().endswith(BAG_SUFFIXES)}
    twins = {name + suffix for name in names for suffix in (".zstd", ".active")}
    twins |= {name.replace(".bag", ".orig.bag") for name in names if ".bag" in name}
    return sorted(
        (folder / name for name in names - twins if (folder / name).is_file()), key=_order
    )


def _order(path: Path) -> tuple[object, ...]:
    run, number = _part(path) or (path.name, 0)
    return natural_key(run), number, path.name


def _part(path: Path) -> tuple[str, int] | None:
    """The name of the recording that a file is named as a part of, and its number."""
    found = next(filter(None, (pattern.fullmatch(path.name) for pattern in PART_NAMES)), None)
    return (found["run"] + found["kind"], int(found["number"])) if found else None


def _run(path: Path) -> str | None:
    part = _part(path)
    return part[0] if part else None


def _listed_names(folder: Path) -> set[str]:
    """The files that a ROS 2 bag's metadata lists. All else in it may be stale or wrong."""
    try:
        with (folder / METADATA).open("rb") as file:
            metadata = yaml.load(file, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        listed = metadata["rosbag2_bagfile_information"]["relative_file_paths"]
        return {Path(name).name.removesuffix(".zstd") for name in listed}
    except OSError, yaml.YAMLError, LookupError, TypeError:
        return set()


def _listed(folder: Path, files: list[Path]) -> list[Path]:
    """Those of `files` that the metadata lists, and those that were recorded after it was saved."""
    names = _listed_names(folder) if files else set()
    runs = {run for name in names if (run := _run(Path(name)))}
    return [p for p in files if p.name.removesuffix(".zstd") in names or _run(p) in runs]


def _parts(path: Path, files: list[Path]) -> list[Path]:
    """The files that are numbered like `path`, if they also follow one another in time.

    People number separate drives in the same way.
    """
    if not (run := _run(path)):
        return [path]
    named = [other for other in files if _run(other) == run]
    if len(named) < 2 or path.name.endswith(".zstd"):  # Only a recorder makes those.
        return named
    recordings, spans = [[named[0]]], map(_span, named)
    for other, (before, after) in zip(named[1:], pairwise(spans), strict=True):
        if before and after and abs(after[0] - before[1]) > MAX_SPLIT_GAP:
            recordings.append([])
        recordings[-1].append(other)
    return next((recording for recording in recordings if path in recording), [path])


def _span(path: Path) -> tuple[int, int] | None:
    """When the file's busiest topic begins and ends. Latched ones repeat their first time."""
    if path.name.endswith(".zstd"):
        return None
    with suppress(SourceError, OSError):  # Whoever reads it will say what is wrong.
        storage = open_storage(path)
        if counts := storage.counts:
            times = storage.times(max(counts, key=counts.__getitem__))
            return int(times[0]), int(times[-1])
    return None
