"""Reading and unwrapping against decoding alone, for each kind of source.

    python benchmarks/sources.py [--frames 20] [--only TEXT]

Each source is made up, at a usual length and at ten times that. "Decoding alone" is the plain
loop that anyone would write: OpenCV, and rosbags for a bag, at full size and in colour. Against
it stands what `build` does: `Source.prepared(camera.view)`, in grey. `cpu_ratio` compares their
processor time, and `cores` is our processor time over our wall time.
"""

import argparse
import tempfile
import time
import tracemalloc
from collections import deque
from pathlib import Path

import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from panoloc.cameras import choose_camera
from panoloc.sources import read

UHD, HD, SMALL = (3840, 1920), (1280, 640), (384, 192)


def scenes(size, count):
    """A turning panorama with detail at every scale, which compresses about as a photo does."""
    rng = np.random.default_rng(0)
    scene = np.full((size[1], size[0], 3), 128, np.float32)
    for cell in (256, 64, 16, 4, 2):
        noise = rng.normal(0, 4 * cell**0.35, (size[1] // cell + 2, size[0] // cell + 2, 3))
        scene += cv2.resize(noise.astype(np.float32), size, interpolation=cv2.INTER_CUBIC)
    scene = scene.clip(0, 255).astype(np.uint8)
    return (np.roll(scene, 5 * index, axis=1) for index in range(count))


def write_folder(path, size, count):
    path.mkdir()
    for index, image in enumerate(scenes(size, count)):
        cv2.imwrite(str(path / f"{index}{path.suffix}"), image)


def write_video(path, size, count):
    codec = cv2.VideoWriter_fourcc(*("mp4v" if path.suffix == ".mp4" else "MJPG"))
    video = cv2.VideoWriter(str(path), codec, 30, size)
    for image in scenes(size, count):
        video.write(image)
    video.release()


def write_bag(path, size, count):
    """JPEGs in ROS 1 and MCAP bags; raw pixels in SQLite."""
    ros1, raw = path.suffix == ".bag", path.name == "sqlite"
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    kind = "sensor_msgs/msg/Image" if raw else "sensor_msgs/msg/CompressedImage"
    storage = rosbag2.StoragePlugin.SQLITE3 if raw else rosbag2.StoragePlugin.MCAP
    bag = rosbag1.Writer(path) if ros1 else rosbag2.Writer(path, version=9, storage_plugin=storage)
    serialize = store.serialize_ros1 if ros1 else store.serialize_cdr
    with bag:
        topic = bag.add_connection("/image", kind, typestore=store)
        for index, image in enumerate(scenes(size, count)):
            stamp = store.types["builtin_interfaces/msg/Time"](index + 1, 0)
            header = store.types["std_msgs/msg/Header"](*[index] * ros1, stamp, "camera")
            if raw:
                fields = (size[1], size[0], "bgr8", 0, 3 * size[0], image.ravel())
            else:
                fields = ("jpeg", cv2.imencode(".jpg", image)[1].ravel())
            message = store.types[kind](header, *fields)
            bag.write(topic, (index + 1) * 10**9, serialize(message, kind))


def decode_folder(path):
    for file in path.iterdir():
        cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_COLOR)


def decode_video(path):
    capture = cv2.VideoCapture(str(path))
    while capture.read()[0]:
        pass


def decode_bag(path):
    with AnyReader([path]) as bag:
        for connection, _, data in bag.messages():
            message = bag.deserialize(data, connection.msgtype)
            if hasattr(message, "format"):
                cv2.imdecode(message.data, cv2.IMREAD_COLOR)


CASES = [  # Name, size, length in multiples of --frames, writer, plain reader.
    ("4k.jpg", UHD, 1, write_folder, decode_folder),
    ("small.jpg", SMALL, 20, write_folder, decode_folder),
    ("hd.png", HD, 1, write_folder, decode_folder),
    ("4k.mp4", UHD, 3, write_video, decode_video),
    ("hd.mp4", HD, 5, write_video, decode_video),
    ("hd.avi", HD, 2, write_video, decode_video),
    ("ros1.bag", HD, 2, write_bag, decode_bag),
    ("mcap", HD, 2, write_bag, decode_bag),
    ("sqlite", HD, 1, write_bag, decode_bag),
]


def unwrap(path, camera):
    deque(read(path, grey=True).prepared(lambda f: camera.view(f.image), camera.least_size), 0)


def timed(job, *arguments):
    """The best of three: seconds of wall time and of processor time."""
    runs = []
    for _ in range(3):
        wall, cpu = time.perf_counter(), time.process_time()
        job(*arguments)
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    return min(runs)


def peak_megabytes(job, *arguments):
    """Of Python's and NumPy's memory, which holds every frame read ahead."""
    tracemalloc.start()
    job(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--frames", type=int, default=20)
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    print("source,frames,decode_ms,ours_ms,decode_cpu_ms,ours_cpu_ms,cpu_ratio,cores,peak_mb")
    for name, size, length, write, decode in CASES:
        for times in (1, 10) if options.only in name else ():
            count = options.frames * length * times
            with tempfile.TemporaryDirectory() as scratch:
                path = Path(scratch, name)
                write(path, size, count)
                camera = choose_camera("equirect", [frame.image for frame in read(path).sample(3)])
                plain, plain_cpu = timed(decode, path)
                ours, ours_cpu = timed(unwrap, path, camera)
                figures = [1000 * seconds / count for seconds in (plain, ours, plain_cpu, ours_cpu)]
                figures += [ours_cpu / plain_cpu, ours_cpu / ours]
                figures += [peak_megabytes(unwrap, path, camera)]
            print(name, count, *(f"{figure:.2f}" for figure in figures), sep=",", flush=True)


if __name__ == "__main__":
    main()
