"""The benchmark's own machinery, on a small problem. No time is asserted."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

BENCHMARKS = Path(__file__).resolve().parents[2] / "benchmarks"


def script(name, *arguments):
    command = [sys.executable, BENCHMARKS / name, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)


def measure(figures, *more):
    chosen = ("--match", "f32 d=(3|50) .*(0|silhouette)$", "--points", "400")
    return script("measure.py", figures, "--backend", "cpu", *chosen, *more)


def test_survives_a_missing_tool_resumes_and_renders(tmp_path):
    figures = tmp_path / "cpu.json"
    first = measure(figures, "--program", tmp_path / "absent")
    assert first.returncode == 1
    assert "pairsum cannot run" in first.stdout

    second = measure(figures)
    assert second.returncode == 0, second.stdout + second.stderr
    assert "sklearn" not in second.stdout
    cases = json.loads(figures.read_text())["cases"]
    assert len(cases) == 3
    for entry in cases:
        tools = entry["tools"]
        assert set(tools) == {"pairsum", "sklearn", "tuned"}
        if entry["case"]["silhouette"]:
            scores = [float(each["note"].split()[1].rstrip(",")) for each in tools.values()]
            assert max(scores) - min(scores) < 1e-5
        else:
            assert all(each["error"] < 1e-5 for each in tools.values())

    assert "| f32, d = 50, silhouette | 400 |" in script("render.py", figures).stdout
    assert script("render.py", figures, "--plot", tmp_path / "rate.svg").returncode == 0
    assert "scikit-learn" in ElementTree.parse(tmp_path / "rate.svg").getroot().itertext()


def test_times_neighbours_gradients_and_log_sums():
    def cells(*words):
        done = script("measure_tasks.py", "--points", "300", "--device", "cpu", *words)
        assert done.returncode == 0, done.stdout + done.stderr
        return [[cell.strip() for cell in row.split("|")] for row in done.stdout.splitlines()[2:]]

    errors = {row[2]: row[5] for row in cells("--backend", "cpu")}
    assert errors == {"pairsum": "0.0% wrong", "sklearn": "0.0% wrong"}
    text, *sums = cells("--tools", "pairsum", "--match", "text |(gradient|log-sum) .*d=3 ")
    assert text[6] == "skipped without --text"
    assert len(sums) == 3 and all(float(row[5]) < 1e-4 for row in sums)


def test_times_a_call_from_python_beside_its_peer():
    done = script("measure_calls.py", "--device", "cpu", "--match", "centres.*scikit")
    assert done.returncode == 0, done.stderr
    (row,) = done.stdout.splitlines()[2:]
    assert all(float(cell) > 0 for cell in row.split("|")[2:4])


def test_a_list_is_wrong_if_it_leaves_out_a_nearer_point(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    from tasks import Problem, Task

    points = np.float32([[0], [1], [2], [9]])
    problem = Problem(Task("nearest", 1, 4, k=1), points, points, np.ones(4))
    assert problem.error_of(np.array([[0, 1], [1, 2], [2, 1], [3, 2]])) == "0.0% wrong"
    assert problem.error_of(np.array([[0, 2], [1, 0], [2, 2], [3, 2]])) == "50.0% wrong"


def test_times_solves_and_finds_their_true_residuals():
    done = script(
        *("measure_solves.py", "--points", "300", "--backend", "cpu", "--tools", "pairsum"),
        *("--match", "n=65536"),
    )
    assert done.returncode == 0, done.stdout + done.stderr
    residuals = [float(row.split("|")[5]) for row in done.stdout.splitlines()[2:]]
    assert len(residuals) == 6 and max(residuals) <= 1e-6


def test_the_manuals_projection_follows_from_the_counted_bytes():
    done = script("ranks.py", os.environ["PAIRSUM_BIN"])
    assert done.returncode == 0, done.stderr
    rows = done.stdout.splitlines()[1:]
    page = (BENCHMARKS.parent / "docs/cluster.md").read_text().splitlines()
    assert len(rows) == 3 and set(rows) <= set(page)


def test_the_manuals_commands_on_fewer_points(tmp_path):
    page = (BENCHMARKS.parent / "docs/performance.md").read_text()
    (block,) = re.findall(r"```sh\n(python benchmarks/measure.py cpu.*?)```", page, re.DOTALL)
    block = block.replace("--backend", "--points 300 --backend").replace("n=20000", "n=300")
    (tmp_path / "benchmarks").symlink_to(BENCHMARKS)
    command = ["sh", "-ec", block.replace("python ", f"{shlex.quote(sys.executable)} ")]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True, timeout=300)
    assert "| f64, d = 100 | 300 |" in printed and "failed" not in printed


def test_the_far_fields_table_and_plot(tmp_path):
    table, plot = tmp_path / "times.csv", tmp_path / "times.svg"
    small = ("--backend", "cpu", "--most-points", "1000")
    done = script("far_field.py", os.environ["PAIRSUM_BIN"], table, *small, "--plot", plot)
    assert done.returncode == 0, done.stderr
    rows = [line.split(",") for line in table.read_text().splitlines()[1:]]
    assert len(rows) == 4 and all(float(row[-1]) < 1e-5 for row in rows)
    assert "All pairs" in "".join(ElementTree.parse(plot).getroot().itertext())
