"""panoloc as a process of its own, which a robot's program or the ROS 2 node talks to."""
