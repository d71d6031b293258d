"""A seeded world, a camera and a robot, for the demo, the tests and closed-loop trials.

    world = building(seed=1)                       # or warehouse, corridor, room
    rig = Rig(world, Optics("mirror"), CHANGED)    # a camera in that world, on some day
    image = rig.image(Pose(3.0, 1.0, 0.0))
    frames = rig.frames(world.tour(spacing=0.25))  # with true poses and room labels
    robot = Robot(world, world.tour()[0])
    robot.drive(speed=0.5, turn_rate=0.0, seconds=0.2)

`World` gives paths (`tour`, `path`, `grid`) and the truth (`clearance`, `room_at`, `sees`,
`rooms`, `walls`, `furniture`). `save` writes frames as a folder that `panoloc build` reads, and
`write_dataset` a map pass with two query passes.
"""

from panoloc.simulation.dataset import save, write_dataset
from panoloc.simulation.optics import Optics
from panoloc.simulation.rig import CHANGED, HAND_HELD, Conditions, Rig
from panoloc.simulation.robot import Robot
from panoloc.simulation.scenes import SCENES, building, corridor, room, warehouse
from panoloc.simulation.world import Rect, World

__all__ = [
    "CHANGED",
    "HAND_HELD",
    "SCENES",
    "Conditions",
    "Optics",
    "Rect",
    "Rig",
    "Robot",
    "World",
    "building",
    "corridor",
    "room",
    "save",
    "warehouse",
    "write_dataset",
]
