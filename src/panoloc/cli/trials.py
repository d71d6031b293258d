"""`panoloc evaluate --trials`."""

import logging

from panoloc.cli.output import print_named_rows, quiet_building
lazy from panoloc.evaluation.trials import AT_GOAL, FIRST_SEED, run_trials, summary
lazy from panoloc.report.tables import Table

log = logging.getLogger(__name__)


def print_trials(
    count: int, seed: int | None, form: str, camera: str | None, query_camera: str | None
) -> None:
    """Each trial on standard error as it ends, then the totals as a table, CSV or JSON lines."""
    quiet_building()
    trials = []
    first = FIRST_SEED if seed is None else seed
    for trial in run_trials(count, first, camera=camera, query_camera=query_camera):
        trials.append(trial)
        log.info("%d/%d %s", len(trials), count, trial)
    rows = summary(trials)
    if form != "table":
        print_named_rows(rows, form)
        return
    columns = [column.replace("_", " ") for column in rows[0]]
    cells = [["" if cell is None else str(cell) for cell in row.values()] for row in rows]
    rule = f"Reached: said 'arrived' and stopped within {AT_GOAL} m of the goal."
    print(Table("Closed-loop trials", columns, cells, rule).as_text())
