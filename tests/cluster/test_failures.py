"""Ranks that die, freeze or are launched wrongly, on one host and on either back end."""

import socket
import time

import pytest
from harness import BACKEND, MPIRUN, ON_GPU, PROGRAM, errors_in, json_in, write_problem

TIMEOUT = 3
RANKS = 3
LAUNCHER = [*MPIRUN, "-np", RANKS]
ENDLESS = ["bench", "--points", 20000, "--runs", 10**8, "--timeout", TIMEOUT, *BACKEND]
START_SECONDS = 3 if ON_GPU else 0.5
cpu_only = pytest.mark.skipif(ON_GPU, reason="the back end plays no part")


@pytest.mark.parametrize(
    ("signal", "victim"),
    [("STOP", 0), ("KILL", 1)] + ([] if ON_GPU else [("STOP", 2), ("KILL", 0)]),
)
def test_a_frozen_or_killed_rank_ends_the_job(here, signal, victim):
    with here.job(LAUNCHER, RANKS, *ENDLESS) as job:
        job.await_work(START_SECONDS)
        job.signal(signal, victim)
        status, err = job.finish()
    assert status != 0
    if signal == "KILL" and not errors_in(err):
        # The launcher may kill the other ranks before they can speak.
        assert f"rank {victim} with PID" in err
        return
    [message] = errors_in(err)
    if "NCCL failed" not in message:
        assert f"rank {victim} on {socket.gethostname()}" in message
        assert "while the others were" in message


@cpu_only
def test_a_suspended_job_goes_on(here):
    with here.job(LAUNCHER, RANKS, *ENDLESS) as job:
        job.await_work(START_SECONDS)
        job.signal("STOP", *range(RANKS))
        time.sleep(TIMEOUT + 1)
        job.signal("CONT", *range(RANKS))
        job.await_work(2 * START_SECONDS)
        job.signal("TERM", *range(RANKS))
        _, err = job.finish()
    assert "sign of life" not in err


@cpu_only
def test_a_slow_read_on_rank_0_is_waited_for(here):
    here.run("mkfifo", "X.csv")
    writer = here.start("sh", "-c", "exec >X.csv; echo 0,0; sleep 4; echo 3,4")
    try:
        result = here.run(*LAUNCHER, PROGRAM, "matvec", "X.csv", "--timeout", 2, "--json", *BACKEND)
    finally:
        writer.kill()
        writer.communicate()
    assert json_in(result.stdout)["total"] == 10


@cpu_only
def test_a_rank_that_is_out_of_memory_is_named(here):
    limit = '[ "$OMPI_COMM_WORLD_RANK" != 1 ] || ulimit -d 500000; exec "$@"'
    large = ["bench", "--points", 800000, "--distribution", "replicated", *BACKEND]
    result = here.run(*LAUNCHER, "sh", "-c", limit, "sh", PROGRAM, *large, status=None)
    assert result.returncode in (1, 2)
    [message] = errors_in(result.stderr)
    assert "memory" in message
    assert "rank 1" in message


@cpu_only
def test_bad_usage_on_one_rank_ends_the_job(here):
    good = [PROGRAM, "bench", *BACKEND]
    result = here.run(*MPIRUN, "-np", 2, *good, ":", "-np", 1, *good, "--nonsense", status=2)
    [message] = errors_in(result.stderr)
    assert "nonsense" in message


@cpu_only
def test_too_few_ranks_are_refused(here):
    arguments, _ = write_problem(here.folder, 10)
    command = [*LAUNCHER, PROGRAM, *arguments, "-o", "y.npy"]
    result = here.run(*command, env={"PAIRSUM_EXPECT_RANKS": "8"}, status=2)
    [message] = errors_in(result.stderr)
    assert "wrong launch" in message
    assert not (here.folder / "y.npy").exists()
