"""Image files: one, a folder or a glob, and the poses that come with them."""

from __future__ import annotations

import logging
import os
from collections import defaultdict
from collections.abc import Generator, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from panoloc.errors import SourceError
from panoloc.frame import Frame
from panoloc.sources import names
from panoloc.sources.images import IMAGE_SUFFIXES, Decoding, decode_file
from panoloc.sources.metadata import Degrees, local_entry, read_metadata
from panoloc.sources.poses import UNKNOWN, Entry, Lookup, Trajectory, by_key, match_files
from panoloc.sources.source import Shot, Source, printable, spread
from panoloc.sources.tables import read_table

log = logging.getLogger(__name__)

TABLE_NAMES = ("poses.csv", "database_entries.csv")
GPS_PROBES = 16  # Photos asked for a position before we conclude that none has one.


def list_folder(folder: Path) -> list[os.DirEntry[str]]:
    """What is in a folder, without hidden files such as the `._` twins that macOS leaves."""
    try:
        with os.scandir(folder) as entries:
            return [entry for entry in entries if not entry.name.startswith(".")]
    except OSError as error:
        raise SourceError(f"{folder}: {error.strerror}; check the path") from None


def is_image_name(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def images_among(entries: Iterable[os.DirEntry[str]]) -> list[str]:
    return [entry.path for entry in entries if is_image_name(entry.name) and not entry.is_dir()]


def find_table(folder: Path) -> Path | None:
    """The pose table that a folder brings, in any letter case."""
    present = sorted(entry.name for entry in list_folder(folder) if entry.name[-1] in "vV")
    for wanted in TABLE_NAMES:
        found = [name for name in present if name.lower() == wanted]
        if len(found) > 1:
            raise SourceError(f"{folder}: both {found[0]} and {found[1]}; name one with --poses")
        if found:
            return folder / found[0]
    return None


def in_order(paths: Iterable[str]) -> list[str]:
    """Natural order; by time where names are times, as 1.25 is before 1.5."""

    def key(path: str) -> tuple[object, ...]:
        folder, _, name = path.rpartition(os.sep)
        if folder not in folders:
            folders[folder] = names.natural_key(folder)
        return folders[folder], names.name_time(name) or 0.0, names.natural_key(name)

    folders: dict[str, object] = {}
    return sorted(paths, key=key)


class ImageFiles(Source):
    """Image files in the order given."""

    def __init__(self, name: str, paths: Sequence[str]) -> None:
        super().__init__(name, len(paths))
        self._paths = paths

    def files(self) -> list[Path]:
        return [Path(path) for path in self._paths]

    def _shots(self) -> Generator[Shot]:
        for path in self._paths:
            name = _base(path)
            yield Shot(name, partial(_load, path, name), path)

    def _sample_shots(self, n: int) -> Generator[Shot]:
        for index in spread(len(self._paths), n):
            path = self._paths[index]
            yield Shot(_base(path), partial(_load_with_crop, path), path)

    def own_poses(self) -> Lookup | None:
        """Poses from each folder's table, or else from the names, or else from GPS."""
        folders = defaultdict(list)
        for path in self._paths:
            folders[path[: -len(_base(path))]].append(path)
        found: dict[str, Entry] = {}
        untabled = []
        for folder, paths in folders.items():
            table = find_table(Path(folder))
            if not table and self.home:
                table = find_table(self.home)
            if table:
                found |= self._from_table(table, paths, must_fit=self.home is not None)
            else:
                untabled += paths
                found |= _from_names(Path(folder), paths)
        if found:
            names.check_one_zone(self.name, [_base(path) for path in untabled])
        else:
            found = self._from_gps(untabled)
        return by_key(found) if found else None

    def table_poses(self, table: Path) -> Lookup:
        return by_key(self._from_table(table, self._paths, must_fit=True))

    def grid_poses(self, pattern: str, spacing: float | None) -> Lookup:
        entries = names.grid_poses(pattern, spacing, [_base(path) for path in self._paths])
        if not any(entries):
            first = _base(self._paths[0])
            raise SourceError(f"{pattern}: fits no name, such as {first}; correct the pattern")
        return by_key({p: e for p, e in zip(self._paths, entries, strict=True) if e})

    def _from_table(self, table: Path, paths: Sequence[str], must_fit: bool) -> dict[str, Entry]:
        entries = read_table(table)
        first = _base(paths[0])
        if named := [entry for entry in entries if entry.name]:
            found = match_files(table, named, paths)
            if not found and must_fit:
                raise SourceError(
                    f"{table}, line {named[0].line}: neither {named[0].name!r} nor any other row "
                    f"names an image of {self.name}, such as {first!r}; correct the names"
                )
            return found
        times = {path: time for path in paths if (time := names.name_time(_base(path))) is not None}
        if not times:
            raise SourceError(
                f"{table}: its poses go by time, but names such as {first!r} give none; "
                "add a filename column, or name the images like 1305031102.175.jpg"
            )
        trajectory = Trajectory(str(table), entries)
        trajectory.check_overlap(self.name, min(times.values()), max(times.values()))
        return {path: trajectory(path, time) for path, time in times.items()}

    def _from_gps(self, paths: Sequence[str]) -> dict[str, Entry]:
        if not any(read_metadata(paths[i]).position for i in spread(len(paths), GPS_PROBES)):
            return {}
        found = {}
        for path in paths:
            position, heading, _ = read_metadata(path)
            if position:
                origin: Degrees = self.origin or position
                found[path], self.origin = local_entry(position, heading, origin), origin
        log.info("%s: GPS poses, in metres east and north of %.6f, %.6f", self.name, *origin)
        return found


def _base(path: str) -> str:
    return os.path.basename(path)  # noqa: PTH119 (Path is ten times slower)


def _from_names(folder: Path, paths: Sequence[str]) -> dict[str, Entry]:
    found = {path: entry for path in paths if (entry := names.name_pose(_base(path)))}
    if labels := names.cold_labels(folder):
        for path in paths:
            if label := labels.get(_base(path)):
                found[path] = found.get(path, UNKNOWN)._replace(label=label)
    return found


def _load(path: str, name: str, decoding: Decoding) -> Frame:
    return Frame(decode_file(path, decoding), names.name_time(name), name=printable(name))


def _load_with_crop(path: str, decoding: Decoding) -> Frame:
    return replace(_load(path, _base(path), decoding), crop=read_metadata(path).crop)
