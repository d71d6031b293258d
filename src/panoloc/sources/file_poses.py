"""The poses that come with image files: in a table, in their names or in their metadata."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from panoloc.errors import SourceError
from panoloc.phrases import counted, option
from panoloc.sources import names
from panoloc.sources.files import ImageFiles, base_name, list_folder
from panoloc.sources.geodesy import Degrees, local_entry
from panoloc.sources.metadata import read_metadata
from panoloc.sources.poses import UNKNOWN, Entry, PoseLookup, Trajectory, by_key, match_files
from panoloc.sources.source import spread
from panoloc.sources.tables import read_table

log = logging.getLogger(__name__)

TABLE_NAMES = ("poses.csv", "database_entries.csv")
GPS_PROBES = 16  # Photos asked for a position before we conclude that none has one.


def pose_files(folder: Path) -> list[Path]:
    """Every file of poses or labels that may be read unasked for the frames in `folder`."""
    tables = [folder / name for name in _table_names(folder)]
    labels = names.cold_label_file(folder)
    return [*tables, labels] if labels.is_file() else tables


def _table_names(folder: Path) -> list[str]:
    return sorted(entry.name for entry in list_folder(folder) if entry.name.lower() in TABLE_NAMES)


def find_table(folder: Path) -> Path | None:
    """The pose table that a folder brings, in any letter case."""
    present = _table_names(folder)
    for wanted in TABLE_NAMES:
        found = [name for name in present if name.lower() == wanted]
        if len(found) > 1:
            both = f"both {found[0]} and {found[1]}"
            raise SourceError(f"{folder}: {both}; name one with {option('poses')}")
        if found:
            return folder / found[0]
    return None


def own_poses(files: ImageFiles) -> PoseLookup | None:
    """Poses from each folder's table, or else from the names, or else from GPS."""
    folders = defaultdict(list)
    for path in files.paths:
        folders[path[: -len(base_name(path))]].append(path)
    found: dict[str, Entry] = {}
    untabled = []
    for folder, paths in folders.items():
        table = find_table(Path(folder))
        if not table and files.home:
            table = find_table(files.home)
        if table:
            found |= _from_table(files, table, paths, must_fit=files.home is not None)
        else:
            untabled += paths
            found |= _from_names(Path(folder), paths)
    if found:
        names.check_one_zone(files.name, [base_name(path) for path in untabled])
    else:
        found = _from_gps(files, untabled)
    return by_key(found) if found else None


def table_poses(files: ImageFiles, table: Path, scale: float | None) -> PoseLookup:
    return by_key(_from_table(files, table, files.paths, must_fit=True, scale=scale))


def grid_poses(files: ImageFiles, pattern: str, spacing: float | None) -> PoseLookup:
    entries = names.grid_poses(pattern, spacing, [base_name(path) for path in files.paths])
    if not any(entries):
        first = base_name(files.paths[0])
        raise SourceError(f"{pattern}: fits no name, such as {first}; correct the pattern")
    return by_key({p: e for p, e in zip(files.paths, entries, strict=True) if e})


def check_row_count(table: Path, rows: int, source: str, frames: int) -> None:
    """Where poses go by row, one that is missing would shift all the rest."""
    if rows != frames:
        raise SourceError(
            f"{table}: its poses go by row, but it has {counted(rows, 'row')} for "
            f"{counted(frames, 'frame')} of {source}; give one for each frame"
        )


def _from_table(
    files: ImageFiles, table: Path, paths: Sequence[str], must_fit: bool, scale: float | None = None
) -> dict[str, Entry]:
    rows = read_table(table, scale, Path(paths[0]).parent)
    entries = rows.entries
    first = base_name(paths[0])
    if named := [entry for entry in entries if entry.name]:
        found = match_files(table, named, paths)
        if not found and must_fit:
            raise SourceError(
                f"{table}, line {named[0].line}: neither {named[0].name!r} nor any other row "
                f"names an image of {files.name}, such as {first!r}; correct the names"
            )
        return found
    times = {path: time for path in paths if (time := names.name_time(base_name(path))) is not None}
    if rows.by_row and not (times and rows.has_times):
        check_row_count(table, len(entries), files.name, len(paths))
        return dict(zip(paths, entries, strict=True))
    if not times:
        raise SourceError(
            f"{table}: its poses go by time, but names such as {first!r} give none; "
            "add a filename column, or name the images like 1305031102.175.jpg"
        )
    trajectory = Trajectory(str(table), entries)
    trajectory.check_overlap(files.name, min(times.values()), max(times.values()))
    return {path: trajectory(path, time) for path, time in times.items()}


def _from_gps(files: ImageFiles, paths: Sequence[str]) -> dict[str, Entry]:
    if not any(read_metadata(paths[i]).position for i in spread(len(paths), GPS_PROBES)):
        return {}
    found = {}
    for path in paths:
        position, heading, _ = read_metadata(path)
        if position:
            origin: Degrees = files.origin or position
            found[path] = local_entry(position, heading, origin)
            files.origin = origin
    log.info("%s: GPS poses, in metres east and north of %.6f, %.6f", files.name, *origin)
    return found


def _from_names(folder: Path, paths: Sequence[str]) -> dict[str, Entry]:
    found = {path: entry for path in paths if (entry := names.name_pose(base_name(path)))}
    if labels := names.cold_labels(folder):
        for path in paths:
            if label := labels.get(base_name(path)):
                found[path] = found.get(path, UNKNOWN)._replace(label=label)
    return found
