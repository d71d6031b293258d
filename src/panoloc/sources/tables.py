"""Pose tables as programs and people save them: ours, TUM, KITTI, EuRoC and BoB's."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from panoloc.errors import SourceError
from panoloc.geometry import Pose, Pose3D
from panoloc.sources import colmap, euroc
from panoloc.sources.axes import to_ros_axes
from panoloc.sources.poses import Entry
from panoloc.sources.rows import MATRIX, RowParser, find_columns, is_bob, is_number

# These bound the time and memory that a wrong file can take.
MAX_BYTES = 256 << 20
MAX_ROWS = 2_000_000
MAX_LINE = 100_000
MAX_TITLE_LINES = 100  # The header is sought among the first so many lines.
SEPARATORS = ",;\t| "
TUM_HEADER = ["timestamp", "tx", "ty", "tz", "qx", "qy", "qz", "qw"]
HEADERS = {len(TUM_HEADER): TUM_HEADER, len(MATRIX): list(MATRIX)}  # For files that have none.


class PoseTable(NamedTuple):
    """A pose file's rows. Each has a name or a time, unless row n is meant for frame n."""

    entries: list[Entry]
    by_row: bool = False
    is_euroc: bool = False

    @property
    def has_times(self) -> bool:
        return any(entry.time is not None for entry in self.entries)


def tum_line(time: float, pose: Pose | Pose3D) -> str:
    """A pose as a line of a TUM trajectory, without the line end."""
    whole = pose if isinstance(pose, Pose3D) else Pose3D.level(pose)
    qx, qy, qz, qw = whole.quaternion
    off_plane = " ".join(f"{v:.{n}f}" if v else "0" for v, n in ((whole.z, 6), (qx, 9), (qy, 9)))
    return f"{time:.6f} {whole.x:.6f} {whole.y:.6f} {off_plane} {qz:.9f} {qw:.9f}"


def read_table(path: Path, scale: float | None = None, images: Path | None = None) -> PoseTable:
    """A pose file of any kind. COLMAP's needs `scale`, and EuRoC's the folder of the `images`."""
    try:
        if path.is_fifo():
            raise SourceError(f"{path}: poses can't come through a pipe; save them to a file")
        if colmap.is_colmap(path):
            return PoseTable(colmap.read_colmap(path, scale))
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
            table = parse_table(str(path), lines)
        return (
            PoseTable(euroc.camera_poses(path, table.entries, images)) if table.is_euroc else table
        )
    except UnicodeDecodeError:
        raise SourceError(f"{path}: not UTF-8 text; save it as 'CSV UTF-8'") from None
    except OSError as error:
        raise SourceError(f"{path}: {error.strerror}; check the path") from None


def parse_table(name: str, lines: Iterable[str]) -> PoseTable:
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
    parser.check_decimal_marks()
    entries = parser.without_doubtful_leans(entries)
    # A column of yaws or headings says itself that z is up.
    if not (parser.is_euroc or parser.is_bob or "yaw" in parser.columns):
        entries = to_ros_axes(name, entries)
    return PoseTable(entries, parser.by_row, parser.is_euroc)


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
            has_key = names & {"filename", "time"} or is_bob(cells)  # Its video goes by row.
            if has_key and ({"x", "y"} <= names or "label" in names):
                below = (row for row in top[index + 1 :] if row.strip() and row[0] != "#")
                count = len(_cells(next(below, line.lstrip("#")), separator))
                # With spaces between cells, only their number tells a header from prose.
                may_lack = 1 if cells[-1].lower() == "label" else 0
                fits = 0 <= len(cells) - count <= may_lack if separator == " " else count > 1
                if fits:
                    return index + 1, separator, cells
        if len(cells := _cells(line, " ")) in HEADERS and all(map(is_number, cells)):
            # Bad lines above the first good one are named too, and not taken for titles.
            start = next(at for at, above in enumerate(top) if _is_numbers(above))
            return start, " ", HEADERS[len(cells)]
    for index, line in enumerate(top):
        if _is_numbers(line):
            raise SourceError(
                f"{name}, line {index + 1}: neither TUM's 8 numbers, `timestamp tx ty tz qx qy qz "
                "qw`, nor KITTI's 12; correct it, or add a header such as time,x,y,yaw"
            )
    raise SourceError(
        f"{name}: no header found; it needs the columns filename (or time), x and y, "
        "or TUM's lines of `timestamp tx ty tz qx qy qz qw`"
    )


def _is_numbers(line: str) -> bool:
    """Whether a line is meant as data: most of its words are numbers."""
    words = line.split()
    return 2 * sum(map(is_number, words)) > len(words) > 1 and not words[0].startswith("#")


def _cells(line: str, separator: str) -> list[str]:
    return next(_rows([line.rstrip("\n")], separator))[1]
