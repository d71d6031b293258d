"""Paths to frames: images, folders, video, bags and live cameras, with their poses."""

from panoloc.sources.arrays import as_frame
from panoloc.sources.reading import one_recording, read
from panoloc.sources.source import Source
from panoloc.sources.tables import tum_line

__all__ = ["Source", "as_frame", "one_recording", "read", "tum_line"]
