"""Pose tables as programs, spreadsheets and people save them: ours, TUM and BoB robotics."""

import csv
import math
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from panoloc.errors import SourceError
from panoloc.geometry import Pose
from panoloc.sources.poses import Entry
from panoloc.sources.rows import RowParser, find_columns, is_number

MAX_BYTES = 256 << 20
MAX_ROWS = 2_000_000
MAX_LINE = 100_000
MAX_TITLE_LINES = 100
SEPARATORS = ",;\t| "
TUM_HEADER = ["timestamp", "tx", "ty", "tz", "qx", "qy", "qz", "qw"]


def tum_line(time: float, pose: Pose) -> str:
    """A pose as a line of a TUM trajectory, without the line end."""
    qz, qw = math.sin(pose.yaw / 2), math.cos(pose.yaw / 2)
    return f"{time:.6f} {pose.x:.6f} {pose.y:.6f} 0 0 0 {qz:.9f} {qw:.9f}"


def read_table(path: Path) -> list[Entry]:
    """The rows of a pose file. Each has a name or a time."""
    try:
        if path.is_fifo():
            raise SourceError(f"{path}: poses can't come through a pipe; save them to a file")
        if path.stat().st_size > MAX_BYTES:
            raise SourceError(f"{path}: over the limit of {MAX_BYTES >> 20} MiB; thin it out")
        with path.open(encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):  # Quicker than parsing up to the limit.
                if number > MAX_ROWS or len(line) > MAX_LINE:
                    raise SourceError(
                        f"{path}, line {number}: over the limit of {MAX_ROWS:,} lines, "
                        f"each of {MAX_LINE:,} characters; thin it out"
                    )
            lines.seek(0)
            return parse_table(str(path), lines)
    except UnicodeDecodeError:
        raise SourceError(f"{path}: not UTF-8 text; save it as 'CSV UTF-8'") from None
    except OSError as error:
        raise SourceError(f"{path}: {error.strerror}; check the path") from None


def parse_table(name: str, lines: Iterable[str]) -> list[Entry]:
    lines = iter(lines)
    top = list(islice(lines, MAX_TITLE_LINES))
    start, separator, header = _find_header(name, top)
    parser = RowParser(name, separator, header)
    rows = _rows(chain(top[start:], lines), separator)
    entries: list[Entry] = []
    line = start + 1
    try:
        for read, cells in rows:
            if entry := parser.entry(cells, line):
                entries.append(entry)
            line = start + read + 1
    except ValueError as error:
        raise SourceError(f"{name}, line {line}: {error}") from None
    except csv.Error as error:
        raise SourceError(f"{name}, line {line}: {error}; look for a stray quote") from None
    if not entries:
        raise SourceError(f"{name}: there are no rows below the header; add one for each image")
    parser.check_whole(entries)
    return entries


def _rows(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's cells, after the number of lines read so far."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for cells in reader:
        yield reader.line_num, [cell.strip() for cell in cells]


def _find_header(name: str, top: list[str]) -> tuple[int, str, list[str]]:
    """The index of the first line of data, the separator, and the columns' names."""
    for index, line in enumerate(top):
        for separator in SEPARATORS:
            cells = _cells(line.lstrip("#"), separator)
            names = find_columns(cells).keys()
            if names & {"filename", "time"} and ({"x", "y"} <= names or "label" in names):
                below = (row for row in top[index + 1 :] if row.strip() and row[0] != "#")
                count = len(_cells(next(below, line.lstrip("#")), separator))
                # With spaces between cells, only their number tells a header from prose.
                lacking = (0, 1) if cells[-1].lower() == "label" else (0,)
                if len(cells) - count in lacking if separator == " " else count > 1:
                    return index + 1, separator, cells
        cells = _cells(line, " ")
        if len(cells) == len(TUM_HEADER) and all(map(is_number, cells)):
            return index, " ", TUM_HEADER
    raise SourceError(
        f"{name}: no header found; it needs the columns filename (or time), x and y, "
        "or TUM's lines of `timestamp tx ty tz qx qy qz qw`"
    )


def _cells(line: str, separator: str) -> list[str]:
    return next(_rows([line.rstrip("\n")], separator))[1]
