"""A minimal Debian with Python and the wheel that PAIRSUM_WHEEL names. `.ci/wheel` runs these."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

# Its Python is newer than the wheel's, which tests the stable ABI.
SUITE, PYTHON = "trixie", "3.13"
ENTER = """for folder in dev proc sys; do mount --rbind /$folder "$0/$folder"; done
exec chroot "$0" env -i -C /root "$@" """


class Tree:
    def __init__(self, root):
        self.root = root
        self.home = root / "root"
        self.site = root / f"opt/venv/lib/python{PYTHON}/site-packages"

    def run(self, *command, status=0, **variables):
        """Runs a command inside, in `home`. The mounts are private to it, and end with it."""
        variables = {
            "PATH": "/opt/venv/bin:/usr/sbin:/usr/bin",
            "LANG": "C.UTF-8",
            "HOME": "/root",
            "OMPI_ALLOW_RUN_AS_ROOT": 1,
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1,
            "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
        } | variables
        words = [f"{name}={value}" for name, value in variables.items()] + list(map(str, command))
        done = subprocess.run(
            ["unshare", "--mount", "sh", "-ec", ENTER, self.root, *words],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def pip_install(self, *requirements):
        """Downloads outside, where this machine's certificates and settings apply."""
        options = ["--only-binary=:all:", f"--python-version={PYTHON}", "-d", self.root / "wheels"]
        subprocess.run(
            [sys.executable, "-m", "pip", "download", *options, *requirements], check=True
        )
        self.run("sh", "-c", "pip install --no-index --no-compile /wheels/*.whl")

    def apt_install(self, *packages):
        self.run("apt-get", "update")
        options = ["--yes", "--no-install-recommends", "-o", "Dpkg::Options::=--force-unsafe-io"]
        self.run("apt-get", "install", *options, *packages, DEBIAN_FRONTEND="noninteractive")


@pytest.fixture(scope="session")
def wheel():
    return Path(os.environ["PAIRSUM_WHEEL"])


@pytest.fixture(scope="session")
def tree(wheel, tmp_path_factory):
    if os.geteuid() != 0 or not shutil.which("mmdebstrap"):
        pytest.skip("making a Debian tree needs root and mmdebstrap")
    root = tmp_path_factory.mktemp("debian")
    root.chmod(0o755)
    subprocess.run(
        ["mmdebstrap", "--quiet", "--variant=apt", "--include=python3-venv", SUITE, root],
        check=True,
    )
    for name in "hosts", "resolv.conf":
        shutil.copy(f"/etc/{name}", root / "etc")
    tree = Tree(root)
    tree.run("python3", "-m", "venv", "/opt/venv")
    tree.pip_install(wheel)
    yield tree
    subprocess.run(["rm", "-rf", "--one-file-system", root], check=True)
