"""Measures what sharded CPU ranks hold and send, and projects a large job from that.

python benchmarks/ranks.py build/bin/pairsum 1000000 10000000

It needs Open MPI and GNU time. Its rows are in Markdown.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

MPIRUN = "mpirun --oversubscribe --allow-run-as-root --bind-to none --mca mpi_yield_when_idle 1"
EMPTY = 2000  #: Points of a job whose memory is that of the program and of MPI.

COMMANDS = [
    "nearest -k 15",
    "nearest --radius {radius}",
    "matvec",
    "solve --values values.npy --ridge 0.1 --bandwidth {radius} --tolerance 0.5 --neighbours 16",
    "silhouette --labels labels.npy --metric sqeuclidean",
    "energy --labels labels.npy --metric gaussian --bandwidth {radius} --control 0",
    "medoid",
    "cluster --radius {radius}",
    "cluster",
]

POINTS, DIM = 1e8, 100
PAIRS_A_SECOND = 456e9  #: One H200's rate in float64 at these features.
LINK = 25e9  #: Assumed bytes a second from each GPU to another node.
READING, WRITING = 2e9, 1e9  #: Assumed bytes a second for each node of 8 GPUs, and in all.


def run(program, folder, ranks, command, count, dim=2, dtype="f4"):
    """The report, and the largest rank's peak resident bytes."""
    random = np.random.default_rng(0)
    np.save(folder / "points.npy", random.random((count, dim), dtype))
    np.save(folder / "values.npy", random.random(count))
    np.save(folder / "labels.npy", random.integers(0, 2, count))
    peaks = folder / "peaks.txt"
    peaks.unlink(missing_ok=True)
    command = command.format(radius=2 / count**0.5)  # About 13 points lie within it.
    output = "result.csv" if command.startswith(("energy", "nearest --r")) else "result.npy"
    words = ["time", "-f", "%M", "-a", "-o", peaks, Path(program).resolve(), *command.split()]
    words += ["points.npy", "-o", output, "--backend", "cpu", "--json"]
    if ranks > 1:
        words = [*MPIRUN.split(), "-np", str(ranks), *words, "--distribution", "sharded"]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run(words, stdout=subprocess.PIPE, check=True, env=one_thread, cwd=folder)
    return json.loads(done.stdout), 1024 * max(map(int, peaks.read_text().split()))


def memory(program, folder, count):
    for command in COMMANDS:
        one, *shared = (
            run(program, folder, ranks, command, count)[1]
            - run(program, folder, ranks, command, EMPTY)[1]
            for ranks in (1, 4, 16)
        )
        shares = " | ".join(f"{peak / one:.0%}" for peak in shared)
        print(f"| `{command}` | {count:,} | {one / 1e6:,.0f} MB | {shares} |", flush=True)


def projection(program, folder, count=24_576):
    sent = run(program, folder, 8, "matvec", count, DIM, "f8")[0]["bytes_sent"] / count
    print(f"The busiest of 8 ranks sent {sent:.0f} bytes for each point of the problem.")
    for gpus in 8, 64, 512:
        computing = POINTS**2 / PAIRS_A_SECOND / gpus
        files = 8 * POINTS * (DIM / (READING * gpus / 8) + 1 / WRITING)
        network = sent * POINTS / LINK
        efficiency = computing / (computing + network + files)
        print(
            f"| {gpus} | {computing:,.0f} s | {network:.1f} s | {files:.1f} s | {efficiency:.0%} |"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        projection(sys.argv[1], Path(name))
        for size in sys.argv[2:]:
            memory(sys.argv[1], Path(name), int(size))
