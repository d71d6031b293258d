"""What the stream carries: each record is a line of JSON, and then so many `bytes`."""

from typing import Annotated, Any, BinaryIO, NamedTuple

import msgspec

from panoloc.errors import PanolocError
from panoloc.phrases import printable

#: It goes up when a record's meaning changes. New fields and new types of record don't count.
VERSION = 1
_LONGEST_LINE = 2**16  # Bytes. It bounds what is read in search of a line's end.
_MOST_BYTES = 2**28  # An 8K image in 16-bit colour.

type Triple = tuple[float, float, float]


class Record(msgspec.Struct, tag_field="type", kw_only=True):
    pass


class Input(Record, kw_only=True, forbid_unknown_fields=True):
    """A misspelt field is refused, since a robot that ignored it might drive off."""

    bytes: int = 0


class Image(Input, tag="image"):
    """An image file, or bare pixels if it has an `encoding`. `age` is in seconds."""

    time: float | None = None
    age: float = 0.0
    encoding: str | None = None
    width: int = 0
    height: int = 0
    step: int | None = None
    odometry: Triple | None = None
    gravity: Triple | None = None


class FromRos(Input, tag="ros"):
    """A serialised message. It arrived at `now` by ROS's clock, and at `sent` by the monotonic."""

    topic: str
    now: float
    sent: float
    name: str = ""


class Order(Input, kw_only=True):
    id: int | str | None = None


class GoTo(Order, tag="go_to"):
    goal: str | int | Triple


class Follow(Order, tag="follow"):
    name: str | int
    reverse: bool = False
    resume: bool = False


class Cancel(Order, tag="cancel"):
    pass


class StartTeaching(Order, tag="start_teaching"):
    pass


class StopTeaching(Order, tag="stop_teaching"):
    pass


class Label(Order, tag="label"):
    name: str


class Ready(Record, tag="ready"):
    version: int
    timeout: float
    base_frame: str


class Drive(Record, tag="drive"):
    """Metres a second, and radians a second to the left."""

    speed: float = 0.0
    turn_rate: float = 0.0
    time: float | None = None


class State(Record, tag="state"):
    """The robot's own `pose` is x, y and yaw, and `covariance` is of those, row by row."""

    status: str
    reason: str | None = None
    time: float | None = None
    goal: str | None = None
    place: int | None = None
    confidence: float = 0.0
    pose: Triple | None = None
    covariance: list[float] | None = None
    bearing: float | None = None
    remaining_m: float | None = None


class Reply(Record, tag="reply"):
    """The answer to an order; or, with no `id`, news."""

    ok: bool
    message: str
    id: int | str | None = None


class ToRos(Record, tag="ros"):
    topic: str
    bytes: int


class Refused(NamedTuple):
    """A record that makes no sense, though the stream can go on after it."""

    message: str
    id: int | str | None


type Request = GoTo | Follow | Cancel | StartTeaching | StopTeaching | Label


class _Envelope(msgspec.Struct):
    bytes: Annotated[int, msgspec.Meta(ge=0, le=_MOST_BYTES)] = 0
    id: Any = None


_ENVELOPE = msgspec.json.Decoder(_Envelope)
_INPUT: msgspec.json.Decoder[Image | FromRos | Request] = msgspec.json.Decoder(
    Image | FromRos | Request.__value__
)


def read_record(stream: BinaryIO) -> tuple[Image | FromRos | Request | Refused, bytes] | None:
    """None at the end. Raises if there is no telling where the next record begins."""
    while (line := stream.readline(_LONGEST_LINE)).isspace():
        pass
    if not line:
        return None
    try:
        envelope = _ENVELOPE.decode(line)
    except (ValueError, RecursionError) as error:
        raise PanolocError(
            f"the stream has {line[:40]!r} where a line of JSON should begin ({error}); "
            "check the `bytes` of the record before"
        ) from None
    data = stream.read(envelope.bytes)
    if len(data) < envelope.bytes:
        return None
    try:
        return _INPUT.decode(line), data
    except ValueError as error:
        number = envelope.id if isinstance(envelope.id, int | str) else None
        return Refused(f"a record makes no sense: {error}", number), data


def packed(record: Record, data: bytes = b"") -> bytes:
    if isinstance(record, Reply):  # It may name a file, whose name may be any bytes.
        record.message = printable(record.message)
    return msgspec.json.encode(record) + b"\n" + data
