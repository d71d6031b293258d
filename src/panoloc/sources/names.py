"""What file names say: order, time, and the poses of COLD, VPR and grid data sets."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

from panoloc.errors import SourceError
from panoloc.phrases import option
from panoloc.sources.poses import Entry, compass_yaw, entry_at

NUMBER = r"[-+]?\d+(?:\.\d+)?"
COLD = re.compile(rf"t({NUMBER})_x({NUMBER})_y({NUMBER})_a({NUMBER})\.\w+", re.IGNORECASE)
VPR = re.compile(rf"@({NUMBER})@({NUMBER})@(.*)")
# Seconds with decimals, as TUM has them, or Unix time in s, ms, us or ns, as EuRoC has it.
STAMP = re.compile(r"(?:(\d+\.\d{3,})|(?:\D*[_-])?(1\d{9})(?:\.(\d+)|((?:\d{3}){0,3})))\.\w+")
DIGITS = re.compile(r"(\d+)")


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Sorts image2 before image10, whatever the letter case."""
    parts: list[str | int] = list(DIGITS.split(name.casefold()))
    parts[1::2] = map(int, parts[1::2])
    return parts, name


def name_time(name: str) -> float | None:
    if stamp := STAMP.fullmatch(name):
        return float(stamp[1] or f"{stamp[2]}.{stamp[3] or stamp[4]}")
    cold = COLD.fullmatch(name)
    return float(cold[1]) if cold else None


def name_pose(name: str) -> Entry | None:
    """The pose in a COLD or VPR name."""
    if cold := COLD.fullmatch(name):
        return entry_at(float(cold[2]), float(cold[3]), float(cold[4]))
    if vpr := VPR.fullmatch(name):
        heading = "".join(vpr[3].split("@")[6:7])
        yaw = compass_yaw(float(heading)) if re.fullmatch(NUMBER, heading) else None
        return entry_at(float(vpr[1]), float(vpr[2]), yaw)
    return None


def check_one_zone(source: str, names: Sequence[str]) -> None:
    """Eastings of different UTM zones don't share a frame."""
    fields = (vpr[3].split("@")[0] for vpr in map(VPR.fullmatch, names) if vpr)
    zones = sorted({int(field) for field in fields if field.isdecimal()})
    if len(zones) > 1:
        raise SourceError(f"{source}: the names are in UTM zones {zones}; map each zone by itself")


def cold_label_file(folder: Path) -> Path:
    return folder.absolute().parent / "localization" / "places.lst"


def cold_labels(folder: Path) -> dict[str, str]:
    """The room of each image, if `folder` is a camera's in a COLD sequence."""
    path = cold_label_file(folder)
    if not path.is_file():
        return {}
    try:
        rows = [line.split(maxsplit=1) for line in path.read_text("utf-8-sig").splitlines()]
    except OSError, UnicodeDecodeError:
        raise SourceError(f"{path}: can't be read as UTF-8 text; save it again") from None
    return {row[0]: row[1].strip() for row in rows if len(row) == 2}


def is_grid_pattern(text: str) -> bool:
    return "{x}" in text or "{y}" in text


def grid_poses(pattern: str, spacing: float | None, names: Sequence[str]) -> list[Entry | None]:
    """Positions from indices in names, such as `cv_{x}_{y}_*`. The suffix may be left off."""
    if pattern.count("{x}") != 1 or pattern.count("{y}") != 1 or re.search(r"}[*?]*{", pattern):
        raise SourceError(f"{pattern}: a grid needs {{x}} and {{y}} once each, with text between")
    if spacing is None or not 0 < spacing < math.inf:
        raise SourceError(
            f"{pattern}: a grid needs its step in metres; pass {option('spacing')}, "
            f"or to evaluate {option('grid_spacing')}"
        )
    wildcards = {"*": ".*?", "?": "."} | {
        f"{{{axis}}}": rf"(?<!\d)(?P<{axis}>{NUMBER})(?!\d)" for axis in "xy"
    }
    parts = re.split(r"(\{[xy]\}|\*|\?)", re.sub(r"\*+", "*", pattern))
    expression = "".join(wildcards.get(part, re.escape(part)) for part in parts)
    grid = re.compile(expression + r"(?:\.[a-z]+)?", re.IGNORECASE)
    return [
        entry_at(float(found["x"]) * spacing, float(found["y"]) * spacing) if found else None
        for found in map(grid.fullmatch, names)
    ]
