"""Times `Operator @ alpha` on PyTorch tensors beside `pairsum bench` on the same shape."""

import argparse
import json
import os
import statistics
import subprocess
import time

import pairsum
import torch

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--points", type=int, default=131_072)
parser.add_argument("--dim", type=int, default=100)
parser.add_argument("--runs", type=int, default=20)
parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
options = parser.parse_args()

for precision, dtype in ("f64", torch.float64), ("f32", torch.float32):
    flags = [f"--{name}={getattr(options, name)}" for name in ("points", "dim", "runs")]
    flags += [f"--precision={precision}", f"--backend={options.device}", "--json"]
    printed = subprocess.check_output([os.environ.get("PAIRSUM_BIN", "pairsum"), "bench", *flags])
    bench = json.loads(printed)["seconds_per_run"]

    X = torch.rand(options.points, options.dim, dtype=dtype, device=options.device)
    alpha = torch.rand(options.points, dtype=dtype, device=options.device)
    operator = pairsum.Operator(X)
    seconds = []
    for _ in range(3 + options.runs):
        start = time.perf_counter()
        operator @ alpha  # It returns when the result is complete.
        seconds.append(time.perf_counter() - start)
    python = statistics.median(seconds[3:])
    print(
        f"{precision}: Operator @ alpha {python * 1e3:.3f} ms, bench {bench * 1e3:.3f} ms, "
        f"ratio {python / bench:.3f}"
    )
