"""An evaluation as one HTML page."""

import os
from collections.abc import Iterator
from typing import Any

from panoloc.evaluation.metrics import Outcome
from panoloc.evaluation.results import Group, Results, Run, picture_key
from panoloc.evaluation.truth import with_unit
from panoloc.phrases import counted
from panoloc.report.exhibits import Chart, Section, sections
from panoloc.report.files import check_output, write_page
from panoloc.report.page import Html, figure, note, page, picture, row, table, tag

# Figures are drawn at their printed size, which is small for a screen.
_STYLE = "figure > svg { zoom: 1.5; }"


def write_report(results: Results, path: str | os.PathLike[str], overwrite: bool = False) -> None:
    """Write tables, charts and the worst misses as one page that needs no other file."""
    check_output(path, overwrite=overwrite)
    parts = dict(enumerate(sections(results), 1))
    links = (tag("li", tag("a", part.title, href=f"#part-{n}")) for n, part in parts.items())
    methods = {run.method.name: run.method.parameters for run in results.runs}
    settings = results.settings
    unfinished = ", ".join(results.unfinished)
    text = page(
        "Methods compared",
        tag("p", f"A map of {counted(int(settings['places']), 'place')} from {settings['map']}."),
        tag("p", f"The run was stopped before these finished: {unfinished}.") if unfinished else "",
        *(note(f"Left out {name}: {reason}") for name, reason in results.skipped.items()),
        tag("ol", *links) if len(parts) > 1 else "",
        *(tag("section", *_part(results, part), id=f"part-{n}") for n, part in parts.items()),
        tag("h2", "Settings"),
        table((), [*settings.items(), *methods.items()], words=True),
        style=_STYLE,
    )
    write_page(path, text)


def _part(results: Results, section: Section) -> Iterator[Html]:
    yield tag("h2", section.title)
    for exhibit in section.exhibits.values():
        if isinstance(exhibit, Chart):
            yield figure(exhibit.draw(), exhibit.caption)
        else:
            yield tag("h3", exhibit.title)
            yield from (table(exhibit.columns, exhibit.rows), note(exhibit.rule))
    if section.group:
        yield from _misses(results, section.group)


def _misses(results: Results, group: Group) -> Iterator[Html]:
    yield tag("h3", "Worst misses")
    for run, _ in group.runs:
        if misses := run.worst_misses(group.in_map):
            rows = (_miss(results, run, miss) for miss in misses)
            yield tag("details", tag("summary", run.name), *rows, open="")
        else:
            yield note(f"{run.name}: none.")


def _miss(results: Results, run: Run, miss: Outcome) -> Html:
    sure = "" if miss.confidence is None else f", confidence {miss.confidence:.2f}"
    shown: list[tuple[Any, str]] = [(picture_key(run, miss), f"Query {miss.query.name}{sure}")]
    for role, place in ("Matched", miss.match), ("Nearest", miss.nearest):
        if place.pose:
            apart = with_unit(miss.truth.distance_to(place.pose), results.unit)
            shown.append((place.number, f"{role} {place.name}, {apart} away"))
    if any(key not in results.pictures for key, _ in shown):
        return note(". ".join(caption for _, caption in shown) + ".")
    return row(*(picture(results.pictures[key], caption) for key, caption in shown))
