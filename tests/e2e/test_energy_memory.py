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


def test_writing_two_million_comparisons_takes_little_memory(pairsum):
    np.save("x.npy", np.random.default_rng(0).random((4000, 4)))
    np.save("labels.npy", np.arange(4000) % 2000)
    words = ("energy", "x.npy", "--labels", "labels.npy")
    plain = peak_megabytes(pairsum, *words)
    assert peak_megabytes(pairsum, *words, "--json", "-o", "pairs.npy") < plain + 30
