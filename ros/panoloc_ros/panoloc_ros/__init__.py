"""A relay between ROS 2 and `panoloc serve`. It runs under ROS's own Python, from 3.10 on."""
