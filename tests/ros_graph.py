"""A ROS 2 graph on this computer alone: the node as colcon installs it, and a peer for it."""

import base64
import json
import math
import os
import subprocess
import sys
import threading
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[1]
HELPERS = ROOT / "tests/ros/helpers"
#: A Python that has rclpy and colcon.
PYTHON = os.environ.get("PANOLOC_ROS_PYTHON")
PANOLOC = Path(sys.executable).with_name("panoloc")
PATIENCE = 180  # Seconds. Only a failure waits so long, or a first compile.
#: What the node takes, besides images and tf.
TAKEN = {
    "odom": "nav_msgs/Odometry",
    "imu": "sensor_msgs/Imu",
    "goal_pose": "geometry_msgs/PoseStamped",
    "/panoloc/goal": "std_msgs/String",
    "/panoloc/label": "std_msgs/String",
}


def install(folder):
    """The program that `ros2 run panoloc_ros node` would start, and its environment."""
    paths = "--base-paths", ROOT / "ros", "--build-base", "build", "--install-base", "install"
    subprocess.run([PYTHON, "-m", "colcon", "build", *paths], cwd=folder, check=True, stdout=2)
    prefix = folder / "install/panoloc_ros"
    found = [*prefix.glob("**/python3*/*-packages"), os.environ.get("PYTHONPATH")]
    if subprocess.run([PYTHON, "-c", "import tf2_msgs"], capture_output=True).returncode:
        found.append(HELPERS / "stand_in")
    others = {name: value for name, value in os.environ.items() if name != "ROS_DISCOVERY_SERVER"}
    return prefix / "lib/panoloc_ros/node", others | {
        "PYTHONPATH": os.pathsep.join(str(path) for path in found if path),
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_LOCALHOST_ONLY": "1",  # Humble's name for that.
        "ROS_STATIC_PEERS": "",
        "ROS_DOMAIN_ID": str(40 + os.getpid() % 60),  # Up to 101, no port is an ephemeral one.
        "ROS_HOME": str(folder),
    }


def start_node(installed, **parameters):
    program, environment = installed
    given = {"program": PANOLOC, **parameters}
    flags = [part for name, value in given.items() for part in ("-p", f"{name}:={value}")]
    return subprocess.Popen([program, "--ros-args", *flags], env=environment)


def service_of(node):
    """The id of the process that the node has started."""
    return int(Path(f"/proc/{node.pid}/task/{node.pid}/children").read_text())


def stamp(seconds):
    return {"sec": int(seconds), "nanosec": int(seconds % 1 * 1e9)}


def placed(pose):
    turn = {"z": math.sin(pose.yaw / 2), "w": math.cos(pose.yaw / 2)}
    return {"position": {"x": float(pose.x), "y": float(pose.y)}, "orientation": turn}


def image_fields(image, seconds, frame="camera"):
    return {
        "header": {"stamp": stamp(seconds), "frame_id": frame},
        "height": image.shape[0],
        "width": image.shape[1],
        "step": image[0].size,
        "encoding": "mono8" if image.ndim == 2 else "rgb8",
        "data": base64.b64encode(image.tobytes()).decode(),
    }


class Peer:
    """`heard` has each topic's messages as dictionaries, and `times` when the last one came."""

    def __init__(self, environment):
        self._process = subprocess.Popen(
            [PYTHON, HELPERS / "peer.py"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            text=True,
        )
        self.heard, self.times, self._news = defaultdict(list), {}, threading.Condition()
        threading.Thread(target=self._listen, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def tell(self, *words):
        print(json.dumps(words), file=self._process.stdin, flush=True)

    def last(self, topic):
        return self.heard[topic][-1] if self.heard[topic] else None

    def wait(self, is_so, seconds=PATIENCE):
        with self._news:
            return self._news.wait_for(is_so, seconds)

    def ask(self, verb, topic, answer):
        count = len(self.heard[answer])
        self.tell(verb, topic)
        assert self.wait(lambda: len(self.heard[answer]) > count), (verb, topic)
        return self.last(answer)

    def call(self, service):
        return self.ask("call", service, service)

    def match(self, *topics):
        """Wait until someone listens to each."""
        for topic in topics:
            self.ask("match", topic, "matched")

    def _listen(self):
        for line in self._process.stdout:
            topic, message, when = json.loads(line)
            with self._news:
                self.heard[topic].append(message)
                self.times[topic] = when
                self._news.notify_all()
