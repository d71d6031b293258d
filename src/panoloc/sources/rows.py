"""A pose table's columns and cells: their names, units and numbers."""

import logging
import math
import re
from typing import NamedTuple

import numpy as np

from panoloc.errors import SourceError
from panoloc.geometry import Pose3D, wrap
from panoloc.sources.poses import MAX_METRES, Entry, compass_yaw
from panoloc.sources.rotations import quaternion_pose

log = logging.getLogger(__name__)

LATEST_SECONDS = 1e11  # The year 5138 in Unix time. A larger time is in a smaller unit.
MAX_UNMARKED_RADIANS = 2 * math.tau  # A plain `yaw` beyond this is likely in degrees.
QUATERNION = ("qx", "qy", "qz", "qw")
MATRIX = ("r11", "r12", "r13", "tx", "r21", "r22", "r23", "ty", "r31", "r32", "r33", "tz")  # KITTI.
ROTATION = tuple(title for title in MATRIX if title[0] == "r")
LEANS = ("pitch", "roll")
NO_COMMENT = re.compile(r"#\S*\.[A-Za-z]+|#[A-Z/0]+[!?]|#N/A")  # A file, or a formula's error.
BLANKS = {"", "nan", "-nan", "na", "n/a", "#n/a", "none", "null", "-"}

# Other names for a column, which count only where its own name is missing.
SYNONYMS = {
    "filename": ("file", "image", "frame"),
    "time": ("timestamp",),
    # EuRoC's are `p_RS_R_x [m]` and `q_RS_w []`.
    **{axis: (f"t{axis}", f"prsr{axis}m", f"prsr{axis}") for axis in "xyz"},
    **{part: (f"qrs{part[1]}",) for part in QUATERNION},
}
LENGTHS = {"mm": 1e-3, "cm": 1e-2} | dict.fromkeys(("", "m", "metres", "meters"), 1.0)
ANGLES = dict.fromkeys(("", "rad", "radians"), 1.0) | dict.fromkeys(
    ("deg", "degrees", "°"), math.pi / 180
)
TIMES = {"ms": 1e-3, "us": 1e-6, "ns": 1e-9} | dict.fromkeys(("", "s", "sec", "seconds"), 1.0)
UNITS = (
    dict.fromkeys("xyz", LENGTHS)
    | dict.fromkeys(("yaw", "heading", *LEANS), ANGLES)
    | {"time": TIMES}
)


class Column(NamedTuple):
    position: int
    unit: str
    scale: float | None = 1.0  # To metres, radians or seconds. None for a unit that is unknown.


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
    return {
        title: column._replace(scale=UNITS.get(title, {"": 1.0}).get(column.unit))
        for title, column in columns.items()
    }


def is_bob(header: list[str]) -> bool:
    """A heading may run either way from either axis. Only BoB robotics' is known."""
    return {("x", "mm"), ("heading", "degrees")} <= set(map(_split_unit, header))


class RowParser:
    """Cells to entries. It raises ValueError for a bad row; its caller adds the line."""

    def __init__(self, name: str, separator: str, header: list[str]) -> None:
        self.name, self.separator, self.header = name, separator, header
        self.columns = columns = find_columns(header)
        self.titles = [_split_unit(cell) for cell in header]
        for title in ("filename", "time", "x", "y", "z", "yaw", *LEANS):
            if title in columns and self.titles.count((title, columns[title].unit)) > 1:
                raise SourceError(f"{name}: two columns are called {title}; rename one")
        if ("x" in columns) != ("y" in columns):
            raise SourceError(f"{name}: there is only one of the columns x and y; add the other")
        self.is_bob = is_bob(header)
        self.is_euroc = not columns.keys().isdisjoint(SYNONYMS["x"][1:])
        has_angles = "yaw" in columns or self.is_bob
        self.has_quaternion = not has_angles and all(part in columns for part in QUATERNION)
        self.has_matrix = not has_angles and all(part in columns for part in ROTATION)
        # BoB robotics' pitch and roll are those of whatever IMU was fitted, in its own axes.
        self.leans = [title for title in LEANS if title in columns and "yaw" in columns]
        needed = QUATERNION if self.has_quaternion else MATRIX
        self.last_needed = max((columns[t].position for t in needed if t in columns), default=0)
        self.by_row = "filename" not in columns and (self.is_bob or "time" not in columns)
        vague = columns.keys() & {"heading", "theta", "angle", "bearing"}
        if vague and not (has_angles or self.has_quaternion):
            log.warning(
                "%s: the column %r is ignored; if it runs counter-clockwise from +x, "
                "call it yaw (radians) or yaw_deg", name, min(vague)
            )  # fmt: skip
        self.decimal_marks: set[str] = set()  # Those that some number proves to be so.
        self.doubtful: dict[str, tuple[int, str]] = {}  # By mark, the first number like 1,234.
        self.line = 0

    def entry(self, cells: list[str], line: int) -> Entry | None:
        """None for an empty row, a comment or the header again."""
        self.line = line
        if "\n" in "".join(cells) and any(
            cell.partition("\n")[2].count(self.separator) > 1 for cell in cells
        ):
            raise ValueError("a quoted cell runs on over other rows; close its quote")
        if not any(cells):  # BoB robotics writes such a row for a frame with no fix.
            return Entry(line=line) if self.by_row and len(cells) > 1 else None
        if cells == self.header:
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
        x, y = self.number(cells, "x"), self.number(cells, "y")
        z = self.number(cells, "z") or 0.0
        if not (name or self.by_row) and time is None:
            if x is None and y is None:
                return None
            raise ValueError("the row has neither a filename nor a time; add one, or delete it")
        label = self.text(cells, "label")
        if (self.has_quaternion or self.has_matrix) and len(cells) <= self.last_needed:
            raise ValueError("the row is cut short; complete it, or delete it")
        if x is None or y is None:
            return Entry(None, True, label, time, name, line)
        if max(abs(x), abs(y), abs(z)) > MAX_METRES:
            raise ValueError(
                f"the position {x:g}, {y:g}, {z:g} is too far to be in metres; correct it"
            )
        pose = self.oriented(cells, x, y, z)
        return Entry(pose or Pose3D(x, y, z), pose is not None, label, time, name, line)

    def oriented(self, cells: list[str], x: float, y: float, z: float) -> Pose3D | None:
        """The row's pose, unless it has no orientation."""
        if self.has_quaternion:
            qx, qy, qz, qw = [self.number(cells, part) for part in QUATERNION]
            if qx is None or qy is None or qz is None or qw is None:
                return None
            return quaternion_pose(x, y, z, (qx, qy, qz, qw))
        if self.has_matrix:
            rotation = np.array([self.number(cells, r) for r in ROTATION], float).reshape(3, 3)
            # Files round to a few digits; other numbers in these columns miss by far more.
            if not (
                abs(rotation).max() < 2 and abs(rotation @ rotation.T - np.eye(3)).max() < 0.05
            ):
                raise ValueError("the 12 numbers aren't KITTI's 3x4 matrix; add a header")
            return Pose3D.from_matrix((x, y, z), rotation)
        if (yaw := self.yaw(cells)) is None:
            return None
        if not self.leans:
            return Pose3D(x, y, z, wrap(yaw))
        return Pose3D(x, y, z, wrap(yaw), *(self.number(cells, title) or 0.0 for title in LEANS))

    def yaw(self, cells: list[str]) -> float | None:
        if self.is_bob and "yaw" not in self.columns:
            heading = self.number(cells, "heading")
            return None if heading is None else compass_yaw(math.degrees(heading % math.tau))
        yaw = self.number(cells, "yaw")
        if yaw and abs(yaw) > MAX_UNMARKED_RADIANS and not self.columns["yaw"].unit:
            raise ValueError(
                f"a yaw of {yaw:g} looks like degrees; "
                "call the column yaw_deg, or yaw_rad if these are radians"
            )
        return yaw

    def text(self, cells: list[str], title: str) -> str:
        column = self.columns.get(title)
        return cells[column.position] if column and column.position < len(cells) else ""

    def number(self, cells: list[str], title: str) -> float | None:
        """In metres, radians or seconds. None for an empty cell or NaN."""
        column = self.columns.get(title)
        if column is None or column.position >= len(cells):
            return None
        cell = cells[column.position]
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
        if column.scale is None:
            units = ", ".join(filter(None, UNITS[title]))
            raise ValueError(f"{title} is in {column.unit!r}; use one of {units}")
        if title == "time" and not column.unit:
            while abs(value) > LATEST_SECONDS:  # Unix time in ms, us or ns.
                value /= 1000
        return value * column.scale

    def check_decimal_marks(self) -> None:
        """Refuse a number that even the whole table leaves ambiguous."""
        marks = self.decimal_marks | self.doubtful.keys()
        for mark, (line, cell) in self.doubtful.items():
            usual = len(marks) == 1 and (mark == "." or self.separator == ";")
            if mark not in self.decimal_marks and not usual:
                raise SourceError(
                    f"{self.name}, line {line}: the {mark!r} in {cell} may mark decimals or "
                    "thousands; use one decimal mark throughout, and none for thousands"
                )

    def without_doubtful_leans(self, entries: list[Entry]) -> list[Entry]:
        """Level the poses if a plain `pitch` or `roll` may be in degrees."""
        for title in self.leans:
            largest = max((abs(getattr(e.pose, title)) for e in entries if e.pose), default=0)
            limit = math.pi / 2 if title == "pitch" else math.pi
            in_degrees = self.columns["yaw"].scale != 1 or largest > limit + 0.01  # Rounding.
            if largest and in_degrees and not self.columns[title].unit:
                log.warning(
                    "%s: pitch and roll are ignored, as %s may be in degrees; call it %s_deg "
                    "or %s_rad", self.name, title, title, title,
                )  # fmt: skip
                return [e._replace(pose=e.pose and Pose3D(*e.pose[:4])) for e in entries]
        return entries
