import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist

ROOT = Path(__file__).resolve().parents[2]
MPIRUN = "timeout 240 mpirun --oversubscribe --allow-run-as-root --bind-to none"


@pytest.fixture(scope="session")
def run():
    """Runs a command on the CPU, under mpirun if `ranks` is given, and returns what it printed."""

    def run(*command, ranks=None, cwd=None, **variables):
        if ranks:
            command = (*MPIRUN.split(), "--mca", "mpi_yield_when_idle", 1, "-np", ranks, *command)
        environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": ""} | variables
        done = subprocess.run(
            list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def example():
    """Finds the block of docs/install.md that starts with some words."""
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/install.md").read_text(), re.DOTALL)

    def example(start):
        (block,) = [block for block in blocks if block.startswith(start)]
        return block

    return example


@pytest.fixture
def check_main_job(run, tmp_path):
    """Checks a command that reads X.npy and alpha.npy in its folder, and writes y.npy."""

    def check(*command, ranks=None):
        rng = np.random.default_rng(3)
        X, alpha = rng.random((500, 100)), rng.random(500)
        np.save(tmp_path / "X.npy", X)
        np.save(tmp_path / "alpha.npy", alpha)
        run(*command, ranks=ranks, cwd=tmp_path)
        np.testing.assert_allclose(np.load(tmp_path / "y.npy"), cdist(X, X) @ alpha, rtol=1e-12)
        (tmp_path / "y.npy").unlink()

    return check


@pytest.fixture
def check_program(run, check_main_job):
    """Checks that an installed program needs nothing from the checkout, and runs the main job."""

    def check(program):
        for line in run("ldd", program).splitlines():
            assert "not found" not in line
            # Without root, the libraries of other projects may lie in a prefix in the checkout.
            assert str(ROOT) not in line or "/conda/" in line
        check_main_job(program, "matvec", "X.npy", "--alpha", "alpha.npy", "-o", "y.npy", ranks=2)

    return check
