import contextlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import HERE, ON_GPU, PROGRAM, Place


def require(*tools):
    path = os.environ["PATH"] + ":/usr/sbin"
    if missing := [tool for tool in tools if not shutil.which(tool, path=path)]:
        pytest.skip(f"not installed: {', '.join(missing)}")


@pytest.fixture(scope="session")
def namespaces():
    require("unshare", "nsenter", "ip")
    if os.geteuid() != 0:
        pytest.skip("hosts in namespaces need root")
    probe = "ip link add type bridge && ip link add type veth && mount -t tmpfs tmpfs /dev/shm"
    spaces = ["--net", "--uts", "--mount", "--pid", "--fork", "--mount-proc"]
    result = subprocess.run(["unshare", *spaces, "sh", "-c", probe], capture_output=True, text=True)
    if result.returncode != 0:
        pytest.skip(f"this machine does not allow hosts in namespaces: {result.stderr.strip()}")


@contextlib.contextmanager
def running(*scripts):
    """Keeps the scripts' hosts up, and yields the command that runs another one on `head`."""
    command = [*(HERE / name for name in scripts), "sh", "-c", 'echo "$HOSTS_DIR"; cat']
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as top:
        folder = top.stdout.readline().strip()
        assert folder, "the hosts did not come up"
        # The variables of a cluster that these tests run on must not reach the one that they make.
        outer = [name for name in os.environ if name.startswith(("SLURM_", "SBATCH_", "SRUN_"))]
        yield [
            *["env", *(f"--unset={name}" for name in outer)],
            *[f"HOSTS_DIR={folder}", f"SLURM_CONF={folder}/slurm/slurm.conf"],
            *["nsenter", "--target", Path(folder, "head.pid").read_text().strip()],
            *["--net", "--uts", "--mount", "--pid"],
        ]


@pytest.fixture(scope="session")
def backend():
    if ON_GPU:
        result = subprocess.run([PROGRAM, "devices", "--backend", "cuda"], capture_output=True)
        if b"no GPU is visible" in result.stderr:
            pytest.skip("no GPU to test on")


@pytest.fixture
def here(tmp_path, backend):
    return Place(tmp_path)


@pytest.fixture
def hosts(tmp_path, namespaces):
    with running("with-hosts.sh") as enter:
        yield Place(tmp_path, enter)


@pytest.fixture(scope="module")
def slurm_daemons(namespaces):
    require("munged", "slurmctld", "slurmd", "sbatch")
    with running("with-hosts.sh", "with-slurm.sh") as enter:
        plugins = Place(Path("/"), enter).run("srun", "--mpi=list")
        if "pmix" not in plugins.stdout + plugins.stderr:
            pytest.skip("this SLURM has no PMIx plug-in")
        yield enter


@pytest.fixture
def slurm(tmp_path, slurm_daemons):
    place = Place(tmp_path, slurm_daemons)
    yield place
    place.run("scancel", "--user=root")
