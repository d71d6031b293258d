"""`panoloc label`."""

import logging
from typing import Annotated

import typer

from panoloc.cli import options
lazy from panoloc import maps

log = logging.getLogger(__name__)


def label(
    map_file: options.MapFile,
    place: Annotated[str, typer.Argument(help="A place's number, from `locate` or the report.")],
    name: Annotated[str, typer.Argument(help="Its label. An empty one removes the label.")],
) -> None:
    """Name a place, so that it can be a goal. Several places may share a name.

    \b
    Example:
      panoloc label office.map 42 kitchen
      panoloc label office.map 42 ""
    """
    try:
        number = int(place)
    except ValueError:
        raise typer.BadParameter(
            f"{place!r} is not a place's number; give the number first, then the label."
        ) from None

    before = maps.label(map_file, number, name)
    name = name.strip()
    now = f"is labelled {name!r}" if name else "has no label"
    was = f"; it was {before.label!r}" if before.label not in ("", name) else ""
    log.info("%s: place %d %s%s.", map_file, number, now, was)
    if name.isdecimal() and name != str(number):
        log.warning("As a goal, %s now means this label rather than place number %s.", name, name)
