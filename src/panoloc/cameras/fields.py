"""The fields of our own camera file, which maps store too, to and from a `Projection`."""

import math
from collections.abc import Collection
from typing import Annotated, Any

from msgspec import Meta, Struct

from panoloc.cameras.barrel import most_barrel
from panoloc.cameras.lenses import IDEAL_MODELS, MODELS, Lens
from panoloc.cameras.projection import AXES, KINDS, Projection
from panoloc.cameras.schema import Degrees, Fields, Number, Side, checked, choice, sized
from panoloc.errors import CameraError
from panoloc.pixels import MAX_SIDE
from panoloc.view import Extent

LEAST_ANGLE = math.radians(0.1)
WIDEST_HUB = 0.95  # Of the rim's radius. A thinner ring shows nothing.

_Pixels = Annotated[float, Meta(ge=-MAX_SIDE, le=MAX_SIDE)]


class LensFields(Struct, forbid_unknown_fields=True, kw_only=True):
    model: str
    fov_deg: Annotated[float, Meta(ge=10, le=350)] | None = None
    parameters: tuple[Number, ...] = ()
    centre: tuple[_Pixels, _Pixels]
    outer: Annotated[float, Meta(ge=1, le=2 * MAX_SIDE)]
    inner: Annotated[float, Meta(ge=0, le=2 * MAX_SIDE)] = 0.0
    rotation_deg: tuple[Degrees, Degrees, Degrees] = (0.0, 0.0, 0.0)


class CameraFields(Struct, forbid_unknown_fields=True):
    """docs/cameras.md gives their meanings. Released maps hold these, so none may change."""

    kind: str
    size: tuple[Side, Side]
    covers_deg: tuple[Degrees, Degrees, Degrees] | None = None
    middle_deg: Degrees = 0.0
    lenses: tuple[Any, ...] = ()  # Each is checked as `LensFields`, in any letter case.
    dark_surround: bool = False
    view_deg: tuple[Degrees, Degrees, Degrees] | None = None
    forward_deg: Degrees | None = None
    mirrored: bool | None = None
    mask: str | None = None
    view_mask: str | None = None
    view_mask_deg: tuple[Degrees, Degrees, Degrees] | None = None
    barrel: Annotated[float, Meta(ge=0, le=1)] = 0.0


def extent_from(degrees: Collection[float], name: str, *, all_round: bool) -> Extent:
    top, bottom, across = map(math.radians, degrees)
    widest = math.tau if all_round else math.radians(179)
    upright = -math.pi / 2 <= bottom and bottom + LEAST_ANGLE <= top <= math.pi / 2
    if not (upright and LEAST_ANGLE <= across <= widest):
        raise CameraError(
            f"`{name}` must be [top, bottom, width], with top above bottom, both within 90 "
            f"degrees of the horizon, and a width up to {math.degrees(widest):.0f}"
        )
    return Extent(top, bottom, across)


def in_degrees(angles: Collection[float]) -> list[float]:
    return [round(math.degrees(angle), 9) + 0.0 for angle in angles]


def optics_from(fields: CameraFields) -> Projection:
    kind = choice(fields.kind, "kind", KINDS)
    size = round(fields.size[0]), round(fields.size[1])
    if fields.middle_deg and AXES[kind]:
        raise CameraError("`middle_deg` is for a panorama or an equirect; use `forward_deg`")
    if fields.barrel and (kind != "forward" or fields.lenses):
        raise CameraError("`barrel` is for a forward camera with no `lenses`")
    if fields.barrel > (most := most_barrel(size)):
        raise CameraError(f"`barrel` must be from 0 to {most:.3f}, not {fields.barrel:g}")
    if not fields.lenses and kind in ("panorama", "equirect", "forward"):
        covers = Projection.flat(kind, size).covers
        if fields.covers_deg:
            covers = extent_from(fields.covers_deg, "covers_deg", all_round=kind != "forward")
        return Projection(
            kind, size, covers=covers, middle=math.radians(fields.middle_deg), barrel=fields.barrel
        )
    if len(fields.lenses) != len(AXES[kind]):
        raise CameraError(f"a {kind} camera must list {len(AXES[kind])} under `lenses`")
    lenses = tuple(_lens_from(checked(lens, LensFields, "a lens")) for lens in fields.lenses)
    return Projection(kind, size, lenses, dark_surround=fields.dark_surround)


def _lens_from(fields: LensFields) -> Lens:
    model = choice(fields.model, "model", MODELS)
    if model not in IDEAL_MODELS:
        parameters = sized(fields.parameters, "parameters", MODELS[model][1])
    elif fields.fov_deg is None:
        raise CameraError("a lens lacks `fov_deg`")
    else:
        parameters = (fields.fov_deg,)
    check_hub(fields.inner, fields.outer)
    rotation = tuple(map(math.radians, fields.rotation_deg))
    return Lens(model, parameters, fields.centre, fields.outer, fields.inner, rotation)


def check_hub(inner: float, outer: float) -> None:
    if inner > WIDEST_HUB * outer:
        raise CameraError(f"`inner` must be from 0 to {WIDEST_HUB * outer:g}, not {inner:g}")


def optics_to_fields(optics: Projection) -> Fields:
    fields: Fields = {"kind": optics.kind, "size": list(optics.size)}
    if optics.covers is not None:
        middle = {"middle_deg": in_degrees([optics.middle])[0]} if optics.middle else {}
        barrel = {"barrel": optics.barrel} if optics.barrel else {}
        return fields | {"covers_deg": in_degrees(optics.covers)} | middle | barrel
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
