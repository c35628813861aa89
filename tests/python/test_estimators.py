"""The estimators in the place of scikit-learn's own."""

import re
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pairsum import ConvergenceError
from pairsum.sklearn import KernelDensity, KernelRidge, KNeighborsTransformer
from scipy.spatial.distance import cdist
from sklearn import kernel_ridge, neighbors

HERE = Path(__file__).parent
X, NEW = np.split(np.random.default_rng(0).normal(size=(150, 4)), [120])
Y = np.c_[np.sin(X[:, 0]), X[:, 1] * X[:, 2], np.zeros(120)]
WEIGHTS = np.random.default_rng(1).lognormal(size=120) * (np.arange(120) % 7 > 0)


@pytest.mark.spawns
def test_scikit_learns_own_tests_of_the_transformer(python, monkeypatch, tmp_path):
    """Each of its tests of KernelRidge needs the linear kernel or a precomputed one."""
    monkeypatch.setenv("PYTHONPATH", str(HERE), prepend=":")
    monkeypatch.chdir(tmp_path)
    chained = "::test_pipeline_with_nearest_neighbors_transformer"
    tests = [
        "sklearn.neighbors.tests.test_graph",
        "sklearn.neighbors.tests.test_neighbors_pipeline",
        "sklearn.neighbors.tests.test_neighbors" + chained,
        "sklearn.manifold.tests.test_isomap" + chained,
    ]
    output = python(
        "-m", "pytest", "-p", "swapped_in", "-p", "no:cacheprovider", "--pyargs", *tests
    )
    assert int(re.search(r"(\d+) passed", output)[1]) >= 14


@pytest.mark.parametrize("y", [Y[:, 0], Y[:, :1], Y])
@pytest.mark.parametrize("weights", [None, 3.0, WEIGHTS])
@pytest.mark.parametrize("gamma", [None, 0.7])
def test_kernel_ridge_takes_scikit_learns_keywords(y, weights, gamma):
    keywords = {"alpha": 0.1, "kernel": "rbf", "gamma": gamma}
    ours = KernelRidge(**keywords, tol=1e-11).fit(X, y, sample_weight=weights)
    theirs = kernel_ridge.KernelRidge(**keywords).fit(X, y, sample_weight=weights)
    assert ours.residual_ <= 1e-11
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-8, strict=True)
    assert_allclose(ours.predict(NEW), theirs.predict(NEW), atol=1e-8, strict=True)


@pytest.mark.parametrize("heavy", [1e8, 1e14])
def test_a_heavy_point_does_not_end_a_fit_early(heavy):
    weights, keywords = np.r_[heavy, np.ones(len(X) - 1)], {"alpha": 0.1, "kernel": "rbf"}
    theirs = kernel_ridge.KernelRidge(**keywords).fit(X, Y, weights)
    ours = KernelRidge(**keywords).fit(X, Y, weights)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=2e-5 * abs(Y).max())


def test_a_density_keeps_its_lightest_point():
    density = KernelDensity().fit([[0.0], [100.0]], sample_weight=[1e30, 1e-300])
    assert_allclose(density.score([[100.0]]), -330 * np.log(10) - np.log(2 * np.pi) / 2, 1e-12)


def test_a_weighted_fit_that_misses_its_tolerance_raises():
    with pytest.raises(ConvergenceError, match="after 2 iterations; allow more with max_iter,"):
        KernelRidge(max_iter=2).fit(X, Y, WEIGHTS)


@pytest.mark.parametrize(
    ("keywords", "plain"),
    [
        ({"p": 1, "algorithm": "ball_tree", "leaf_size": 5}, "manhattan"),
        ({"n_jobs": -1}, "euclidean"),
        ({"p": None, "metric_params": {"p": 1}}, "manhattan"),
    ],
)
def test_the_transformer_takes_scikit_learns_keywords(keywords, plain):
    ours = KNeighborsTransformer(metric="minkowski", **keywords).fit(X).transform(NEW)
    theirs = neighbors.KNeighborsTransformer(metric=plain).fit(X).transform(NEW)
    assert_allclose(ours.toarray(), theirs.toarray(), rtol=1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: KernelRidge(kernel="laplacian").fit(X, Y), "only 'rbf'.* Euclidean"),
        (lambda: KernelRidge(gamma=1, bandwidth=1).fit(X, Y), "no bandwidth"),
        (lambda: KernelRidge(gamma=-1).fit(X, Y), "gamma is -1"),
        (lambda: KernelRidge(gamma=1, metric="matern32").fit(X, Y), "leave out kernel and gamma"),
        (lambda: KernelRidge(-1).fit(X, Y, WEIGHTS), r"ridge \(alpha\) is -1"),
        (lambda: KernelRidge().fit(X, Y, -WEIGHTS), "Negative"),
        (lambda: KernelRidge().fit(np.ma.masked_less(X, 0), Y), "X has masked"),
        (lambda: KernelRidge().fit(X, np.ma.masked_less(Y, 0)), "y has masked"),
        (lambda: KernelRidge().fit(X, Y, np.ma.masked_less(WEIGHTS, 1)), "weight has masked"),
        (lambda: KernelRidge().fit(X, Y).predict(np.ma.masked_less(X, 0)), "X has masked"),
        (lambda: KernelRidge().fit(pd.DataFrame(X), pd.DataFrame(Y)[::-1]), r"y\.loc\[X\.index"),
        (lambda: KNeighborsTransformer().fit(np.ma.masked_less(X, 0)), "X has masked"),
        (lambda: KNeighborsTransformer().fit(X).transform([*np.ma.masked_less(X, 0)]), "masked"),
        (lambda: KNeighborsTransformer().fit(anndata.AnnData(X)), "obsm"),
        (lambda: KNeighborsTransformer(metric="minkowski", p=3).fit(X), "p is 3"),
        (lambda: KNeighborsTransformer(metric_params={"w": 1}).fit(X), r"has \['w'\]"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("estimator", "method", "metric"),
    [(KernelRidge, "predict", "matern32"), (KNeighborsTransformer, "transform", "cosine")],
)
def test_later_changes_do_not_reach_a_fitted_model(estimator, method, metric):
    points = X.copy()
    model = estimator().fit(points, Y)
    before = getattr(model, method)(NEW)
    points[:] = 0
    model.set_params(metric=metric)
    assert abs(getattr(model, method)(NEW) - before).max() == 0


@pytest.mark.spawns
def test_the_recipe_for_scanpy(python, monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")  # Compiling UMAP takes a minute.
    monkeypatch.chdir(tmp_path)
    (block,) = re.findall(r"```py\n(.*?)```", (HERE / "../../docs/neighbours.md").read_text(), re.S)
    anndata.AnnData(X).write_h5ad("cells.h5ad")
    script = f"""
import scanpy as sc
from pairsum.sklearn import KNeighborsTransformer
adata = sc.read_h5ad("cells.h5ad")
{block}
adata.write_h5ad("cells.h5ad")
"""
    python("-c", script)
    adata, distances = anndata.read_h5ad("cells.h5ad"), cdist(X, X, "cosine")
    graph = adata.obsp["distances"].toarray()
    assert adata.uns["neighbors"]["params"]["metric"] == "cosine"
    assert_allclose(graph[graph > 0], distances[graph > 0], rtol=1e-5)
    assert np.take_along_axis(graph, distances.argsort()[:, 1:15], 1).all()
