"""One image to a fix, with no memory of earlier ones."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from panoloc.frame import Frame
from panoloc.localization.conclusion import conclude
from panoloc.localization.fix import MIN_CONFIDENCE, Fix, checked_confidence
from panoloc.localization.matches import Doubles, Matches, examine, verify
from panoloc.localization.query import CameraSpec, Query, Reader
from panoloc.maps import Map
from panoloc.sources import read

#: A tiny map is no surer of its few places than a map of this many.
FEWEST_PLACES = 30


class Locator:
    """Locates single images in a map. Threads may share one.

    Args:
        min_confidence: Below this a fix names no place; 0 always names one.
        camera: For images from another camera than the map's: "auto", its kind, or its file.
    """

    def __init__(
        self, site: Map, *, min_confidence: float = MIN_CONFIDENCE, camera: CameraSpec | None = None
    ) -> None:
        self.map, self.min_confidence = site, checked_confidence(min_confidence)
        self.read = Reader(site, camera)

    def locate(self, image: Any) -> Fix:
        """`image` is a grey or RGB array, a Frame, or a ROS image message."""
        return self.locate_query(self.read(image))

    def run(self, source: Any) -> Iterator[tuple[Frame, Fix]]:
        """Each frame of whatever `read` takes, with its fix. Files are located on every core."""
        return self.read.ahead(read(source, grey=True), self.locate_query)

    def locate_query(self, query: Query, hidden: range = range(0)) -> Fix:
        """`hidden` places are left out, so that a map can test itself."""
        shortlist = self.map.nearest(query.signature, self.map.method.shortlist, hidden)
        matches = verify(self.map, query, shortlist)
        examine(self.map, query, matches)
        belief = single_belief(self.map, query, matches)
        return conclude(self.map, matches, belief, self.min_confidence)


def single_belief(site: Map, query: Query, matches: Matches) -> Doubles:
    """Each place's probability, if the robot was as likely to be off the map as anywhere on it."""
    odds = np.exp(matches.evidence) / max(len(site), FEWEST_PLACES) * (not query.blank)
    return np.asarray(odds / (odds.sum() + 1))
