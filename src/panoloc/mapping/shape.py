"""A pose for every place: the shape from the edges, and scale and frame from whatever is known."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, connected_components, minimum_spanning_tree
from scipy.spatial.transform import Rotation

from panoloc.geometry import Pose, Pose3D
from panoloc.mapping import forward_scale, pose_graph
from panoloc.mapping.pose_graph import UNKNOWNS, Doubles, Nodes, Term
from panoloc.maps import Kind, Map, MapEditor, Place, PoseSource
from panoloc.maps.edges import EDGE, full_information
from panoloc.maps.graph import Numbers
from panoloc.maps.keyframes import view_pose
from panoloc.phrases import counted
from panoloc.registration.levelling import direction, levelling, on_ground

log = logging.getLogger(__name__)

# What no edge is surer than, for errors that its matches share: a share of the scene's distance,
# radians, and a share of the growth.
_EDGE_FLOOR = np.square([0.001] * 3 + [0.0007] * 3 + [0.004])
_ANY_GROWTH = 0.5  # The standard error of a growth that nothing measured.
_TILT_SIGMA = 0.02  # Radians: of the zenith that an image or a level floor gives.
_FORWARD_TILT_SIGMA = 0.04  # A forward camera has one pitch for its whole pass, and sways about it.
# Metres. Positions are taken to err by as much as they miss the shape, but by this at least.
_LEAST_POSITION_SIGMA = 0.02
_HEIGHT_SIGMA = 100.0  # Metres: a position's height is seldom measured.
# Wheels slip by this share of each step and turn. From one keyframe to the next, their heading also
# drifts, and the robot rocks, by so many radians.
_SLIP, _DRIFT, _ROCKING = 0.05, 0.01, 0.04
_FALSE = 12.0  # Standard errors off the result at which an edge was a look-alike.
_SURE_SLACK = 4.0  # A driven step is seldom false, so its kernel is so many times wider.


@dataclass
class Clues:
    """What is known beside the edges and the places' own poses, by place number.

    Attributes:
        positions: From GPS, or given with no heading.
        odometry: Metres and radians from one place to another, by the wheels.
        frames: How many of its frames a forward camera took to drive from one place to the next.
        unscaled: Places with given poses, whose depths are not in the unit of those yet.
    """

    positions: dict[int, Sequence[float]] = field(default_factory=dict)
    odometry: dict[tuple[int, int], Pose] = field(default_factory=dict)
    frames: dict[tuple[int, int], int] = field(default_factory=dict)
    unscaled: set[int] = field(default_factory=set)


class _Part(NamedTuple):
    """Places that measured edges join. `edges` name them by their positions in `numbers`."""

    numbers: Numbers
    places: list[Place]
    edges: NDArray[Any]
    edge_numbers: Numbers


def find_poses(site: MapEditor, first: int, clues: Clues) -> None:
    """Pose the places from number `first` on, and whatever earlier parts they join together.

    Given poses stay as given, and a part that has a frame keeps it.
    """
    light = site.graph.edges
    sources = site.place_table().sources
    is_done = (sources[first:] >= PoseSource.MEASURED).all() and PoseSource.UNSCALED not in sources
    if not site.keeps_views or (is_done and not clues.unscaled):
        return
    clues.unscaled |= _given_without_scale(light, sources, first)
    earlier = _components(len(site), light[np.maximum(light["start"], light["end"]) < first])
    edges = np.concatenate([np.empty(0, EDGE), *site.edge_pages()])
    rolled = [pair in clues.odometry for pair in edges[["start", "end"]].tolist()]
    measured = np.flatnonzero((edges["information"][:, 0] > 0) | np.array(rolled, bool))
    parts = _components(len(site), edges[measured])
    false = []
    for label in np.unique(parts[first:]).tolist():
        numbers = np.flatnonzero(parts == label)
        # What has a frame stays; failing that, the oldest part does.
        is_kept = sources[numbers] >= PoseSource.MEASURED
        if not is_kept.any() and not clues.positions and not clues.odometry:
            is_kept = (
                (numbers < first)
                & (earlier[numbers] == earlier[numbers[0]])
                & (sources[numbers] > PoseSource.NONE)
            )
        own = measured[parts[edges["start"][measured]] == label]
        false += _pose_part(
            site,
            _around(site, numbers, ~is_kept | np.isin(numbers, list(clues.unscaled)), edges, own),
            set(numbers[is_kept].tolist()),
            clues,
        )
    site.revise_edges(false)


def report_parts(site: Map, first: int) -> None:
    """Tell the user where the places from number `first` on could not be joined or posed."""
    parts = site.shape_parts()
    is_metric = site.place_table().sources >= PoseSource.MEASURED
    is_apart = (parts > 0) & ~is_metric & (np.arange(len(site)) >= first)
    if site.keeps_views and is_apart.any():
        is_break = np.diff(parts, prepend=parts[0]) * (is_apart | np.roll(is_apart, 1)) != 0
        broken = site.place(int((is_break if is_break.any() else is_apart).argmax()))
        log.warning(
            "The map's shape is in %d parts: nothing shows where %s lie from the largest. The "
            "first break is at %s; record it again, in smaller steps or with odometry.",
            parts.max() + 1, counted(int(is_apart.sum()), "place"), broken.frame,
        )  # fmt: skip
    if site.has_poses and not is_metric[first:].all():
        log.warning("There is no pose for %s.", counted(int((~is_metric[first:]).sum()), "place"))


def _components(count: int, edges: NDArray[Any]) -> Numbers:
    links = sparse.coo_array((np.ones(len(edges)), (edges["start"], edges["end"])), (count, count))
    return connected_components(links, directed=False)[1].astype(np.intp)


def _around(
    site: MapEditor, numbers: Numbers, is_free: NDArray[np.bool_], edges: NDArray[Any], own: Numbers
) -> _Part:
    """The free places with their edges, and the kept places at the far ends of those."""
    free = numbers[is_free]
    own = own[np.isin(edges["start"][own], free) | np.isin(edges["end"][own], free)]
    rows = edges[own]
    numbers = np.unique(np.concatenate([free, rows["start"], rows["end"]])).astype(np.intp)
    rows["start"], rows["end"] = (
        numbers.searchsorted(rows["start"]),
        numbers.searchsorted(rows["end"]),
    )
    return _Part(numbers, [site.place(number) for number in numbers.tolist()], rows, own)


def _pose_part(site: MapEditor, part: _Part, kept: set[int], clues: Clues) -> list[int]:
    """Returns the numbers of the edges that turned out false."""
    if not len(part.numbers):
        return []
    is_kept = np.array([number in kept for number in part.numbers.tolist()])
    views = [view_pose(place) for place in part.places]
    known = Nodes(
        np.array([view[:3] for view in views]),
        np.array([view.rotation for view in views]),
        np.zeros(len(views)),
    )
    ends = np.column_stack([part.edges["start"], part.edges["end"]]).astype(np.intp)
    steps = _steps(part.edges)
    covariance = np.linalg.inv(
        full_information(part.edges["information"]) + np.diag([1e-6] * 6 + [_ANY_GROWTH**-2])
    ) + np.diag(_EDGE_FLOOR)
    is_driven = part.edges["kind"] == Kind.DRIVEN
    tilt = _TILT_SIGMA
    if not site.camera.extent.wraps:
        frames = [clues.frames.get(tuple(pair), 0) for pair in part.numbers[ends].tolist()]
        seen = (site.landmarks(number)[:2] for number in part.numbers.tolist())
        steps, covariance = forward_scale.steadied(
            ends, steps, covariance, np.array(frames), known, seen
        )
        tilt = _FORWARD_TILT_SIGMA
    edges = pose_graph.relative(
        ends, steps, np.linalg.inv(covariance), np.where(is_driven, _SURE_SLACK, 1.0)
    )
    level = np.flatnonzero(~is_kept)
    terms = [
        edges,
        pose_graph.upright(level, known.rotations[level, 2], np.full(len(level), tilt)),
    ]

    # First the shape alone, with one place held still.
    root = int(is_kept.argmax())
    free = np.ones((len(views), UNKNOWNS), bool)
    free[root] = False, False, False, True, True, False, False
    upright = pose_graph.upright(
        np.arange(len(views)), known.rotations[:, 2], np.full(len(views), tilt)
    )
    nodes = _chained(
        known,
        root,
        ends,
        steps,
        covariance[:, 3:, 3:].trace(axis1=1, axis2=2) * np.where(is_driven, 1e-3, 1),
    )
    nodes = pose_graph.optimised(nodes, [edges, upright], free)

    at = {number: n for n, number in enumerate(part.numbers.tolist())}
    spots = {at[n]: spot for n, spot in clues.positions.items() if n in at and n not in kept}
    wheels = {
        (at[a], at[b]): on_ground(step, direction(known.rotations[at[a], 2]))
        for (a, b), step in clues.odometry.items()
        if a in at and b in at
    }
    scales = {
        n: -math.log(site.landmarks(part.places[n].number)[1].typical)
        for n in np.flatnonzero(is_kept).tolist()
        if part.places[n].number not in clues.unscaled
    }
    placed = _placed(nodes, known, is_kept, scales, spots, wheels)
    if placed:
        free[:] = True
        free[is_kept, :6] = free[list(scales), 6] = False
        if not is_kept.any() and not spots:
            free[root, (0, 1, 2, 5)] = False
        nodes = pose_graph.optimised(placed, [*terms, *_clue_terms(placed, spots, wheels)], free)
    is_metric = bool(placed) and (
        not is_kept.any() or part.places[root].source >= PoseSource.MEASURED
    )
    _store(
        site,
        part,
        nodes,
        is_kept,
        scales,
        PoseSource.MEASURED if is_metric else PoseSource.UNSCALED,
    )
    misses = np.linalg.norm(edges(nodes).residuals, axis=1)
    false: list[int] = part.edge_numbers[(misses > _FALSE) & ~is_driven].tolist()
    return false


def _given_without_scale(edges: NDArray[Any], sources: NDArray[Any], first: int) -> set[int]:
    """Places with given poses whose depths were measured against a place that has none."""
    own, other = (np.append(edges[a], edges[b]) for a, b in (("start", "end"), ("end", "start")))
    is_loose = (sources[own] == PoseSource.GIVEN) & (sources[other] < PoseSource.MEASURED)
    return set(own[is_loose & ((own >= first) | (other < first))].tolist())


def _steps(edges: NDArray[Any]) -> Nodes:
    poses = edges["pose"].astype(float)
    rotations = (
        Rotation.from_euler("ZYX", poses[:, 3:]).as_matrix() if len(poses) else np.empty((0, 3, 3))
    )
    return Nodes(poses[:, :3], rotations, edges["growth"].astype(float))


def _chained(known: Nodes, root: int, ends: Numbers, steps: Nodes, variances: Doubles) -> Nodes:
    """A first guess, from adding up the surest edges that reach every place."""
    count = len(known.scales)
    nodes = Nodes(known.positions.copy(), known.rotations.copy(), np.zeros(count))
    tree = minimum_spanning_tree(sparse.csr_array((variances, tuple(ends.T)), (count, count)))
    numbers = {(start, end): n for n, (start, end) in enumerate(ends.tolist())}
    for origin in np.unique(
        np.append(root, np.unique(connected_components(tree)[1], return_index=True)[1])
    )[::-1].tolist():
        order, parents = breadth_first_order(tree, origin, directed=False)
        for here, before in zip(order[1:].tolist(), parents[order[1:]].tolist(), strict=True):
            n = numbers.get((before, here))
            position, rotation, growth = (
                part[numbers[here, before] if n is None else n] for part in steps
            )
            if n is None:
                position = -rotation.T @ position * math.exp(-growth)
                rotation = rotation.T
                growth = -growth
            nodes.positions[here] = (
                nodes.positions[before]
                + math.exp(nodes.scales[before]) * nodes.rotations[before] @ position
            )
            nodes.rotations[here] = nodes.rotations[before] @ rotation
            nodes.scales[here] = nodes.scales[before] + growth
    return nodes


def _placed(
    shape: Nodes, known: Nodes, is_kept: NDArray[np.bool_], scales: Mapping[int, float],
    spots: Mapping[int, Sequence[float]], wheels: Mapping[tuple[int, int], Pose3D],
) -> Nodes | None:  # fmt: skip
    """The shape turned, scaled and moved onto what is known; None if that gives no scale."""
    kept = np.flatnonzero(is_kept)
    own = shape.positions[[*kept, *spots]]
    theirs = np.array([*known.positions[kept], *spots.values()]).reshape(-1, 3)
    middle, goal = (each.mean(axis=0) if len(each) else np.zeros(3) for each in (own, theirs))
    here, there = ((each - mean) @ [1, 1j, 0] for each, mean in ((own, middle), (theirs, goal)))
    fit = np.vdot(here, there) / (np.vdot(here, here).real + 1e-12)
    turn = np.angle(fit)
    if len(kept):
        turns = known.rotations[kept] @ shape.rotations[kept].mT
        turn = np.angle((turns[:, 0, 0] + 1j * turns[:, 1, 0]).sum())
    if scales:
        scale = math.exp(np.median([value - shape.scales[n] for n, value in scales.items()]))
    elif wheels:
        driven = sum(math.dist(shape.positions[a], shape.positions[b]) for a, b in wheels)
        scale = sum(math.hypot(*step[:3]) for step in wheels.values()) / max(driven, 1e-9)
    else:
        scale = abs(fit)
    if not scale > 1e-9:
        return None
    rotation = Pose3D(yaw=float(turn)).rotation
    nodes = Nodes(
        (shape.positions - middle) @ rotation.T * scale + goal,
        rotation @ shape.rotations,
        shape.scales + math.log(scale),
    )
    nodes.positions[kept], nodes.rotations[kept] = known.positions[kept], known.rotations[kept]
    nodes.scales[list(scales)] = list(scales.values())
    return nodes


def _clue_terms(
    nodes: Nodes, spots: Mapping[int, Sequence[float]], wheels: Mapping[tuple[int, int], Pose3D]
) -> list[Term]:
    terms = []
    if spots:
        numbers = np.array(list(spots))
        positions = np.array(list(spots.values()))
        sigma = max(
            float(np.median(np.hypot(*(nodes.positions[numbers] - positions)[:, :2].T))),
            _LEAST_POSITION_SIGMA,
        )
        terms.append(pose_graph.near(numbers, positions, np.array([sigma, sigma, _HEIGHT_SIGMA])))
    if wheels:
        terms.append(_odometry_term(wheels))
    return terms


def _odometry_term(wheels: Mapping[tuple[int, int], Pose3D]) -> Term:
    """Wheels keep to the ground, so they hold height and tilt too, or the shape could fold."""
    steps, count = np.array(list(wheels.values())), len(wheels)
    rotations = Rotation.from_euler("ZYX", steps[:, 3:]).as_matrix()
    sigmas = np.full((count, UNKNOWNS), np.inf)
    sigmas[:, :3] = _SLIP * np.linalg.norm(steps[:, :3], axis=1, keepdims=True) + 1e-3
    sigmas[:, 3:5], sigmas[:, 5] = _ROCKING, np.hypot(_DRIFT, _SLIP * steps[:, 3])
    return pose_graph.relative(
        np.array(list(wheels)),
        Nodes(steps[:, :3], rotations, np.zeros(count)),
        np.eye(UNKNOWNS) / np.square(sigmas[:, None]),
        np.full(count, _SURE_SLACK),
        metric=True,
    )


def _store(
    site: MapEditor,
    part: _Part,
    nodes: Nodes,
    is_kept: NDArray[np.bool_],
    scales: Mapping[int, float],
    source: PoseSource,
) -> None:
    for n, place in enumerate(part.places):
        if not is_kept[n]:
            camera = Pose3D.from_matrix(
                nodes.positions[n].tolist(), nodes.rotations[n] @ levelling(place.up)
            )
            site.set_place(place._replace(camera=camera, source=source))
        if n not in scales:
            site.set_scene_distance(place.number, math.exp(min(max(nodes.scales[n], -15), 15)))
