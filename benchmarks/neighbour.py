"""What panoloc costs a robot's computer. Linux only, and no variable limits any library's threads.

    python benchmarks/neighbour.py busy [--laps 15]
    python benchmarks/neighbour.py first-fix OLD [--laps 3]
    python benchmarks/neighbour.py latency [--frames 600]
    python benchmarks/neighbour.py memory [--frames 36000]

busy: a query's processor time with a process spinning on each core, and with none. Sharing the
    hardware slows any work, so ORB extraction on one thread is timed in the same way.
first-fix: the processor time of `locate` on one image with nothing compiled. OLD is the `panoloc`
    command of commit 0e15083. The two run at once on one core, so that both meet the same machine.
latency: from publishing a 640x480 colour image to receiving its cmd_vel, less the same through a
    node that does nothing, less `Navigator.update` on that image.
memory: of the node's two processes, over an hour of frames at ten a second, sent without pauses.

The last two need PANOLOC_ROS_PYTHON, as the ROS test does.
"""

import argparse
import compileall
import contextlib
import itertools
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from timing import HEADING, orb, show

import panoloc
from panoloc.simulation import Optics, Rig, room, save

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import ros_graph

POSES = [panoloc.Pose(0.05 * n, 0.03) for n in range(60)]
MIRROR = Optics("mirror")  # 640x480


def mapped(work, optics):
    path = work / f"{optics.kind}.map"
    frames = Rig(room(1), optics).frames(panoloc.Pose(0.2 * n, 0) for n in range(16))
    panoloc.build(frames, path, camera=optics.kind, mirrored=False).close()
    return path


def images_of(optics, **options):
    rig = Rig(room(1), optics, seed=1, **options)
    return [rig.image(pose) for pose in POSES]


@contextlib.contextmanager
def running(*processes):
    try:
        yield
    finally:
        for process in processes:
            process.terminate()
            process.wait()


def processor_ms(work, images):
    """For one image: in all, and in other threads than this."""
    start = np.array([time.process_time(), time.thread_time()])
    for image in images:
        work(image)
    whole, own = 1000 * ([time.process_time(), time.thread_time()] - start) / len(images)
    return whole, max(whole - own, 0.0)


def busy(work, options):
    spin = sys.executable, "-c", "while True: pass"
    for optics in Optics(size=(1800, 192)), MIRROR, Optics("forward", size=(640, 480)):
        images, laps = images_of(optics), []
        locate = panoloc.Locator(panoloc.Map.open(mapped(work, optics))).locate
        for _ in range(options.laps + 1):
            usual = [processor_ms(job, images) for job in (locate, orb)]
            with running(*(subprocess.Popen(spin) for _ in os.sched_getaffinity(0))):
                laps.append(usual + [processor_ms(job, images) for job in (locate, orb)])
        (usual, _), (orb_usual, _), (crowded, others), (orb_crowded, _) = np.moveaxis(
            laps[1:], 0, 2
        )
        # Each lap has a ratio of its own, since the machine's speed drifts.
        ratio, orb_ratio = np.median([crowded / usual, orb_crowded / orb_usual], axis=1)
        measured = "{:.2f} to {:.2f} ms; {:.2f} ms in other threads; ORB's ratio {:.2f}".format(
            *np.median([crowded, usual, others], axis=1), orb_ratio
        )
        show(f"A {optics.kind} query, every core busy", measured, ratio, 1.3)


def first_fix(work, options):
    compileall.compile_dir(Path(panoloc.__file__).parent, quiet=1)  # As installing does.
    programs = {"old": options.old, "new": ros_graph.PANOLOC}
    rig = Rig(room(1))
    save(rig.frames(panoloc.Pose(0.2 * n, 0) for n in range(16)), work / "drive")
    cv2.imwrite(str(work / "query.png"), rig.image(POSES[10]))
    for name, program in programs.items():
        build = program, "build", work / "drive", "-o", work / f"{name}.map"
        subprocess.run(build, check=True, capture_output=True)
    core = {max(os.sched_getaffinity(0))}
    seconds = {name: [] for name in programs}
    for lap in range(options.laps):
        started = {
            name: subprocess.Popen(
                [program, "locate", work / f"{name}.map", work / "query.png"],
                env=os.environ | {"NUMBA_CACHE_DIR": str(work / f"{name}{lap}")},
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                preexec_fn=lambda: os.sched_setaffinity(0, core),
            )
            for name, program in programs.items()
        }
        for name, process in started.items():
            _, status, usage = os.wait4(process.pid, 0)
            assert status == 0
            seconds[name].append(usage.ru_utime + usage.ru_stime)
    old, new = (np.median(each) for each in seconds.values())
    show("The first fix, to 0e15083", f"{new:.1f} to {old:.1f} s", new / old, 0.5)


@contextlib.contextmanager
def graph(work):
    """A node that drives, with a peer that stands for the robot."""
    if not ros_graph.PYTHON:
        sys.exit("Set PANOLOC_ROS_PYTHON to a Python that has rclpy and colcon.")
    path = mapped(work, MIRROR)
    installed = ros_graph.install(work)
    node = ros_graph.start_node(installed, map=path, drive=True, timeout=5)
    echo = subprocess.Popen(
        [ros_graph.PYTHON, Path(__file__).with_name("echo_node.py")],
        env=installed[1],
        stderr=subprocess.DEVNULL,
    )
    with running(node, echo), ros_graph.Peer(installed[1]) as peer:
        taken = ros_graph.TAKEN | {f"{space}image": "sensor_msgs/Image" for space in ("", "echo/")}
        for topic, kind in taken.items():
            peer.tell("advertise", topic, kind, "usual")
        for topic in "cmd_vel", "echo/cmd_vel":
            peer.tell("subscribe", topic, "geometry_msgs/Twist", "usual")
        peer.match(*taken)
        yield node, peer, path


def round_trip(peer, image, space=""):
    """Milliseconds."""
    peer.heard.clear()
    peer.tell("publish", f"{space}image", ros_graph.image_fields(image, time.time()))
    answered = peer.wait(lambda: peer.heard[f"{space}cmd_vel"] and peer.heard["sent"], 2)
    return 1000 * (peer.times[f"{space}cmd_vel"] - peer.last("sent")) if answered else np.nan


def to_and_fro(count):
    """Positions in POSES, each with a goal to give first if the robot has just turned back."""
    out = range(10, len(POSES) - 10)
    lap = [(at, 15 if at == out[0] else None) for at in out]
    lap += [(at, 0 if at == out[-1] else None) for at in out[::-1]]
    return itertools.islice(itertools.cycle(lap), count)


def give_goal(peer, goal):
    peer.tell("publish", "/panoloc/goal", {"data": str(goal)})
    time.sleep(0.1)


def latency(work, options):
    images, rows = images_of(MIRROR, colour=True), []
    with graph(work) as (_, peer, path):
        navigator = panoloc.Navigator(panoloc.Map.open(path))
        for at, goal in to_and_fro(options.frames):
            if goal is not None:
                give_goal(peer, goal)
                navigator.go_to(goal)
            rows.append([])
            for space in "", "echo/":
                time.sleep(0.03)
                rows[-1].append(round_trip(peer, images[at], space))
            time.sleep(0.03)  # The library too starts each frame from rest.
            start = time.perf_counter()
            navigator.update(panoloc.Frame(images[at], time.time()))
            rows[-1].append(1000 * (time.perf_counter() - start))
    whole, bare, library = np.array(rows[5:]).T
    added = float(np.nanmedian(whole - bare - library))
    parts = (np.nanmedian(each) for each in (whole, bare, library))
    measured = "{:.2f} ms: {:.2f} in all, less ROS's {:.2f} and the library's {:.2f}"
    show("What the node adds, to 2 ms", measured.format(added, *parts), added / 2, 1)


def resident_megabytes(process):
    return int(Path(f"/proc/{process}/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def memory(work, options):
    images, sizes, answered = images_of(MIRROR), [], 0
    with graph(work) as (node, peer, _):
        for count, (at, goal) in enumerate(to_and_fro(options.frames), 1):
            if goal is not None:
                give_goal(peer, goal)
            header = {"stamp": ros_graph.stamp(time.time()), "frame_id": "odom"}
            pose = {"pose": ros_graph.placed(POSES[at])}
            peer.tell("publish", "odom", {"header": header, "pose": pose})
            peer.tell("publish", "imu", {"header": header, "linear_acceleration": {"z": 9.8}})
            answered += np.isfinite(round_trip(peer, images[at]))
            if count % (options.frames // 10) == 0:
                sizes.append([*map(resident_megabytes, (node.pid, ros_graph.service_of(node)))])
    for name, (first, *_, last) in zip(("relay", "service"), np.transpose(sizes), strict=True):
        measured = f"{last:.1f} to {first:.1f} MB; {answered:,} frames answered"
        show(f"The {name}'s memory at the end, to a tenth of the way", measured, last / first, 1.02)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)
    for job, flag, usual in [
        (busy, "--laps", 15),
        (first_fix, "--laps", 3),
        (latency, "--frames", 600),
        (memory, "--frames", 36_000),
    ]:
        command = commands.add_parser(job.__name__.replace("_", "-"))
        command.add_argument(flag, type=int, default=usual)
        command.set_defaults(job=job)
        if job is first_fix:
            command.add_argument("old")
    options = parser.parse_args()
    if limits := [name for name in os.environ if "THREADS" in name]:
        sys.exit(f"Unset {', '.join(limits)}: users don't set that.")
    print(HEADING, flush=True)
    with tempfile.TemporaryDirectory() as folder:
        options.job(Path(folder), options)


if __name__ == "__main__":
    main()
