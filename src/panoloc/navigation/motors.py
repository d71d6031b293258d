"""From advice to the wheels, as in the manual's loop."""

from panoloc.navigation.step import Step

#: A second. It holds a line at five frames a second that arrive 300 ms late.
TURN_GAIN = 1.5


def motor_command(step: Step, speed: float, turn_rate: float) -> tuple[float, float]:
    """Metres a second, and radians a second to the left, up to these limits."""
    turn = TURN_GAIN * float(step.bearing or 0.0)
    return speed * min(float(step.pace), 1.0), max(-turn_rate, min(turn_rate, turn))
