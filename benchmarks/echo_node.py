"""For neighbour.py: a node that answers each image at once, which shows what ROS itself takes."""

import rclpy
from geometry_msgs.msg import Twist
from rclpy.qos import QoSProfile
from sensor_msgs.msg import Image

rclpy.init()
node = rclpy.create_node("echo")
wheels = node.create_publisher(Twist, "echo/cmd_vel", 1)
node.create_subscription(
    Image, "echo/image", lambda _: wheels.publish(Twist()), QoSProfile(depth=1), raw=True
)
rclpy.spin(node)
