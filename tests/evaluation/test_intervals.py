import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import norm

from panoloc.evaluation.intervals import Stretches


def drives(likeness, frames=600, count=400):
    """Standard normal series, in which each frame is so much like the last."""
    noise = np.random.default_rng(0).standard_normal((count, frames + 200))
    return lfilter([np.sqrt(1 - likeness**2)], [1, -likeness], noise)[:, 200:]


def covered(intervals, truth):
    low, high = np.transpose(intervals)
    return np.mean((low <= truth) & (truth <= high))


EACH_ITS_OWN = Stretches.of([*range(600)], [*range(600)])


@pytest.mark.parametrize("likeness", [0, 0.9])
@pytest.mark.parametrize("recall", [0.5, 0.9])
def test_recall_is_covered_however_alike_the_frames(likeness, recall):
    hits = drives(likeness) < norm.ppf(recall)
    assert 0.92 < covered([EACH_ITS_OWN.share(each) for each in hits], recall) < 0.99
    if likeness:  # The usual interval, which takes frames as independent, is far too narrow.
        shares = hits.mean(axis=1)
        half = 1.96 * np.sqrt(shares * (1 - shares) / 600)
        assert covered(np.transpose([shares - half, shares + half]), recall) < 0.6


@pytest.mark.parametrize("likeness", [0, 0.9])
def test_errors_are_covered(likeness):
    errors = np.exp(drives(likeness) / 2)
    assert 0.9 < covered([EACH_ITS_OWN.mean(each) for each in errors], np.exp(1 / 8)) < 0.99
    assert 0.9 < covered([EACH_ITS_OWN.median(each) for each in errors], 1) < 0.99


def test_repeats_add_no_certainty():
    hits, frames = np.arange(50) % 7 > 0, [*range(50)]
    once = Stretches.of(frames, frames).share(hits)
    turned = Stretches.of(frames * 8, frames * 8).share(np.tile(hits, 8))
    slow = Stretches.of([*range(400)], np.repeat(frames, 8).tolist()).share(np.repeat(hits, 8))
    assert turned == pytest.approx(once) and slow == pytest.approx(once)


def test_a_perfect_score_and_a_single_query_leave_doubt():
    low, high = EACH_ITS_OWN.share(np.ones(600, bool))
    assert 0.98 < low < high == 1
    assert Stretches.of([3], [0]).share(np.ones(1, bool)).low < 0.05
