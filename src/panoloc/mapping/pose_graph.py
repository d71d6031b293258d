"""Pose graph optimisation over similarities, as in monocular SLAM (Strasdat et al., 2010).

Each keyframe i has a rotation R, a position t and a scene distance D. An edge measured its end j
from its start i, in units of that distance, so its residuals are

    R_i' (t_j - t_i) / D_i - position,    log(R_i' R_j rotation'),    log(D_j / D_i) - growth.

Everything else that is known is one more term. Gauss-Newton solves them together. Doubtful terms
get Cauchy's kernel, from wide to narrow, so that a false loop closure bends nothing in the end.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial.transform import Rotation

from panoloc.maps.graph import Numbers

type Doubles = NDArray[np.float64]

#: For each keyframe: x, y, z; turns about the map's axes; the log of its scene distance.
UNKNOWNS = 7
#: Standard errors at which a doubtful term has lost half its weight, round by round.
_KERNELS = (300, 100, 30, 15, 8, 5, 5, 5, 5, 5, 5, 5)
_DAMPING = 1e-6
_BATCH = 2048  # Terms that are added to the normal equations at once. Each takes 8 kB meanwhile.


class Nodes(NamedTuple):
    """(n, 3) positions, (n, 3, 3) rotations, and (n,) logs of scene distances."""

    positions: Doubles
    rotations: Doubles
    scales: Doubles

    def moved(self, steps: Doubles) -> Nodes:
        turns = Rotation.from_rotvec(steps[:, 3:6]).as_matrix()
        return Nodes(
            self.positions + steps[:, :3],
            turns @ self.rotations,
            self.scales + steps[:, 6].clip(-1, 1),
        )


class Linearised(NamedTuple):
    """Some terms of m residuals each, at the present estimate. All are of unit variance.

    Attributes:
        nodes: (terms, k) The keyframes that each depends on.
        residuals: (terms, m)
        jacobians: (terms, m, k * UNKNOWNS)
        slack: (terms,) How many times wider than the round's its kernel is.
    """

    nodes: Numbers
    residuals: Doubles
    jacobians: Doubles
    slack: Doubles


type Term = Callable[[Nodes], Linearised]


def relative(
    ends: Numbers, measured: Nodes, information: Doubles, slack: Doubles, *, metric: bool = False
) -> Term:
    """Steps between keyframes.

    Args:
        ends: (edges, 2)
        measured: Each end as its start measured it; the scale is the growth.
        information: (edges, 7, 7)
        metric: The positions are in the map's unit, and not in scene distances.
    """
    whiten = np.linalg.cholesky(information + 1e-9 * np.eye(UNKNOWNS)).mT

    def linearised(nodes: Nodes) -> Linearised:
        start, end = ends.T
        back = nodes.rotations[start].mT
        shrunk = back if metric else back * np.exp(-nodes.scales[start])[:, None, None]
        offset = nodes.positions[end] - nodes.positions[start]
        seen = (shrunk @ offset[..., None])[..., 0]
        turn = Rotation.from_matrix(
            back @ nodes.rotations[end] @ measured.rotations.mT, assume_valid=True
        ).as_rotvec()
        growth = nodes.scales[end] - nodes.scales[start] - measured.scales
        residuals = np.column_stack([seen - measured.positions, turn, growth])
        jacobians = np.zeros((len(ends), UNKNOWNS, 2, UNKNOWNS))
        jacobians[:, :3, 1, :3], jacobians[:, 3:6, 1, 3:6], jacobians[:, 6, 1, 6] = shrunk, back, 1
        jacobians[:, :, 0] = -jacobians[:, :, 1]
        jacobians[:, :3, 0, 3:6], jacobians[:, :3, 0, 6] = (
            shrunk @ _cross(offset),
            -seen * (not metric),
        )
        both = jacobians.reshape(-1, UNKNOWNS, 2 * UNKNOWNS)
        return Linearised(ends, (whiten @ residuals[..., None])[..., 0], whiten @ both, slack)

    return linearised


def upright(numbers: Numbers, zeniths: Doubles, sigmas: Doubles) -> Term:
    """That these directions in the keyframes' views point straight up."""

    def linearised(nodes: Nodes) -> Linearised:
        up = (nodes.rotations[numbers] @ zeniths[..., None])[..., 0]
        jacobians = np.zeros((len(numbers), 2, UNKNOWNS))
        jacobians[:, :, 3:6] = -_cross(up)[:, :2] / sigmas[:, None, None]
        return Linearised(
            numbers[:, None], up[:, :2] / sigmas[:, None], jacobians, np.full(len(numbers), 0.5)
        )

    return linearised


def near(numbers: Numbers, positions: Doubles, sigmas: Doubles) -> Term:
    """That the keyframes lie at these (n, 3) positions, with (3,) standard errors, as by GPS."""

    def linearised(nodes: Nodes) -> Linearised:
        jacobians = np.broadcast_to(
            np.eye(3, UNKNOWNS) / sigmas[:, None], (len(numbers), 3, UNKNOWNS)
        )
        residuals = (nodes.positions[numbers] - positions) / sigmas
        return Linearised(numbers[:, None], residuals, jacobians, np.full(len(numbers), 0.5))

    return linearised


def optimised(nodes: Nodes, terms: Sequence[Term], free: NDArray[np.bool_]) -> Nodes:
    """`free` is (n, UNKNOWNS), and False for what must stay as it is."""
    count = int(free.sum())
    if not count:
        return nodes
    # Whatever is fixed goes to one spare unknown, which is then cut off.
    columns = np.where(free, free.cumsum().reshape(free.shape) - 1, count)
    for kernel in _KERNELS:
        steps = np.zeros(free.shape)
        steps[free] = _solved(
            *_normal_equations((term(nodes) for term in terms), columns, count, kernel)
        )
        nodes = nodes.moved(steps)
        if kernel == _KERNELS[-1] and abs(steps[:, 3:]).max() < 1e-4:
            break
    return nodes


def _normal_equations(
    terms: Iterable[Linearised], columns: Numbers, count: int, kernel: float
) -> tuple[sparse.csc_array[np.float64], Doubles]:
    """Their matrix and gradient. `columns` gives each unknown's, or `count` for a fixed one."""
    normal = sparse.eye_array(count + 1, format="csc") * _DAMPING
    gradient = np.zeros(count + 1)
    for at, residuals, jacobians, slack in _in_batches(terms):
        weights = 1 / (1 + np.square(residuals).sum(axis=1) / np.square(kernel * slack))
        weighted = jacobians.mT * weights[:, None, None]
        own = columns[at].reshape(len(at), at.shape[1] * UNKNOWNS)
        gradient += np.bincount(own.ravel(), (weighted @ residuals[..., None]).ravel(), count + 1)
        rows, across = np.broadcast_arrays(own[:, :, None], own[:, None, :])
        normal = normal + sparse.csc_array(
            ((weighted @ jacobians).ravel(), (rows.ravel(), across.ravel())), normal.shape
        )
    return normal[:count, :count], gradient[:count]


def _solved(normal: sparse.csc_array[np.float64], gradient: Doubles) -> Doubles:
    """The factors are the largest thing in a build, so they last no longer than this."""
    factors = splu(normal, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
    return -factors.solve(gradient)


def _in_batches(terms: Iterable[Linearised]) -> Iterator[Linearised]:
    for term in terms:
        for first in range(0, len(term.nodes), _BATCH):
            yield Linearised._make(part[first : first + _BATCH] for part in term)


def _cross(vectors: Doubles) -> Doubles:
    """(n, 3, 3) The matrices that take the cross product with each vector."""
    return np.asarray(np.cross(np.eye(3), vectors[:, None, :]))
