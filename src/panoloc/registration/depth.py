"""The inverse depths of a keyframe's landmarks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from panoloc.registration.matches import Floats

#: The standard error of a guess, as a share of the typical inverse depth. It reaches infinity.
GUESS = 1.2
#: Metres to the scene, as in a room, where nothing has measured it.
USUAL_DISTANCE = 3.0
_LOOSE = 4.0
_SURE = 0.3  # With less than this share of a guess's standard error, a depth counts as measured.
#: Poses and surfaces are never quite as assumed, so no pair fixes a depth to less than this share.
PAIR_ERROR = 0.02


class Depths(NamedTuple):
    """One over the distance to each landmark.

    Attributes:
        typical: The same for the whole scene. It is 1 where that distance is the unit of length.
        mean, sigma: (landmarks,) Each estimate and its standard error.
        guessed: (landmarks,) 1 where nothing has measured it, else 0.
    """

    typical: float
    mean: Floats
    sigma: Floats
    guessed: Floats

    @classmethod
    def of(cls, typical: float, mean: Floats, sigma: Floats) -> Depths:
        guessed = sigma > _SURE * GUESS * typical
        return cls(
            typical, mean.astype(np.float32), sigma.astype(np.float32), guessed.astype(np.float32)
        )

    @classmethod
    def unknown(cls, rays: Floats, typical: float = 1.0) -> Depths:
        """Guesses, as if a round wall stood at the typical distance."""
        level = np.sqrt(1 - rays[2] ** 2) * np.float32(typical)
        return cls(typical, level, level * np.float32(GUESS), np.ones(len(level), np.float32))

    def scaled(self, factor: float) -> Depths:
        """With every inverse depth multiplied, as for another unit of length."""
        by = np.float32(factor)
        return Depths(self.typical * factor, self.mean * by, self.sigma * by, self.guessed)

    def loosened(self) -> Depths:
        """With guesses that hardly bind. In a narrow view, firm ones pull the pose sideways, where
        a wall of even depth would explain more of the matches."""
        loose = np.float32(_LOOSE * GUESS * self.typical)
        return self._replace(sigma=np.where(self.guessed, loose, self.sigma))

    def widened(self) -> Depths:
        """With every depth a guess, since their unit is one."""
        return self._replace(
            sigma=np.maximum(self.sigma, np.float32(GUESS * self.typical / 2)),
            guessed=np.ones_like(self.guessed),
        )


def fuse_depths(
    guess: Depths, measured: Sequence[Floats], information: Sequence[Floats], error: float
) -> Depths:
    """One depth for each landmark from what several pairs measured. Odd ones count for little.

    Args:
        error: The share of a depth below which no pair can fix it.
    """
    seen, sureness = np.array(measured), np.array(information)
    sureness = sureness / (1 + sureness * np.square(error * np.maximum(seen, guess.typical)))
    # From the measurement that most others bear out.
    apart = np.square(seen[:, None] - seen) / (
        1 / (sureness[:, None] + 1e-9) + 1 / (sureness + 1e-9)
    )
    backing = (np.sqrt(np.minimum(sureness, sureness[:, None])) / (1 + apart / 4)).sum(axis=1)
    mean = np.take_along_axis(seen, backing.argmax(axis=0)[None], 0)[0]
    for _ in range(2):
        weights = sureness / (1 + sureness * np.square(seen - mean) / 4)
        total = weights.sum(axis=0) + guess.sigma**-2
        mean = ((weights * seen).sum(axis=0) + guess.mean * guess.sigma**-2) / total
    return Depths.of(guess.typical, np.maximum(mean, 0), total**-0.5)
