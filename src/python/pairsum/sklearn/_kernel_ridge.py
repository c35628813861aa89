"""Kernel ridge regression, as an estimator."""

from __future__ import annotations

import math
import numbers
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import _check_sample_weight, check_is_fitted

from pairsum._arrays import Snapshot
from pairsum._names import Names, in_order
from pairsum._operator import Operator
from pairsum._settings import Bandwidth, Communicator, Devices, device_list
from pairsum._solve import ConvergenceError, Solution, _real, solve
from pairsum.sklearn._estimator import Estimator, check_beside, in_own_words
from pairsum.sklearn._weighted import solve_weighted


@dataclass(repr=False, eq=False)
class KernelRidge(MultiOutputMixin, RegressorMixin, Estimator):  # type: ignore[misc]
    """Kernel ridge regression that never stores its kernel matrix.

    `alpha` is the ridge, as in scikit-learn's class of this name. Its kernel "rbf" is the metric
    "gaussian" with a bandwidth of 1/sqrt(2·gamma), where `gamma` is 1/features by default. `tol`
    and `max_iter` are `pairsum.solve`'s tolerance and max_iterations, and that function describes
    the other arguments. A fit that misses the tolerance raises `pairsum.ConvergenceError`.

    Attributes:
        dual_coef_: The weight of each fitted point, in the shape of y.
        bandwidth_: The bandwidth in use.
        n_iter_: The number of iterations.
        residual_: The true relative residual.
    """

    alpha: float = 1.0
    _: KW_ONLY
    kernel: str | None = None
    gamma: float | None = None
    metric: str = "gaussian"
    bandwidth: Bandwidth = None
    tol: float = 1e-6
    max_iter: int = 1000
    preconditioner: str = "auto"
    rank: int | None = None
    neighbours: int | None = None
    precision: str = "auto"
    comm: Communicator = None
    devices: Devices = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> KernelRidge:
        """y is a vector, or has a column for each output. A point's weight divides its ridge."""
        check_beside(X, y=y, sample_weight=sample_weight)
        X, y = self._validated(X, y=y, multi_output=True, y_numeric=True)
        bandwidth = in_order(self._fitted_names, "bandwidth", self._wanted_bandwidth())
        with in_own_words():
            if sample_weight is None:
                solution = self._solve(X, y, bandwidth)
            else:
                solution = self._solve_weighted(X, y, bandwidth, sample_weight)
        self._solution = solution
        self.dual_coef_, self.bandwidth_ = solution.alpha, solution.bandwidth
        self.n_iter_, self.residual_ = solution.iterations, solution.residual
        return self

    def predict(self, X: Any) -> Any:
        """The fitted function at each point of X."""
        check_is_fitted(self)
        return self._solution.predict(self._validated(X, reset=False))

    def _wanted_bandwidth(self) -> Bandwidth:
        if self.kernel not in (None, "rbf"):
            raise ValueError(
                f"kernel is {self.kernel!r}, and of scikit-learn's kernels there is only 'rbf'; "
                "give that, or a metric: 'laplacian', 'matern32' or 'matern52', all of the "
                "Euclidean distance"
            )
        if self.kernel is None and self.gamma is None:
            return self.bandwidth
        if self.metric != "gaussian":
            raise ValueError(
                f"metric is {self.metric!r}; leave out kernel and gamma, which are RBF's"
            )
        if self.gamma is None:
            return math.sqrt(self.n_features_in_ / 2) if self.bandwidth is None else self.bandwidth
        if self.bandwidth is not None or not (
            isinstance(self.gamma, numbers.Real) and self.gamma > 0
        ):
            raise ValueError(f"gamma is {self.gamma!r}; give a positive number, and no bandwidth")
        return math.sqrt(0.5 / self.gamma)

    def _solve(self, X: Any, y: Any, bandwidth: Bandwidth) -> Solution:
        return solve(
            X,
            y,
            ridge=_real("ridge", self.alpha),
            tolerance=self.tol,
            max_iterations=self.max_iter,
            metric=self.metric,
            bandwidth=bandwidth,
            preconditioner=self.preconditioner,
            rank=self.rank,
            neighbours=self.neighbours,
            precision=self.precision,
            **self._where(),
        )

    def _solve_weighted(self, X: Any, y: Any, bandwidth: Bandwidth, weights: Any) -> Solution:
        weights = _check_sample_weight(weights, X, dtype=np.float64, ensure_non_negative=True)
        self._solve(X[:1], [0], 1.0)  # It checks the parameters.
        kernel = Operator(
            X, metric=self.metric, bandwidth=bandwidth, precision="f64", **self._where()
        )
        solution = Solution(
            *solve_weighted(kernel, y, weights, self.alpha, self.tol, self.max_iter),
            metric=self.metric,
            bandwidth=kernel.bandwidth,
            preconditioner="none",
            rank=None,
            neighbours=None,
            _points=Snapshot(X.copy(), Names("X")),
            _comm=self.comm,
            _devices=device_list(self.devices),
        )
        if solution.residual <= self.tol:
            return solution
        raise ConvergenceError(
            f"the solve did not converge: the relative residual is {solution.residual:.2g} after "
            f"{solution.iterations} iterations; allow more with max_iterations, or use a larger "
            "ridge",
            solution,
        )
