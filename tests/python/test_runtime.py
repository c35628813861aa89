"""The package in a live interpreter: threads, signals, MPI, and the examples."""

import os
import re
import runpy
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pairsum
import pytest
from numpy.testing import assert_array_equal
from scipy import special, stats
from sklearn import cluster, datasets, metrics

HERE = Path(__file__).parent
EXAMPLES = HERE.parents[1] / "examples"


def test_threads_share_a_context_and_an_operator(rng):
    X, alphas = rng.random((400, 9)), rng.normal(size=(24, 400))
    shared = pairsum.Operator(X)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda a: (shared @ a, pairsum.matvec(X, a)), alphas))
    for alpha, pair in zip(alphas, results, strict=True):
        assert_array_equal(pair, [shared @ alpha] * 2)


def test_ctrl_c_from_another_thread_stops_a_product(rng):
    # The product would take many seconds on a GPU. The timer fires only if the GIL is released.
    operator = pairsum.Operator(rng.random((3_000_000, 4)), metric="gaussian", bandwidth=1)
    alpha = np.ones(operator.shape[1])
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            operator @ alpha
    finally:
        signal.signal(signal.SIGINT, before)
    assert pairsum.matvec([0, 1, 10]) == pytest.approx([11, 10, 19])


@pytest.mark.spawns
def test_a_plain_interpreter_starts_no_mpi(python):
    script = """
import sys, pairsum
assert "pairsum._core" not in sys.modules
alive_at_exit = pairsum.Operator([0, 3])
print(alive_at_exit @ [1, 1], pairsum._core.join_mpi(""), "mpi4py" in sys.modules)
"""
    assert python("-c", script) == "[3. 3.] False False\n"


def test_ranks_share_the_work(python):
    assert python("-m", "mpi4py", HERE / "on_ranks.py", ranks=3).count("passed") == 3


@pytest.mark.spawns
def test_an_operator_may_outlive_mpi(python):
    script = """
import pairsum, pytest
from mpi4py import MPI
operator = pairsum.Operator([0, 3], comm=MPI.COMM_WORLD)
MPI.Finalize()
with pytest.raises(ValueError, match="communicator"):
    operator @ [1, 1]
print("passed")
"""
    assert python("-c", script, ranks=2).count("passed") == 2


@pytest.mark.spawns
def test_the_example_with_a_shard_for_each_rank(python, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X = np.random.default_rng(3).random((700, 3))
    for number, shard in enumerate(np.split(X, [500])):
        np.save(f"shard-{number}.npy", shard)
    python(EXAMPLES / "own_shards.py", "shard-*.npy", ranks=3)
    parts = [np.load(f"results-{rank}.npz") for rank in range(2)]
    for name, whole in ("sums", pairsum.matvec(X)), ("neighbours", pairsum.nearest(X, 5).indices):
        np.testing.assert_array_equal(np.concatenate([part[name] for part in parts]), whole)


def test_the_kernel_ridge_example(capsys):
    runpy.run_path(EXAMPLES / "kernel_ridge.py")
    assert "equal scikit-learn's" in capsys.readouterr().out


def test_the_silhouette_example(capsys):
    runpy.run_path(EXAMPLES / "digits_silhouette.py")
    expected = metrics.silhouette_score(*datasets.load_digits(return_X_y=True))
    assert float(capsys.readouterr().out.split()[-1]) == pytest.approx(expected, abs=1e-9)


def test_the_k_means_example():
    names = runpy.run_path(EXAMPLES / "k_means.py")
    expected = cluster.KMeans(10, init=names["X"][:10], tol=0).fit(names["X"])
    np.testing.assert_array_equal(names["clusters"], expected.labels_)


def test_the_log_density_example():
    names = runpy.run_path(EXAMPLES / "log_density.py")
    X, targets, bandwidth = names["X"], names["negatives"][:20], names["BANDWIDTH"]
    logs = stats.norm.logpdf(targets[:, None], X, bandwidth).sum(axis=2)
    expected = special.logsumexp(logs, axis=1, b=1 / len(X))
    assert np.exp(expected).max() == 0
    np.testing.assert_allclose(names["log_density"](targets), expected, rtol=1e-11)


def test_the_readmes_example():
    (block,) = re.findall(r"```python\n(.*?)```", (HERE.parents[1] / "README.md").read_text(), re.S)
    names = {}
    exec(block, names)
    assert names["y"].shape == (5000,) and names["y"].min() > 1


def test_the_manuals_examples():
    page = (HERE.parents[1] / "docs/python.md").read_text()
    names = {}
    for block in re.findall(r"```python\n(?!# mpirun)(.*?)```", page, re.DOTALL):
        exec(block, names)
    assert names["y"].shape == (5000,) and names["vectors"].shape == (500, 3)


@pytest.mark.spawns
def test_the_manuals_example_on_ranks(python, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (HERE.parents[1] / "docs/python.md").read_text()
    (block,) = re.findall(r"```python\n(# mpirun.*?)```", page, re.DOTALL)
    alone = "pairsum.matvec(comm.bcast(X))"
    Path("job.py").write_text(f"{block}print(int((y == {alone}).all()), end='')")
    ranks, arguments = re.match(r"# mpirun -np (\d) python (.*)", block).groups()
    assert python(*arguments.split(), ranks=ranks) == "1" * int(ranks)
