"""Times whole calls from Python beside a peer in the same process, as Markdown rows.

    python benchmarks/measure_calls.py                  # tensors on a GPU; needs torch
    python benchmarks/measure_calls.py --device cpu     # needs faiss-cpu and ferreus-bbfmm

On a GPU, each time is the median of the calls after the first few, until the device is idle again.
On a CPU it is the least CPU time of one thread, in calls that take turns with the peer's.
"""

import argparse
import os
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pairsum

Work = Callable[[], Any]
#: A name, and what makes pairsum's call and the peer's.
Case = tuple[str, Callable[[], tuple[Work, Work]]]

SINKHORN_BANDWIDTH = 0.158
MULTIPOLE_ORDER = 7
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1")


def milliseconds(work: Work, wait: Work, seconds: float) -> float:
    times: list[float] = []
    while len(times) < 8 or sum(times[3:]) < seconds:
        start = time.perf_counter()
        work()
        wait()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[3:])


def profile(work: Work) -> str:
    """What one call asks of the GPU."""
    import torch

    with torch.profiler.profile() as trace:
        work()
    events = trace.events()
    on_gpu = [event for event in events if event.device_type == torch.autograd.DeviceType.CUDA]
    kernels = sum(not event.name.startswith(("Memcpy", "Memset")) for event in on_gpu)
    waits = sum(event.name in ("cudaStreamSynchronize", "cudaEventSynchronize") for event in events)
    busy = sum(event.device_time for event in on_gpu) / 1e3
    return f"{kernels} kernels, {waits} waits, and the GPU is busy for {busy:.2f} ms"


def gpu_cases() -> Iterator[Case]:
    import pairsum.torch
    import torch

    def uniform(*shape: int, dtype: Any = torch.float32) -> Any:
        return torch.rand(shape, dtype=dtype, device="cuda")

    def in_blocks(targets: Any, X: Any, reduce: Callable[[Any], Any]) -> list[Any]:
        return [reduce(torch.cdist(block, X)) for block in targets.split(2**29 // len(X))]

    def product(count: int, dtype: Any) -> tuple[Work, Work]:
        X, alpha = uniform(count, 100, dtype=dtype), uniform(count, dtype=dtype)
        return lambda: pairsum.matvec(X, alpha), lambda: in_blocks(X, X, lambda D: D @ alpha)

    def step() -> tuple[Work, Work]:
        leaves = [uniform(*shape).requires_grad_() for shape in [(1024, 64), (1024,), (1024, 64)]]
        X, alpha, T = leaves
        return (
            lambda: torch.autograd.grad(pairsum.torch.matvec(X, alpha, targets=T).sum(), leaves),
            lambda: torch.autograd.grad((torch.cdist(T, X) @ alpha).sum(), leaves),
        )

    def neighbours(k: int, *shape: int) -> tuple[Work, Work]:
        X = uniform(*shape)
        return lambda: pairsum.nearest(X, k), lambda: torch.cdist(X, X).topk(k + 1, largest=False)

    def queries(count: int) -> tuple[Work, Work]:
        X, T = uniform(10**6, 384), uniform(count, 384)
        points = pairsum.Points(X)
        return (
            lambda: pairsum.nearest(points, 10, targets=T),
            lambda: torch.cdist(T, X).topk(10, largest=False),
        )

    def centres() -> tuple[Work, Work]:
        X, C = uniform(10**6, 128), uniform(1024, 128)
        points = pairsum.Points(X)
        return (
            lambda: pairsum.nearest(C, targets=points),
            lambda: in_blocks(X, C, lambda D: D.min(1)),
        )

    def log_sum(X: Any, logs: Any, T: Any) -> Any:
        return pairsum.logsumexp(X, logs, targets=T, bandwidth=SINKHORN_BANDWIDTH)

    def plain_log_sum(X: Any, logs: Any, T: Any) -> Any:
        rate = 0.5 / SINKHORN_BANDWIDTH**2
        return torch.cat(in_blocks(T, X, lambda D: (logs - rate * D * D).logsumexp(1)))

    def sinkhorn() -> tuple[Work, Work]:
        def run(update: Callable[[Any, Any, Any], Any], A: Any, B: Any) -> None:
            logs = torch.zeros(len(A), device="cuda")
            for _ in range(10):
                logs = -update(B, -update(A, logs, B), A)

        X, Y = uniform(10_000, 64), uniform(10_000, 64)
        ours = partial(run, log_sum, pairsum.Points(X), pairsum.Points(Y))
        return ours, partial(run, plain_log_sum, X, Y)

    def far_log_sum() -> tuple[Work, Work]:
        X, logs, T = uniform(131_072, 64), uniform(131_072), uniform(131_072, 64)
        return partial(log_sum, X, logs, T), partial(plain_log_sum, X, logs, T)

    yield "`matvec`, 1,000 × 100, f64", partial(product, 1000, torch.float64)
    yield "`matvec`, 5,000 × 100, f64", partial(product, 5000, torch.float64)
    yield "`matvec`, 5,000 × 100, f32", partial(product, 5000, torch.float32)
    yield "`matvec`, 131,072 × 100, f32", partial(product, 131_072, torch.float32)
    yield "A training step, 1,024 × 1,024 × 64", step
    yield "16 neighbours, 2,000 × 3", partial(neighbours, 16, 2000, 3)
    yield "16 neighbours, 16,384 × 3", partial(neighbours, 16, 16_384, 3)
    yield "15 neighbours, 10,000 × 128", partial(neighbours, 15, 10_000, 128)
    yield "1 query in 10⁶ × 384", partial(queries, 1)
    yield "256 queries in 10⁶ × 384", partial(queries, 256)
    yield "The nearest of 1,024 centres, 10⁶ × 128", centres
    yield "20 log-sums in turn, 10,000 × 64", sinkhorn
    yield "A log-sum of far targets, 131,072 × 64", far_log_sum


def cpu_cases() -> Iterator[Case]:
    from cases import Case as Shape
    from data import labelled_points, places
    from scipy.spatial import KDTree
    from scipy.spatial.distance import cdist
    from sklearn.cluster import HDBSCAN
    from sklearn.neighbors import NearestNeighbors

    def uniform(*shape: int) -> Any:
        return np.random.default_rng(shape).random(shape, np.float32)

    def query() -> tuple[Work, Work]:
        import faiss

        X, T = uniform(200_000, 384), uniform(1, 384)
        points, index = pairsum.Points(X), faiss.IndexFlatL2(X.shape[1])
        index.add(X)
        return lambda: pairsum.nearest(points, 10, targets=T), lambda: index.search(T, 10)

    def centres(peer: Callable[[Any, Any], Any]) -> tuple[Work, Work]:
        X, C = uniform(200_000, 64), uniform(256, 64)
        return partial(pairsum.nearest, C, targets=pairsum.Points(X)), partial(peer, X, C)

    def cosine(peer: Callable[[Any, Any], Any]) -> tuple[Work, Work]:
        X = uniform(20_000, 128) - 0.5
        unit = X / np.linalg.norm(X, axis=1, keepdims=True)
        return partial(pairsum.nearest, X, 15, metric="cosine"), partial(peer, unit, unit)

    def by_faiss(T: Any, X: Any, k: int) -> Any:
        import faiss

        return faiss.knn(T, X, k)

    def by_sklearn(T: Any, X: Any, k: int) -> Any:
        return NearestNeighbors(algorithm="brute").fit(X).kneighbors(T, k)

    def on_a_map(coordinates: str | None) -> tuple[Work, Work]:
        def peer() -> Any:
            north, east = np.radians(X.T)
            ring = np.cos(north)
            P = np.c_[ring * np.cos(east), ring * np.sin(east), np.sin(north)] if coordinates else X
            return KDTree(P).query(P, 16)

        X = places(200_000)
        return partial(pairsum.nearest, X, 15, coordinates=coordinates), peer

    def clusters() -> tuple[Work, Work]:
        X = labelled_points(Shape("f32", 64, 30_000))[0]
        peer = HDBSCAN(min_cluster_size=15, copy=True)
        return partial(pairsum.cluster, X, min_cluster_size=15), partial(peer.fit, X)

    def all_pairs() -> tuple[Work, Work]:
        X, alpha = uniform(10**6, 2), uniform(10**6)
        # So few points have no far field. They have a thousandth of the pairs.
        few = partial(pairsum.matvec, X[:31_623], alpha[:31_623])
        return partial(pairsum.matvec, X, alpha), few

    def multipoles() -> tuple[Work, Work]:
        import ferreus_bbfmm as fmm

        def peer() -> Any:
            kernel = fmm.KernelParams(fmm.FmmKernelType.LinearRbf)
            tree = fmm.FmmTree(wide, MULTIPOLE_ORDER, kernel, True)
            tree.set_weights(weights)
            return -tree.evaluate(weights, wide).ravel()

        def checked(name: str, work: Work) -> None:
            error = np.max(np.abs(work()[: len(exact)] / exact - 1))
            print(f"{name}: the worst sampled error is {error:.0e}", file=sys.stderr)

        X, alpha = uniform(10**6, 2), uniform(10**6)
        wide, weights = X.astype(float), alpha.astype(float)[:, None]
        exact = (cdist(wide[:32], wide) @ weights).ravel()
        ours = partial(pairsum.matvec, X, alpha)
        return partial(checked, "pairsum", ours), partial(checked, "ferreus-bbfmm", peer)

    yield "1 query in 200,000 × 384; faiss", query
    for name, peer in [("faiss", by_faiss), ("scikit-learn", by_sklearn)]:
        yield f"Nearest of 256 centres, 200,000 × 64; {name}", partial(centres, partial(peer, k=1))
        yield f"15 cosine neighbours, 20,000 × 128; {name}", partial(cosine, partial(peer, k=16))
    yield "15 neighbours of 200,000 places, flat; SciPy", partial(on_a_map, None)
    yield "15 neighbours of 200,000 places, `latlon`; SciPy", partial(on_a_map, "latlon")
    yield "HDBSCAN, 30,000 × 64; scikit-learn", clusters
    yield "`matvec`, 10⁶ × 2; a thousandth of all pairs", all_pairs
    yield "`matvec`, 10⁶ × 2; ferreus-bbfmm", multipoles


def cpu_milliseconds(works: tuple[Work, Work], seconds: float) -> list[float]:
    times: list[list[float]] = [[], []]
    while min(map(sum, times)) < seconds:
        for work, own in zip(works, times, strict=True):
            start = time.process_time()
            if sum(own) < seconds:
                work()
                own.append(time.process_time() - start)
    return [1e3 * min(own) for own in times]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--match", default="", help="a regular expression for the calls' names")
    parser.add_argument("--seconds", type=float, default=0.3, help="to spend on each time")
    parser.add_argument("--profile", action="store_true", help="count kernels, which slows them")
    arguments = parser.parse_args()
    on_gpu = arguments.device == "cuda"
    if on_gpu:
        import torch
    elif not ONE_THREAD.items() <= os.environ.items():
        # The libraries read these as they are loaded.
        os.execve(sys.executable, sys.orig_argv, os.environ | ONE_THREAD)
    digits = "3g" if on_gpu else "0f"
    print(f"| Call | pairsum | {'`torch.cdist`' if on_gpu else 'Peer'} |\n|---|--:|--:|")
    for name, make in gpu_cases() if on_gpu else cpu_cases():
        if not re.search(arguments.match, name):
            continue
        if on_gpu:
            wait = torch.cuda.synchronize
            works = make()
            times = [milliseconds(work, wait, arguments.seconds) for work in works]
            name += f" ({profile(works[0])})" if arguments.profile else ""
        else:
            times = cpu_milliseconds(make(), arguments.seconds)
        print(f"| {name} | {times[0]:.{digits}} | {times[1]:.{digits}} |", flush=True)


if __name__ == "__main__":
    main()
