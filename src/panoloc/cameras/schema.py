"""Check what a camera file holds against a msgspec type, in words for the person who typed it."""

import re
from collections.abc import Collection, Mapping
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from panoloc.errors import CameraError
from panoloc.pixels import MAX_SIDE

type Fields = dict[str, Any]

# Every number has bounds, since they are what keeps NaN and infinity out.
Number = Annotated[float, Meta(ge=-1e12, le=1e12)]
Degrees = Annotated[float, Meta(ge=-360, le=360)]
Side = Annotated[float, Meta(ge=1, le=MAX_SIDE)]

# msgspec names types as JSON and Python do.
_WORDS = {
    "Expected": "must be",
    ", got": ", not",
    " | null": "",
    "`float`": "a number",
    "`int`": "a number",
    "`bool`": "true or false",
    "`str`": "text",
    "`array`": "a list",
    "`object`": "a set of `key: value` fields",
    "`null`": "empty",
    ">=": "of at least",
    "<=": "of at most",
    "length of at": "length at",
    "Object missing required field": "lacks",
    "Number out of range": "is out of range",
}


def table(value: object, name: str) -> Fields:
    """`value` as named fields, in any letter case. An empty one counts as absent."""
    if not isinstance(value, Mapping):
        raise CameraError(f"{name} must be a set of `key: value` fields")
    return {str(key).lower(): item for key, item in value.items() if item is not None}


def checked[Shape: Struct](value: object, shape: type[Shape], name: str) -> Shape:
    """`value` as a `shape`. The error names the field, or else `name`, and the cause."""
    try:
        return msgspec.convert(table(value, name), shape, strict=False)
    except msgspec.ValidationError as error:
        cause, _, field = str(error).partition(" - at `$.")
    if unknown := re.match(r"Object contains unknown field `(.*)`", str(cause), re.DOTALL):
        known = ", ".join(shape.__struct_fields__)
        raise CameraError(f"{name} has no field {unknown[1][:40]!r}; it takes {known}")
    for theirs, ours in _WORDS.items():
        cause = cause.replace(theirs, ours)
    raise CameraError(f"`{field} {cause}" if field else f"{name} {cause}")


def choice(value: str, name: str, choices: Collection[str]) -> str:
    """One of `choices`, in any letter case. A `Literal` would not list them in its error."""
    if (chosen := value.strip().lower()) not in choices:
        raise CameraError(f"`{name}` must be one of {', '.join(choices)}, not {value[:40]!r}")
    return chosen


def sized(values: tuple[float, ...], name: str, counts: range) -> tuple[float, ...]:
    """For a list whose length depends on another field."""
    if len(values) not in counts:
        wanted = counts[0] if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"
        raise CameraError(f"`{name}` must be a list of {wanted} numbers, not {len(values)}")
    return values
