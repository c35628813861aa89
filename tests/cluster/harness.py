"""Runs jobs on this machine or on the hosts of with-hosts.sh, and reaches their ranks."""

import contextlib
import json
import os
import re
import subprocess
import time
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
JOBS = HERE.parents[1] / "jobs"
EXAMPLES = re.findall(r"```sh\n(.*?)```", (JOBS.parent / "docs/cluster.md").read_text(), re.DOTALL)
PROGRAM = os.path.abspath(os.environ.get("PAIRSUM_BIN", HERE.parents[1] / "build/bin/pairsum"))
ON_GPU = os.environ.get("PAIRSUM_TEST_BACKEND") == "cuda"
BACKEND = ["--backend", "cuda", "--share-gpu"] if ON_GPU else ["--backend", "cpu"]
ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMP_NUM_THREADS": "1",
}
MPIRUN = ["mpirun", "--oversubscribe", "--bind-to", "none"]
# The hosts start with a bare environment, and OpenBLAS's settings can change a solve's last bits.
PASSED_ON = ["OMP_NUM_THREADS", *(name for name in os.environ if name.startswith("OPENBLAS_"))]
# Open MPI 4 and 5 name the ssh program differently.
MPIRUN_ON_TWO_HOSTS = [
    "env",
    f"OMPI_MCA_plm_rsh_agent={HERE}/on-host.sh",
    f"PRTE_MCA_plm_ssh_agent={HERE}/on-host.sh",
    *MPIRUN,
    *(word for name in PASSED_ON for word in ("-x", name)),
    *["-H", "n1:4,n2:4"],
]
PATIENCE = 120


def until(condition, what):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


def errors_in(text):
    return [line for line in text.splitlines() if line.startswith("pairsum: error:")]


def json_in(text):
    """The last object in a log."""
    return json.JSONDecoder().raw_decode(text, ("\n" + text).rindex("\n{"))[0]


def write_problem(folder, points, dim=20):
    """Returns the arguments of a product, and a check of its result against NumPy."""
    random = np.random.default_rng(points)
    x, alpha = random.random((points, dim)), random.random(points)
    np.save(folder / "X.npy", x)
    np.save(folder / "alpha.npy", alpha)
    rows = np.linspace(0, points - 1, 50).astype(int)
    expected = [np.linalg.norm(x - x[row], axis=1) @ alpha for row in rows]

    def check(name="y.npy"):
        np.testing.assert_allclose(np.load(folder / name)[rows], expected, rtol=1e-12)

    return ["matvec", "X.npy", "--alpha", "alpha.npy"], check


def check_row_sums(folder):
    """For the product without alpha."""
    x = np.load(folder / "X.npy")
    expected = [np.linalg.norm(x - point, axis=1).sum() for point in x[::10]]
    np.testing.assert_allclose(np.load(folder / "y.npy")[::10], expected, rtol=1e-12)


def points_that_take(seconds, threads):
    """The size of a problem that lasts long enough to be interrupted, even on idle cores."""
    # Some of these short runs on one thread are not disturbed, however busy the machine is.
    probe = [PROGRAM, "bench", "--points=1500", "--dim=20", "--runs=50", "--backend=cpu", "--json"]
    env = os.environ | {"OMP_NUM_THREADS": "1"}
    fastest = json.loads(subprocess.check_output(probe, env=env))["fastest_run_seconds"]
    cores = min(threads, len(os.sched_getaffinity(0)))
    return int(1500 * (seconds * cores / fastest) ** 0.5)


class Place:
    """A folder to run commands in, and the way into their namespaces."""

    def __init__(self, folder, enter=()):
        self.folder = folder
        self.enter = [*enter, f"--wdns={folder}"] if enter else []

    def start(self, *command, env=None, **options):
        return subprocess.Popen(
            [*self.enter, *map(str, command)],
            cwd=self.folder,
            env=os.environ | ENVIRONMENT | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )

    def run(self, *command, status=0, **options):
        process = self.start("timeout", "-k", 5, PATIENCE, *command, **options)
        out, err = process.communicate()
        assert status is None or process.returncode == status, out + err
        return subprocess.CompletedProcess(command, process.returncode, out, err)

    @contextlib.contextmanager
    def job(self, launcher, ranks, *arguments):
        job = Job(self, launcher, ranks, arguments)
        try:
            yield job
        finally:
            if job.process.poll() is None:
                job.signal("KILL", *range(ranks))
                job.process.kill()
                job.process.wait()

    def submit(self, script, *arguments, options=(), env=None):
        env = {"PAIRSUM_BIN": PROGRAM, "PAIRSUM_BACKEND": "cpu"} | (env or {})
        command = ["sbatch", "--parsable", *options, JOBS / script, *arguments]
        return Batch(self, self.run(*command, env=env).stdout.strip())

    def submit_as_written(self, lines, env):
        """Runs lines of the manual that end in `sbatch`, with one task on each node."""
        if not (self.folder / "jobs").exists():
            (self.folder / "jobs").symlink_to(JOBS)
        lines = lines.replace("sbatch ", "sbatch --parsable --ntasks-per-node=1 ", 1)
        printed = self.run("sh", "-ec", lines, env={"PAIRSUM_BIN": PROGRAM} | env).stdout
        return Batch(self, printed.split()[-1])


class Job:
    """A running job whose ranks have written down their process IDs."""

    def __init__(self, place, launcher, ranks, arguments):
        self.place = place
        self.pid_files = [place.folder / f"rank{rank}.pid" for rank in range(ranks)]
        for file in self.pid_files:
            file.unlink(missing_ok=True)
        note = 'echo $$ >"rank${OMPI_COMM_WORLD_RANK:-${SLURM_PROCID:-0}}.pid"; exec "$@"'
        self.process = place.start(*launcher, "sh", "-c", note, "sh", PROGRAM, *arguments)
        self.pids = [until(lambda file=file: self._pid(file), "a rank") for file in self.pid_files]

    @staticmethod
    def _pid(file):
        return file.exists() and file.read_text().strip()

    def signal(self, name, *ranks):
        pids = [self.pids[rank] for rank in ranks]
        self.place.run("sh", "-c", f'kill -{name} "$@"', "sh", *pids, status=None)

    def await_work(self, cpu_seconds):
        """Waits until the ranks have on average used more CPU time than their start takes."""

        def busy():
            assert self.process.poll() is None, self.process.communicate()
            lines = self.place.run("cat", *(f"/proc/{pid}/stat" for pid in self.pids)).stdout
            ticks = [sum(map(int, line.split()[13:15])) for line in lines.splitlines()]
            return np.mean(ticks) / os.sysconf("SC_CLK_TCK") > cpu_seconds

        until(busy, "the ranks to compute")

    def await_end_of_ranks(self):
        command = ["ps", "-o", "state=", "-p", ",".join(self.pids)]
        until(
            lambda: set(self.place.run(*command, status=None).stdout.split()) <= {"Z"},
            "the ranks to end",
        )

    def kill_ranks(self):
        """Returns the exit status, or None if the launcher hangs, as Open MPI's sometimes does."""
        self.signal("KILL", *range(len(self.pids)))
        try:
            self.process.communicate(timeout=5)
        except subprocess.TimeoutExpired:
            self.await_end_of_ranks()
        return self.process.returncode

    def finish(self):
        """Returns the exit status and stderr."""
        _, err = self.process.communicate(timeout=PATIENCE)
        return self.process.returncode, err


class Batch:
    """A submitted batch job."""

    def __init__(self, place, number):
        self.place = place
        self.number = number

    def fields(self):
        words = self.place.run("scontrol", "show", "job", self.number).stdout.split()
        return dict(word.split("=", 1) for word in words if "=" in word)

    def log(self):
        return (self.place.folder / f"pairsum-{self.number}.log").read_text()

    def signal_midway(self):
        """Sends the signal of a near time limit, once a checkpoint shows that work has begun."""
        until((self.place.folder / f"pairsum-{self.number}.checkpoint").exists, "a checkpoint")
        self.place.run("scancel", "--batch", "--signal=USR1", self.number)

    def finish(self, status=0):
        until(lambda: self.fields()["JobState"] in ("COMPLETED", "FAILED"), "the job to end")
        assert self.fields()["ExitCode"] == f"{status}:0", self.log()
        return self.log()
