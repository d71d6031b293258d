"""How near each patch of a place is, from its neighbours' views."""

import struct
from collections.abc import Sequence

import numpy as np

from panoloc.parallax.motion import Motion, Nearness
from panoloc.parallax.patches import PATCHES

# No one pair fixes a nearness better than this share of the typical one: poses have errors too.
_PAIR_ERROR = 0.1
_TYPICAL = struct.Struct("<f")
# A byte holds the square root of a share of the typical nearness, up to 16 times it.
_LEVELS = np.square(np.arange(256, dtype=np.float32) / 64)


def fuse_nearness(motions: Sequence[Motion], typical: float) -> Nearness:
    """One nearness from motions in metres out of the same view; odd ones out count for little."""
    _, prior, prior_error = Nearness.unknown(typical)
    seen = np.array([motion.nearness for motion in motions])
    sureness = np.array([motion.weight for motion in motions])
    weights = sureness = sureness / (1 + sureness * (_PAIR_ERROR * typical) ** 2)
    for _ in range(3):
        total = weights.sum(axis=0) + prior_error**-2
        mean = ((weights * seen).sum(axis=0) + prior * prior_error**-2) / total
        weights = sureness / (1 + sureness * np.square(seen - mean) / 4)
    return Nearness(typical, np.maximum(mean, 0), total**-0.5)


def pack_nearness(nearness: Nearness) -> bytes:
    levels = 64 * np.sqrt(np.array([nearness.mean, nearness.error]) / nearness.typical)
    return _TYPICAL.pack(nearness.typical) + levels.round().clip(1, 255).astype(np.uint8).tobytes()


def unpack_nearness(data: bytes) -> Nearness:
    (typical,) = _TYPICAL.unpack_from(data)
    if not 1e-9 < typical < 1e9:
        raise ValueError("an impossible nearness")
    levels = np.frombuffer(data, np.uint8, offset=_TYPICAL.size).reshape(2, PATCHES)
    mean, error = _LEVELS.take(levels) * np.float32(typical)
    return Nearness(typical, mean, error)
