"""A pose table's columns and cells: their names, units and numbers."""

import logging
import math
import re
from typing import NamedTuple

from panoloc.errors import SourceError
from panoloc.geometry import Pose, wrap
from panoloc.sources.poses import Entry, compass_yaw, quaternion_yaw

log = logging.getLogger(__name__)

MAX_METRES = 1e9
LATEST_SECONDS = 1e11
MAX_UNMARKED_RADIANS = 2 * math.tau  # A plain `yaw` beyond this is likely in degrees.
QUATERNION = ("qx", "qy", "qz", "qw")
NO_COMMENT = re.compile(r"#\S*\.[A-Za-z]+|#[A-Z/0]+[!?]|#N/A")  # A file, or a formula's error.
BLANKS = {"", "nan", "-nan", "na", "n/a", "#n/a", "none", "null", "-"}

# Other names for a column, which count only where its own name is missing.
SYNONYMS = {
    "filename": ("file", "image", "frame"),
    "time": ("timestamp",),
    "x": ("tx",),
    "y": ("ty",),
    "z": ("tz",),
}
LENGTHS = {"mm": 1e-3, "cm": 1e-2} | dict.fromkeys(("", "m", "metres", "meters"), 1.0)
ANGLES = dict.fromkeys(("", "rad", "radians"), 1.0) | dict.fromkeys(
    ("deg", "degrees", "°"), math.pi / 180
)
TIMES = {"ms": 1e-3, "us": 1e-6, "ns": 1e-9} | dict.fromkeys(("", "s", "sec", "seconds"), 1.0)
UNITS = {"x": LENGTHS, "y": LENGTHS, "z": LENGTHS, "yaw": ANGLES, "heading": ANGLES, "time": TIMES}


class Column(NamedTuple):
    position: int
    unit: str


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?[.,]?\d+([.,]\d*)?(e[-+]?\d+)?|nan", cell, re.IGNORECASE))


def _split_unit(title: str) -> tuple[str, str]:
    """`X [mm]` as ("x", "mm"), `yaw_deg` as ("yaw", "deg"), `File name` as ("filename", "")."""
    words = re.findall(r"[^\W_]+|°", title.casefold())
    if len(words) == 2 and words[0] in (*UNITS, "timestamp"):
        known = words[1] in UNITS.get(words[0], TIMES)
        if known or title.endswith((")", "]")):
            return words[0], words[1]
    return "".join(words), ""


def find_columns(header: list[str]) -> dict[str, Column]:
    columns: dict[str, Column] = {}
    for position, (title, unit) in enumerate(map(_split_unit, header)):
        columns.setdefault(title, Column(position, unit))
    for title, others in SYNONYMS.items():
        for other in others:
            if other in columns:
                columns.setdefault(title, columns[other])
    return columns


class RowParser:
    """Cells to entries. It raises ValueError for a bad row; its caller adds the line."""

    def __init__(self, name: str, separator: str, header: list[str]) -> None:
        self.name, self.separator, self.header = name, separator, header
        self.columns = columns = find_columns(header)
        self.titles = [_split_unit(cell) for cell in header]
        for title in ("filename", "time", "x", "y", "yaw"):
            if title in columns and self.titles.count((title, columns[title].unit)) > 1:
                raise SourceError(f"{name}: two columns are called {title}; rename one")
        if ("x" in columns) != ("y" in columns):
            raise SourceError(f"{name}: there is only one of the columns x and y; add the other")
        # A heading may run either way from either axis. Only BoB robotics' is known.
        self.is_bob = {("x", "mm"), ("heading", "degrees")} <= set(self.titles)
        self.has_quaternion = all(part in columns for part in QUATERNION)
        vague = columns.keys() & {"heading", "theta", "angle", "bearing"}
        if vague and not ("yaw" in columns or self.is_bob or self.has_quaternion):
            log.warning(
                "%s: the column %r is ignored; if it runs counter-clockwise from +x, "
                "call it yaw (radians) or yaw_deg", name, min(vague)
            )  # fmt: skip
        self.decimal_marks: set[str] = set()  # Those that some number proves to be so.
        self.doubtful: dict[str, tuple[int, str]] = {}  # By mark, the first number like 1,234.
        self.heights: list[float] = []
        self.line = 0

    def entry(self, cells: list[str], line: int) -> Entry | None:
        """None for an empty row, a comment or the header again."""
        self.line = line
        if any(cell.partition("\n")[2].count(self.separator) > 1 for cell in cells if "\n" in cell):
            raise ValueError("a quoted cell runs on over other rows; close its quote")
        if not any(cells) or cells == self.header:
            return None
        if cells[0].startswith("#") and not NO_COMMENT.fullmatch(cells[0]):
            return None
        if any(cells[len(self.header) :]):
            raise ValueError(
                f"{len(cells)} cells under {len(self.header)} columns; "
                f"put quotes round any cell that holds {self.separator!r}"
            )
        name = self.text(cells, "filename")
        if name and not is_number(self.text(cells, "time")):
            time = None  # A clock time or a date, which a named row can do without.
        else:
            time = self.number(cells, "time")
        x, y, yaw = self.number(cells, "x"), self.number(cells, "y"), self.yaw(cells)
        if not name and time is None:
            if x is None and y is None:
                return None
            raise ValueError("the row has neither a filename nor a time; add one, or delete it")
        label = self.text(cells, "label")
        if x is None or y is None:
            return Entry(None, True, label, time, name, line)
        if max(abs(x), abs(y)) > MAX_METRES:
            raise ValueError(f"the position {x:g}, {y:g} is too far to be in metres; correct it")
        if self.has_quaternion and (z := self.number(cells, "z")) is not None:
            self.heights.append(z)
        return Entry(Pose(x, y, wrap(yaw or 0.0)), yaw is not None, label, time, name, line)

    def yaw(self, cells: list[str]) -> float | None:
        if "yaw" in self.columns:
            yaw = self.number(cells, "yaw")
            if yaw and abs(yaw) > MAX_UNMARKED_RADIANS and not self.columns["yaw"].unit:
                raise ValueError(
                    f"a yaw of {yaw:g} looks like degrees; "
                    "call the column yaw_deg, or yaw_rad if these are radians"
                )
            return yaw
        if self.is_bob:
            heading = self.number(cells, "heading")
            return None if heading is None else compass_yaw(math.degrees(heading % math.tau))
        if self.has_quaternion:
            if len(cells) <= self.columns["qw"].position:
                raise ValueError("the row is cut short; complete it, or delete it")
            parts = [self.number(cells, part) for part in QUATERNION]
            return quaternion_yaw(*(math.nan if part is None else part for part in parts))
        return None

    def text(self, cells: list[str], title: str) -> str:
        column = self.columns.get(title)
        return cells[column.position] if column and column.position < len(cells) else ""

    def number(self, cells: list[str], title: str) -> float | None:
        """In metres, radians or seconds. None for an empty cell or NaN."""
        cell = self.text(cells, title)
        if cell.lower() in BLANKS:
            return None
        try:
            value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            value = math.inf
        if not math.isfinite(value):
            raise ValueError(f"{title} is {cell[:40]!r}; write a plain number, such as 1234.5")
        mark = "," if "," in cell else "."
        if mark not in self.decimal_marks and mark in cell:
            if re.fullmatch(r"\D?[1-9]\d{0,2}[.,]\d{3}", cell):
                self.doubtful.setdefault(mark, (self.line, cell))
            else:
                self.decimal_marks.add(mark)
        unit, units = self.columns[title].unit, UNITS.get(title, {"": 1.0})
        if unit not in units:
            raise ValueError(f"{title} is in {unit!r}; use one of {', '.join(filter(None, units))}")
        if title == "time" and not unit:
            while abs(value) > LATEST_SECONDS:  # Unix time in ms, us or ns.
                value /= 1000
        return value * units[unit]

    def check_whole(self, entries: list[Entry]) -> None:
        """Refuse what only the whole table shows to be ambiguous."""
        marks = self.decimal_marks | self.doubtful.keys()
        for mark, (line, cell) in self.doubtful.items():
            usual = len(marks) == 1 and (mark == "." or self.separator == ";")
            if mark not in self.decimal_marks and not usual:
                raise SourceError(
                    f"{self.name}, line {line}: the {mark!r} in {cell} may mark decimals or "
                    "thousands; use one decimal mark throughout, and none for thousands"
                )
        if self.heights:
            xs, ys, _ = zip(*(entry.pose for entry in entries if entry.pose), strict=True)
            across, along, up = (max(values) - min(values) for values in (xs, ys, self.heights))
            if up > max(1.0, 5 * along, across / 3):
                raise SourceError(
                    f"{self.name}: the path runs along z and hardly along y, as in a camera's "
                    "optical frame; convert it to x forward, y left, z up"
                )
