"""Fit the weights in src/panoloc/localization/confidence.toml.

    python tools/fit_confidence.py [--site MAP QUERIES]... [--tour PHOTOS]... [--write]

Each site is mapped only in part, so that many queries come from unmapped ground that looks like
the rest. The weights are those under which the right answers are likeliest, where "unmapped" is
right if no verified pose is. Simulated sites always take part. Folders need poses.csv.

Which places are verified depends on the weights, so after a large change run it twice.
"""

import argparse
import logging
import math
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

import panoloc
from panoloc import simulation
from panoloc.evaluation import Spoil
from panoloc.geometry import wrap
from panoloc.localization import confidence
from panoloc.localization.ranking import retrieve
from panoloc.localization.verification import verify
from panoloc.simulation import CHANGED, HAND_HELD, Conditions, Optics, Rig

TABLE = Path(confidence.__file__).with_suffix(".toml")
#: A wrong answer costs a robot more than none does.
WRONG_COSTS = 1.5
#: A pose is right within this share of the scene's distance, and so many radians.
NEAR, TURNED = 0.35, 0.35
#: Keeps weights small where the data would let them grow without end.
RIDGE = 0.002


class Sample(NamedTuple):
    """One query: what was seen of each verified place, and whether its pose was right."""

    site: str
    places: int
    terms: list
    right: np.ndarray


def samples_of(name, mapped, queries, posed=True, **options):
    truths = {frame.name: frame.pose3d for frame in mapped}
    frames = mapped if posed else [replace(frame, pose=None) for frame in mapped]
    with (
        tempfile.TemporaryDirectory() as work,
        panoloc.build(frames, Path(work, "map"), **options) as site,
    ):
        locator = panoloc.Locator(site)

        def sample(frame):
            query = locator.read(panoloc.Frame(frame.image))
            ranking = retrieve(site, query)
            found = verify(site, query, ranking).hypotheses
            right = [
                _is_right(each, truths[each.keyframe.place.frame], frame.pose3d)
                for each in found.values()
            ]
            return Sample(
                name,
                len(site),
                [each.terms for each in found.values()],
                np.array(right),
            )

        return [each for each in map(sample, queries) if each.terms]


def _is_right(hypothesis, place, truth):
    estimate, keyframe = hypothesis.found.estimate, hypothesis.keyframe
    if abs(wrap(estimate.pose.yaw - truth.yaw + place.yaw)) > TURNED:
        return False
    step = place.planar.step_to(truth.planar)
    if keyframe.is_metric and estimate.error * keyframe.depths.typical < NEAR / 2:
        slack = NEAR / keyframe.depths.typical + estimate.error
        return math.dist(estimate.pose[:3], (step.x, step.y, truth.z - place.z)) < slack
    off_course = abs(wrap(estimate.bearing - math.atan2(step.y, step.x)))
    return place.distance_to(truth) < (
        4.0 if off_course < TURNED / 2 else 2.5 if off_course < TURNED else 0.6
    )


def simulated(seed):
    """Buildings, warehouses and corridors, through several cameras, dense and sparse."""
    random = np.random.default_rng(seed)
    scene = (simulation.building, simulation.warehouse, simulation.building, simulation.corridor)[
        seed % 4
    ]
    world, kind = (
        scene(seed=seed, bare=random.choice([0, 0.3])),
        ("equirect", "panorama", "equirect")[seed % 3],
    )
    spacing, optics = random.choice([0.25, 0.35, 0.5, 0.8, 1.6]), Optics(kind)
    tour = world.tour(spacing)
    mapped = list(Rig(world, optics, seed=seed).frames(tour[: max(len(tour) // 2, 8)][:120]))
    queries = []
    days = (
        CHANGED,
        Conditions(),
        replace(CHANGED, noise=15),
        HAND_HELD if kind == "equirect" else CHANGED,
    )
    for n, day in enumerate(days):
        later = world.tour(0.23, offset=random.uniform(-0.35, 0.35))
        poses = [
            later[at]._replace(yaw=random.uniform(-3, 3)) for at in random.choice(len(later), 30)
        ]
        queries += Rig(world, optics, day, seed=seed + n + 1).frames(poses)
    return samples_of(
        f"simulated {scene.__name__}", mapped, queries, posed=seed % 5 > 1, camera=kind
    )


def simulated_tour(seed):
    """Photos metres apart in one half of a building, whose rooms are much alike."""
    random, world, spots = np.random.default_rng(seed), simulation.building(seed=seed), []
    for pose in world.tour(0.15)[:500]:
        if all(pose.distance_to(other) >= 1.2 for other in spots):
            spots.append(pose._replace(yaw=random.uniform(-3, 3)))
    frames = list(Rig(world, Optics("equirect", (1024, 512)), seed=seed).frames(spots))
    asked = [n % 3 == 0 or 3 * n > 2 * len(frames) for n in range(len(frames))]
    return _split_samples("simulated tour", frames, asked)


def from_folders(mapped, queries, most=200):
    """Each half of the map in turn. Every second query is spoiled."""
    frames, asked = (
        list(panoloc.read(folder, poses="auto", grey=True)) for folder in (mapped, queries)
    )
    camera = panoloc.cameras.camera_of("auto", frames[:12])
    random, spoil = np.random.default_rng(0), Spoil(noise=5, occlusion=0.2, light=1.0)
    asked = asked[:: math.ceil(len(asked) / most)]
    asked[::2] = [replace(f, image=spoil.apply(f.image, camera, random)) for f in asked[::2]]
    middle, thin = np.median([frame.pose.x for frame in frames]), len(frames) > 300
    halves = [f for f in frames if f.pose.x < middle], [f for f in frames if f.pose.x >= middle]
    return [
        each
        for half in halves
        for each in samples_of(str(mapped), half, asked, camera=camera, thin=thin)
    ]


def from_tour(folder, folds=3):
    """Each third of the photos against the rest, and one half of the site against the other."""
    frames = list(panoloc.read(folder, poses="auto", grey=True))
    splits = [[n % folds == fold for n in range(len(frames))] for fold in range(folds)]
    splits += [
        [(2 * n < len(frames)) == first for n in range(len(frames))] for first in (True, False)
    ]
    return [each for asked in splits for each in _split_samples(str(folder), frames, asked)]


def _split_samples(name, frames, asked):
    mapped, queries = (
        [f for f, out in zip(frames, asked, strict=True) if out == kind] for kind in (False, True)
    )
    return samples_of(name, mapped, queries)


class Model:
    """The evidence of every verified place of every sample, as a linear function of the weights."""

    def __init__(self, samples):
        self.names = sorted(
            {(kind, name) for each in samples for kind, terms in each.terms for name in terms}
        )
        most = max(len(each.terms) for each in samples)
        self.terms = np.zeros((len(samples), most, len(self.names)))
        self.prior, self.right = (
            np.full((len(samples), most), -np.inf),
            np.zeros((len(samples), most), bool),
        )
        for row, each in enumerate(samples):
            count = len(each.terms)
            self.prior[row, :count] = -math.log(confidence.rivals(each.places))
            self.right[row, :count] = each.right
            for at, (kind, terms) in enumerate(each.terms):
                for name, value in terms.items():
                    self.terms[row, at, self.names.index((kind, name))] = value

    def beliefs(self, weights):
        """(samples, places + 1), the last for "unmapped"."""
        logs = np.pad(self.terms @ weights + self.prior, ((0, 0), (0, 1)))
        return np.exp(logs - logsumexp(logs, axis=1, keepdims=True))

    def loss(self, weights):
        mapped, beliefs = self.right.any(axis=1), self.beliefs(weights)
        right = np.column_stack([self.right, ~mapped])
        chance = (beliefs * right).sum(axis=1) + 1e-12
        costs = np.where(mapped, 1, WRONG_COSTS)
        slopes = (beliefs - beliefs * right / chance[:, None])[:, :-1] * costs[:, None]
        loss = -costs @ np.log(chance) + RIDGE * weights @ weights
        return loss, np.einsum("sp,spw->w", slopes, self.terms) + 2 * RIDGE * weights

    def fit(self):
        return minimize(self.loss, np.zeros(len(self.names)), jac=True, method="L-BFGS-B").x


def report(samples, model, weights):
    beliefs, mapped = model.beliefs(weights)[:, :-1], model.right.any(axis=1)
    right, wrong = ((beliefs * which).sum(axis=1) >= 0.9 for which in (model.right, ~model.right))
    print(f"{'site':40} queries  verifiable  answered  wrong")
    for site in dict.fromkeys(each.site for each in samples):
        own = np.array([each.site == site for each in samples])
        counts = (each[own].sum() for each in (own, mapped, right, wrong))
        print("{:40} {:7} {:11} {:9} {:6}".format(site[-40:], *counts))


def write(model, weights):
    tables = {table: dict(values) for table, values in confidence.WEIGHTS.items()}
    for (table, name), weight in zip(model.names, weights, strict=True):
        tables[table][name] = round(float(weight), 2)
    head = TABLE.read_text().partition("[")[0]
    sections = (
        f"[{table}]\n" + "".join(f"{k} = {v}\n" for k, v in values.items())
        for table, values in tables.items()
    )
    TABLE.write_text(head + "\n".join(sections))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "--site", nargs=2, action="append", default=[], type=Path, metavar=("MAP", "QUERIES")
    )
    parser.add_argument("--tour", action="append", default=[], type=Path, metavar="PHOTOS")
    parser.add_argument("--simulated", type=int, default=14, help="how many sites")
    parser.add_argument("--write", action="store_true", help="rewrite the table")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    samples = [each for seed in range(100, 100 + options.simulated) for each in simulated(seed)]
    samples += [
        each for seed in range(options.simulated // 2) for each in simulated_tour(100 + seed)
    ]
    samples += [each for folders in options.site for each in from_folders(*folders)]
    samples += [each for folder in options.tour for each in from_tour(folder)]
    model = Model(samples)
    weights = model.fit()
    report(samples, model, weights)
    if options.write:
        write(model, weights)


if __name__ == "__main__":
    main()
