"""Frames to a map: select keyframes, link them, close loops, find poses, merge."""

from panoloc.mapping.aligning import align
from panoloc.mapping.builder import Mapper, build
from panoloc.mapping.merging import merge

__all__ = ["Mapper", "align", "build", "merge"]
