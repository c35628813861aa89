"""mpirun across two hosts."""

import numpy as np
import pytest
from harness import MPIRUN_ON_TWO_HOSTS, PROGRAM, errors_in, json_in, write_problem

LAUNCHER = [*MPIRUN_ON_TWO_HOSTS, "-np", 8]


@pytest.mark.parametrize("distribution", ["replicated", "sharded"])
def test_eight_ranks_on_two_hosts_equal_one(hosts, distribution):
    arguments, check = write_problem(hosts.folder, 5000)
    command = [PROGRAM, *arguments, "--backend", "cpu"]
    hosts.run(*command, "-o", "alone.npy")
    result = hosts.run(*LAUNCHER, *command, "--distribution", distribution, "-o", "y.npy", "--json")
    assert json_in(result.stdout)["ranks"] == 8
    check()
    assert (hosts.folder / "y.npy").read_bytes() == (hosts.folder / "alone.npy").read_bytes()


@pytest.mark.parametrize(
    "words",
    [
        "nearest --radius 0.05",
        "cluster",
        "silhouette --labels labels.npy",
        "energy --labels labels.npy --permutations 9",
        "medoid --labels labels.npy",
        "solve --values labels.npy --ridge 1 --bandwidth 0.02",
    ],
)
def test_so_does_every_other_command(hosts, words):
    random = np.random.default_rng(0)
    np.save(hosts.folder / "x.npy", random.random((1500, 2)))
    np.save(hosts.folder / "labels.npy", random.integers(0, 3, 1500))
    command = [PROGRAM, *words.split(), "x.npy", "--backend", "cpu"]
    hosts.run(*command, "-o", "alone.csv")
    hosts.run(*LAUNCHER, *command, "--distribution", "sharded", "-o", "eight.csv")
    assert (hosts.folder / "eight.csv").read_bytes() == (hosts.folder / "alone.csv").read_bytes()


def test_devices_names_each_host(hosts):
    result = hosts.run(*LAUNCHER, PROGRAM, "devices", "--backend", "cpu", "--json")
    assert [rank["host"] for rank in json_in(result.stdout)["ranks"]] == 4 * ["n1"] + 4 * ["n2"]


def test_a_host_that_is_cut_off_ends_the_job(hosts):
    endless = ["bench", "--runs", 10**8, "--timeout", 4, "--backend", "cpu"]
    with hosts.job(LAUNCHER, 8, *endless) as job:
        job.await_work(0.5)
        hosts.run("ip", "link", "set", "to-n2", "nomaster")
        job.await_end_of_ranks()
        # mpirun itself waits for its daemon on n2.
        hosts.run("ip", "link", "set", "to-n2", "master", "switch")
        status, err = job.finish()
    assert status != 0
    [message] = [line for line in errors_in(err) if " on n2 " in line]
    assert "rank 7 on n2 gave no sign of life" in message
