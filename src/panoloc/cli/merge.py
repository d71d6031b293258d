"""`panoloc merge`."""

from pathlib import Path
from typing import Annotated

import typer

from panoloc.cli import options
from panoloc.cli.output import show_progress
lazy from panoloc import mapping


def merge(
    maps: Annotated[list[Path], typer.Argument(help="Map files.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The joined map.")],
    method: options.OwnMethod = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Join maps where they overlap. Views that an earlier map knows are skipped.

    \b
    Example:
      panoloc merge east.map west.map -o floor.map
    """
    mapping.merge(maps, output, method=method, overwrite=overwrite, progress=show_progress).close()
