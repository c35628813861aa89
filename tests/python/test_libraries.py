"""What is loaded, when, and from where."""

import os
import subprocess

import pairsum
import pytest
from pairsum._libraries import library_folders

PRODUCT = """
import re, numpy as np, pairsum
pairsum.matvec(np.eye(300, dtype=np.float32))
print(re.findall("libcublas|libcusolver|libnccl", open("/proc/self/maps").read()))
"""
SOLVE = """
import numpy as np, pairsum
X = np.random.default_rng(0).random((4000, 3))
assert pairsum.solve(X, X[:, 0], ridge=1e-3, preconditioner="low-rank").residual <= 1e-6
"""
TORCH = """
import torch
matrix = torch.eye(64, device="cuda")
assert torch.linalg.cholesky(matrix @ matrix).trace() == 64
"""


def test_the_version_is_the_programs():
    printed = subprocess.check_output([os.environ["PAIRSUM_BIN"], "--version"], text=True)
    assert printed == f"pairsum {pairsum.__version__}\n"


def test_a_product_loads_none_of_nvidias_libraries(python):
    assert python("-c", PRODUCT) == "[]\n"


def test_nvidias_packages_come_before_pytorchs_own_folder(monkeypatch, tmp_path):
    expected = ["a/nvidia/cu13/lib", "b[1]/nvidia/nccl/lib", "a/torch/lib"]
    for folder in [*expected, "nvidia/relative/lib"]:
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", ["", str(tmp_path / "a"), str(tmp_path / "b[1]")])
    assert library_folders() == [str(tmp_path / folder) for folder in expected]


@pytest.mark.gpu
@pytest.mark.parametrize("script", [TORCH + SOLVE, SOLVE + TORCH], ids=["before", "after"])
def test_pytorch_shares_the_libraries_in_either_order(python, script):
    pytest.importorskip("torch")
    assert python("-c", script + "print('passed')") == "passed\n"
