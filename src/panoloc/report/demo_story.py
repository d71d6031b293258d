"""What happened in the demo."""

import math
import statistics
from dataclasses import dataclass
from typing import NamedTuple

from panoloc.geometry import Pose, wrap
from panoloc.navigation import Step
from panoloc.simulation import Robot, World
from panoloc.view import View


class Moment(NamedTuple):
    """One frame of the drive. `recalled` is the matched place's view, turned to line up."""

    truth: Pose
    step: Step
    seen: View
    recalled: View | None


class MeasuredPlan(NamedTuple):
    """What the map found, shifted and turned onto the world.

    Attributes:
        places: By number.
        ends: The two places whose distance it was given.
    """

    places: dict[int, Pose]
    walls: list[Pose]
    ends: tuple[int, int]


@dataclass(frozen=True, eq=False)
class Story:
    """Of the simulator's truth, the map was given one length.

    Attributes:
        located: Each query's true pose, and the one found, if any.
        places: Where each place of the map really is.
        loops: How many of the map's links join one visit to another.
        robot: As the drive left it.
    """

    world: World
    located: list[tuple[Pose, Pose | None]]
    places: list[Pose]
    loops: int
    goal: str
    instructions: list[str]
    moments: list[Moment]
    robot: Robot
    plan: MeasuredPlan | None = None

    @property
    def errors(self) -> list[float]:
        """Metres, for the queries that were answered."""
        return [truth.distance_to(found) for truth, found in self.located if found]

    def facts(self) -> list[tuple[str, str]]:
        facts = [
            ("Taught", f"{len(self.places)} places and {self.loops} loop links, with no poses")
        ]
        if self.plan:
            one, other = (self.places[end] for end in self.plan.ends)
            misses = [self.places[n].distance_to(pose) for n, pose in self.plan.places.items()]
            rms = 100 * math.hypot(*misses) / math.sqrt(len(misses))
            facts += [
                ("Plan", f"{rms:.1f} cm rms, from one length of {one.distance_to(other):.1f} m")
            ]
        facts += [("Located", f"{len(self.errors)} of {len(self.located)} frames of another day")]
        if errors := [100 * error for error in self.errors]:
            yaws = [abs(wrap(found.yaw - truth.yaw)) for truth, found in self.located if found]
            facts += [
                ("Position error", f"median {statistics.median(errors):.1f} cm, "
                                   f"worst {max(errors):.0f} cm"),
                ("Heading error", f"median {math.degrees(statistics.median(yaws)):.1f} degrees"),
            ]  # fmt: skip
        robot, last = self.robot, self.moments[-1].step
        room = self.world.room_at(robot.pose.x, robot.pose.y)
        ending = "arrived" if last.status == "arrived" else f"gave up ({last.status})"
        return [
            *facts,
            ("Drive", f"to the {self.goal}: {ending} after {robot.travelled:.1f} m, in the {room}"),
            ("Touched a wall", "yes" if robot.collided else "no"),
        ]
