"""From matched keyframes to edges, and which of those a robot can drive.

Seeing the same scene doesn't mean that one can drive there. A way is ground that was driven; or a
step to where another drive touches it; or, between photos, a clear line of sight.
"""

import functools
import itertools
import logging
import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from panoloc.geometry import Pose3D, wrap
from panoloc.localization.fix import MIN_CONFIDENCE
from panoloc.mapping import neighbours
from panoloc.mapping.doubts import confidence_in
from panoloc.mapping.loops import Revisit
from panoloc.mapping.measurements import CLEAR_SCORE, TOUCH, Measurement
from panoloc.mapping.measuring import Measurer
from panoloc.mapping.neighbours import Doubles, Pair
from panoloc.mapping.parallel import in_parallel
from panoloc.mapping.selection import Selection
from panoloc.maps import Edge, Kind, MapEditor
from panoloc.maps.edges import LEAST_SPAN, direction_of
from panoloc.phrases import counted
from panoloc.progress import Progress
from panoloc.registration.pairs import CHANCE_SCORE, LEAST_PARALLAX, VIEW_STEP

log = logging.getLogger(__name__)

#: With poses, more distinct views' distance than this is a jump.
JUMP = 5
_BEYOND_TWINS = 0.9995  # The confidence that identical corridors, seen coarsely, stay below.


class Linker:
    """Joins the places of one pass to each other, and to what lies near them.

    Args:
        places: The pass's places in order, old or new, and `views` how far along it each is.
        new: Those that it added to the map.
    """

    def __init__(
        self, site: MapEditor, chosen: Selection, places: Sequence[int], views: Doubles, new: range
    ) -> None:
        self._site = site
        self._chosen = chosen
        self._places = places
        self._views = views
        self._new = new
        self._poses = (
            site.place_table().poses if site.has_poses else np.full((len(site), 6), np.nan)
        )
        self.spacing = neighbours.usual_spacing(self._poses[places, :3], views)
        along = dict(zip(places, views.tolist(), strict=True))
        self._measurer = Measurer(site, new, self._poses, along, is_drive=chosen.is_drive)
        self._measured = self._measurer.pairs
        stretches = np.searchsorted(chosen.cuts, views).tolist()
        self._stretch = dict(zip(places, stretches, strict=True))
        self._all_round = site.camera.extent.wraps
        self._confidences = functools.cache(self._find_confidences)

    def link_neighbours(self, progress: Progress) -> None:
        """Make the edges along the pass and to places close by, and find the new depths."""
        steps = {
            (a, b): span
            for (a, b), span in zip(
                itertools.pairwise(self._places), np.diff(self._views).tolist(), strict=True
            )
            if a != b
        }
        pairs = [
            pair
            for pair in dict.fromkeys(self._candidates())
            if pair not in steps and pair[::-1] not in steps
        ]
        # Where a pass repeats the map, the map's own links say how the ground between was driven.
        steps = {
            pair: span
            for pair, span in steps.items()
            if not (self._is_old(pair) and _is_linked_within(self._site, *pair))
        }
        pairs = [pair for pair in pairs if not (self._is_old(pair) or self._face_apart(pair))]
        if self._site.keeps_views:
            self._measurer.add_stars(
                [*itertools.filterfalse(self._is_cut, steps), *pairs], progress
            )
        self.link_driven(steps, progress)
        self._site.connect([edge for pair in pairs if (edge := self._neighbour(pair))])

    def link_driven(self, steps: Mapping[Pair, float], progress: Progress) -> None:
        """Make the edges of steps that were driven, each given with its span."""
        if self._site.keeps_views and not self._new:
            sides = (side for pair in steps for side in (pair, pair[::-1]))
            unmeasured = {side: None for side in sides if side not in self._measured}
            self._measurer.add_singly(unmeasured, progress, "Following")
        driven = {pair: self._driven(pair, span) for pair, span in steps.items()}
        self._site.connect([edge for edge in driven.values() if edge])
        if self._chosen.is_drive and (
            broken := [pair for pair, edge in driven.items() if not edge]
        ):
            before, after = (self._site.place(number).frame for number in broken[0])
            log.warning(
                "%s: no link for %s, first from %s to %s; if the robot drove there, "
                "record that stretch again.",
                self._chosen.source.name, counted(len(broken), "step"), before, after,
            )  # fmt: skip

    def link_loops(self, revisits: Mapping[Pair, Revisit], progress: Progress) -> None:
        """Make the edges of loop closures."""
        pairs = {pair: revisit.turn for pair, revisit in revisits.items()}
        if not self._site.keeps_views:
            self._site.connect(
                [
                    self._unmeasured(pair, Kind.LOOP_CLOSURE, 0.5, turn)
                    for pair, turn in pairs.items()
                ]
            )
            return
        back = {pair[::-1]: -turn for pair, turn in pairs.items()}
        self._measurer.add_singly(pairs | back, progress, "Joining")
        edges = (
            self._edge(pair, Kind.LOOP_CLOSURE)
            for pair in pairs
            if self._measured[pair].score >= CHANCE_SCORE
        )
        self._site.connect(
            [edge._replace(drivable=edge.drivable and revisits[edge[:2]].sure) for edge in edges]
        )

    def measure_again(self, progress: Progress) -> None:
        """Measure the edges that the map has, and the depths, as for a map that stored neither."""
        site = self._site
        edges = [Edge.unpack(row) for page in site.edge_pages() for row in page]
        more = [
            pair
            for pair in neighbours.along(self._places, self._views, (0.7, 1.7))
            if pair[1] in site.graph.around(pair[0], 3)
        ]
        self._measurer.add_stars([*(edge[:2] for edge in edges), *more], progress)
        measured = (edge for edge in edges if self._measured[edge[:2]].score >= CHANCE_SCORE)
        site.connect(
            [
                self._edge(edge[:2], edge.kind, edge.span)._replace(drivable=edge.drivable)
                for edge in measured
            ]
        )
        site.connect([edge for pair in more if (edge := self._neighbour(pair))])

    def _is_old(self, pair: Pair) -> bool:
        return not any(number in self._new for number in pair)

    def _is_cut(self, pair: Pair) -> bool:
        """Whether a cut lies between two places of the pass. Poses tell better how far it went."""
        return self._stretch[pair[0]] != self._stretch[pair[1]] and self._length(pair) is None

    def _face_apart(self, pair: Pair) -> bool:
        """Whether the poses say that two forward views share less than half of their width."""
        turn = wrap(float(self._poses[pair[0], 3] - self._poses[pair[1], 3]))
        return abs(turn) > self._site.camera.extent.across / 2

    def _candidates(self) -> Iterable[Pair]:
        site, chosen = self._site, self._chosen
        if site.keeps_views and not chosen.is_sparse:
            # Steps of two views hold the scale of a drive without poses better than single ones.
            onward = neighbours.along(
                self._places,
                self._views,
                (0.7, 1.7)[: 1 if (self.spacing and self._all_round) or not chosen.is_drive else 2],
            )
            yield from itertools.filterfalse(self._is_cut, onward)
        yield from (
            neighbours.by_poses(
                self._poses[:, :3],
                self._new,
                self.spacing,
                sparse=chosen.is_sparse and site.keeps_views,
            )
            if site.has_poses
            else ()
        )
        if site.keeps_views and not chosen.is_drive:
            unposed = [number for number in self._new if np.isnan(self._poses[number, 0])]
            for pairs in in_parallel(lambda number: neighbours.by_look(site, number), unposed):
                yield from pairs

    def _driven(self, pair: Pair, span: float) -> Edge | None:
        """The edge from one place to the next, unless the robot can't have driven it."""
        if self._is_cut(pair):
            return None
        length, chosen = self._length(pair), self._chosen
        seen = self._measured.get(pair)
        back = self._measured.get(pair[::-1])
        if seen and back and self._is_clearer(back, seen):
            self._measured[pair] = seen = back.reversed()
        views = length / self.spacing if length is not None and self.spacing else None
        # A forward camera's views lie much further apart on a straight than in a bend.
        is_seen = seen and seen.score >= self._measurer.clear and not seen.contradicts
        if views is not None and views > JUMP and not (is_seen and not self._all_round):
            return None
        if seen and seen.score >= (CHANCE_SCORE if chosen.source.thin else self._measurer.clear):
            # One view at two spots is a look-alike, or a camera that froze.
            is_stuck = seen.parallax < LEAST_PARALLAX and views is not None and views > 0.5
            if is_stuck or not (chosen.is_drive or (seen.is_in_sight and not seen.contradicts)):
                return None
            if not chosen.is_ordered and max(self._confidences(pair)) < MIN_CONFIDENCE:
                return self._neighbour(pair)
            return self._edge(pair, Kind.DRIVEN, span)
        is_close = views is not None and views <= 1.5 and not chosen.is_sparse
        # A forward camera that faces a bare wall has driven on all the same.
        can_tell = self._site.keeps_views and self._all_round
        return self._unmeasured(pair, Kind.DRIVEN, span) if is_close or not can_tell else None

    def _is_clearer(self, back: Measurement, seen: Measurement) -> bool:
        """Whether to measure a step from its end. All that a forward camera sees there was in sight
        at the start too, so it is believed where the two disagree on the direction."""
        if back.score < CHANCE_SCORE:
            return False
        is_flipped = not self._all_round and max(seen.pose.x, back.pose.x) < 0
        return is_flipped or seen.score < CHANCE_SCORE

    def _neighbour(self, pair: Pair) -> Edge | None:
        length = self._length(pair)
        span = min(length / self.spacing, 1.0) if length is not None and self.spacing else 1.0
        apart = self._measurer.apart(pair)
        if not self._site.keeps_views:
            return (
                self._unmeasured(pair, Kind.NEIGHBOUR, span)
                if _have_near_keys(self._site, *pair)
                else None
            )
        sides = [
            side
            for side in (pair, pair[::-1])
            if side in self._measured and not self._measured[side].contradicts
        ]
        best = max(sides, key=lambda side: self._measured[side].score, default=None)
        if best is None or self._measured[best].score < CLEAR_SCORE:
            return None
        sure = self._confidences(pair)
        is_doubtful = max(sure) < (MIN_CONFIDENCE if self._chosen.is_sparse else _BEYOND_TWINS)
        # Confidence allows for a stranger's photo, but one of a tour does have neighbours. So even
        # odds, over both ends, will do for the shape, though not for a robot's way. A short step
        # has no excuse for a poor match: it is the same window in another room.
        is_long = self._measured[best].parallax > 2 * VIEW_STEP
        if is_doubtful and not (self._chosen.is_sparse and is_long and sum(sure) > 1):
            return None
        if self._measured[best].parallax < LEAST_PARALLAX and span > 0.5 and length is not None:
            return None
        if self._chosen.is_drive and apart < 3:  # A short cut along the drive, which nobody drove.
            return self._edge(best, Kind.NEIGHBOUR, apart)._replace(drivable=False)
        edge = self._edge(best, Kind.NEIGHBOUR, span)
        return edge._replace(drivable=False) if is_doubtful else edge

    def _find_confidences(self, pair: Pair) -> list[float]:
        """Of each end in the other. With no poses, nothing else tells two like rooms apart."""
        if self._chosen.is_drive or self._length(pair) is not None:
            return [1.0, 1.0]
        return [confidence_in(self._site, *side) for side in (pair, pair[::-1])]

    def _edge(self, pair: Pair, kind: Kind, span: float | None = None) -> Edge:
        """From what each end measured of the other."""
        there = self._measured[pair]
        back = self._measured.get(pair[::-1])
        information, growth = np.zeros((7, 7)), 0.0
        information[:6, :6] = np.linalg.inv(there.covariance)
        if back and back.score >= CHANCE_SCORE and min(there.parallax, back.parallax) > 0:
            growth = math.log(there.parallax / back.parallax)
            information[6, 6] = 1 / sum(
                np.trace(each.covariance[:3, :3]) / each.parallax**2 for each in (there, back)
            )
        drivable = kind == Kind.DRIVEN or (
            there.is_in_sight
            and (back is None or back.is_in_sight or back.score < CLEAR_SCORE)
            and (not self._chosen.is_drive or self._touches(pair, there.pose))
        )
        span = max(min(there.parallax / VIEW_STEP, 1.0) if span is None else span, LEAST_SPAN)
        length = self._length(pair)
        return Edge(
            *pair,
            kind,
            drivable,
            span,
            span if length is None else length,
            there.pose,
            growth,
            information,
        )

    def _unmeasured(self, pair: Pair, kind: Kind, span: float, turn: float = 0.0) -> Edge:
        length = self._length(pair)
        span = max(span, LEAST_SPAN)
        if length is None:
            return Edge(
                *pair, kind, True, span, span * (self.spacing or 1.0), direction_of(0.0, turn)
            )
        step = Pose3D(*self._poses[pair[0]].tolist()).step_to(
            Pose3D(*self._poses[pair[1]].tolist())
        )
        return Edge(
            *pair, kind, True, span, length, direction_of(math.atan2(step.y, step.x), step.yaw)
        )

    def _touches(self, pair: Pair, pose: Pose3D) -> bool:
        """Whether the second place, at this pose, lies on the line driven through the first."""
        ways = [
            self._measured.get((pair[0], link.to))
            for link in self._site.links(pair[0])
            if link.driven
        ]
        return (
            math.hypot(*pose[:3]) < 1.5 * VIEW_STEP
            and distance_to_path(pose, [way.pose for way in ways if way]) < TOUCH
        )

    def _length(self, pair: Pair) -> float | None:
        length = math.dist(self._poses[pair[0], :3], self._poses[pair[1], :3])
        return None if math.isnan(length) else length


def distance_to_path(pose: Pose3D, steps: Iterable[Pose3D]) -> float:
    """On the ground, from a pose to the nearest of some straight steps out of the origin."""
    spot = complex(pose.x, pose.y)
    ends = [complex(step.x, step.y) for step in steps]
    feet = [end * min(max((spot / end).real, 0.0), 1.0) for end in ends if end]
    return min(abs(spot - foot) for foot in [0j, *feet])


def _is_linked_within(site: MapEditor, start: int, end: int) -> bool:
    """Whether a few distinct views' worth of links lead from one place to another."""
    near = set(site.graph.around(start, 3).tolist())
    reached = {start}
    edge = {start}
    while edge and end not in reached:
        edge = {link.to for place in edge for link in site.links(place)} & near - reached
        reached |= edge
    return end in reached


def _have_near_keys(site: MapEditor, one: int, other: int) -> bool:
    """Whether two places' keys are nearer each other than most decoys are."""
    key, beside = site.index.keys(np.array([one, other])).astype(np.float32)
    return bool(
        np.linalg.norm(beside - key)
        < np.quantile(np.linalg.norm(site.header.decoy_keys - key, axis=1), 0.25)
    )
