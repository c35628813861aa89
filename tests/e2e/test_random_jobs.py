"""Seeded mixes of commands, options and hard data pass --verify, with one result on any ranks."""

from pathlib import Path

import numpy as np
import pytest

KERNELS = ["gaussian", "laplacian", "matern32", "matern52"]
DISTANCES = ["euclidean", "sqeuclidean", "manhattan", "cosine"]


class Jobs:
    """Each command's method saves its inputs, and returns its options."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.count, self.dim = self.one_of(60, 130, 700, 1500), self.one_of(1, 2, 3, 12, 40)
        self.dtype, self.scale = self.one_of("f4", "f8"), self.one_of(1, 1, 1e-6, 1e7)

    def one_of(self, *choices):
        return choices[self.random.integers(len(choices))]

    def maybe(self, *words):
        return self.one_of([], list(words))

    def saved(self, name, values):
        np.save(name, values)
        return name

    def points(self, name, count):
        x = self.random.normal(size=(count, self.dim))
        repeated = x[self.random.integers(1 + count // 9, size=count)]
        spread = x * np.exp(4 * self.random.normal(size=(count, 1)))
        hard = self.one_of(x, x + 1e3, np.round(2 * x), repeated, 1e4 * repeated + x, spread)
        return self.saved(name, (self.scale * hard).astype(self.dtype))

    def targets(self):
        return self.maybe("--targets", self.points("t.npy", self.one_of(1, 300)))

    def labels(self):
        codes = np.arange(self.count) % self.one_of(2, 5, 12)
        return ["--labels", self.saved("l.npy", self.one_of(codes, np.sort(codes)))]

    def distance(self):
        return ["--metric", self.one_of(*DISTANCES)]

    def kernel(self):
        bandwidth = self.scale * self.one_of(0.01, 0.3, 10)
        return ["--metric", self.one_of(*KERNELS), "--bandwidth", bandwidth]

    def metric(self):
        return self.one_of(self.distance, self.kernel)()

    def matvec(self):
        shape = self.one_of(self.count, (self.count, 3))
        alpha = self.random.normal(size=shape) * 10.0 ** self.random.integers(-15, 15, shape)
        gradient = self.maybe("--gradient", "result-gradient.npy") if alpha.ndim == 1 else []
        return [*self.metric(), *self.targets(), "--alpha", self.saved("a.npy", alpha), *gradient]

    def nearest(self):
        metric = self.one_of(self.distance(), ["--metric", "dot"])
        return [*metric, *self.targets(), "-k", self.one_of(1, 6, 40)]

    def cluster(self):
        kind = self.one_of(["--radius", self.scale], ["--tree", "result-tree.npy"])
        return [*self.distance(), *kind, *self.maybe("--min-samples", 2)]

    def silhouette(self):
        return [*self.distance(), *self.labels(), *self.maybe("--between", "others")]

    def medoid(self):
        return [*self.metric(), *self.maybe(*self.labels())]

    def energy(self):
        samples = self.one_of([self.points("b.npy", 200)], [*self.labels(), "--control", 0])
        return [*samples, *self.metric(), "--permutations", 9, *self.maybe("--unbiased")]

    def solve(self):
        values = self.saved("v.npy", self.random.normal(size=self.count))
        return [*self.kernel(), "--values", values, "--ridge", 0.5]


@pytest.mark.parametrize(
    "seed", [pytest.param(0, marks=pytest.mark.gpu), *range(1, 12)], ids="seed{}".format
)
@pytest.mark.parametrize(
    "command", ["matvec", "nearest", "cluster", "silhouette", "medoid", "energy", "solve"]
)
def test_a_random_job_passes_its_check_and_is_the_same_on_sharded_ranks(pairsum, command, seed):
    jobs = Jobs([seed, *command.encode()])
    words = [command, jobs.points("x.npy", jobs.count), *getattr(jobs, command)()]
    device = "cpu" if pairsum.backend == "cpu" else "0"
    shared = ["--devices", ",".join([device] * jobs.one_of(2, 3, 8)), "--distribution", "sharded"]
    results = []
    for ranks in [], shared:
        pairsum.run(*words, *ranks, "-o", "result.npy", "--verify")
        results.append({path: path.read_bytes() for path in Path().glob("result*")})
        for path in results[-1]:
            path.unlink()
    assert results[0] == results[1] != {}
