"""What a map holds once: its camera, its method, and what was learned about both."""

import json
import math
import re
import zlib
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from panoloc.cameras import Camera
from panoloc.errors import MethodError
from panoloc.maps.file import LARGEST, MapFile
from panoloc.methods import METHODS, Method, MethodSpec, Signature, make_method, restore_method
from panoloc.view import Extent, Raster, View

MOST_PLACES = 20_000_000
MOST_KEY_BYTES = 2**18
MOST_ARRAYS, MOST_ARRAY_BYTES, MOST_DECOYS = 1024, 2**29, 256
_LEARNED = "learned "
_NUMBERS = re.compile(r"[<>|][biufc]\d{1,2}")
_KEY_TYPES = (np.float32, np.float64, np.int8)
# What a place takes at the least, besides its key: its number, and its record.
_PLACE_BYTES = 32
#: Until a map has learned its own: the median of the sites tried.
USUAL_LOOK_ALIKES = 0.55


class TooLargeError(ValueError):
    """A header declares more than the format allows, or than its file can hold."""


type _Count = Annotated[int, Meta(ge=0)]
type _Angle = Annotated[float, Meta(ge=-7, le=7)]
type _Side = Annotated[int, Meta(ge=16, le=2048, multiple_of=8)]
type _Degrees = Annotated[float, Meta(ge=-360, le=360)]
type _StoredRaster = tuple[tuple[_Angle, _Angle, _Angle], tuple[_Side, _Side]]


class Counts(Struct, frozen=True):
    """How many of each thing a map holds. Records beyond these are ignored."""

    places: _Count = 0
    passes: _Count = 0
    blocks: _Count = 0
    edges: _Count = 0
    codes: _Count = 0


class Coordinates(Struct, frozen=True):
    """The frame of reference of a map's poses.

    Attributes:
        metric: Whether places have poses in metres.
        yaw_sign: -1 if the yaw of the poses given turned out to run clockwise.
        origin: The latitude and longitude of x = y = 0, for poses from GPS.
        yaw_offset: Added to the yaw of the poses given, after its sign, to make it the robot's.
    """

    metric: bool = False
    yaw_sign: Literal[-1, 1] = 1
    origin: tuple[_Degrees, _Degrees] | None = None
    yaw_offset: _Angle = 0.0


class HeaderFields(Struct, kw_only=True):
    """A header as it is stored. docs/map-format.md gives the meanings."""

    salt: Annotated[int, Meta(ge=0, lt=2**32)]
    counts: Counts
    camera: dict[str, Any]
    knows_forward: bool
    knows_handedness: bool
    method: str
    parameters: dict[str, Any]
    arrays: list[tuple[str, str, list[_Count]]]
    search: _StoredRaster | None
    detail: _StoredRaster | None
    coordinates: Coordinates
    self_test_error: Annotated[float, Meta(ge=0, le=1e30)]
    look_alikes: Annotated[float, Meta(ge=0, le=1)] = USUAL_LOOK_ALIKES


@dataclass(frozen=True, eq=False)
class Header:
    """What a map holds once.

    Attributes:
        decoy_keys, decoy_details: Of made-up views of somewhere else. They give each query a scale
            for its similarities, and the shape and dtype of every key and detail.
        search: The raster of the patch search; None in a map that keeps no views.
        detail: The raster of the detailed views, if it keeps any.
        self_test_error: The median error, in metres, of places located from their neighbours.
        look_alikes: How exactly the landmarks of a place here may align with those of another.
    """

    camera: Camera
    method: Method
    decoy_keys: NDArray[Any]
    decoy_details: NDArray[Any]
    search: Raster | None = None
    detail: Raster | None = None
    coordinates: Coordinates = field(default_factory=Coordinates)
    self_test_error: float = 0.0
    counts: Counts = field(default_factory=Counts)
    look_alikes: float = USUAL_LOOK_ALIKES

    def begin(self, file: MapFile) -> None:
        """Give a new file its salt, and the arrays, which never change."""
        arrays = self._arrays()
        try:
            _check_arrays([(name, a.dtype.str, a.shape) for name, a in arrays.items()])
            _check_decoys(self.decoy_keys, self.decoy_details)
            described = self._json(0)
        except (ValueError, TypeError) as error:
            raise MethodError(f"{self.method.name}: a map can't hold it: {error}") from None
        file.salt = zlib.crc32(described + self.decoy_keys.tobytes())
        for number, array in enumerate(arrays.values()):
            file.put("arrays", number, array.tobytes())

    def write(self, file: MapFile) -> None:
        file.put("header", 0, self._json(file.salt))

    @classmethod
    def read(cls, file: MapFile) -> Header:
        """With a stand-in for the method; see `with_method`.

        Raises ValueError, TypeError or LookupError for a header that makes no sense.
        """
        stored = msgspec.convert(json.loads(file.get("header", [0])[0]), HeaderFields)
        file.salt, counts = stored.salt, stored.counts
        if max(counts.places, counts.passes) > MOST_PLACES:
            raise TooLargeError(f"it has over {MOST_PLACES:,} places or passes")
        # Blocks take memory as if full, and in a real map most of them are.
        if not (counts.places > 0 and 0 < counts.blocks <= counts.places // 16 + 2):
            raise ValueError("impossible counts")
        _check_arrays(stored.arrays)
        arrays = {
            name: np.frombuffer(file.get("arrays", [number])[0], dtype).reshape(shape)
            for number, (name, dtype, shape) in enumerate(stored.arrays)
        }
        keys, details = arrays.pop("decoy keys"), arrays.pop("decoy details")
        _check_decoys(keys, details)
        if counts.places * (keys[0].nbytes + _PLACE_BYTES) > file.size():
            raise TooLargeError("it declares more places than the file can hold")
        learned = {name.removeprefix(_LEARNED): array for name, array in arrays.items()}
        camera = Camera.from_fields(stored.camera)
        camera = camera.knowing(stored.knows_forward, stored.knows_handedness)
        search, detail = (_raster(each, camera) for each in (stored.search, stored.detail))
        method = _stand_in(stored, learned)
        error = stored.self_test_error
        return cls(
            camera,
            method,
            keys,
            details,
            search,
            detail,
            stored.coordinates,
            error,
            counts,
            stored.look_alikes,
        )

    def with_method(self, given: MethodSpec | None) -> Header:
        """With a working method: the built-in one named, or else `given` if it is the map's."""
        stored = self.method
        method = None if given is None else make_method(given)
        name, parameters = stored.name, stored.parameters
        if method is not None and method.name != name:
            raise MethodError(f"the map was made with the method {name!r}, not {method.name!r}")
        if method is None or (
            name in METHODS and method.parameters == make_method(name).parameters
        ):
            method = restore_method(name, parameters, stored.learned)
        elif json.loads(json.dumps(method.parameters)) != parameters:
            raise MethodError(f"the map was made with {name} set to {parameters}; pass the same")
        else:
            method = replace(method, learned=stored.learned)
        self._try_out(method)
        return replace(self, method=method)

    def _try_out(self, method: Method) -> None:
        """The compiled search trusts that a query's key is like the stored ones."""
        camera = self.camera
        image = np.random.default_rng(0).integers(256, size=camera.shape, dtype=np.uint8)
        signature = method.describe(View(image, camera.mask, camera.extent))
        if not self.fits(signature):
            raise MethodError(
                f"the method {method.name!r} gives other keys or details than those in the map; "
                "pass the one that made it, or rebuild it"
            )

    def fits(self, signature: Signature) -> bool:
        pairs = (signature.key, self.decoy_keys), (signature.detail, self.decoy_details)
        return all(a.shape == like.shape[1:] and a.dtype == like.dtype for a, like in pairs)

    def _arrays(self) -> dict[str, NDArray[Any]]:
        arrays = {"decoy keys": self.decoy_keys, "decoy details": self.decoy_details}
        return arrays | {_LEARNED + name: np.asarray(a) for name, a in self.method.learned.items()}

    def _json(self, salt: int) -> bytes:
        mounting = self.camera.mounting
        stored = HeaderFields(
            salt=salt,
            counts=self.counts,
            camera=self.camera.to_fields(),
            knows_forward=mounting.knows_forward,
            knows_handedness=mounting.knows_handedness,
            method=self.method.name,
            parameters=json.loads(json.dumps(self.method.parameters)),
            arrays=[(name, a.dtype.str, [*a.shape]) for name, a in self._arrays().items()],
            search=self.search,
            detail=self.detail,
            coordinates=self.coordinates,
            self_test_error=self.self_test_error,
            look_alikes=self.look_alikes,
        )
        return json.dumps(msgspec.to_builtins(stored)).encode()


def _check_arrays(declared: list[Any]) -> None:
    if len(declared) > MOST_ARRAYS:
        raise TooLargeError(f"it has over {MOST_ARRAYS:,} arrays")
    total = 0
    for name, dtype, shape in declared:
        if not _NUMBERS.fullmatch(dtype) or len(shape) > 32:
            raise ValueError(f"{name} must be an array of numbers")
        total += np.dtype(dtype).itemsize * math.prod(shape)
        if total > MOST_ARRAY_BYTES:
            raise TooLargeError(f"its arrays take over {MOST_ARRAY_BYTES:,} bytes")


def _check_decoys(keys: NDArray[Any], details: NDArray[Any]) -> None:
    if keys.ndim != 2 or keys.dtype not in _KEY_TYPES or not keys.size or len(keys) != len(details):
        raise ValueError("a key must be a vector of float32, float64 or int8")
    if len(keys) > MOST_DECOYS:
        raise TooLargeError(f"it has over {MOST_DECOYS} decoys")
    for part, array, most in ("key", keys, MOST_KEY_BYTES), ("detail", details, LARGEST["details"]):
        if array[0].nbytes > most:
            raise TooLargeError(f"a {part} takes over {most:,} bytes")


def _raster(stored: _StoredRaster | None, camera: Camera) -> Raster | None:
    if stored is None:
        return None
    extent = Extent(*stored[0])
    if (
        not (-2 < extent.bottom < extent.top < 2 and extent.across > 0)
        or extent.wraps != camera.extent.wraps
    ):
        raise ValueError("an impossible raster")
    # The camera's angles are stored in rounded degrees.
    return Raster(
        camera.extent if np.allclose(extent, camera.extent, 0, 1e-9) else extent, stored[1]
    )


def _stand_in(stored: HeaderFields, learned: dict[str, NDArray[Any]]) -> Method:
    """Tells all that the header does of the method, so that a map can be read without it."""

    class StandIn(Method):
        name = stored.method

        @property
        def parameters(self) -> dict[str, Any]:
            return dict(stored.parameters)

        def describe(self, view: View) -> Signature:
            raise MethodError(f"the map was opened without its method {self.name}; use Map.open")

    return StandIn(learned=learned)
