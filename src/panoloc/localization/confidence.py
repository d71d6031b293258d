"""Evidence: the log of how much likelier a view is at a place than somewhere unmapped.

Its weights are in confidence.toml, which tools/fit_confidence.py writes.
"""

import math
import tomllib
from collections.abc import Mapping
from importlib import resources

import numpy as np

from panoloc.localization.ranking import Doubles, Ranking
from panoloc.maps import Keyframe
from panoloc.maps.header import LookAlikes
from panoloc.registration.pairs import Registration

type Weights = dict[str, dict[str, float]]
#: Which table of weights applies, and what each weight multiplies.
type Terms = tuple[str, dict[str, float]]

WEIGHTS: Weights = tomllib.loads((resources.files() / "confidence.toml").read_text("utf-8"))
#: A tiny map is no surer of its few places than a map of this many.
FEWEST_PLACES = 30
_UNVERIFIED = -4.0
_LEAST_LIKENESS = 0.02
#: The largest maps that the weights are fitted on.
FITTED_PLACES = 300


def rivals(places: int) -> float:
    """The odds against a verified place, before its evidence.

    A large map's further places seldom pass both the search and verification, so they count for
    less. The power keeps the strangers that benchmarks/speed.py answers to about one in fifty.
    """
    return float(max(min(places, FITTED_PLACES * (places / FITTED_PLACES) ** 0.25), FEWEST_PLACES))


def appearance_evidence(scores: Doubles, crowd: float) -> Doubles:
    """Look-alikes are far commoner than a Gaussian allows, so odds grow only as a power."""
    own = WEIGHTS["appearance"]
    chance = own["chance"] * max(1.0, crowd / own["crowd"])
    return np.asarray(np.log(own["missed"] + (np.hypot(scores, 1) / chance) ** own["power"]))


def appearance_terms(ranking: Ranking) -> dict[str, Doubles]:
    """What the look alone says of each ranked place. A narrow view's landmarks say too little."""
    likeness = np.maximum(ranking.likeness, 0) + _LEAST_LIKENESS
    return {
        "bias": np.ones(len(likeness)),
        "standing": np.log(np.hypot(ranking.scores, 1)),
        "crowd": np.full(len(likeness), math.log(math.hypot(ranking.crowd, 1))),
        "behind": np.log(likeness.max() / likeness),
    }


def terms_of(
    alike: LookAlikes, keyframe: Keyframe, found: Registration, narrow: Terms | None = None
) -> Terms:
    """`narrow` is the kind of a query that doesn't see all round, and the place's appearance terms."""
    is_sparse, quality = keyframe.features.is_sparse, keyframe.quality
    aligned = math.sqrt(found.aligned)
    terms = {
        "bias": 1.0,
        "corners": found.corner_share,
        # A long step hides much, so the same count then says more.
        "parallax": min(found.estimate.parallax, 2.0 if is_sparse else 1.0),
    }
    # The share of the match that the keyframe's best look-alike elsewhere doesn't also reach.
    distinct = max(1 - quality.look_alike / (found.corner_share + 1e-3), 0.0)
    terms |= {
        "aligned": aligned,
        "distinct": aligned * distinct,
        "share": found.share,  # Edges that align without their corners are a look-alike's.
        "usual": quality.score,
        "patches": math.sqrt(found.rough.inliers.sum()),
        "score": found.rough.score,
        "borne_out": 0.0,
        "logal": math.log1p(found.aligned),
        "ncorner": math.sqrt(found.corners),
        "miss": math.sqrt(found.missed),
        "far": float(found.consensus is not None),
    }
    if narrow and narrow[0] == "forward":
        terms["turn"] = abs(found.estimate.pose.yaw)
    terms |= {
        "A_al": math.sqrt(alike.aligned),
        "A_c": math.sqrt(alike.corners),
        "A_cs": alike.corner_share,
        "B_al": max(aligned - math.sqrt(alike.aligned), 0),
        "B_c": max(math.sqrt(found.corners) - math.sqrt(alike.corners), 0),
        "R_al": math.log((found.aligned + 3) / (alike.aligned + 3)),
        "R_c": math.log((found.corners + 1) / (alike.corners + 1)),
        "R_cs": math.log((found.corner_share + 0.03) / (alike.corner_share + 0.03)),
    }
    if is_sparse and not narrow:
        return "sparse", terms
    return (narrow[0], terms | narrow[1]) if narrow else ("dense", terms)


def weighed[Value: (float, Doubles)](table: str, terms: Mapping[str, Value]) -> Value:
    """The evidence that these terms come to."""
    evidence: Value = sum(WEIGHTS[table].get(name, 0) * value for name, value in terms.items())  # type: ignore[assignment]
    return evidence


def total_evidence(ranking: Ranking, verified: dict[int, float], kind: str) -> Doubles:
    """For each ranked place, given the evidence for those at some positions, which were verified.

    A panorama's geometry says all that its look does, so a place that wasn't worth verifying has
    none to speak of. A forward view is often known by its look alone, as at night.
    """
    if not verified:
        return appearance_evidence(ranking.scores, ranking.crowd)
    evidence = np.full(len(ranking.places), min(*verified.values(), 0.0) + _UNVERIFIED)
    if kind == "forward":
        evidence = weighed("unverified", appearance_terms(ranking))
    evidence[list(verified)] = list(verified.values())
    return evidence
