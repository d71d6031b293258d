"""The advice for one frame."""

from dataclasses import dataclass
from enum import StrEnum

from panoloc.localization import Fix
from panoloc.localization.fix import Reason


class Status(StrEnum):
    GOING = "going"
    ARRIVED = "arrived"
    LOST = "lost"
    #: There is no goal.
    IDLE = "idle"


class Trouble(StrEnum):
    """Why a robot is lost, where it is not for want of a fix."""

    #: The views of the route don't match, although there is a fix.
    ASTRAY = "astray"
    #: No way leads from here to the goal.
    UNREACHABLE = "unreachable"
    #: The route has ended, but this may be a look-alike of the goal.
    UNVERIFIED = "unverified"
    #: The robot is near the goal, and gets no nearer.
    UNSETTLED = "unsettled"
    #: The image stays the same, although the robot should have moved.
    FROZEN = "frozen"
    #: The frame is older than the last, or is the same one again and again.
    STALE = "stale"
    #: The odometry moves and the images don't, or the other way round.
    ODOMETRY = "odometry"
    #: The robot doesn't move the way that the camera was mapped to face.
    REMOUNTED = "remounted"


@dataclass(frozen=True)
class Step:
    """Advice for one frame.

    Attributes:
        status: Equal to "going", "arrived", "lost" or "idle".
        fix: Where the robot is, as from a `Tracker`.
        bearing: Where to head, in radians left of the robot's front. None unless going.
        pace: The share of its usual speed at which the robot may drive forward: less at bends and
            near the goal, and 0 while it should only turn, or stand.
        next_place: The place being approached.
        remaining_places, remaining_m: To the end. Metres need a map with poses. These three are
            None when lost or idle, and while the robot creeps towards a familiar view to get a fix.
        reason: One word for why it is lost; None unless it is.
        is_looking_round: A forward camera sees nothing that it knows, and should turn on the spot.
            The status is then "going", with a `pace` of 0.
    """

    status: Status
    fix: Fix
    bearing: float | None = None
    pace: float = 0.0
    next_place: int | None = None
    remaining_places: int | None = None
    remaining_m: float | None = None
    reason: Reason | Trouble | None = None
    is_looking_round: bool = False

    @classmethod
    def lost(cls, fix: Fix, reason: Reason | Trouble | None = None) -> Step:
        return cls(Status.LOST, fix, reason=reason or fix.reason or Trouble.ASTRAY)
