"""Frames to views. `choose_camera` makes a `Camera`, whose `view` unwraps an image."""

from panoloc.cameras.camera import Camera
from panoloc.cameras.choose import (
    CameraSpec,
    camera_of,
    check_crop,
    choose_camera,
    describe,
    naming,
)
from panoloc.cameras.images import read_mask
from panoloc.cameras.mounting import Mounting
from panoloc.cameras.projection import KINDS, Projection

__all__ = [
    "KINDS",
    "Camera",
    "CameraSpec",
    "Mounting",
    "Projection",
    "camera_of",
    "check_crop",
    "choose_camera",
    "describe",
    "naming",
    "read_mask",
]
