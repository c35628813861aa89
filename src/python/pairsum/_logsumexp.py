"""Kernel sums in log scale. `pairsum.matvec` describes the common arguments."""

from __future__ import annotations

from typing import Any

from pairsum._arrays import Data
from pairsum._call import Call
from pairsum._operator import apply, prepare
from pairsum._progress import Checkpoint, running
from pairsum._settings import Bandwidth, Communicator, Devices


def logsumexp(
    X: Data | None,
    log_alpha: Data | None = None,
    *,
    targets: Data | None = None,
    metric: str = "gaussian",
    bandwidth: Bandwidth = None,
    precision: str = "auto",
    coordinates: str | None = None,
    checkpoint: Checkpoint = None,
    comm: Communicator = None,
    devices: Devices = None,
) -> Any:
    """Returns ln(K(targets, X) @ exp(log_alpha)) for a kernel K, without underflow.

    `log_alpha` has N values or N×k, which may be -inf, and is zeros by default. The result has the
    shape and the kind that `matvec` gives.
    """
    call = Call(
        comm,
        {"X": X},
        {"log_alpha": log_alpha, "targets": targets},
        devices=devices,
        coordinates=coordinates,
    )
    with running(call, call.settings(metric, bandwidth, precision), checkpoint) as settings:
        return apply(call, prepare(call, settings), call.rows(), logs=True)
