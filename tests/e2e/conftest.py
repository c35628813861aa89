"""Runs the program as a user would. PAIRSUM_BIN names it; PAIRSUM_TEST_BACKEND is cpu or cuda.

With cuda only the tests marked `gpu` run, unless PAIRSUM_TEST_ALL is set.
"""

import functools
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

BACKEND = os.environ.get("PAIRSUM_TEST_BACKEND", "cpu")


class Program:
    def __init__(self):
        self.path = Path(shutil.which(os.environ.get("PAIRSUM_BIN", "pairsum"))).resolve()
        self.mpirun = os.environ.get("PAIRSUM_MPIRUN", "mpirun")
        self.backend = BACKEND
        self.environment = os.environ | {
            "OMPI_ALLOW_RUN_AS_ROOT": "1",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
            "OMPI_MCA_mpi_yield_when_idle": "1",
            "OMPI_MCA_rmaps_base_oversubscribe": "1",
            "OMPI_MCA_hwloc_base_binding_policy": "none",
            "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
            "PRTE_MCA_hwloc_default_binding_policy": "none",
        }

    @functools.cached_property
    def unbuffered(self):
        """Open MPI 5 takes minutes to pass on a line of many megabytes, unless it is told this."""
        version = subprocess.run([self.mpirun, "--version"], capture_output=True, text=True).stdout
        return ["--output", ":raw"] if "(Open MPI) 5." in version else []

    def command(self, *words, ranks=1):
        launcher = [self.mpirun, "-np", str(ranks)] if ranks > 1 else []
        if launcher and "--json" in words:
            launcher += self.unbuffered
        words = [word if isinstance(word, bytes) else str(word) for word in words]
        if words and "--backend" not in words:
            words += ["--backend", BACKEND] + (["--share-gpu"] if ranks > 1 else [])
        return [*launcher, self.path, *words]

    def run(self, *words, ranks=1, status=0, environment=None, stdout=subprocess.PIPE):
        done = subprocess.run(
            self.command(*words, ranks=ranks),
            env=self.environment | (environment or {}),
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            timeout=300,
        )
        assert status in (None, done.returncode), done.stderr
        return done

    def json(self, *words, ranks=1):
        return json.loads(self.run(*words, "--json", ranks=ranks).stdout)

    def refusal(self, *words, ranks=1):
        """The one message with which the job is refused."""
        done = self.run(*words, ranks=ranks, status=2)
        assert done.stdout == ""
        errors = [line for line in done.stderr.splitlines() if line.startswith("pairsum: error")]
        assert len(errors) == 1, done.stderr
        return errors[0]


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: also runs on the GPU, where each start is slow")


def pytest_collection_modifyitems(config, items):
    if BACKEND == "cuda" and not os.environ.get("PAIRSUM_TEST_ALL"):
        config.hook.pytest_deselected(items=[i for i in items if not i.get_closest_marker("gpu")])
        items[:] = [item for item in items if item.get_closest_marker("gpu")]


@pytest.fixture(scope="session")
def pairsum():
    program = Program()
    if BACKEND == "cuda":
        done = program.run("devices", "--json", "--backend", "auto")
        if json.loads(done.stdout)["backend"] != "cuda":
            pytest.skip("no GPU to test on")
    return program


@pytest.fixture(autouse=True)
def in_empty_folder(pairsum, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
