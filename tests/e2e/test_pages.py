"""The commands on the manual's pages, run as written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

ROOT = Path(__file__).parents[2]


def shell_blocks(page):
    return re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run_script(pairsum, script):
    folders = (pairsum.path.parent, Path(sys.executable).parent, Path(pairsum.mpirun).parent)
    path = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    done = subprocess.run(
        ["sh", "-ec", script],
        env=pairsum.environment | {"PATH": path, "CUDA_VISIBLE_DEVICES": ""},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_worked_example(pairsum):
    output = run_script(pairsum, "".join(shell_blocks("docs/multi-gpu.md")))
    assert "same bytes" in output
    x, alpha = np.load("X.npy"), np.load("alpha.npy")
    expected = [np.linalg.norm(x - point, axis=1) @ alpha for point in x[::100]]
    for name in "y.npy", "y-slices.npy":
        np.testing.assert_allclose(np.load(name)[::100], expected, rtol=1e-12)


@pytest.fixture
def users_files():
    import anndata

    iris = load_iris(as_frame=True)
    x, species = iris.data.to_numpy(), iris.target_names[iris.target]
    iris.data.assign(species=species).to_csv("iris.csv")
    anndata.AnnData(x, obs={"leiden": species}, obsm={"X_pca": x}).write_h5ad("cells.h5ad")
    for name, array in {"A": x[:50], "B": x[50:], "X": x, "alpha": np.ones(150)}.items():
        np.save(f"{name}.npy", array)
    for shard, rows in enumerate(np.split(x, 2)):
        pd.DataFrame({"embedding": list(rows)}).to_parquet(f"train-{shard}.parquet")


def test_the_readmes_commands(pairsum, users_files):
    with_the_wheel, _, examples = shell_blocks("README.md")
    output = run_script(pairsum, examples + with_the_wheel.splitlines()[-1])
    assert output.count("0.503477") == 2
    assert Path("cells.svg").read_text().count("versicolor") >= 1
    assert np.load("y.npy").sum() == pytest.approx(56872.73675873331, rel=1e-12)


@pytest.mark.parametrize("page", ["accuracy", "architecture", "checkpoints", "commands", "formats"])
def test_a_page_opens_with_the_product(pairsum, users_files, page):
    assert "56872.736758" in run_script(pairsum, shell_blocks(f"docs/{page}.md")[0])


def test_the_page_on_statistics_shows_its_output(pairsum, users_files):
    shown = re.search(r"```text\n(.*?)```", (ROOT / "docs/statistics.md").read_text(), re.DOTALL)
    assert shown[1] in run_script(pairsum, shell_blocks("docs/statistics.md")[0])


def test_the_page_on_performance_with_fewer_points(pairsum, users_files):
    script = shell_blocks("docs/performance.md")[0].replace("131072", "1000")
    assert len(re.findall(r"^rate .*pair/s", run_script(pairsum, script), re.MULTILINE)) == 2


def test_the_page_on_solving(pairsum):
    x = np.random.default_rng(0).random((220, 2))
    y = np.sin(5 * x[:, 0]) + np.random.default_rng(1).normal(0, 0.01, 220)
    for name, array in {"X": x[:200], "y": y[:200], "T": x[200:]}.items():
        np.save(f"{name}.npy", array)
    fitted, given = shell_blocks("docs/solving.md")
    assert "--signal-variance" in run_script(pairsum, fitted)
    errors = np.load("predicted.npy") - np.sin(5 * x[200:, 0])
    assert (errors**2 < 25 * np.load("variances.npy")).all() and abs(errors).max() < 0.02
    run_script(pairsum, given)
    assert np.load("alpha.npy").shape == (200,)


def test_the_pages_on_neighbours_and_gradients(pairsum):
    x = np.random.default_rng(0).random((100, 4))
    for name, array in {"X": x, "T": x + 50, "centres": x[:3], "alpha": x[:, 0]}.items():
        np.save(f"{name}.npy", array)
    blocks = shell_blocks("docs/neighbours.md") + shell_blocks("docs/gradients.md")
    run_script(pairsum, "".join(blocks))
    assert np.load("clusters.npy")[:3].tolist() == [[0], [1], [2]]
    assert np.load("gradient.npy").shape == x.shape and np.isfinite(np.load("log_y.npy")).all()
