"""Products with the matrix of distances."""

from __future__ import annotations

from typing import Any

import numpy as np

from pairsum._arrays import Data
from pairsum._call import Call
from pairsum._native import core
from pairsum._progress import Checkpoint, running
from pairsum._settings import Bandwidth, Communicator, Devices


def prepare(call: Call, settings: core.Settings) -> core.Operator:
    points, targets = call.matrices["X"], call.matrices.get("targets")
    return core.Operator(call.session, points, targets, settings)


def apply(call: Call, operator: core.Operator, rows: int, logs: bool = False) -> Any:
    name = "log_alpha" if logs else "alpha"
    shape = (rows, *call.shapes.get(name, ())[1:])
    model = call.arrays.get(name) or call.arrays.get("X")
    y, room = call.make_room(model, shape)
    operator.apply(call.matrices.get(name) or core.Matrix(), logs, room)
    return y


def matvec(
    X: Data | None,
    alpha: Data | None = None,
    *,
    targets: Data | None = None,
    metric: str = "euclidean",
    bandwidth: Bandwidth = None,
    precision: str = "auto",
    coordinates: str | None = None,
    checkpoint: Checkpoint = None,
    comm: Communicator = None,
    devices: Devices = None,
) -> Any:
    """Returns D(targets, X) @ alpha in float64, without storing D.

    Args:
        X: N points, one per row, as an array or as `Points`.
        alpha: N weights, or N×k. The default is ones, which gives the row sums.
        targets: The points that D's rows stand for. The default is X.
        metric: "euclidean", "sqeuclidean", "cosine" or "manhattan", or one of the kernels
            "gaussian", "laplacian", "matern32" and "matern52".
        bandwidth: A kernel's length scale, or one for each feature. The default is the median
            distance of a fixed sample.
        precision: "f64", "f32", or "auto", which is f32 for floats of at most 32 bits.
        coordinates: "latlon" for latitudes and longitudes in degrees. "euclidean" is then the great
            circle in km, and a kernel takes the chord in km.
        checkpoint: A file that progress is saved to, and that the same call resumes from.
        comm: An mpi4py communicator whose ranks share the work. Rank 0's arrays count, the others
            may pass None, and all get the result.
        devices: "all", or a list of GPUs, which share the work within this process. Arrays on a
            GPU must be on the first. ["cpu", "cpu"] gives two ranks on the CPU.

    Returns:
        One row per target, with alpha's columns. It is a PyTorch or CuPy array on the same device
        if alpha (or without alpha, X) is one, and otherwise a NumPy array.

    Raises:
        ValueError: The input is bad. The message says where.
    """
    call = Call(
        comm,
        {"X": X},
        {"alpha": alpha, "targets": targets},
        devices=devices,
        coordinates=coordinates,
    )
    with running(call, call.settings(metric, bandwidth, precision), checkpoint) as settings:
        return apply(call, prepare(call, settings), call.rows())


class Operator:
    """The matrix D(targets, X), for many products: the points go to the GPU once.

    The arguments are those of `matvec`. SciPy's iterative solvers accept it as a linear operator.
    It keeps a copy of X and targets, so later changes to them do not reach it. Without a
    communicator it can be pickled.
    """

    def __init__(
        self,
        X: Data | None,
        *,
        targets: Data | None = None,
        metric: str = "euclidean",
        bandwidth: Bandwidth = None,
        precision: str = "auto",
        coordinates: str | None = None,
        comm: Communicator = None,
        devices: Devices = None,
    ) -> None:
        call = Call(comm, {"X": X}, {"targets": targets}, devices=devices, coordinates=coordinates)
        self._comm, self._session, self._metric = call.comm, call.session, metric
        self._own_rows = call.rows(), call.rows("X")
        self._shape = call.shapes.get("targets", call.shapes["X"])[0], call.shapes["X"][0]
        self._point_names, self._devices, self._coordinates = call.points, call.devices, coordinates
        has_targets = "targets" in call.arrays
        self._target_names = call.arrays["targets"].names if has_targets else call.points
        self._points, self._targets = call.keep("X"), call.keep("targets")
        settings = call.settings(metric, bandwidth, precision)
        self._forward, self._precision = prepare(call, settings), settings.precision.name
        self._bandwidth = tuple(settings.bandwidths) or self._forward.bandwidth
        self._is_symmetric = "targets" not in call.shapes
        # Few callers need the transpose, so it is prepared when it is first used.
        self._backward: core.Operator | None = None

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of targets and of points, on all ranks together.

        SciPy's solvers so refuse a rank's local rows, which they would take for a whole system.
        """
        return self._shape

    @property
    def dtype(self) -> np.dtype[np.float64]:
        """The type of every result."""
        return np.dtype(np.float64)

    @property
    def bandwidth(self) -> Any:
        """Under a kernel, the bandwidth in use: a number, or a tuple with one for each feature."""
        return self._bandwidth

    @property
    def T(self) -> Operator:
        """The transpose, D(X, targets)."""
        if self._is_symmetric:
            return self
        if self._backward is None:
            swapped = {"X": self._targets, "targets": self._points}
            call = Call(self._comm, swapped, session=self._session, coordinates=self._coordinates)
            self._backward = prepare(
                call, call.settings(self._metric, self.bandwidth, self._precision)
            )
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        other._forward, other._backward = self._backward, self._forward
        other._points, other._targets = self._targets, self._points
        other._point_names, other._target_names = self._target_names, self._point_names
        other._shape, other._own_rows = self._shape[::-1], self._own_rows[::-1]
        return other

    def matvec(self, alpha: Data | None) -> Any:
        """Returns D @ alpha, for a vector or a matrix."""
        local = ["alpha"] if getattr(self._points, "_local", False) else []
        call = Call(
            self._comm, {"alpha": alpha}, None, self._session, self._point_names, local=local
        )
        return apply(call, self._forward, self._own_rows[0])

    matmat = matvec
    __matmul__ = matvec

    def rmatvec(self, alpha: Data | None) -> Any:
        """Returns D.T @ alpha, for a vector or a matrix."""
        return self.T.matvec(alpha)

    rmatmat = rmatvec

    def __getstate__(self) -> dict[str, Any]:
        if self._comm is not None:
            raise TypeError("an Operator with a communicator cannot be pickled; pickle its points")
        method = {"metric": self._metric, "bandwidth": self.bandwidth, "precision": self._precision}
        method["coordinates"] = self._coordinates
        return {"X": self._points, "targets": self._targets, "devices": self._devices, **method}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Operator.__init__(self, **state)

    def __repr__(self) -> str:
        return f"<pairsum.Operator {self._shape[0]}×{self._shape[1]}, {self._metric}>"
