"""Fit the weights in src/panoloc/localization/confidence.toml.

    python tools/fit_confidence.py [--site MAP QUERIES]... [--tour PHOTOS]...
        [--route TAUGHT REPEATED]... [--write]

Each site is mapped only in part, so that many queries come from unmapped ground that looks like
the rest. The weights are those under which the right answers are likeliest, where "unmapped" is
right if no verified pose is. Simulated sites always take part. Folders need poses.csv, but
for routes, whose nth frames show the same place.

Which places are verified depends on the weights, so after a large change run it twice.
"""

import argparse
import logging
import math
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

import panoloc
from panoloc import simulation
from panoloc.evaluation import Spoil
from panoloc.geometry import Pose3D, wrap
from panoloc.localization import confidence
from panoloc.localization.ranking import retrieve
from panoloc.localization.verification import likeliest, verify
from panoloc.simulation import CHANGED, HAND_HELD, Conditions, Optics, Rig
from panoloc.view import Extent, Raster

TABLE = Path(confidence.__file__).with_suffix(".toml")
#: A wrong answer costs a robot more than none does.
WRONG_COSTS = 2.5
#: A pose is right within so many metres, and radians.
NEAR, TURNED = 0.9, 0.35
#: Keeps weights small where the data would let them grow without end.
RIDGE = 0.05
#: Real images are fewer than simulated ones, so each counts for more.
REAL_COUNTS = 4.0
#: Terms that can only speak for a place, and only against it. With a free sign, a weight would
#: learn which data set an image is from.
FOR = {"aligned", "corners", "corner_share", "lead", "borne_out", "rendered"}
AGAINST = {
    *("missed", "missed_in_good_light", "turn", "error", "behind", "crowd"),
    *("look_alikes", "standing_among_look_alikes", "mirror_fit", "overhead", "strayed"),
    "rendered_among_look_alikes",
}
#: How many of a forward view's likeliest places take part, verified or not.
UNVERIFIED = 12
#: Along a route with no poses, an answer is right within so many frames.
FRAMES = 3


class Sample(NamedTuple):
    """One query: what was seen of each verified place, and whether its pose was right."""

    site: str
    places: int
    terms: list
    right: np.ndarray


def samples_of(name, mapped, queries, posed=True, is_right=None, **options):
    """`is_right` takes a hypothesis or None, a mapped frame and a query; by default, by poses."""
    by_name = {frame.name: frame for frame in mapped}
    frames = mapped if posed else [replace(frame, pose=None) for frame in mapped]
    with (
        tempfile.TemporaryDirectory() as work,
        panoloc.build(frames, Path(work, "map"), **options) as site,
    ):
        locator = panoloc.Locator(site)

        def sample(frame):
            query = locator.read(panoloc.Frame(frame.image, focal=frame.focal))
            _, ranking, found, _ = verify(site, query, retrieve(site, query))
            terms = {at: each.terms for at, each in found.items()}
            if found and query.kind == "forward":
                looks = confidence.appearance_terms(site, ranking)
                for at in likeliest(ranking, UNVERIFIED):
                    terms.setdefault(at, ("unverified", confidence.look_at(looks, at)))
            places = (by_name[site.place(int(ranking.places[at])).frame] for at in terms)
            right = [
                (is_right or _is_right)(found.get(at), place, frame)
                for at, place in zip(terms, places, strict=True)
            ]
            return Sample(f"{name}, {query.kind}", len(site), list(terms.values()), np.array(right))

        return [each for each in map(sample, queries) if each.terms]


def _is_right(hypothesis, mapped, query):
    place, truth = mapped.pose3d, query.pose3d
    if hypothesis is None:
        return place.distance_to(truth) < 1.5 and abs(wrap(truth.yaw - place.yaw)) < TURNED
    estimate, keyframe = hypothesis.found.estimate, hypothesis.keyframe
    if abs(wrap(estimate.pose.yaw - truth.yaw + place.yaw)) > TURNED:
        return False
    step = place.planar.step_to(truth.planar)
    if keyframe.is_metric:
        return math.dist(estimate.pose[:3], (step.x, step.y, truth.z - place.z)) < NEAR
    off_course = abs(wrap(estimate.bearing - math.atan2(step.y, step.x)))
    reach = 4.0 if off_course < TURNED / 2 else 2.5 if off_course < TURNED else NEAR
    return place.distance_to(truth) < (reach if keyframe.features.view.wraps else min(reach, 2.0))


def simulated(seed):
    """Buildings, warehouses and corridors, through several cameras, dense and sparse."""
    random = np.random.default_rng(seed)
    scene = (simulation.building, simulation.warehouse, simulation.building, simulation.corridor)[
        seed % 4
    ]
    world = scene(seed=seed, bare=random.choice([0, 0.3]))
    kind = ("equirect", "panorama", "equirect")[seed % 3]
    spacing = random.choice([0.25, 0.35, 0.5, 0.8, 1.6])
    optics = Optics(kind)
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
    photos = [later[at]._replace(yaw=random.uniform(-3, 3)) for at in random.choice(len(later), 40)]
    queries += Rig(world, Optics("forward"), days[seed % 2], seed=seed).frames(photos)
    return samples_of(
        f"simulated {scene.__name__}", mapped, queries, posed=seed % 5 > 1, camera=kind
    )


def simulated_forward(seed):
    """The same kinds of site through a forward camera, which faces roughly the way taught."""
    random = np.random.default_rng(seed)
    optics = Optics("forward")
    scene = (simulation.building, simulation.warehouse, simulation.corridor)[seed % 3]
    world = scene(seed=seed, bare=random.choice([0, 0.3]))
    spacing = (0.23, 0.4, 0.8, 1.5)[seed // 3 % 4]
    tour = world.tour(spacing)
    later = world.tour(0.23, offset=0.2)
    count = min(len(tour) // 2, 120)
    mapped = list(Rig(world, optics, seed=seed).frames(tour[:count]))
    asked = [*random.choice(len(later), 60), *random.choice(int((count - 1) * spacing / 0.23), 30)]
    poses = [later[at]._replace(yaw=later[at].yaw + random.normal(0, 0.12)) for at in asked]
    day = CHANGED if seed % 4 else Conditions()
    queries = list(Rig(world, optics, day, seed=seed + 1).frames(poses))
    name = f"simulated {scene.__name__}"
    return samples_of(name, mapped, queries, posed=seed % 2 == 1, camera="forward")


def from_route(taught, repeated, most=150):
    """A forward camera's two passes: all of one is mapped, and then half of it.

    Every third query is moved sideways, as by a turn or a step aside.
    """
    frames, asked = (
        [replace(frame, name=str(n)) for n, frame in enumerate(panoloc.read(folder, grey=True))]
        for folder in (taught, repeated)
    )
    frames, asked = frames[: 4 * most], asked[: 4 * most]
    asked = asked[:: math.ceil(len(asked) / most)]
    middle = len(frames) // 2

    asked[::3] = [replace(frame, image=_moved_aside(frame.image)) for frame in asked[::3]]

    def is_right(_, mapped, query):
        return abs(int(mapped.name) - int(query.name)) <= FRAMES

    return [
        each
        for half in (frames, frames[middle:])
        for each in samples_of(str(taught), half, asked, False, is_right, camera="forward")
    ]


def simulated_tour(seed):
    """Photos metres apart in one half of a building, whose rooms are much alike."""
    random = np.random.default_rng(seed)
    world = simulation.building(seed=seed)
    spots = []
    for pose in world.tour(0.15)[:500]:
        if all(pose.distance_to(other) >= 1.2 for other in spots):
            spots.append(pose._replace(yaw=random.uniform(-3, 3)))
    frames = list(Rig(world, Optics("equirect", (1024, 512)), seed=seed).frames(spots))
    asked = [n % 3 == 0 or 3 * n > 2 * len(frames) for n in range(len(frames))]
    return _split_samples("simulated tour", frames, asked)


def simulated_drive(seed, kind, spacing):
    """A weaving drive on another day, of which half is through twins of the mapped part."""
    scene = (simulation.building, simulation.warehouse, simulation.corridor)[seed % 3]
    world, optics = scene(seed=seed), Optics(kind)
    tour = world.tour(spacing)
    mapped = list(Rig(world, optics, seed=seed).frames(tour[: len(tour) // 2]))
    later = world.tour(0.5, weave=0.25, start=0.2)
    later = later[len(later) // 4 :: 1 if kind == "forward" else 2]
    queries = list(Rig(world, optics, CHANGED, seed=seed + 1).frames(later))
    name = f"simulated {scene.__name__}"
    return samples_of(name, mapped, queries, posed=seed % 2 == 1, camera=kind)


def _moved_aside(image):
    margin = image.shape[1] // 6
    return np.pad(image, ((0, 0), (margin, 0)), "edge")[:, :-margin]


def from_folders(mapped, queries, most=200):
    """Each half of the map in turn. Every second panorama is spoiled."""
    frames, asked = (
        list(panoloc.read(folder, poses="auto", grey=True)) for folder in (mapped, queries)
    )
    camera = panoloc.cameras.camera_of("auto", frames[:12])
    random = np.random.default_rng(0)
    spoil = Spoil(noise=5, occlusion=0.2, light=1.0)
    asked = asked[:: math.ceil(len(asked) / most)]
    if camera.extent.wraps and asked[0].image.shape == frames[0].image.shape:
        asked[::2] = [replace(f, image=spoil.apply(f.image, camera, random)) for f in asked[::2]]
    middle = np.median([frame.pose.x for frame in frames])
    thin = len(frames) > 300
    halves = [f for f in frames if f.pose.x < middle], [f for f in frames if f.pose.x >= middle]
    return [
        each
        for half in halves
        for each in samples_of(str(queries), half, asked, camera=camera, thin=thin)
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
    return samples_of(name, mapped, queries + [_photo_from(frame) for frame in queries])


def _photo_from(frame):
    """A level piece of a 360 photo, in some direction."""
    yaw = len(frame.name) + frame.pose.x * 7
    camera = panoloc.cameras.camera_of("equirect", [frame])
    panorama = camera.view(frame.image, Raster(Extent(1.0, -1.0), (320, 1024)))
    piece = panorama.resampled(
        Raster(Extent(0.5, -0.5, 1.25), (192, 256)), Pose3D(yaw=-yaw).rotation
    )
    pose = frame.pose3d.compose(Pose3D(yaw=yaw))
    return panoloc.Frame(piece.image, pose=pose)


class Model:
    """The evidence of every verified place of every sample, as a linear function of the weights."""

    def __init__(self, samples):
        self.names = sorted(
            {(kind, name) for each in samples for kind, terms in each.terms for name in terms}
        )
        most = max(len(each.terms) for each in samples)
        self.terms = np.zeros((len(samples), most, len(self.names)))
        self.prior = np.full((len(samples), most), -np.inf)
        self.right = np.zeros((len(samples), most), bool)
        self.counts = np.array([1 if "simulated" in each.site else REAL_COUNTS for each in samples])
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
        mapped = self.right.any(axis=1)
        beliefs = self.beliefs(weights)
        right = np.column_stack([self.right, ~mapped])
        chance = (beliefs * right).sum(axis=1) + 1e-12
        costs = np.where(mapped, 1, WRONG_COSTS) * self.counts
        slopes = (beliefs - beliefs * right / chance[:, None])[:, :-1] * costs[:, None]
        return -costs @ np.log(chance), np.tensordot(slopes, self.terms, 2)

    def fit(self):
        """In units of each term's usual size, so that the ridge weighs on all alike."""
        sizes = np.sqrt(
            np.square(self.terms).sum((0, 1)) / np.count_nonzero(self.terms, (0, 1)).clip(1)
        )
        sizes[sizes == 0] = 1

        def loss(scaled):
            value, slopes = self.loss(scaled / sizes)
            return value + RIDGE * scaled @ scaled, slopes / sizes + 2 * RIDGE * scaled

        # A map's size can at most make up for the odds that it sets against each place.
        most = [
            0 if n in AGAINST else size if n == "size" else None
            for (_, n), size in zip(self.names, sizes, strict=True)
        ]
        bounds = [
            (0 if n in FOR else None, top) for (_, n), top in zip(self.names, most, strict=True)
        ]
        return minimize(loss, np.zeros(len(sizes)), jac=True, bounds=bounds).x / sizes


def report(samples, model, weights):
    beliefs = model.beliefs(weights)[:, :-1]
    mapped = model.right.any(axis=1)
    right, wrong = ((beliefs * which).sum(axis=1) >= 0.9 for which in (model.right, ~model.right))
    print(f"{'site':40} queries  verifiable  answered  wrong")
    for site in dict.fromkeys(each.site for each in samples):
        own = np.array([each.site == site for each in samples])
        counts = (each[own].sum() for each in (own, mapped, right, wrong))
        print("{:40} {:7} {:11} {:9} {:6}".format(site[-40:], *counts))


def write(model, weights):
    tables = {"appearance": confidence.WEIGHTS["appearance"]}
    for (table, name), weight in zip(model.names, weights, strict=True):
        tables.setdefault(table, {})[name] = round(float(weight), 2)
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
    parser.add_argument(
        "--route", nargs=2, action="append", default=[], type=Path, metavar=("TAUGHT", "REPEATED")
    )
    parser.add_argument("--simulated", type=int, default=14, help="how many sites")
    parser.add_argument("--write", action="store_true", help="rewrite the table")
    options = parser.parse_args()
    seeds = range(100, 100 + options.simulated)
    jobs = [(from_folders, *folders) for folders in options.site]
    jobs += [(from_route, *folders) for folders in options.route]
    jobs += [(from_tour, folder) for folder in options.tour]
    jobs += [(simulated, seed) for seed in seeds]
    jobs += [(simulated_tour, seed) for seed in seeds[: len(seeds) // 2]]
    jobs += [(simulated_drive, seed, "panorama", 1.5) for seed in seeds[:12]]
    jobs += [
        (simulated_drive, seed + offset, "forward", spacing)
        for seed in seeds[:12]
        for offset, spacing in ((200, 0.4), (300, 1.5))
    ]
    jobs += [(simulated_forward, seed) for seed in seeds]
    with ProcessPoolExecutor(initializer=logging.disable, initargs=(logging.WARNING,)) as pool:
        samples = [each for job in [pool.submit(*job) for job in jobs] for each in job.result()]

    model = Model(samples)
    weights = model.fit()
    report(samples, model, weights)
    if options.write:
        write(model, weights)


if __name__ == "__main__":
    main()
