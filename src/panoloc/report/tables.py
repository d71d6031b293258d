"""An evaluation as tables for people, with rounded figures."""

import shutil
import textwrap
from collections.abc import Callable, Mapping
from itertools import zip_longest
from typing import Any, NamedTuple

from panoloc.evaluation.intervals import LEVEL
from panoloc.evaluation.metrics import HEADING_FAILURE_DEG, JUMP, Scores
from panoloc.evaluation.results import Curve, Group, Results
from panoloc.evaluation.truth import with_unit
from panoloc.phrases import counted
from panoloc.report.rows import RECALL_AT, all_figures

type Form = str | Scaled

INTERVALS = f"Brackets hold {LEVEL:.0%} intervals, which allow for frames in a row being alike."
# For each thing that a curve varies: its axis, and the heading of one level.
_VARIED = {
    "noise": ("Noise (grey levels)", "Noise {level:g}"),
    "occlusion": ("Share of the view hidden", "Occlusion {level:g}"),
    "light": ("Change of light", "Light {level:g}"),
    "tilt_deg": ("Tilt (degrees)", "Tilt {level:g} deg"),
    "spacing": ("Map spacing ({unit})", "{distance} apart ({places})"),
}


class Scaled(NamedTuple):
    """How to show a figure that may have an interval beside it."""

    digits: str
    scale: float = 1


_PERCENT = Scaled("{:.1f}", 100)


class Table(NamedTuple):
    """For people. `rule` says how its figures were judged."""

    title: str
    columns: list[str]
    rows: list[list[str]]
    rule: str

    def as_text(self) -> str:
        """Headings wrap over several lines, and columns that the terminal can't hold go below."""
        room = shutil.get_terminal_size().columns
        widths = [
            max(map(len, [*heading.split(), *(row[number] for row in self.rows)]))
            for number, heading in enumerate(self.columns)
        ]
        wrapped = [textwrap.wrap(*each)[::-1] for each in zip(self.columns, widths, strict=True)]
        headings = list(zip_longest(*wrapped, fillvalue=""))[::-1]
        rows = [*headings, ["-" * width for width in widths], *self.rows]
        blocks: list[list[str]] = []
        for number, width in enumerate(widths[1:], 1):
            if not blocks or len(blocks[-1][0]) + 2 + width > room:
                blocks.append([row[0].ljust(widths[0]) for row in rows])
            for line, row in enumerate(rows):
                blocks[-1][line] += row[number].rjust(2 + width)
        body = "\n\n".join("\n".join(filter(None, map(str.rstrip, block))) for block in blocks)
        return "\n".join([self.title, body, textwrap.fill(self.rule, min(room, 100)), ""])


def recall_table(results: Results, group: Group) -> Table:
    columns = {
        "recall_1": ("Recall at 1 (%)", _PERCENT),
        **{f"recall_{n}": (f"At {n}", _PERCENT) for n in RECALL_AT[1:]},
        "recall_at_full_precision": ("At full precision", _PERCENT),
        "label_accuracy": ("Same label", _PERCENT),
    }
    rule = f"Queries: {len(group.runs[0][1]):,}. {results.rule} {INTERVALS}"
    return _table("Recall", group, columns, rule)


def error_table(results: Results, group: Group) -> Table:
    digits, unit = _digits(results), results.unit
    columns: dict[str, tuple[str, Form]] = {
        "mean_error": (f"Mean error ({unit})", Scaled(digits)),
        "median_error": (f"Median error ({unit})", Scaled(digits)),
        "heading_error_deg": ("Heading error (deg)", "{:.2f}"),
        "heading_failures": ("Heading failures", "{:.1%}"),
    }
    rule = "Every query counts, whatever its confidence."
    if any(scores.heading_failures is not None for _, scores in group.runs):
        rule += f" A heading over {HEADING_FAILURE_DEG} degrees off fails and is not in the mean."
    return _table("Errors", group, columns, rule + unlike_errors(results))


def unlike_errors(results: Results) -> str:
    """A caveat for every exhibit of errors, if only some methods' poses were measured."""
    measured = {run.method.name: run.method.keeps_views for run in results.runs}
    if len(set(measured.values())) < 2:
        return ""
    names = ", ".join(name for name, keeps_views in measured.items() if keeps_views)
    return (
        f" These errors are not like for like: poses were measured on the images only for {names}."
        " The others give the matched place's. --keep-views or --no-views treats all alike."
    )


def cost_table(group: Group) -> Table:
    columns = {
        "ms_per_query": ("Time for a query (ms)", "{:.2f}"),
        "descriptor_bytes": ("Descriptor bytes", "{:,}"),
        "file_bytes": ("File bytes", "{:,.0f}"),
    }
    return _table("Cost", group, columns, "Times are medians. Bytes are for one place.")


def curve_tables(results: Results, curve: Curve) -> tuple[Table, Table]:
    """Recall at 1 and the median error, with a column for each level."""
    headings = [
        _VARIED[curve.varied][1].format(
            level=level,
            distance=with_unit(level, results.unit),
            places=counted(group.setup.places, "place"),
        )
        for level, group in zip(curve.levels, curve.groups, strict=True)
    ]

    def tabled(title: str, cell: Callable[[Scores], str], rule: str) -> Table:
        rows = [
            [name, *(cell(line[level]) if level in line else "-" for level in curve.levels)]
            for name, line in curve.lines().items()
        ]
        return Table(title, ["Method", *headings], rows, rule)

    def recall(scores: Scores) -> str:
        return _ranged("{:.1f}", *(100 * v for v in (scores.recall(), *scores.recall_interval())))

    def error(scores: Scores) -> str:
        return _ranged(_digits(results), scores.median_error, *scores.median_error_interval)

    return (
        tabled("Recall at 1 (%)", recall, f"{results.rule} {INTERVALS}"),
        tabled(f"Median error ({results.unit})", error, INTERVALS + unlike_errors(results)),
    )


def axis_label(curve: Curve, unit: str) -> str:
    return _VARIED[curve.varied][0].format(unit=unit)


def confidence_table(results: Results, group: Group) -> Table:
    columns = {
        "answered": ("Answered at the default confidence", "{:.1%}"),
        "answers_near": ("Answers that are near", "{:.1%}"),
        "calibration_error": ("Calibration error", "{:.1%}"),
        "first_fix_frames": ("Frames to first fix", "{:g}"),
        "starts": ("Starts", "{}"),
        "starts_never_fixed": ("Never fixed", "{}"),
        "recovery_frames": ("Frames to recovery", "{:g}"),
        "jumps": ("Jumps", "{}"),
        "jumps_never_recovered": ("Never recovered", "{}"),
    }
    rule = group.setup.near_rule
    if any(run.tracked for run, _ in group.runs):
        rule += (
            " Frames are medians, counted to the first near answer after a start or a jump of "
            f"over {JUMP} usual steps; they include staged kidnappings."
        )
    return _table("Confidence", group, columns, rule)


def label_table(results: Results, group: Group) -> Table:
    parts = [scores.by_label() for _, scores in group.runs]
    rows = [
        [label, f"{len(first):,}", *(_label_cell(part[label]) for part in parts)]
        for label, first in parts[0].items()
    ]
    rule = f"Recall at 1, and in brackets the share matched to the same label. {results.rule}"
    return Table("By label", ["Label", "Queries", *(run.name for run, _ in group.runs)], rows, rule)


def _label_cell(scores: Scores) -> str:
    same = scores.label_accuracy
    return f"{scores.recall():.0%}" + ("" if same is None else f" ({same:.0%})")


def _table(title: str, group: Group, columns: Mapping[str, tuple[str, Form]], rule: str) -> Table:
    """Leaves out the columns, and the methods, that have no figure."""
    figures = {run.name: all_figures(run, scores) for run, scores in group.runs}
    used = [key for key in columns if any(row[key] is not None for row in figures.values())]
    rows = [
        [name, *(_cell(row, key, columns[key][1]) for key in used)]
        for name, row in figures.items()
        if any(row[key] is not None for key in used)
    ]
    return Table(title, ["Method", *(columns[key][0] for key in used)], rows, rule)


def _cell(row: Mapping[str, Any], key: str, form: Form) -> str:
    if row[key] is None:
        return "-"
    if isinstance(form, str):
        return form.format(row[key])
    keys = (key, f"{key}_low", f"{key}_high") if f"{key}_low" in row else (key,)
    return _ranged(form.digits, *(form.scale * row[each] for each in keys))


def _ranged(digits: str, value: float | None, *interval: float) -> str:
    ends = ", ".join(map(digits.format, interval))
    return digits.format(value) + (f" [{ends}]" if ends else "")


def _digits(results: Results) -> str:
    return "{:.3f}" if results.unit == "m" else "{:.1f}"
