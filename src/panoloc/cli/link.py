"""`panoloc link`."""

import logging
from typing import Annotated

import typer

from panoloc.cli import options
lazy from panoloc.mapping import user_links
lazy from panoloc.maps import StoredMap

log = logging.getLogger(__name__)

_LISTED = 8  # A longer way round is clearly another one, and needs no listing.


def link(
    map_file: options.MapFile,
    start: Annotated[int, typer.Argument(help="A place's number, from `locate` or the report.")],
    end: Annotated[int, typer.Argument(help="Another place's number.")],
    cut: Annotated[bool, typer.Option("--cut", help="A robot can't drive there.")] = False,
) -> None:
    """Say that a robot can drive straight between two places, or that it can't.

    This overrules whatever `build` and `merge` find, now or later. With a forward camera, the
    link leads one way.

    \b
    Example:
      panoloc link office.map 41 97
      panoloc link office.map 12 13 --cut
    """
    user_links.link(map_file, start, end, cut=cut)
    if not cut:
        log.info("%s: a link leads from place %d to place %d.", map_file, start, end)
        return
    # Another link may go through the same shut door.
    with StoredMap.open(map_file) as site:
        way = site.graph.fewest_links(start, end)
    if not way:
        left = "no way joins them now"
    elif len(way) <= _LISTED:
        left = f"the places {', '.join(map(str, way))} still join them"
    else:
        left = f"the way round has {len(way) - 1:,} links"
    log.info("%s: the link between places %d and %d is cut; %s.", map_file, start, end, left)
