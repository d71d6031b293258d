"""Rows to standard output, and progress to standard error."""

import csv
import json
import logging
import math
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import StrEnum
from typing import Literal

lazy from rich.console import Console
lazy from rich.progress import track

from panoloc.errors import PanolocError
from panoloc.phrases import printable
from panoloc.report.cells import Cell, spreadsheet_safe


class Format(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"


# Not a `type` statement, so that a command can extend it within another Literal.
PoseFormat = Literal["csv", "jsonl", "tum"]


def print_rows(columns: Sequence[str], rows: Iterable[Sequence[Cell]], form: str = "csv") -> None:
    """Print each row as it comes. None is an empty cell."""
    table = csv.writer(sys.stdout, lineterminator="\n")
    for count, cells in enumerate(rows):
        row = [printable(cell) if isinstance(cell, str) else cell for cell in cells]
        if form == Format.JSONL:
            print(json.dumps(dict(zip(columns, row, strict=True)), ensure_ascii=False))
        else:
            if count == 0:  # Not before, so that a failure to start leaves no output.
                table.writerow(columns)
            table.writerow(map(spreadsheet_safe, row))
        sys.stdout.flush()


def print_named_rows(rows: Sequence[Mapping[str, Cell]], form: str) -> None:
    print_rows(list(rows[0]), (list(row.values()) for row in rows), form)


def rounded(value: float | None) -> float | None:
    """Adding 0.0 turns -0.0 into 0.0."""
    return None if value is None else round(value, 4) + 0.0


def degrees(radians: float | None) -> float | None:
    return None if radians is None else round(math.degrees(radians), 2) + 0.0


@contextmanager
def explaining_memory(remedy: str) -> Iterator[None]:
    """Make one line of a lack of memory, which OpenCV reports with an error of its own."""
    try:
        yield
    except Exception as error:
        cv2 = sys.modules.get("cv2")
        in_opencv = cv2 and isinstance(error, cv2.error) and error.code == cv2.Error.StsNoMem
        if in_opencv or isinstance(error, MemoryError):
            raise PanolocError(f"out of memory; {remedy}") from None
        raise


def quiet_building() -> None:
    """For commands that make maps of their own, of which only warnings matter."""
    for chatty in "panoloc.mapping", "panoloc.cameras":
        logging.getLogger(chatty).setLevel(logging.WARNING)


def show_progress[Item](items: Iterable[Item], task: str, total: int | None) -> Iterable[Item]:
    if not sys.stderr.isatty():
        return items
    return track(items, task, total, console=Console(stderr=True), transient=True)
