"""Uses every function, argument and attribute of release 0.1.0's package. Run it on two ranks."""

import logging.handlers

import numpy as np
import pairsum
import pytest
from mpi4py import MPI
from numpy.testing import assert_allclose
from scipy.sparse.linalg import eigsh
from scipy.spatial.distance import cdist

KERNELS = {
    "gaussian": lambda r: np.exp(-(r**2) / 2),
    "laplacian": lambda r: np.exp(-r),
    "matern32": lambda r: (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r),
    "matern52": lambda r: (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r),
}
DISTANCES = {
    "euclidean": "euclidean",
    "l2": "euclidean",
    "sqeuclidean": "sqeuclidean",
    "cosine": "cosine",
    "manhattan": "cityblock",
    "cityblock": "cityblock",
    "l1": "cityblock",
}

rng = np.random.default_rng(0)
labels = np.repeat(["a", "b", "c"], 20)
X = rng.random((60, 3)) + 2 * np.repeat(np.eye(3), 20, axis=0)
targets, alpha = rng.random((7, 3)), rng.random((60, 2))


def check(found, exact, tolerance=1e-11):
    assert np.shape(found) == np.shape(exact)
    assert_allclose(found, exact, rtol=tolerance)


def check_matvec(comm):
    for metric, name in DISTANCES.items():
        check(pairsum.matvec(X, alpha, metric=metric, comm=comm), cdist(X, X, name) @ alpha)
    for metric, kernel in KERNELS.items():
        y = pairsum.matvec(
            X=X, alpha=alpha[:, 0], targets=targets, metric=metric, bandwidth=1.5, comm=comm
        )
        check(y, kernel(cdist(targets, X) / 1.5) @ alpha[:, 0])
    narrow = X.astype(np.float32)
    y = pairsum.matvec(narrow if comm is None or comm.rank == 0 else None, comm=comm)
    assert isinstance(y, np.ndarray) and y.dtype == np.float64
    check(y, cdist(narrow, narrow).sum(1), 1e-5)


def check_operator(comm):
    operator = pairsum.Operator(X=X, targets=targets, metric="gaussian", bandwidth=2, comm=comm)
    exact = KERNELS["gaussian"](cdist(targets, X) / 2)
    assert (operator.shape, operator.dtype, operator.bandwidth) == ((7, 60), np.float64, 2)
    assert repr(operator).startswith("<pairsum.Operator 7×60")
    check(operator @ alpha, exact @ alpha)
    check(operator.matmat(alpha), exact @ alpha)
    check(operator.matvec(alpha=alpha[:, 0]), exact @ alpha[:, 0])
    check(operator.rmatvec(alpha=alpha[:7]), exact.T @ alpha[:7])


def check_silhouette(comm):
    sums = cdist(X, X, "cityblock").reshape(60, 3, 20).sum(2)
    own = labels[:, None] == np.unique(labels)
    a, b = sums[own] / 19, np.where(own, np.inf, sums).min(1) / 20
    exact = (b - a) / np.maximum(a, b)
    check(pairsum.silhouette_samples(X=X, labels=labels, metric="manhattan", comm=comm), exact)
    score = pairsum.silhouette_score(X=X, labels=labels, metric="manhattan", comm=comm)
    assert isinstance(score, float)
    check(score, exact.mean())


def check_energy(comm):
    A, B = X[:20], X[20:40]
    across, within = cdist(A, B).mean(), cdist(A, A).mean() + cdist(B, B).mean()
    check(pairsum.energy_distance(A, B, comm=comm), 2 * across - within)
    result = pairsum.energy_test(A, B, comm=comm)
    assert isinstance(result, pairsum.EnergyTest) and result._fields == ("statistic", "p_value")
    check(result, (2 * across - within, 0.001))

    K = KERNELS["laplacian"](cdist(X, X) / 2)
    mmd = (K[:20, :20].sum() + K[20:40, 20:40].sum() - 40) / 380 - 2 * K[:20, 20:40].mean()
    arguments = dict(X=A, Y=B, metric="laplacian", bandwidth=2, unbiased=True, comm=comm)
    check(pairsum.energy_distance(**arguments), mmd)
    result = pairsum.energy_test(**arguments, permutations=19, seed=7)
    check((result.statistic, result.p_value), (mmd, 0.05))


def check_medoid(comm):
    row = pairsum.medoid(X, comm=comm)
    assert isinstance(row, int) and row == cdist(X, X).sum(1).argmin()
    K = KERNELS["gaussian"](cdist(X, X) / 2)
    rows = pairsum.medoid(X=X, labels=labels, metric="gaussian", bandwidth=2, comm=comm)
    assert rows == {name: K[:, labels == name].sum(1).argmax() for name in "abc"}


def check_short_forms():
    check(pairsum.matvec([0, 1, 3]), [4, 3, 5])
    check(pairsum.silhouette_samples([0, 1, 3], [7, 7, 8]), [2 / 3, 1 / 2, 0])
    check(pairsum.silhouette_score([0, 1, 3], [7, 7, 8]), 7 / 18)
    assert pairsum.medoid([0, 1, 3], [7, 7, 8]) == {7: 0, 8: 2}
    assert pairsum.Operator(X).bandwidth is None
    operator = pairsum.Operator(X, metric="gaussian")
    exact = np.linalg.eigvalsh(KERNELS["gaussian"](cdist(X, X) / operator.bandwidth))
    check(eigsh(operator, k=2)[0], exact[-2:], 1e-9)
    # The p-value is the one that the release gave: a seed keeps its permutations.
    assert pairsum.energy_test(X[:10], X[10:20], permutations=99, seed=3).p_value == 0.8


def check_errors(comm):
    with pytest.raises(ValueError, match="alpha"):
        pairsum.matvec(X, alpha[:5], comm=comm)
    with pytest.raises(ValueError, match="label"):
        pairsum.silhouette_score(X, [None] * 60, comm=comm)


notes = logging.handlers.BufferingHandler(capacity=100)
logging.getLogger("pairsum").addHandler(notes)
check_short_forms()
assert any("CPU" in note.getMessage() for note in notes.buffer)
assert set(pairsum.__all__) >= {
    *("EnergyTest", "Operator", "energy_distance", "energy_test", "matvec", "medoid"),
    *("silhouette_samples", "silhouette_score"),
}
for communicator in (None, MPI.COMM_WORLD):
    check_matvec(communicator)
    check_operator(communicator)
    check_silhouette(communicator)
    check_energy(communicator)
    check_medoid(communicator)
    check_errors(communicator)
if MPI.COMM_WORLD.rank == 0:
    print("passed")
