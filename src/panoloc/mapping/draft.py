"""Spooled shots on their way into a map."""

import functools
import itertools
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from panoloc.errors import MapError
from panoloc.geometry import Pose, wrap
from panoloc.mapping import learning, passes, thinning
from panoloc.mapping.headings import found_yaws
from panoloc.mapping.mounting import Doubles, Given
from panoloc.mapping.selftest import TRIALS, self_test
from panoloc.mapping.spool import Shot, Spool
from panoloc.maps import MapEditor
from panoloc.maps.header import Header, Survey
from panoloc.methods import Method
from panoloc.phrases import counted
from panoloc.progress import Progress
from panoloc.sources.source import spread

log = logging.getLogger(__name__)


@dataclass
class Take:
    """A pass, which begins at shot `start`. An open one may go on after the map is saved."""

    name: str
    thin: bool
    is_open: bool = False
    is_live: bool = False
    start: int = 0


@dataclass
class Draft:
    """The shots kept from each take, with their poses as the map will hold them."""

    spool: Spool
    takes: list[Take]
    kept: list[list[int]]
    poses: Doubles
    survey: Survey

    @classmethod
    def first(
        cls,
        spool: Spool,
        takes: list[Take],
        given: Given,
        origin: tuple[float, float] | None,
    ) -> Draft:
        """For a new map, which learns its mask and mounting here."""
        learning.hide_fixtures(spool)
        kept = _kept(spool, takes)
        stride = 1 if all(take.thin for take in takes) else thinning.stride(spool)
        shots = list(itertools.chain(*kept))
        survey = learning.survey_site(spool, shots, stride, given)
        survey = replace(survey, origin=origin)
        return cls(spool, takes, kept, _poses(spool, kept, survey), survey)

    @classmethod
    def continuing(
        cls, spool: Spool, takes: list[Take], survey: Survey, yaw_sign: int | None
    ) -> Draft:
        survey = replace(survey, yaw_sign=yaw_sign or survey.yaw_sign)
        posed = np.isfinite(spool.poses()[:, 0]).any()
        if survey.has_poses and not posed:
            raise MapError(
                f"{takes[0].name}: the map has poses, but these frames have none; pass --poses"
            )
        if posed and not survey.has_poses:
            log.warning("The map has no poses, so those of %s are left out.", takes[0].name)
        kept = _kept(spool, takes)
        return cls(spool, takes, kept, _poses(spool, kept, survey), survey)

    def header(self, method: Method) -> Header:
        return learning.first_header(
            self.spool, list(itertools.chain(*self.kept)), method, self.survey
        )

    def write(self, site: MapEditor, last_place: int | None, progress: Progress) -> int | None:
        """Add every take. The first goes on from `last_place`; returns where the last one ended."""
        old, shots, ended = len(site), dict[int, int](), None
        for take, kept in zip(self.takes, self.kept, strict=True):
            if not kept:
                continue
            shot, first = functools.partial(self._shot, kept), len(site)
            # In a new map every image of a folder becomes a place.
            places = passes.add_places(
                site, shot, len(kept), progress, skip_known=take.thin or old > 0
            )
            driven = places if last_place is None else [last_place, *places]
            passes.link_along(site, driven, take.thin, progress)
            passes.link_across(site, first, progress)
            if first and not passes.joins_earlier(site, driven, first):
                log.warning("%s shares no place with the map, so no route joins them.", take.name)
            site.add_pass(take.name, places, continues=last_place is not None)
            last_place, ended = None, places[-1] if take.is_open else None
            tried = (at for at in spread(len(kept), TRIALS) if places[at] >= first)
            shots |= {places[at]: kept[at] for at in tried}
        self_test(site, {place: self.spool[shot].view for place, shot in shots.items()})
        return ended

    def _shot(self, kept: Sequence[int], at: int) -> Shot:
        view, place = self.spool[kept[at]]
        x, y, yaw = self.poses[kept[at]].tolist()
        return Shot(view, place._replace(pose=Pose(x, y, yaw) if np.isfinite(x + yaw) else None))


def _kept(spool: Spool, takes: list[Take]) -> list[list[int]]:
    ends = [*(take.start for take in takes[1:]), len(spool)]
    spans = [range(take.start, end) for take, end in zip(takes, ends, strict=True)]
    return [
        thinning.thinned(spool, span) if take.thin else list(span)
        for take, span in zip(takes, spans, strict=True)
    ]


def _poses(spool: Spool, kept: list[list[int]], survey: Survey) -> Doubles:
    poses = spool.poses()
    if not survey.has_poses:
        return poses * np.nan
    poses[:, 2] = wrap(survey.yaw_sign * poses[:, 2])
    if (np.isfinite(poses[:, 0]) & np.isnan(poses[:, 2])).any():
        log.info("Where poses have no yaw, it is worked out from the images and the path.")
        for shots in kept:
            poses[shots, 2] = found_yaws(spool, shots, poses, survey.stride)
    if missing := sum(int(np.isnan(poses[shots, 2]).sum()) for shots in kept):
        log.warning("There is no pose for %s.", counted(missing, "place"))
    return poses
