"""A wheeled robot that does not quite go where it is told."""

import math

import numpy as np

from panoloc.geometry import Pose
from panoloc.simulation.world import ROBOT_RADIUS, World

_LONGEST_STEP = 0.05  # Metres between checks for a collision.


class Robot:
    """A round differential-drive robot, 0.4 m wide.

    In each `drive`, each wheel's travel is off by a random share with standard deviation `slip`.

    Attributes:
        pose: The truth. Set it to carry the robot elsewhere.
        odometry: Dead reckoning from the wheels, starting at the origin. It misses the slip.
        collided: Whether it has ever touched a wall or furniture, which stop it.
        travelled: Metres.
    """

    def __init__(self, world: World, pose: Pose, *, slip: float = 0.1, seed: int = 0) -> None:
        self.world = world
        self.pose = pose
        self.slip = slip
        self.odometry = Pose(0.0, 0.0)
        self.collided = False
        self.travelled = 0.0
        self._random = np.random.default_rng(seed)

    def drive(self, speed: float, turn_rate: float, seconds: float) -> None:
        """Move at `speed` metres and `turn_rate` radians (to the left) a second."""
        distance, turn = speed * seconds, turn_rate * seconds
        self.odometry = self.odometry.compose(_arc(distance, turn))
        wheels = distance + np.array([-turn, turn]) * ROBOT_RADIUS
        left, right = (wheels * self._random.normal(1, self.slip, 2)).tolist()
        distance, turn = (left + right) / 2, (right - left) / (2 * ROBOT_RADIUS)
        steps = int(abs(distance) / _LONGEST_STEP) + 1
        for _ in range(steps):
            moved = self.pose.compose(_arc(distance / steps, turn / steps))
            if self.world.clearance(moved.x, moved.y) < ROBOT_RADIUS:
                self.collided = True
                return
            self.pose = moved
            self.travelled += abs(distance) / steps


def _arc(distance: float, turn: float) -> Pose:
    chord = distance * float(np.sinc(turn / math.tau))
    return Pose(chord * math.cos(turn / 2), chord * math.sin(turn / 2), turn)
