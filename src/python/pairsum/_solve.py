"""Linear systems with a kernel matrix. `pairsum.matvec` describes the common arguments."""

from __future__ import annotations

import functools
import numbers
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pairsum._arrays import Array, Data, Snapshot
from pairsum._call import Call, agree
from pairsum._coordinates import latitudes_first
from pairsum._kept import Kept
from pairsum._names import Names, in_order, names_of
from pairsum._native import core
from pairsum._operator import matvec
from pairsum._progress import Checkpoint, running
from pairsum._settings import Bandwidth, Communicator, Devices, choose


@dataclass(frozen=True, eq=False)
class Solution:
    """What `solve` returns. It holds a copy of the points and the values."""

    alpha: Any = field(repr=False)
    """In the shape of y, and of its kind of array."""
    iterations: int
    residual: float
    """The true relative residual, of the worst column."""
    metric: str
    bandwidth: Any
    """The one in use: a number, or a tuple with one for each feature."""
    preconditioner: str
    rank: int | None
    neighbours: int | None
    _points: Snapshot | Kept | None = field(repr=False)
    _comm: Communicator = field(repr=False)
    ridge: float = 0.0
    mean: Any = 0.0
    """A number, or for a matrix y a tuple with one for each column. So is the next."""
    signal_variance: Any = 1.0
    _values: Snapshot | Kept | None = field(default=None, repr=False)
    _method: tuple[Any, ...] = field(default=(), repr=False)
    """The arguments of `_system` from the tolerance to the neighbours."""
    _devices: str | None = field(default=None, repr=False)
    _coordinates: str | None = field(default=None, repr=False)
    _given: Names = field(default=Names("X"), repr=False)
    """The names of X's columns, in the order that they were given."""

    @functools.cached_property
    def _kept(self) -> Kept:
        return self._points if isinstance(self._points, Kept) else Kept(self._points, self._comm)

    @property
    def log_likelihood(self) -> float:
        """The log marginal likelihood of y. All ranks compute it together, when first asked."""
        return self._likelihood[0]

    @property
    def log_likelihood_error(self) -> float:
        """Its standard error, which is 0 where it is exact."""
        return self._likelihood[1]

    @functools.cached_property
    def _likelihood(self) -> tuple[float, float]:
        system = _system(self.ridge, self.mean, self.signal_variance, *self._method)
        system.likelihood = True
        call = Call(
            self._comm,
            {"X": self._kept, "y": self._values},
            devices=self._devices,
            coordinates=self._coordinates,
        )
        _, found = _run(call, system, call.settings(self.metric, self.bandwidth, "auto"), None)
        if found.log_likelihood is None or not found.converged:
            raise ConvergenceError(f"the likelihood is unsure: {found.advice}", self)
        return found.log_likelihood, found.log_likelihood_error

    def predict(
        self,
        targets: Data | None,
        return_std: bool = False,
        *,
        variance_tolerance: float = 0.01,
        checkpoint: Checkpoint = None,
    ) -> Any:
        """Returns mean + K(targets, X) @ alpha. It computes in float64, since alpha's terms cancel.

        With `return_std` it also returns the function's standard deviation, without the noise. Its
        square is never too low, and in a sample at most `variance_tolerance` too high, relatively.
        The checkpoint is for that work.
        """
        if self._comm.bcast(targets is None) if self._comm else targets is None:
            raise ValueError("targets is None; give an array")
        if self._coordinates == "latlon":
            given = {"targets": targets}
            targets = agree(self._comm, lambda: latitudes_first(given, self._given))["targets"]
        kernel = {"metric": self.metric, "bandwidth": self.bandwidth, "comm": self._comm}
        predicted = matvec(
            self._kept,
            self.alpha,
            targets=targets,
            precision="f64",
            coordinates=self._coordinates,
            devices=self._devices,
            **kernel,
        )
        # A rank may have none of local rows.
        model = self.alpha if len(self.alpha) else predicted
        move = Array("alpha", model).move_result if len(model) else np.asarray
        predicted += move(np.array(self.mean, ndmin=1))
        if not return_std:
            return predicted
        system = _system(self.ridge, None, None, *self._method)
        system.variance_tolerance = _real("variance_tolerance", variance_tolerance)
        # Variances do not depend on the values, and zeros need no solving.
        arrays = {"X": self._kept, "y": np.zeros(len(self.alpha)), "targets": targets}
        call = Call(self._comm, arrays, devices=self._devices, coordinates=self._coordinates)
        settings = call.settings(self.metric, self.bandwidth, "f64")
        variances, found = _run(call, system, settings, checkpoint)
        if not found.converged:
            raise ConvergenceError(f"the variances are unsure: {found.advice}", self)
        deviations = np.sqrt(np.multiply.outer(variances, self.signal_variance))
        return predicted, move(deviations)


class ConvergenceError(RuntimeError):
    """A solve missed its tolerance. `solution` is the best that it found."""

    def __init__(self, message: str, solution: Solution) -> None:
        super().__init__(message)
        self.solution = solution

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.args[0], self.solution)


def _real(keyword: str, value: Any) -> float:
    try:
        if not isinstance(value, str | bytes):
            return float(value)
    except (TypeError, ValueError):
        pass
    raise ValueError(f"{keyword} is {value!r}; give one number")


def _count(keyword: str, value: Any) -> int:
    if not isinstance(value, numbers.Integral) or not 1 <= int(value) < 2**53:
        raise ValueError(f"{keyword} is {value!r}; give a whole number of at least 1")
    return int(value)


def _by_column(keyword: str, value: Any) -> list[float]:
    if isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1:
        return [_real(keyword, each) for each in value]
    return [] if value is None else [_real(keyword, value)]


def _system(
    ridge: Any,
    mean: Any,
    signal_variance: Any,
    tolerance: Any,
    max_iterations: Any,
    preconditioner: str,
    rank: Any,
    neighbours: Any,
) -> core.SolveOptions:
    return core.SolveOptions(
        0 if ridge is None else _real("ridge", ridge),
        _real("tolerance", tolerance),
        _count("max_iterations", max_iterations),
        choose("preconditioner", preconditioner, core.Preconditioner),
        0 if rank is None else _count("rank", rank),
        0 if neighbours is None else _count("neighbours", neighbours),
        _by_column("mean", mean),
        _by_column("signal_variance", signal_variance),
        ridge is None,
    )


def _run(
    call: Call, system: core.SolveOptions, settings: core.Settings, checkpoint: Checkpoint
) -> tuple[Any, core.Solution]:
    """Its array holds the variances if the call has targets, and otherwise alpha."""
    shape = (call.rows(),) if "targets" in call.shapes else (call.rows("y"), *call.shapes["y"][1:])
    result, room = call.make_room(None, shape)
    with running(call, settings, checkpoint):
        matrices = call.matrices["X"], call.matrices["y"], call.matrices.get("targets")
        return result, core.solve(call.session, *matrices, system, settings, room)


def solve(
    X: Data | None,
    y: Data | None,
    *,
    ridge: float | None = None,
    mean: Any = None,
    signal_variance: Any = None,
    tolerance: float = 1e-6,
    max_iterations: int = 1000,
    metric: str = "gaussian",
    bandwidth: Bandwidth = None,
    preconditioner: str = "auto",
    rank: int | None = None,
    neighbours: int | None = None,
    precision: str = "auto",
    coordinates: str | None = None,
    checkpoint: Checkpoint = None,
    comm: Communicator = None,
    devices: Devices = None,
) -> Solution:
    """Solves (K(X, X) + ridge·I) @ alpha = y - mean by conjugate gradients, without storing K.

    Args:
        y: N values, or N×k.
        ridge: What is added to K's diagonal of ones. With 0 the solution interpolates.
            Without it, a Gaussian process is fitted by maximum likelihood: the ridge, and whichever
            of the bandwidth, the mean and the signal variance are not given.
        mean: One number, or one for each column of y. With a ridge, the default is 0.
        signal_variance: Likewise, with a default of 1. The noise's is ridge times as much.
        tolerance: For each column's true residual, relative to the column of y.
        metric: "gaussian", "laplacian", "matern32" or "matern52".
        preconditioner: "low-rank", "sparse", "none", or "auto", which tries the two on a sample.
        rank: Takes the low-rank preconditioner, of this rank.
        neighbours: Takes the sparse one, with this many for each point.
        precision: That of the products inside. "auto" takes float32 where it is accurate enough.

    Raises:
        ValueError: The input is bad. The message says where.
        ConvergenceError: The tolerance was missed. The message says what would help.
    """
    method = tolerance, max_iterations, preconditioner, rank, neighbours
    call = Call(comm, {"X": X, "y": y}, devices=devices, coordinates=coordinates)
    outputs = Names("y", next(filter(None, call.from_all(names_of("y", y).columns)), None))
    mean = in_order(outputs, "mean", mean)
    system = _system(ridge, mean, in_order(outputs, "signal_variance", signal_variance), *method)
    settings = call.settings(metric, bandwidth, precision)
    points, values = call.keep("X"), call.keep("y")
    alpha, found = _run(call, system, settings, checkpoint)
    is_vector = len(call.shapes["y"]) == 1
    solution = Solution(
        call.arrays["y"].move_result(alpha) if "y" in call.arrays else alpha,
        found.iterations,
        found.residual,
        metric,
        tuple(settings.bandwidths) or found.bandwidth,
        found.preconditioner.name,
        found.rank or None,
        found.neighbours or None,
        points,
        call.comm,
        found.ridge,
        found.mean[0] if is_vector else tuple(found.mean),
        found.signal_variance[0] if is_vector else tuple(found.signal_variance),
        values,
        method,
        call.devices,
        coordinates,
        Names("X", call.from_root(names_of("X", X).columns)),
    )
    if not found.converged:
        raise ConvergenceError(f"the solve did not converge: {found.advice}", solution)
    return solution
