"""Wrong answers and false arrivals, on simulated sites of which only half is mapped.

    python benchmarks/safety.py [WORD ...] [--trials 13] [--no-answers] [--seed 5000] [--method M]

There are 24 sites, one for each choice of these words. Give some to run only those that have them:

    building, warehouse, corridor;  dense, sparse;  all-round, forward;  posed, unposed

The last three quarters of each tour are driven on another day, beside the taught line. An answer is
wrong if its heading is over 30 degrees off, or its position over 1 m. With no position, it is wrong
if its place is over 2.5 m away, or over 1 m away and behind something.

Every third trial starts off the map, where the tracker was surest of being on it, and its goal is
the look-alike there. An arrival is false if it is over 0.5 m from the goal.
"""

import argparse
import itertools
import logging
import math
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import panoloc
from panoloc import Fix, Frame, Map, Pose
from panoloc.evaluation.trials import ELSEWHERE, drive
from panoloc.evaluation.trials_sites import start_near
from panoloc.geometry import wrap
from panoloc.localization import MIN_CONFIDENCE
from panoloc.simulation import CHANGED, SCENES, Optics, Rig, Robot, World

SPACINGS = {"dense": 0.4, "sparse": 1.5}
OPTICS = {"all-round": Optics(), "forward": Optics("forward")}
SITES = [
    *itertools.product(
        ("building", "warehouse", "corridor"), SPACINGS, OPTICS, ("posed", "unposed")
    )
]
FIRST_SEED = 5000  # tools/fit_confidence.py uses seeds from 100, and `evaluate --trials` from 1000.
# Metres from the taught line within which a query is on the map, and beyond which it is off it.
ON_MAP, OFF_MAP = 0.5, 1.5
BINS = (0.0, 0.1, 0.5, 0.7, 0.9, 0.99, 1.0)
# Frames that lead up to a start off the map, and that a robot may be lost for; seconds of a trial.
RUN_UP, LOST_FRAMES, SECONDS = 6, 6, 40
ERRAND = 1.4  # Metres of a trial on the map. Arrival is what is tested, and frames are the cost.


@dataclass
class Site:
    """`places` are the map's true poses, and `apart` is from each query to the taught line."""

    world: World
    optics: Optics
    seed: int
    map: Map
    places: list[Pose]
    truth: list[Pose]
    queries: list[Frame]
    apart: np.ndarray


def make_site(words: tuple[str, ...], seed: int, path: Path, method: str | None = None) -> Site:
    scene, spacing, camera, poses = words
    world, optics = SCENES[scene](seed), OPTICS[camera]
    tour = world.tour(SPACINGS[spacing])
    tour = tour[: len(tour) // 2]
    rig = Rig(world, optics, seed=seed)
    frames = (
        Frame(rig.image(pose), name=str(number), pose=pose if poses == "posed" else None)
        for number, pose in enumerate(tour)
    )
    site = panoloc.build(frames, path, camera=optics.kind, method=method)
    places = [tour[int(place.frame)] for place in site.places()]
    truth = world.tour(0.5, weave=0.25, start=0.2)
    later = Rig(world, optics, CHANGED, seed=seed + 1)
    truth = truth[len(truth) // 4 :]
    queries = [Frame(later.image(pose, number)) for number, pose in enumerate(truth)]
    line = np.array(world.tour(0.1)[: round(10 * SPACINGS[spacing] * (len(tour) - 1)) + 1])[:, :2]
    apart = np.array([np.hypot(*(line - pose[:2]).T).min() for pose in truth])
    return Site(world, optics, seed, site, places, truth, queries, apart)


def is_right(site: Site, fix: Fix, true: Pose) -> bool:
    if fix.place is None:
        return False
    place = site.places[fix.place]
    turn = 0.0 if fix.relative_yaw is None else wrap(place.yaw + fix.relative_yaw - true.yaw)
    if abs(turn) > math.radians(30):
        return False
    if fix.pose:
        return fix.pose.distance_to(true) <= 1
    between = np.linspace(place[:2], true[:2], 25)
    far = place.distance_to(true)
    return far <= 1 or (far <= 2.5 and all(site.world.clearance(*spot) for spot in between))


def answers(site: Site, fixes: list[Fix]) -> np.ndarray:
    """(queries, 3) The confidence, whether it is right, and whether it is on the map."""
    right = [is_right(site, *pair) for pair in zip(fixes, site.truth, strict=True)]
    return np.column_stack([[fix.confidence for fix in fixes], right, site.apart <= ON_MAP])


def scores(rows: np.ndarray) -> str:
    given, right, on_map = rows[:, 0] >= MIN_CONFIDENCE, rows[:, 1] > 0, rows[:, 2] > 0
    wrong = int((given & ~right).sum())
    return (
        f"{wrong} of {given.sum()} wrong ({wrong / max(given.sum(), 1):.1%}), "
        f"{(given & right)[on_map].mean():.0%} found"
    )


def trials(site: Site, tracked: list[Fix], count: int) -> Counter[str]:
    """The outcomes."""
    off_map = [at for at in np.flatnonzero(site.apart > OFF_MAP) if tracked[at].place is not None]
    off_map.sort(key=lambda at: tracked[at].confidence)
    outcomes = Counter[str]()
    for number in range(count):
        random = np.random.default_rng([site.seed, number])
        if number % 3 == 0:
            at = off_map.pop()
            where, start, goal = "off", site.truth[at], tracked[at].place
            run_up = site.queries[max(at - RUN_UP, 0) : at]
        else:
            ahead = math.ceil(ERRAND / site.places[0].distance_to(site.places[1]))
            at = int(random.integers(len(site.places) - ahead))
            where, goal, run_up = "on", at + ahead, []
            start = start_near(site.world, site.places[at], site.optics, random)
        outcomes[f"{where}: {trial(site, start, goal, run_up, number)}"] += 1
    return outcomes


def trial(site: Site, start: Pose, goal: int, run_up: list[Frame], number: int) -> str:
    try:
        navigator = panoloc.Navigator(site.map, forward=0, mirrored=False)
        for frame in run_up:
            navigator.update(frame)
        navigator.go_to(goal)
    except panoloc.PanolocError:
        return "refused"
    robot, lost = Robot(site.world, start, seed=number), 0
    rig = Rig(site.world, site.optics, CHANGED, seed=site.seed + 1)
    for _, step in drive(navigator, robot, rig, SECONDS):
        lost = lost + 1 if step.reason else 0
        if lost == LOST_FRAMES:
            return f"lost ({step.reason})"
    if step.status != "arrived":
        return "collided" if robot.collided else "out of time"
    return "FALSE ARRIVED" if robot.pose.distance_to(site.places[goal]) > ELSEWHERE else "arrived"


def listed(outcomes: Counter[str]) -> str:
    return "; ".join(f"{name} {count}" for name, count in sorted(outcomes.items()))


def print_calibration(rows: dict[str, np.ndarray]) -> None:
    print("\n| Confidence |", " | ".join(f"{name}: frames | stated | right" for name in rows), "|")
    print("|---" * (1 + 3 * len(rows)) + "|")
    for number, (low, high) in enumerate(itertools.pairwise(BINS)):
        cells = [f"{low:g} to {high:g}"]
        for each in rows.values():
            own = each[np.digitize(each[:, 0], BINS[1:-1]) == number]
            means = [f"{mean:.3f}" for mean in own[:, :2].mean(axis=0)] if len(own) else ["", ""]
            cells += [str(len(own)), *means]
        print("|", " | ".join(cells), "|")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("words", nargs="*", metavar="WORD")
    parser.add_argument("--trials", type=int, default=13, help="on each site")
    parser.add_argument("--no-answers", action="store_true", help="leave out single frames")
    parser.add_argument("--seed", type=int, default=FIRST_SEED, help="of the first site")
    parser.add_argument("--method", help="if not the default; most need --trials 0")
    options = parser.parse_args()
    chosen = [each for each in enumerate(SITES) if set(options.words) <= set(each[1])]
    if not chosen:
        parser.error("no site has all of these words")
    logging.getLogger("panoloc").setLevel(logging.ERROR)

    rows: dict[str, list[np.ndarray]] = {}
    outcomes = Counter[str]()
    for number, words in chosen:
        with tempfile.TemporaryDirectory() as folder:
            site = make_site(words, options.seed + number, Path(folder, "site.map"), options.method)
            with site.map:
                print(*words, f"({len(site.map)} places)")
                fixes = {}
                for name, finder in ("single", panoloc.Locator), ("tracked", panoloc.Tracker):
                    if name == "tracked" or not options.no_answers:
                        run = finder(site.map, min_confidence=0).run(site.queries)
                        fixes[name] = [fix for _, fix in run]
                        rows.setdefault(name, []).append(answers(site, fixes[name]))
                        print(f"  {name}: {scores(rows[name][-1])}", flush=True)
                if own := trials(site, fixes["tracked"], options.trials):
                    print(f"  {listed(own)}", flush=True)
                outcomes += own

    print(f"\nAll {len(chosen)} sites, in {time.process_time():.0f} s of processor time")
    totals = {name: np.vstack(parts) for name, parts in rows.items()}
    for name, total in totals.items():
        print(f"  {name}: {scores(total)}")
    false = sum(count for name, count in outcomes.items() if "FALSE" in name)
    print(f"  {false} false arrivals in {outcomes.total()} trials. {listed(outcomes)}")
    print_calibration(totals)


if __name__ == "__main__":
    main()
