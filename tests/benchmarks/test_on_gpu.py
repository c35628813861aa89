"""The manual's benchmarks for a GPU, as written but on a few cases. No time is asserted."""

import csv
import os
import re
import shlex
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]


def follow(start, added, folder, peers):
    """Runs the block with that start, with more options for its measuring script."""
    devices = [os.environ["PAIRSUM_BIN"], "devices", "--backend", "cuda"]
    if subprocess.run(devices, capture_output=True).returncode != 0:
        pytest.skip("no GPU to test on")
    if missing := [name for name in peers if not find_spec(name)]:
        pytest.skip(f"set-up does not install the other tools: {', '.join(missing)}")
    page = (ROOT / "docs/performance.md").read_text()
    (block,) = re.findall(rf"```sh\n(python benchmarks/{start}.*?)```", page, re.DOTALL)
    block = re.sub(r"/measure\w*\.py", lambda script: f"{script[0]} {shlex.join(added)}", block)
    block = block.replace("python ", f"{shlex.quote(sys.executable)} ")
    (folder / "benchmarks").symlink_to(ROOT / "benchmarks")
    done = subprocess.run(["sh", "-ec", block], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_rates_and_their_plots(tmp_path):
    (tmp_path / "docs").mkdir()
    cases = ["--match", "f32 d=100 n=131072( clusters)?$|f64 d=100 n=5000$"]
    follow("measure.py gpu", cases, tmp_path, ("torch", "triton", "pykeops"))
    with open(tmp_path / "docs/rates.csv") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 3 and all(float(row["pairsum_error"]) < 1e-5 for row in rows)
    assert "KeOps" in (tmp_path / "docs/rate.svg").read_text()
    assert len(list(tmp_path.glob("docs/*.svg"))) == 3


def test_the_tasks_on_text_embeddings(tmp_path):
    cases = ["--points", "8192", "--match", "text |log-sum .*d=3 .*0.66"]
    peers = "transformers", "pykeops", "flashlib", "flash_sinkhorn"
    printed = follow("embed_text", cases, tmp_path, peers)
    embeddings = np.load(tmp_path / "embeddings.npy", mmap_mode="r")
    np.testing.assert_allclose(np.linalg.norm(embeddings[:100], axis=1), 1, rtol=1e-5)
    assert re.search(r"text .*\| pairsum \|.*\| 0.0% wrong \|", printed)
    assert all(f"| {tool} |" in printed for tool in ("keops", "flashlib", "flashsinkhorn"))
