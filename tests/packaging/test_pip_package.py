"""The Python package, installed in fresh environments outside the checkout."""

import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
MAIN_JOB = """
import importlib.resources, sys, numpy as np, pairsum
assert pairsum.__file__.startswith(sys.prefix)
assert (importlib.resources.files("pairsum") / "py.typed").is_file()
np.save("y.npy", pairsum.matvec(np.load("X.npy"), np.load("alpha.npy")))
"""


def settings(folder, cuda):
    """Builds under `folder`, with the relative paths and flags of the tree under test."""
    return {
        "TMPDIR": str(folder),
        "CCACHE_BASEDIR": str(folder),
        "SKBUILD_BUILD_DIR": "build",
        "CMAKE_ARGS": f"-DPAIRSUM_WERROR={os.environ['PAIRSUM_WERROR']} -DPAIRSUM_CUDA={cuda}",
    }


@pytest.fixture
def check_installation(run, check_main_job, check_program, tmp_path):
    def check(line, folder, **variables):
        run(sys.executable, "-m", "venv", tmp_path / "fresh")
        programs = tmp_path / "fresh/bin"
        variables |= {"PATH": f"{programs}:{os.environ['PATH']}", "PIP_COMPILE": "no"}
        run("sh", "-ec", line, cwd=folder, **variables)
        check_main_job(programs / "python", "-c", MAIN_JOB)
        check_program(programs / "pairsum")

    return check


def test_the_manuals_line_in_the_sdist(run, example, check_installation, tmp_path):
    run(sys.executable, "-m", "build", "--sdist", "--no-isolation", "-o", tmp_path, ROOT)
    run("tar", "-xf", *tmp_path.glob("*.tar.gz"), cwd=tmp_path)
    (source,) = tmp_path.glob("pairsum-*/jobs")
    variables = settings(tmp_path, os.environ["PAIRSUM_CUDA"])
    check_installation(example("bash -c"), source.parent, PAIRSUM_SETUP="none", **variables)


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
def test_a_git_url_without_cuda(check_installation, tmp_path):
    line = f"pip install git+{ROOT.as_uri()}"
    check_installation(line, tmp_path, **settings(tmp_path, "OFF"))
