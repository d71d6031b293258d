"""A camera in a world, on a day with its own light and people."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from panoloc.errors import CameraError
from panoloc.frame import Frame
from panoloc.geometry import Pose, Pose3D
from panoloc.simulation.optics import Optics, Sensor
from panoloc.simulation.paths import STEP
from panoloc.simulation.raycast import LIGHT_CELL, cast
from panoloc.simulation.world import CEILING, World

# A person's legs, body and head, each as a box about their position.
_PERSON = np.array(
    [
        [-0.14, -0.14, 0.0, 0.14, 0.14, 0.85],
        [-0.19, -0.19, 0.85, 0.19, 0.19, 1.48],
        [-0.09, -0.09, 1.48, 0.09, 0.09, 1.74],
    ]
)
_PERSONAL_SPACE = 0.65  # Metres. People who would come closer to the camera step round it.
# A stick's lean is the sum of three circling motions: a slow drift, the arm's swing and the steps.
# They are chosen by eye, with no common period. The shares add up to 1, so `sway` is the most.
_SWAY_SHARES = (0.65, 0.28, 0.07)
_SWAY_HERTZ = (0.053, -0.19, 0.83)
_BOB_HERTZ = 1.7  # Steps a second at an easy walk.


@dataclass(frozen=True)
class Conditions:
    """What differs from one day to the next.

    Attributes:
        light: From 0, the usual light, to 1: lamps dimmed unevenly, patches of sun, and another
            exposure and gamma.
        people: How many walk along the tour. They step round the camera and are not obstacles.
        noise: The sensor's standard deviation, in grey levels.
        tilt: Radians by which the camera leans, in a direction fixed to the robot.
        shake: The standard deviation of further roll and pitch in each frame, in radians.
        sway: The most that the camera leans, in radians, as on a hand-held stick. The lean varies
            smoothly with time, between 0.3 of this and all of it.
        height: Metres by which the camera is held above its usual height.
        bob: Metres by which it rises and falls about that height, with each step.

    `tilt` and `shake` are faults of the mounting, and are not in a frame's true pose. `sway`,
    `height` and `bob` move the whole body, and are.
    """

    light: float = 0.0
    people: int = 0
    noise: float = 1.5
    tilt: float = 0.0
    shake: float = 0.0
    sway: float = 0.0
    height: float = 0.0
    bob: float = 0.0


#: Another day: other light, people about, more noise and a camera that leans by 3 degrees.
CHANGED = Conditions(light=1.0, people=8, noise=3.0, tilt=math.radians(3))
#: A camera on a stick, in the usual light: 0.4 m higher, and leaning by up to 25 degrees.
HAND_HELD = Conditions(sway=math.radians(25), height=0.4, bob=0.03)


class Rig:
    """Takes pictures. The same seed and the same calls give the same pictures."""

    def __init__(
        self,
        world: World,
        optics: Optics | None = None,
        conditions: Conditions | None = None,
        *,
        seed: int = 0,
        colour: bool = False,
    ) -> None:
        self.world = world
        self.optics = optics or Optics()
        self.conditions = day = conditions or Conditions()
        self._random, lighting, crowd, hand = np.random.default_rng(seed).spawn(4)
        self._sensor = Sensor(self.optics)
        self._atlas = world.atlas.colour if colour else world.atlas.grey
        self._light = _illumination(world, day.light, lighting)
        self._response = np.linspace(0, 1, 256) ** math.exp(day.light * lighting.uniform(-0.3, 0.3))
        self._response = np.round(255 * self._response).astype(np.uint8)
        axis = self._random.uniform(0, math.tau)
        self._tilt = day.tilt * np.array([math.cos(axis), math.sin(axis)])
        self._sway_phases = hand.uniform(0, math.tau, len(_SWAY_HERTZ)).tolist()
        self._bob_phase = hand.uniform(0, math.tau)
        values = math.prod(self.optics.pixels) * (3 if colour else 1)
        self._noise = np.round(self._random.normal(0, day.noise, 2 * values)).astype(np.int16)

        self._starts = crowd.uniform(0, 2 * len(world.route), day.people)
        self._speeds = crowd.uniform(0.6, 1.3, day.people) / STEP
        self._sides = crowd.uniform(-0.4, 0.4, (day.people, 2))
        outfits = world.outfits[crowd.integers(len(world.outfits), size=day.people)]
        faces = np.vstack([np.repeat(outfits.reshape(-1, 1), 5, axis=1), world.faces])
        self._patches = world.atlas.patches[faces]

    def true_pose(self, pose: Pose | Pose3D, time: float = 0.0) -> Pose3D:
        """Where `image` is taken from: `pose`, plus the conditions' sway, height and bob."""
        day = self.conditions
        x, y, z, yaw, pitch, roll = pose if isinstance(pose, Pose3D) else Pose3D.level(pose)
        z += day.height + day.bob * math.sin(math.tau * _BOB_HERTZ * time + self._bob_phase)
        for share, hertz, phase in zip(_SWAY_SHARES, _SWAY_HERTZ, self._sway_phases, strict=True):
            angle = math.tau * hertz * time + phase
            pitch += day.sway * share * math.cos(angle)
            roll += day.sway * share * math.sin(angle)
        return Pose3D(x, y, z, yaw, pitch, roll)

    def image(self, pose: Pose | Pose3D, time: float = 0.0) -> NDArray[np.uint8]:
        """What the camera sees, grey or RGB.

        Args:
            pose: The z of a `Pose3D` is the camera's height above `Optics.height`. It leans about
                its own centre.
            time: Seconds. It moves the people, and a camera that sways or bobs.
        """
        pose = self.true_pose(pose, time)
        height = self.optics.height + pose.z
        if pose.z and not 0 < height < CEILING:
            raise CameraError(
                f"A camera {height:.2f} m above the floor is outside the world, which is "
                f"{CEILING} m high; z and height count from the usual {self.optics.height:g} m."
            )
        tilt = self._tilt + self._random.normal(0, self.conditions.shake, 2)
        rays = self._sensor.aim(pose.pitch, pose.roll, *tilt)
        boxes = np.vstack([self._people(pose.planar, time), self.world.boxes])
        corner = self.world.bounds
        u, v, light = cast(
            boxes - [pose.x, pose.y, height] * 2,
            self._patches,
            float(self.world.atlas.height),
            self._light,
            (pose.x - corner.x0, pose.y - corner.y0),
            float(pose.yaw),
            rays.columns,
            rays.rows,
        )
        image = cv2.remap(self._atlas, u, v, cv2.INTER_LINEAR)
        if image.ndim == 3:
            light = cv2.merge([light] * 3)
        image = cv2.LUT(cv2.multiply(image, light, dtype=cv2.CV_8U), self._response)
        image = self._sensor.expose(image, rays)
        image = cv2.resize(image, self.optics.pixels, interpolation=cv2.INTER_AREA)
        # Fresh Gaussian noise would cost as much as the rendering; take a stretch of a stock.
        start = self._random.integers(image.size)
        noise = self._noise[start : start + image.size].reshape(image.shape)
        return np.asarray(cv2.add(image, noise, dtype=cv2.CV_8U), np.uint8)

    def frames(self, poses: Iterable[Pose | Pose3D], rate: float = 2.0) -> Iterator[Frame]:
        """A frame at each pose, `rate` a second, with its true pose and its room as the label."""
        for number, pose in enumerate(poses):
            time = number / rate
            label = self.world.room_at(pose.x, pose.y)
            truth = self.true_pose(pose, time)
            yield Frame(
                self.image(pose, time),
                time,
                name=f"{number:05}.png",
                pose=truth.planar,
                label=label,
                off_plane=(truth.z, truth.pitch, truth.roll),
            )

    def _people(self, pose: Pose, time: float) -> NDArray[Any]:
        last = len(self.world.route) - 1
        along = abs((self._starts + self._speeds * time) % (2 * last) - last)  # There and back.
        apart = self.world.route[along.astype(int)] + self._sides - pose[:2]
        apart *= np.maximum(_PERSONAL_SPACE / np.linalg.norm(apart, axis=1, keepdims=True), 1)
        feet = np.column_stack([apart + pose[:2], np.zeros(len(apart))])
        return np.reshape(np.tile(feet, 2)[:, None] + _PERSON, (-1, 6))


def _illumination(world: World, change: float, random: np.random.Generator) -> NDArray[np.float32]:
    """Brightness over the floor plan, by x and y: pools under the lamps, and patches of sun."""
    x0, y0, x1, y1 = world.bounds
    xs, ys = np.arange(x0, x1, LIGHT_CELL), np.arange(y0, y1, LIGHT_CELL)
    along_x = np.exp(-0.5 * ((xs[:, None] - world.lamps[:, 0]) / 1.1) ** 2)
    along_y = np.exp(-0.5 * ((ys[:, None] - world.lamps[:, 1]) / 1.1) ** 2)
    power = 1 - change * random.choice([0.0, 0.3, 1.0], len(world.lamps))
    light = 0.8 - 0.25 * change + 0.22 * (along_x * power) @ along_y.T
    sun = np.zeros_like(light)
    for _ in range(len(world.lamps) // 3):
        centre = random.uniform(0, light.shape[::-1]).tolist()
        size = (random.uniform(0.5, 2.0, 2) / LIGHT_CELL).tolist()
        outline = (centre, size, random.uniform(0, 180))
        cv2.fillConvexPoly(sun, cv2.boxPoints(outline).astype(np.int32), (0.4 * change,))
    light += cv2.GaussianBlur(sun, (0, 0), 1.5)
    return np.asarray(light * math.exp(change * random.uniform(-0.3, 0.3)), np.float32)
