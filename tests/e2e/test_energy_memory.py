"""The memory of `energy` follows its sums, and not the size of what it writes."""

import subprocess
import sys

import numpy as np

# A child's peak starts from its parent's, so the parent has to be a small process.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def peak_megabytes(pairsum, *words):
    command = [sys.executable, "-c", MEASURE, *pairsum.command(*words)]
    return int(subprocess.check_output(command, timeout=300)) / 1024


def libraries(pairsum):
    """What any run takes, which no limit counts."""
    return peak_megabytes(pairsum, "bench", "--points", 2, "--runs", 1)


def test_writing_two_million_comparisons_takes_little_memory(pairsum):
    np.save("x.npy", np.random.default_rng(0).random((4000, 4)))
    np.save("labels.npy", np.arange(4000) % 2000)
    words = ("energy", "x.npy", "--labels", "labels.npy")
    plain = peak_megabytes(pairsum, *words)
    assert peak_megabytes(pairsum, *words, "--json", "-o", "pairs.npy") < plain + 30


def test_many_groups_stay_within_the_memory_limit(pairsum):
    np.save("x.npy", np.random.default_rng(0).random((6000, 4)))
    np.save("labels.npy", np.arange(6000) % 3000)
    words = ("energy", "x.npy", "--labels", "labels.npy", "--memory-limit", "160M")
    assert peak_megabytes(pairsum, *words) < libraries(pairsum) + 160


def test_many_columns_of_few_points_take_little_memory(pairsum):
    x = np.random.default_rng(0).random((40, 3))
    for name, array in {
        "a": x[:20],
        "b": x[20:],
        "x": x[:16],
        "alpha": np.ones((16, 100_000)),
    }.items():
        np.save(f"{name}.npy", array)
    assert (
        peak_megabytes(pairsum, "energy", "a.npy", "b.npy", "--permutations", 200_000)
        < libraries(pairsum) + 150
    )
    assert (
        peak_megabytes(pairsum, "matvec", "x.npy", "--alpha", "alpha.npy", "-o", "y.npy")
        < libraries(pairsum) + 150
    )
