"""The comparison itself: build a map with each method, show it the queries, judge the answers."""

import logging
import math
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from panoloc.cameras import Camera, CameraSpec, camera_of
from panoloc.errors import MethodError, PanolocError
from panoloc.evaluation.changes import Spoil
from panoloc.evaluation.descriptors import Descriptors, load_descriptors, rank
from panoloc.evaluation.drives import AS_TAKEN, Drive, Examiner
from panoloc.evaluation.image_sets import Images, ImageSet, open_image_sets
from panoloc.evaluation.misses import pictures_of_misses
from panoloc.evaluation.results import Entrant, Results, Run
from panoloc.evaluation.sweeps import make_methods, with_parameters
from panoloc.evaluation.truth import Judge, settle_truth, thinned
from panoloc.localization.query import CAMERA_SAMPLES
from panoloc.mapping import build
from panoloc.methods import Method, MethodSpec, installed_methods
from panoloc.phrases import unused_name
from panoloc.progress import Progress, silent

MOST_ROTATIONS = 3600

log = logging.getLogger(__name__)


def evaluate(
    map_images: Images,
    *query_sets: Images,
    methods: MethodSpec | Sequence[MethodSpec] | None = None,
    descriptors: Mapping[str, Descriptors] | None = None,
    camera: CameraSpec = "auto",
    query_camera: CameraSpec | None = None,
    poses: Sequence[str | os.PathLike[str]] = (),
    topic: str | None = None,
    fps: float | None = None,
    grid_spacing: float | None = None,
    truth: str = "auto",
    tolerance: float = 0.0,
    spacing: float = 0.0,
    rotations: int | Sequence[float] = 0,
    spoil: Sequence[Spoil] = (),
    track: bool = False,
    seed: int = 0,
    progress: Progress = silent,
) -> Results:
    """Compare methods on queries whose true place is known.

    Args:
        map_images, query_sets: Each a path or a `read` source, which is streamed once a method,
            or Frames or arrays, which are held in memory.
        methods: Names, `Method`s or functions. "fourier:terms=2,4,8" tries three values. By
            default, every installed method that can run on these images.
        descriptors: By a name of your choice, arrays computed elsewhere and keyed by file name,
            in a mapping or an .npz file. They are tried on the queries as taken.
        camera: As in `build`.
        query_camera: The same, for queries from another camera than the map's.
        poses, topic, fps, grid_spacing: As in `read`, with `poses` given for each source in turn.
        truth: "poses"; "order", if the nth frames match; "stretched", if passes of different
            lengths cover one route steadily; or "auto" for poses if there are any, else order.
        tolerance: A match this close to the truth is right, as well as the nearest places.
        spacing: Thin the map until its places are this far apart. Like `tolerance`, in metres,
            or in frames if the truth is frame order.
        rotations: Show each query at this many random headings, or turned left by each of these
            angles in radians.
        spoil: Further conditions to run, beside the unspoiled one.
        track: Also run a `Tracker` over each set of queries, in order.
        seed: For the random rotations and spoiling.
    """
    turns = [None] * min(rotations, MOST_ROTATIONS + 1) if isinstance(rotations, int) else rotations
    _check(query_sets, turns, tolerance=tolerance, spacing=spacing, seed=seed)
    specs = installed_methods() if methods is None else methods
    entries = make_methods([specs] if isinstance(specs, str | Method) or callable(specs) else specs)
    if not entries and not descriptors:
        raise MethodError("there is nothing to compare; name a method or give descriptors")

    passes = open_image_sets([map_images, *query_sets], poses, topic, fps, grid_spacing, progress)
    truth, (places, *queries) = settle_truth(truth, passes)
    places = thinned(places, spacing) if spacing else places
    drives = [
        Drive(each, how, list(turns) or [0.0], query_camera, track, seed)
        for each in queries
        for how in dict.fromkeys([Spoil(), *spoil])
    ]
    judge = Judge(places, truth, tolerance, drives[0].turning)
    runs: list[Run] = []
    for name, given in (descriptors or {}).items():
        runs += _run_descriptors(unused_name(name, entries), given, judge, queries)
    camera = camera_of(camera, places.source.sample(CAMERA_SAMPLES))
    skipped: dict[str, str] = {}
    for name, method in entries.items():
        log.info("Running %s", name)
        try:
            runs += _run_method(name, method, camera, judge, drives, track, progress)
        except MethodError as error:
            if methods is not None or len(skipped) + 1 == len(entries):
                raise
            skipped[name] = str(error)
            log.warning("Left out %s: %s", name, error)

    settings: dict[str, str | float] = {
        "version": version("panoloc"),
        "seed": seed,
        "map": places.name,
        "places": len(places),
        "camera": camera.kind,
        "truth": truth,
        "tolerance": tolerance,
        "spacing": spacing,
    }
    pictures = pictures_of_misses(runs, places, drives, camera)
    return Results(runs, judge.unit, judge.rule, judge.near_rule, settings, skipped, pictures)


def _check(query_sets: Sequence[Images], turns: Sequence[float | None], **sizes: float) -> None:
    if not query_sets:
        raise PanolocError("there are no queries; give a set of them after the map's images")
    if len(turns) > MOST_ROTATIONS or not all(math.isfinite(turn or 0) for turn in turns):
        raise PanolocError(f"rotations must be finite angles, and {MOST_ROTATIONS} at most")
    for name, value in sizes.items():
        if not 0 <= value < math.inf:
            raise PanolocError(f"{name} must be zero or more, not {value}")


def _run_method(
    name: str,
    method: Method,
    camera: Camera,
    judge: Judge,
    drives: Sequence[Drive],
    track: bool,
    progress: Progress,
) -> list[Run]:
    places = judge.places
    posed = judge.truth == "poses"
    frames = (frame if posed else replace(frame, pose=None) for _, frame in places.frames())
    with (
        tempfile.TemporaryDirectory(prefix="panoloc-") as folder,
        build(
            progress(frames, f"Mapping with {name}", len(places)),
            Path(folder, "evaluated.map"),
            camera=camera,
            method=method,
            thin=False,
        ) as site,
    ):
        signature = site.method.describe(site.camera.view(next(places.frames())[1].image))
        entrant = Entrant(
            name,
            with_parameters(site.method),
            signature.key.nbytes + signature.detail.nbytes,
            Path(site.path).stat().st_size / len(site),
        )
        by_name = {record.name: record for record in places.records}
        records = [by_name[site.place(number).frame] for number in range(len(site))]
        runs = []
        for drive in drives:
            examiner = Examiner(site, entrant, records, drive, judge, progress)
            runs.append(examiner.locate())
            if track:
                runs.append(examiner.track())
        return runs


def _run_descriptors(
    name: str, given: Descriptors, judge: Judge, queries: Sequence[ImageSet]
) -> Iterator[Run]:
    keys, *query_keys = load_descriptors(name, given, [judge.places, *queries])
    entrant = Entrant(name, f"{keys.shape[1]} values of {keys.dtype}", keys[0].nbytes)
    for images, vectors in zip(queries, query_keys, strict=True):
        answers = zip(images.records, rank(judge.places, keys, vectors), strict=True)
        outcomes = [judge.outcome(record, 0.0, answer) for record, answer in answers]
        yield Run(entrant, images.name, AS_TAKEN, outcomes)
