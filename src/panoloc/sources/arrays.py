"""Frames that a program hands us: arrays, Frames and ROS messages."""

import itertools
import math
import numbers
from collections.abc import Generator, Iterable, Iterator, Sized
from dataclasses import replace
from functools import partial
from typing import Any

import cv2
import numpy as np

from panoloc.errors import BadFrameError, SourceError
from panoloc.frame import Frame
from panoloc.geometry import Pose, Pose3D
from panoloc.pixels import Pixels
from panoloc.sources.images import Decoding, check_size
from panoloc.sources.messages import is_image_message, message_pixels, message_time
from panoloc.sources.metadata import MAX_FOCAL
from panoloc.sources.source import Encoded, Source, spread


def as_frame(thing: object) -> Frame:
    """An array, a Frame or a ROS image message, as a Frame of uint8 grey or RGB.

    Pixels that are in that form already aren't copied. Alpha is dropped.
    """
    return _as_frame(thing, Decoding())


def _as_frame(thing: object, decoding: Decoding) -> Frame:
    if isinstance(thing, Frame):
        image = _pixels(thing.image, decoding)
        _check_fields(thing)
        changes: dict[str, Any] = {
            "image": image,
            "pose": _pose(thing.pose, "pose"),
            "odometry": _pose(thing.odometry, "odometry"),
            "gravity": _up(thing.gravity, "gravity"),
            "zenith": _up(thing.zenith, "zenith"),
        }
        is_ready = all(value is getattr(thing, field) for field, value in changes.items())
        return thing if is_ready else replace(thing, **changes)
    if not isinstance(thing, np.ndarray) and is_image_message(thing):
        return Frame(message_pixels(thing, decoding), message_time(thing))
    return Frame(_pixels(thing, decoding))


def _check_fields(frame: Frame) -> None:
    texts: dict[str, object] = {"name": frame.name, "label": frame.label}
    for field, text in texts.items():
        if not isinstance(text, str | None):
            kind = type(text).__name__
            raise SourceError(f"a frame's {field} must be text, not {kind}; pass str({field})")
    time: object = frame.time
    if time is not None and not (isinstance(time, numbers.Real) and math.isfinite(time)):
        raise SourceError(f"a frame's time must be a number of seconds, or None, not {time!r:.60}")
    focal: object = frame.focal
    is_share = isinstance(focal, numbers.Real) and 0 < float(focal) <= MAX_FOCAL
    if focal is not None and not is_share:
        raise SourceError(
            f"a frame's focal must be a share of the image's longer side, up to {MAX_FOCAL:g}, or "
            f"None, not {focal!r:.60}; divide a length in pixels by that side"
        )


def _pose(given: Any, field: str) -> Pose | Pose3D | None:
    if given is None or isinstance(given, Pose):
        return given
    values = _numbers(given)
    if len(values) not in (3, 6):
        raise SourceError(
            f"a frame's {field} must be Pose(x, y, yaw), Pose3D(x, y, z, yaw, pitch, roll) or None"
        )
    return Pose(*values) if len(values) == 3 else Pose3D(*values)


def _up(given: Any, field: str) -> tuple[float, ...] | None:
    if given is None:
        return None
    values = _numbers(given)
    if len(values) != 3 or not 0 < math.hypot(*values) < math.inf:
        raise SourceError(
            f"a frame's {field} must be three finite numbers that point up and aren't all 0, "
            "such as (0, 0, 1) when level, or None"
        )
    is_plain = isinstance(given, tuple) and all(isinstance(value, int | float) for value in given)
    return given if is_plain else values


def _numbers(given: Any) -> tuple[float, ...]:
    """Empty, unless it is a row of numbers."""
    try:
        return () if isinstance(given, str | bytes) else tuple(map(float, given))
    except TypeError, ValueError, OverflowError:
        return ()


def _pixels(thing: object, decoding: Decoding) -> Pixels:
    if thing is None:
        raise BadFrameError("the image is None; check that it was read")
    if not hasattr(thing, "__array__") and not hasattr(thing, "__array_interface__"):
        raise SourceError(
            f"a {type(thing).__name__} isn't an image; pass an array, a Frame or a ROS image "
            "message, or read files with panoloc.read"
        )
    image = np.asarray(thing)
    if image.dtype.kind not in "buif":
        raise SourceError(f"an array of {image.dtype} isn't an image; pass integers or floats")
    if not image.size or not (image.ndim == 2 or (image.ndim == 3 and image.shape[2] in (1, 3, 4))):
        raise SourceError(
            f"an array of shape {image.shape} isn't an image; "
            "pass grey (rows, columns) or RGB (rows, columns, 3)"
        )
    check_size(image.shape[1], image.shape[0])
    if image.ndim == 3 and image.shape[2] != 3:
        image = image[..., 0] if image.shape[2] == 1 else image[..., :3]
    image = decoding.to_8_bits(np.ascontiguousarray(image))
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if decoding.grey and image.ndim == 3 else image


class InMemory(Source):
    """Any iterable of what `as_frame` takes.

    Nothing is read ahead: a generator may fill one buffer again and again, or steer a robot by
    the last answer before it takes the next image.
    """

    reads_ahead = False

    def __init__(self, things: Iterable[Any]) -> None:
        super().__init__("frames", len(things) if isinstance(things, Sized) else None)
        self._things = things
        self.can_seek = isinstance(things, list | tuple | np.ndarray)
        self._sampled: list[Any] = []  # Taken from a one-shot iterator, and still owed.
        self._spent = False

    def _encoded(self) -> Generator[Encoded]:
        if self._spent:
            raise SourceError("the iterator of frames is used up; pass a list to read them twice")
        self._spent = isinstance(self._things, Iterator)
        sampled, self._sampled = self._sampled, []
        yield from map(_as_encoded, itertools.count(), itertools.chain(sampled, self._things))

    def _sample_encoded(self, n: int) -> Generator[Encoded]:
        if isinstance(self._things, list | tuple | np.ndarray):
            for index in spread(len(self._things), n):
                yield _as_encoded(index, self._things[index])
            return
        one_shot = isinstance(self._things, Iterator)
        taken = self._sampled if one_shot else []
        more = map(_copied, self._things)
        for index in range(n):
            if index == len(taken):
                taken += itertools.islice(more, 1)
            if index < len(taken):
                yield _as_encoded(index, taken[index])


def _as_encoded(index: int, thing: object) -> Encoded:
    name = (thing.name if isinstance(thing, Frame) else "") or f"frame#{index}"
    return Encoded(name, partial(_load, name, thing))


def _load(name: str, thing: object, decoding: Decoding) -> Frame:
    frame = _as_frame(thing, decoding)
    return frame if frame.name else replace(frame, name=name)


def _copied(thing: object) -> object:
    if isinstance(thing, Frame):
        return replace(thing, image=np.array(thing.image))
    return thing.copy() if isinstance(thing, np.ndarray) else thing
