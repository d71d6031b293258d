"""`panoloc info`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from panoloc.cli import options
from panoloc.cli.output import Format, print_rows, show_progress
from panoloc.cli.pages import prepare_page
lazy from panoloc import maps
lazy from panoloc.maps.summary import Fact, Summary
lazy from panoloc.report import map_page

log = logging.getLogger(__name__)


def info(
    map_file: options.MapFile,
    check: Annotated[bool, typer.Option("--check", help="Verify every record first.")] = False,
    report: Annotated[Path | None, typer.Option(help="Draw the map in this HTML file.")] = None,
    plan: options.Plan = None,
    plan_scale: options.PlanScale = None,
    overwrite: options.Overwrite = False,
    form: options.Form = Format.CSV,
) -> None:
    """Describe a map: its places, links, camera, method, passes and labels.

    \b
    Example:
      panoloc info office.map --check
      panoloc info office.map --report office.html --plan floor.yaml
    """
    with maps.StoredMap.open(map_file) as site:
        floor_plan = prepare_page(report, plan, plan_scale, [map_file], overwrite)
        if check:
            maps.check(map_file, show_progress)
        summary = Summary.of(site)
        facts = [*summary.facts(), *([Fact("check", "ok")] if check else [])]
        # The file first: a reader that closes the pipe early must not lose it.
        if report:
            map_page.write_map_report(summary, report, overwrite, plan=floor_plan)
            log.info("Wrote %s.", report)
    print_rows(Fact._fields, facts, form)
