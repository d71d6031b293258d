"""Poses smoothed without lag."""

import math

from panoloc.geometry import Pose
from panoloc.localization.fix import Fix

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
        self._time: float | None = None
        self._interval = 0.0

    def expected(self, step: Pose) -> tuple[Pose, float] | None:
        """Where odometry's `step` leads, and the standard error of that."""
        if self._pose is None:
            return None
        error = _ODOMETRY_ERROR * math.hypot(step.x, step.y)
        return self._pose.compose(step), math.sqrt(self._variance + error**2)

    def update(self, fix: Fix, step: Pose | None) -> Fix:
        """Weigh a fix against the prediction. The angles are measured so well that they stay."""
        before, self._time = self._time, fix.time
        interval = 0.0 if before is None or fix.time is None else fix.time - before
        if interval > 0 and self._interval > 0:  # The last step is repeated at the same speed.
            self._velocity = Pose(*(part * interval / self._interval for part in self._velocity))
        self._interval = interval
        if fix.pose3d is None or fix.uncertainty is None:
            self._pose = None
            return fix
        x, y, _ = self._filtered(fix.pose3d.planar, fix.uncertainty, step)
        return fix.at(fix.pose3d._replace(x=x, y=y), fix.covariance, fix.relative_yaw)

    def _filtered(self, seen: Pose, error: float, step: Pose | None) -> Pose:
        last, gain = self._pose, 1.0
        if last is None:
            expected, self._velocity = seen, Pose(0, 0)
        else:
            dx, dy, _ = self._velocity
            guess = (
                Pose(last.x + dx, last.y + dy),
                math.hypot(error, _GUESS_ERROR * math.hypot(dx, dy)),
            )
            expected, sigma = (step and self.expected(step)) or guess
            if seen.distance_to(expected) <= _SURPRISE * math.hypot(sigma, error):
                gain = (sigma**2 + 1e-12) / (sigma**2 + error**2 + 1e-12)
        x, y = expected.x + gain * (seen.x - expected.x), expected.y + gain * (seen.y - expected.y)
        if last is not None:
            dx, dy, _ = self._velocity
            self._velocity = Pose(dx + gain * (x - last.x - dx), dy + gain * (y - last.y - dy))
        # Fixes share most of their error, so many are hardly better than one.
        self._pose = Pose(x, y, seen.yaw)
        self._variance = error**2
        return self._pose
