"""What `cmake --install` and CPack make, used from outside the checkout."""

import array
import math
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

BUILD = Path(os.environ["PAIRSUM_BUILD_DIR"])
ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="module")
def prefix(run, tmp_path_factory):
    """An installation that was moved afterwards."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def test_the_installed_program(prefix, check_program):
    check_program(prefix / "bin/pairsum")


def test_the_library_is_versioned_and_exports_only_the_public_api(run, prefix):
    (library,) = prefix.glob("lib*/**/libpairsum.so")
    assert re.search(r"soname: \[libpairsum\.so\.\d+\.\d+\]", run("readelf", "-d", library))
    symbols = run("nm", "--dynamic", "--defined-only", "--demangle", library)
    pattern = r"\w+ \w (?:typeinfo for |typeinfo name for |vtable for )?([^(\n]+).*"
    members = {
        "Context": "Context backend rank ranks",
        "Operator": "Operator ~Operator operator= apply apply_log apply_with_gradient"
        " apply_log_with_gradient dim points report targets transposed",
        "Points": "Points view",
    }
    expected = {"Error", "InputError", "Stopped", "energy", "medoid", "silhouette", "silhouettes"}
    expected |= {"cluster", "nearest", "within_radius", "predict", "solve"}
    expected |= {f"{owner}::{name}" for owner, names in members.items() for name in names.split()}
    assert set(re.findall(pattern, symbols)) == {f"pairsum::{name}" for name in expected}


def test_a_separate_project_links_the_library(run, prefix, tmp_path):
    for file in prefix.glob("lib*/**/*.cmake"):
        assert str(ROOT) not in file.read_text()
    source = shutil.copytree(prefix / "share/doc/pairsum/examples/cpp", tmp_path / "source")
    run("cmake", "-S", source, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path / "build")
    printed = run(tmp_path / "build/own_communicator", ranks=4)
    found = re.findall(r"radius (\d) on 2 ranks: eigenvalue (\S+)", printed)
    exact = {radius: 2 * radius / math.tan(math.pi / 4000) for radius in (1, 2)}
    assert {int(radius): float(value) for radius, value in found} == pytest.approx(exact, rel=1e-11)

    for rank, shard in enumerate(([0, 0, 1, 0], [], [3, 0, 10, 0, 11, 0])):
        (tmp_path / f"shard-{rank}.f32").write_bytes(array.array("f", shard).tobytes())
    assert "total 124\n" in run(tmp_path / "build/own_shards", tmp_path / "shard", "2", ranks=3)
    sums = [array.array("d", (tmp_path / f"shard-{rank}.sums").read_bytes()) for rank in range(3)]
    assert [part.tolist() for part in sums] == [[25, 22], [], [20, 27, 30]]


def test_the_manuals_example(run, prefix, tmp_path):
    page = (ROOT / "docs/cpp.md").read_text()
    source, linking = (
        re.search(f"```{kind}\n(.*?)```", page, re.S)[1] for kind in ("cpp", "cmake")
    )
    (tmp_path / "main.cpp").write_text(source)
    project = "cmake_minimum_required(VERSION 3.25)\nproject(mine CXX)\n"
    project += "add_executable(my_program main.cpp)\n"
    (tmp_path / "CMakeLists.txt").write_text(project + linking)
    run("cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path / "build")
    assert run(tmp_path / "build/my_program") == ""  # Its status says whether the total is right.


def test_every_missing_library_is_named_at_once(tmp_path):
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("MPI", "HDF5", "hwy")]
    command = ["cmake", "-S", ROOT, "-B", tmp_path, "-DPAIRSUM_CUDA=OFF", *hidden]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode != 0
    assert done.stderr.count("CMake Error") == 1
    assert "sudo apt install libopenmpi-dev openmpi-bin libhdf5-dev libhwy-dev\n" in done.stderr
    assert "conda install -c conda-forge openmpi hdf5 libhwy\n" in done.stderr
