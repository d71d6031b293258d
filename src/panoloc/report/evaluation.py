"""An evaluation as one HTML page, and as a folder of CSV files and figures."""

import csv
import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from matplotlib.figure import Figure

from panoloc.evaluation.metrics import Outcome
from panoloc.evaluation.results import Group, Results, Run, picture_key
from panoloc.evaluation.truth import with_unit
from panoloc.phrases import counted
from panoloc.report import charts, tables
from panoloc.report.cells import spreadsheet_safe
from panoloc.report.files import SVG, check_output, write_page
from panoloc.report.page import Html, figure, note, page, picture, row, svg, table, tag

_CSV_FILES = {
    "summary.csv": tables.summary_rows,
    "queries.csv": tables.query_rows,
    "labels.csv": tables.label_rows,
}
#: What `write_files` writes.
CONTENTS = {
    **dict.fromkeys(_CSV_FILES, rb"method,tracked,queries,condition,"),
    **{f"[0-9]*-{chart}.svg": SVG for chart in ("precision-recall", "errors", "calibration")},
}


def write_report(results: Results, path: str | os.PathLike[str], overwrite: bool = False) -> None:
    """Write tables, charts and the worst misses as one page that needs no other file."""
    check_output(path, overwrite=overwrite)
    groups = list(results.groups())
    links = (tag("li", tag("a", g.title, href=f"#part-{n}")) for n, g in enumerate(groups, 1))
    methods = {run.method.name: run.method.parameters for run in results.runs}
    settings = results.settings
    text = page(
        "Methods compared",
        tag("p", f"A map of {counted(int(settings['places']), 'place')} from {settings['map']}."),
        *(note(f"Left out {name}: {reason}") for name, reason in results.skipped.items()),
        tag("ol", *links) if len(groups) > 1 else "",
        *(tag("section", *_part(results, g), id=f"part-{n}") for n, g in enumerate(groups, 1)),
        tag("h2", "Settings"),
        table((), [*settings.items(), *methods.items()], words=True),
    )
    write_page(path, text)


def write_files(results: Results, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
    """Write summary.csv, queries.csv, labels.csv if there are labels, and the charts as SVG."""
    check_output(folder, overwrite=overwrite, holding=CONTENTS)
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in _CSV_FILES.items():
        _write_csv(folder / name, rows(results))
    for number, group in enumerate(results.groups(), 1):
        for name, chart in _charts(results, group).items():
            chart.suptitle(group.title, parse_math=False)
            (folder / f"{number}-{name}.svg").write_text(svg(chart), encoding="utf-8")


def _write_csv(path: Path, rows: Iterator[tables.Row]) -> None:
    if first := next(rows, None):
        with path.open("w", newline="", encoding="utf-8", errors="replace") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(first)
            writer.writerows(map(spreadsheet_safe, each.values()) for each in chain([first], rows))


def _charts(results: Results, group: Group) -> dict[str, Figure]:
    compared = {run.name: scores for run, scores in group.runs}
    drawn = {
        "precision-recall": charts.precision_recall(compared),
        "errors": charts.errors(compared, results.unit),
    }
    if confident := {name: each for name, each in compared.items() if each.answered is not None}:
        drawn["calibration"] = charts.calibration(confident)
    return drawn


def _part(results: Results, group: Group) -> Iterator[Html]:
    drawn = _charts(results, group)
    yield from _shown(tables.accuracy_table(results, group), "h2")
    yield figure(
        drawn["precision-recall"],
        "As the threshold on similarity falls (on confidence, when tracked). Right answers are a "
        "share of the accepted queries for precision, and of all queries for recall.",
    )
    yield figure(drawn["errors"], "Every query counts, whatever its confidence.")
    yield from _shown(tables.label_table(results, group), "h3")
    yield from _shown(tables.confidence_table(results, group), "h3")
    if "calibration" in drawn:
        yield figure(
            drawn["calibration"],
            "The share of matches that were near, in each tenth of confidence. Larger dots hold "
            "more queries; below the diagonal is overconfident.",
        )
    yield tag("h3", "Worst misses")
    for run, _ in group.runs:
        if misses := run.worst_misses(group.in_map):
            rows = (_miss(results, run, miss) for miss in misses)
            yield tag("details", tag("summary", run.name), *rows, open="")
        else:
            yield note(f"{run.name}: none.")


def _shown(shown: tables.Table, heading: str) -> Iterator[Html]:
    if shown.rows:
        yield from (tag(heading, shown.title), table(shown.columns, shown.rows), note(shown.rule))


def _miss(results: Results, run: Run, miss: Outcome) -> Html:
    sure = "" if miss.confidence is None else f", confidence {miss.confidence:.2f}"
    places = (
        picture(
            results.pictures[place.number],
            f"{role} {place.name}, "
            f"{with_unit(miss.truth.distance_to(place.pose), results.unit)} away",
        )
        for role, place in (("Matched", miss.match), ("Nearest", miss.nearest))
        if place.pose
    )
    query = picture(results.pictures[picture_key(run, miss)], f"Query {miss.query.name}{sure}")
    return row(query, *places)
