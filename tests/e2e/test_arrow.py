"""Parquet and Arrow IPC as input."""

import decimal
import gzip
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from scipy.spatial.distance import cdist

FIVE = np.array([[0.0, 0], [1, 0], [3, 0], [10, 0], [11, 0]])
KINDS = ["NA", "NA", "NA", "é", "é"]
SCORE = pytest.approx(0.819893, abs=1e-6)


@pytest.fixture(autouse=True)
def with_this_pyarrow(pairsum, monkeypatch):
    monkeypatch.setitem(pairsum.environment, "PAIRSUM_ARROW_PYTHON", sys.executable)


def save(name="t.parquet", row_group_size=2, **columns):
    pq.write_table(pa.table(columns), name, row_group_size=row_group_size)
    return name


def write_stream(table, name):
    with pa.ipc.new_stream(name, table.schema) as writer:
        writer.write_table(table, max_chunksize=2)


@pytest.mark.parametrize(
    "write",
    [
        lambda table, name: pq.write_table(table, name, row_group_size=2, compression="zstd"),
        lambda table, name: pl.from_arrow(table).write_parquet(name),
        lambda table, name: pl.from_arrow(table).write_ipc(name),
        lambda table, name: pyarrow.feather.write_feather(table, name, chunksize=2),
        write_stream,
    ],
    ids=["pyarrow", "polars", "polars-ipc", "feather", "stream"],
)
def test_embeddings_are_the_features_and_an_id_names_the_rows(pairsum, write):
    columns = {"id": [7, 3, 9, 1, 5], "embedding": FIVE.tolist()}
    write(pa.table(columns | {"kind": pa.array(KINDS).dictionary_encode()}), "t")
    assert pairsum.json("silhouette", "t", "--labels", "t:kind", "-o", "s.csv")["score"] == SCORE
    scores = pd.read_csv("s.csv", index_col=0, keep_default_na=False)
    assert list(scores.index) == columns["id"] and list(scores["label"]) == KINDS


def test_lists_of_every_type(pairsum):
    flat = FIVE.ravel()
    name = save(
        half=pa.FixedSizeListArray.from_arrays(flat.astype("f2"), 2),
        bytes=pa.array(FIVE.astype(int).tolist(), pa.large_list(pa.int8())),
        tensor=pa.FixedShapeTensorArray.from_numpy_ndarray(FIVE.astype("f4")),
        zeros=[0] * 5,
    )
    assert "'half', 'bytes', 'tensor', 'zeros'; name one" in pairsum.refusal("matvec", name)
    for part, precision in {"half": "f32", "tensor": "f32", "zeros,bytes": "f64"}.items():
        result = pairsum.json("matvec", f"{name}:{part}")
        assert result["total"] == pytest.approx(124) and result["precision"] == precision


def test_columns_of_numbers_as_pandas_writes_them(pairsum):
    frame = pd.DataFrame({"x": FIVE[:, 0].astype(int), "y.mean": FIVE[:, 1].astype("f4")})
    frame = frame.assign(z=decimal.Decimal("0.1"), w=2.0, near=FIVE[:, 0] < 5)
    frame = frame.assign(day=pd.Timestamp("2020-01-01")).set_index(pd.Index([40, 10, 30, 0, 20]))
    frame.to_parquet("t.parquet")
    assert pairsum.json("matvec", "t.parquet", "--alpha", "t.parquet:w")["total"] == 248
    result = pairsum.json("silhouette", "t.parquet", "--labels", "t.parquet:near", "-o", "s.csv")
    assert result["score"] == SCORE
    assert Path("s.csv").read_text().splitlines()[1].startswith("40,True,")
    frame[["near"]].sort_index().to_csv("labels.csv")
    assert pairsum.json("silhouette", "t.parquet", "--labels", "labels.csv")["score"] == SCORE


@pytest.mark.parametrize("ranks", [1, 2])
def test_shards_are_one_table(pairsum, ranks):
    x = np.random.default_rng(0).random((20_000, 70), dtype="f4")
    for shard, rows in {2: x[:9000], 3: x[:0], 10: x[9000:]}.items():
        lists = pa.FixedSizeListArray.from_arrays(rows.ravel(), 70)
        save(f"train-{shard}.parquet", 8500, emb=lists, w=rows[:, 0])
    np.save("t.npy", x[:3])
    words = ("train-*.parquet:emb", "--alpha", "train-*.parquet:w", "--targets", "t.npy")
    pairsum.run("matvec", *words, "-o", "y.npy", "--distribution", "sharded", ranks=ranks)
    np.testing.assert_allclose(np.load("y.npy"), cdist(x[:3], x) @ x[:, 0], rtol=1e-5)


def test_the_pattern_that_a_directory_is_answered_with(pairsum):
    os.mkdir("data")
    save("data/a.parquet", v=FIVE[:2].tolist())
    save("data/b.parquet", v=FIVE[2:].tolist())
    pattern = pairsum.refusal("matvec", "data").split("'")[1]
    assert pairsum.json("matvec", pattern)["total"] == 124
    save("data/c.parquet", other=FIVE.tolist())
    assert "data/c.parquet: has no column 'v'" in pairsum.refusal("matvec", pattern + ":v")


def test_a_list_beside_columns_of_numbers_must_be_named(pairsum):
    name = save(x=FIVE[:, 0], y=FIVE[:, 1], tags=[[1, 2]] * 5)
    assert "'tags', 'x', 'y'; name one or several" in pairsum.refusal("matvec", name)
    assert pairsum.json("matvec", f"{name}:x,y")["total"] == 124


def test_numbers_that_only_a_later_shard_has(pairsum):
    save("a.parquet", x=FIVE[:3, 0])
    save("b.parquet", x=FIVE[3:, 0], z=[5.0, 9])
    assert "a.parquet: has no column 'z'" in pairsum.refusal("matvec", "?.parquet")
    assert pairsum.json("matvec", "?.parquet:x")["total"] == 124


@pytest.mark.parametrize("ids", [list("abcde"), [70, 30, 50, 20, 90]])
@pytest.mark.parametrize(("without", "with_ids"), ["ab", "ba"])
def test_ids_that_one_shard_lacks_are_not_overlooked(pairsum, ids, without, with_ids):
    save(f"{without}.parquet", x=FIVE[:2, 0])
    save(f"{with_ids}.parquet", x=FIVE[2:, 0], id=ids[2:])
    save("kinds.parquet", id=ids[::-1], kind=KINDS[::-1])
    words = "silhouette", "?.parquet", "--labels", "kinds.parquet:kind"
    message = pairsum.refusal(*words)
    assert f"{without}.parquet: has no column 'id'" in message and "--pair position" in message
    pairsum.run(*words, "--pair", "position")
    assert pairsum.json("matvec", "?.parquet")["total"] == 124


def test_shards_with_other_types_of_numbers(pairsum):
    save("a.parquet", x=[0, 1, 3])
    save("b.parquet", x=[10.5, 11])
    assert pairsum.json("matvec", "?.parquet")["total"] == 126
    save("c.parquet", x=[2**53 + 1])
    assert "c.parquet: row 0 (from 0) of column 'x' has" in pairsum.refusal("matvec", "?.parquet")
    save("c.parquet", x=["1"])
    assert "'x' is string, not number" in pairsum.refusal("matvec", "?.parquet")


@pytest.mark.parametrize("first", [None, "0", False])
def test_numbers_are_not_dropped_for_another_kind_in_the_first_shard(pairsum, first):
    save("a.parquet", x=[0.0], y=[first])
    save("b.parquet", x=FIVE[1:, 0], y=FIVE[1:, 1])
    assert "a.parquet: its column 'y' is" in pairsum.refusal("matvec", "?.parquet")


def test_columns_are_judged_beyond_the_first_row_group(pairsum):
    rows, x = np.array([5, 3] * 6), np.linspace(0, 1, 12)
    both = np.column_stack([rows, x])
    total = pairsum.json("matvec", save(row=rows, x=x))["total"]
    assert total == pytest.approx(cdist(both, both).sum(), rel=1e-12)
    assert "counts the rows" in pairsum.refusal("matvec", save(n=np.arange(12), x=x))


@pytest.mark.parametrize("name", ["id", None])
def test_a_range_index_names_the_rows(pairsum, name):
    frame = pd.DataFrame(FIVE, pd.RangeIndex(101, 106, name=name), ["x", "y"])
    pd.DataFrame({"kind": list("aaabb")}, frame.index).iloc[[3, 0, 4, 1, 2]].to_csv("labels.csv")
    frame.to_parquet("t.parquet", row_group_size=2)
    pyarrow.feather.write_feather(frame, "t.arrow", chunksize=2)
    frame[:2].to_parquet("part-1")
    frame[2:].set_axis(pd.Index([103, 104, 105], name=name)).to_parquet("part-2")
    for points in "t.parquet", "t.arrow", "part-*":
        assert pairsum.json("silhouette", points, "--labels", "labels.csv")["score"] == SCORE


def test_a_default_index_names_no_rows_until_it_is_reversed(pairsum):
    frame = pd.DataFrame({"x": FIVE[:, 0], "kind": list("aaabb")})
    frame[:3].to_parquet("part-1")
    frame[3:].to_parquet("part-2")
    frame[["kind"]].iloc[::-1].to_parquet("reversed")
    assert "in another order" in pairsum.refusal("silhouette", "part-*", "--labels", "reversed")
    assert "index" not in pairsum.run("matvec", "part-*").stderr


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([[1.0, 2], [1, 2], [1, 2], None], "row 3 (from 0) of column 'v' is null"),
        ([[1.0, 2], [1, 2], [1, 2], [1, None]], "row 3 (from 0) of column 'v' holds a null"),
        ([[1.0, 2], [1, 2], [1], [1, 2, 3]], "row 2 (from 0) of column 'v' is no list of 2"),
        ([1.0, 2, 3, None], "row 3 (from 0) of column 'v' is null"),
    ],
)
def test_a_bad_row_is_named_in_its_shard(pairsum, values, message):
    save("a.parquet", v=values[:2])
    save("b.parquet", v=values)
    assert f"b.parquet: {message}" in pairsum.refusal("matvec", "?.parquet")


def test_integers_that_float64_would_round_are_refused(pairsum):
    name = save(t=[2**53, 2**53 + 1], x=[0.5, 0.5])
    assert "row 1 (from 0) of column 't' has more digits" in pairsum.refusal("matvec", name)


def test_null_labels_are_missing(pairsum):
    name = save(v=[*FIVE.tolist(), [5, 5], [6, 6]], k=[1, 1, 1, 2, 2, None, np.nan])
    words = ("silhouette", name, "--labels", f"{name}:k")
    assert "missing in 2 rows, first in row 5" in pairsum.refusal(*words)
    assert pairsum.json(*words, "--drop-unlabelled")["score"] == SCORE


def test_only_the_chosen_columns_are_read(pairsum):
    name = save(x=FIVE[:, 0], junk=FIVE[:, 0] + 0.5)
    chunk = pq.read_metadata(name).row_group(1).column(1)
    with open(name, "r+b") as file:
        file.seek(chunk.dictionary_page_offset)
        file.write(b"\xff" * chunk.total_compressed_size)
    assert pairsum.json("matvec", f"{name}:x")["total"] == 124
    assert f"{name}: cannot be read" in pairsum.refusal("matvec", name)


def test_cut_files_and_files_in_gzip(pairsum):
    whole = Path(save(v=FIVE.tolist())).read_bytes()
    Path("t.gz").write_bytes(gzip.compress(whole))
    assert pairsum.json("matvec", "t.gz")["total"] == 124
    Path("cut").write_bytes(whole[:-20])
    assert "cut: cannot be read" in pairsum.refusal("matvec", "cut")
    assert "has no rows" in pairsum.refusal("matvec", save(v=FIVE[:0, 0]))


@pytest.mark.parametrize(
    ("kind", "shards", "message"), [("u1", 257, "the limit is 268435456"), ("f8", 129, "expand")]
)
def test_the_limits_apply_before_decoding(pairsum, kind, shards, message):
    save("0.parquet", 2**20, x=np.zeros(2**20, kind))
    for shard in range(1, shards):
        os.link("0.parquet", f"{shard}.parquet")
    assert message in pairsum.refusal("matvec", "*.parquet")


def test_only_these_files_need_pyarrow(pairsum):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "bare"], check=True)
    np.save("x.npy", FIVE)
    save(v=FIVE.tolist())
    for python in "bare/bin/python", "absent":
        environment = {"PAIRSUM_ARROW_PYTHON": python, "PYTHONPATH": ""}
        pairsum.run("matvec", "x.npy", environment=environment)
        done = pairsum.run("matvec", "t.parquet", environment=environment, status=2)
        assert f"{python} -m pip install numpy pyarrow" in done.stderr
        assert "Traceback" not in done.stderr


def test_python_files_beside_the_data_are_not_run(pairsum):
    for module in "pyarrow", "json", "importlib":
        Path(f"{module}.py").write_text("open('ran', 'w')")
    assert pairsum.json("matvec", save(v=FIVE.tolist()))["total"] == 124
    assert not Path("ran").exists()
