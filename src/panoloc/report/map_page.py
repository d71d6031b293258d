"""A map as one page, on which a user can look at places, a floor plan and located frames."""

import json
import math
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from panoloc.maps.summary import Fact, Summary
from panoloc.phrases import counted
from panoloc.report.files import check_output, check_unread, write_page
from panoloc.report.floor_plan import FloorPlan
from panoloc.report.map_drawing import Drawing
from panoloc.report.page import Html, data_address, note, page, resource, table, tag
lazy from panoloc.report.queries import Located, Queries

#: How many are listed.
MOST_LABELS, MOST_PASSES = 300, 300


def check_target(
    path: str | os.PathLike[str], inputs: Iterable[str | os.PathLike[str]], overwrite: bool
) -> None:
    check_unread([Path(path)], inputs)
    check_output(path, overwrite=overwrite)


def write_map_report(
    summary: Summary,
    path: str | os.PathLike[str],
    overwrite: bool = False,
    *,
    plan: FloorPlan | None = None,
    queries: Queries | None = None,
) -> None:
    """Write one page that needs no other file. In a large map, what is drawn is thinned."""
    site = summary.site
    drawing = Drawing(summary, plan)
    frames = list(queries or ())
    check_target(path, [site.path], overwrite)
    labels = sorted(summary.labels.items(), key=lambda label: -len(label[1]))[:MOST_LABELS]
    goals = {label: drawing.middle(numbers) for label, numbers in sorted(labels)}
    matched = [frame.place for frame in frames if frame.place is not None]
    shown = drawing.thinned([0, *goals.values(), *matched])
    posed = bool(np.isfinite(summary.poses[:, 0]).any())
    data = {
        "places": [_described(summary, drawing, number) for number in shown],
        "goals": list(goals.values()),
        "metre": drawing.scale if posed or plan else None,
        "corner": drawing.corner,
        "frames": [_placed(drawing, frame) for frame in frames],
        "tracked": bool(queries and queries.is_drive),
    }
    card = _card(int(drawing.floors.max()) + 1, _pairing(posed) if plan else Html())
    buttons = (tag("button", label, data_place=number) for label, number in goals.items())
    scripts = {"map_page.js": True, "map_plan.js": plan, "map_queries.js": frames}
    text = page(
        f"Frames located in {site.path.name}" if frames else site.path.name,
        _frame_viewer(queries, len(frames), site.camera.extent.wraps) if queries and frames else "",
        *map(note, _notes(summary, len(shown))),
        tag(
            "div", tag("div", drawing.svg(shown), tag("div", id="scale"), id="plan"), card, id="map"
        ),
        tag("p", *buttons, id="labels"),
        *_tables(list(summary.facts())),
        # No "<" is left, so no label can end the element.
        tag("script", Html(json.dumps(data).replace("<", "\\u003c")), id="data", type="text/json"),
        style=resource("map_page.css"),
        script="\n".join(resource(name) for name, is_needed in scripts.items() if is_needed),
    )
    write_page(path, text)


def _card(floors: int, pairing: Html) -> Html:
    number = tag("input", id="number", type="number", min=0)
    choice = tag("select", *(tag("option", n + 1, value=n) for n in range(floors)), id="floor")
    return tag(
        "div",
        tag("img", id="view", alt="The view from this place"),
        tag("h3", id="name"),
        tag("p", id="about", class_="note"),
        tag("label", "Show place ", number),
        tag("label", " on floor ", choice, **({"hidden": ""} if floors == 1 else {})),
        note("Point at a place, and click to hold it. Scroll to zoom, and drag to move."),
        note(
            "Grey dots are places. Blue dots are walls and furniture at about the camera's height; "
            "a plain wall gets few. Grey lines are where the camera went. Any pale orange ones "
            "join places that lie close, and any green ones are links that you added."
        ),
        pairing,
        id="card",
    )


def _pairing(posed: bool) -> Html:
    switch = tag("input", id="pairing", type="checkbox", **({} if posed else {"checked": ""}))
    return tag(
        "div",
        tag("h3", "Fit the map to the plan"),
        tag("label", switch, " Click a place, then its spot on the plan"),
        tag("p", id="next"),
        tag("textarea", id="rows", rows=5, readonly="", aria_label="The pairs, as CSV"),
        tag("button", "Undo", id="undo"),
        " ",
        tag("a", "Save as poses.csv", id="save", download="poses.csv"),
        note("With two or more pairs, far apart, run: panoloc align MAP --poses poses.csv"),
    )


def _frame_viewer(queries: Queries, shown: int, all_round: bool) -> Html:
    said = f"A fix for {queries.count - queries.unanswered:,} of {counted(queries.count, 'frame')}"
    said += f"; {shown:,} are shown, spread evenly." if shown < queries.count else "."
    stretched = {"preserveAspectRatio": "none"}
    pair = tag(
        "div",
        tag("img", id="seen", alt="The frame's view"),
        tag("img", id="recalled", alt="The place's view"),
        tag("svg", id="matches", viewBox="0 0 1000 1000", **stretched),
        id="pair",
        class_="" if all_round else "narrow",
    )
    return tag(
        "div",
        note(
            f"{said} Choose one with the slider; the bar under it is red where there is no fix. "
            "On the plan, each fix is a dark orange dot, in a circle of its uncertainty."
        ),
        tag("input", id="frame", type="range", min=0, max=shown - 1, aria_label="The frame"),
        tag("svg", id="gaps", viewBox=f"0 0 {shown} 1", **stretched),
        tag("h3", id="frame-name"),
        tag(
            "p",
            tag("span", id="frame-about"),
            " ",
            tag("button", "Next with no fix", id="next-gap"),
        ),
        pair,
        tag("p", id="pair-about", class_="note"),
        id="queries",
    )


def _notes(summary: Summary, shown: int) -> list[str]:
    site = summary.site
    posed = np.isfinite(summary.poses[:, 0])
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


def _described(summary: Summary, drawing: Drawing, number: int) -> dict[str, object]:
    site, place = summary.site, summary.site.place(number)
    about = place.frame
    if place.pose:
        x, y, yaw = place.pose
        about += f" · x {x:z.2f} m, y {y:z.2f} m, yaw {math.degrees(yaw):z.0f}°"
    return {
        "number": number,
        "at": drawing.spots[number].tolist(),
        "floor": int(drawing.floors[number]),
        "frame": place.frame,
        "label": place.label,
        "about": about,
        "view": data_address(site.view_jpeg(number), "jpeg") if site.keeps_views else "",
    }


def _placed(drawing: Drawing, frame: Located) -> dict[str, object]:
    shown = ("number", "name", "about", "place", "view", "wraps", "matches")
    fields = {name: getattr(frame, name) for name in shown}
    if not frame.reason:
        fields["at"] = drawing.beside(np.array([frame.place]), np.array([frame.offset]))[0].tolist()
        fields["radius"] = round((frame.uncertainty or 0) * drawing.scale)
    return fields
