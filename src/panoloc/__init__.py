"""Where a robot is, which way it faces and which way to go, from one cheap camera."""

# Lazy, so that `panoloc --help` loads no NumPy.
lazy from panoloc.errors import PanolocError
lazy from panoloc.evaluation import evaluate
lazy from panoloc.frame import Frame
lazy from panoloc.geometry import Pose, Pose3D
lazy from panoloc.localization import Fix, Locator, Tracker
lazy from panoloc.mapping import Mapper, align, build, merge
lazy from panoloc.mapping.user_links import link
lazy from panoloc.maps import Map, label
lazy from panoloc.methods import Method
lazy from panoloc.navigation import Homing, Navigator, Step, home, route
lazy from panoloc.sources import read

__version__ = "0.2.0"
__all__ = [
    "Fix",
    "Frame",
    "Homing",
    "Locator",
    "Map",
    "Mapper",
    "Method",
    "Navigator",
    "PanolocError",
    "Pose",
    "Pose3D",
    "Step",
    "Tracker",
    "align",
    "build",
    "evaluate",
    "home",
    "label",
    "link",
    "merge",
    "read",
    "route",
]
