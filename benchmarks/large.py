"""Times pairsum alone on the large cases that no peer reaches, and prints Markdown rows.

python benchmarks/large.py build/bin/pairsum
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from cases import Case, headline
from data import real_points
from program import bench_words

POINTS = 1_000_000


def run(program, *words):
    command = [program, *map(str, words), "--backend", "cuda", "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def statistics(program, folder):
    random = np.random.default_rng(0)
    clusters = random.integers(30, size=POINTS)
    x = random.standard_normal((30, 50), dtype="f4")[clusters]
    x += random.standard_normal(x.shape, dtype="f4") / 3
    arrays = x, clusters, random.integers(10_000, size=POINTS), x[:50_000], x[50_000:100_000]
    points, few, many, a, b = paths = [folder / f"{i}.npy" for i in range(len(arrays))]
    for path, array in zip(paths, arrays, strict=True):
        np.save(path, array)
    for name, words in {
        "silhouette, 30 clusters": ("silhouette", points, "--labels", few),
        "silhouette, 10,000 random labels": ("silhouette", points, "--labels", many),
        "medoids of 30 clusters": ("medoid", points, "--labels", few),
        "energy test, 2 × 50,000 points, 999 permutations": ("energy", a, b, "--permutations", 999),
    }.items():
        result = run(program, *words)
        print(f"| {name} | {result['timings']['computing']:.2f} s | {result['seconds']:.2f} s |")


def by_bounds(program, folder):
    """Each row ends with the share of the pairs that was computed."""
    from sklearn.cluster import KMeans

    def time(name, command, x, labels, *words):
        np.save(folder / "x.npy", x)
        if labels is not None:
            np.save(folder / "labels.npy", labels)
            words += ("--labels", folder / "labels.npy")
        result = run(program, command, folder / "x.npy", *words)
        share = result["pairs_computed"] / len(x) ** 2
        computing = result["timings"]["computing"]
        print(f"| {name} | {computing:.3f} s | {result['seconds']:.2f} s | {share:.1%} |")

    random = np.random.default_rng(0)
    labels = random.integers(30, size=2 * POINTS)
    centres = random.standard_normal((30, 50), dtype="f4")[labels]
    noise = random.standard_normal(centres.shape, dtype="f4")
    overlapping = 0.3 * centres + noise
    time("silhouette, separated", "silhouette", centres + noise / 3, labels)
    time("silhouette, overlapping", "silhouette", overlapping, labels)
    time("silhouette, cosine", "silhouette", overlapping, labels, "--metric", "cosine")
    time("silhouette, random labels", "silhouette", noise, labels)
    time("medoid, overlapping", "medoid", overlapping, None)
    x = real_points(Case("f32", 50, 262_144, data="components"))
    for count in (30, 300):
        clusters = KMeans(count, n_init=1, random_state=0).fit(x[:30_000]).predict(x)
        time(f"silhouette, patches, {count} clusters", "silhouette", x, clusters)
    screen = np.concatenate([np.zeros(20_000, int), 1 + random.integers(2000, size=480_000)])
    test = ("--control", 0, "--permutations", 999)
    time("2,000 groups against a control", "energy", noise[:500_000], screen, *test)


def slices(program):
    """The first and last ranks' slices hold the ragged strip and the wrap-around."""
    bench = ("bench", "--points", POINTS, "--runs", 2)
    whole = run(program, *bench)["seconds_per_run"]
    print(f"| 1 | {1e3 * whole:.1f} ms | 1 |")
    for ranks, sampled in {8: range(8), 64: (0, 21, 32, 63), 512: (0, 256, 511)}.items():
        runs = [run(program, *bench, "--rank-slice", f"{rank}/{ranks}") for rank in sampled]
        slowest = max(result["seconds_per_run"] for result in runs)
        print(f"| {ranks} | {1e3 * slowest:.2f} ms | {slowest * ranks / whole:.3f} |")


def balance(program, folder):
    """The slowest of 8 slices over their mean, where the work is not even."""
    for case in headline("cuda"):
        if not case.bandwidth and not case.name.endswith("patches"):
            continue
        bench = ("bench", *bench_words(case, folder), "--runs", 5, "--rank-slice")
        times = [run(program, *bench, f"{rank}/8")["seconds_per_run"] for rank in range(8)]
        print(f"| {case.name} | {1e3 * max(times):.2f} ms | {max(times) / np.mean(times):.3f} |")


def skipping(program, folder):
    for case in headline("cuda"):
        if case.bandwidth:
            words = (*bench_words(case, folder), "--runs", 1, "--kernel", "direct")
            share = run(program, "bench", *words)["pairs_computed"] / (case.points**2 / 2)
            print(f"| {case.name} | {share:.1%} of the tiles |")


def sustained(program):
    """The tensor cores reach the card's power limit within seconds."""
    shape = ("--points", 131_072, "--dim", 768, "--precision", "f32")
    report = run(program, "bench", *shape, "--runs", 100)
    slower = report["seconds_per_run"] / report["fastest_run_seconds"] - 1
    print(f"| the median of 100 runs over the fastest | {slower:+.0%} |")


def set_up(program):
    for data in ("uniform", "curve"):
        shape = ("--points", 4_000_000, "--precision", "f32", "--rank-slice", "0/1000")
        seconds = run(program, "bench", *shape, "--data", data, "--runs", 1)["setup_seconds"]
        print(f"| set-up, {data} | {seconds:.2f} s |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        statistics(sys.argv[1], Path(name))
        by_bounds(sys.argv[1], Path(name))
        balance(sys.argv[1], Path(name))
        skipping(sys.argv[1], Path(name))
    sustained(sys.argv[1])
    set_up(sys.argv[1])
    slices(sys.argv[1])
