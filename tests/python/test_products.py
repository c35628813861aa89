"""`matvec` and `Operator`: their results, the arrays that they take, and those that they refuse."""

import gc

import numpy as np
import pairsum
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.linalg import aslinearoperator, cg, eigsh
from scipy.spatial.distance import cdist

KERNELS = {
    "gaussian": lambda r: np.exp(-(r**2) / 2),
    "laplacian": lambda r: np.exp(-r),
    "matern32": lambda r: (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r),
    "matern52": lambda r: (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r),
}


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine", "cityblock", *KERNELS])
@pytest.mark.parametrize("columns", [(), (1,), (3,)])
def test_matvec_equals_the_dense_product(rng, metric, columns):
    X, targets, alpha = rng.normal(size=(150, 7)), rng.random((40, 7)), rng.random((150, *columns))
    bandwidth = 2.5 if metric in KERNELS else None
    D = KERNELS[metric](cdist(targets, X) / 2.5) if bandwidth else cdist(targets, X, metric)
    y = pairsum.matvec(X, alpha, targets=targets, metric=metric, bandwidth=bandwidth)
    assert_allclose(y, D @ alpha, rtol=1e-11, strict=True)


def test_results_have_the_bits_of_the_command_lines(rng, command_line, tmp_path):
    X, alpha = rng.random((700, 20)), rng.normal(size=700)
    command_line("matvec", "X", "--alpha", "alpha", "-o", "y.npy", X=X, alpha=alpha)
    assert_array_equal(pairsum.matvec(X, alpha), np.load(tmp_path / "y.npy"), strict=True)


@pytest.mark.parametrize("dtype", [*"?bBhHiIlLefdg", ">f8", ">f4", ">i2", "O"])
def test_every_numeric_type(rng, dtype):
    X = rng.integers(0, 100, (60, 5)).astype(dtype)
    alpha = rng.integers(0, 100, 60).astype(dtype)
    exact = cdist(X.astype(float), X.astype(float)) @ alpha.astype(float)
    in_float32 = X.dtype.kind == "f" and X.itemsize < 8
    assert_allclose(pairsum.matvec(X, alpha), exact, rtol=1e-5 if in_float32 else 1e-12)


class OnlyDLPack:
    def __init__(self, array, device=None):
        self.shape = array.shape
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = (lambda: device) if device else array.__dlpack_device__


def unaligned(X):
    records = np.zeros(len(X), [("flag", "u1"), ("point", "f8", X.shape[1:])])
    records["point"] = X
    return records["point"]


def read_only(X):
    return np.frombuffer(X.tobytes()).reshape(X.shape)


@pytest.mark.parametrize(
    "form",
    [
        lambda X: X.copy(order="F"),
        lambda X: np.flip(np.flip(X).copy()),
        lambda X: np.repeat(X, 3, axis=0)[::3],
        unaligned,
        read_only,
        np.ma.masked_array,
        np.ndarray.tolist,
        pd.DataFrame,
        lambda X: pd.DataFrame(X).astype("Float64"),
        OnlyDLPack,
        lambda X: OnlyDLPack(np.repeat(X, 2, axis=0).copy(order="F")[::2]),
    ],
)
def test_every_layout_gives_the_same_bits(rng, form):
    X, alpha = rng.random((90, 6)), rng.normal(size=(90, 2))
    assert_array_equal(pairsum.matvec(form(X), form(alpha)), pairsum.matvec(X, alpha), strict=True)


def test_a_vector_is_points_on_a_line_and_alpha_defaults_to_ones():
    assert_allclose(pairsum.matvec([0, 1, 10]), [11, 10, 19], rtol=1e-12)
    assert_allclose(pairsum.matvec(pd.Series([0, 1, 10]), np.broadcast_to(2, 3)), [22, 20, 38])


GOOD = np.arange(6.0).reshape(3, 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": None}, "X is None"),
        ({"X": []}, "X is empty"),
        ({"X": 1.0}, "X has 0 dimensions"),
        ({"X": np.ones((2, 2, 2))}, "X has 3 dimensions"),
        ({"X": [[1, 2], [3]]}, "X is not a matrix"),
        ({"X": [["1", "2"]]}, "X holds <U1"),
        ({"X": GOOD * 1j}, "X holds complex128"),
        ({"X": OnlyDLPack(GOOD * 1j)}, "X: .* unsupported type"),
        ({"X": OnlyDLPack(GOOD, device=(10, 0))}, "not CUDA's"),
        ({"X": [[1, 2], [3, None]]}, "X: row 1, column 1 holds None"),
        ({"X": [[1, 2], [3, np.inf]]}, "X.*row 1"),
        ({"X": pd.DataFrame({"a": [1, 2], "id": ["7", "8"]})}, "row 0, column 'id' holds '7'"),
        ({"X": pd.DataFrame({"a": [1, 2], "b": pd.array([1, None])})}, "row 1, column 'b'"),
        ({"X": np.ma.masked_equal(GOOD, 1)}, "X has masked"),
        ({"X": scipy.sparse.eye(3)}, "X is sparse"),
        ({"alpha": []}, "alpha is empty"),
        ({"alpha": [1, 2]}, "alpha"),
        ({"alpha": [1, np.nan, 3]}, "alpha.*row 1"),
        ({"targets": np.ones((2, 3))}, "targets"),
        ({"metric": "precomputed"}, "euclidean"),
        ({"metric": max}, "metric's name"),
        ({"metric": "gaussian", "bandwidth": -1}, "bandwidth"),
        ({"comm": "world"}, "mpi4py communicator"),
    ],
)
def test_bad_input_is_a_value_error(arguments, message):
    with pytest.raises(ValueError, match=message):
        pairsum.matvec(**{"X": GOOD} | arguments)


def test_messages_are_the_command_lines(command_line):
    X = np.array([[1, 2], [np.nan, 4]])
    with pytest.raises(ValueError) as error:
        pairsum.matvec(X)
    assert str(error.value) in command_line("matvec", "X", X=X).stderr


def test_scipy_takes_an_operator(rng):
    X, b = rng.normal(size=(120, 8)), rng.normal(size=120)
    K = KERNELS["laplacian"](cdist(X, X))
    operator = pairsum.Operator(X, metric="laplacian", bandwidth=1)
    solution, failed = cg(operator, b, rtol=1e-11)
    assert not failed
    assert_allclose(solution, np.linalg.solve(K, b), atol=1e-8)
    assert_allclose(eigsh(operator, 3, v0=b)[0], np.linalg.eigvalsh(K)[-3:], rtol=1e-9)


def test_a_rectangular_operator_and_its_transpose_outlive_their_points(rng):
    X, targets = rng.random((50, 3)), rng.random((20, 3))
    operator = pairsum.Operator(X, targets=targets, metric="gaussian")
    K = KERNELS["gaussian"](cdist(targets, X) / operator.bandwidth)
    X[:] = targets[:] = np.nan
    del X, targets
    gc.collect()
    assert (operator.shape, operator.dtype) == ((20, 50), np.float64)
    assert_allclose(operator.matmat(np.eye(50)), K, rtol=1e-11)
    assert_allclose(aslinearoperator(operator).T @ np.eye(20), K.T, rtol=1e-11)


def test_an_operator_survives_a_bad_alpha():
    operator = pairsum.Operator([0, 1, 10])
    with pytest.raises(ValueError, match="alpha"):
        operator @ [1, 2]
    assert_allclose(operator @ [1, 0, 0], [0, 1, 10], rtol=1e-12)
    assert operator.bandwidth is None
