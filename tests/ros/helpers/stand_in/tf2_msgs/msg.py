"""For a ROS without tf2_msgs. tf passes as bytes, so any message of unbounded size can carry it."""

from std_msgs.msg import ByteMultiArray as TFMessage

__all__ = ["TFMessage"]
