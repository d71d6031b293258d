"""Evidence: the log of how much likelier a view is at a place than somewhere unmapped.

Its weights are in confidence.toml, which tools/fit_confidence.py writes.
"""

import math
import tomllib
from importlib import resources

import numpy as np

from panoloc.localization.ranking import Doubles, Ranking
from panoloc.maps import Keyframe
from panoloc.registration.pairs import Registration

type Weights = dict[str, dict[str, float]]
#: Which table of weights applies, and what each weight multiplies.
type Terms = tuple[str, dict[str, float]]

WEIGHTS: Weights = tomllib.loads((resources.files() / "confidence.toml").read_text("utf-8"))
#: A tiny map is no surer of its few places than a map of this many.
FEWEST_PLACES = 30
_UNVERIFIED = -4.0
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


def appearance_terms(ranking: Ranking, at: int) -> dict[str, float]:
    return {
        "bias": 1.0,
        "standing": math.log(math.hypot(ranking.scores[at], 1)),
        "crowd": math.log(math.hypot(ranking.crowd, 1)),
        "behind": math.log((ranking.likeness.max() + 0.02) / (max(ranking.likeness[at], 0) + 0.02)),
    }


def terms_of(keyframe: Keyframe, found: Registration, borne_out: float = 0.0, looks=None) -> Terms:
    """`borne_out` is the weight of other keyframes' landmarks that agree with the pose."""
    terms = {
        "bias": 1.0,
        "corners": found.corner_share,
        # A long step hides much, so the same count then says more.
        "parallax": min(found.estimate.parallax, 2.0 if keyframe.features.is_sparse else 1.0),
    }
    if keyframe.features.is_sparse:
        counts = {"aligned": math.log1p(found.aligned), "borne_out": math.log1p(borne_out)}
        return "sparse", terms | counts
    aligned, quality = math.sqrt(found.aligned), keyframe.quality
    # The share of the match that the keyframe's best look-alike elsewhere doesn't also reach.
    distinct = max(1 - quality.look_alike / (found.corner_share + 1e-3), 0.0)
    kind = "dense"
    if not keyframe.features.view.wraps:
        kind, terms = "forward", terms | (looks or {}) | {"patches": math.sqrt(found.rough.inliers.sum()), "score": found.rough.score, "logal": math.log1p(found.aligned), "turn": abs(found.estimate.pose.yaw)}
    return kind, terms | {
        "aligned": aligned,
        "distinct": aligned * distinct,
        "share": found.share,  # Edges that align without their corners are a look-alike's.
        "usual": quality.score,
    }


def geometric_evidence(terms: Terms) -> float:
    own = WEIGHTS[terms[0]]
    return sum(own.get(name, 0) * value for name, value in terms[1].items())


def total_evidence(ranking: Ranking, verified: dict[int, float], forward=False) -> Doubles:
    """For each ranked place, given the geometric evidence for those at some positions.

    Geometry, where there is any, says all that appearance does. A place that wasn't worth
    verifying then has none to speak of.
    """
    if not verified:
        return appearance_evidence(ranking.scores, ranking.crowd)
    evidence = np.full(len(ranking.places), min(*verified.values(), 0.0) + _UNVERIFIED)
    if forward:
        evidence = np.array([geometric_evidence(("unverified", appearance_terms(ranking, at))) for at in range(len(evidence))])
    evidence[list(verified)] = list(verified.values())
    return evidence
