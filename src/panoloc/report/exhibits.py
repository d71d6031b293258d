"""Which tables and figures an evaluation has. The page, the folder and the terminal share them."""

import re
from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import NamedTuple

lazy from matplotlib.figure import Figure

from panoloc.evaluation.intervals import LEVEL
from panoloc.evaluation.results import AS_TAKEN, Curve, Group, Results
from panoloc.report import tables
from panoloc.report.tables import Table
lazy from panoloc.report import charts

_MOST_MATRICES = 12  # Four rows of three fill a page.
_LONGEST_WORDS = 60  # Of a user's name within a file's, so that all of it fits in 255 bytes.


class Chart(NamedTuple):
    """A figure, which is drawn only if it is wanted."""

    draw: Callable[[], Figure]
    caption: str


class Section(NamedTuple):
    """Tables and figures on one subject, each by a name that says what it shows.

    Attributes:
        stem: Starts the name of each one's file.
        group: None for a curve.
    """

    title: str
    stem: str
    exhibits: dict[str, Table | Chart]
    group: Group | None = None

    def titled(self, table: Table) -> Table:
        """One of its tables, to stand by itself."""
        return table._replace(title=f"{self.title}. {table.title}")


def sections(results: Results) -> Iterator[Section]:
    """Each group that is shown in full, then the curves."""
    order = list(dict.fromkeys(run.name for run in results.runs))
    sets: dict[str, str] = {}
    for queries in dict.fromkeys(run.queries for run in results.runs):
        name = _words(PurePath(queries).name) or "queries"
        free = (name if n == 1 else f"{name}-{n}" for n in range(1, len(sets) + 2))
        sets[queries] = next(each for each in free if each not in sets.values())

    def stem(group: Group, condition: str) -> str:
        words = [sets[group.queries]]
        if condition != AS_TAKEN:
            words.append(_words(condition))
        if group.in_map:
            words.append("in-map")
        return "_".join(words)

    for group in results.groups_in_full():
        yield Section(group.title, stem(group, group.condition), _of(results, group, order), group)
    for curve in results.curves():
        first = curve.groups[0]
        yield Section(curve.title, stem(first, first.setup.baseline), _along(results, curve, order))


def _of(results: Results, group: Group, order: list[str]) -> dict[str, Table | Chart]:
    compared = {run.name: scores for run, scores in group.runs}
    confident = {name: scores for name, scores in compared.items() if scores.answered is not None}
    matrices = [(run.name, run.similarity) for run, _ in group.runs if run.similarity]
    # A matrix holds every query, so it is shown once: with those new to the map, if there are any.
    first_run, _ = group.runs[0]
    if group.in_map and len(first_run.scores(in_map=False)):
        matrices = []
    first = f" These are the first {_MOST_MATRICES} methods." * (len(matrices) > _MOST_MATRICES)
    found: dict[str, Table | Chart] = {
        "recall": tables.recall_table(results, group),
        "recall-at-n": Chart(
            lambda: charts.recall_at_n(compared, order),
            "The share of queries with a right place among the first N. "
            f"Bars are {LEVEL:.0%} intervals. Methods are set slightly apart, so that all show.",
        ),
        "precision-recall": Chart(
            lambda: charts.precision_recall(compared, order),
            "Each curve follows a falling threshold on similarity, or on confidence when tracked. "
            "Precision is the share of accepted queries that are right, and recall that of all.",
        ),
        "similarity-matrix": Chart(
            lambda: charts.similarities(dict(matrices[:_MOST_MATRICES])),
            f"Each method's own similarity of queries and places; lighter is more alike.{first}",
        ),
        "errors": tables.error_table(results, group),
        "error-distribution": Chart(
            lambda: charts.errors(compared, results.unit, order),
            f"Every query counts, whatever its confidence.{tables.unlike_errors(results)}",
        ),
        "cost": tables.cost_table(group),
        "recall-by-label": tables.label_table(results, group),
        "confidence": tables.confidence_table(results, group),
        "calibration": Chart(
            lambda: charts.calibration(confident, order),
            "The share of matches that were near, in each tenth of confidence. Larger markers hold "
            "more queries; below the diagonal is overconfident.",
        ),
    }
    if not matrices:
        del found["similarity-matrix"]
    if not confident:
        del found["calibration"]
    return {name: each for name, each in found.items() if isinstance(each, Chart) or each.rows}


def _along(results: Results, curve: Curve, order: list[str]) -> dict[str, Table | Chart]:
    across = tables.axis_label(curve, results.unit)
    recall, error = tables.curve_tables(results, curve)
    return {
        f"recall-and-error-against-{curve.subject}": Chart(
            lambda: charts.against(curve, across, results.unit, order),
            f"Bars are {LEVEL:.0%} intervals. Methods are set slightly apart, so that all show."
            + tables.unlike_errors(results),
        ),
        f"recall-against-{curve.subject}": recall,
        f"error-against-{curve.subject}": error,
    }


def _words(text: str) -> str:
    """Letters and digits joined by hyphens, which every file system and LaTeX take in a name."""
    return "-".join(re.findall(r"[a-z0-9]+", text.lower()))[:_LONGEST_WORDS]
