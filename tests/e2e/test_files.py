"""What only the whole program shows of its files: limits, terminals, and inputs that change."""

import os
import pty
import resource
import signal
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.metrics import silhouette_score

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


def run_limited(pairsum, limit, size, *words, **options):
    def apply():
        resource.setrlimit(limit, (size, size))
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)

    options |= {"env": pairsum.environment, "capture_output": True, "text": True}
    return subprocess.run(pairsum.command(*words), preexec_fn=apply, **options)


def test_what_cannot_be_mapped_is_refused_from_the_header(pairsum):
    save_hollow("many.npy", 2**33, "u1")
    np.lib.format.open_memmap("wide.npy", "w+", "u1", (2**13, 2**20))
    for name, cause in {"many.npy": "the limit is", "wide.npy": "raise ulimit -v"}.items():
        done = run_limited(pairsum, resource.RLIMIT_AS, 2**32, "matvec", name, "--backend", "cpu")
        assert done.returncode == 2 and cause in done.stderr
    with subprocess.Popen(["head", "-c", "2M", "many.npy"], stdout=subprocess.PIPE) as head:
        done = subprocess.run(
            pairsum.command("matvec", "-"), stdin=head.stdout, capture_output=True
        )
        head.kill()
    assert done.returncode == 2 and b"the limit is" in done.stderr


@pytest.mark.parametrize(
    "words",
    [
        "solve x.npy --values v.npy --ridge 1 --targets t.npy --predictions large.npy",
        "matvec x.npy --metric gaussian --targets x.npy --gradient large.npy",
        "silhouette x.npy --labels v.npy --plot large.svg",
    ],
)
def test_outputs_are_replaced_together_or_not_at_all(pairsum, words):
    np.save("x.npy", np.tile(FIVE, 50))
    np.save("t.npy", np.zeros((200, 100)))
    np.save("v.npy", [0, 0, 0, 1, 1])
    outputs = [Path("small.npy"), Path(words.split()[-1])]
    for output in outputs:
        output.write_text("old")
    done = run_limited(pairsum, resource.RLIMIT_FSIZE, 500, *words.split(), "-o", "small.npy")
    assert done.returncode == 1 and f"cannot write {outputs[1]}" in done.stderr
    assert [output.read_text() for output in outputs] == ["old", "old"]
    pairsum.run(*words.split(), "-o", "small.npy")
    assert np.load("small.npy").shape == (5,) and outputs[1].stat().st_size > 500


def test_netcdf_values_outside_the_valid_range_are_missing(pairsum):
    with h5py.File("a.nc", "w") as file:
        file["x"] = np.array([0, 10, 30, 100, 110, 999], "i2")
        file["x"].attrs.update(scale_factor=0.1, valid_range=np.array([0, 110], "i2"))
        file["all"] = np.array([0, 1, 3, 10, 11, 5], "f4") / 10
        file["all"].attrs["valid_max"] = 1.1
        for bound, value in {"valid_min": -9, "valid_max": 9}.items():
            file[bound] = [0, 0, 0, 1, 1, value]
            file[bound].attrs[bound] = value // 2
    message = pairsum.refusal("matvec", "a.nc:x")
    assert "row 5, column 0 (from 0) holds 999, outside the valid range of 0 to 110" in message
    for labels in "a.nc:valid_min", "a.nc:valid_max":
        result = pairsum.json("silhouette", "a.nc:all", "--labels", labels, "--drop-unlabelled")
        assert result["score"] == pytest.approx(0.819893, abs=1e-6)


def test_one_misspelt_label_in_iris(pairsum):
    iris = load_iris(as_frame=True)
    table = iris.data.assign(species=iris.target_names[iris.target])
    table.loc[7, "species"] = "Setosa"
    table.to_csv("iris.csv")
    words = ("silhouette", "iris.csv", "--labels", "iris.csv:species")
    assert "'Setosa' and 'setosa'" in pairsum.refusal(*words)
    apart = silhouette_score(iris.data, table["species"])
    assert pairsum.json(*words, "--exact-labels")["score"] == pytest.approx(apart)


def test_a_legacy_encoding_changes_only_how_names_are_shown(pairsum):
    rows = zip(FIVE[:, 0], ["кот"] * 3 + ["пёс"] * 2, strict=True)
    Path("t.csv").write_text("x,вид\n" + "".join(f"{x},{kind}\n" for x, kind in rows), "cp1251")
    words = ("silhouette", "t.csv", "--labels", "t.csv:2")
    plain, named = pairsum.run(*words), pairsum.run(*words, "--encoding", "CP1251")
    assert "0.772765" in plain.stdout and r"\xea\xee\xf2" in plain.stdout
    assert "0.772765" in named.stdout and "кот" in named.stdout
    assert "--encoding" in plain.stderr and "--encoding" not in named.stderr


def test_empty_shards_are_left_out(pairsum):
    np.save("part-0.npy", np.array([]))
    np.save("part-9.npy", np.empty((0, 2)))
    assert "holds no values" in pairsum.refusal("matvec", "part-*.npy")
    for number, (points, labels) in enumerate([(FIVE[:3], [0, 0, 0]), (FIVE[3:], [1, 1])], 1):
        np.save(f"part-{number}.npy", points)
        np.save(f"labels-{number}.npy", labels)
    np.save("labels-3.npy", np.array([], int))
    for spread in (), ("--devices", "cpu,cpu", "--backend", "cpu", "--distribution", "sharded"):
        result = pairsum.json("silhouette", "part-*.npy", "--labels", "labels-*.npy", *spread)
        assert result["score"] == pytest.approx(0.819893, abs=1e-6)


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
