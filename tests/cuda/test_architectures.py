"""The code that a build makes for each folder of kernels."""

import json
import os
import re
import subprocess
from pathlib import Path


def codes_by_folder(build, *options):
    source = ["-S", Path(__file__).parents[2], "-DPAIRSUM_CUDA=ON", "-DPAIRSUM_MPI=OFF"]
    subprocess.run([os.environ["PAIRSUM_CMAKE"], *source, "-B", build, *options], check=True)
    found = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        codes = found.setdefault(Path(entry["file"]).parent.name, set())
        codes.update(re.findall(r"(?:compute|sm)_\d+a?", entry["command"]))
    return found


def test_a_build_for_turing_compiles_amperes_kernels_for_ampere(tmp_path):
    """Newer GPUs run it through its PTX, and choose the kernels for Ampere there."""
    found = codes_by_folder(tmp_path, "-DCMAKE_CUDA_ARCHITECTURES=75")
    assert found["sm80"] == {"compute_80", "sm_80"}
    assert found["simt"] == {"compute_75", "sm_75"}


def test_a_plain_build_is_for_all_gpus(tmp_path, monkeypatch):
    monkeypatch.delenv("CUDAARCHS", raising=False)
    found = codes_by_folder(tmp_path)
    assert found["simt"] >= {"sm_75", "sm_80", "sm_90", "compute_90"}
    assert found["sm80"] >= {"sm_80", "sm_90", "compute_80"}
    assert found["sm90"] == {"compute_90a", "sm_90a"}
