import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from panoloc.errors import MethodError
from panoloc.evaluation import Scores
from panoloc.evaluation.image_sets import ImageSet, Record
from panoloc.evaluation.metrics import waits
from panoloc.evaluation.sweeps import make_methods
from panoloc.evaluation.truth import Answer, Judge, thinned
from panoloc.geometry import Pose


def record(x, y=0.0, yaw=0.0, label="", number=0):
    return Record(number, str(number), Pose(x, y, yaw), True, label, b"")


def places_at(points):
    records = [record(*p, label="ab"[p[0] >= 2], number=n) for n, p in enumerate(points)]
    return ImageSet("map", None, records)


LINE = places_at([(x, 0) for x in range(30)])


def judged(x, ranking, score=0.0, tolerance=0.0, turn=0.0, label="", **answer):
    answer = Answer([LINE.records[n] for n in ranking], score, **answer)
    return Judge(LINE, "poses", tolerance, False).outcome(record(x, label=label), turn, answer)


@pytest.mark.parametrize(
    "x, ranking, tolerance, rank, near",
    [
        (1.2, [1, 2, 3], 0, 1, True),
        (1.2, [2, 1, 3], 0, 2, True),
        (1.5, [2], 0, 1, True),
        (1.5, [1], 0, 1, True),
        (1.2, [5, 3, 1], 0, 3, False),
        (1.2, [*range(5, 24), 1], 0, 20, False),
        (1.2, [*range(5, 25), 1], 0, None, False),
        (1.2, [3], 2, 1, True),
    ],
)
def test_the_rule(x, ranking, tolerance, rank, near):
    outcome = judged(x, ranking, tolerance=tolerance)
    assert (outcome.rank, outcome.near) == (rank, near)


def test_errors_use_the_answered_pose_and_the_artificial_turn():
    outcome = judged(1.2, [1], turn=3.1, pose=Pose(1.2, 0.1, -3.1), relative_yaw=-3.1)
    assert (outcome.error, outcome.heading_error) == pytest.approx((0.1, math.tau - 6.2))
    headless = judged(1.2, [1], pose=Pose(1, 0))
    assert (headless.error, headless.heading_error) == (pytest.approx(0.2), None)


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans()), min_size=1, max_size=12))
def test_precision_and_recall_equal_a_literal_sweep(answers):
    scores = Scores([judged(0, [0 if right else 9], score) for score, right in answers])
    thresholds = sorted({score for score, _ in answers}, reverse=True)
    accepted = [[right for score, right in answers if score >= t] for t in thresholds]
    precision, recall = scores.precision_recall()
    assert precision == pytest.approx([np.mean(each) for each in accepted])
    assert recall == pytest.approx([sum(each) / len(answers) for each in accepted])
    flawless = max((len(each) for each in accepted if all(each)), default=0)
    assert scores.recall_at_full_precision == pytest.approx(flawless / len(answers))


def test_heading_failures_are_counted_apart():
    scores = Scores([judged(0, [0], relative_yaw=math.radians(d)) for d in (0.5, -2.5, 9, 170)])
    assert scores.heading_failures == 0.25
    assert scores.mean_heading_error_deg == pytest.approx(4)
    assert scores.heading_histogram()[[0, 2, -1]].tolist() == [0.25] * 3


def test_accuracy_by_label():
    scores = Scores(
        [judged(0, [1], label="a"), judged(0, [5], label="a"), judged(5, [5], label="b")]
    )
    assert scores.label_accuracy == pytest.approx(2 / 3)
    parts = {label: (s.recall(), s.label_accuracy) for label, s in scores.by_label().items()}
    assert parts == {"a": (0, 0.5), "b": (1, 1)}


def test_calibration_compares_stated_with_observed():
    answers = [(0.9, 0), (1.0, 9), (0.1, 9), (0.1, 9)]
    scores = Scores([judged(0, [place], confidence=stated) for stated, place in answers])
    assert np.array(scores.calibration()) == pytest.approx(
        np.array([[0.1, 0.95], [0, 0.5], [2, 2]])
    )
    assert scores.calibration_error == pytest.approx((0.1 + 0.45) / 2)


def test_waits_count_frames_from_the_start_and_from_each_jump():
    steps = [(0, 0, False), (1, 1, True), (2, 2, True), (20, 3, True), (21, 21, False)]
    steps += [(22, 22, True), (23, 23, True), (5, 24, True), (6, 6, False)]
    first, again = waits([[judged(x, [n], answered=sure) for x, n, sure in steps]], spacing=1)
    assert (first.frames, again.frames) == ((2,), (3, math.inf))
    assert (first.median, again.median, again.never) == (2, None, 1)


def test_thinning_a_grid_gives_a_grid():
    grid = places_at([(x / 10, y / 10) for y in range(7) for x in range(7)])
    kept = thinned(grid, 0.2)
    assert [r.pose[:2] for r in kept.records] == [
        (x / 10, y / 10) for y in (0, 2, 4, 6) for x in (0, 2, 4, 6)
    ]
    shuffled = kept.only(kept.records[n] for n in np.random.default_rng(0).permutation(16))
    assert Judge(kept, "poses", 0, False).spacing == pytest.approx(0.2)
    assert Judge(shuffled, "poses", 0, False).spacing < 0.3


def test_a_parameter_takes_several_values():
    methods = make_methods(["fourier:terms=2, 4", "hog", "hog"])
    assert list(methods) == ["fourier:terms=2", "fourier:terms=4", "hog", "hog (2)"]
    assert methods["fourier:terms=4"].terms == 4
    with pytest.raises(MethodError, match="terms"):
        make_methods(["fourier:terms=2,x"])
