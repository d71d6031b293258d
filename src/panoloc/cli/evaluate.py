"""`panoloc evaluate`."""

import logging
import math
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from panoloc.cli import options
from panoloc.cli.inputs import input_files
from panoloc.cli.output import print_rows, show_progress
from panoloc.cli.trials import print_trials
lazy from panoloc import evaluation
lazy from panoloc.evaluation import Results, Spoil
lazy from panoloc.report import tables
lazy from panoloc.report.evaluation import CONTENTS, write_files, write_report
lazy from panoloc.report.files import check_output, check_unread, files_at_stake
lazy from panoloc.sources.files import is_image_name


class Truth(StrEnum):
    AUTO = "auto"
    POSES = "poses"
    ORDER = "order"
    STRETCHED = "stretched"


class ScoreFormat(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSONL = "jsonl"


class _Brief(logging.Filter):
    """Each method reads and maps the same images: say things once, and of its map only warnings."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        is_new = record.getMessage() not in self._said
        self._said.add(record.getMessage())
        about_map = record.name.startswith("panoloc.mapping") and record.levelno < logging.WARNING
        return is_new and not about_map


def evaluate(
    map_source: Annotated[str | None, Argument(help="The images to map.")] = None,
    query_sources: Annotated[
        list[str] | None, Argument(help="One or more sets of queries.")
    ] = None,
    method: Annotated[
        list[str] | None,
        Option(help="Such as hog or fourier:terms=2,4,8. Repeatable. [default: all installed]"),
    ] = None,
    descriptors: Annotated[
        list[Path] | None, Option(help="An .npz of arrays keyed by file name. Repeatable.")
    ] = None,
    camera: Annotated[str, Option(help="As for build.")] = "auto",
    query_camera: Annotated[
        str | None, Option(help="For queries from another camera than the map's.")
    ] = None,
    poses: Annotated[
        list[str] | None, Option(help="As for build; once for each source, in their order.")
    ] = None,
    topic: options.Topic = None,
    fps: options.Fps = None,
    grid_spacing: Annotated[
        float | None, Option(help="Metres between the lines of a --poses pattern.")
    ] = None,
    truth: Annotated[Truth, Option(help="Poses, or matching frame order.")] = Truth.AUTO,
    tolerance: Annotated[
        float, Option(min=0, help="Metres (or frames) within which any match is right.")
    ] = 0,
    spacing: Annotated[float, Option(min=0, help="Thin the map to these metres (or frames).")] = 0,
    rotations: Annotated[
        int, Option(min=0, max=3600, help="Show each query at this many random headings.")
    ] = 0,
    even: Annotated[bool, Option("--even", help="Space those headings evenly, from 0.")] = False,
    noise: Annotated[
        list[float] | None, Option(help="Also run with noise, in grey levels. Repeatable.")
    ] = None,
    occlusion: Annotated[
        list[float] | None, Option(help="Also run with this share hidden, 0 to 1. Repeatable.")
    ] = None,
    light: Annotated[
        list[float] | None, Option(help="Also run with light changed, 0 to 1. Repeatable.")
    ] = None,
    track: Annotated[bool, Option("--track", help="Also track the queries in order.")] = False,
    trials: Annotated[
        int, Option(min=0, help="Instead of sources: so many closed-loop trials in the simulator.")
    ] = 0,
    seed: Annotated[
        int | None, Option(min=0, help="For rotations, noise, occlusion, light and trials.")
    ] = None,
    report: Annotated[Path | None, Option(help="Write one self-contained HTML page.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A folder for CSV files and SVG figures.")
    ] = None,
    overwrite: options.Overwrite = False,
    layout: Annotated[
        ScoreFormat | None, Option("--format", help="[default: table on a terminal, else csv]")
    ] = None,
) -> None:
    """Compare methods on queries whose true place is known.

    The truth is each source's poses or, if there are none, matching frame order.

    \b
    Example:
      panoloc evaluate monday/ tuesday/ night/ --report r.html
      panoloc evaluate grid/ grid/ --method fourier:terms=2,8 --spacing 0.2 --rotations 16
      panoloc evaluate --trials 100
    """
    layout = layout or (ScoreFormat.TABLE if sys.stdout.isatty() else ScoreFormat.CSV)
    if trials:
        if map_source or method or report or output:
            raise typer.BadParameter("takes no images, methods or files.", param_hint="--trials")
        print_trials(trials, seed, layout)
        return
    if not (map_source and query_sources):
        raise typer.BadParameter("name the images to map and the queries, or pass --trials.")
    if even and not rotations:
        raise typer.BadParameter("needs --rotations.", param_hint="--even")

    if is_image_name(map_source) and Path(map_source).is_file():  # Every match would be right.
        raise typer.BadParameter("the map is one image; name its folder, or quote the pattern.")
    written = [*([report] if report else []), *(files_at_stake(output, CONTENTS) if output else [])]
    sources, files = [map_source, *query_sources], [*(poses or ()), *(descriptors or ())]
    check_unread(written, input_files(sources, topic, files, [camera, query_camera]))
    for path, holding in ((report, None), (output, CONTENTS)):
        if path:
            check_output(path, overwrite=overwrite, holding=holding)
    for handler in logging.getLogger("panoloc").handlers:
        handler.addFilter(_Brief())
    changes = {"noise": noise, "occlusion": occlusion, "light": light}
    results = evaluation.evaluate(
        map_source,
        *query_sources,
        methods=method or None,
        descriptors={str(path): path for path in descriptors or ()},
        camera=camera,
        query_camera=query_camera,
        poses=poses or (),
        topic=topic,
        fps=fps,
        grid_spacing=grid_spacing,
        truth=truth.value,
        tolerance=tolerance,
        spacing=spacing,
        rotations=[math.tau * n / rotations for n in range(rotations)] if even else rotations,
        spoil=[Spoil(**{name: v}) for name, values in changes.items() for v in values or ()],
        track=track,
        seed=seed or 0,
        progress=show_progress,
    )
    # Files first: a reader that closes the pipe early must not lose them.
    if output:
        write_files(results, output, overwrite)
    if report:
        write_report(results, report, overwrite)
    _print(results, layout)


def _print(results: Results, layout: ScoreFormat) -> None:
    if layout != ScoreFormat.TABLE:
        rows = list(tables.summary_rows(results))
        print_rows(list(rows[0]), (list(row.values()) for row in rows), layout)
        return
    for group in results.groups():
        print(tables.accuracy_table(results, group).as_text())
        if any(run.tracked for run, _ in group.runs):
            print(tables.confidence_table(results, group).as_text())
