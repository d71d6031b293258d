"""`panoloc evaluate`."""

import logging
import math
import signal
import sys
from collections import deque
from collections.abc import Iterable
from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from panoloc.cli import options
from panoloc.cli.inputs import input_files
from panoloc.cli.output import print_named_rows, show_progress
from panoloc.cli.trials import print_trials
from panoloc.phrases import option
lazy from panoloc import evaluation
lazy from panoloc.evaluation import Results, Spoil
lazy from panoloc.report.evaluation import write_report
lazy from panoloc.report.evaluation_folder import CONTENTS, write_files, write_rows
lazy from panoloc.report.exhibits import sections
lazy from panoloc.report.files import check_output, check_unread, files_at_stake
lazy from panoloc.report.latex import latex
lazy from panoloc.report.rows import summary_rows
lazy from panoloc.report.tables import Table
lazy from panoloc.sources.files import is_image_name

log = logging.getLogger(__name__)


class Truth(StrEnum):
    AUTO = "auto"
    POSES = "poses"
    ORDER = "order"
    STRETCHED = "stretched"


class ScoreFormat(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSONL = "jsonl"
    LATEX = "latex"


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


def _levels(what: str) -> Any:
    return Option(metavar="LEVELS", help=what)


def evaluate(
    map_source: Annotated[str | None, Argument(help="The images to map.")] = None,
    query_sources: Annotated[
        list[str] | None, Argument(help="One or more sets of queries.")
    ] = None,
    method: Annotated[
        list[str] | None,
        Option(
            help="Such as hog, fourier:terms=2,4,8 or your own module:Name. Repeatable. "
            "[default: all installed]"
        ),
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
    spacing: Annotated[
        list[str] | None, _levels("Thin the map to these metres (or frames), such as 0.2,0.5,1.")
    ] = None,
    rotations: Annotated[
        int, Option(min=0, max=3600, help="Show each query at this many random headings.")
    ] = 0,
    even: Annotated[bool, Option("--even", help="Space those headings evenly, from 0.")] = False,
    noise: Annotated[
        list[str] | None, _levels("Also run with noise, in grey levels, such as 5,10,20.")
    ] = None,
    occlusion: Annotated[
        list[str] | None, _levels("Also run with shares of the view hidden, such as 0.2,0.4.")
    ] = None,
    light: Annotated[list[str] | None, _levels("Also run with light changed, from 0 to 1.")] = None,
    tilt_deg: Annotated[
        list[str] | None, _levels("Also run with the camera leaning, such as 5,10,20.")
    ] = None,
    track: Annotated[bool, Option("--track", help="Also track the queries in order.")] = False,
    keep_views: Annotated[
        bool | None,
        Option(
            "--keep-views/--no-views",
            help="Measure each query's pose, or give its place's, for every method alike. "
            "[default: as for build]",
        ),
    ] = None,
    trials: Annotated[
        int, Option(min=0, help="Instead of sources: so many closed-loop trials in the simulator.")
    ] = 0,
    seed: Annotated[int | None, Option(min=0, help="For rotations, spoiling and trials.")] = None,
    report: Annotated[Path | None, Option(help="Write one self-contained HTML page.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A folder for CSV, PDF, SVG and LaTeX files.")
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
      panoloc evaluate map/ run/ --method mine:Net --method edges --noise 5,10,20 -o figures
      panoloc evaluate --trials 100
    """
    layout = layout or (ScoreFormat.TABLE if sys.stdout.isatty() else ScoreFormat.CSV)
    if trials:
        if map_source or method or report or output:
            raise typer.BadParameter("takes no images, methods or files.", param_hint="--trials")
        if layout == ScoreFormat.LATEX:
            raise typer.BadParameter("has no --format latex.", param_hint="--trials")
        print_trials(trials, seed, layout, None if camera == "auto" else camera, query_camera)
        return
    if not (map_source and query_sources):
        raise typer.BadParameter("name the images to map and the queries, or pass --trials.")
    if even and not rotations:
        raise typer.BadParameter("needs --rotations.", param_hint="--even")
    changes = {"noise": noise, "occlusion": occlusion, "light": light, "tilt_deg": tilt_deg}
    spoil = [Spoil(**{k: level}) for k, texts in changes.items() for level in _numbers(texts, k)]
    spacings = _numbers(spacing, "spacing")

    if is_image_name(map_source) and Path(map_source).is_file():  # Every match would be right.
        raise typer.BadParameter("the map is one image; name its folder, or quote the pattern.")
    files = [*(poses or ()), *(descriptors or ())]
    inputs = input_files([map_source, *query_sources], topic, files, [camera, query_camera])
    _check_outputs(report, output, inputs, overwrite)
    for handler in logging.getLogger("panoloc").handlers:
        handler.addFilter(_Brief())
    latest: deque[Results] = deque(maxlen=1)

    def keep(results: Results) -> None:
        latest.append(results)
        if output:  # At once, since a kill gives no chance later.
            write_rows(results, output)

    # A scheduler's request to stop is treated as Ctrl-C is.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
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
            spacing=spacings,
            rotations=[math.tau * n / rotations for n in range(rotations)] if even else rotations,
            spoil=spoil,
            track=track,
            keep_views=keep_views,
            seed=seed or 0,
            matrices=bool(report or output),
            so_far=keep,
            progress=show_progress,
        )
        latest.append(results)
    finally:
        signal.signal(signal.SIGTERM, before)
        if latest:
            _give(latest[0], output, report, overwrite, layout)


def _check_outputs(
    report: Path | None, output: Path | None, inputs: Iterable[str | Path], overwrite: bool
) -> None:
    written = [report] if report else []
    written += files_at_stake(output, CONTENTS) if output else []
    check_unread(written, inputs)
    if report:
        check_output(report, overwrite=overwrite)
    if output:
        check_output(output, overwrite=overwrite, holding=CONTENTS)


def _numbers(texts: list[str] | None, keyword: str) -> list[float]:
    try:
        return [float(piece) for text in texts or () for piece in text.split(",")]
    except ValueError:
        hint = option(keyword)
        raise typer.BadParameter("give numbers, such as 0.1,0.2.", param_hint=hint) from None


def _give(
    results: Results, output: Path | None, report: Path | None, overwrite: bool, layout: ScoreFormat
) -> None:
    if results.unfinished:
        names = ", ".join(results.unfinished)
        log.warning("Keeping the results so far. These did not finish: %s.", names)
    # Whatever goes wrong with one kind of output must not lose the others.
    with ExitStack() as last_first:
        last_first.callback(_print, results, layout)
        if report:
            last_first.callback(write_report, results, report, overwrite)
        if output:  # It was checked at the start, and now holds this run's rows.
            write_files(results, output, overwrite=True)


def _print(results: Results, layout: ScoreFormat) -> None:
    if layout in (ScoreFormat.CSV, ScoreFormat.JSONL):
        print_named_rows(list(summary_rows(results)), layout)
        return
    is_tracked = any(run.tracked for run in results.runs)
    left_out = {"recall-by-label"} if is_tracked else {"recall-by-label", "confidence"}
    for section in sections(results):
        for name, exhibit in section.exhibits.items():
            if isinstance(exhibit, Table) and name not in left_out:
                table = section.titled(exhibit)
                print(latex(table) if layout == ScoreFormat.LATEX else table.as_text())
