"""The manual's lines that build from source, run as written in a copy of the checkout."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist

BUILD = Path(os.environ["PAIRSUM_BUILD_DIR"])
ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    ignored = shutil.ignore_patterns(".git", "build", "build-*", "dist", "__pycache__")
    shutil.copytree(ROOT, folder / "pairsum", ignore=ignored)
    return folder


@pytest.fixture(scope="module")
def follow(run, home):
    """Builds with the choices and libraries of the tree under test, whose objects ccache has."""
    pattern = r"^(PAIRSUM_CUDA|PAIRSUM_WERROR|CMAKE_CUDA_ARCHITECTURES):\w+=(.*)"
    choices = re.findall(pattern, (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)
    lines = [f'set({name} "{value}" CACHE STRING "" FORCE)\n' for name, value in choices]
    (home / "choices.cmake").write_text("".join(lines))
    variables = {
        "HOME": home,
        "CCACHE_BASEDIR": home / "pairsum",
        "CMAKE_TOOLCHAIN_FILE": home / "choices.cmake",
        "PAIRSUM_BUILD_DIR": "",
        "PAIRSUM_SETUP": "none",
    }
    if shutil.which("ccache"):
        variables["CCACHE_DIR"] = run("ccache", "--get-config", "cache_dir").strip()
    return lambda lines: run("bash", "-ec", lines, cwd=home / "pairsum", **variables)


@pytest.fixture(scope="module")
def dist(follow, example, home):
    follow(example("cmake -S"))
    return home / "pairsum/dist"


@pytest.mark.usefixtures("dist")
def test_the_installation(home, check_program):
    check_program(home / ".local/bin/pairsum")


def test_the_archive(run, check_program, dist, tmp_path):
    run("tar", "-xf", *dist.glob("*.tar.gz"), cwd=tmp_path)
    check_program(*tmp_path.glob("pairsum-*/bin/pairsum"))


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="needs Debian's dpkg-dev")
def test_the_debian_package(run, check_program, dist, tmp_path):
    if "/conda/" in run("ldd", os.environ["PAIRSUM_BIN"]):
        pytest.skip("this build's libraries are not Debian's")
    (package,) = dist.glob("*.deb")
    assert "libhdf5" in run("dpkg-deb", "--field", package, "Depends")
    run("dpkg-deb", "--extract", package, tmp_path / "tree")
    check_program(tmp_path / "tree/usr/bin/pairsum")


def test_the_quickstart_on_files(follow, example, home):
    rng = np.random.default_rng(4)
    X, alpha = rng.random((300, 5)), rng.random(300)
    np.save(home / "pairsum/X.npy", X)
    np.save(home / "pairsum/alpha.npy", alpha)
    follow(example("jobs/quickstart.sh"))
    np.testing.assert_allclose(np.load(home / "pairsum/y.npy"), cdist(X, X) @ alpha, rtol=1e-12)


def test_the_quickstart_on_a_cluster(follow, example, home):
    """The site's modules would only bring what this machine has."""
    assert "passed" in follow("module() { :; }\n" + example("module load"))
    assert np.load(home / "pairsum/build/quickstart/y.npy").shape == (5000,)
