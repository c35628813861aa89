"""Columns and rows of two files, as pandas saves them, meet their own partners or are refused."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

RANDOM = np.random.default_rng(0)
X, TARGETS = np.split(RANDOM.random((52, 3)) * [1, 5, 20], [40])
WEIGHTS, SHUFFLE = RANDOM.random(40), RANDOM.permutation(40)
IDS = 101 + 3 * np.arange(40)
POINTS = pd.DataFrame(X, columns=list("xyz"))


def product(pairsum, *words):
    pairsum.run("matvec", *words, "-o", "y.npy")
    return np.load("y.npy")


@pytest.mark.parametrize(("features", "columns"), [("1-2", [0, 1]), ("3,1", [2, 0])])
@pytest.mark.parametrize("names", [None, ["x", "y", "z"]])
@pytest.mark.parametrize("index", [None, pd.Index(IDS[:12], name="id")])
def test_numbers_of_features_skip_the_targets_index(pairsum, features, columns, names, index):
    np.save("X.npy", X)
    pd.DataFrame(TARGETS, index, names).to_csv("T.csv")
    found = product(pairsum, "X.npy", "--features", features, "--targets", "T.csv")
    assert_allclose(found, cdist(TARGETS[:, columns], X[:, columns]).sum(1), 1e-12)


def test_targets_without_names_are_not_reordered_by_a_guess(pairsum):
    pd.DataFrame(X[:, :2], columns=["x", "y"]).to_csv("X.csv", index=False)
    np.save("T.npy", TARGETS[:, [1, 0]])
    words = "X.csv", "--features", "y,x", "--targets", "T.npy"
    assert "X.csv:NAME,NAME" in pairsum.refusal("matvec", *words)
    found = product(pairsum, "X.csv:y,x", "--targets", "T.npy")
    assert_allclose(found, cdist(TARGETS[:, :2], X[:, :2]).sum(1), 1e-12)


def test_a_latitude_meets_a_latitude(pairsum):
    pd.DataFrame(X[:, :2], columns=["lon", "lat"]).to_csv("X.csv")
    pd.DataFrame(TARGETS[:, [1, 0]], columns=["Latitude", "Longitude"]).to_csv("T.csv")
    found = product(pairsum, "X.csv", "--targets", "T.csv")
    assert_allclose(found, cdist(TARGETS[:, :2], X[:, :2]).sum(1), 1e-12)


def with_shuffled_weights(ours, theirs, kind="csv"):
    points = pd.DataFrame({"id": ours, "x": X[:, 0], "y": X[:, 1], "z": X[:, 2]})
    weights = pd.DataFrame({"id": theirs, "w": WEIGHTS}).iloc[SHUFFLE]
    for name, frame in ("X", points), ("w", weights):
        getattr(frame, f"to_{kind}")(f"{name}.{kind}", index=False)
    return f"X.{kind}", "--alpha", f"w.{kind}:w"


@pytest.mark.parametrize(
    ("ours", "theirs", "kind"),
    [
        (IDS, IDS * 1.0, "csv"),
        (IDS * 1.0, IDS * 1.0, "csv"),
        ([f"{each:05}" for each in IDS], IDS, "csv"),
        (IDS * 1.0, IDS, "parquet"),
    ],
)
def test_ids_are_compared_by_value(pairsum, ours, theirs, kind):
    found = product(pairsum, *with_shuffled_weights(ours, theirs, kind=kind))
    assert_allclose(found, cdist(X, X) @ WEIGHTS, 1e-12)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (IDS, IDS + 1000),
        ([f"S{each}" for each in IDS], IDS),
        (IDS.clip(104), IDS.clip(104)),
        [[f"S{each}" for each in IDS.clip(104)]] * 2,
    ],
)
def test_ids_that_cannot_pair_the_rows_are_refused(pairsum, ours, theirs):
    words = with_shuffled_weights(ours, theirs)
    assert "--pair position" in pairsum.refusal("matvec", *words)
    found = product(pairsum, *words, "--pair", "position")
    assert_allclose(found, cdist(X, X) @ WEIGHTS[SHUFFLE], 1e-12)


@pytest.mark.parametrize("kind", ["csv", "parquet"])
@pytest.mark.parametrize("ids", [np.arange(1200) + 5000, [f"S{i}" for i in range(1200)]])
@pytest.mark.parametrize("grouped", ["X", "w"])
def test_an_id_that_repeats_late_still_shows_another_order(pairsum, kind, ids, grouped):
    visits = pd.DataFrame({"id": np.tile(ids, 2), "x": RANDOM.random(2400)})
    for name in "X", "w":
        frame = visits.sort_values("id") if name == grouped else visits
        getattr(frame, f"to_{kind}")(f"{name}.{kind}", index=False)
    assert "some come twice" in pairsum.refusal("matvec", f"X.{kind}", "--alpha", f"w.{kind}:x")


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_feature_that_begins_like_an_index_is_not_dropped(pairsum, kind):
    grid = pd.DataFrame({"row": np.tile(np.arange(1200), 2), "col": np.repeat([7, 9], 1200)})
    getattr(grid, f"to_{kind}")(f"X.{kind}", index=False)
    message = pairsum.refusal("matvec", f"X.{kind}")
    assert "--features 2 to leave it out, or --features 1-2 to use it" in message
    found = product(pairsum, f"X.{kind}", "--features", "1-2")
    assert_allclose(found, cdist(grid, grid).sum(1), 1e-12)


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_shuffled_points_beside_weights_that_number_their_rows(pairsum, kind):
    for name, frame in {"X": POINTS.iloc[SHUFFLE], "w": pd.DataFrame({"w": WEIGHTS})}.items():
        getattr(frame, f"to_{kind}")(f"{name}.{kind}")
    assert "in another order" in pairsum.refusal("matvec", f"X.{kind}", "--alpha", f"w.{kind}")
    # A bare array, such as a result for these points, has only its order.
    np.save("w.npy", WEIGHTS)
    expected = cdist(X[SHUFFLE], X[SHUFFLE]) @ WEIGHTS
    assert_allclose(product(pairsum, f"X.{kind}", "--alpha", "w.npy"), expected, 1e-12)
    getattr(POINTS, f"to_{kind}")(f"X.{kind}")
    found = product(pairsum, f"X.{kind}", "--alpha", f"w.{kind}")
    assert_allclose(found, cdist(X, X) @ WEIGHTS, 1e-12)


FORMER_INDEXES = {
    "twice": POINTS.iloc[SHUFFLE].reset_index().sort_values("x").reset_index(),
    "concat": pd.concat([POINTS[:4]] * 10).reset_index(),
    "keys": pd.concat({"a": POINTS[:30], "b": POINTS[::4]}).reset_index(),
    "merge": POINTS[["x"]].merge(POINTS.iloc[SHUFFLE].reset_index(), on="x"),
    "floats": POINTS.iloc[SHUFFLE].reset_index().astype(float).iloc[:, ::-1],
    "R": POINTS[POINTS.x > 0.5].reset_index(names="X"),
}


@pytest.mark.parametrize(("kind", "index"), [("csv", True), ("csv", False), ("parquet", None)])
@pytest.mark.parametrize("name", FORMER_INDEXES)
def test_a_former_index_is_never_a_feature_unasked(pairsum, kind, index, name):
    frame = FORMER_INDEXES[name]
    getattr(frame, f"to_{kind}")(f"X.{kind}", index=index)
    remedy = pairsum.refusal("matvec", f"X.{kind}").split(" give ")[1].split()[:2]
    points = frame[list("xyz")]
    assert_allclose(product(pairsum, f"X.{kind}", *remedy), cdist(points, points).sum(1), 1e-12)


def test_whole_coordinates_are_no_former_index(pairsum):
    pixels = pd.DataFrame({"X": SHUFFLE, "Y": IDS})
    pixels.to_csv("X.csv", index=False)
    assert_allclose(product(pairsum, "X.csv"), cdist(pixels, pixels).sum(1), 1e-12)


@pytest.mark.parametrize("former", ["index", "Unnamed: 0"])
def test_a_fresh_index_does_not_hide_a_shuffled_one(pairsum, former):
    for name, frame in {"X": POINTS, "w": pd.DataFrame({"w": WEIGHTS})}.items():
        frame.to_csv(f"{name}.csv")
        frame.iloc[SHUFFLE].reset_index(names=former).to_csv(f"{name}-shuffled.csv")
    for points, weights in ("X", "w-shuffled"), ("X-shuffled", "w"):
        words = f"{points}.csv:x,y,z", "--alpha", f"{weights}.csv:w"
        assert "in another order" in pairsum.refusal("matvec", *words)
    found = product(pairsum, "X-shuffled.csv:x,y,z", "--alpha", "w-shuffled.csv:w")
    assert_allclose(found, (cdist(X, X) @ WEIGHTS)[SHUFFLE], 1e-12)


def test_a_former_index_does_not_hide_a_shuffled_fresh_one(pairsum):
    POINTS.set_axis(IDS).reset_index(names="Unnamed: 0").to_csv("X.csv")
    pd.DataFrame({"w": WEIGHTS}).iloc[SHUFFLE].to_csv("w.csv")
    assert "in another order" in pairsum.refusal("matvec", "X.csv", "--alpha", "w.csv")
