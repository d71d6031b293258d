"""How good a map is, from locating places that are hidden from it."""

import logging
from dataclasses import replace

import numpy as np

from panoloc.localization import Locator
from panoloc.localization.conclusion import beside
from panoloc.localization.query import Query
from panoloc.maps import MapEditor
from panoloc.phrases import counted
from panoloc.view import View

log = logging.getLogger(__name__)

TRIALS = 48
# A lower share of enough trials is poor. With poses, so many distinct views' distance is nearby.
_POOR, _ENOUGH, _NEARBY = 0.7, 10, 2


def self_test(site: MapEditor, views: dict[int, View]) -> None:
    """Locate these places from their neighbours, and tell the user how it went."""
    margin = site.survey.stride // 2
    if len(site) <= 2 * margin + 2 or not views:
        if len(site) > 2 and views:
            log.warning("Every place shows nearly the same view; map images taken further apart.")
        return
    locator, found, errors = Locator(site, min_confidence=0), [], []
    for number, view in views.items():
        hidden = range(max(0, number - margin), number + margin + 1)
        fix = locator.locate_query(Query(view, site.method), hidden)
        found.append(beside(site, np.array([fix.place]), number, margin + 1)[0])
        if fix.pose and (pose := site.place(number).pose):
            errors.append(pose.distance_to(fix.pose))
            found[-1] &= errors[-1] <= _NEARBY * site.survey.spacing * site.survey.stride
    told = f"Self-test: {np.mean(found):.0%} of {counted(len(views), 'hidden place')} found nearby"
    if np.mean(found) < _POOR and len(views) >= _ENOUGH:
        told += " (poor: places look alike, or lie far apart or out of order)"
    if not errors:
        log.info("%s.", told)
        return
    median, worst = np.quantile(errors, (0.5, 0.9)).tolist()
    site.set_survey(replace(site.survey, error=median))
    log.info("%s; median error %.2f m, 90%% within %.2f m.", told, median, worst)
