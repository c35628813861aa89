"""The names of a data frame count also in `Points`, in the estimators and in settings."""

import numpy as np
import pairsum
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pairsum import Points
from pairsum.sklearn import (
    DBSCAN,
    GaussianProcessRegressor,
    KernelDensity,
    KernelRidge,
    KNeighborsTransformer,
)

X = pd.DataFrame(np.random.default_rng(0).random((40, 3)), columns=["a", "b", "c"])
Y = np.sin(5 * X.a) + X.b
TURNED = ["c", "a", "b"]
LENGTHS = pd.Series({"a": 0.2, "b": 1.0, "c": 5.0})


def numbered(frame):
    return frame.rename(columns="abc".index)


@pytest.mark.parametrize("kind", [Points, numbered])
@pytest.mark.parametrize(
    ("estimator", "method"),
    [
        (KernelRidge, "predict"),
        (GaussianProcessRegressor, "predict"),
        (KernelDensity, "score_samples"),
        (KNeighborsTransformer, "transform"),
    ],
)
def test_new_points_follow_the_fitted_columns(estimator, method, kind):
    use = getattr(estimator().fit(kind(X), Y), method)
    assert abs(use(kind(X[TURNED] + 0.1)) - use(X.to_numpy() + 0.1)).max() == 0


@pytest.mark.parametrize("regressor", [KernelRidge, GaussianProcessRegressor])
def test_a_regressor_knows_the_names_of_points(regressor):
    model = regressor(alpha=0.1, bandwidth=LENGTHS).fit(Points(X[TURNED]), Y)
    assert model.bandwidth_ == tuple(LENGTHS[TURNED])
    with pytest.raises(ValueError, match="y has the index of X in another order"):
        model.fit(Points(X), Y[::-1])


def test_dbscan_refuses_weights_in_another_order():
    with pytest.raises(ValueError, match="sample_weight has the index of X in another order"):
        DBSCAN().fit(X, sample_weight=Y.sort_values())


def test_the_targets_name_the_bandwidths_if_the_points_do_not():
    found, wanted = (
        pairsum.matvec(X.to_numpy(), targets=X, metric="gaussian", bandwidth=bandwidth)
        for bandwidth in (LENGTHS[TURNED], LENGTHS.tolist())
    )
    assert_array_equal(found, wanted)


def test_settings_by_column_follow_the_columns_of_y():
    settings = {"mean": LENGTHS[TURNED], "signal_variance": LENGTHS[TURNED]}
    solution = pairsum.solve(X, X, ridge=0.1, **settings)
    model = GaussianProcessRegressor(alpha=0.1, **settings).fit(X, X)
    assert solution.mean == solution.signal_variance == tuple(LENGTHS)
    assert model.mean_ == model.signal_variance_ == tuple(LENGTHS)


def test_torch_pairs_the_columns_of_points():
    pytest.importorskip("torch")
    from pairsum.torch import matvec

    kernel = {"metric": "gaussian", "bandwidth": LENGTHS[["b", "c", "a"]]}
    found = matvec(Points(X), targets=Points(X[TURNED]), **kernel)
    assert_allclose(found, pairsum.matvec(X, **kernel), 1e-11)


def test_a_latitude_meets_a_latitude():
    places = X[["a", "b"]].set_axis(["lon", "lat"], axis=1)
    turned = X[["b", "a"]].set_axis(["Latitude", "Longitude"], axis=1)
    assert_allclose(pairsum.matvec(places, targets=turned), pairsum.matvec(places), 1e-12)
