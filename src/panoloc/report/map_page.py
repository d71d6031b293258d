"""A map as one page, on which a user can look at places and pick goals."""

import json
import math
import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from panoloc.maps import Kind
from panoloc.maps.summary import Fact, Summary
from panoloc.report.files import check_output, check_unread, write_page
from panoloc.report.map_layout import Doubles, lay_out
from panoloc.report.page import Html, data_address, note, page, resource, table, tag

#: How much is drawn or listed. A place with its view takes about 4 kB of the page.
MOST_PLACES, MOST_LINKS, MOST_LABELS, MOST_PASSES = 2000, 40_000, 300, 300
# The drawing's longer side, in its own units.
_SIDE = 100_000


def check_target(path: str | os.PathLike[str], map_path: Path, overwrite: bool) -> None:
    check_unread([Path(path)], [map_path])
    check_output(path, overwrite=overwrite)


def write_map_report(
    summary: Summary, path: str | os.PathLike[str], overwrite: bool = False
) -> None:
    """Write one page that needs no other file. In a large map, what is drawn is thinned."""
    site, facts = summary.site, list(summary.facts())
    check_target(path, site.path, overwrite)
    spots, scale = _scaled(lay_out(summary))
    labels = sorted(summary.labels.items(), key=lambda label: -len(label[1]))[:MOST_LABELS]
    goals = {label: _middle(spots, numbers) for label, numbers in sorted(labels)}
    shown = _thinned(spots, [0, *goals.values()])
    places = [_described(summary, number, spots[number].tolist()) for number in shown]
    posed = np.isfinite(summary.poses[:, 0]).any()
    data = {"places": places, "goals": list(goals.values()), "metre": scale if posed else None}
    width, height = spots.max(axis=0).tolist()
    driven = summary.links["kind"] == Kind.DRIVEN
    drawing = tag(
        "svg",
        tag("path", id="other", d=_lines(summary, spots, ~driven)),
        tag("path", id="driven", d=_lines(summary, spots, driven)),
        id="graph",
        role="img",
        aria_label="The places and their links",
        data_width=width,
        data_height=height,
    )
    buttons = (tag("button", label, data_place=number) for label, number in goals.items())
    text = page(
        site.path.name,
        *map(note, _notes(summary, len(shown))),
        tag("div", tag("div", drawing, tag("div", id="scale"), id="plan"), _card(), id="map"),
        tag("p", *buttons, id="labels"),
        *_tables(facts),
        # No "<" is left, so no label can end the element.
        tag("script", Html(json.dumps(data).replace("<", "\\u003c")), id="data", type="text/json"),
        style=resource("map_page.css"),
        script=resource("map_page.js"),
    )
    write_page(path, text)


def _card() -> Html:
    number = tag("input", id="number", type="number", min=0)
    return tag(
        "div",
        tag("img", id="view", alt="The view from this place"),
        tag("h3", id="name"),
        tag("p", id="about", class_="note"),
        tag("label", "Show place ", number),
        note("Point at a place, and click to hold it. Scroll to zoom, and drag to move."),
        note("Grey links were driven; orange ones join places that lie close."),
        id="card",
    )


def _notes(summary: Summary, shown: int) -> list[str]:
    site, posed = summary.site, np.isfinite(summary.poses[:, 0])
    notes = []
    if posed.all():
        notes.append("Drawn from the poses, with x to the right and y up.")
    elif posed.any():
        notes.append(f"Drawn from the poses; the {(~posed).sum():,} places with none lie apart.")
    elif not summary.table.sources.any():
        notes.append("With neither poses nor directions, this shows only what leads to what.")
    else:
        notes.append("Drawn from the images. It has a shape, but no scale.")
        if not site.camera.mounting.knows_handedness:
            notes.append("The camera's handedness is in doubt, so this may be a mirror image.")
    if summary.parts.any():
        notes.append(f"It has {summary.parts.max() + 1:,} parts, with no route between them.")
    if shown < len(site):
        notes.append(f"{shown:,} of its {len(site):,} places are shown, spread evenly.")
    if len(summary.labels) > MOST_LABELS:
        notes.append(f"Only {MOST_LABELS} labels are listed; `panoloc info` gives them all.")
    if not site.keeps_views:
        notes.append(f"The method {site.method.name} keeps no views to show.")
    return notes


def _tables(facts: list[Fact]) -> list[Html]:
    passes = [(f.value, f.places, f.first_place) for f in facts if f.item == "pass"]
    rows = [(f.item.replace("_", " "), f.value) for f in facts if f.places is None]
    return [
        tag("h2", "Passes"),
        table(("name", "places", "first place"), passes[:MOST_PASSES]),
        *([note(f"And {len(passes) - MOST_PASSES:,} more.")] if len(passes) > MOST_PASSES else []),
        tag("h2", "The map"),
        table((), [row for row in rows if row[1] not in (None, "")], words=True),
    ]


def _described(summary: Summary, number: int, spot: list[int]) -> dict[str, object]:
    site, place, view = summary.site, summary.site.place(number), ""
    about = place.frame
    if place.pose:
        x, y, yaw = place.pose
        about += f" · x {x:z.2f} m, y {y:z.2f} m, yaw {math.degrees(yaw):z.0f}°"
    if site.keeps_views:
        view = data_address(site.view_jpeg(number), "jpeg")
    return {"number": number, "at": spot, "label": place.label, "about": about, "view": view}


def _scaled(spots: Doubles) -> tuple[NDArray[np.int64], float]:
    """In the drawing's units, with y down; and how many of those make one of the map's."""
    spots = spots.clip(-1e100, 1e100) * (1, -1)
    spots -= spots.min(axis=0)
    scale = _SIDE / max(float(spots.max()), 1e-3)
    return np.rint(spots * scale).astype(np.int64), scale


def _middle(spots: NDArray[np.int64], numbers: list[int]) -> int:
    own = spots[numbers]
    return numbers[int(np.hypot(*(own - np.median(own, axis=0)).T).argmin())]


def _cells(spots: NDArray[np.int64], size: int) -> NDArray[np.int64]:
    return np.asarray(spots[:, 0] // size * (_SIDE + 1) + spots[:, 1] // size)


def _thinned(spots: NDArray[np.int64], wanted: list[int]) -> list[int]:
    """The wanted places, and one from each square of a grid that is just coarse enough."""
    kept, size = np.arange(len(spots)), 16
    while len(kept) > MOST_PLACES:
        kept = kept[np.unique(_cells(spots[kept], size), return_index=True)[1]]
        size *= 2
    return sorted({*kept.tolist(), *wanted})


def _lines(summary: Summary, spots: NDArray[np.int64], which: NDArray[np.bool_]) -> str:
    """An SVG path. If there are too many links, one place stands for all in a square of a grid."""
    ends, size = np.array([summary.links["start"], summary.links["end"]], np.intp)[:, which], 16
    while ends.shape[1] > MOST_LINKS:
        _, firsts, cell = np.unique(_cells(spots, size), return_index=True, return_inverse=True)
        low, high = np.sort(firsts[cell[ends]], axis=0)
        ends = np.array(np.divmod(np.unique((low * len(spots) + high)[low != high]), len(spots)))
        size *= 2
    return "".join("M{} {}L{} {}".format(*line) for line in np.hstack([*spots[ends]]).tolist())
