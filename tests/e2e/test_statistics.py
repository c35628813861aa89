"""The statistics against scikit-learn, SciPy and dcor, on the data sets that scikit-learn ships."""

import csv
import itertools
import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn import datasets, metrics

on_1_and_3_ranks = pytest.mark.parametrize("ranks", [pytest.param(1, marks=pytest.mark.gpu), 3])


def save_data_set(name):
    x, labels = getattr(datasets, f"load_{name}")(return_X_y=True)
    np.save("x.npy", x)
    np.save("labels.npy", labels)
    return x, labels


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize(
    ("name", "metric", "ranks"),
    [
        pytest.param("digits", "euclidean", 1, marks=pytest.mark.gpu),
        ("digits", "euclidean", 3),
        ("wine", "manhattan", 3),
        ("breast_cancer", "sqeuclidean", 1),
        ("iris", "cosine", 1),
    ],
)
def test_silhouette_equals_scikit_learns(pairsum, name, metric, ranks):
    x, labels = save_data_set(name)
    words = ("silhouette", "x.npy", "--labels", "labels.npy", "--metric", metric, "-o", "s.npy")
    result = pairsum.json(*words, "--verify", ranks=ranks)
    right = metrics.silhouette_samples(x, labels, metric=metric)
    assert np.load("s.npy") == pytest.approx(right, abs=1e-9)
    assert result["score"] == pytest.approx(right.mean(), abs=1e-10)
    assert result["groups"] == [str(label) for label in np.unique(labels)]
    assert result["sizes"] == np.bincount(labels).tolist()
    assert result["scores"] == pytest.approx(np.bincount(labels, right) / result["sizes"], abs=1e-9)


@on_1_and_3_ranks
def test_medoids_equal_scipys(pairsum, ranks):
    x, labels = save_data_set("digits")
    d = cdist(x, x)
    members = [np.flatnonzero(labels == label) for label in range(10)]
    result = pairsum.json("medoid", "x.npy", "--labels", "labels.npy", "--verify", ranks=ranks)
    assert result["indices"] == [rows[d[np.ix_(rows, rows)].sum(1).argmin()] for rows in members]
    assert pairsum.json("medoid", "x.npy", ranks=ranks)["index"] == d.sum(1).argmin()


@on_1_and_3_ranks
def test_energy_of_one_feature_equals_scipys(pairsum, ranks):
    x, labels = save_data_set("breast_cancer")
    a, b = x[labels == 0, 9], x[labels == 1, 9]
    np.save("a.npy", a)
    np.save("b.npy", b)
    words = ("energy", "a.npy", "b.npy", "--permutations", 999, "--seed", 7, "--verify")
    result = pairsum.json(*words, ranks=ranks)
    assert result["statistic"] == pytest.approx(stats.energy_distance(a, b) ** 2, rel=1e-9)
    assert result["edist"] == pytest.approx(result["statistic"] * len(a) * len(b) / len(x))
    theirs = stats.permutation_test(
        (a, b), stats.energy_distance, n_resamples=1999, alternative="greater", random_state=0
    ).pvalue
    assert 0.01 < theirs < 0.5
    assert result["p_value"] == pytest.approx(theirs, abs=4 * np.sqrt(theirs * 1.5 / 1000))


@pytest.mark.parametrize(("ranks", "estimator"), [(1, "v_statistic"), (3, "u_statistic")])
def test_energy_of_groups_equals_dcors(pairsum, ranks, estimator, monkeypatch):
    # Importing dcor compiles for half a minute, none of it code that the energy distance uses.
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    monkeypatch.setattr("numba.guvectorize", lambda *_, **__: lambda f: f)
    import dcor

    x, labels = save_data_set("wine")
    flags = ["--unbiased"] if estimator == "u_statistic" else []
    result = pairsum.json("energy", "x.npy", "--labels", "labels.npy", *flags, ranks=ranks)
    right = np.zeros((3, 3))
    for i, j in itertools.permutations(range(3), 2):
        right[i, j] = dcor.energy_distance(
            x[labels == i], x[labels == j], estimation_stat=estimator
        )
    assert result["groups"] == ["0", "1", "2"]
    assert np.array(result["matrix"]) == pytest.approx(right, rel=1e-10)
    if not flags:
        n = np.bincount(labels)
        assert np.array(result["edists"]) == pytest.approx(right / np.add.outer(1 / n, 1 / n))


def test_many_groups_give_the_same_numbers_in_every_form(pairsum):
    # Their 79,800 comparisons are written in two parts. A lone point's statistic is twice D.
    x = np.random.default_rng(0).random((400, 3))
    np.save("x.npy", x)
    np.save("labels.npy", np.arange(400))
    words = ("energy", "x.npy", "--labels", "labels.npy", "--verify", "-o")
    matrix = np.array(pairsum.json(*words, "pairs.npy")["matrix"])
    np.testing.assert_allclose(matrix, 2 * cdist(x, x), rtol=1e-11)
    pairsum.run(*words, "pairs.csv")
    first, second = np.triu_indices(400, 1)
    rows = np.c_[first, second, matrix[first, second], matrix[first, second] / 2]
    np.testing.assert_array_equal(np.loadtxt("pairs.csv", delimiter=",", skiprows=1), rows)
    np.testing.assert_array_equal(np.load("pairs.npy"), rows[:, 2:])


def test_mmd_equals_scikit_learns_kernel(pairsum):
    x, labels = save_data_set("iris")
    result = pairsum.json("energy", "x.npy", "--labels", "labels.npy", "--metric", "gaussian")
    kernel = metrics.pairwise.rbf_kernel(x, gamma=0.5 / result["bandwidth"] ** 2)
    contrast = ((labels == 1) * 1.0 - (labels == 2)) / 50
    assert result["matrix"][1][2] == pytest.approx(contrast @ kernel @ contrast, rel=1e-10)


def test_a_control_has_the_same_p_values_on_any_ranks(pairsum):
    x, _ = save_data_set("wine")
    np.save("labels.npy", np.array(["drug", "none", "other"])[np.arange(len(x)) ** 2 % 7 % 4])
    words = ("energy", "x.npy", "--labels", "labels.npy", "--control", "none")
    words += ("--permutations", 199, "--verify")
    one, three = pairsum.json(*words, "-o", "tests.csv"), pairsum.json(*words, ranks=3)
    for key in ("groups", "control", "matrix", "p_values", "q_values"):
        assert one[key] == three[key]
    assert one["p_values"] != pairsum.json(*words, "--seed", 1)["p_values"]

    header, *rows = read_csv("tests.csv")
    assert header == ["first", "second", "statistic", "edist", "p_value", "q_value"]
    assert [row[:2] for row in rows] == [["none", "drug"], ["none", "other"]]
    p, q = np.array([row[4:] for row in rows], dtype=float).T
    assert one["p_values"] == [[p[0], None, p[1]]]
    assert q == pytest.approx(stats.false_discovery_control(p))


def test_a_p_value_that_float32_blurs_is_found_in_float64(pairsum):
    for seed, name in enumerate(("a.npy", "b.npy")):
        np.save(name, np.random.default_rng(seed).standard_normal((200, 20), dtype=np.float32))
    words = ("energy", "a.npy", "b.npy", "--permutations", 99, "--metric", "gaussian")
    assert pairsum.run(*words).stderr == ""
    narrow, wide = (
        pairsum.run(*words, "--bandwidth", 0.5, "--precision", each, "--json", "--verify")
        for each in ("f32", "f64")
    )
    assert narrow.stderr == wide.stderr == ""
    assert json.loads(narrow.stdout)["p_value"] == json.loads(wide.stdout)["p_value"] < 1
    assert json.loads(narrow.stdout)["precision"] == "f32"
    assert "--permutations" in pairsum.run("energy", "a.npy", "b.npy", "--seed", 1).stderr


def test_an_anndata_file(pairsum):
    import anndata

    iris = datasets.load_iris()
    cells = anndata.AnnData(np.zeros((150, 1)), obsm={"X_pca": iris.data})
    cells.obs["leiden"] = iris.target_names[iris.target]
    cells.write_h5ad("cells.h5ad")
    result = pairsum.json(
        "silhouette", "cells.h5ad:obsm/X_pca", "--labels", "cells.h5ad:obs/leiden"
    )
    assert result["score"] == pytest.approx(metrics.silhouette_score(iris.data, iris.target))
    assert result["groups"] == list(iris.target_names)


def test_dropped_rows_keep_their_places(pairsum):
    Path("t.csv").write_text(",x,kind\np,50,\nq,0,a\nr,1,a\ns,10,b\n")
    words = ("t.csv", "--labels", "t.csv:kind")
    assert "--drop-unlabelled" in pairsum.refusal("silhouette", *words)
    pairsum.run("silhouette", *words, "--drop-unlabelled", "-o", "s.csv")
    _, *rows = read_csv("s.csv")
    assert [row[:2] for row in rows] == [["p", ""], ["q", "a"], ["r", "a"], ["s", "b"]]
    assert [float(row[2]) for row in rows] == pytest.approx([np.nan, 0.9, 8 / 9, 0], nan_ok=True)
    result = pairsum.json("medoid", *words, "--drop-unlabelled", "-o", "m.csv")
    assert (result["indices"], result["names"]) == ([1, 3], ["q", "s"])
    assert [row[:3] for row in read_csv("m.csv")[1:]] == [["q", "a", "1"], ["s", "b", "3"]]


def test_hostile_labels_stay_text(pairsum):
    hostile = ["=1+cmd|'x'!A0", "</text><script>", 'a"&,\nb', "\x1b[2J\u202e{}"]
    np.save("x.npy", np.arange(8.0))
    np.save("labels.npy", np.array(hostile * 2))
    words = ("x.npy", "--labels", "labels.npy")
    for command in ("silhouette", "energy", "medoid"):
        assert sorted(pairsum.json(command, *words)["groups"]) == sorted(hostile)
        done = pairsum.run(command, *words, "-o", "out.csv")
        assert all(line.isprintable() for line in (done.stdout + done.stderr).split("\n"))
        cells = {cell for row in read_csv("out.csv") for cell in row}
        assert cells >= {"'" + hostile[0], *hostile[1:]} and hostile[0] not in cells

    pairsum.run("silhouette", *words, "--plot", "plot.svg")
    elements = list(ElementTree.parse("plot.svg").iter())
    assert {e.tag.split("}")[1] for e in elements} == {"svg", "title", "rect", "g", "text", "path"}
    assert {e.text for e in elements} >= set(hostile[:2])
    assert r"'\xff\x1b'" in pairsum.refusal("energy", *words, "--control", b"\xff\x1b")


def test_a_control_may_be_spelled_as_in_its_file(pairsum):
    Path("t.csv").write_text("x,dose\n0,0.0\n1,0.0\n3,1.0\n5,1.0\n9,2.0\n8,2.0\n")
    words = ("energy", "t.csv", "--labels", "t.csv:dose", "--control")
    pairsum.run(*words, "1.0", "-o", "as_saved.csv")
    pairsum.run(*words, "1", "-o", "whole.csv")
    assert Path("as_saved.csv").read_text() == Path("whole.csv").read_text()
