"""Maps of format 1, read as if they had today's format. Nothing else knows the old one.

Reading translates each record as it is asked for, and writes nothing. A change first copies the
translated records to a new file, which takes the old one's place only when all has gone well.
"""

import contextlib
import json
import logging
import math
import shutil
import struct
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import msgspec
import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from panoloc.cameras import Camera
from panoloc.errors import MapError
from panoloc.geometry import Pose3D
from panoloc.maps.edges import EDGE, PAGE, Kind
from panoloc.maps.file import BUSY, FORMAT_VERSION, LARGEST, MapFile
from panoloc.maps.header import MOST_PLACES, Header
from panoloc.maps.keyframes import Quality, pack_landmarks, pack_mask, unpack_view, view_record
from panoloc.maps.labels import BUCKETS, pack_index
from panoloc.maps.records import Place, PlaceTable, PoseSource
from panoloc.maps.stored import making_sense, read_header
from panoloc.maps.writing import new_file
from panoloc.registration.depth import USUAL_DISTANCE, Depths
from panoloc.registration.features import Features
from panoloc.view import View

log = logging.getLogger(__name__)

_NEW_TABLES = ("edges", "landmarks", "codes", "labels")
_PLACE = struct.Struct("<3dI")
_LINK = np.dtype(
    [("to", "<u4"), ("driven", "i1"), ("bearing", "<f4"), ("turn", "<f4"), ("length", "<f4")]
)
_BANDS, _SECTORS, _PATCH_STEP = 5, 48, 8  # The grid of patches that had a depth, and its pixels.
_EXACT = 0.005  # The share of a step by which even exact poses and the images differ.

type _Size = Annotated[float, Meta(ge=0, le=1e30)]


class _Survey(Struct):
    has_poses: bool
    stride: Annotated[int, Meta(ge=1, le=1000)]
    spacing: _Size
    nearness: _Size
    support: Annotated[float, Meta(ge=0.01, le=10)]
    yaw_sign: Literal[-1, 1]
    knows_forward: bool
    knows_handedness: bool
    error: _Size
    origin: tuple[float, float] | None


class _Header(Struct):
    salt: int
    counts: tuple[Annotated[int, Meta(ge=0, le=MOST_PLACES)], int, int]
    camera: dict[str, Any]
    method: str
    parameters: dict[str, Any]
    stores_views: bool
    arrays: list[Any]
    survey: _Survey


class OldFile(MapFile):
    """A file of format 1 that gives today's records."""

    largest = {k: v for k, v in LARGEST.items() if k not in _NEW_TABLES} | {
        "links": 2**18,
        "depths": 2**16,
    }

    @classmethod
    def open(cls, path: Path, mode: str = "ro") -> Self:
        file = super().open(path, mode)
        try:
            file.check_tables(1)
        except BaseException:
            file.close()
            raise
        return file

    def get_together(self, tables: tuple[str, ...], numbers: Sequence[int]) -> list[list[bytes]]:
        with making_sense(self, "a record"):
            return [self._translated(table, numbers) for table in tables]

    def batches(self, table: str, count: int) -> Iterator[list[bytes]]:
        if table in self.largest:
            return super().batches(table, count)
        return (self.get(table, [number]) for number in range(count))

    def _translated(self, table: str, numbers: Sequence[int]) -> list[bytes]:
        match table:
            case "header":
                return [self._new_header()]
            case "places":
                return list(map(_new_place, self._old(table, numbers)))
            case "views":
                return [
                    view_record(self._camera.raster, self._mask, jpeg)
                    for jpeg in self._old(table, numbers)
                ]
            case "landmarks":
                return list(map(self._landmarks, numbers))
            case "edges":
                return [self._edges[page * PAGE : (page + 1) * PAGE].tobytes() for page in numbers]
            case "labels":
                return [self._labels[bucket] for bucket in numbers]
        return self._old(table, numbers)

    def _old(self, table: str, numbers: Sequence[int]) -> list[bytes]:
        return super().get_together((table,), numbers)[0]

    @cached_property
    def _header(self) -> _Header:
        header = msgspec.convert(json.loads(self._old("header", [0])[0]), _Header)
        self.salt = header.salt & 0xFFFFFFFF
        return header

    @cached_property
    def _camera(self) -> Camera:
        return Camera.from_fields(self._header.camera)

    @cached_property
    def _mask(self) -> bytes:
        camera = self._camera
        return pack_mask(View(np.zeros(camera.shape, np.uint8), camera.mask, camera.extent))

    @cached_property
    def _labels(self) -> list[bytes]:
        return pack_index(PlaceTable.unpack(self.batches("places", self._header.counts[0])).labels)

    def _new_header(self) -> bytes:
        old, survey = self._header, self._header.survey
        places, passes, blocks = old.counts
        kept = ("salt", "camera", "method", "parameters", "arrays")
        new = {name: getattr(old, name) for name in kept} | {
            "counts": {
                "places": places,
                "passes": passes,
                "blocks": blocks,
                "edges": len(self._edges),
            },
            "knows_forward": survey.knows_forward,
            "knows_handedness": survey.knows_handedness,
            "search": self._camera.raster if old.stores_views else None,
            "detail": None,
            "coordinates": {
                "metric": survey.has_poses,
                "yaw_sign": survey.yaw_sign,
                "origin": survey.origin,
            },
            "self_test_error": survey.error,
        }
        return json.dumps(new).encode()

    @cached_property
    def _edges(self) -> NDArray[Any]:
        """One for each link, which both its ends held."""
        (places, _, _), survey = self._header.counts, self._header.survey
        starts = [np.empty(0, np.intp)]
        parts = [np.empty(0, _LINK)]
        for first in range(0, places, 1024):
            numbers = range(first, min(first + 1024, places))
            records = self._old("links", numbers)
            starts.append(np.repeat(numbers, [len(data) // _LINK.itemsize for data in records]))
            parts.append(np.frombuffer(b"".join(records), _LINK))
        start, links = np.concatenate(starts), np.concatenate(parts)
        once = (links["to"] < places) & np.where(
            links["driven"], links["driven"] > 0, start < links["to"]
        )
        start, links = start[once], links[once]
        edges = np.zeros(len(links), EDGE)
        edges["start"], edges["end"], edges["drivable"] = start, links["to"], 1
        edges["kind"] = np.where(links["driven"], Kind.DRIVEN, Kind.LOOP_CLOSURE)
        # A distinct view was `stride` places on, and lengths were metres or else places.
        view = survey.stride * (survey.spacing or 1.0)
        edges["span"] = np.where(
            links["driven"],
            1 / survey.stride,
            (links["length"] / view).clip(0.5 / survey.stride, 1),
        )
        edges["length"] = links["length"] if survey.has_poses else edges["span"]
        edges["pose"][:, 0] = np.cos(links["bearing"])
        edges["pose"][:, 1] = np.sin(links["bearing"])
        edges["pose"][:, 3] = links["turn"]
        return edges

    def _landmarks(self, number: int) -> bytes:
        """Found anew in the stored view. Each takes the depth of the patch round it."""
        survey = self._header.survey
        view = unpack_view(self.get("views", [number])[0])
        landmarks = Features(view).landmarks
        is_posed = Place.unpack(number, self.get("places", [number])[0]).pose is not None
        typical = (survey.nearness or 1 / USUAL_DISTANCE) if is_posed else 1.0
        depths = Depths.unknown(landmarks.rays, typical)
        if survey.has_poses and view.wraps and (data := self._old("depths", [number])[0]):
            (typical,) = struct.unpack_from("<f", data)
            if not 1e-9 < typical < 1e9:
                raise ValueError("an impossible depth")
            levels = np.frombuffer(data, np.uint8, offset=4).reshape(2, _BANDS, _SECTORS)
            row, column = (
                ((at << landmarks.levels) + 1.5) / _PATCH_STEP - 0.5
                for at in (landmarks.rows, landmarks.columns)
            )
            own = levels[
                :, row.astype(int).clip(0, _BANDS - 1), np.floor(column).astype(int) % _SECTORS
            ]
            # These were one over the distance along the ground.
            mean, sigma = np.square(own / 64) * Depths.unknown(landmarks.rays, typical).mean
            depths = Depths.of(typical, mean, np.maximum(sigma, 1e-3 * typical))
        quality = Quality(max(survey.support, 0.02))
        if survey.error and survey.spacing:  # The self-test located places from a step away.
            quality = quality._replace(misfit=min(max(survey.error / survey.spacing, _EXACT), 1))
        return pack_landmarks(landmarks, depths, quality)


def _new_place(data: bytes) -> bytes:
    x, y, yaw, length = _PLACE.unpack_from(data)
    frame, label = (
        text.decode(errors="surrogateescape")
        for text in (data[_PLACE.size :][:length], data[_PLACE.size + length :])
    )
    place = Place(0, frame, label)
    if math.isfinite(x + y + yaw):
        place = place._replace(camera=Pose3D(x, y, 0.0, yaw), source=PoseSource.GIVEN)
    return place.pack()


@contextlib.contextmanager
def upgrading(path: Path, wait: float) -> Iterator[MapFile]:
    """A copy of an old map in today's format, which replaces it when the block has finished."""
    with new_file(path, True, wait) as new:
        with contextlib.closing(MapFile.open(path)) as now:
            if now.version != 1:  # Another program upgraded it while we waited for the lock.
                raise MapError(f"{path}: {BUSY}")
        with contextlib.closing(OldFile.open(path)) as old:
            header = read_header(old)
            new.salt = old.salt
            for table, count in _record_counts(header, len(old._header.arrays)).items():
                for number, data in enumerate(old.scan(table, count)):
                    new.put(table, number, data)
        shutil.copymode(path, new.location)
        yield new
    log.info("%s now has format %d, which panoloc 0.1 can't read.", path, FORMAT_VERSION)


def _record_counts(header: Header, arrays: int) -> dict[str, int]:
    counts, views = header.counts, header.counts.places * (header.search is not None)
    return {
        "header": 1,
        "arrays": arrays,
        "passes": counts.passes,
        "blocks": counts.blocks,
        "places": counts.places,
        "edges": -(-counts.edges // PAGE),
        "details": counts.places * bool(header.decoy_details.size),
        "views": views,
        "landmarks": views,
        "labels": BUCKETS,
    }
