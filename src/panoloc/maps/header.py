"""What a map holds once: its camera, its method, and what was learned about both."""

import json
import math
import re
import zlib
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from panoloc.cameras import Camera
from panoloc.errors import MethodError
from panoloc.maps.file import LARGEST, MapFile
from panoloc.methods import METHODS, Method, MethodSpec, Signature, make_method, restore_method
from panoloc.view import View

MOST_PLACES = 20_000_000
MOST_KEY_BYTES = 2**18
MOST_ARRAYS, MOST_ARRAY_BYTES, MOST_DECOYS = 1024, 2**29, 256
_LEARNED = "learned "
_NUMBERS = re.compile(r"[<>|][biufc]\d{1,2}")
_KEY_TYPES = (np.float32, np.float64, np.int8)
# What a place takes at the least, besides its key: its number, and its record.
_PLACE_BYTES = 32


class TooLargeError(ValueError):
    """A header declares more than the format allows, or than its file can hold."""


@dataclass(frozen=True)
class Survey:
    """What the first build found out about the site and the robot.

    Attributes:
        has_poses: Whether places have poses, and links lengths in metres.
        stride: How many places lie between two views that look distinct.
        spacing: Metres from a place to its nearest neighbour; 0 without poses.
        nearness: One over the scene's typical distance in metres; 0 if unknown.
        support: The usual `Motion.support` between distinct views in a row.
        yaw_sign: -1 if the yaw of the poses given turned out to run clockwise.
        knows_forward, knows_handedness: Whether the mounting is sure enough to steer by.
        error: The median error, in metres, of places located from their neighbours; 0 if untried.
        origin: The latitude and longitude of x = y = 0, for poses from GPS.
    """

    has_poses: bool = False
    stride: int = 1
    spacing: float = 0.0
    nearness: float = 0.0
    support: float = 0.45
    yaw_sign: int = 1
    knows_forward: bool = True
    knows_handedness: bool = True
    error: float = 0.0
    origin: tuple[float, float] | None = None


@dataclass(frozen=True, eq=False)
class Header:
    """`decoy_keys` and `decoy_details` describe made-up views of somewhere else. They give each
    query a scale for its similarities, and the shape and dtype of every key and detail."""

    camera: Camera
    method: Method
    decoy_keys: NDArray[Any]
    decoy_details: NDArray[Any]
    survey: Survey
    places: int = 0
    passes: int = 0
    blocks: int = 0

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
        described = json.loads(file.get("header", [0])[0])
        file.salt = _typed(described["salt"], int)
        places, passes, blocks = (_typed(count, int) for count in described["counts"])
        if max(places, passes) > MOST_PLACES:
            raise TooLargeError(f"it has over {MOST_PLACES:,} places or passes")
        # Blocks take memory as if full, and in a real map most of them are.
        if not (places > 0 and passes >= 0 and 0 < blocks <= places // 16 + 2):
            raise ValueError("impossible counts")
        _check_arrays(described["arrays"])
        arrays = {
            name: np.frombuffer(file.get("arrays", [number])[0], dtype).reshape(shape)
            for number, (name, dtype, shape) in enumerate(described["arrays"])
        }
        keys, details = arrays.pop("decoy keys"), arrays.pop("decoy details")
        _check_decoys(keys, details)
        if places * (keys[0].nbytes + _PLACE_BYTES) > file.size():
            raise TooLargeError("it declares more places than the file can hold")
        learned = {name.removeprefix(_LEARNED): array for name, array in arrays.items()}
        method = _stand_in(described, learned)
        camera = Camera.from_fields(described["camera"])
        return cls(camera, method, keys, details, _survey(described), places, passes, blocks)

    def with_method(self, given: MethodSpec | None) -> Header:
        """With a working method: the built-in one named, or else `given` if it is the map's."""
        stored, method = self.method, None if given is None else make_method(given)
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
        if not self.fits(signature) or method.stores_views != self.method.stores_views:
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
        described = {
            "salt": salt,
            "camera": self.camera.to_fields(),
            "method": self.method.name,
            "parameters": self.method.parameters,
            "stores_views": self.method.stores_views,
            "arrays": [(name, a.dtype.str, a.shape) for name, a in self._arrays().items()],
            "survey": asdict(self.survey),
            "counts": (self.places, self.passes, self.blocks),
        }
        return json.dumps(described).encode()


def _check_arrays(declared: list[Any]) -> None:
    if len(declared) > MOST_ARRAYS:
        raise TooLargeError(f"it has over {MOST_ARRAYS:,} arrays")
    total = 0
    for name, dtype, shape in declared:
        if not _NUMBERS.fullmatch(dtype) or len(shape) > 32:
            raise ValueError(f"{name} must be an array of numbers")
        _typed(name, str)
        total += np.dtype(dtype).itemsize * math.prod(abs(_typed(side, int)) for side in shape)
        if min(shape, default=0) < 0 or total > MOST_ARRAY_BYTES:
            raise TooLargeError(f"its arrays take over {MOST_ARRAY_BYTES:,} bytes")


def _check_decoys(keys: NDArray[Any], details: NDArray[Any]) -> None:
    if keys.ndim != 2 or keys.dtype not in _KEY_TYPES or not keys.size or len(keys) != len(details):
        raise ValueError("a key must be a vector of float32, float64 or int8")
    if len(keys) > MOST_DECOYS:
        raise TooLargeError(f"it has over {MOST_DECOYS} decoys")
    for part, array, most in ("key", keys, MOST_KEY_BYTES), ("detail", details, LARGEST["details"]):
        if array[0].nbytes > most:
            raise TooLargeError(f"a {part} takes over {most:,} bytes")


def _survey(described: dict[str, Any]) -> Survey:
    stored = described["survey"]
    defaults = asdict(Survey()).items()
    values = {name: type(usual)(stored[name]) for name, usual in defaults if name != "origin"}
    origin = stored["origin"] and (float(stored["origin"][0]), float(stored["origin"][1]))
    survey = Survey(**values, origin=origin or None)
    sizes = survey.spacing, survey.nearness, survey.error, *map(abs, survey.origin or ())
    in_range = 1 <= survey.stride <= 1000 and 0.01 <= survey.support <= 10
    if not (in_range and all(0 <= size < 1e30 for size in sizes)):
        raise ValueError("an impossible survey")
    return survey


def _stand_in(described: dict[str, Any], learned: dict[str, NDArray[Any]]) -> Method:
    """Tells all that the header does of the method, so that a map can be read without it."""
    stored = _typed(described["parameters"], dict)

    class StandIn(Method):
        name = _typed(described["method"], str)
        stores_views = _typed(described["stores_views"], bool)

        @property
        def parameters(self) -> dict[str, Any]:
            return dict(stored)

        def describe(self, view: View) -> Signature:
            raise MethodError(f"the map was opened without its method {self.name}; use Map.open")

    return StandIn(learned=learned)


def _typed(value: Any, kind: type) -> Any:
    if type(value) is not kind:
        raise TypeError(f"not {kind.__name__}")
    return value
