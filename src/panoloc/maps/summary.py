"""What a map holds, in figures."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from panoloc.maps.file import FORMAT_VERSION
from panoloc.maps.graph import LinkTable
from panoloc.maps.outline import Outline

# Only the largest parts are listed: a map of scattered photographs has one for each.
_LISTED_PARTS = 20


class Fact(NamedTuple):
    """For a pass, a part or a label: also how many places it has, and the first of them."""

    item: str
    value: str | int | float | None
    places: int | None = None
    first_place: int | None = None


@dataclass(frozen=True, eq=False)
class Summary:
    """One reading of a map's places and links.

    Attributes:
        poses: (places, 3): x, y and yaw, or NaN.
        parts: (places,) Which connected part each is in; 0 is the largest.
        labels: The places that have each label.
    """

    site: Outline
    links: LinkTable
    poses: NDArray[np.float64]
    parts: NDArray[np.intp]
    labels: dict[str, list[int]]

    @classmethod
    def of(cls, site: Outline) -> Summary:
        poses, labels = site.place_table()
        links = site.link_table()
        return cls(site, links, poses, links.parts(), labels)

    def facts(self) -> Iterator[Fact]:
        site, survey, passes = self.site, self.site.survey, self.site.passes()
        posed = self.poses[np.isfinite(self.poses[:, 0])]
        yield Fact("places", len(site))
        yield Fact("links", len(self.links.to))
        yield Fact("connected_parts", int(self.parts.max()) + 1)
        yield Fact("passes", len(passes))
        yield Fact("labels", len(self.labels))
        yield Fact("poses", len(posed))
        if len(posed):
            yield Fact("span_x_m", round(float(posed[:, 0].max()) - float(posed[:, 0].min()), 2))
            yield Fact("span_y_m", round(float(posed[:, 1].max()) - float(posed[:, 1].min()), 2))
            yield Fact("spacing_m", round(survey.spacing, 3))
        yield Fact("self_test_error_m", round(survey.error, 3) if survey.error else None)
        if survey.origin:
            yield Fact("origin_latitude_deg", survey.origin[0])
            yield Fact("origin_longitude_deg", survey.origin[1])
        yield from self._camera()
        yield Fact("method", site.method.name)
        yield Fact("parameters", ",".join(f"{k}={v}" for k, v in site.method.parameters.items()))
        yield Fact("format", FORMAT_VERSION)
        yield Fact("bytes", site.file_size)
        yield Fact("bytes_per_place", round(site.file_size / len(site)))
        for name, places in passes:
            yield Fact("pass", name, len(places), int(places[0]) if len(places) else None)
        if self.parts.any():
            for part in range(min(_LISTED_PARTS, int(self.parts.max()) + 1)):
                members = np.flatnonzero(self.parts == part)
                yield Fact("part", part, len(members), int(members[0]))
        for label, numbers in sorted(self.labels.items()):
            yield Fact("label", label, len(numbers), numbers[0])

    def _camera(self) -> Iterator[Fact]:
        camera, survey = self.site.camera, self.site.survey
        yield Fact("camera", camera.kind)
        yield Fact("image_size", "{}x{}".format(*camera.optics.size))
        yield Fact("masked_percent", round(100 * float(1 - camera.mask.mean()), 1))
        yield Fact("forward_deg", round(math.degrees(camera.forward), 1) + 0.0)
        yield Fact("mirrored", "yes" if camera.mirrored else "no")
        doubts = {
            "forward (build with --forward-deg)": survey.knows_forward,
            "handedness (build with --mirrored or --not-mirrored)": survey.knows_handedness,
        }
        named = " and ".join(doubt for doubt, known in doubts.items() if not known)
        yield Fact("mounting_doubts", named or "none")
