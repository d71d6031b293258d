"""Poses smoothed without lag."""

import math

from panoloc.geometry import Pose

# The error of a predicted step, as a share of its length: by odometry, and by repeating the last.
_ODOMETRY_ERROR, _GUESS_ERROR = 0.15, 0.6
# Standard errors past which a fix overrules the prediction.
_SURPRISE = 2.5


class Smoother:
    """A Kalman filter on position. It predicts the robot's step, so steady motion has no lag."""

    def __init__(self) -> None:
        self._pose: Pose | None = None
        self._variance = 0.0
        self._velocity = Pose(0, 0)

    def forget(self) -> None:
        self._pose = None

    def expected(self, step: Pose) -> tuple[Pose, float] | None:
        """Where odometry's `step` leads, and the standard error of that."""
        if self._pose is None:
            return None
        error = _ODOMETRY_ERROR * math.hypot(step.x, step.y)
        return self._pose.compose(step), math.sqrt(self._variance + error**2)

    def update(self, seen: Pose, error: float, step: Pose | None) -> Pose:
        """Weigh a fix against the prediction. Yaw is measured so well that it is passed on."""
        last, gain = self._pose, 1.0
        if last is None:
            expected, self._velocity = seen, Pose(0, 0)
        else:
            dx, dy, _ = self._velocity
            guess = (
                Pose(last.x + dx, last.y + dy),
                math.hypot(error, _GUESS_ERROR * math.hypot(dx, dy)),
            )
            expected, doubt = (step and self.expected(step)) or guess
            if seen.distance_to(expected) <= _SURPRISE * math.hypot(doubt, error):
                gain = (doubt**2 + 1e-12) / (doubt**2 + error**2 + 1e-12)
        x, y = expected.x + gain * (seen.x - expected.x), expected.y + gain * (seen.y - expected.y)
        if last is not None:
            dx, dy, _ = self._velocity
            self._velocity = Pose(dx + gain * (x - last.x - dx), dy + gain * (y - last.y - dy))
        # Fixes share most of their error, so many are hardly better than one.
        self._pose, self._variance = Pose(x, y, seen.yaw), error**2
        return self._pose
