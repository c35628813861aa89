"""Silhouettes by bounds, of several labelings, and within the groups of another."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn import metrics

on_1_and_3_ranks = pytest.mark.parametrize("ranks", [pytest.param(1, marks=pytest.mark.gpu), 3])


def cells(count):
    random = np.random.default_rng(0)
    kind, batch = random.integers(12, size=count), random.integers(3, size=count)
    batch[kind == 0] = 1
    x = 3 * random.normal(size=(12, 8))[kind] + random.normal(size=(count, 8))
    return x + 0.3 * batch[:, None], kind, batch


@on_1_and_3_ranks
def test_several_labelings_equal_one_at_a_time(pairsum, ranks):
    x, kind, batch = cells(3000)
    for name, array in {"x": x, "kind": kind, "batch": batch}.items():
        np.save(f"{name}.npy", array)
    words = ("silhouette", "x.npy", "--labels", "batch.npy", "--labels", "kind.npy", "--verify")
    both = pairsum.json(*words, "-o", "both.npy", "--distribution", "sharded", ranks=ranks)
    one = pairsum.json("silhouette", "x.npy", "--labels", "kind.npy", "-o", "one.npy")
    assert one["pairs_computed"] < 0.4 * len(x) ** 2
    assert np.load("one.npy") == pytest.approx(metrics.silhouette_samples(x, kind), abs=1e-9)
    assert np.array_equal(np.load("both.npy")[:, 1], np.load("one.npy"))
    scores = [labeling["score"] for labeling in both["labelings"]]
    assert scores == [pytest.approx(metrics.silhouette_score(x, batch)), one["score"]]


@on_1_and_3_ranks
@pytest.mark.parametrize(("between", "metric"), [("nearest", "euclidean"), ("others", "cosine")])
def test_mixing_is_the_batch_score_of_scib_metrics(pairsum, ranks, between, metric):
    x, kind, batch = cells(600)
    pd.DataFrame(x).add_prefix("pc").assign(kind=kind, batch=batch).to_csv("x.csv", index=False)
    means = []
    for rows in (kind == k for k in range(1, 12)):
        d, same = cdist(x[rows], x[rows], metric), batch[rows, None] == batch[rows]
        if between == "nearest":
            scores = metrics.silhouette_samples(x[rows], batch[rows])
        else:
            a, b = (d * same).sum(1) / (same.sum(1) - 1), d.mean(1, where=~same)
            scores = (b - a) / np.maximum(a, b)
        means.append(np.mean(1 - np.abs(scores)))
    words = ("--labels", "x.csv:batch", "--within", "x.csv:kind", "--between", between)
    words += ("--metric", metric, "--verify", "--plot", "plot.svg")
    result = pairsum.json("silhouette", "x.csv", *words, ranks=ranks)
    assert result["mixing"] == pytest.approx(np.mean(means), abs=1e-9)
    assert result["dim"] == 8 and result["part_scores"][0] is None


def test_a_row_that_lacks_any_label_is_dropped(pairsum):
    table = {"x": [0, 1, 5, 7, 9, 20], "a": [*"ppqqqr"], "b": [*"sstt", None, None]}
    pd.DataFrame(table).to_csv("x.csv", index=False)
    words = ("silhouette", "x.csv", "--labels", "x.csv:a", "--labels", "x.csv:b")
    assert "x.csv:b" in pairsum.refusal(*words)
    first, second = pairsum.json(*words, "--drop-unlabelled")["labelings"]
    assert first["groups"] == ["p", "q"] and first["score"] == second["score"]
