"""The rest of the robot, as ROS sees it. It runs under ROS's Python, and obeys lines of JSON.

rclpy itself builds and reads each message, but for tf, which passes as bytes.
"""

import array
import base64
import importlib
import json
import sys
import threading
import time

import rclpy
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from std_srvs.srv import Trigger

QOS = {
    "usual": QoSProfile(depth=10),
    "latched": QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL),
    "best effort": QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT),
}
printing = threading.Lock()


def message_type(name):
    package, _, kind = name.partition("/")
    return getattr(importlib.import_module(f"{package}.msg"), kind)


def filled(message, fields):
    for name, value in fields.items():
        if name == "data" and not isinstance(message.data, str):
            message.data = array.array("B", base64.b64decode(value))
        elif isinstance(value, dict):
            filled(getattr(message, name), value)
        else:
            setattr(message, name, value)
    return message


def plain(value):
    if hasattr(value, "get_fields_and_field_types"):
        return {name: plain(getattr(value, name)) for name in value.get_fields_and_field_types()}
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, list):
        return list(map(plain, value))
    return value.tolist() if hasattr(value, "tolist") else value


def saying(topic):
    def say(message):
        now = time.monotonic()
        with printing:
            print(json.dumps([topic, plain(message), now]), flush=True)

    return say


def main():
    rclpy.init()
    node, publishers = rclpy.create_node("robot"), {}
    threading.Thread(target=rclpy.spin, args=[node], daemon=True).start()
    for line in sys.stdin:
        verb, topic, *rest = json.loads(line)
        if verb == "advertise":
            publishers[topic] = node.create_publisher(message_type(rest[0]), topic, QOS[rest[1]])
        elif verb == "subscribe":
            qos, is_raw = QOS[rest[1]], rest[0].startswith("tf2_msgs")
            node.create_subscription(message_type(rest[0]), topic, saying(topic), qos, raw=is_raw)
        elif verb == "publish":
            publisher, (fields,) = publishers[topic], rest
            is_raw = isinstance(fields, str)
            message = base64.b64decode(fields) if is_raw else filled(publisher.msg_type(), fields)
            sent = time.monotonic()
            publisher.publish(message)
            if topic.endswith("image"):
                saying("sent")(sent)
        elif verb == "match":
            while not publishers[topic].get_subscription_count():
                time.sleep(0.02)
            saying("matched")(topic)
        elif verb == "call":
            client = node.create_client(Trigger, topic)
            client.wait_for_service()
            saying(topic)(client.call(Trigger.Request()))


main()
