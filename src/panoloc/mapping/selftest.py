"""How good a map is, from locating places that are hidden from it."""

import logging
from collections.abc import Callable, Sequence

import numpy as np

from panoloc.localization import Locator
from panoloc.localization.query import Query
from panoloc.mapping.parallel import in_parallel
from panoloc.maps import MapEditor
from panoloc.phrases import counted
from panoloc.sources.source import spread

log = logging.getLogger(__name__)

_TRIALS = 48
_POOR, _ENOUGH = 0.7, 10  # A lower share of so many trials is poor.
_NEARBY = 2  # Distinct views.


def self_test(site: MapEditor, places: Sequence[int], query: Callable[[int], Query]) -> None:
    """Locate some of these places from their neighbours, and tell the user how it went."""
    graph = site.graph
    locator = Locator(site, min_confidence=0)
    hidden = {places[at]: graph.around(places[at], 0.5) for at in spread(len(places), _TRIALS)}
    tried = [number for number, around in hidden.items() if len(around) + 1 < len(site)]
    if not tried:
        if len(site) > 2 and places:
            log.warning("Every place shows nearly the same view; map images taken further apart.")
        return
    found, errors = [], []
    for number, fix in zip(
        tried, in_parallel(lambda n: locator.locate_query(query(n), hidden[n]), tried), strict=True
    ):
        found.append(fix.place in graph.around(number, _NEARBY + 0.5))
        if fix.pose and (pose := site.place(number).pose):
            errors.append(pose.distance_to(fix.pose))
            found[-1] &= errors[-1] <= _NEARBY * (graph.spacing(number) or 0)
    told = f"Self-test: {np.mean(found):.0%} of {counted(len(tried), 'hidden place')} found nearby"
    if np.mean(found) < _POOR and len(tried) >= _ENOUGH:
        told += " (poor: places look alike, or lie far apart or out of order)"
    if not errors:
        log.info("%s.", told)
        return
    median, worst = np.quantile(errors, (0.5, 0.9)).tolist()
    site.set_header(self_test_error=median)
    log.info("%s; median error %.3f m, 90%% within %.3f m.", told, median, worst)
