"""Keyframes, edges and labels; the file; nearest-key search."""

from panoloc.maps.edges import Edge, Kind, Link
from panoloc.maps.editor import MapEditor, edit, label
from panoloc.maps.keyframes import Keyframe
from panoloc.maps.map import Map, check
from panoloc.maps.records import Pass, Place, PoseSource
from panoloc.maps.stored import Goal, StoredMap

__all__ = [
    "Edge", "Goal", "Keyframe", "Kind", "Link", "Map", "MapEditor", "Pass", "Place", "PoseSource",
    "StoredMap", "check", "edit", "label",
]  # fmt: skip
