import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from panoloc.mapping.pose_graph import UNKNOWNS, Nodes, near, optimised, relative, upright

COUNT = 24
RING = np.array([(n, (n + hop) % COUNT) for hop in (1, 2) for n in range(COUNT)])


def ring(rng):
    """Keyframes round a circle, each with some height, lean and scene distance of its own."""
    angles = np.arange(COUNT) * math.tau / COUNT
    positions = np.column_stack([3 * np.cos(angles), 3 * np.sin(angles), rng.normal(0, 0.1, COUNT)])
    turns = np.column_stack([angles, rng.normal(0, 0.1, (COUNT, 2))])
    return Nodes(
        positions, Rotation.from_euler("ZYX", turns).as_matrix(), rng.normal(1, 0.2, COUNT)
    )


def steps(nodes, ends, *, metric=False):
    start, end = ends.T
    back = nodes.rotations[start].mT
    offsets = np.einsum("nij,nj->ni", back, nodes.positions[end] - nodes.positions[start])
    units = 1 if metric else np.exp(nodes.scales[start, None])
    return Nodes(
        offsets / units, back @ nodes.rotations[end], nodes.scales[end] - nodes.scales[start]
    )


def edges(ends, measured, **options):
    information = np.tile(np.eye(UNKNOWNS) / 0.003**2, (len(ends), 1, 1))
    return relative(ends, measured, information, np.ones(len(ends)), **options)


@pytest.mark.parametrize("kind", ["relative", "metric", "upright", "near"])
def test_the_jacobians_are_those_of_finite_differences(kind):
    rng = np.random.default_rng(0)
    nodes, every = ring(rng), np.arange(COUNT)
    term = {
        "relative": edges(RING, steps(nodes, RING)),
        "metric": edges(RING, steps(nodes, RING, metric=True), metric=True),
        "upright": upright(every, nodes.rotations[:, 2], np.full(COUNT, 0.02)),
        "near": near(every, nodes.positions, np.array([1.0, 2.0, 3.0])),
    }[kind]
    at, residuals, jacobians, _ = term(nodes)
    assert abs(residuals).max() < 1e-9
    for change in rng.normal(0, 1e-6, (5, COUNT, UNKNOWNS)):
        found = term(nodes.moved(change)).residuals - term(nodes.moved(-change)).residuals
        expected = np.einsum("nij,nj->ni", jacobians, 2 * change[at].reshape(len(at), -1))
        assert found == pytest.approx(expected, rel=1e-4, abs=1e-10)


def test_one_false_loop_closure_bends_nothing():
    rng = np.random.default_rng(0)
    truth = ring(rng)
    free = np.tile(np.arange(COUNT)[:, None] > 0, UNKNOWNS)
    start = truth.moved(rng.normal(0, 0.01, free.shape).cumsum(axis=0) * free)
    true = edges(RING, steps(truth, RING).moved(rng.normal(0, 0.001, (len(RING), UNKNOWNS))))
    # It takes opposite sides of the circle for neighbours.
    false = edges(np.array([(3, 15)]), steps(truth, np.array([(3, 4)])))
    clean, misled = (optimised(start, terms, free) for terms in ([true], [true, false]))
    assert (
        abs(clean.positions - truth.positions).max()
        < 0.03
        < abs(start.positions - truth.positions).max() / 2
    )
    assert abs(misled.positions - clean.positions).max() < 0.01
    assert np.array_equal(misled.positions[0], truth.positions[0])
