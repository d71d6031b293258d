"""From what the user says of poses to a lookup, for any source."""

import os
from pathlib import Path

from panoloc.errors import SourceError
from panoloc.phrases import option
from panoloc.sources import file_poses
from panoloc.sources.bags import Bag
from panoloc.sources.files import ImageFiles, expanded_path
from panoloc.sources.names import is_grid_pattern
from panoloc.sources.poses import UNKNOWN, Entry, PoseLookup, Trajectory, by_key, match_names
from panoloc.sources.source import Source, frame_number
from panoloc.sources.tables import read_table
from panoloc.sources.video import Video


def own_poses(opened: Source) -> PoseLookup | None:
    if isinstance(opened, ImageFiles):
        return file_poses.own_poses(opened)
    # A table beside a recording may be another's, unless the user named the folder of both.
    if opened.home and (table := file_poses.find_table(opened.home)):
        return named_poses(opened, str(table), None)
    return opened.own_poses() if isinstance(opened, Bag) else None


def named_poses(opened: Source, text: str, spacing: float | None) -> PoseLookup:
    path = expanded_path(text)
    if not os.path.exists(path):  # noqa: PTH110 (Path raises for names that are too long)
        if isinstance(opened, Bag):
            return opened.topic_poses(text)
        if is_grid_pattern(text) and isinstance(opened, ImageFiles):
            return file_poses.grid_poses(opened, text, spacing)
    if isinstance(opened, ImageFiles):
        return file_poses.table_poses(opened, path, spacing)

    table = read_table(path, spacing)
    entries = table.entries
    named = match_names(path, (entry for entry in entries if entry.name))
    if named and (not opened.is_recording or any(n.startswith(f"{opened.name}#") for n in named)):
        return by_key(named)
    # The times in a BoB database are the robot's, and not those at which its video plays.
    if table.by_row and (isinstance(opened, Video) or not table.has_times):
        return _by_row(opened, path, entries)
    if not table.has_times:
        raise SourceError(
            f"{path}: no row fits a frame of {opened.name}; "
            f"add a time column, or name the frames like {opened.name}#0"
        )
    if not opened.has_clock:
        raise SourceError(
            f"{path}: its poses go by time, but {opened.name} stores no times; "
            f"give its frames a second with {option('fps')}"
        )
    trajectory = Trajectory(str(path), entries)
    if isinstance(opened, Bag | Video) and (span := opened.span()):
        trajectory.check_overlap(opened.name, *span)
    return trajectory


def _by_row(opened: Source, path: Path, entries: list[Entry]) -> PoseLookup:
    if opened.is_live:
        raise SourceError(
            f"{path}: its poses go by row, which needs a recording; add a time column"
        )
    # A video's count may come from its duration, and be a frame or two out.
    slack = 2 if isinstance(opened, Video) else 0
    if opened.count and abs(opened.count - len(entries)) > slack:
        file_poses.check_row_count(path, len(entries), opened.name, opened.count)

    def lookup(key: str, time: float | None) -> Entry:
        number = frame_number(key)
        return entries[number] if number is not None and number < len(entries) else UNKNOWN

    return lookup
