"""How easily a keyframe could be taken for another, judged before the map has its edges."""

import math

import numpy as np

from panoloc.localization.confidence import appearance_terms, look_at, rivals, terms_of, weighed
from panoloc.localization.query import Query
from panoloc.localization.ranking import rerank
from panoloc.maps import Keyframe, Map
from panoloc.registration.capture import Capture
from panoloc.registration.depth import Depths
from panoloc.registration.features import Features
from panoloc.registration.pairs import (
    near_pose,
    register,
    register_far,
    register_near,
)
from panoloc.view import View

_MANY_LOOK_ALIKES = 0.8  # As in the most repetitive of the simulated buildings.


def confidence_in(site: Map, number: int, other: int) -> float:
    """Of the fix that another keyframe, as a query, would get from this one alone."""
    host = site.keyframe(number)
    features = site.keyframe(other).features
    match = register_far if host.features.is_sparse else register
    found = match(host.features, features, host.depths)
    query = Query(Capture(features.coarse), site.header)
    places = site.nearest(query.signature, site.method.shortlist, np.array([number, other]))
    ranking = rerank(site, query, np.append(number, places))
    # The site has yet to show how many look-alikes it has.
    looks = appearance_terms(site, ranking, None if host.features.is_sparse else _MANY_LOOK_ALIKES)
    table, terms = terms_of(site, host, found, look_at(looks, 0), query.kind)
    odds = math.exp(weighed(table, terms)) / rivals(len(site))
    return odds / (1 + odds)


def mirror_fit(site: Map, host: Keyframe, depths: Depths, other: int) -> float:
    """How well a neighbour's mirror image fits. It has the site's shapes, but not its detail."""
    view = site.keyframe(other).features.view
    image, mask = view.image[:, ::-1].copy(), view.mask[:, ::-1].copy()
    mirrored = Features(View(image, mask, view.extent), host.features.search)
    if host.features.is_sparse:  # Few landmarks are tried from far off, so their count says more.
        found = register_far(host.features, mirrored, depths)
        return math.sqrt(found.aligned / max(len(depths.mean), 1))
    found = register_near(host.features, mirrored, near_pose(host.features, mirrored, depths))
    return (found.score + found.share) / 2
