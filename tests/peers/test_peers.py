"""The benchmark's own machinery, on a small problem. No time is asserted."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

pytest.importorskip("sklearn")


def script(name, *arguments):
    command = [sys.executable, Path(__file__).with_name(name), *arguments]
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
    pytest.importorskip("matplotlib")
    assert script("render.py", figures, "--plot", tmp_path / "rate.svg").returncode == 0
    assert "scikit-learn" in ElementTree.parse(tmp_path / "rate.svg").getroot().itertext()
