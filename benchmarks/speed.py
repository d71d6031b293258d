"""Speed and memory against their targets, as ratios to peers timed in the same run.

    python benchmarks/speed.py [FOLDER] [--million] [--keep DIR]

FOLDER holds panoramas and a poses.csv; without it they are simulated. Every second one is mapped,
and the others, turned at random, are the queries. See large_maps.py for how maps are filled up.
A million places take 5 GB of disk and of memory, and ten minutes, to make; --keep reuses them.
"""

import argparse
import compileall
import logging
import tempfile
from pathlib import Path
from types import SimpleNamespace

import cv2
import large_maps
import numpy as np
from timing import HEADING, frames_of, milliseconds, orb, quickest, run, show, side_by_side

import panoloc
from panoloc.appearance.edges import edge_channels
from panoloc.localization.ranking import rerank
from panoloc.methods.edges import describe_round
from panoloc.simulation import Optics, Rig, building, save
from panoloc.threads import one_thread

PAPER_METHODS = ("fourier", "fourier-pca", "hog", "eigenspace", "attention")


def exhaustive_search(images):
    """Every rotation of 10,000 places at 256x41, by FFT."""

    def spectrum(image):
        small = cv2.resize(image, (256, 41), interpolation=cv2.INTER_AREA)
        return np.fft.rfft(small.astype(np.float32)).astype(np.complex64).T

    places = np.stack([spectrum(image).conj() for image in images], axis=1)
    places = places.take(np.arange(10_000) % len(images), axis=1)

    @one_thread
    def search(image):
        return np.fft.irfft((places @ spectrum(image)[:, :, None])[..., 0].T).argmax()

    return search


def queries(site, images, size, locate_ms=None):
    navigator = panoloc.Navigator(site, goal=0)
    works = {
        "orb": orb,
        "locate": panoloc.Locator(site).locate,
        "track": panoloc.Tracker(site).update,
        "navigate": navigator.update,
    }
    times = side_by_side(works, images)
    ms = {name: np.median(each) for name, each in times.items()}
    own = f"{ms['locate']:.2f} ms"
    if locate_ms is None:
        show(f"`locate`, {size}, to ORB ({ms['orb']:.2f} ms)", own, ms["locate"] / ms["orb"], 0.5)
        fft = np.median(milliseconds(exhaustive_search(images), images[:20]))
        show("Exhaustive FFT search to that", f"{fft:.0f} ms", fft / ms["locate"], least=15)
    else:
        show(f"`locate`, {size}, to 10,000", own, ms["locate"] / locate_ms, 3)
    slow = np.quantile(times["locate"], 0.99)
    show("Its 99th percentile to its median", f"{slow:.2f} ms", slow / ms["locate"], 3)
    for name, kind, most in ("track", "Tracker", 1.5), ("navigate", "Navigator", 2.5):
        show(f"`{kind}.update` to it", f"{ms[name]:.2f} ms", ms[name] / ms["locate"], most)
    return ms["locate"]


def spoiled(image, rng):
    """Dimmed, with a fifth of the view blocked."""
    dim, width = 255 * (image / 255) ** 1.5 * 0.6, image.shape[1]
    for start in rng.integers(width, size=2):
        dim[:, (start + np.arange(width // 10)) % width] = rng.uniform(20, 220)
    return (dim + rng.normal(0, 3, dim.shape)).clip(0, 255).astype(np.uint8)


def sureness(small, large, frames):
    rng = np.random.default_rng(0)
    hard = [(spoiled(frame.image, rng), frame.pose) for frame in frames * 6]
    reach = 3 * np.median([small.graph.spacing(n) or 0 for n in range(len(small))])

    def found(site, **options):
        locate = panoloc.Locator(site, **options).locate
        fixes = [(locate(image).pose, pose) for image, pose in hard]
        return np.mean([bool(fix) and fix.distance_to(pose) < reach for fix, pose in fixes])

    for rule, options in ("ranked first", {"min_confidence": 0}), ("answered", {}):
        few, many = found(small, **options), found(large, **options)
        work = f"Spoiled views {rule}, {len(large):,} places to {len(small)}"
        show(work, f"{many:.1%} and {few:.1%}", many / few, least=0.98)
    # What a bolder confidence would cost.
    locate = panoloc.Locator(large).locate
    unused = len(large)
    strangers = (large_maps.rearranged(f.image, unused + n) for n, f in enumerate(frames * 6))
    answered = [locate(image).place is not None for image in strangers]
    print(f"| Unmapped made-up sites answered | {sum(answered)} of {len(answered)} | | | |")


def same_as_exact(site, images, real):
    """Queries from all over the made-up sites, and spoiled ones, against a search of every key."""
    rng = np.random.default_rng(0)
    usual = site.index.searched

    def agreement(channels):
        turned = (np.roll(each, rng.integers(each.shape[-1]), axis=-1) for each in channels)
        asked = [SimpleNamespace(signature=describe_round(each)) for each in turned]
        best, count = [], site.method.shortlist
        for searched in 2 * len(site), usual:
            site.index.searched = searched
            matches = (rerank(site, q, site.nearest(q.signature, count)) for q in asked)
            best.append([each.places[each.similarity.argmax()] for each in matches])
        return f"{len(asked)} queries", np.mean(np.equal(*best))

    channels = [edge_channels(site.camera.view(image)) for image in images] * 6
    moved = (large_maps.rearranged(c, int(rng.integers(1, len(site) // real))) for c in channels)
    show("Same best place as exact search", *agreement(moved), least=0.99)
    hard = (edge_channels(site.camera.view(spoiled(image, rng))) for image in images * 6)
    show("The same for spoiled views", *agreement(hard), least=0.99)


def start_up(path, image, name, seconds, megabytes):
    took, peak, _ = quickest("locate", path, image)
    show(f"One image by the command, {name}, to {seconds} s", f"{took:.2f} s", took / seconds, 1.2)
    show(f"Its peak memory to {megabytes} MB", f"{peak:.0f} MB", peak / megabytes, 1)
    program = (
        "import cv2, panoloc, sys\n"
        "panoloc.Locator(panoloc.Map.open(sys.argv[1])).locate(cv2.imread(sys.argv[2], 0))"
    )
    took, peak, _ = quickest("-c", program, path, image, python=True)
    show("The same from Python", f"{took:.2f} s, {peak:.0f} MB", peak / megabytes, 1)


def building_maps(work, orb_ms):
    """A simulated tour, since a real one ten times as long is needed too."""
    world = building()
    rig = Rig(world, Optics(size=(1800, 192)))
    tour = world.tour(0.3)
    save(rig.frames(tour[:300]), work / "short")
    save((f for seed in range(1, 8) for f in _moved_tour(seed)), work / "long")
    counts = {name: len(list((work / name).glob("*.png"))) for name in ("short", "long")}
    decode = "import panoloc, sys; [0 for _ in panoloc.read(sys.argv[1], grey=True)]"
    figures = {}
    for name, cores in ("short", 1), ("long", 1), ("long", 2):
        built = run("build", work / name, "-o", work / "built.map", "--overwrite", cores=cores)
        figures[name, cores] = built[:2]
    each = (
        1000
        * (figures["long", 1][0] - run("-c", decode, work / "long", python=True)[0])
        / counts["long"]
    )
    show("`build` a place, beyond decoding, to ORB", f"{each:.1f} ms", each / orb_ms, 2)
    one, two = figures["long", 1][0], figures["long", 2][0]
    show("`build` on one core to two", f"{one:.0f} s and {two:.0f} s", one / two, least=1.7)
    peaks = "{:.0f} and {:.0f} MB".format(figures["short", 1][1], figures["long", 1][1])
    more = counts["long"] / counts["short"]
    work_name = f"`build` of {more:.1f} times the frames, scaled to ten"
    show(work_name, f"{counts['long']} frames", 10 * one / figures["short", 1][0] / more, 12)
    print(f"| Its peak memory | {peaks} | | | |")


def _moved_tour(seed):
    world = building(seed)
    for frame in Rig(world, Optics(size=(1800, 192))).frames(world.tour(0.33)):
        pose = frame.pose._replace(x=frame.pose.x + 50 * seed)
        yield panoloc.Frame(frame.image, name=f"{seed}-{frame.name}", pose=pose)


def command_rate(path, images, work, locate_ms):
    (work / "frames").mkdir()
    size = images[0].shape[::-1]
    video = cv2.VideoWriter(str(work / "run.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 30, size, False)
    for number in range(3000):
        cv2.imwrite(str(work / "frames" / f"{number}.jpg"), images[number % len(images)])
        video.write(images[number % len(images)])
    video.release()
    files = sorted((work / "frames").iterdir())[:200]
    capture = cv2.VideoCapture(str(work / "run.mp4"))
    decoding = {
        "frames": milliseconds(lambda file: cv2.imread(str(file), cv2.IMREAD_GRAYSCALE), files),
        "run.mp4": milliseconds(lambda _: capture.read(), files),
    }
    start = quickest("locate", path, files[0], cores=2)[0]
    for name, kind in ("frames", "folder"), ("run.mp4", "video"):
        each = (run("locate", path, work / name, cores=2)[0] - start) / 3
        slower = max(np.median(decoding[name]), locate_ms)
        show(
            f"The command's rate on a {kind}, to the slower stage's",
            f"{each:.2f} ms",
            slower / each,
            least=0.9,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--million", action="store_true")
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    compileall.compile_dir(Path(panoloc.__file__).parent, quiet=1)  # As installing does.
    logging.disable(logging.WARNING)
    frames = frames_of(options.folder)
    rng = np.random.default_rng(0)
    images = [np.roll(f.image, rng.integers(f.image.shape[1]), axis=1) for f in frames[1::2]]
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        small = panoloc.build(frames[::2], work / "small.map")
        paths = {
            n: (options.keep or work) / f"{n}.map"
            for n in (10_000, 1_000_000)[: 1 + options.million]
        }
        for count, path in paths.items():
            if not path.exists():
                large_maps.enlarge(small.path, path, count)
        cv2.imwrite(str(work / "one.jpg"), images[0])
        print(HEADING)

        site = panoloc.Map.open(paths[10_000])
        locate_ms = queries(site, images, "10,000 places")
        sureness(small, site, frames[1::2])
        if options.million:
            opening = min(
                milliseconds(lambda path: panoloc.Map.open(path).close(), [paths[1_000_000]] * 2)
            )
            with panoloc.Map.open(paths[1_000_000]) as large:
                queries(large, images, "1,000,000 places", locate_ms)
                same_as_exact(large, [frame.image for frame in frames[1::2]], len(small))
            show("Opening it, to 2 s", f"{opening / 1000:.2f} s", opening / 2000, 1.2)
            start_up(paths[1_000_000], work / "one.jpg", "1,000,000 places", 3, 400)

        works = {"orb": orb, "edges": panoloc.Locator(site).locate}
        works["home"] = panoloc.Homing(frames[0].image).update
        for method in PAPER_METHODS:
            large_maps.enlarge_paper_map(frames[::2], work / f"{method}.map", method, 10_000)
            works[method] = panoloc.Locator(panoloc.Map.open(work / f"{method}.map")).locate
        ms = {name: np.median(times) for name, times in side_by_side(works, images).items()}
        for method in PAPER_METHODS:
            show(
                f"`{method}` to `edges`, 10,000 places",
                f"{ms[method]:.2f} ms",
                ms[method] / ms["edges"],
                1,
            )
        show("`Homing.update` to ORB", f"{ms['home']:.2f} ms", ms["home"] / ms["orb"], 0.5)

        building_maps(work, ms["orb"])
        command_rate(paths[10_000], images, work, locate_ms)
        took = quickest("--help")[0]
        show("`--help` to 0.2 s", f"{took:.2f} s", took / 0.2, 1.2)
        start_up(paths[10_000], work / "one.jpg", "10,000 places", 1, 250)


if __name__ == "__main__":
    main()
