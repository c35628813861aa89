"""A minimal Debian with Python, into which the manual's lines have installed the wheel that
PAIRSUM_WHEEL names, and run its self-test. `.ci/wheel` runs these."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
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
            "PIP_NO_INDEX": 1,
            "PIP_FIND_LINKS": "/wheels",
            "PIP_COMPILE": "no",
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

    def download(self, *requirements):
        """For the pip inside, since this machine's certificates and settings apply only outside."""
        options = ["--only-binary=:all:", f"--python-version={PYTHON}", "-d", self.root / "wheels"]
        subprocess.run(
            [sys.executable, "-m", "pip", "download", *options, *requirements], check=True
        )

    def follow(self, page, **variables):
        """Runs the first block of a page of the manual, and returns what it printed."""
        block = re.search(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]
        return self.run("sh", "-ec", block, **variables).stdout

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
    tree.download(wheel)
    # The real script has run outside, where the compiler is.
    script = tree.home / "jobs/wheel.sh"
    script.parent.mkdir()
    script.write_text(f"#!/bin/sh\nmkdir -p dist && cp /wheels/{wheel.name} dist\n")
    script.chmod(0o755)
    tree.follow("docs/install.md")
    yield tree
    subprocess.run(["rm", "-rf", "--one-file-system", root], check=True)
