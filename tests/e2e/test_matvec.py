"""The product from files, on several ranks, and the commands that need no files."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist

COMMON_KEYS = {"ranks", "backend", "precision", "seconds"}
METHOD_KEYS = COMMON_KEYS | {
    *("points", "dim", "metric", "bandwidth", "kernel", "symmetry", "distribution"),
    *("accumulator_floor", "resumed", "timings", "pairs_computed"),
}


def save(**arrays):
    for name, array in arrays.items():
        np.save(f"{name}.npy", array)


def random(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def assert_product(path, d, alpha, tolerance=1e-12):
    y = np.load(path)
    assert (y.dtype, y.shape) == (np.float64, (d @ alpha).shape)
    assert np.all(np.abs(y - d @ alpha) <= tolerance * (d @ np.abs(alpha)))


@pytest.mark.gpu
def test_any_number_of_ranks_writes_the_same_bytes(pairsum):
    x, alpha = random(1500, 40) + 1000, random(1500, seed=1)
    save(x=x, alpha=alpha)
    outputs = set()
    for ranks in (1, 2, 3, 8) if pairsum.backend == "cpu" else (1, 3, 8):
        result = pairsum.json("matvec", "x.npy", "--alpha", "alpha.npy", "-o", "y.npy", ranks=ranks)
        assert (result["ranks"], result["backend"]) == (ranks, pairsum.backend)
        outputs.add((Path("y.npy").read_bytes(), result["total"]))
    assert len(outputs) == 1
    assert_product("y.npy", cdist(x, x), alpha)
    assert result.keys() >= METHOD_KEYS
    assert result["total"] == pytest.approx(np.load("y.npy").sum(), rel=1e-9)
    assert (result["points"], result["dim"], result["precision"]) == (1500, 40, "f64")


@pytest.mark.gpu
@pytest.mark.parametrize("metric", [("euclidean",), ("gaussian", "--bandwidth", 0.02)], ids=str)
def test_structured_points_give_the_same_bytes_under_any_layout(pairsum, metric):
    t = np.random.default_rng(0).random((14_000, 1))
    save(x=(np.cos(0.1 * t * np.arange(1, 41)) + 1e-3 * random(14_000, 40)).astype(np.float32))
    words = ("matvec", "x.npy", "-o", "y.npy", "--verify", "--metric", *metric)
    outputs = set()
    for ranks, distribution in [
        (1, "auto"),
        (3, "replicated"),
        (3, "sharded"),
        (8, "replicated"),
        (8, "sharded"),
    ]:
        result = pairsum.json(*words, "--distribution", distribution, ranks=ranks)
        outputs.add((Path("y.npy").read_bytes(), result["total"], result["pairs_computed"]))
    assert len(outputs) == 1
    assert (result["pairs_computed"] < 14_000**2 / 4) == (metric[0] == "gaussian")


def test_bench_takes_a_file_or_a_curve(pairsum):
    save(x=random(300, 5).astype(np.float32))
    result = pairsum.json("bench", "x.npy", "--runs", 2, "--verify")
    assert (result["points"], result["dim"], result["precision"]) == (300, 5, "f32")
    assert result["pairs_computed"] == 300 * 301 // 2
    assert "--dim" in pairsum.refusal("bench", "x.npy", "--dim", 3)
    assert pairsum.json("bench", "x.npy", "--features", "2-4", "--runs", 1)["dim"] == 3
    curve = pairsum.json("bench", "--data", "curve", "--points", 600, "--runs", 1, "--verify")
    assert curve["data"] == "curve" and curve["verify"]["passed"]


def test_a_table_on_stdout_has_it_to_itself(pairsum):
    save(x=np.array([0, 1, 10]))
    done = pairsum.run("matvec", "x.npy", "-o", "/dev/stdout")
    assert np.loadtxt(done.stdout.splitlines(), skiprows=1).tolist() == [11, 10, 19]
    assert "total" in done.stderr


@pytest.mark.gpu
def test_points_too_small_for_float32_are_refused(pairsum):
    save(x=random(50, 20) * 1e-30, tiny=random(50, 20) * 1e-42, zeros=np.zeros((3, 2)))
    for name in "x.npy", "zeros.npy":
        pairsum.run("matvec", name, "--precision", "f32", "--verify")
    done = pairsum.run("matvec", "tiny.npy", "--precision", "f32", status=2)
    assert "all values of tiny.npy are below" in done.stderr
    pairsum.run("matvec", "tiny.npy", "--precision", "f64", "--verify")


def test_three_points_on_eight_ranks(pairsum):
    save(x=np.array([0, 1, 10]))
    pairsum.run("matvec", "x.npy", "-o", "y.npy", ranks=8)
    assert np.load("y.npy") == pytest.approx([11, 10, 19], rel=1e-12)


def test_sharded_ranks_write_what_replicated_ones_do(pairsum):
    save(x=random(2000, 7).T)
    for mode in ("replicated", "sharded"):
        words = ("matvec", "x.npy", "--transpose", "--distribution", mode, "-o", f"{mode}.npy")
        assert pairsum.json(*words, ranks=3)["distribution"] == mode
    assert Path("sharded.npy").read_bytes() == Path("replicated.npy").read_bytes()


def test_targets_columns_and_float32(pairsum):
    x, targets = random(300, 9).astype(np.float32), random(70, 9, seed=1).astype(np.float32)
    alpha = random(300, 3, seed=2)
    save(x=x.T, targets=targets.T, alpha=alpha)
    result = pairsum.json(
        *("matvec", "x.npy", "--targets", "targets.npy", "--alpha", "alpha.npy", "--transpose"),
        *("--metric", "manhattan", "--verify", "-o", "y.npy"),
    )
    assert_product("y.npy", cdist(targets, x, "cityblock"), alpha, 1e-5)
    assert (result["precision"], result["targets"], result["columns"]) == ("f32", 70, 3)
    assert result["verify"]["passed"] and 0 < result["verify"]["worst_error"] < 1e-5


@pytest.mark.parametrize("shape", [(50,), (50, 1)])
def test_y_is_shaped_like_alpha(pairsum, shape):
    x, alpha = random(50, 2), random(*shape)
    save(x=x, alpha=alpha)
    pairsum.run("matvec", "x.npy", "--alpha", "alpha.npy", "-o", "y.npy")
    assert_product("y.npy", cdist(x, x), alpha)


def test_the_summary_names_the_form_the_bandwidth_and_the_times(pairsum):
    x = random(200, 3)
    save(x=x)
    words = ("matvec", "x.npy", "--metric", "gaussian", "--symmetry", "off", "-o", "y.npy")
    summary = pairsum.run(*words, ranks=2).stdout
    bandwidth = float(re.search(r"bandwidth (\S+)", summary)[1])
    assert_product("y.npy", np.exp(-cdist(x, x, "sqeuclidean") / (2 * bandwidth**2)), np.ones(200))
    for word in ("symmetry off", "replicated", "reading", "broadcast", "reduction", "slowest rank"):
        assert word in summary


def test_a_table_keeps_its_row_names(pairsum):
    Path("t.csv").write_text(",x,y,weight\na,0,0,1\n=b,3,4,2\n")
    done = pairsum.run("matvec", "t.csv", "--alpha", "t.csv:weight", "-o", "y.csv")
    assert Path("y.csv").read_text() == ",y\na,10\n'=b,5\n"
    assert "'x', 'y'" in done.stderr
    assert pairsum.json("matvec", "t.csv", "--features", "y")["total"] == 8


def test_table_flags_override_what_is_detected(pairsum):
    Path("t.txt").write_text("1|2\n0,5|0\n3,5|4\n")
    flags = ("--header", "yes", "--delimiter", "|", "--decimal", ",")
    assert pairsum.json("matvec", "t.txt", *flags)["total"] == pytest.approx(10)


@pytest.mark.gpu
def test_bench(pairsum):
    words = ("--points", 700, "--dim", 30, "--columns", 2, "--targets", 200, "--runs", 4)
    result = pairsum.json("bench", *words, "--data", "outlier", "--precision", "f32", "--verify")
    assert result.keys() >= METHOD_KEYS | {"total", "setup_seconds", "warm_up_seconds"}
    assert result["gpairs_per_second"] == pytest.approx(700 * 200 / result["seconds_per_run"] / 1e9)
    assert result["verify"]["passed"] and result["runs"] == 4 and result["kernel"]


def test_bench_is_seeded_and_its_slices_add_up(pairsum):
    words = ("bench", "--points", 1000, "--dim", 5, "--data", "clusters", "--runs", 1)
    total = pairsum.json(*words)["total"]
    assert pairsum.json(*words, ranks=2)["total"] == total
    assert pairsum.json(*words, "--seed", 1)["total"] != total
    parts = [pairsum.json(*words, "--rank-slice", f"{rank}/3")["total"] for rank in range(3)]
    assert min(parts) > 0 and sum(parts) == pytest.approx(total, rel=1e-12)


def test_devices(pairsum):
    result = pairsum.json("devices", ranks=2)
    assert result.keys() >= COMMON_KEYS and "mpi" in result["libraries"]
    assert [member["rank"] for member in result["ranks"]] == [0, 1]
    member = result["ranks"][1]
    assert member["memory_bytes"] > 0 and all(choice["kernel"] for choice in member["kernels"])
    assert member["host"] in pairsum.run("devices").stdout


@pytest.mark.gpu
def test_selftest(pairsum):
    result = pairsum.json("selftest", ranks=3)
    assert result.keys() >= COMMON_KEYS
    assert result["passed"] is True and all(check["passed"] for check in result["checks"])


def test_threads_lose_no_sum_where_tiles_are_skipped(pairsum):
    """Blocks then overlap in part. A missing lock spoils about one run in ten."""
    rng = np.random.default_rng(0)
    np.save("X.npy", rng.random((13_000, 2)))
    np.save("alpha.npy", rng.random((13_000, 200)))
    words = ("matvec", "X.npy", "--alpha=alpha.npy", "--metric=matern32", "--bandwidth=0.001")
    results = set()
    for threads in ["1"] + ["2", "32"] * 12:
        pairsum.run(*words, "-o", "y.npy", environment={"OMP_NUM_THREADS": threads})
        results.add(np.load("y.npy").tobytes())
    assert len(results) == 1
