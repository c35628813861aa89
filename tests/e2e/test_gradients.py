"""Log-sums and gradients from the matvec command."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

GAUSSIAN = ("--metric", "gaussian", "--bandwidth", 1)
DISTANCES = {"euclidean", "sqeuclidean", "cosine", "manhattan"}
LOG_KERNELS = {
    "gaussian": lambda r: -(r**2) / 2,
    "laplacian": lambda r: -r,
    "matern32": lambda r: np.log1p(3**0.5 * r) - 3**0.5 * r,
    "matern52": lambda r: np.log1p(5**0.5 * r + 5 * r**2 / 3) - 5**0.5 * r,
}


def save(**arrays):
    for name, array in arrays.items():
        np.save(f"{name}.npy", array)


def central_differences(function, targets, step=1e-5):
    moves = step * np.eye(targets.shape[1])
    return np.stack([function(targets + m) - function(targets - m) for m in moves], 1) / (2 * step)


@pytest.mark.parametrize(
    ("points", "weights", "target", "expected"),
    [
        ([0, 1], {}, 100, -4900.5),
        ([0, 60], {"alpha": [0, 1]}, 0, -1800),
        ([0, 60], {"log-alpha": [-np.inf, 0]}, 0, -1800),
        ([0, 60], {"alpha": [0, 0]}, 0, -np.inf),
    ],
)
def test_log_sums_do_not_underflow(pairsum, points, weights, target, expected):
    save(x=points, t=[target], **weights)
    flags = [word for name in weights for word in (f"--{name}", f"{name}.npy")]
    words = ("x.npy", "--targets", "t.npy", *GAUSSIAN, "--log", *flags, "-o", "y.npy", "--verify")
    result = pairsum.json("matvec", *words)
    assert np.load("y.npy") == pytest.approx([expected], rel=1e-12)
    assert result["log_total"] == (pytest.approx(expected) if expected > -np.inf else None)


@pytest.mark.parametrize(
    ("logs", "text"),
    [("w.txt", "-inf\n-2\n-Inf\n"), ("w.txt", "w\n-inf\n-2\n-inf\n"), ("x.csv:w", "")],
)
def test_a_table_of_logarithms_may_hold_minus_infinity(pairsum, logs, text):
    Path("x.csv").write_text(",x,w\na,0,-inf\nb,60,-2\nc,1,-inf\n")
    Path("w.txt").write_text(text)
    words = ("matvec", "x.csv", "--features", "x", *GAUSSIAN)
    pairsum.run(*words, "--log", "--log-alpha", logs, "-o", "y.csv")
    assert Path("y.csv").read_text().startswith(",log_y\na,")
    y = np.loadtxt("y.csv", delimiter=",", skiprows=1, usecols=1)
    assert y == pytest.approx([-1802, -2, -1742.5], rel=1e-12)
    assert "not finite" in pairsum.refusal(*words, "--alpha", logs)


def test_several_columns_in_log_scale(pairsum):
    random = np.random.default_rng(0)
    x, logs = 30 * random.normal(size=(200, 3)), 500 * random.normal(size=(200, 3))
    save(x=x, logs=logs)
    words = ("x.npy", *GAUSSIAN, "--log", "--log-alpha", "logs.npy", "-o", "y.npy", "--verify")
    result = pairsum.json("matvec", *words)
    expected = logsumexp(logs - cdist(x, x, "sqeuclidean")[:, :, None] / 2, axis=1)
    np.testing.assert_allclose(np.load("y.npy"), expected, rtol=0, atol=1e-8)
    assert result["log_total"] == pytest.approx(logsumexp(expected))


def test_equal_points_add_nothing_to_a_gradient(pairsum):
    Path("x.csv").write_text(",east,north\na,0,0\nb,0,0\nc,3,4\n")
    done = pairsum.run("matvec", "x.csv", "--gradient", "/dev/stdout", "--verify")
    assert done.stdout.startswith(",east,north\na,") and "total" in done.stderr
    gradient = np.loadtxt(done.stdout.splitlines(), delimiter=",", skiprows=1, usecols=(1, 2))
    np.testing.assert_allclose(gradient, [[-0.6, -0.8], [-0.6, -0.8], [1.2, 1.6]], rtol=1e-11)
    save(x=[0, 0, 1])
    pairsum.run("matvec", "x.npy", "--metric", "matern32", "--bandwidth", 1, "--gradient", "g.npy")
    expected = [[1.061527238], [1.061527238], [-2.123054476]]
    np.testing.assert_allclose(2 * np.load("g.npy"), expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("metric", "log"),
    [(name, False) for name in (*sorted(DISTANCES), *LOG_KERNELS)]
    + [(name, True) for name in LOG_KERNELS],
)
def test_each_gradient_is_the_slope_of_its_sum(pairsum, metric, log):
    random = np.random.default_rng(0)
    x, targets = random.normal(size=(60, 4)), random.normal(size=(25, 4)) * (40 if log else 1)
    alpha = random.random(60) - (0 if log else 0.5)
    save(x=x, t=targets, alpha=alpha)

    def sums(at):
        if metric in DISTANCES:
            return cdist(at, x, "cityblock" if metric == "manhattan" else metric) @ alpha
        logs = LOG_KERNELS[metric](cdist(at, x) / 1.5)
        return logsumexp(logs, b=alpha, axis=1) if log else np.exp(logs) @ alpha

    words = ["x.npy", "--targets", "t.npy", "--alpha", "alpha.npy", "--metric", metric]
    words += ["--bandwidth", 1.5] * (metric in LOG_KERNELS) + ["--log"] * log
    pairsum.run("matvec", *words, "-o", "y.npy", "--gradient", "g.npy", "--verify")
    np.testing.assert_allclose(np.load("y.npy"), sums(targets), rtol=1e-10, atol=1e-10)
    np.testing.assert_allclose(np.load("g.npy"), central_differences(sums, targets), atol=1e-6)


def test_a_gradient_below_its_floor_passes_verification(pairsum):
    save(x=[0, 20])
    pairsum.run("matvec", "x.npy", *GAUSSIAN, "--log", "--gradient", "g.npy", "--verify")
    assert np.abs(np.load("g.npy")).max() < 1e-27


def test_a_bandwidth_for_each_feature(pairsum):
    random, lengths = np.random.default_rng(0), np.array([0.7, 30])
    x, targets = (lengths * random.normal(size=(count, 2)) for count in (50, 20))
    save(x=x, t=targets)
    words = ("x.npy", "--targets", "t.npy", "--metric", "laplacian", "--bandwidth", "0.7,30")
    for flags, total in (
        ((), lambda logs: np.exp(logs).sum(1)),
        (("--log",), partial(logsumexp, axis=1)),
    ):
        pairsum.run("matvec", *words, *flags, "--gradient", "g.npy", "--verify")
        expected = central_differences(
            lambda at, total=total: total(-cdist(at / lengths, x / lengths)), targets
        )
        np.testing.assert_allclose(np.load("g.npy"), expected, atol=1e-6)


@pytest.mark.gpu
@pytest.mark.parametrize("flags", [(), (*GAUSSIAN, "--log")], ids=["sum", "log-sum"])
def test_any_layout_writes_the_same_bytes(pairsum, flags):
    random = np.random.default_rng(0)
    x = 100 + random.normal(size=(1500, 20))
    x[::5] = x[1::5] + 1e-4 * random.normal(size=(300, 20))
    save(x=np.float32(x), alpha=random.random(1500))
    words = ("x.npy", "--alpha", "alpha.npy", *flags, "-o", "y.npy", "--gradient", "g.npy")
    outputs = set()
    layouts = [(1, "auto"), (3, "replicated"), (3, "sharded")]
    for ranks, layout in layouts + [(8, "auto")] * (pairsum.backend == "cuda"):
        verify = ["--verify"] * (ranks == 1)
        pairsum.run("matvec", *words, *verify, "--distribution", layout, ranks=ranks)
        outputs.add(Path("y.npy").read_bytes() + Path("g.npy").read_bytes())
    assert len(outputs) == 1
