"""A set of images that is read once for its truth, then again for each method."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from panoloc.errors import SourceError
from panoloc.frame import Frame
from panoloc.geometry import Pose
from panoloc.phrases import printable, unused_name
from panoloc.progress import Progress
from panoloc.sources import Source, read

type Images = str | os.PathLike[str] | Iterable[Frame] | Iterable[NDArray[Any]]


class Record(NamedTuple):
    """What is known of a frame, without its image. `number` counts from 0 within its set."""

    number: int
    name: str
    pose: Pose | None
    has_yaw: bool
    label: str
    digest: bytes


@dataclass(frozen=True)
class ImageSet:
    """The map's images or a set of queries, with the `records` that are in use."""

    name: str
    source: Source
    records: list[Record]

    @classmethod
    def scan(cls, name: str, source: Source, progress: Progress) -> ImageSet:
        if source.is_live:
            raise SourceError(f"{name}: can be read only once; save it to a file first")
        records, names = [], set()
        for number, frame in enumerate(progress(source, f"Reading {name}", source.count)):
            # A map gives its places back by name, so each needs its own.
            unique = f"{frame.name}#{number}" if frame.name in names else frame.name
            names.add(unique)
            digest = hashlib.sha256(np.ascontiguousarray(frame.image).data).digest()
            records.append(Record(number, unique, frame.pose, frame.has_yaw, frame.label, digest))
        return cls(name, source, records)

    def __len__(self) -> int:
        return len(self.records)

    def only(self, records: Iterable[Record]) -> ImageSet:
        return replace(self, records=list(records))

    def frames(self) -> Iterator[tuple[Record, Frame]]:
        wanted = {record.number: record for record in self.records}
        numbers = range(max(wanted, default=-1) + 1)
        for number, frame in zip(numbers, self.source, strict=False):
            if number in wanted:
                yield wanted[number], replace(frame, name=wanted[number].name)


def open_image_sets(
    sets: Sequence[Images],
    poses: Sequence[str | os.PathLike[str]],
    topic: str | None,
    fps: float | None,
    grid_spacing: float | None,
    progress: Progress,
) -> list[ImageSet]:
    """Scan each set. A path is its own name; GPS poses all count from the first set's origin."""
    if poses and len(poses) != len(sets):
        raise SourceError(f"name poses for all {len(sets)} sources, in their order, or for none")
    passes: list[ImageSet] = []
    origin = None
    for images, posed in zip(sets, poses or ["auto"] * len(sets), strict=True):
        if isinstance(images, Iterator):  # It may fill one buffer again and again.
            images = [replace(f, image=f.image.copy()) for f in read(images, grey=True)]
        source = read(
            images,
            topic=topic,
            fps=fps,
            poses=posed,
            spacing=grid_spacing,
            origin=origin,
            grey=True,
        )
        name = os.fspath(images) if isinstance(images, str | os.PathLike) else source.name
        name = unused_name(printable(name), [p.name for p in passes[1:]])
        origin = origin or source.origin
        if source.origin not in (None, origin):
            raise SourceError(f"{name}: its GPS poses have another origin; read it with {origin=}")
        passes.append(ImageSet.scan(name, source, progress))
    return passes
