"""Times whole jobs of `nearest` and `cluster` on a GPU, as Markdown rows.

    python benchmarks/searches.py build/bin/pairsum [embeddings.npy]

A time is the `seconds` of one run's --json, from a .npy file in memory to the result on the host.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from data import Array, cell_types
from program import Program

NEAREST, CLUSTER = ("nearest", "-k", 15), ("cluster", "--min-cluster-size", 15)
Job = tuple[str, tuple[object, ...], Array]


def jobs(text: str | None) -> Iterator[Job]:
    def uniform(count: int) -> Array:
        return np.random.default_rng(0).random((count, 3), np.float32)

    yield "10⁷ uniform points, d = 3", NEAREST, uniform(10**7)
    yield "10⁸ of those", NEAREST, uniform(10**8)
    yield "4·10⁶ cell types, apart", NEAREST, cell_types(4 * 10**6, 4)
    yield "The same, touching", NEAREST, cell_types(4 * 10**6, 2)
    yield "10⁶ cell types, apart", CLUSTER, cell_types(10**6, 4)
    if text:
        yield "Text embeddings", CLUSTER, np.load(text)
    yield "10⁷ uniform points, d = 3", CLUSTER, uniform(10**7)


def measure(program: Program, chosen: Iterator[Job]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "points.npy")
        for name, words, points in chosen:
            np.save(path, points)
            report = program.run(*words, path)
            cells = [f"{report['pairs_computed'] / len(points) ** 2:.2%}"]
            cells += [f"{s:.2f} s" for s in (report["timings"]["computing"], report["seconds"])]
            print(f"| `{words[0]}` | {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    measure(Program(sys.argv[1], "cuda"), jobs(sys.argv[2] if sys.argv[2:] else None))
