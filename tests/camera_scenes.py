"""A scene, and images of it through cameras whose geometry is written out independently here."""

import functools
import math

import cv2
import numpy as np


@functools.cache
def sphere(seed=0):
    """An equirectangular image of posts and boxes under a bright sky."""
    random = np.random.default_rng(seed)
    rows, columns = 360, 720
    image = np.linspace(230, 70, rows)[:, None] * np.ones(columns)
    for _ in range(90):
        top, left = random.integers(90, 220), random.integers(columns)
        across = (left + np.arange(random.integers(6, 40))) % columns
        image[top : top + random.integers(25, 70), across] = random.uniform(50, 240)
    return cv2.GaussianBlur(image, (0, 0), 0.8).astype(np.uint8)


def seen_along(scene, forward, left, up):
    rows, columns = scene.shape
    x = (0.5 - np.arctan2(left, forward) / (2 * np.pi)) * columns - 0.5
    y = (0.5 - np.arctan2(up, np.hypot(forward, left)) / np.pi) * rows - 0.5
    x, y = np.float32(x), np.float32(y.clip(0, rows - 1))
    return cv2.remap(scene, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


def polar(size, centre, radius):
    """Each pixel's distance from the centre in radii, and its direction to the right and up."""
    right, up = np.meshgrid(np.arange(size[0]) - centre[0], centre[1] - np.arange(size[1]))
    out = np.hypot(right, up) + 1e-9
    return out / radius, right / out, up / out


def mirror(scene, centre=(250, 190), radius=170, size=(480, 360)):
    """A parabolic mirror seen from below, its rim 25 degrees up: the robot's left is right."""
    out, right, up = polar(size, centre, radius)
    from_nadir = 2 * np.arctan(out * np.tan(np.radians(115 / 2)))
    level = np.sin(from_nadir)
    image = seen_along(scene, up * level, right * level, -np.cos(from_nadir))
    return np.where((out < 1) & (out > 0.18), image, np.uint8(8))


def fisheye(scene, facing, fov=180, size=(400, 400), centre=(199.5, 199.5), radius=190):
    out, right, up = polar(size, centre, radius)
    angle = out * np.radians(fov / 2)
    right, up, along = right * np.sin(angle), up * np.sin(angle), np.cos(angle)
    rays = {
        "up": (up, right, along),
        "down": (up, -right, -along),
        "ahead": (along, -right, up),
        "behind": (-along, right, up),
    }
    return np.where(out < 1, seen_along(scene, *rays[facing]), np.uint8(0))


def dual_fisheye(scene, turns=(0, 0), fov=196):
    halves = (fisheye(scene, facing, fov, radius=198) for facing in ("ahead", "behind"))
    return np.hstack([np.rot90(half, turn) for half, turn in zip(halves, turns, strict=True)])


def forward(scene, size=(320, 240), focal=250):
    right, up = np.meshgrid(*(np.arange(side) - (side - 1) / 2 for side in size))
    return seen_along(scene, np.full_like(up, focal), -right, -up)


def panorama(scene):
    return scene[120:240]


def difference(one, other):
    """The mean difference in grey levels where both views see."""
    both = one.mask & other.mask
    assert both.mean() > 0.3
    return np.abs(one.image.astype(float) - other.image)[both].mean()


def remounted(view, forward, mirrored):
    """Flipped if `mirrored`, and then with the bearing `forward` in the middle."""
    shift, order = round(forward / math.tau * view.image.shape[1]), -1 if mirrored else 1
    image, mask = (np.roll(each[:, ::order], shift, axis=1) for each in (view.image, view.mask))
    return type(view)(image, mask, view.extent)
