"""`cmd_vel`, with a watchdog of its own, in case the other process hangs."""

import threading
import time

from geometry_msgs.msg import Twist, TwistStamped


class Wheels:
    def __init__(self, node, stamped):
        self._node, self._stamped = node, stamped
        self._publisher = node.create_publisher(TwistStamped if stamped else Twist, "cmd_vel", 1)
        self._lock = threading.Lock()
        self._moving_since = None
        self._is_locked = False
        self.timeout, self.frame = 0.0, ""

    def drive(self, speed, turn_rate):
        with self._lock:
            if not self._is_locked:
                self._publish(speed, turn_rate)

    def watch(self):
        """Stop, if the last command to move is too old."""
        with self._lock:
            since = self._moving_since
            if since is not None and time.monotonic() - since > self.timeout:
                self._publish(0.0, 0.0)

    def lock(self):
        """Stop for good. If they stand already, someone else may be driving, so say nothing."""
        with self._lock:
            self._is_locked = True
            if self._moving_since is not None:
                self._publish(0.0, 0.0)

    def _publish(self, speed, turn_rate):
        message = twist = Twist()
        twist.linear.x, twist.angular.z = float(speed), float(turn_rate)
        if self._stamped:
            message = TwistStamped(twist=twist)
            message.header.stamp = self._node.get_clock().now().to_msg()
            message.header.frame_id = self.frame
        self._publisher.publish(message)
        self._moving_since = time.monotonic() if speed or turn_rate else None
