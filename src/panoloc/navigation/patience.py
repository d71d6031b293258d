"""A limit in time and distance on anything that may never succeed."""

from panoloc.navigation.motion import CLEAR_STEP, STILL, Motion, length


class Patience:
    """`distance` is in shares of the scene's distance, as the images show it."""

    def __init__(self, seconds: float, distance: float) -> None:
        self._most_seconds, self._most_distance = seconds, distance
        self.renew()

    def renew(self) -> None:
        self._seconds, self._distance, self._step = 0.0, 0.0, STILL

    def spend(self, motion: Motion) -> None:
        self._seconds += motion.seconds
        self._step = self._step.compose(motion.seen or STILL)
        # Only clear steps are added, or the noise of a standing robot would add up too.
        if length(self._step) >= CLEAR_STEP:
            self._distance = self._distance + length(self._step)
            self._step = STILL

    @property
    def spent(self) -> float:
        """The share that is used up: 1 or more when it has run out."""
        return max(self._seconds / self._most_seconds, self._distance / self._most_distance)
