"""What only the whole program shows of its files: limits, terminals, and inputs that change."""

import os
import pty
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

FIVE = np.array([[0.0, 0], [1, 0], [3, 0], [10, 0], [11, 0]])
PEAK = """import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def save_hollow(name, rows, dtype):
    """An array of zeros that takes no room on the disk."""
    np.lib.format.open_memmap(name, "w+", dtype, (rows,))


@pytest.mark.parametrize(
    ("words", "limit"),
    [
        ("matvec bytes.npy", 2**28),
        ("medoid bytes.npy --labels bytes.npy", 2**28),
        ("matvec floats.npy --precision f64", 2**28),
        ("matvec floats.npy --targets five.npy --features 1", 2**28),
        ("energy half.npy half.npy", 2**28),
        ("matvec huge.npy --precision f32", 2**31 - 129),
        ("matvec half.npy --targets huge.npy", 2**31 - 129),
    ],
)
def test_too_many_points_are_refused_from_the_header(pairsum, words, limit):
    save_hollow("bytes.npy", 2**28 + 1, "u1")
    save_hollow("floats.npy", 2**28 + 1, "f2")
    save_hollow("half.npy", 2**27 + 1, "u1")
    save_hollow("huge.npy", 2**31, "u1")
    np.save("five.npy", FIVE)
    command = [sys.executable, "-c", PEAK, *pairsum.command(*words.split())]
    done = subprocess.run(command, env=pairsum.environment, capture_output=True, text=True)
    status, kilobytes = map(int, done.stdout.split())
    assert status == 2 and f"the limit is {limit}" in done.stderr
    assert kilobytes < 250_000


def test_parts_skipped_lines_and_pairing(pairsum):
    np.save("part-2.npy", FIVE[:2])
    np.save("part-10.npy", FIVE[2:])
    Path("labels.txt").write_text("0\n0\n0\n1\n1\n")
    result = pairsum.json("silhouette", "part-*.npy", "--labels", "labels.txt")
    assert result["score"] == pytest.approx(0.819893, abs=1e-6)
    assert "an input" in pairsum.refusal("matvec", "part-*.npy", "-o", "part-2.npy")
    assert "in quotes" in pairsum.refusal("matvec", "part-2.npy", "part-10.npy")

    np.savetxt("five.pts", FIVE, header="5", comments="")
    assert "--skip-lines 1" in pairsum.refusal("matvec", "five.pts")
    assert pairsum.json("matvec", "five.pts", "--skip-lines", 1)["total"] == 124

    Path("p.csv").write_text("sample_id,x\n101,0\n102,1\n103,10\n104,11\n")
    Path("l.csv").write_text("sample_id,l\n103,2\n101,1\n104,2\n102,1\n")
    words = ("silhouette", "p.csv", "--labels", "l.csv")
    assert pairsum.json(*words)["score"] == pytest.approx(0.899749, abs=1e-6)
    assert pairsum.json(*words, "--pair", "position")["score"] == pytest.approx(-0.45)


def test_a_table_on_a_terminal_has_no_escapes(pairsum):
    Path("t.csv").write_text("name,x,kind\n\x1b]0;a\x07,0,\x1b[2J\nb,1,\x1b[2J\nc,5,plain\n")
    words = ("silhouette", "t.csv", "--labels", "t.csv:kind", "-o", "/dev/stdout")
    screen, terminal = pty.openpty()
    pairsum.run(*words, stdout=terminal)
    os.write(terminal, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(screen, 4096)
    os.close(terminal)
    os.close(screen)
    assert b"\x1b" not in shown and rb"\x1b[2J" in shown
    assert "\x1b[2J" in pairsum.run(*words).stdout


def test_an_input_cut_short_during_the_run_is_named(pairsum):
    np.save("x.npy", np.random.default_rng(0).random((3000, 3)))
    os.mkfifo("alpha.txt")
    command = pairsum.command("matvec", "x.npy", "--alpha", "alpha.txt", "-o", "y.npy")
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        with open("alpha.txt", "w") as pipe:  # The points are mapped by now.
            os.truncate("x.npy", 200)
            pipe.write("1\n" * 3000)
        stderr = process.communicate(timeout=300)[1]
    assert process.returncode == 1 and "x.npy: was cut short" in stderr
    assert not Path("y.npy").exists()
