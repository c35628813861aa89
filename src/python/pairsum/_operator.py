"""Products with the matrix of distances."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any

import numpy as np

from pairsum._arrays import Data
from pairsum._call import Call
from pairsum._native import core
from pairsum._settings import settings_of

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


def _prepare(call: Call, settings: core.Settings) -> core.Operator:
    points, targets = call.matrices["X"], call.matrices.get("targets")
    return core.Operator(call.session, points, targets, settings)


def _shape_of_d(call: Call) -> tuple[int, int]:
    return call.shapes.get("targets", call.shapes["X"])[0], call.shapes["X"][0]


def _apply(call: Call, operator: core.Operator, rows: int) -> Any:
    shape = (rows, *call.shapes.get("alpha", ())[1:])
    model = call.arrays.get("alpha") or call.arrays.get("X")
    y, room = call.make_room(model, shape)
    operator.apply(call.matrices.get("alpha") or core.Matrix(), room)
    return y


def matvec(
    X: Data | None,
    alpha: Data | None = None,
    *,
    targets: Data | None = None,
    metric: str = "euclidean",
    bandwidth: float | None = None,
    precision: str = "auto",
    comm: Intracomm | None = None,
) -> Any:
    """Returns D(targets, X) @ alpha in float64, without storing D.

    Args:
        X: N points, one per row.
        alpha: N weights, or N×k. The default is ones, which gives the row sums.
        targets: The points that D's rows stand for. The default is X.
        metric: "euclidean", "sqeuclidean", "cosine" or "manhattan", or one of the kernels
            "gaussian", "laplacian", "matern32" and "matern52".
        bandwidth: A kernel's length scale. The default is the median distance of a fixed sample.
        precision: "f64", "f32", or "auto", which is f32 for floats of at most 32 bits.
        comm: An mpi4py communicator whose ranks share the work. Rank 0's arrays count, the others
            may pass None, and all get the result.

    Returns:
        One row per target, with alpha's columns. It is a PyTorch or CuPy array on the same device
        if alpha (or without alpha, X) is one, and otherwise a NumPy array.

    Raises:
        ValueError: The input is bad. The message says where.
    """
    call = Call(comm, {"X": X}, {"alpha": alpha, "targets": targets})
    return _apply(
        call, _prepare(call, settings_of(metric, bandwidth, precision)), _shape_of_d(call)[0]
    )


class Operator:
    """The matrix D(targets, X), for many products: the points go to the GPU once.

    The arguments are those of `matvec`. SciPy's iterative solvers accept it as a linear operator.
    Later changes to X and targets do not reach it.
    """

    def __init__(
        self,
        X: Data | None,
        *,
        targets: Data | None = None,
        metric: str = "euclidean",
        bandwidth: float | None = None,
        precision: str = "auto",
        comm: Intracomm | None = None,
    ) -> None:
        call = Call(comm, {"X": X}, {"targets": targets})
        self._comm, self._session, self._metric = comm, call.session, metric
        self._precision, self._shape = precision, _shape_of_d(call)
        self._point_names = call.points
        has_targets = call.is_root and "targets" in call.arrays
        self._target_names = call.arrays["targets"].names if has_targets else call.points
        self._forward = _prepare(call, settings_of(metric, bandwidth, precision))
        self._backward: core.Operator | None = self._forward
        if "targets" in call.shapes:
            # Few callers need the transpose, so it waits for `rmatvec`, with points of its own.
            self._backward = None
            values = {name: array.value for name, array in call.arrays.items()}
            self._kept = call.agree(lambda: copy.deepcopy(values) if call.is_root else {})

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of targets and of points."""
        return self._shape

    @property
    def dtype(self) -> np.dtype[np.float64]:
        """The type of every result."""
        return np.dtype(np.float64)

    @property
    def bandwidth(self) -> float | None:
        """The bandwidth in use, under a kernel."""
        return self._forward.bandwidth

    def matvec(self, alpha: Data | None) -> Any:
        """Returns D @ alpha, for a vector or a matrix."""
        call = Call(self._comm, {"alpha": alpha}, session=self._session, points=self._point_names)
        return _apply(call, self._forward, self._shape[0])

    matmat = matvec
    __matmul__ = matvec

    def rmatvec(self, alpha: Data | None) -> Any:
        """Returns D.T @ alpha, for a vector or a matrix."""
        if self._backward is None:
            swapped = {"X": self._kept.get("targets"), "targets": self._kept.get("X")}
            call = Call(self._comm, swapped, session=self._session)
            self._backward = _prepare(
                call, settings_of(self._metric, self.bandwidth, self._precision)
            )
        call = Call(self._comm, {"alpha": alpha}, session=self._session, points=self._target_names)
        return _apply(call, self._backward, self._shape[1])

    def __repr__(self) -> str:
        return f"<pairsum.Operator {self._shape[0]}×{self._shape[1]}, {self._metric}>"
