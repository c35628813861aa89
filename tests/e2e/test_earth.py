"""Every command that sums takes latitudes and longitudes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics.pairwise import haversine_distances

LATLON = ("--coordinates", "latlon", "--verify")


@pytest.fixture
def d():
    places = np.random.default_rng(0).uniform([-90, -180], [90, 180], (300, 2))
    pd.DataFrame({"lng": places[:, 1], "lat": places[:, 0]}).to_csv("places.csv", index=False)
    np.save("labels.npy", places[:, 0] > 10)
    np.save("values.npy", np.sin(np.radians(places[:, 0])) + np.cos(places[:, 1] * 99) / 20)
    return 6371 * haversine_distances(np.radians(places))


@pytest.mark.gpu
def test_sums_and_statistics(pairsum, d):
    assert pairsum.json("matvec", "places.csv", *LATLON)["total"] == pytest.approx(d.sum(), 1e-12)
    pairsum.run("matvec", "places.csv", "--log", "--metric", "laplacian", *LATLON)
    for command in "silhouette", "medoid", "energy":
        pairsum.run(command, "places.csv", "--labels", "labels.npy", *LATLON)
    assert "no gradient" in pairsum.refusal("matvec", "places.csv", "--gradient", "g.npy", *LATLON)


def test_a_fit_prints_settings_that_give_it_again(pairsum, d):
    solve = ("solve", "places.csv", "--values", "values.npy", "--targets", "places.csv")
    said = pairsum.run(*solve, "--predictions", "fitted.npy", *LATLON).stdout
    settings = said[said.index("--coordinates") :].splitlines()[0].split()
    pairsum.run(*solve, "--predictions", "again.npy", *settings)
    np.testing.assert_allclose(np.load("again.npy"), np.load("fitted.npy"), atol=1e-5)
    assert np.abs(np.load("fitted.npy") - np.load("values.npy")).max() < 0.1
