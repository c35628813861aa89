"""Run by test_runtime.py on three ranks: each collective result must equal a lone process's."""

import functools
import os
import signal
import threading

import numpy as np
import pairsum
import pandas
import pytest
from mpi4py import MPI
from numpy.testing import assert_array_equal
from pairsum._native import core
from pairsum._sessions import session_for
from pairsum.sklearn import KernelRidge, KNeighborsTransformer
from scipy.sparse.linalg import cg
from sklearn.base import clone

world = MPI.COMM_WORLD
ON_GPU = os.environ.get("PAIRSUM_TEST_BACKEND") == "cuda"
core.Session = functools.partial(core.Session, share_gpu=ON_GPU)  # There may be only one.
assert (session_for(None, world).device >= 0) == ON_GPU
rng = np.random.default_rng(2)
X, targets, alpha = rng.random((900, 12)), rng.random((70, 12)), rng.normal(size=(900, 2))
labels = rng.choice(["a", "b", "c"], 900)

for function, arrays in [
    (pairsum.matvec, (X,)),
    (pairsum.matvec, (X, alpha)),
    (pairsum.silhouette_samples, (X, labels)),
    (pairsum.energy_test, (X[:100], targets)),
    (pairsum.medoid, (X, labels)),
    (functools.partial(pairsum.nearest, k=3), (X,)),
    (lambda X, **on: pairsum.within_radius(X, 0.7, **on).toarray(), (X,)),
    (pairsum.cluster, (X,)),
    (pairsum.logsumexp, (X, alpha)),
]:
    alone = function(*arrays)
    np.testing.assert_equal(function(*arrays, comm=world), alone)
    only_on_root = [array if world.rank == 0 else None for array in arrays]
    np.testing.assert_equal(function(*only_on_root, comm=world), alone)

# Points bring their communicator, and serve queries however they are spread.
many = rng.random((12_000, 12))
for distribution in "replicated", "sharded":
    points = pairsum.Points(many if world.rank < 2 else None, comm=world, distribution=distribution)
    wanted = pairsum.nearest(many, 3, targets=targets)
    for given in targets, targets if world.rank == 0 else None:
        np.testing.assert_equal(pairsum.nearest(points, 3, targets=given), wanted)
    own = points if world.rank == 0 else None
    np.testing.assert_equal(pairsum.nearest(own, 3, targets=targets, comm=world), wanted)

# Each rank gives its own rows, or none, and gets its own results.
own = slice(*[0, 0, 600, 900][world.rank :][:2])
own_targets = slice(*[0, 69, 69, 70][world.rank :][:2])
for distribution in "replicated", "sharded":
    points = pairsum.Points(X[own], comm=world, local=True, distribution=distribution)
    queries = pairsum.Points(targets[own_targets], comm=world, local=True)
    assert points.shape == X[own].shape
    assert_array_equal(pairsum.matvec(points, alpha[own]), pairsum.matvec(X, alpha)[own])
    assert_array_equal(pairsum.logsumexp(points, alpha[own]), pairsum.logsumexp(X, alpha)[own])
    assert_array_equal(pairsum.matvec(points, targets=targets), pairsum.matvec(X, targets=targets))
    for ours, wanted in zip(pairsum.nearest(points, 3), pairsum.nearest(X, 3), strict=True):
        assert_array_equal(ours, wanted[own])
    near = pairsum.within_radius(X, 0.7, targets=targets)[own_targets].toarray()
    assert_array_equal(pairsum.within_radius(points, 0.7, targets=queries).toarray(), near)
    ours, whole = pairsum.Operator(points, targets=queries), pairsum.Operator(X, targets=targets)
    assert_array_equal(ours @ alpha[own], (whole @ alpha)[own_targets])
    assert_array_equal(ours.T @ targets[own_targets], (whole.T @ targets)[own])

# So it is with labels, clusters and solves. The last rank has a label of its own.
labels[-40:] = "A"
for function, keywords in [
    (pairsum.silhouette_score, {"sample_size": 300, "random_state": 1}),
    (pairsum.energy_groups, {"permutations": 9}),
    (pairsum.medoid, {}),
]:
    assert function(points, labels[own], **keywords) == function(X, labels, **keywords)
assert pairsum.energy_test(points, queries) == pairsum.energy_test(X, targets)
scores = pairsum.silhouette_samples(X, labels)
assert_array_equal(pairsum.silhouette_samples(points, labels[own]), scores[own])
ours, whole = pairsum.cluster(points), pairsum.cluster(X)
assert_array_equal(ours.labels, whole.labels[own])
assert_array_equal(np.concatenate(world.allgather(ours.tree)), whole.tree)
ours, whole = (pairsum.solve(*both, ridge=1, mean=2) for both in ((points, alpha[own]), (X, alpha)))
assert_array_equal(ours.alpha, whole.alpha[own])
assert ours.log_likelihood == whole.log_likelihood
wanted = whole.predict(targets, return_std=True)
assert_array_equal(ours.predict(None if world.rank else targets, return_std=True), wanted)
assert_array_equal(ours.predict(queries, return_std=True), [each[own_targets] for each in wanted])

frame = pandas.DataFrame(X[own], columns=list("abcdefghijkl"))
turned = pairsum.Points(frame.iloc[:, ::-1] if world.rank == 2 else frame, comm=world, local=True)
assert_array_equal(pairsum.matvec(turned), pairsum.matvec(X)[own])
shuffled = pandas.Series(alpha[:, 0]).sample(frac=1, random_state=0)
indexed = pairsum.Points(pandas.DataFrame(X).iloc[own], comm=world, local=True)
by_position = pairsum.matvec(X, shuffled.to_numpy())[own]
assert_array_equal(pairsum.matvec(indexed, shuffled.reset_index(drop=True).iloc[own]), by_position)
third = slice(300 * world.rank, 300 * world.rank + 300)
part = [X[third], pandas.DataFrame(X[third]), pandas.DataFrame(X[third]).iloc[:, ::-1]][world.rank]
partly_named = pairsum.Points(part, comm=world, local=True)
assert_array_equal(pairsum.matvec(partly_named), pairsum.matvec(X)[third])
# SciPy would solve for each rank's rows as if they were all.
with pytest.raises(ValueError, match="incompatible|[Ss]hapes"):
    cg(pairsum.Operator(partly_named, metric="laplacian"), alpha[third, 0])
for call, message in [
    (lambda: pairsum.matvec(indexed, shuffled.iloc[own]), "another order"),
    (lambda: pairsum.medoid(indexed, (shuffled > 0).iloc[own]), "another order"),
    (lambda: pairsum.medoid(points, np.ones(len(points), [int, int, str][world.rank])), "one type"),
    (lambda: pairsum.Points(X[third], comm=world), "differs between ranks"),
    (lambda: pairsum.matvec(pairsum.Points(X[third]), comm=world), "differs between ranks"),
    (lambda: pairsum.nearest(points, targets=pandas.DataFrame(X[third])), "differs between ranks"),
    (lambda: pairsum.nearest(points, min(5, len(points))), "k is 0"),
    (lambda: KernelRidge(comm=world).fit(None if world.rank else X, alpha), "array"),
    (lambda: pairsum.matvec(points, alpha), "900 rows on rank 0, which gave 0 points"),
    (lambda: pairsum.medoid(points, labels), "one label per point"),
    (lambda: pairsum.medoid(points, None if world.rank else labels), "one label per point"),
    (lambda: pairsum.energy_test(points, queries, permutations=9 + world.rank), "options"),
    (lambda: ours.predict(None), "targets is None"),
    (lambda: pairsum.solve(points, alpha), "900 rows on rank 0, which gave 0 points"),
    (lambda: pairsum.matvec(points if world.rank else X, comm=world), "on every rank"),
    (lambda: pairsum.Points(X[own, world.rank :], comm=world, local=True), "other columns"),
    (lambda: pairsum.Points(None, comm=world, local=True), "no rows on any rank"),
]:
    with pytest.raises(ValueError, match=message):
        call()

# A loop over a set of names takes them in another order in each process.
for twins in (
    [pairsum.Points(rows, comm=world) for rows in (X, 2 * X)],
    [pairsum.Points(rows[third], comm=world, local=True) for rows in (X, 2 * X)],
):
    halves = np.arange(len(twins[0])) % 2
    for function, *more in [
        (pairsum.matvec,),
        (pairsum.nearest,),
        (pairsum.medoid,),
        (pairsum.cluster,),
        (pairsum.silhouette, halves),
        (pairsum.energy_test, twins[0]),
        (functools.partial(pairsum.solve, ridge=1), halves),
        (pairsum.solve, halves),
    ]:
        with pytest.raises(ValueError, match="different Points"):
            function(twins[world.rank % 2], *more)
twins = [pairsum.Operator(rows, comm=world) for rows in (X, 2 * X)]
with pytest.raises(ValueError, match="different operators"):
    twins[world.rank % 2] @ alpha
assert_array_equal(twins[0] @ alpha, pairsum.matvec(X, alpha))

# One rank's mistake is every rank's error, and the communicator stays usable.
for mine, message in [
    ("text" if world.rank == 2 else X, "0 dimensions"),
    (X[world.rank :], "differs between ranks"),
    (X + world.rank, "differs between ranks"),
    (X * np.nan if world.rank == 0 else None, "row 0"),
]:
    with pytest.raises(ValueError, match=message):
        pairsum.matvec(mine, comm=world)

# Ranks without rows know the names of the columns too.
places = pandas.DataFrame(80 * X[:60, :2], columns=["lat", "lon"])
turned, own = places[["lon", "lat"]] + 1, slice(0, 60 if world.rank == 1 else 0)
local = pairsum.Points(places[own], comm=world, local=True)
fit = functools.partial(pairsum.solve, ridge=1, bandwidth=900, coordinates="latlon")
expected = fit(places, X[:60, 2]).predict(turned)
assert_array_equal(fit(local, X[:60, 2][own]).predict(turned), expected)
on_root = (places, X[:60, 2]) if world.rank == 0 else (None, None)
assert_array_equal(fit(*on_root, comm=world).predict(turned), expected)
sums = [pairsum.matvec(each, targets=turned, coordinates="latlon") for each in (local, places)]
assert_array_equal(*sums)
kernel = {"metric": "gaussian", "bandwidth": [90, 9]}
local = pairsum.Points(turned[own], comm=world, local=True)
expected = pairsum.Operator(places, targets=turned, **kernel).T @ np.ones(60)
found = pairsum.Operator(places, targets=local, **kernel).T @ np.ones(60)[own]
assert_array_equal(found, expected)

# Arrays on a GPU give every rank its result there.
if ON_GPU:
    import torch

    tensor, weights = torch.tensor(X).cuda(), torch.tensor(alpha).cuda()
    assert_array_equal(pairsum.matvec(tensor, weights, comm=world).cpu(), pairsum.matvec(X, alpha))
    y = pairsum.matvec(pairsum.Points(tensor[third], comm=world, local=True), weights[third])
    assert y.is_cuda
    assert_array_equal(y.cpu(), pairsum.matvec(X, alpha)[third])

count = 5_000_000 if ON_GPU else 1_000_000
endless = pairsum.Operator(rng.random((count, 4)), metric="gaussian", bandwidth=1, comm=world)
signal.signal(signal.SIGINT, signal.default_int_handler)
if world.rank == 1:
    threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
with pytest.raises(KeyboardInterrupt):
    endless @ np.ones(count)

part = world.Split(world.rank % 2)
operator = pairsum.Operator(X, targets=targets, comm=part)
assert_array_equal(operator.rmatvec(np.ones(70)), pairsum.matvec(targets, np.ones(70), targets=X))
for estimator, method in (KernelRidge, "predict"), (KNeighborsTransformer, "transform"):
    twin = clone(estimator(comm=part)).fit(X, alpha)
    assert twin.comm is part
    expected = getattr(estimator().fit(X, alpha), method)(targets)
    assert abs(getattr(twin, method)(targets) - expected).max() == 0
fits = [pairsum.solve(X[:100], X[:100, 0] ** 2, comm=comm) for comm in (part, None)]
assert_array_equal(*(fit.predict(targets, return_std=True) for fit in fits))
assert fits[0].log_likelihood == fits[1].log_likelihood
part.Free()
with pytest.raises(ValueError, match="communicator"):
    operator @ alpha

alive_at_the_end = pairsum.Operator(X, comm=world)
assert_array_equal(alive_at_the_end @ alpha, pairsum.matvec(X, alpha))
print("passed")
