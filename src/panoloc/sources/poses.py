"""Which pose belongs to which frame: by name, or by time."""

import math
import os
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from panoloc.errors import SourceError
from panoloc.geometry import Pose3D, wrap
from panoloc.sources.images import IMAGE_SUFFIXES
from panoloc.sources.rotations import Quaternion, between, quaternion_pose

SAME_MOMENT = 0.02  # Seconds by which a frame may miss a pose that has no neighbour to blend with.
MAX_GAP = 1.0  # Seconds without poses that are bridged, or `GAP_STEPS` usual steps if longer.
GAP_STEPS = 3
SAME_SPOT = 0.05  # Metres and radians. A gap of any length is bridged if the robot moved less.
MAX_METRES = 1e9  # Far beyond any coordinate on Earth.


class Entry(NamedTuple):
    """What is known about one image or moment. `name` and `line` are those of a table's row."""

    pose: Pose3D | None = None
    has_yaw: bool = True
    label: str = ""
    time: float | None = None
    name: str = ""
    line: int = 0


UNKNOWN = Entry()
# From a frame's path or name, and its time.
type PoseLookup = Callable[[str, float | None], Entry]


def entry_at(x: float, y: float, yaw: float | None = None) -> Entry:
    return Entry(Pose3D(x, y, 0.0, wrap(yaw or 0.0)), yaw is not None)


def timed_entry(time: float, x: float, y: float, z: float, turn: Quaternion) -> Entry:
    if not math.hypot(x, y, z) < MAX_METRES:  # Or NaN.
        return Entry(time=time)
    pose = quaternion_pose(x, y, z, turn)
    return Entry(pose or Pose3D(x, y, z), pose is not None, "", time)


def compass_yaw(degrees: float) -> float:
    """A bearing clockwise from north (+y) as a yaw, counter-clockwise from east (+x)."""
    return math.radians(90 - degrees)


def by_key(entries: dict[str, Entry]) -> PoseLookup:
    return lambda key, time: entries.get(key, UNKNOWN)


class Trajectory:
    """Poses over time. It interpolates, but neither extrapolates nor bridges a dropout."""

    def __init__(self, name: str, entries: Iterable[Entry]) -> None:
        self.name = name
        timed = (entry for entry in entries if entry.time is not None)
        self._entries = sorted(timed, key=lambda entry: entry.time or 0.0)
        self.times = [entry.time or 0.0 for entry in self._entries]
        if not self.times:
            raise SourceError(f"{name}: no pose has a time; check what was recorded")
        for a, b in pairwise(self._entries):
            if b.line and a.time == b.time and a.pose and b.pose and a.pose.distance_to(b.pose) > 1:
                raise SourceError(
                    f"{name}, line {b.line}: line {a.line} has the same time at another place; "
                    "save the times with all their digits"
                )
        steps = sorted(after - before for before, after in pairwise(self.times) if after > before)
        usual = steps[(len(steps) - 1) // 2] if steps else SAME_MOMENT
        self._max_gap = max(MAX_GAP, GAP_STEPS * usual)
        self._slack = min(SAME_MOMENT, usual / 4)

    def check_overlap(self, source: str, start: float, end: float) -> None:
        first, last = self.times[0], self.times[-1]
        if end < first - self._slack or start > last + self._slack:
            raise SourceError(
                f"{self.name}: its times, {first:.2f} to {last:.2f} s, miss those of {source}, "
                f"{start:.2f} to {end:.2f} s; put both on one clock"
            )

    def __call__(self, key: str, time: float | None) -> Entry:
        if time is None:
            return UNKNOWN
        after = min(bisect_left(self.times, time), len(self.times) - 1)
        before = max(after - 1, 0)
        start, end = self.times[before], self.times[after]
        nearest = before if time - start < end - time else after
        entry, a, b = self._entries[nearest], self._entries[before], self._entries[after]
        if start < time < end and a.pose and b.pose:
            pose, turn = between(a.pose, b.pose, (time - start) / (end - start))
            if end - start <= self._max_gap or max(a.pose.distance_to(b.pose), turn) < SAME_SPOT:
                has_yaw = a.has_yaw and b.has_yaw
                return Entry(pose if has_yaw else Pose3D(*pose[:3]), has_yaw, entry.label)
        return entry if abs(time - self.times[nearest]) <= self._slack else UNKNOWN


def match_files(table: Path, entries: Sequence[Entry], paths: Sequence[str]) -> dict[str, Entry]:
    """The row of `table` for each image that has one. A row serves one image at most.

    Names are compared exactly, and those left over regardless of letter case, of leading spaces and
    of a missing suffix. Folders in a row's name choose between images of one name. Otherwise they
    may be out of date, and are ignored unless they lead to another file that exists.
    """
    matched: dict[str, Entry] = {}
    for spelling in (str, _loosely):
        images = defaultdict(list)
        for path in paths:
            if path not in matched:
                images[spelling(path.rpartition(os.sep)[2])].append(path)
        rows, left = defaultdict(list), []
        for entry in entries:
            *folders, name = entry.name.split("/")
            if spelling(name) not in images:  # Its backslashes are Windows' separators, then.
                *folders, name = entry.name.replace("\\", "/").split("/")
            fits = images.get(spelling(name), [])
            if spelling is _loosely and name.lower().endswith(IMAGE_SUFFIXES):
                fits = [path for path in fits if path.lower().endswith(Path(name).suffix.lower())]
            depth = 0
            if fits and folders:
                depth, fits = _in_folders(fits, folders, table.parent.joinpath(*folders, name))
            if len(fits) > 1:
                raise SourceError(
                    f"{table}, line {entry.line}: {entry.name!r} fits both {fits[0]} and "
                    f"{fits[1]}; give its folder and suffix"
                )
            if fits:
                rows[fits[0]].append((depth, entry))
            else:
                left.append(entry)
        for path, rivals in rows.items():
            deepest = max(depth for depth, _ in rivals)
            matched[path] = _only(table, [entry for depth, entry in rivals if depth == deepest])
        if not (entries := left):
            break
    return matched


def match_names(table: Path, entries: Iterable[Entry]) -> dict[str, Entry]:
    """The row for each frame name of a recording."""
    named: dict[str, Entry] = {}
    for entry in entries:
        named[entry.name] = _only(table, [named.get(entry.name, entry), entry])
    return named


def _only(table: Path, rivals: list[Entry]) -> Entry:
    first = rivals[0]
    for other in rivals[1:]:
        if (other.pose, other.label) != (first.pose, first.label):
            raise SourceError(
                f"{table}, line {other.line}: {other.name!r} is also on line {first.line}, "
                "with other values; delete one of them"
            )
    return first


def _loosely(name: str) -> str:
    name = unicodedata.normalize("NFC", name.lstrip()).casefold()  # macOS stores accents apart.
    return name.rpartition(".")[0] if name.endswith(IMAGE_SUFFIXES) else name


def _in_folders(paths: list[str], folders: list[str], written: Path) -> tuple[int, list[str]]:
    """The paths that end in the most of `folders`, and in how many."""
    if os.path.isfile(written):  # noqa: PTH113 (Path raises for names that are too long)
        return len(folders), [p for p in paths if Path(p).exists() and written.samefile(p)]
    for depth in range(len(folders), 0, -1):
        tail = tuple(folders[-depth:])
        if fits := [path for path in paths if Path(path).absolute().parent.parts[-depth:] == tail]:
            return depth, fits
    return 0, paths
