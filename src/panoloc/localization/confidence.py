"""Evidence: the log of how much likelier a view is at a place than somewhere unmapped.

Its weights are in confidence.toml, which tools/fit_confidence.py writes.
"""

import math
import tomllib
from collections.abc import Mapping
from importlib import resources
from typing import Any

import numpy as np

from panoloc.localization.query import QueryKind
from panoloc.localization.ranking import BESIDE, Doubles, Ranking
from panoloc.maps import Keyframe, Map
from panoloc.registration.pairs import Registration

type Weights = dict[str, dict[str, float]]
#: Terms by name, each with its value for every ranked place.
type Looks = dict[str, Doubles]
#: Which table of weights applies, and what each weight multiplies.
type Terms = tuple[str, dict[str, float]]

WEIGHTS: Weights = tomllib.loads((resources.files() / "confidence.toml").read_text("utf-8"))
#: A tiny map is no surer of its few places than a map of this many.
FEWEST_PLACES = 30
_FEWEST_RIVALS = 70  # Even a tiny map may have one twin nearby, and one is enough.
_UNVERIFIED = -4.0
_LEAST_LIKENESS = 0.05
_MOST_LEAD = 2.0  # The log of a ratio of likenesses. A tiny map has no rival to measure it by.
_OVERHEAD = 0.25  # The sine of the elevation above which a building shows mostly its ceiling.
_USELESS_ERROR = 0.5  # Of the scene's distance.
#: The largest maps that the weights are fitted on.
FITTED_PLACES = 300


def rivals(places: int) -> float:
    """The odds against a verified place, before its evidence.

    A large map's further places seldom pass both the search and verification, so they count for
    less. The power keeps the strangers that benchmarks/speed.py answers to about one in fifty.
    """
    return float(max(min(places, FITTED_PLACES * (places / FITTED_PLACES) ** 0.75), _FEWEST_RIVALS))


def appearance_evidence(scores: Doubles, crowd: float) -> Doubles:
    """Look-alikes are far commoner than a Gaussian allows, so odds grow only as a power."""
    own = WEIGHTS["appearance"]
    chance = own["chance"] * max(1.0, crowd / own["crowd"])
    return np.asarray(np.log(own["missed"] + (np.hypot(scores, 1) / chance) ** own["power"]))


def appearance_terms(site: Map, ranking: Ranking, look_alikes: float | None = None) -> Looks:
    """What the look alone says of each ranked place. `look_alikes` is by default the map's."""
    look_alikes = site.header.look_alikes if look_alikes is None else look_alikes
    likeness = np.maximum(ranking.likeness, 0) + _LEAST_LIKENESS
    best = int(likeness.argmax())
    around = site.graph.around(int(ranking.places[best]), 2 * BESIDE)
    is_beside = (ranking.places[:, None] == around).any(axis=1)
    rival = likeness.max(where=~is_beside, initial=_LEAST_LIKENESS)
    standing = np.log(np.hypot(ranking.scores, 1))
    each = np.ones(len(likeness))
    return {
        "bias": each,
        "size": each * math.log(min(max(len(site), FEWEST_PLACES), FITTED_PLACES) / 100),
        "look_alikes": each * look_alikes,
        "standing": standing,
        "standing_among_look_alikes": standing * look_alikes,
        "crowd": each * math.log(math.hypot(ranking.crowd, 1)),
        "behind": np.log(likeness[best] / likeness),
        "lead": np.log(likeness / np.where(is_beside, rival, likeness[best])).clip(max=_MOST_LEAD),
    }


def look_at(looks: Looks, at: int) -> dict[str, float]:
    """The terms of the place at one position in the ranking."""
    return {name: float(each[at]) for name, each in looks.items()}


def terms_of(
    site: Map, keyframe: Keyframe, found: Registration, look: Mapping[str, float], kind: QueryKind
) -> Terms:
    """What a match says, beside the `look` of its place.

    `borne_out` is for the caller to fill in.
    """
    estimate, quality = found.estimate, keyframe.quality
    if kind == "forward" and not found.is_refined:  # Too little aligned to tell, as at night.
        return "unverified", dict(look)
    is_sparse = kind == "panorama" and keyframe.features.is_sparse
    parallax = min(estimate.parallax, 2.0 if is_sparse else 1.0)
    missed = math.sqrt(found.missed)
    error = min(estimate.error * keyframe.depths.typical, _USELESS_ERROR)
    spacing = site.graph.spacing(keyframe.place.number) if keyframe.is_metric else None
    is_overhead = estimate.matches.reference[2] > _OVERHEAD
    terms = {
        **look,
        "aligned": math.log1p(found.aligned),
        "corners": math.sqrt(found.corners),
        "corner_share": found.corner_share,
        # Ceilings and their lamps are alike from room to room.
        "overhead": float(estimate.inliers @ is_overhead) / (found.aligned + 3),
        "exactness": found.exactness,
        "by_codes": float(found.consensus is not None),
        "borne_out": 0.0,
        "missed": missed,
        # Poor light hides edges and corners alike, but a look-alike lacks only the corners.
        "missed_in_good_light": missed * found.share,
        "missed_though_alike": missed * look["standing"],
        # A long step hides much, so the same count then says more. But with no metres the answer
        # is the place itself, which is then further off.
        "parallax": parallax,
        "parallax_with_no_metres": parallax * (not keyframe.is_metric),
        "turn": 0.0 if kind != "forward" else abs(estimate.pose.yaw),
        "error": error * keyframe.is_metric,
        # A pose far past the next place comes of depths that matched one shelf with the next.
        "strayed": math.log(max(math.hypot(*estimate.pose[:3]) / spacing, 1)) if spacing else 0.0,
        # What the keyframe's own neighbours showed of it.
        "usual_score": quality.score,
        "mirror_fit": quality.look_alike,
        "unmeasured": float(keyframe.depths.guessed.sum()) / max(len(keyframe.depths.guessed), 1),
    }
    if kind == "photo":
        terms["rendered"] = found.rendered
        terms["rendered_among_look_alikes"] = found.rendered * look["look_alikes"]
    return "sparse" if is_sparse else "dense" if kind == "panorama" else kind, terms


def weighed(table: str, terms: Mapping[str, Any]) -> Any:
    """The evidence that these terms come to; each is a number, or an array of them."""
    return sum(WEIGHTS[table][name] * value for name, value in terms.items())


def total_evidence(looks: Looks, verified: dict[int, float], kind: QueryKind) -> Doubles:
    """For each ranked place, given the evidence for those at some positions, which were verified.

    A panorama's geometry says all that its look does, so a place that wasn't worth verifying has
    none to speak of. A forward view is often known by its look alone, as at night.
    """
    evidence = np.full(len(looks["bias"]), min(*verified.values(), 0.0) + _UNVERIFIED)
    if kind == "forward":
        evidence = weighed("unverified", looks)
    evidence[list(verified)] = list(verified.values())
    return evidence
