"""`panoloc locate`."""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from panoloc.cli import options
from panoloc.cli.inputs import input_files
from panoloc.cli.output import PoseFormat, degrees, print_rows, rounded
from panoloc.cli.pages import prepare_page
from panoloc.errors import MapError
from panoloc.phrases import counted
from panoloc.report.cells import Cell
lazy from panoloc.frame import Frame
lazy from panoloc.localization import Fix, Locator, Tracker
lazy from panoloc.maps import Map
lazy from panoloc.maps.summary import Summary
lazy from panoloc.report.map_page import write_map_report
lazy from panoloc.report.queries import Queries
lazy from panoloc.sources import Source, read, tum_line

log = logging.getLogger(__name__)

COLUMNS = (
    *("frame", "time", "place", "place_frame", "label", "x", "y", "yaw_deg"),
    *("uncertainty_m", "relative_yaw_deg", "confidence"),
    *("z", "pitch_deg", "roll_deg", "reason"),
)

# What to do about each reason for no fix.
_REMEDIES = {
    "blank": "check the lens cap, the light and the exposure",
    "unmapped": "map these places with `build --append`, or check the camera with `unwrap`",
    "ambiguous": "map these places more densely, or in this light, with `build --append`",
}


def locate(
    map_file: options.MapFile,
    source: options.Source,
    track: Annotated[bool, typer.Option("--track", help="The frames are one drive.")] = False,
    min_confidence: options.MinConfidence = None,
    form: Annotated[PoseFormat, typer.Option("--format")] = "csv",
    camera: options.OtherCamera = None,
    method: options.OwnMethod = None,
    odometry: options.Odometry = None,
    topic: options.Topic = None,
    fps: options.Fps = None,
    report: Annotated[
        Path | None, typer.Option(help="Draw the frames on the map, in this HTML file.")
    ] = None,
    plan: options.Plan = None,
    plan_scale: options.PlanScale = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Say where each frame was taken. The answer is empty for a view that isn't recognised.

    \b
    Example:
      panoloc locate office.map photo.jpg
      panoloc locate office.map run.mp4 --track --format tum > run.txt
      panoloc locate office.map run.mp4 --track --report run.html
    """
    if odometry and not track:
        raise typer.BadParameter("--odometry needs --track")
    least = options.confidence(min_confidence)
    with Map.open(map_file, method) as site:
        if form == "tum" and not site.has_poses:
            raise MapError(f"{map_file}: the map has no poses to write as TUM; build with --poses")
        inputs = input_files([source], topic, [map_file, odometry], [camera])
        floor_plan = prepare_page(report, plan, plan_scale, inputs, overwrite)
        frames = read(source, topic=topic, fps=fps, odometry=odometry, grey=True)
        finder = (Tracker if track else Locator)(site, min_confidence=least, camera=camera)
        if not report:
            _print(site, _counted(finder.run(frames), finder), form)
            return
        queries = Queries(is_drive=track)
        try:
            _print(site, _counted(_recorded(finder, frames, queries), finder), form)
        finally:  # A live camera ends only by Ctrl-C, and a reader may close the pipe early.
            if queries.count:
                summary = Summary.of(site)
                write_map_report(summary, report, overwrite, plan=floor_plan, queries=queries)


def _print(site: Map, fixes: Iterator[tuple[Frame, Fix]], form: PoseFormat) -> None:
    if form != "tum":
        print_rows(COLUMNS, (_row(site, *answer) for answer in fixes), form)
        return
    for count, (frame, fix) in enumerate(fixes):
        if fix.pose3d:
            print(tum_line(count if frame.time is None else frame.time, fix.pose3d), flush=True)


def _recorded(
    finder: Locator | Tracker, frames: Source, queries: Queries
) -> Iterator[tuple[Frame, Fix]]:
    """As `finder.run`, keeping what each frame matched."""
    if isinstance(finder, Locator):
        frames = finder.read.singly(frames)
    for frame, query in finder.read.ahead(frames, lambda query: query):
        fix, seen = (
            finder.track(query, frame) if isinstance(finder, Tracker) else finder.observe(query)
        )
        queries.add(frame, fix, seen)
        yield frame, fix


def _counted(
    answers: Iterator[tuple[Frame, Fix]], finder: Locator | Tracker
) -> Iterator[tuple[Frame, Fix]]:
    total, reasons = 0, Counter[str]()
    try:
        for frame, fix in answers:
            total += 1
            if fix.reason:
                reasons[fix.reason] += 1
            yield frame, fix
    except KeyboardInterrupt:  # A live camera ends only so.
        _say_why(reasons, total, finder)
        raise
    _say_why(reasons, total, finder)


def _say_why(reasons: Counter[str], total: int, finder: Locator | Tracker) -> None:
    if not reasons:
        return
    [(commonest, _)] = reasons.most_common(1)
    remedy = _REMEDIES[commonest]
    if commonest == "ambiguous" and total > 1 and isinstance(finder, Locator):
        remedy = f"pass --track if the frames are one drive, or {remedy}"
    log.info(
        "No answer for %d of %s, at --min-confidence %g: %s. For those %s, %s.",
        reasons.total(),
        counted(total, "frame"),
        finder.min_confidence,
        ", ".join(f"{count} {reason}" for reason, count in reasons.most_common()),
        commonest,
        remedy,
    )


def _row(site: Map, frame: Frame, fix: Fix) -> tuple[Cell, ...]:
    place = None if fix.place is None else site.place(fix.place)
    x, y, z, yaw, pitch, roll = fix.pose3d or (None,) * 6
    return (
        *(frame.name, frame.time, fix.place, place and place.frame, place and place.label),
        *(rounded(x), rounded(y), degrees(yaw), rounded(fix.uncertainty)),
        *(degrees(fix.relative_yaw), rounded(fix.confidence)),
        *(rounded(z), degrees(pitch), degrees(roll), fix.reason and fix.reason.value),
    )
