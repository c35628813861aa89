"""Points that stay prepared."""

import copy
import pickle

import numpy as np
import pairsum
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from pairsum.sklearn import KernelRidge, KNeighborsTransformer
from scipy.spatial.distance import cdist

LABELS = np.arange(200) % 3
CALLS = {
    "matvec": lambda X, T: pairsum.matvec(X, np.arange(200), targets=T),
    "Operator": lambda X, T: pairsum.Operator(X, targets=T, metric="matern32").T @ np.ones(30),
    "logsumexp": lambda X, T: pairsum.logsumexp(X, targets=T),
    "nearest": lambda X, T: tuple(pairsum.nearest(X, 3, targets=T)),
    "within_radius": lambda X, T: pairsum.within_radius(X, 0.5, targets=T).toarray(),
    "silhouette": lambda X, T: pairsum.silhouette_samples(X, LABELS),
    "medoid": lambda X, T: (pairsum.medoid(X), pairsum.medoid(X, LABELS)),
    "energy": lambda X, T: pairsum.energy_distance(X, T),
    "solve": lambda X, T: pairsum.solve(X, LABELS, ridge=0.1).predict(T),
    "KernelRidge": lambda X, T: KernelRidge().fit(X, LABELS).predict(T),
    "transformer": lambda X, T: KNeighborsTransformer().fit(X).transform(T).toarray(),
}


@pytest.mark.parametrize("name", CALLS)
def test_every_function_takes_them(rng, name):
    X, T = rng.random((200, 5)), rng.random((30, 5))
    wanted = CALLS[name](X, T)
    points, targets = pairsum.Points(X), pairsum.Points(T)
    for pair in (points, T), (X, targets), (points, targets), (points, targets):
        assert_equal(CALLS[name](*pair), wanted)


def test_they_keep_a_copy_through_pickling(rng):
    X = rng.random((4000, 40))
    queries, wanted = X[:3] + 0.01, cdist(X[:3] + 0.01, X)
    points = pairsum.Points(X, precision="f32")
    X[:] = np.nan
    for each in points, pickle.loads(pickle.dumps(points)), copy.deepcopy(points):
        assert (each.shape, len(each), repr(each)) == (X.shape, 4000, "<pairsum.Points 4000×40>")
        assert_array_equal(pairsum.nearest(each, 4, targets=queries)[0], wanted.argsort()[:, :4])
        narrow, wide = (pairsum.matvec(each, targets=queries, precision=p) for p in ("auto", "f64"))
        assert_allclose(wide, wanted.sum(1), rtol=1e-10)
        assert_allclose(narrow, wide, rtol=1e-5)
        assert not np.allclose(narrow, wide, rtol=1e-12, atol=0)


def test_they_are_targets_of_moving_centres(rng):
    X = rng.random((5000, 30))
    points, centres = pairsum.Points(X), X[:7]
    for _ in range(3):
        labels = pairsum.nearest(centres, targets=points).indices[:, 0]
        assert_array_equal(labels, cdist(X, centres).argmin(1))
        centres = np.array([X[labels == each].mean(0) for each in range(7)])


def test_their_columns_are_paired_by_name(rng):
    X = pd.DataFrame(rng.random((50, 3)), columns=list("abc"))
    turned = pairsum.Points(X[["c", "a", "b"]])
    for _ in range(2):
        assert_allclose(pairsum.matvec(pairsum.Points(X), targets=turned), cdist(X, X).sum(1))
    assert_allclose(pairsum.matvec(turned), cdist(X, X).sum(1))


def test_a_checkpoint_leaves_them_as_they_were(rng, tmp_path):
    X = rng.random((600, 2))
    points = pairsum.Points(X)
    wanted = pairsum.matvec(X, metric="gaussian", bandwidth=0.01)
    for checkpoint in None, tmp_path / "state", tmp_path / "state", None:
        y = pairsum.matvec(points, metric="gaussian", bandwidth=0.01, checkpoint=checkpoint)
        assert_array_equal(y, wanted)


def test_their_memory_limit_is_kept(rng):
    with pytest.raises(ValueError, match="too little memory"):
        pairsum.matvec(pairsum.Points(rng.random((5000, 30)), memory_limit=100_000))


@pytest.mark.parametrize(
    ("X", "keywords", "message"),
    [
        ([[0, 1], [2, np.nan]], {}, "X: row 1, column 1"),
        (None, {}, "X is None"),
        ([], {}, "is empty"),
        ([1], {"precision": "half"}, "precision is 'half'"),
        ([1], {"distribution": "all"}, "distribution is 'all'"),
        ([1], {"memory_limit": "1G"}, "number of bytes"),
    ],
)
def test_bad_input_is_refused_at_once(X, keywords, message):
    with pytest.raises(ValueError, match=message):
        pairsum.Points(X, **keywords)


def test_tensors_give_tensors(rng):
    torch = pytest.importorskip("torch")
    import pairsum.torch

    X = torch.tensor(rng.random((4000, 40)), device="cuda" if torch.cuda.is_available() else "cpu")
    points, wanted = pairsum.Points(X), torch.cdist(X[:2], X).sum(1)
    assert pairsum.matvec(points).device == X.device
    X[2:] = 0
    torch.testing.assert_close(pairsum.matvec(points, targets=X[:2]), wanted)
    moving = X[:2].clone().requires_grad_()
    y = pairsum.torch.matvec(points, targets=moving)
    torch.testing.assert_close(y, wanted)
    assert torch.autograd.grad(y.sum(), moving)[0].isfinite().all()


def test_a_transpose_keeps_each_bandwidth_with_its_feature(rng):
    X = pd.DataFrame(rng.random((6, 2)), columns=["a", "b"])
    targets = pd.DataFrame(rng.random((4, 2)), columns=["b", "a"])
    matrix = np.exp(-cdist(X / [3, 0.1], targets[["a", "b"]] / [3, 0.1], "sqeuclidean") / 2)
    kept = pairsum.Points(targets)
    operator = pairsum.Operator(X, targets=kept, metric="gaussian", bandwidth=[3, 0.1])
    for transposed in operator.T, pickle.loads(pickle.dumps(operator.T)):
        assert_allclose(transposed @ np.ones(4), matrix.sum(1), 1e-11)
    assert (np.array(kept) == targets.to_numpy()).all()


def test_a_transpose_has_the_precision_of_its_operator(rng):
    X, targets = 1e4 + rng.random((2, 30, 3))
    operator = pairsum.Operator(
        pairsum.Points(X, precision="f64"), targets=pairsum.Points(targets, precision="f32")
    )
    assert_allclose(operator.T @ np.ones(30), cdist(X, targets).sum(1), 1e-12)
