"""Sharded ranks each read their own rows of points, targets, weights and labels."""

import subprocess
import sys
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas
import pytest

RANKS = ("--distribution", "sharded", "--devices", "cpu,cpu,cpu")
COUNT = 1500
RNG = np.random.default_rng(0)
X, TARGETS, ALPHA = RNG.random((COUNT, 3)), RNG.random((900, 3)), RNG.random(COUNT)
CODES = np.where(np.arange(COUNT) < 1400, RNG.integers(9, 12, COUNT), 2)  # One rank has the 2s.
NAMES = [f"cell{row}" for row in range(COUNT)]


def npy():
    for name, values in {"x": X, "t": TARGETS, "a": ALPHA, "l": CODES}.items():
        np.save(name, values)
    return "x.npy", "t.npy", "a.npy", "l.npy"


def shards():
    for name, values in {"x": X, "t": TARGETS, "a": ALPHA, "l": CODES}.items():
        for number, part in enumerate(np.split(values, [100, 800])):
            np.save(f"{name}{number}", part)
    return "x?.npy", "t?.npy", "a?.npy", "l?.npy"


def hdf5():
    with h5py.File("all.h5", "w") as file:
        file.create_dataset("x", data=X, chunks=(64, 2), compression="gzip")
        file.create_dataset("t", data=TARGETS, dtype=">f8")
        file["a"], file["l"] = ALPHA, CODES
    return "all.h5:x", "all.h5:t", "all.h5:a", "all.h5:l"


def h5ad():
    columns = pandas.DataFrame({"a": ALPHA, "l": pandas.Categorical(CODES.astype(str))}, NAMES)
    anndata.AnnData(X, columns).write_h5ad("x.h5ad")
    anndata.AnnData(TARGETS).write_h5ad("t.h5ad")
    return "x.h5ad:X", "t.h5ad:X", "x.h5ad:obs/a", "x.h5ad:obs/l"


def parquet():
    table = pandas.DataFrame(X, NAMES, list("uvw")).assign(a=ALPHA, l=CODES.astype(str))
    table.to_parquet("x.parquet", row_group_size=400)
    pandas.DataFrame(TARGETS[:, ::-1], columns=list("wvu")).to_parquet("t.parquet")
    return "x.parquet:u,v,w", "t.parquet", "x.parquet:a", "x.parquet:l"


@pytest.fixture(autouse=True)
def finds_pyarrow(pairsum, monkeypatch):
    monkeypatch.setitem(pairsum.environment, "PAIRSUM_ARROW_PYTHON", sys.executable)


def sent_for_the_same_result(pairsum, *words):
    pairsum.run(*words, "-o", "alone.csv", "--verify")
    sent = pairsum.json(*words, "-o", "shared.csv", *RANKS)["bytes_sent"]
    assert Path("shared.csv").read_bytes() == Path("alone.csv").read_bytes()
    pairsum.run(*words, *RANKS, "--verify")
    return sent


def commands(points, targets, alpha, labels):
    yield "matvec", points, "--targets", targets, "--alpha", alpha
    yield "matvec", points, "--alpha", alpha, "--metric", "gaussian", "--log"
    yield "silhouette", points, "--labels", labels


@pytest.mark.parametrize("save", [shards, hdf5, h5ad, parquet])
def test_no_more_travels_than_with_mapped_files(pairsum, save):
    for mapped, words in zip(commands(*npy()), commands(*save()), strict=True):
        expected = sent_for_the_same_result(pairsum, *mapped)
        assert sent_for_the_same_result(pairsum, *words) == expected


@pytest.mark.parametrize("which", range(4))
def test_rank_0_deals_an_input_that_is_text(pairsum, which):
    names = list(npy())
    np.savetxt("text.txt", np.load(names[which]), "%.17g")
    texts = names[:which] + ["text.txt"] + names[which + 1 :]
    for mapped, words in zip(commands(*names), commands(*texts), strict=True):
        more = sent_for_the_same_result(pairsum, *words) - sent_for_the_same_result(
            pairsum, *mapped
        )
        assert (more != 0) == (mapped != words)


@pytest.mark.parametrize("save", [npy, hdf5, parquet])
def test_rank_0_reads_for_ranks_that_see_no_file(pairsum, save):
    Path("other").mkdir()
    for words in commands(*save()):
        pairsum.run(*words, "-o", "alone.csv")
        first, _, _, *program = pairsum.command(
            *words, "-o", "apart.csv", "--verify", *RANKS[:2], ranks=3
        )
        others = ["-np", "2", "-wdir", Path("other").resolve(), *program]
        command = [first, "-np", "1", *program, ":", *others]
        subprocess.run(command, env=pairsum.environment, check=True, timeout=300)
        assert Path("apart.csv").read_bytes() == Path("alone.csv").read_bytes()


def long_table(count=50_000):
    """Its points are several times what rank 0 keeps of a table."""
    values = np.random.default_rng(1).uniform(-80, 80, (count, 4)).round(5)
    table = pandas.DataFrame(values, columns=["lon", "lat", "z", "a"])
    return table.assign(l=np.arange(count) % 3).rename(index='a "cell",\n{}'.format)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_long_table_is_parsed_again_for_each_rank(pairsum, line_end):
    table = long_table()
    parts = [table[:30_001].to_csv(), "# a comment\n\n", table[30_001:].to_csv(header=False)]
    Path("x.csv").write_text("".join(parts), newline=line_end)
    table[["z", "lat", "lon"]][:40_000].to_csv("t.csv", index=False)
    points = "x.csv:lon,lat,z"
    for words in (
        ("nearest", points, "--targets", "t.csv"),
        ("nearest", "x.csv:lon,lat", "--coordinates", "latlon"),
        ("matvec", points, "--alpha", "x.csv:a", "--metric", "sqeuclidean"),
        ("silhouette", "x.csv", "--labels", "x.csv:l", "--metric", "sqeuclidean"),
    ):
        pairsum.run(*words, "-o", "alone.csv")
        pairsum.run(*words, "-o", "shared.csv", *RANKS)
        assert Path("shared.csv").read_bytes() == Path("alone.csv").read_bytes()


@pytest.mark.parametrize("last", ["sum", "mean", "missing"])
def test_a_long_table_is_refused_as_on_one_rank(pairsum, last):
    table = long_table().drop(columns="l").reset_index(drop=True)
    table.loc[len(table)] = [1, None, 2, 3] if last == "missing" else table.agg(last)
    table.to_csv("x.csv", index=False)
    message = pairsum.refusal("medoid", "x.csv", *RANKS)
    assert "line 50002" in message
    assert message == pairsum.refusal("medoid", "x.csv")


def test_dropped_rows_keep_their_places_in_a_result_of_several_pieces(pairsum):
    count = 300_000
    np.save("x.npy", RNG.random((count, 1)))
    labels = RNG.choice([0, 1, np.nan], count, p=[0.47, 0.47, 0.06])
    labels[[0, -1]] = np.nan
    np.save("l.npy", labels)
    words = ["silhouette", "x.npy", "--labels", "l.npy", "--metric", "sqeuclidean"]
    for suffix in "npy", "csv":
        pairsum.run(*words, "--drop-unlabelled", "-o", f"alone.{suffix}")
        pairsum.run(*words, "--drop-unlabelled", "-o", f"shared.{suffix}", *RANKS)
        assert Path(f"shared.{suffix}").read_bytes() == Path(f"alone.{suffix}").read_bytes()


def test_features_are_chosen_from_each_ranks_rows(pairsum):
    npy(), shards()
    for points in "x.npy", "x?.npy":
        sent_for_the_same_result(pairsum, "nearest", points, "--features", "3,1", "-k", 2)
    np.save("turned.npy", X.T)
    sent_for_the_same_result(pairsum, "nearest", "turned.npy", "--transpose")
    sent_for_the_same_result(pairsum, "energy", "x.npy", "t?.npy")


def test_labels_in_another_order_are_still_paired_by_name(pairsum):
    points, *_, labels = parquet()
    pairsum.run("silhouette", points, "--labels", labels, "-o", "expected.csv")
    pandas.read_parquet("x.parquet")[["l"]][::-1].to_parquet("turned.parquet")
    both = "--labels", "turned.parquet:l"
    sent_for_the_same_result(pairsum, "silhouette", points, *both)
    assert Path("shared.csv").read_bytes() == Path("expected.csv").read_bytes()
    sent_for_the_same_result(pairsum, "silhouette", points, *both, "--labels", labels)


def test_numbers_are_respelled_only_if_all_ranks_labels_are_whole(pairsum):
    for last, groups in ("3.0", ["1", "3"]), ("1.5", ["1", "1.0", "1.5"]):
        labels = ["1", "1.0"] * 700 + [last] * 100
        pandas.DataFrame({"u": X[:, 0], "l": labels}).to_parquet("x.parquet")
        report = pairsum.json("medoid", "x.parquet", "--labels", "x.parquet:l", *RANKS)
        assert report["groups"] == groups


def test_shards_of_records_are_refused_as_on_one_rank(pairsum):
    npy()
    for number, part in enumerate(np.split(CODES.astype([("a", "<i4")]), 2)):
        np.save(f"records{number}", part)
    words = "medoid", "x.npy", "--labels", "records?.npy"
    assert pairsum.refusal(*words, *RANKS) == pairsum.refusal(*words)


@pytest.mark.parametrize("bad", [np.nan, 0.5])
@pytest.mark.parametrize("row", [3, 1400])
def test_a_bad_label_or_weight_gets_the_message_of_one_rank(pairsum, row, bad):
    npy()
    np.save("l.npy", np.where(np.arange(COUNT) % 1450 == row, bad, CODES))
    np.save("a.npy", np.where(np.arange(COUNT) == row, -bad, ALPHA))
    for words in list(commands("x.npy", "t.npy", "a.npy", "l.npy"))[1:]:
        assert pairsum.refusal(*words, *RANKS) == pairsum.refusal(*words)
    pandas.DataFrame({"a": np.load("a.npy")}, NAMES).fillna(-1).to_csv("a.csv")
    assert f"'cell{row}'" in pairsum.refusal(*list(commands("x.npy", "", "a.csv", ""))[1], *RANKS)
