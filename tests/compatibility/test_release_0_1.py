"""Programs that were written for release 0.1.0 (commit deb5a32) still build and give right answers.

Between them they use all that the release offered. If one fails, mend pairsum and not the program.
They pass against that release too: point PAIRSUM_BUILD_DIR at a build of it, and PAIRSUM_HOME at
its source.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ["PAIRSUM_BUILD_DIR"])
MPIRUN = [
    os.environ.get("PAIRSUM_MPIRUN", "mpirun"),
    *("--oversubscribe", "--allow-run-as-root", "--bind-to", "none"),
    *("--mca", "mpi_yield_when_idle", "1", "-np", "2"),
]


@pytest.fixture
def run(tmp_path):
    """Runs a command on the CPU, in an empty folder, and returns the last line that it printed."""
    environment = os.environ | {
        "CUDA_VISIBLE_DEVICES": "",
        "OMP_NUM_THREADS": "1",
        "PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}",
        "PYTHONPATH": str(BUILD / "python"),
        "PYTHON": sys.executable,
        "PAIRSUM_HOME": os.environ.get("PAIRSUM_HOME", str(HERE.parents[1])),
    }

    def run(*command):
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=240
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.splitlines()[-1]

    return run


def test_cpp(run, tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "prefix")
    run("cmake", "-S", HERE / "cpp", "-B", "build", f"-DCMAKE_PREFIX_PATH={tmp_path / 'prefix'}")
    run("cmake", "--build", "build")
    assert run(*MPIRUN, "build/program") == "passed"


@pytest.mark.skipif(not (BUILD / "python").is_dir(), reason="this build has no Python package")
def test_python(run):
    assert run(*MPIRUN, sys.executable, "-m", "mpi4py", HERE / "program.py") == "passed"


def test_commands(run):
    assert run("bash", HERE / "commands.sh", *MPIRUN) == "passed"


def test_batch_scripts(run):
    assert run("bash", HERE / "batch_scripts.sh") == "passed"
