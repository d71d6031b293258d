"""The poses given with a pass, checked against its images and sorted by how far they hold."""

import logging
import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from panoloc.geometry import wrap
from panoloc.mapping.mounting import Doubles, is_step, pose_between
from panoloc.mapping.parallel import in_parallel
from panoloc.mapping.selection import Selection
from panoloc.mapping.spool import Spool
from panoloc.phrases import counted
from panoloc.sources.source import spread

log = logging.getLogger(__name__)

_CHECKED = 32  # Headings of a pass that are set against the images before the rest are.
_CONTRADICTED = math.radians(25)  # Well past what the images and a path can err by.


def sorted_poses(
    spool: Spool,
    passes: Sequence[Selection],
    yaw_sign: int,
    yaw_offset: float,
    *,
    by_gps: bool,
    keeps_views: bool,
) -> tuple[Doubles, Doubles]:
    """For each frame of the spool: its (6,) pose, and else a (3,) position near which it lies.

    NaN stands for neither. A drive's GPS fixes jump by far more than its steps, so they are only
    such positions.
    """
    poses = spool.poses()
    poses[:, 3], positions = wrap(yaw_sign * poses[:, 3] + yaw_offset), poses[:, :3].copy()
    # A forward camera's own shape is too rough to overrule what is given.
    has_sure_shape = keeps_views and spool.camera.extent.wraps
    for chosen in passes:
        if by_gps and has_sure_shape and chosen.is_drive:
            poses[chosen.numbers] = np.nan
            continue
        yaws = poses[chosen.numbers, 3]
        is_posed = np.isfinite(positions[chosen.numbers, 0])
        if len(missing := np.flatnonzero(is_posed & np.isnan(yaws)).tolist()):
            log.info("Where poses have no yaw, it is worked out from the images and the path.")
            yaws[missing] = _seen_yaws(spool, chosen, positions, missing)[0]
        elif has_sure_shape and chosen.is_drive and is_posed.all():
            yaws = _checked(spool, chosen, positions, yaws)
        poses[chosen.numbers, 3] = yaws
    positions[np.isfinite(poses).all(axis=1)] = np.nan
    return poses, positions


def _checked(spool: Spool, chosen: Selection, positions: Doubles, yaws: Doubles) -> Doubles:
    """With the images' headings where they clearly contradict these, as after a stuck compass."""
    sample = spread(len(yaws), _CHECKED)
    seen, is_sure = _seen_yaws(spool, chosen, positions, sample)
    offsets = (seen - yaws[sample])[is_sure]
    # Headings that are all off alike are a matter of the mounting.
    if (
        len(offsets) < _CHECKED / 4
        or np.mean(abs(wrap(offsets - np.angle(np.exp(1j * offsets).sum()))) > _CONTRADICTED) < 0.15
    ):
        return yaws
    seen, is_sure = _seen_yaws(spool, chosen, positions, range(len(yaws)))
    is_off = abs(wrap(seen - yaws)) > _CONTRADICTED / 3
    if is_sure.mean() < 0.5:  # Then the positions are at fault too.
        return yaws
    first = spool.place(chosen.numbers[int(is_off.argmax())]).frame
    log.warning(
        "The images contradict the heading of %s, first %s; theirs is taken.",
        counted(int(is_off.sum()), "place"),
        first,
    )
    return np.where(is_off, seen, yaws)


def _seen_yaws(
    spool: Spool, chosen: Selection, positions: Doubles, ats: Sequence[int]
) -> tuple[Doubles, np.typing.NDArray[np.bool_]]:
    """NaN where nothing shows it; and whether the steps before and after agree on it."""
    votes = np.array(list(in_parallel(partial(_votes, spool, chosen, positions), ats)))
    total = votes.sum(axis=1)
    is_sure = votes.all(axis=1) & (
        abs(np.angle(votes[:, 0] * votes[:, 1].conj())) < _CONTRADICTED / 2
    )
    return np.where(total != 0, np.angle(total), np.nan), is_sure


def _votes(spool: Spool, chosen: Selection, positions: Doubles, at: int) -> list[complex]:
    """The way to the keyframes before and after one, less where it sees them.

    A forward camera is taken to face the way it travels.
    """
    numbers, views, votes = chosen.numbers, chosen.views, []
    for beside in views.searchsorted(views[at] + np.array([-1.001, 0.999])).clip(0, len(views) - 1):
        number, other, vote = numbers[at], numbers[beside], 0j
        way = complex(*(positions[other, :2] - positions[number, :2]))
        if abs(way) > 0 and not spool.camera.extent.wraps:
            vote = way if other > number else -way
        elif abs(way) > 0 and is_step(
            found := pose_between(spool, chosen.is_sparse, (number, other))
        ):
            vote = way / abs(way) * np.exp(-1j * found.estimate.bearing) * found.score**2
        votes.append(vote)
    return votes
