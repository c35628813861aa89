"""Several devices in one process."""

import os
import pickle
import signal
import threading

import numpy as np
import pairsum
import pytest
from numpy.testing import assert_equal
from pairsum import _call
from pairsum import sklearn as estimators
from sklearn.base import clone

THREE = [0 if os.environ.get("PAIRSUM_TEST_BACKEND") == "cuda" else "cpu"] * 3
LABELS = np.arange(400) % 3


def solved(X, **where):
    solution = pairsum.solve(X, LABELS, ridge=0.1, **where)
    return solution.alpha, solution.log_likelihood, solution.predict(np.eye(3), return_std=True)


def transposed(X, **where):
    operator = pairsum.Operator(X, targets=np.eye(3), **where)
    return pickle.loads(pickle.dumps(operator)).T @ np.ones(3)


CALLS = [
    pairsum.matvec,
    pairsum.logsumexp,
    pairsum.nearest,
    pairsum.cluster,
    pairsum.medoid,
    solved,
    transposed,
    lambda X, **where: pairsum.within_radius(X, 0.2, **where).toarray(),
    lambda X, **where: pairsum.silhouette(X, LABELS, within=np.arange(400) % 2, **where),
    lambda X, **where: pairsum.silhouette_score(X, LABELS, **where),
    lambda X, **where: pairsum.silhouette_samples(X, LABELS, **where),
    lambda X, **where: pairsum.energy_distance(X, np.eye(3), **where),
    lambda X, **where: pairsum.energy_test(X, np.eye(3), permutations=9, **where),
    lambda X, **where: pairsum.energy_groups(X, LABELS, control=0, permutations=9, **where),
]


@pytest.mark.parametrize("call", CALLS)
def test_every_call_runs_on_them_and_gives_the_bits_of_one(rng, call, monkeypatch):
    X = rng.random((400, 3))
    alone = call(X)
    asked, session_for = set(), _call.session_for
    monkeypatch.setattr(
        _call, "session_for", lambda *place: asked.add(place[2]) or session_for(*place)
    )
    assert_equal(call(X, devices=THREE), alone)
    assert_equal(call(pairsum.Points(X, devices=THREE, distribution="sharded")), alone)
    assert asked == {",".join(map(str, THREE))}


@pytest.mark.parametrize(
    ("estimator", "use"),
    [
        (estimators.KernelRidge(), lambda e, X: e.fit(X, LABELS).predict(X)),
        (estimators.KernelRidge(), lambda e, X: e.fit(X, LABELS, 1 + LABELS).predict(X)),
        (estimators.GaussianProcessRegressor(alpha=1), lambda e, X: e.fit(X, LABELS).predict(X)),
        (estimators.KernelDensity(), lambda e, X: e.fit(X).score_samples(X)),
        (estimators.KNeighborsTransformer(), lambda e, X: e.fit(X).transform(X).toarray()),
        (estimators.HDBSCAN(store_centers="medoid"), lambda e, X: e.fit_predict(X)),
        (estimators.DBSCAN(0.1), lambda e, X: e.fit_predict(X)),
    ],
)
def test_the_estimators_run_on_them(rng, estimator, use, monkeypatch):
    X = rng.random((400, 3))
    alone = use(clone(estimator), X)
    asked, session_for = set(), _call.session_for
    monkeypatch.setattr(
        _call, "session_for", lambda *place: asked.add(place[2]) or session_for(*place)
    )
    assert_equal(use(clone(clone(estimator).set_params(devices=THREE)), X), alone)
    assert asked == {",".join(map(str, THREE))}


def test_points_serve_many_calls_and_other_devices(rng):
    X, queries = rng.random((3000, 50)), rng.random((4, 50))
    points, expected = pairsum.Points(X, devices=THREE), pairsum.nearest(X, 3, targets=queries)
    for devices in None, None, THREE[:2], "all":
        assert_equal(pairsum.nearest(points, 3, targets=queries, devices=devices), expected)


def test_an_operator_outlasts_bad_input():
    operator = pairsum.Operator([0, 1, 10], devices=THREE)
    with pytest.raises(ValueError, match="alpha"):
        operator @ [1, np.nan, 1]
    assert operator @ np.ones(3) == pytest.approx([11, 10, 19])


@pytest.mark.parametrize("devices", [2, [], "", [0.5], [0, "cpu"], "both", True])
def test_a_wrong_value_gets_the_choices(devices):
    with pytest.raises(ValueError, match="devices .*; give '?all"):
        pairsum.matvec([0, 1], devices=devices)


def test_ctrl_c_stops_them_all(rng):
    X = rng.random((200_000, 4))
    operator = pairsum.Operator(X, metric="manhattan", devices=THREE)
    alpha = np.ones(len(X))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            while True:
                operator @ alpha
    finally:
        signal.signal(signal.SIGINT, before)
    assert pairsum.matvec([0, 1, 10], devices=THREE) == pytest.approx([11, 10, 19])


@pytest.mark.gpu
def test_arrays_on_the_first_gpu(rng):
    torch = pytest.importorskip("torch")
    X = rng.random((700, 5))
    y = pairsum.matvec(torch.tensor(X, device="cuda"), devices=THREE)
    assert y.is_cuda
    assert_equal(y.cpu().numpy(), pairsum.matvec(X))
