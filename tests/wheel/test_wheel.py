"""The wheel, as its users meet it. Tests that add MPI to the tree come last."""

import json
import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import anndata
import h5py
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris
from sklearn.metrics import silhouette_score

ROOT = Path(__file__).resolve().parents[2]
MAIN_JOB = ["pairsum", "matvec", "X.npy", "--alpha", "alpha.npy", "-o", "y.npy", "--json"]
CUDA = os.environ.get("PAIRSUM_WHEEL_CUDA", "12.9")


@pytest.fixture
def problem(tree):
    rng = np.random.default_rng(3)
    X, alpha = rng.random((500, 100)), rng.random(500)
    np.save(tree.home / "X.npy", X)
    np.save(tree.home / "alpha.npy", alpha)
    (tree.home / "y.npy").unlink(missing_ok=True)
    return X, alpha


def check_main_job(tree, problem):
    X, alpha = problem
    np.testing.assert_allclose(np.load(tree.home / "y.npy"), cdist(X, X) @ alpha, rtol=1e-12)


def libraries(tree, *launcher, **variables):
    done = tree.run(*launcher, "pairsum", "devices", "--json", **variables)
    return json.loads(done.stdout)["libraries"]


@pytest.fixture
def stand_in(tree):
    """Compiles C into a library, in a folder of NVIDIA's packages. Returns that folder."""

    def make(package, name, source):
        folder = tree.site / "nvidia" / package / "lib"
        folder.mkdir(parents=True, exist_ok=True)
        command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", folder / name]
        subprocess.run(command, input=source, text=True, check=True)
        return "/" / folder.relative_to(tree.root)

    yield make
    shutil.rmtree(tree.site / "nvidia")


def driver_for(stand_in, cuda):
    """The variables with which a process finds a driver for that CUDA."""
    source = (ROOT / "tests/e2e/old_driver.c").read_text().replace("11040", f"{cuda}000")
    return {"LD_LIBRARY_PATH": stand_in("driver", "libcuda.so.1", source)}


def test_it_is_small_and_for_old_systems(wheel):
    assert wheel.stat().st_size < 100e6
    assert "-cp312-abi3-" in wheel.name and "manylinux_2_17" in wheel.name
    assert any(
        name.startswith("pairsum/notices/hdf5") for name in zipfile.ZipFile(wheel).namelist()
    )


def test_its_stand_ins_replace_no_other_library(wheel, tmp_path):
    archive = zipfile.ZipFile(wheel)
    (name,) = [name for name in archive.namelist() if "libpairsum_offline" in name]
    command = ["nm", "--dynamic", "--defined-only", archive.extract(name, tmp_path)]
    functions = re.findall(r" [TW] (\w+)", subprocess.check_output(command, text=True))
    assert functions and all(name.startswith(("pairsum_no_", "_")) for name in functions)


def test_it_has_no_network_libraries(wheel):
    names = " ".join(zipfile.ZipFile(wheel).namelist())
    assert not re.findall(r"/(?:lib)?(?:aws|s2n|crypto|ssl|openssl|curl|ssh|krb5|nghttp)\S*", names)


def test_it_has_the_engine_once(wheel):
    assert zipfile.ZipFile(wheel).getinfo("pairsum/native/pairsum").file_size < 1e6


class TestWithPythonAlone:
    def test_the_tree_is_bare(self, tree):
        packages = tree.run("dpkg-query", "--show").stdout
        assert not re.findall(
            r"^(?:cpp|binutils)|mpi(?:ch|-)|hdf5|gomp|lib(?:open)?blas", packages, re.M
        )
        found = libraries(tree)
        assert [found[name] for name in ("mpi", "nccl", "cublas", "cusolver")] == ["none"] * 4
        assert found["cuda_runtime"] == CUDA

    def test_the_readmes_example(self, tree):
        (block,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
        tree.run("python", "-c", block + "np.savez('readme', X=X, y=y)")
        saved = np.load(tree.home / "readme.npz")
        expected = cdist(saved["X"][:50], saved["X"]).sum(axis=1)
        np.testing.assert_allclose(saved["y"][:50], expected, rtol=1e-12)

    @pytest.mark.parametrize(
        "inputs",
        [
            ["iris.csv", "--labels", "iris.csv:species"],
            ["iris.h5ad:obsm/X_pca", "--labels", "iris.h5ad:obs/species"],
            ["iris.parquet", "--labels", "iris.parquet:species"],
            ["iris.npz:x", "--labels", "iris.npz:species"],
        ],
    )
    def test_a_silhouette(self, tree, inputs):
        iris = load_iris(as_frame=True)
        x, species = iris.data.to_numpy(), iris.target_names[iris.target]
        iris.data.assign(species=species).to_parquet(tree.home / "iris.parquet")
        iris.data.assign(species=species).to_csv(tree.home / "iris.csv", encoding="utf-16")
        cells = anndata.AnnData(x, obs={"species": species}, obsm={"X_pca": x})
        cells.write_h5ad(tree.home / "iris.h5ad", compression="gzip")
        np.savez_compressed(tree.home / "iris.npz", x=x, species=species)
        result = json.loads(tree.run("pairsum", "silhouette", *inputs, "--json").stdout)
        assert result["score"] == pytest.approx(silhouette_score(x, species), abs=1e-9)

    @pytest.mark.parametrize("compression", ["gzip", "lzf", "szip"])
    def test_hdf5s_filters(self, tree, problem, compression):
        X, alpha = (problem[0] * 8).round(), problem[1]
        with h5py.File(tree.home / "X.h5", "w") as file:
            stored = file.create_dataset("X", data=X, compression=compression, shuffle=True)
            assert stored.id.get_storage_size() < X.nbytes / 2  # Or HDF5 has skipped the filter.
        tree.run("pairsum", "matvec", "X.h5:X", *MAIN_JOB[3:])
        check_main_job(tree, (X, alpha))

    def test_the_command_takes_signals_as_a_program_does(self, tree, problem):
        script = """
import os, signal, subprocess
os.mkfifo("late.csv")
for number in signal.SIGUSR1, signal.SIGINT, signal.SIGPIPE:
    job = subprocess.Popen(
        ["pairsum", "matvec", "late.csv"],
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # Off in the background.
    )
    with open("late.csv", "w") as pipe:
        pipe.write("1,2\\n3,5\\n")
        pipe.flush()
        job.send_signal(number)
    print(job.wait())
"""
        done = tree.run("python", "-c", script)
        assert done.stdout.split() == ["0", "-2", "-13"] and "asked to stop" in done.stderr

    def test_a_solve_brings_its_own_blas(self, tree, problem):
        X, values = problem
        options = ["--ridge=0.1", "--bandwidth=3", "--rank=100", "--tolerance=1e-10", "-o", "y.npy"]
        tree.run("pairsum", "solve", "X.npy", "--values=alpha.npy", *options)
        matrix = np.exp(-cdist(X, X, "sqeuclidean") / 18) + 0.1 * np.eye(len(X))
        np.testing.assert_allclose(matrix @ np.load(tree.home / "y.npy"), values, atol=1e-8)

    def test_a_forked_worker_computes(self, tree, problem):
        script = """
import multiprocessing, numpy as np, pairsum
arrays = np.load("X.npy"), np.load("alpha.npy")
pairsum.matvec(*arrays)
with multiprocessing.get_context("fork").Pool(1) as pool:
    np.save("y.npy", pool.apply_async(pairsum.matvec, arrays).get(60))
"""
        tree.run("python", "-c", script, OMP_NUM_THREADS=2)
        check_main_job(tree, problem)

    def test_pips_nccl_is_found(self, tree, stand_in):
        """Its stand-in has the same functions, and a version that NCCL never had."""
        header = (ROOT / "src/comm/nccl/library.hpp").read_text()
        names = set(re.findall(r"\bnccl[A-Z]\w+", header)) - {"ncclGetVersion"}
        source = "int ncclGetVersion(int* code) { *code = 990102; return 0; }"
        source += "".join(f"void {name}(void) {{}}" for name in names)
        stand_in("nccl", "libnccl.so.2", source)
        assert libraries(tree)["nccl"] == "99.1.2"

    @pytest.mark.parametrize(
        ("packages", "driver", "taken"),
        [
            ([12], 13, "12.12.12"),
            ([13], 13, "13.13.13"),
            ([12, 13], 13, ".".join([CUDA[:2]] * 3)),
            ([13], 12, "none" if CUDA < "13" else "13.13.13"),
        ],
    )
    def test_either_pytorchs_libraries_serve(self, tree, stand_in, packages, driver, taken):
        for cuda in packages:
            for name, major in ("cublas", cuda), ("cusolver", cuda - 1):
                source = f"int {name}GetProperty(int part, int* to) {{ *to = {cuda}; return 0; }}"
                stand_in(name if cuda == 12 else "cu13", f"lib{name}.so.{major}", source)
        found = libraries(tree, **driver_for(stand_in, driver), CUDA_VISIBLE_DEVICES="")
        assert found["cublas"] == found["cusolver"] == taken

    def test_pips_cusolver_comes_before_the_systems_of_another_kind(self, tree, stand_in):
        source = "int cusolverGetProperty(int part, int* to) { *to = CUDA; return 0; }"
        stand_in("cu13", "libcusolver.so.12", source.replace("CUDA", "13"))
        system = stand_in("system/cuda", "libcusolver.so.11", source.replace("CUDA", "12"))
        assert libraries(tree, LD_LIBRARY_PATH=system)["cusolver"] == "13.13.13"

    def test_an_old_driver_is_told_the_release(self, tree, problem, stand_in):
        message = tree.run(*MAIN_JOB, status=2, **driver_for(stand_in, 11)).stderr
        assert f"needs release {525 if CUDA < '13' else 580} or newer" in message

    @pytest.mark.parametrize("chosen", [{}, {"PAIRSUM_LIBMPI": "libm.so.6"}])
    def test_a_launch_without_mpi_names_the_remedy(self, tree, problem, chosen):
        task = {"SLURM_STEP_ID": 0, "SLURM_STEP_NUM_TASKS": 2, "SLURM_PROCID": 0}
        message = tree.run(*MAIN_JOB, status=1, **task, **chosen).stderr
        assert "Several ranks need Open MPI" in message and "PAIRSUM_LIBMPI" in message
        assert not (tree.home / "y.npy").exists()


@pytest.fixture(scope="module")
def both_families(tree):
    tree.apt_install("openmpi-bin", "mpich")
    tree.download("mpi4py")
    tree.run("pip", "install", "mpi4py")


@pytest.mark.usefixtures("both_families")
@pytest.mark.parametrize("family", ["openmpi", "mpich"])
class TestWithMpi:
    """Both are installed, so the launcher has to decide."""

    def test_the_command(self, tree, problem, family):
        launcher = [f"mpirun.{family}", "-np", 2]
        assert json.loads(tree.run(*launcher, *MAIN_JOB).stdout)["ranks"] == 2
        check_main_job(tree, problem)
        assert libraries(tree, *launcher)["mpi"].replace(" ", "").lower().startswith(family)

    def test_python(self, tree, problem, family):
        script = """
import numpy as np, pairsum
from mpi4py import MPI
world = MPI.COMM_WORLD
arrays = (np.load("X.npy"), np.load("alpha.npy")) if world.rank == 0 else (None, None)
y = pairsum.matvec(*arrays, comm=world)
if world.rank == 1:
    np.save("y.npy", y)
"""
        library = {"openmpi": "libmpi.so.40", "mpich": "libmpich.so.12"}[family]
        tree.run(f"mpirun.{family}", "-np", 2, "python", "-c", script, MPI4PY_LIBMPI=library)
        check_main_job(tree, problem)

    def test_the_other_familys_library_is_a_wrong_launch(self, tree, problem, family):
        other = {"openmpi": "libmpich.so.12", "mpich": "libmpi.so.40"}[family]
        command = [f"mpirun.{family}", "-np", 2, *MAIN_JOB]
        assert "wrong launch" in tree.run(*command, status=2, PAIRSUM_LIBMPI=other).stderr
        assert not (tree.home / "y.npy").exists()


@pytest.mark.usefixtures("both_families")
def test_the_readmes_first_lines(tree, problem):
    """NVIDIA's packages have gigabytes, so empty ones stand in."""
    packages = [f"nvidia_{name}_cu12" for name in ("cublas", "cusolver", "nccl")]
    for name in packages:
        files = {
            "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 99\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "RECORD": "",
        }
        with zipfile.ZipFile(tree.root / f"wheels/{name}-99-py3-none-any.whl", "w") as archive:
            for file, text in files.items():
                archive.writestr(f"{name}-99.dist-info/{file}", text)
    assert "8 on cpu" in tree.follow("README.md")
    check_main_job(tree, problem)
    assert all((tree.site / f"{name}-99.dist-info").is_dir() for name in packages)


@pytest.mark.usefixtures("both_families")
def test_one_rank_without_mpi_says_so(tree, problem):
    choose = 'test $OMPI_COMM_WORLD_RANK = 0 || export PAIRSUM_LIBMPI=/none.so; exec "$@"'
    command = ["mpirun.openmpi", "-np", 2, "sh", "-c", choose, "sh", *MAIN_JOB, "--timeout=20"]
    done = tree.run(*command, status=1)
    assert re.search(r"cannot load /none.so.*\(rank 1 on ", done.stderr), done
    assert not (tree.home / "y.npy").exists()
