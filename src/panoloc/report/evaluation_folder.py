"""An evaluation as a folder: CSV for programs, and figures and tables for a paper."""

import csv
import logging
import os
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from panoloc.evaluation.results import Results
from panoloc.phrases import counted
from panoloc.report.cells import spreadsheet_safe
from panoloc.report.exhibits import Chart, sections
from panoloc.report.figures import pdf, svg
from panoloc.report.files import PDF, SVG, check_output, files_at_stake
from panoloc.report.latex import SIGNATURE, latex
from panoloc.report.rows import Row, label_rows, query_rows, summary_rows

log = logging.getLogger(__name__)

_CSV_FILES = {
    "summary.csv": summary_rows,
    "queries.csv": query_rows,
    "labels.csv": label_rows,
}
_CHARTS = (
    *("recall-at-n", "precision-recall", "similarity-matrix", "error-distribution", "calibration"),
    "recall-and-error-against-*",
)
_TABLES = (
    *("recall", "errors", "cost", "recall-by-label", "confidence"),
    *("recall-against-*", "error-against-*"),
)
#: What `write_files` writes.
CONTENTS = {
    **dict.fromkeys(_CSV_FILES, rb"method,tracked,queries,condition,"),
    **{f"*_{chart}.svg": SVG for chart in _CHARTS},
    **{f"*_{chart}.pdf": PDF for chart in _CHARTS},
    **{f"*_{table}.tex": re.escape(SIGNATURE.encode()) for table in _TABLES},
}


def write_files(results: Results, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
    """Write the CSV files, each figure as PDF and SVG, and each table as LaTeX."""
    check_output(folder, overwrite=overwrite, holding=CONTENTS)
    folder = Path(folder)
    written = write_rows(results, folder)
    for section in sections(results):
        for name, exhibit in section.exhibits.items():
            if isinstance(exhibit, Chart):
                drawing = exhibit.draw()
                files = {"pdf": pdf(drawing), "svg": svg(drawing).encode()}
            else:
                files = {"tex": latex(section.titled(exhibit)).encode()}
            for suffix, content in files.items():
                written.append(folder / f"{section.stem}_{name}.{suffix}")
                written[-1].write_bytes(content)
    if old := sorted(files_at_stake(folder, CONTENTS).keys() - written):
        count = counted(len(old), "file")
        log.warning("%s: still holds %s of an earlier run, such as %s.", folder, count, old[0].name)


def write_rows(results: Results, folder: Path) -> list[Path]:
    """Write the CSV files that have rows, and return them. The caller has checked the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    files = {folder / name: rows(results) for name, rows in _CSV_FILES.items()}
    return [path for path, rows in files.items() if _write_csv(path, rows)]


def _write_csv(path: Path, rows: Iterator[Row]) -> bool:
    """Through a draft, so that a kill leaves the rows of the methods before."""
    if not (first := next(rows, None)):
        return False
    draft = path.with_name(f".{path.name}.draft")
    try:
        with draft.open("w", newline="", encoding="utf-8", errors="replace") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(first)
            writer.writerows(map(spreadsheet_safe, each.values()) for each in chain([first], rows))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return True
