"""Kernel sums in log scale. `pairsum.matvec` describes the common arguments."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pairsum._arrays import Data
from pairsum._call import Call
from pairsum._native import core
from pairsum._progress import Checkpoint, running
from pairsum._settings import Bandwidth, Devices

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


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
    comm: Intracomm | None = None,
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
        local=(),
        coordinates=coordinates,
    )
    model = call.arrays.get("log_alpha") or call.arrays.get("X")
    log_y, room = call.make_room(model, (call.rows(), *call.shapes.get("log_alpha", ())[1:]))
    points, others = call.matrices["X"], call.matrices.get("targets")
    with running(call, call.settings(metric, bandwidth, precision), checkpoint) as settings:
        operator = core.Operator(call.session, points, others, settings)
        operator.apply(call.matrices.get("log_alpha") or core.Matrix(), True, room)
    return log_y
