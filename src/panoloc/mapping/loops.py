"""Loop closures: where a pass comes back to mapped ground, its own or an earlier pass's.

A missed one costs a detour and a false one a collision, so one view alone is never enough: several
in a row must match places that follow each other on the map.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from panoloc.localization.confidence import rivals
from panoloc.localization.query import Query
from panoloc.localization.ranking import BESIDE, Doubles, Ranking, rerank, retrieve
from panoloc.localization.tracker import Tracker
from panoloc.localization.verification import FEWEST, RETRIED, likeliest, verify
from panoloc.mapping.measurements import TOUCH, at_usual_step
from panoloc.mapping.parallel import in_parallel
from panoloc.maps import Map
from panoloc.maps.graph import Numbers
from panoloc.maps.map import NO_PLACES
from panoloc.progress import Progress, silent
from panoloc.registration.pairs import VIEW_STEP

type Queries = Callable[[int], Query]
type _LookUp = Callable[[int], Revisit | None]

_IDENTICAL = 0.985  # A view this like a place is that place's own, whatever came before it.
_REACH = 2.5 * VIEW_STEP  # A loop closes within this share of the scene's distance.
# Shares of the score of a place's own neighbours: that a view in the same light reaches, and that
# a single view needs where a pass ends. Look-alike corridors reach less.
_SAME_LOOK, _PERFECT = 0.84, 0.93
# Things leave a narrow view, so its neighbours score less against it than the same spot does. In a
# simulated building, revisits reach 1.3 times their score, and twin corridors 0.9.
_SAME_SPOT = 1.1
_MOSTLY = 0.6
# A run needs this many distinct views, with geometry and without, and may miss this many in a row.
_RUN, _PLAIN_RUN, _GAP = 3, 5, 2
_OWN_STRETCH = 4  # Distinct views to either side of a place that are no loop.
_MOST_LOOKS = 8  # A place with this many edges has been seen in enough different lights.


class Revisit(NamedTuple):
    """A view near a mapped place.

    Attributes:
        turn: The place's yaw minus the view's.
        fit: How well they match, as a share of how well the place's neighbours do.
        known: The place shows this view already.
        sure: It is no look-alike, so a route may cross here. If not, it only helps the shape.
    """

    place: int
    turn: float
    fit: float
    known: bool
    sure: bool = True


def recognise(site: Map, query: Queries, views: Doubles, progress: Progress) -> dict[int, Revisit]:
    """The views of a new pass that show mapped places, by their positions in it.

    Args:
        views: How many distinct views each lies from the first.
    """
    tracked = {} if site.keeps_views else _tracked(site, query, len(views), progress)

    def look_up(at: int) -> Revisit | None:
        return _look_up(site, query, at, _one_view_from(views, at), NO_PLACES, tracked.get(at))

    found = _looked_up(look_up, range(len(views)), progress, "Recognising")
    runs = list(_runs(site, found, views))
    # On another day everything fits less well, so that pass's better matches set the bar. But so
    # do the corridors of another floor, so this takes a pass that mostly repeats the map.
    fits = [min(found[at].fit, 1.0) for run in runs for at in run]
    repeats = _repeats(site, [found[at].place for run in runs for at in run], len(views))
    accepted = _accepted(
        found, runs, _SAME_LOOK * (float(np.quantile(fits, 0.75)) if repeats else 1.0)
    )
    if not repeats:
        accepted |= _doubted(site, accepted, runs)
    accepted |= {at: revisit for at, revisit in found.items() if revisit.fit == math.inf}
    # Where several looks of a stretch are mapped, matches hop among them and form no run.
    for order, before in (list(found), -1), (list(found)[::-1], 1):
        for at in order:
            beside = accepted.get(at + before)
            if found[at].known and beside and beside.sure and at not in accepted:
                accepted[at] = found[at]
    return accepted


def close_loops(
    site: Map, query: Queries, places: range, views: Doubles, progress: Progress
) -> dict[int, Revisit]:
    """The same for places that are in the map already, each against all but its own stretch."""

    def look_up(at: int) -> Revisit | None:
        hidden = site.graph.around(places[at], _OWN_STRETCH + 0.01)
        revisit = _look_up(site, query, at, _one_view_from(views, at), hidden, None)
        if revisit and not site.keeps_views and revisit.place in places:
            return revisit if _went_away(site, query(at), places, at, revisit.place) else None
        return revisit

    found = _spreading(look_up, views, progress)
    runs = list(_runs(site, found, views))
    if site.keeps_views:  # A pass that stops as it gets back has no overlap to show.
        runs += [[at] for at in found if views[at] > views[-1] - 1 and found[at].fit >= _PERFECT]
    accepted = _accepted(found, runs, _SAME_LOOK)
    return accepted | _doubted(site, accepted, runs)


def _looked_up(
    look_up: _LookUp, ats: Sequence[int], progress: Progress = silent, task: str = ""
) -> dict[int, Revisit]:
    found = zip(ats, in_parallel(look_up, ats, progress, task), strict=True)
    return {at: each for at, each in found if each}


def _spreading(look_up: _LookUp, views: Doubles, progress: Progress) -> dict[int, Revisit]:
    """Most of a pass closes no loop. So one view in each shortest run is looked up first, and the
    others only near one that matched."""
    firsts = np.unique((views + 0.01) // _RUN, return_index=True)[1].tolist()
    tried = {*firsts, *np.flatnonzero(views > views[-1] - 1).tolist()}
    found = new = _looked_up(look_up, sorted(tried), progress, "Closing loops")
    while new:
        reaches = views.searchsorted(views[list(new), None] + (-_GAP - 1.01, _GAP + 1.01))
        near = {at for first, end in reaches.tolist() for at in range(first, end)} - tried
        new = _looked_up(look_up, sorted(near))
        found, tried = found | new, tried | near
    return dict(sorted(found.items()))


def _one_view_from(views: Doubles, at: int) -> int:
    before = int(views.searchsorted(views[at] - 1, "right")) - 1
    return before if before >= 0 else min(int(views.searchsorted(views[at] + 1)), len(views) - 1)


def _accepted(found: dict[int, Revisit], runs: list[list[int]], bar: float) -> dict[int, Revisit]:
    """Passers-by spoil some views of a true revisit, so a run is judged by its better ones."""
    good = (
        run for run in runs if np.quantile([min(found[at].fit, 1.0) for at in run], 0.75) >= bar
    )
    return {at: found[at] for run in good for at in run if found[at].fit >= 0.9 * bar}


def _doubted(site: Map, accepted: dict[int, Revisit], runs: list[list[int]]) -> dict[int, Revisit]:
    """A forward camera misses most of what tells twin corridors apart, so it must fit better."""
    if site.camera.extent.wraps or not site.keeps_views:
        return {}
    kept = ([at for at in run if at in accepted] for run in runs)
    return {
        at: accepted[at]._replace(known=False, sure=False)
        for run in kept
        if run and np.median([accepted[at].fit for at in run]) < _SAME_SPOT
        for at in run
    }


def _tracked(site: Map, query: Queries, count: int, progress: Progress) -> dict[int, int]:
    """Each view's place by the views so far, since without geometry one alone is seldom sure.

    A look-alike floor can be tracked for a stretch, so the pass must mostly repeat the map.
    """
    tracker = Tracker(site)
    fixes = ((at, tracker.track(query(at)).fix) for at in progress(range(count), "Tracking", count))
    places = {at: fix.place for at, fix in fixes if fix.place is not None}
    return places if _repeats(site, list(places.values()), count) else {}


def _repeats(site: Map, places: list[int], count: int) -> bool:
    """Whether these revisited places are most of a pass of `count` views, or of the map."""
    covered = {near for place in set(places) for near in site.graph.around(place, 0.5).tolist()}
    return max(len(places) / count, len(covered) / len(site)) >= _MOSTLY


def _went_away(site: Map, query: Query, places: range, here: int, there: int) -> bool:
    """Whether the pass looked less like this in between. If not, it only went on in the open."""
    # Uneven shares of the loop, since it may be several laps.
    between = np.rint(there + (places[here] - there) * np.array([0.29, 0.5, 0.62])).astype(np.intp)
    likeness = rerank(site, query, np.append(there, between)).likeness
    return bool(likeness[1:].min() < 0.75 * likeness[0])


def _look_up(
    site: Map, queries: Queries, at: int, beside: int, hidden: Numbers, tracked: int | None
) -> Revisit | None:
    query = queries(at)
    ranking = retrieve(
        site, query, hidden=hidden, earlier=None if site.keeps_views else queries(beside)
    )
    if not len(ranking.places):
        return None
    best = int(ranking.likeness.argmax())
    if ranking.likeness[best] >= _IDENTICAL and not len(hidden):
        return _by_appearance(ranking, best, math.inf)
    seen = verify(
        site,
        query,
        ranking,
        likeliest(ranking, FEWEST if len(hidden) else RETRIED),
        widen=not len(hidden),
    )
    if not site.keeps_views:
        nearby = np.isin(ranking.places, site.graph.around(int(ranking.places[best]), BESIDE))
        sure = tracked in ranking.places[nearby] or seen.belief(len(site))[nearby].sum() > 0.9
        return (
            _by_appearance(ranking, best, ranking.likeness[best] / max(ranking.familiarity, 0.5))
            if sure
            else None
        )
    near = [
        h
        for n, h in seen.hypotheses.items()
        if h.found.estimate.parallax <= _REACH and seen.evidence[n] > math.log(rivals(len(site)))
    ]
    revisits = []
    for keyframe, found, *_ in near:
        fit = at_usual_step(found.score, found.estimate.parallax) / keyframe.quality.score
        is_same = (
            fit >= _SAME_LOOK or len(site.graph.edges_at(keyframe.place.number)) >= 2 * _MOST_LOOKS
        )
        known = (
            is_same
            and found.estimate.parallax <= VIEW_STEP
            and _lies_on_path(
                site, keyframe.place.number, found.estimate.bearing, found.estimate.parallax
            )
        )
        revisits.append(
            (
                known,
                found.score,
                Revisit(keyframe.place.number, -found.estimate.pose.yaw, fit, known),
            )
        )
    return max(revisits)[-1] if revisits else None


def _lies_on_path(site: Map, place: int, bearing: float, parallax: float) -> bool:
    """Whether a view that is seen so from a place was taken on that place's own line."""
    offsets = (
        abs(math.sin(bearing - link.bearing))
        for link in site.links(place)
        if math.cos(bearing - link.bearing) > 0
    )
    return parallax * min(offsets, default=1.0) < TOUCH


def _by_appearance(ranking: Ranking, at: int, fit: float) -> Revisit:
    return Revisit(
        int(ranking.places[at]),
        0.0 if ranking.yaw is None else -float(ranking.yaw[at]),
        fit,
        fit >= 1,
    )


def _runs(site: Map, found: dict[int, Revisit], views: Doubles) -> Iterator[list[int]]:
    """Stretches of the pass whose matches follow the map's edges, in either direction."""
    graph, runs = site.graph, list[list[int]]()
    for at, revisit in found.items():
        for run in runs[: -_GAP - 2 : -1]:
            apart = views[at] - views[run[-1]]
            if apart <= _GAP + 1 and revisit.place in graph.around(
                found[run[-1]].place, apart + 2.01
            ):
                run.append(at)
                break
        else:
            runs.append([at])
    shortest = min(_RUN if site.keeps_views else _PLAIN_RUN, len(views))
    travel = min(shortest - 1, float(graph.widths.sum()) // 2) - 0.01
    for run in runs:
        # Standing still before one look-alike is no sequence.
        stood = graph.around(found[run[0]].place, travel)
        if len(run) >= shortest and (travel < 0 or any(found[at].place not in stood for at in run)):
            yield run
