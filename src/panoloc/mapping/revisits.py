"""Finding where a pass comes back to mapped ground: its own, or an earlier pass's."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from panoloc.localization.conclusion import beside
from panoloc.localization.locator import single_belief
from panoloc.localization.matches import Matches, examine, verify
from panoloc.localization.query import Query
from panoloc.localization.tracker import Tracker
from panoloc.mapping.parallel import in_parallel
from panoloc.mapping.thinning import STEP, at_usual_step
from panoloc.maps import Link, Map
from panoloc.parallax.motion import Motion, find_motion
from panoloc.progress import Progress
from panoloc.view import View

# A view this like a place is that place's own, whatever came before it.
_IDENTICAL = 0.985
# A revisit lies within this share of the scene's distance.
_REACH = 1.5 * STEP
# A true revisit fits about as well as consecutive views do; look-alike corridors fit less well.
_SAME_LOOK, _PERFECT = 0.84, 0.93
_MOSTLY = 0.6
# A run needs this many distinct views, and may miss this many between two of them.
_RUN, _RUN_WITHOUT_PARALLAX, _GAP = 3, 5, 2
# Distinct views to either side of a place that are its own stretch of the pass, not a loop.
_OWN_STRETCH = 4
# Where a loop is looked at, as shares of its length: uneven, since it may be several laps. At one
# of them, the view's likeness must be down to this share of that at its end.
_BETWEEN, _AWAY = (0.29, 0.5, 0.62), 0.75
# A place with this many links to other visits has enough looks.
_MOST_LOOKS = 8
# How many places are examined. The one that shows a view may rank below others in the view's light.
_FOR_LOOPS, _FOR_LOOKS = 2, 8


class Revisit(NamedTuple):
    """A view near a mapped place.

    Attributes:
        link: From the view to the place.
        fit: How well they match, as a share of how well consecutive views do.
        known: The place shows this view already.
    """

    link: Link
    fit: float
    known: bool


def find_revisits(
    site: Map, view: Callable[[int], View], count: int, progress: Progress, own: int | None = None
) -> dict[int, Revisit]:
    """The views of a pass that revisit a place, as borne out by the views around them.

    Args:
        own: If the views are places already, the number of the first. We then look for loops.
    """
    stride = site.survey.stride
    tracked = {} if site.has_parallax or own is not None else _tracked(site, view, count, progress)

    def look_up(at: int) -> Revisit | None:
        query, margin = Query(view(at), site.method), _OWN_STRETCH * stride
        hidden = (
            range(0) if own is None else range(max(0, own + at - margin), own + at + margin + 1)
        )
        beside_it = at - stride if at >= stride else min(at + stride, count - 1)
        revisit = _look_up(
            site, query, lambda: Query(view(beside_it), site.method), hidden, tracked.get(at)
        )
        if revisit and own is not None and not _went_away(site, query, own + at, revisit.link.to):
            return None
        return revisit

    task = "Recognising" if own is None else "Closing loops"
    found = {at: r for at, r in enumerate(in_parallel(look_up, range(count), progress, task)) if r}
    accepted = {at: revisit for at, revisit in found.items() if revisit.fit == math.inf}
    runs = list(_runs(site, found, count, own))
    fits = [min(found[at].fit, 1.0) for run in runs for at in run]
    # On another day everything fits less well, so that pass's better matches set the bar. But so
    # do the corridors of another floor, so this takes a pass that mostly repeats the map.
    revisited = [found[at].link.to for run in runs for at in run]
    repeats = own is None and _repeats(site, revisited, count)
    bar = _SAME_LOOK * (float(np.quantile(fits, 0.75)) if repeats else 1.0)
    for run in runs:
        # Passers-by spoil some views of a true revisit, so a run is judged by its better ones.
        if np.quantile([min(found[at].fit, 1.0) for at in run], 0.75) >= bar:
            accepted |= {at: found[at] for at in run if found[at].fit >= 0.9 * bar}
    if own is None:
        # Where several looks of a stretch are mapped, matches hop among them and form no run.
        for order, before in (list(found), -1), (list(found)[::-1], 1):
            for at in order:
                if found[at].known and at + before in accepted:
                    accepted[at] = found[at]
    return accepted


def _tracked(
    site: Map, view: Callable[[int], View], count: int, progress: Progress
) -> dict[int, int]:
    """Each view's place by the views so far, since without parallax one alone is seldom sure.

    A look-alike floor can be tracked for a stretch, so the pass must mostly repeat the map.
    """
    tracker, numbers = Tracker(site), progress(range(count), "Tracking", count)
    fixes = ((at, tracker.update_query(Query(view(at), site.method))) for at in numbers)
    places = {at: fix.place for at, fix in fixes if fix.place is not None}
    return places if _repeats(site, list(places.values()), count) else {}


def _repeats(site: Map, places: list[int], count: int) -> bool:
    """Whether these revisited places are most of a pass of `count` views, or of the map."""
    covered = site.survey.stride * len({place // site.survey.stride for place in places})
    return max(len(places) / count, covered / len(site)) >= _MOSTLY


def _went_away(site: Map, query: Query, here: int, there: int) -> bool:
    """Whether the pass looked less like this in between. If not, it only went on in the open."""
    places = np.rint(there + (here - there) * np.array(_BETWEEN)).astype(np.intp)
    likeness = verify(site, query, np.append(there, places)).likeness
    return bool(likeness[1:].min() < _AWAY * likeness[0])


def _look_up(
    site: Map, query: Query, earlier: Callable[[], Query], hidden: range, tracked: int | None
) -> Revisit | None:
    shortlist = site.nearest(query.signature, site.method.shortlist, hidden)
    if not len(shortlist):
        return None
    matches = verify(site, query, shortlist, None if site.has_parallax else earlier())
    best = int(matches.likeness.argmax())
    if matches.likeness[best] >= _IDENTICAL and not hidden:
        return Revisit(_plain_link(site, matches, best), math.inf, True)
    if not site.has_parallax:
        nearby = beside(site, shortlist, int(shortlist[best]))
        sure = (
            tracked in shortlist[nearby] or single_belief(site, query, matches)[nearby].sum() > 0.9
        )
        fit = matches.likeness[best] / max(matches.familiarity, 0.5)
        return Revisit(_plain_link(site, matches, best), fit, fit >= 1) if sure else None

    examine(
        site, query, matches, matches.likeliest(_FOR_LOOPS if hidden else _FOR_LOOKS), metric=False
    )
    near = {at: m for at, m in matches.motions.items() if m.parallax <= _REACH}
    if not near or matches.evidence.max() < math.log(len(site)):
        return None
    at = max(near, key=lambda at: near[at].support)
    usual = find_motion(earlier().panorama, query.panorama)
    if hidden and usual.parallax > _REACH:
        # Views this far apart set no standard, so a loop must fit almost as the view fits itself.
        usual = find_motion(query.panorama, query.panorama, turns=[0.0], thorough=False)
    # A jump in the pass would make anything seem to fit.
    standard = max(_fit(usual), 0.9 * site.survey.support)
    place, motion = int(shortlist[at]), near[at]
    link = Link(place, 0, motion.bearing_back, -motion.step.yaw, _length(site, motion))
    has_enough_looks = sum(not way.driven for way in site.links(place)) >= _MOST_LOOKS
    least = 0.0 if has_enough_looks else _SAME_LOOK * standard
    known = any(each.parallax <= STEP and _fit(each) >= least for each in near.values())
    return Revisit(link, _fit(motion) / standard, known)


def _runs(site: Map, found: dict[int, Revisit], count: int, own: int | None) -> Iterator[list[int]]:
    """Stretches of the pass whose matches follow the map's links, in either direction."""
    stride = site.survey.stride
    shortest = min(_RUN if site.has_parallax else _RUN_WITHOUT_PARALLAX, count)
    runs: list[list[int]] = []
    for at, revisit in found.items():
        for run in runs[: -_GAP - 2 : -1]:
            place, apart = np.array([revisit.link.to]), at - run[-1]
            close = apart <= (_GAP + 1) * stride
            if close and beside(site, place, found[run[-1]].link.to, (apart + 1) * stride)[0]:
                run.append(at)
                break
        else:
            runs.append([at])
    for run in runs:
        # Standing still before one look-alike is no sequence.
        travel = np.ptp([found[at].link.to for at in run])
        is_sequence = len(run) >= shortest and travel >= min(
            (shortest - 1) * stride, len(site) // 2
        )
        # A pass that stops as it gets back has no overlap to show, so it must fit perfectly.
        is_end = site.has_parallax and own is not None and run[-1] >= count - stride
        if is_sequence or (is_end and found[run[-1]].fit >= _PERFECT):
            yield run


def _fit(motion: Motion) -> float:
    return float(at_usual_step(motion.support, motion.parallax))


def _length(site: Map, motion: Motion) -> float:
    survey = site.survey
    return motion.parallax / (survey.nearness or STEP / survey.stride)


def _plain_link(site: Map, matches: Matches, at: int) -> Link:
    turn = 0.0 if matches.yaw is None else -float(matches.yaw[at])
    return Link(int(matches.places[at]), 0, 0.0, turn, (site.survey.spacing or 1.0) / 2)
