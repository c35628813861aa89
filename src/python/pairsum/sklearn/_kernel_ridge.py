"""Kernel ridge regression, as an estimator."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from pairsum._names import bandwidth_in_order, names_of
from pairsum._settings import Bandwidth
from pairsum._solve import ConvergenceError, solve

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

_TYPES = [np.float64, np.float32]


def _in_own_words(message: str) -> str:
    return message.replace("max_iterations", "max_iter").replace("ridge", "ridge (alpha)")


class KernelRidge(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Kernel ridge regression that never stores its kernel matrix.

    `alpha` is the ridge, as in scikit-learn's class of this name, whose kernel "rbf" is the metric
    "gaussian" with a bandwidth of 1/sqrt(2·gamma). `tol` and `max_iter` are `pairsum.solve`'s
    tolerance and max_iterations, and that function describes the other arguments. A fit that
    misses the tolerance keeps the best coefficients, and warns.

    Attributes:
        dual_coef_: The weight of each fitted point, in the shape of y.
        bandwidth_: The bandwidth in use.
        n_iter_: The number of iterations.
        residual_: The true relative residual.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        metric: str = "gaussian",
        bandwidth: Bandwidth = None,
        tol: float = 1e-6,
        max_iter: int = 1000,
        preconditioner: str = "auto",
        rank: int | None = None,
        neighbours: int | None = None,
        precision: str = "auto",
        comm: Intracomm | None = None,
    ) -> None:
        self.alpha = alpha
        self.metric = metric
        self.bandwidth = bandwidth
        self.tol = tol
        self.max_iter = max_iter
        self.preconditioner = preconditioner
        self.rank = rank
        self.neighbours = neighbours
        self.precision = precision
        self.comm = comm

    def fit(self, X: Any, y: Any) -> KernelRidge:
        """Solves for the weights. y is a vector, or has a column for each output."""
        bandwidth = bandwidth_in_order(names_of("X", X), self.bandwidth)
        X, y = validate_data(self, X, y, dtype=_TYPES, multi_output=True, y_numeric=True)
        try:
            solution = solve(
                X,
                y,
                ridge=self.alpha,
                tolerance=self.tol,
                max_iterations=self.max_iter,
                metric=self.metric,
                bandwidth=bandwidth,
                preconditioner=self.preconditioner,
                rank=self.rank,
                neighbours=self.neighbours,
                precision=self.precision,
                comm=self.comm,
            )
        except ConvergenceError as error:
            warnings.warn(_in_own_words(str(error)), ConvergenceWarning, stacklevel=2)
            solution = error.solution
        except ValueError as error:
            raise ValueError(_in_own_words(str(error))) from None
        self._solution = solution
        self.dual_coef_, self.bandwidth_ = solution.alpha, solution.bandwidth
        self.n_iter_, self.residual_ = solution.iterations, solution.residual
        return self

    def predict(self, X: Any) -> Any:
        """The fitted function at each point of X."""
        check_is_fitted(self)
        return self._solution.predict(validate_data(self, X, dtype=_TYPES, reset=False))
