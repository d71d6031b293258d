"""Optics to and from the plain fields of a camera file, checked: people edit these."""

import math
from collections.abc import Collection
from typing import Any

from panoloc.cameras.lenses import IDEAL_MODELS, MODELS, Lens
from panoloc.cameras.optics import AXES, KINDS, Optics
from panoloc.errors import CameraError
from panoloc.pixels import MAX_SIDE
from panoloc.view import Extent

type Fields = dict[str, Any]

OPTICS_KEYS = ("kind", "size", "covers_deg", "lenses", "dark_surround")
LENS_KEYS = ("model", "fov_deg", "parameters", "centre", "outer", "inner", "rotation_deg")
LEAST_ANGLE = math.radians(0.1)


def table(value: object, name: str, keys: Collection[str] | None = None) -> Fields:
    """`value` as named fields, in any letter case. A misspelt one must not pass unnoticed."""
    if not isinstance(value, dict):
        raise CameraError(f"{name} must be a set of `key: value` fields")
    fields = {str(key).lower(): item for key, item in value.items() if item is not None}
    for key in fields:
        if keys is not None and key not in keys:
            raise CameraError(f"{name} has no field {key[:40]!r}; it takes {', '.join(keys)}")
    return fields


def number(value: object, name: str, low: float = -1e12, high: float = 1e12) -> float:
    try:
        result = float(value) if isinstance(value, int | float | str) else math.nan
    except ValueError, OverflowError:
        result = math.nan
    if isinstance(value, bool) or not math.isfinite(result):
        raise CameraError(f"`{name}` must be a number, such as 12.5")
    if not low <= result <= high:
        raise CameraError(f"`{name}` must be from {low:g} to {high:g}, not {result:g}")
    return result


def numbers(value: object, name: str, count: int | range, *limits: float) -> tuple[float, ...]:
    counts = range(count, count + 1) if isinstance(count, int) else count
    if not isinstance(value, list) or len(value) not in counts:
        wanted = counts[0] if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"
        raise CameraError(f"`{name}` must be a list of {wanted} numbers")
    return tuple(number(item, name, *limits) for item in value)


def flag(value: object, name: str) -> bool:
    if value not in (True, False):
        raise CameraError(f"`{name}` must be true or false")
    return bool(value)


def choice(value: object, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value.strip().lower() not in choices:
        raise CameraError(f"`{name}` must be one of {', '.join(choices)}")
    return value.strip().lower()


def extent_from(value: object, name: str, *, all_round: bool) -> Extent:
    top, bottom, across = map(math.radians, numbers(value, name, 3, -90, 360))
    widest = math.tau if all_round else math.radians(179)
    if not (bottom + LEAST_ANGLE <= top <= math.pi / 2 and LEAST_ANGLE <= across <= widest):
        raise CameraError(
            f"`{name}` must be [top, bottom, width], with top above bottom, both within 90 "
            f"degrees of the horizon, and a width up to {math.degrees(widest):.0f}"
        )
    return Extent(top, bottom, across)


def in_degrees(angles: Collection[float]) -> list[float]:
    return [round(math.degrees(angle), 9) + 0.0 for angle in angles]


def optics_from(fields: Fields) -> Optics:
    kind = choice(fields.get("kind"), "kind", KINDS)
    width, height = map(round, numbers(fields.get("size"), "size", 2, 1, MAX_SIDE))
    listed = fields.get("lenses", [])
    if not listed and kind in ("panorama", "equirect", "forward"):
        if "covers_deg" not in fields:
            return Optics.flat(kind, (width, height))
        covers = extent_from(fields["covers_deg"], "covers_deg", all_round=kind != "forward")
        return Optics(kind, (width, height), covers=covers)
    if not isinstance(listed, list) or len(listed) != len(AXES[kind]):
        raise CameraError(f"a {kind} camera must list {len(AXES[kind])} under `lenses`")
    lenses = tuple(_lens_from(table(lens, "a lens", LENS_KEYS)) for lens in listed)
    dark = flag(fields.get("dark_surround", False), "dark_surround")
    return Optics(kind, (width, height), lenses, dark_surround=dark)


def _lens_from(fields: Fields) -> Lens:
    model = choice(fields.get("model"), "model", MODELS)
    if model in IDEAL_MODELS:
        parameters: tuple[float, ...] = (number(fields.get("fov_deg"), "fov_deg", 10, 350),)
    else:
        parameters = numbers(fields.get("parameters"), "parameters", MODELS[model][1])
    column, row = numbers(fields.get("centre"), "centre", 2, -MAX_SIDE, MAX_SIDE)
    outer = number(fields.get("outer"), "outer", 1, 2 * MAX_SIDE)
    inner = number(fields.get("inner", 0), "inner", 0, 0.95 * outer)
    rotation = numbers(fields.get("rotation_deg", [0, 0, 0]), "rotation_deg", 3, -360, 360)
    return Lens(model, parameters, (column, row), outer, inner, tuple(map(math.radians, rotation)))


def optics_to_fields(optics: Optics) -> Fields:
    fields: Fields = {"kind": optics.kind, "size": list(optics.size)}
    if optics.covers is not None:
        return fields | {"covers_deg": in_degrees(optics.covers)}
    lenses = [_lens_to_fields(lens) for lens in optics.lenses]
    return fields | {"lenses": lenses, "dark_surround": optics.dark_surround}


def _lens_to_fields(lens: Lens) -> Fields:
    ideal = lens.model in IDEAL_MODELS
    return {
        "model": lens.model,
        **({"fov_deg": lens.parameters[0]} if ideal else {"parameters": list(lens.parameters)}),
        "centre": list(lens.centre),
        "outer": lens.outer,
        "inner": lens.inner,
        "rotation_deg": in_degrees(lens.rotation),
    }
