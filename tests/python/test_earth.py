"""Sums, statistics and solves over latitudes and longitudes, against scikit-learn's haversine."""

import pickle

import numpy as np
import pairsum
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from sklearn.metrics import silhouette_samples
from sklearn.metrics.pairwise import haversine_distances

LATLON = {"coordinates": "latlon"}


@pytest.fixture
def places(rng):
    """They lie on both sides of the date line, with the longitude first."""
    east = rng.uniform(170, 190, 400)
    return pd.DataFrame(
        {"lon": np.where(east > 180, east - 360, east), "lat": rng.normal(60, 5, 400)}
    )


def arcs(first, second):
    return 6371 * haversine_distances(*(np.radians(p[["lat", "lon"]]) for p in (first, second)))


def gaussian(first, second, bandwidth):
    chords = 2 * 6371 * np.sin(arcs(first, second) / (2 * 6371))
    return np.exp(-0.5 * (chords / bandwidth) ** 2)


def test_sums(places, rng):
    alpha, targets = rng.random(400), places[:30]
    assert_allclose(pairsum.matvec(places, alpha, **LATLON), arcs(places, places) @ alpha, 1e-11)
    operator = pickle.loads(pickle.dumps(pairsum.Operator(places, targets=targets, **LATLON)))
    assert_allclose(operator.T @ alpha[:30], arcs(places, targets) @ alpha[:30], 1e-11)
    found = pairsum.logsumexp(places, alpha, targets=targets, bandwidth=80, **LATLON)
    assert_allclose(found, logsumexp(alpha, 1, gaussian(targets, places, 80)), 1e-11)


def test_points_must_have_the_latitude_first(places):
    turned = places[["lat", "lon"]]
    with pytest.raises(ValueError, match="make them with the latitude first"):
        pairsum.matvec(turned.to_numpy(), targets=pairsum.Points(places), **LATLON)
    found = pairsum.matvec(pairsum.Points(turned), targets=places[:9], **LATLON)
    assert_allclose(found, arcs(places[:9], places).sum(1), 1e-11)


def test_points_tell_a_solution_which_column_is_the_latitude(places):
    known, options = places[["lat", "lon"]], {"ridge": 1, "bandwidth": 200, **LATLON}
    fits = [pairsum.solve(X, places.lat, **options) for X in (known, pairsum.Points(known))]
    assert_allclose(fits[1].predict(places[:9]), fits[0].predict(known[:9]), 1e-12)


def test_float32_degrees_are_not_rounded_again():
    pair = np.array([[60, 10], [60, 10.00001]], np.float32)
    wanted = 6371 * haversine_distances(np.radians(pair.astype(float)))[0, 1]
    assert_allclose(pairsum.matvec(pair, **LATLON), wanted, 1e-7)


def test_statistics(places):
    d, labels = arcs(places, places), (places.lat > 61).to_numpy()
    wanted = silhouette_samples(d, labels, metric="precomputed")
    assert_allclose(pairsum.silhouette_samples(places, labels, **LATLON), wanted, atol=1e-11)
    assert pairsum.medoid(places, **LATLON) == d.sum(1).argmin()
    wanted = 2 * d[:150, 150:].mean() - d[:150, :150].mean() - d[150:, 150:].mean()
    assert_allclose(pairsum.energy_distance(places[:150], places[150:], **LATLON), wanted, 1e-8)
    groups = np.minimum(np.arange(400) // 10, 8)
    found = pairsum.energy_groups(places, groups, control=8, permutations=49, **LATLON)
    alone = pairsum.energy_test(places[80:], places[:10], permutations=49, **LATLON)
    assert_allclose(found["statistic"][0], alone.statistic, 1e-9)
    assert found["p_value"][0] == alone.p_value


def test_a_gaussian_process(places):
    known, targets = places[:300], places[300:]
    values = np.sin(known.lat / 3).to_numpy() + np.cos(np.radians(known.lon) * 20).to_numpy()
    solution = pairsum.solve(known, values, ridge=0.01, bandwidth=200, tolerance=1e-10, **LATLON)
    matrix, entries = (
        gaussian(known, known, 200) + 0.01 * np.eye(300),
        gaussian(known, targets, 200),
    )
    weights = np.linalg.solve(matrix, entries)
    mean, deviation = solution.predict(targets, return_std=True)
    assert_allclose(mean, values @ weights, atol=1e-7)
    assert_allclose(deviation**2, 1 - (weights * entries).sum(0), 0.02)
    wanted = values @ np.linalg.solve(matrix, values) + np.linalg.slogdet(2 * np.pi * matrix)[1]
    assert_allclose(solution.log_likelihood, -wanted / 2, 1e-7)
    with pytest.raises(ValueError, match="do not say which comes first"):
        solution.predict(targets.to_numpy())
    with pytest.raises(ValueError, match="latitude 1.*latitude first"):
        pairsum.solve(known.abs().to_numpy(), values, ridge=0.01, **LATLON)


@pytest.mark.parametrize("prefix", ["cyclone_", "latlng.", "relative_", "LonLat."])
@pytest.mark.parametrize("names", [["lon", "lat"], ["lat", "lon"]])
def test_a_prefix_does_not_hide_the_latitude(prefix, names, command_line, tmp_path):
    pair = pd.DataFrame({"lon": [-80.5, -60.5], "lat": [25.5, 25.5]})
    named = pair[names].add_prefix(prefix)
    assert_allclose(pairsum.matvec(named, **LATLON), arcs(pair, pair).sum(1), 1e-11)
    named.to_csv(tmp_path / "pair.csv", index=False)
    done = command_line("matvec", "pair.csv", "--coordinates", "latlon", "-o", "y.npy")
    assert done.returncode == 0, done.stderr
    assert_allclose(np.load(tmp_path / "y.npy"), arcs(pair, pair).sum(1), 1e-11)
