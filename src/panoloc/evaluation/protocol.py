"""The comparison itself: settle the truth and the conditions, then give each method its turn."""

import logging
import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version

import numpy as np

from panoloc.cameras import CameraSpec, camera_of
from panoloc.errors import MethodError, PanolocError
from panoloc.evaluation.changes import Spoil
from panoloc.evaluation.contest import Contest
from panoloc.evaluation.descriptors import Descriptors
from panoloc.evaluation.drives import Drive
from panoloc.evaluation.image_sets import Images, open_image_sets
from panoloc.evaluation.misses import pictures_of_misses
from panoloc.evaluation.results import Results
from panoloc.evaluation.sweeps import make_methods
from panoloc.evaluation.truth import Judge, settle_truth, thinned
from panoloc.localization.query import CAMERA_SAMPLES
from panoloc.methods import Method, MethodSpec, installed_methods
from panoloc.phrases import unused_name
from panoloc.progress import Progress, silent

MOST_ROTATIONS = 3600  # One for each tenth of a degree.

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
    spacing: float | Sequence[float] = 0.0,
    rotations: int | Sequence[float] = 0,
    spoil: Sequence[Spoil] = (),
    track: bool = False,
    keep_views: bool | None = None,
    seed: int = 0,
    matrices: bool = True,
    so_far: Callable[[Results], object] | None = None,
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
            or in frames if the truth is frame order. With several, the least is used for every
            condition, and the others for the unspoiled queries.
        rotations: Show each query at this many random headings, or turned left by each of these
            angles in radians.
        spoil: Further conditions to run, beside the unspoiled one.
        track: Also run a `Tracker` over each set of queries, in order.
        keep_views: As in `build`, for every method, so that their errors are measured alike.
        seed: For the random rotations and spoiling.
        matrices: Work out similarity matrices, which takes up to 200 more queries a method.
        so_far: Called with the results so far whenever a method has finished, so that an
            interrupted run need not lose them.
    """
    turns = [None] * min(rotations, MOST_ROTATIONS + 1) if isinstance(rotations, int) else rotations
    spacings = np.unique(spacing).tolist() or [0.0]
    for apart in spacings:
        _check(query_sets, turns, tolerance=tolerance, spacing=apart, seed=seed)
    specs = installed_methods() if methods is None else methods
    entries = make_methods([specs] if isinstance(specs, str | Method) or callable(specs) else specs)
    if not entries and not descriptors:
        raise MethodError("there is nothing to compare; name a method or give descriptors")

    passes = open_image_sets([map_images, *query_sets], poses, topic, fps, grid_spacing, progress)
    truth, (places, *queries) = settle_truth(truth, passes)
    drives = [
        Drive(each, how, list(turns) or [0.0], query_camera, track, seed)
        for each in queries
        for how in dict.fromkeys([Spoil(), *spoil])
    ]
    judges = {
        apart: Judge(
            thinned(places, apart) if apart else places, truth, tolerance, drives[0].turning
        )
        for apart in spacings
    }
    judge = judges[spacings[0]]
    camera = camera_of(camera, places.source.sample(CAMERA_SAMPLES))
    contest = Contest(judges, drives, camera, track, matrices, progress, keep_views)
    settings: dict[str, str | float] = {
        "version": version("panoloc"),
        "seed": seed,
        "map": places.name,
        "places": len(judge.places),
        "camera": camera.kind,
        "truth": truth,
        "tolerance": tolerance,
        "spacing": spacings[0],
    }
    results = Results([], judge.unit, judge.rule, judge.near_rule, settings, {}, {}, [*entries])
    for name, given in (descriptors or {}).items():
        runs = contest.run_descriptors(unused_name(name, entries), given)
        results = replace(results, runs=[*results.runs, *runs])
    for name, method in entries.items():
        if so_far and results.runs:
            so_far(results)
        log.info("Running %s", name)
        try:
            results = replace(results, runs=[*results.runs, *contest.run_method(name, method)])
        except MethodError as error:
            if methods is not None or len(results.skipped) + 1 == len(entries):
                raise
            results = replace(results, skipped={**results.skipped, name: str(error)})
            log.warning("Left out %s: %s", name, error)
        results = replace(results, unfinished=results.unfinished[1:])
    if so_far:
        so_far(results)
    pictures = pictures_of_misses(results.groups_in_full(), places, drives, camera)
    return replace(results, pictures=pictures)


def _check(query_sets: Sequence[Images], turns: Sequence[float | None], **sizes: float) -> None:
    if not query_sets:
        raise PanolocError("there are no queries; give a set of them after the map's images")
    if len(turns) > MOST_ROTATIONS or not all(math.isfinite(turn or 0) for turn in turns):
        raise PanolocError(f"rotations must be finite angles, and {MOST_ROTATIONS} at most")
    for name, value in sizes.items():
        if not 0 <= value < math.inf:
            raise PanolocError(f"{name} must be zero or more, not {value}")
