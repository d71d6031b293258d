"""`panoloc demo`."""

import itertools
from pathlib import Path
from typing import Annotated

import typer

from panoloc.cli import options
from panoloc.cli.output import quiet_building, show_progress
lazy from panoloc.demo import run_demo
lazy from panoloc.report.demo import REPORT


def demo(
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A new or empty folder.  [default: panoloc-demo]"),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Sets the building, light and people.")] = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Simulate a building, map it, locate in it, drive to its kitchen and write a report.

    \b
    Example:
      panoloc demo
    """
    names = (Path(f"panoloc-demo-{n}" if n > 1 else "panoloc-demo") for n in itertools.count(1))
    folder = output or next(name for name in names if overwrite or not name.exists())
    quiet_building()
    story = run_demo(folder, seed=seed, overwrite=overwrite, progress=show_progress)
    for name, value in [*story.facts(), ("Report", str(folder / REPORT))]:
        print(f"{name + ':':16}{value}")
