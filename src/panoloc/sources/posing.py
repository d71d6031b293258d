"""From what the user says of poses to a lookup, for any source."""

import os

from panoloc.errors import SourceError
from panoloc.sources import file_poses
from panoloc.sources.bags import Bag
from panoloc.sources.files import ImageFiles, expanded_path
from panoloc.sources.names import is_grid_pattern
from panoloc.sources.poses import Lookup, Trajectory, by_key, match_names
from panoloc.sources.source import Source
from panoloc.sources.tables import read_table
from panoloc.sources.video import Video


def own_poses(opened: Source) -> Lookup | None:
    if isinstance(opened, ImageFiles):
        return file_poses.own_poses(opened)
    # A table beside a recording may be another's, unless the user named the folder of both.
    if opened.home and (table := file_poses.find_table(opened.home)):
        return named_poses(opened, str(table), None)
    return opened.own_poses() if isinstance(opened, Bag) else None


def named_poses(opened: Source, text: str, spacing: float | None) -> Lookup:
    path = expanded_path(text)
    if not os.path.exists(path):  # noqa: PTH110 (Path raises for names that are too long)
        if isinstance(opened, Bag):
            return opened.topic_poses(text)
        if is_grid_pattern(text) and isinstance(opened, ImageFiles):
            return file_poses.grid_poses(opened, text, spacing)
    if isinstance(opened, ImageFiles):
        return file_poses.table_poses(opened, path)

    entries = read_table(path)
    named = match_names(path, (entry for entry in entries if entry.name))
    if named and (not opened.is_recording or any(n.startswith(f"{opened.name}#") for n in named)):
        return by_key(named)
    if all(entry.time is None for entry in entries):
        raise SourceError(
            f"{path}: no row fits a frame of {opened.name}; "
            f"add a time column, or name the frames like {opened.name}#0"
        )
    trajectory = Trajectory(str(path), entries)
    if isinstance(opened, Bag | Video) and (span := opened.span()):
        trajectory.check_overlap(opened.name, *span)
    return trajectory
