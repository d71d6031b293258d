"""Closed-loop trials: a simulated robot is taught by one drive, then steered from its images."""

import itertools
import math
import tempfile
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
lazy from scipy.spatial import KDTree

from panoloc.errors import RouteError
from panoloc.evaluation.trials_sites import Errand, Taught, layouts_for, teach
from panoloc.navigation import Navigator, Status, Step, motors
from panoloc.simulation import CHANGED, Rig, Robot

#: Metres from the goal within which a trial succeeds.
AT_GOAL = 0.25
#: Metres from the goal beyond which a robot that says "arrived" has arrived elsewhere.
ELSEWHERE = 0.5
#: Tuning uses seeds below 100, so trials from here on are in fresh sites.
FIRST_SEED = 1000

_TICK = 0.1  # Seconds that the robot moves at a time.
_FRAME_TICKS = 2  # Between two frames: five a second.
_LATE_TICKS = 3  # From a frame to the motors: 300 ms.
_SPEED = 0.4  # Metres a second, as in the manual's loop.
_FASTEST_TURN = 1.0  # Radians a second, as in the manual's loop.
_PATIENCE = 20  # Seconds lost, after which a trial is given up.
_SECONDS_A_METRE = 12  # The time allowed for a route: about five times what `_SPEED` needs.
_SETTLING = 2.0  # Metres driven before the distance from the taught path counts.
# A followed pass is driven whole if the robot comes this near to all of it, in metres.
_VISITED = 0.5


@dataclass(frozen=True)
class Trial:
    """One drive, judged by the truth. Distances are in metres.

    Attributes:
        layout, seed, number: Which kind of site, which one of that kind, and which errand in it.
        route: "taught", "never driven" or "follow"; then "reversed" if most of it runs against
            the direction taught.
        length: Of the shortest way to the goal, or of the pass followed.
        outcome: "reached", "stopped wide" (of 0.25 m), "arrived elsewhere", "skipped part",
            "collided", "lost", "no route" or "out of time".
        miss: From where the robot stopped to the goal.
        off_path: From the taught path, at each frame after the first two metres.
        lost: The share of frames with no bearing.
    """

    layout: str
    seed: int
    number: int
    route: str
    length: float
    outcome: str
    miss: float
    off_path: NDArray[np.float64] = field(repr=False)
    lost: float

    def __str__(self) -> str:
        return (
            f"{self.layout}, seed {self.seed}, errand {self.number} ({self.route}, "
            f"{self.length:.0f} m): {self.outcome}, {self.miss:.2f} m from the goal"
        )


def run_trials(
    count: int = 100,
    seed: int = FIRST_SEED,
    *,
    camera: str | None = None,
    query_camera: str | None = None,
) -> Iterator[Trial]:
    """Trials in one site after another, each with the next seed. A hundred cover every layout.

    Args:
        camera: The kind of the simulator's camera that teaches; by default a panorama.
        query_camera: The kind that steers, if it is another.
    """
    layouts = layouts_for(camera, query_camera)

    def endless() -> Iterator[Trial]:
        for site_seed, layout in enumerate(itertools.cycle(layouts), seed):
            with tempfile.TemporaryDirectory() as folder:
                taught = teach(layout, site_seed, Path(folder, "site.map"))
                with taught.map:
                    yield from (run_trial(taught, n) for n in range(layout.errands))

    return itertools.islice(endless(), count)


def run_trial(taught: Taught, number: int) -> Trial:
    errand = taught.errand(number)
    seed = 100 * taught.seed + number + 1
    robot = Robot(taught.world, errand.start, slip=0.1, seed=seed)
    rig = Rig(taught.world, taught.layout.steering, CHANGED, seed=seed)
    track, statuses = [], []
    try:
        navigator = Navigator(taught.map, **errand.orders)
        for _, step in drive(navigator, robot, rig, _SECONDS_A_METRE * errand.length):
            track.append((robot.pose.x, robot.pose.y, robot.travelled))
            statuses.append(step.status)
        outcome = _outcome(taught, errand, robot, step, np.array(track)[:, :2])
    except RouteError:
        outcome = "no route"
    settled = np.reshape([(x, y) for x, y, travelled in track if travelled > _SETTLING], (-1, 2))
    return Trial(
        *(taught.layout.name, taught.seed, number, errand.route, errand.length, outcome),
        miss=robot.pose.distance_to(errand.end),
        off_path=_distances(settled, taught.line),
        lost=statuses.count(Status.LOST) / max(len(statuses), 1),
    )


def motor_command(step: Step) -> tuple[float, float]:
    """Speed and turn rate, exactly as in the manual's loop."""
    return motors.motor_command(step, _SPEED, _FASTEST_TURN)


def drive(
    navigator: Navigator, robot: Robot, rig: Rig, seconds: float
) -> Iterator[tuple[NDArray[np.uint8], Step]]:
    """Each image and its advice, five a second and 300 ms late, until the robot has stopped."""
    pending = deque([(0.0, 0.0)] * _LATE_TICKS)
    last_seen = 0.0
    for time in np.arange(0, seconds, _TICK * _FRAME_TICKS).tolist():
        image = rig.image(robot.pose, time)
        step = navigator.update(image)
        yield image, step
        pending += [motor_command(step)] * _FRAME_TICKS
        for _ in range(len(pending) if step.status == "arrived" else _FRAME_TICKS):
            robot.drive(*pending.popleft(), _TICK)
        if step.status != "lost":
            last_seen = time
        if step.status == "arrived" or robot.collided or time - last_seen > _PATIENCE:
            return


def summary(trials: list[Trial]) -> list[dict[str, str | float | None]]:
    """A row for each layout, each kind of route, and all trials."""
    groups: dict[str, list[Trial]] = {}
    for key in "layout", "route":
        for trial in trials:
            groups.setdefault(getattr(trial, key), []).append(trial)
    return [_row(name, group) for name, group in (groups | {"all": trials}).items()]


def _row(name: str, trials: list[Trial]) -> dict[str, str | float | None]:
    outcomes = [trial.outcome for trial in trials]
    off_path = np.concatenate([trial.off_path for trial in trials])
    return {
        "group": name,
        "trials": len(trials),
        "reached": outcomes.count("reached"),
        "collided": outcomes.count("collided"),
        "arrived_elsewhere": outcomes.count("arrived elsewhere"),
        "median_miss_m": round(float(np.median([trial.miss for trial in trials])), 3),
        "mean_off_path_m": round(float(off_path.mean()), 3) if len(off_path) else None,
        "most_off_path_m": round(float(off_path.max()), 3) if len(off_path) else None,
    }


def _outcome(
    taught: Taught, errand: Errand, robot: Robot, last: Step, track: NDArray[np.float64]
) -> str:
    miss = robot.pose.distance_to(errand.end)
    if robot.collided:
        return "collided"
    if last.reason == "unreachable":
        return "no route"
    if last.status != "arrived":
        return "lost" if last.status == "lost" else "out of time"
    if miss > AT_GOAL:
        return "arrived elsewhere" if miss > ELSEWHERE else "stopped wide"
    # The first metre is exempt, since the robot starts off the pass.
    spare = math.ceil(1 / taught.spacing)
    if "follow" in errand.orders and _distances(taught.line[spare:-spare], track).max() > _VISITED:
        return "skipped part"
    return "reached"


def _distances(points: NDArray[np.float64], line: NDArray[np.float64]) -> NDArray[np.float64]:
    """From each of (n, 2) points to the nearest point of a line given by close ones."""
    fine = np.linspace(line[:-1], line[1:], 10).reshape(-1, 2)
    return np.asarray(KDTree(fine).query(points)[0])
