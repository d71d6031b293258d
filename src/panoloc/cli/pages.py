"""What `info` and `locate` do before they draw a map."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import typer

lazy from panoloc.report.floor_plan import FloorPlan, read_plan
lazy from panoloc.report.map_page import check_target


def prepare_page(
    report: Path | None,
    plan: Path | None,
    plan_scale: float | None,
    inputs: Iterable[str | Path],
    overwrite: bool,
) -> FloorPlan | None:
    """Read the plan and check the page's path, so that a mistake costs no long run."""
    if plan_scale and not plan:
        raise typer.BadParameter("--plan-scale needs --plan")
    if plan and not report:
        raise typer.BadParameter("--plan needs --report")
    floor_plan = read_plan(plan, plan_scale) if plan else None
    if report:
        check_target(report, chain(floor_plan.files if floor_plan else (), inputs), overwrite)
    return floor_plan
