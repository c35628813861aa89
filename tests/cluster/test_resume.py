"""Nothing is lost to a kill at any moment, or to a full disk."""

import os
import random
import signal
import subprocess
import time

from harness import BACKEND, MPIRUN, PROGRAM, errors_in, json_in, points_that_take, write_problem

SAVING = ["--checkpoint", "state", "--checkpoint-every", 0, "-o", "y.npy", *BACKEND]


def test_fifty_killed_runs_resume_to_the_same_bits(here):
    arguments, check = write_problem(here.folder, points_that_take(0.15, threads=1))
    output, state = here.folder / "y.npy", here.folder / "state"

    def duration(launcher):
        state.unlink(missing_ok=True)
        start = time.monotonic()
        here.run(*launcher, PROGRAM, *arguments, *SAVING)
        return time.monotonic() - start

    launchers = {1: [], 3: [*MPIRUN, "--mca", "odls_base_sigkill_timeout", 0, "-np", 3]}
    seconds = {ranks: duration(launcher) for ranks, launcher in launchers.items()}
    check()
    expected = output.read_bytes()

    chance = random.Random(4)
    kills = resumed = 0
    while kills < 50:
        output.unlink()
        state.unlink(missing_ok=True)
        ranks = 3 if kills % 10 == 3 else 1
        with here.job(launchers[ranks], ranks, *arguments, *SAVING) as job:
            time.sleep(chance.uniform(0, seconds[ranks]))
            kills += job.kill_ranks() != 0
        assert not output.exists() or output.read_bytes() == expected
        launcher = launchers[3 if kills % 10 == 7 else 1]
        result = here.run(*launcher, PROGRAM, *arguments, *SAVING, "--json")
        resumed += json_in(result.stdout)["resumed"]
        assert output.read_bytes() == expected
        assert not list(here.folder.glob(".*")), "a lock or a temporary file was left"
    assert resumed >= 10, "too few kills came after a checkpoint to test anything"


def test_a_full_disk_loses_neither_the_output_nor_the_checkpoint(hosts):
    arguments, check = write_problem(hosts.folder, points_that_take(1, threads=2))
    hosts.run(
        "sh", "-c", "mkdir disk && mount -t tmpfs -o size=64m tmpfs disk && echo old >disk/y.npy"
    )
    command = [*MPIRUN, "-np", 2, PROGRAM, *arguments, *BACKEND]
    saving = ["--checkpoint", "disk/state", "--checkpoint-every", 0]
    stop = {"PAIRSUM_STOP_FILE": "disk/state"}
    hosts.run(*command, *saving, env=stop, status=75)
    hosts.run("sh", "-c", "cat /dev/zero >disk/filler", status=1)
    before = hosts.run("sh", "-c", "cksum disk/* && ls -A disk").stdout

    def attempt(*options, **expected):
        err = hosts.run(*command, *options, **expected).stderr
        assert hosts.run("sh", "-c", "cksum disk/* && ls -A disk").stdout == before
        return err

    [message] = errors_in(attempt("-o", "disk/y.npy", status=None))
    assert "disk/y.npy: No space left" in message
    # A stop that saved nothing must not pass for one that did.
    [message] = errors_in(attempt(*saving, env=stop, status=1))
    assert "disk/state: No space left" in message

    hosts.run("rm", "disk/filler")
    assert json_in(hosts.run(*command, *saving, "-o", "y.npy", "--json").stdout)["resumed"]
    check()


def test_a_signal_before_main_stops_the_job(here):
    """The signal comes from the initialiser of a library, which runs before the program's own."""
    source = "#include <csignal>\nconst int sent = std::raise(SIGUSR1);"
    compiler = [os.environ.get("CXX", "c++"), "-shared", "-fPIC", "-xc++", "-", "-o", "early.so"]
    subprocess.run(compiler, input=source, text=True, cwd=here.folder, check=True)
    arguments, _ = write_problem(here.folder, 500)
    here.run("env", "LD_PRELOAD=./early.so", PROGRAM, *arguments, *SAVING, status=75)
    assert (here.folder / "state").exists()


def test_a_signal_that_the_parent_held_back_stops_the_job(here):
    def hold_back():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        signal.raise_signal(signal.SIGUSR1)

    arguments, _ = write_problem(here.folder, 500)
    job = here.start(PROGRAM, *arguments, *SAVING, preexec_fn=hold_back)
    _, err = job.communicate()
    assert job.returncode == 75, err
