"""Bad usage, bad input, failed writes, and requests to stop."""

import json
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

COMMANDS = ["matvec", "nearest", "solve", "silhouette", "energy", "medoid"]
COMMANDS += ["bench", "devices", "selftest"]


@pytest.fixture(autouse=True)
def files(in_empty_folder):
    x = np.random.default_rng(0).random((20, 3))
    np.save("x.npy", x)
    np.save("labels.npy", np.arange(20) % 3)
    np.save("lone.npy", np.arange(20) == 7)
    np.save("short.npy", np.ones(19))
    np.save("signed.npy", 1 - 2.0 * (np.arange(20) == 7))
    x[13, 1] = np.nan
    np.save("nan.npy", x)
    Path("cut.npy").write_bytes(Path("x.npy").read_bytes()[:-9])
    Path("empty.npy").touch()
    Path("dangling.npy").symlink_to("new.npy")
    Path("y.npy").write_text("earlier")


def test_help_and_version(pairsum):
    def output(*words):
        return subprocess.check_output([pairsum.path, *words], text=True)

    assert output("--version").split()[0] == "pairsum"
    for command in COMMANDS:
        assert command in output("--help")
        assert f"pairsum {command}" in output(command, "--help").split("Examples:")[1]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("", "no command"),
        ("matvex x.npy", "unknown command 'matvex'"),
        ("mmd x.npy x.npy", "pairsum energy A B --metric gaussian"),
        ("matvec x.npy --metric rbf", "the RBF kernel is gaussian"),
        ("matvec", "needs a file"),
        ("matvec x.npy alpha.npy", "unexpected argument 'alpha.npy'"),
        ("matvec x.npy --ver", "--ver"),
        ("matvec x.npy -o --json", "needs a value"),
        ("matvec x.npy --precision f16", "auto, f64 or f32"),
        ("matvec x.npy --precision f32 --precision f64", "twice"),
        ("matvec x.npy --metric chebyshev", "matern52"),
        ("matvec x.npy --kernel fastest", "fastest"),
        ("matvec x.npy --kernel rbf", "--metric gaussian"),
        ("matvec x.npy -o /dev/stdout --json", "stdout"),
        ("matvec x.npy -o /dev/fd/1 --json", "stdout"),
        ("matvec x.npy -o dangling.npy --checkpoint new.npy", "both the checkpoint"),
        ("matvec x.npy -o=x.npy", "an input"),
        ("matvec x.npy --bandwidth 2", "--metric gaussian"),
        ("matvec x.npy --metric gaussian --bandwidth nan", "above 0"),
        ("matvec x.npy --timeout 0", "above 0"),
        ("matvec x.npy --checkpoint-every 5", "without --checkpoint"),
        ("matvec x.npy --memory-limit 100", "memory"),
        ("matvec x.npy --log", "--metric gaussian"),
        ("matvec x.npy --metric gaussian --log --alpha signed.npy", "signed.npy: row 7,"),
        ("matvec x.npy --metric gaussian --log --alpha nan.npy", "nan.npy: row 13"),
        ("matvec x.npy --metric gaussian --log-alpha signed.npy", "needs --log"),
        ("matvec x.npy --log --log-alpha signed.npy --alpha signed.npy", "not both"),
        ("matvec x.npy --alpha x.npy --gradient g.npy", "x.npy: has 3 columns"),
        ("matvec x.npy --gradient y.npy -o y.npy", "the output"),
        ("matvec x.npy --gradient nowhere/g.npy", "nowhere/g.npy"),
        ("matvec x.npy --gradient /dev/stdout --json", "stdout"),
        ("nearest x.npy -k 0", "-k takes a whole number of at least 1"),
        ("nearest x.npy -k 20 -o y.npy", "-k 19 or less"),
        ("nearest x.npy --targets x.npy -k 9000000000000000000", "-k 20 or less"),
        ("nearest x.npy --radius -1", "at least 0"),
        ("nearest x.npy --radius 1 -k 1", "not both"),
        ("nearest x.npy --radius 1 -o y.npy", ".npz or .csv"),
        ("nearest x.npy --metric gaussian", "kernel"),
        ("nearest x.npy -o y.h5", ".npz"),
        ("nearest x.npy --distances d.csv", "only .npy"),
        ("nearest x.npy --distances x.npy", "an input"),
        ("nearest x.npy --targets nan.npy -o y.npy", "nan.npy: row 13"),
        ("bench --points 0", "at least 1"),
        ("bench --points 9000000000000000000", "memory"),
        ("bench --rank-slice 8/8", "R/P"),
        ("silhouette x.npy", "--labels"),
        ("silhouette x.npy --labels labels.npy --plot p.png", ".svg"),
        ("silhouette x.npy --labels labels.npy --metric gaussian", "kernel"),
        ("silhouette short.npy --labels short.npy", "short.npy: all rows have the same label"),
        ("energy x.npy --labels lone.npy --unbiased", "x.npy: row 7 "),
        ("energy x.npy", "two samples"),
        ("energy x.npy x.npy --labels labels.npy", "two samples"),
        ("energy x.npy --labels labels.npy --control 3", "'0', '1', '2'"),
        ("energy x.npy nan.npy", "nan.npy: row 13"),
        ("matvec missing.npy -o y.npy", "missing.npy"),
        ("matvec cut.npy -o y.npy", "cut.npy"),
        ("matvec empty.npy -o y.npy", "empty.npy"),
        ("matvec nan.npy -o y.npy", "row 13"),
        ("matvec nan.npy --transpose", "nan.npy transposed: row 1, column 13"),
        ("matvec x.npy --alpha short.npy -o y.npy", "short.npy"),
        ("matvec nan.npy -o nowhere/y.npy", "nowhere/y.npy"),
        ("matvec x.npy --checkpoint nowhere/c", "nowhere/c"),
        ("matvec x.npy -o ./x.npy", "an input"),
        ("medoid x.npy --labels y.npy:name -o y.npy", "an input"),
        ("matvec x.npy -o new.npy --checkpoint ./new.npy", "the output"),
    ],
)
def test_refusals_name_the_cause_and_touch_nothing(pairsum, words, expected):
    def contents():
        return {path: path.exists() and path.read_bytes() for path in Path().iterdir()}

    before = contents()
    assert expected in pairsum.refusal(*words.split())
    assert contents() == before


@pytest.mark.parametrize("words", ["--unknown", "--alpha short.npy", "--targets nan.npy"])
def test_several_ranks_give_one_message(pairsum, words):
    message = pairsum.refusal("matvec", "x.npy", "-o", "y.npy", *words.split(), ranks=3)
    assert words.split()[-1] in message
    assert Path("y.npy").read_text() == "earlier"


def test_without_a_gpu_only_auto_takes_the_cpu(pairsum):
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    assert "CPU" in pairsum.run("matvec", "x.npy", "--backend", "auto", environment=hidden).stderr
    done = pairsum.run("matvec", "x.npy", "--backend", "cuda", environment=hidden, status=2)
    assert "--backend cpu" in done.stderr


def test_a_failed_write_is_status_1(pairsum):
    with open("/dev/full", "w") as full:
        assert "stdout" in pairsum.run("matvec", "x.npy", stdout=full, status=1).stderr
    limited = ["sh", "-c", 'ulimit -f 0; exec "$@"', "sh"]
    done = subprocess.run(
        limited + pairsum.command("matvec", "x.npy", "-o", "y.npy"), capture_output=True, text=True
    )
    assert done.returncode == 1 and "y.npy" in done.stderr
    assert Path("y.npy").read_text() == "earlier"


def run_with_signal(pairsum, *words):
    """Sends SIGUSR1 while the program waits for its points, which come through a pipe."""
    os.mkfifo("pipe.npy")
    command = pairsum.command("matvec", "pipe.npy", "--json", *words)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        with open("pipe.npy", "wb") as pipe:
            process.send_signal(signal.SIGUSR1)
            pipe.write(Path("x.npy").read_bytes())
        stdout, stderr = process.communicate(timeout=300)
    return process.returncode, stdout.decode(), stderr.decode()


def test_sigusr1_saves_a_checkpoint_that_resumes(pairsum):
    np.save("x.npy", np.random.default_rng(0).random((6000, 3)))
    status, stdout, stderr = run_with_signal(pairsum, "--checkpoint", "c", "-o", "y.npy")
    assert (status, stdout) == (75, ""), stderr
    assert Path("c").exists() and Path("y.npy").read_text() == "earlier"
    assert "checkpoint" in pairsum.refusal(
        "matvec", "x.npy", "--metric", "manhattan", "--checkpoint", "c"
    )
    resumed = pairsum.json("matvec", "x.npy", "--checkpoint", "c", ranks=2)
    assert resumed["total"] == pairsum.json("matvec", "x.npy")["total"]
    assert not Path("c").exists()


def test_sigusr1_without_a_checkpoint_is_only_noted(pairsum):
    status, stdout, stderr = run_with_signal(pairsum)
    assert status == 0 and json.loads(stdout)["total"] > 0
    assert stderr.count("nothing to save to") == 1


@pytest.mark.parametrize(
    ("command", "key"),
    [("silhouette", "scores"), ("medoid", "sums"), ("energy --permutations 99", "p_values")],
)
def test_a_stop_file_saves_each_statistic(pairsum, command, key):
    np.save("x.npy", np.random.default_rng(0).random((1500, 3)))
    np.save("labels.npy", np.arange(1500) % 7 % 3)
    Path("stop").touch()
    words = (*command.split(), "x.npy", "--labels", "labels.npy")
    stop = {"PAIRSUM_STOP_FILE": "stop"}
    pairsum.run(*words, "--checkpoint", "c", ranks=2, environment=stop, status=75)
    assert Path("c").exists()
    assert pairsum.json(*words, "--checkpoint", "c")[key] == pairsum.json(*words)[key]


def test_a_checkpoint_serves_either_form_of_the_energy_test(pairsum):
    labels = np.repeat(np.arange(5), [300, 3, 4, 5, 6])  # Small groups, whose splits are counted.
    np.save("x.npy", np.random.default_rng(0).normal(size=(len(labels), 3)))
    np.save("labels.npy", labels)
    words = ("energy", "x.npy", "--labels", "labels.npy", "--control", 0, "--permutations", 1100)
    Path("stop").touch()
    pairsum.run(*words, "--checkpoint", "c", environment={"PAIRSUM_STOP_FILE": "stop"}, status=75)
    with open("/dev/full", "w") as full:  # The failure leaves a checkpoint with all the work.
        pairsum.run(*words, "--checkpoint", "c", stdout=full, status=1)
    resumed = pairsum.json(*words, "--unbiased", "--checkpoint", "c")
    assert resumed["resumed"]
    assert resumed["p_values"] == pairsum.json(*words, "--unbiased")["p_values"]
    assert resumed["p_values"] != pairsum.json(*words)["p_values"]
