"""An evaluation as rows for programs, to be written as CSV or JSON lines."""

import math
from collections.abc import Iterator, Mapping

from panoloc.evaluation.metrics import Scores
from panoloc.evaluation.results import Results, Run
from panoloc.report.cells import Cell

type Row = dict[str, Cell]

RECALL_AT = (1, 2, 3, 5, 10, 20)


def summary_rows(results: Results) -> Iterator[Row]:
    for group in results.groups():
        for run, scores in group.runs:
            rules = {"unit": results.unit, "rule": f"{results.rule} {run.setup.near_rule}"}
            figures = _figures(run, scores) | _waits(run) | rules
            cells = {"in_map": int(group.in_map), **figures}
            yield _row(results, run, cells, _further_figures(scores))


def label_rows(results: Results) -> Iterator[Row]:
    for group in results.groups():
        for run, scores in group.runs:
            for label, part in scores.by_label().items():
                figures = {**_figures(run, part), "unit": results.unit, "rule": results.rule}
                cells = {"in_map": int(group.in_map), "label": label, **figures}
                yield _row(results, run, cells, _further_figures(part))


def query_rows(results: Results) -> Iterator[Row]:
    for run in results.runs:
        for each in run.outcomes:
            heading = each.heading_error
            cells: Row = {
                "in_map": int(each.in_map),
                "frame": each.query.name,
                "label": each.query.label,
                "rotation_deg": math.degrees(each.turn),
                "place_frame": each.match.name,
                "place_label": each.match.label,
                "nearest_frame": each.nearest.name,
                "right_rank": each.rank,
                "near": int(each.near),
                "place_distance": each.match_distance,
                "error": each.error,
                "unit": results.unit,
                "heading_error_deg": None if heading is None else math.degrees(heading),
                "score": each.score,
                "confidence": each.confidence,
                "answered": None if each.answered is None else int(each.answered),
                "ms": None if each.seconds is None else 1000 * each.seconds,
            }
            yield _row(results, run, cells, {})


def all_figures(run: Run, scores: Scores) -> Row:
    """By the name of each one's column."""
    return _figures(run, scores) | _further_figures(scores) | _waits(run)


def _figures(run: Run, scores: Scores) -> Row:
    return {
        "count": len(scores),
        "recall_1": scores.recall(1),
        "recall_2": scores.recall(2),
        "recall_3": scores.recall(3),
        "recall_at_full_precision": scores.recall_at_full_precision,
        "mean_error": scores.mean_error,
        "median_error": scores.median_error,
        "heading_error_deg": scores.mean_heading_error_deg,
        "heading_failures": scores.heading_failures,
        "label_accuracy": scores.label_accuracy,
        "answered": scores.answered,
        "answers_near": scores.answers_near,
        "calibration_error": scores.calibration_error,
        "ms_per_query": scores.milliseconds,
        "descriptor_bytes": run.method.descriptor_bytes,
        "file_bytes": run.method.file_bytes,
    }


def _further_figures(scores: Scores) -> Row:
    intervals = {
        "recall_1": scores.recall_interval(),
        "mean_error": scores.mean_error_interval,
        "median_error": scores.median_error_interval,
    }
    cells: Row = {f"recall_{n}": scores.recall(n) for n in RECALL_AT[3:]}
    for name, (low, high) in intervals.items():
        cells |= {f"{name}_low": low, f"{name}_high": high}
    return cells


def _waits(run: Run) -> Row:
    cells: Row = {
        "first_fix_frames": run.first_fix.median,
        "starts": len(run.first_fix.frames),
        "starts_never_fixed": run.first_fix.never,
        "recovery_frames": run.recovery.median,
        "jumps": len(run.recovery.frames),
        "jumps_never_recovered": run.recovery.never,
    }
    return cells if run.tracked else dict.fromkeys(cells)


def _row(results: Results, run: Run, cells: Mapping[str, Cell], last: Row) -> Row:
    """Every row carries what is needed to repeat it, so that files can be joined or cut.

    `last` goes at the end, so that the columns of 0.1.0 keep their positions.
    """
    return {
        "method": run.method.name,
        "tracked": int(run.tracked),
        "queries": run.queries,
        "condition": run.condition,
        **_rounded(cells),
        "parameters": run.method.parameters,
        **results.settings,
        "places": run.setup.places,
        **run.setup.levels,
        **_rounded(last),
    }


def _rounded(cells: Mapping[str, Cell]) -> Row:
    return {key: float(f"{v:.7g}") if isinstance(v, float) else v for key, v in cells.items()}
