"""One image to a fix, with no memory of earlier ones."""

from collections.abc import Iterator
from typing import Any

from panoloc.cameras import CameraSpec
from panoloc.frame import Frame
from panoloc.localization.fix import MIN_CONFIDENCE, Fix, checked_confidence
from panoloc.localization.fusion import fuse
from panoloc.localization.query import Query, Reader
from panoloc.localization.ranking import retrieve
from panoloc.localization.verification import Observation, verify
from panoloc.maps import Map
from panoloc.maps.graph import Numbers
from panoloc.maps.map import NO_PLACES
from panoloc.sources import read
from panoloc.threads import one_thread


class Locator:
    """Locates single images in a map. Threads may share one, and it can be sent to a process.

    Args:
        min_confidence: Below this a fix names no place; 0 always names one.
        camera: For images from another camera than the map's: "auto", its kind, or its file.
    """

    def __init__(
        self, site: Map, *, min_confidence: float = MIN_CONFIDENCE, camera: CameraSpec | None = None
    ) -> None:
        self.map = site
        self.min_confidence = checked_confidence(min_confidence)
        self.read = Reader(site, camera)

    def locate(self, image: Any) -> Fix:
        """`image` is a grey or RGB array, a Frame, or a ROS image message."""
        return self.locate_query(self.read(image))

    def run(self, source: Any) -> Iterator[tuple[Frame, Fix]]:
        """Each frame of whatever `read` takes, with its fix. Files are located on every core."""
        return self.read.ahead(self.read.singly(read(source, grey=True)), self.locate_query)

    def locate_query(self, query: Query, hidden: Numbers = NO_PLACES) -> Fix:
        """`hidden` places are left out, so that a map can test itself."""
        return self.observe(query, hidden)[0]

    @one_thread
    def observe(self, query: Query, hidden: Numbers = NO_PLACES) -> tuple[Fix, Observation]:
        """The same, with all that the view said."""
        seen = verify(self.map, query, retrieve(self.map, query, hidden=hidden), hidden=hidden)
        return fuse(self.map, seen, seen.belief(len(self.map)), self.min_confidence), seen
