"""Regression by a Gaussian process, as an estimator."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any

from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from pairsum._names import in_order, names_of
from pairsum._settings import Bandwidth, Communicator, Devices
from pairsum._solve import solve
from pairsum.sklearn._estimator import Estimator, check_beside, in_own_words


@dataclass(repr=False, eq=False)
class GaussianProcessRegressor(MultiOutputMixin, RegressorMixin, Estimator):  # type: ignore[misc]
    """A Gaussian process that never stores its kernel matrix, and by default fits its settings.

    `alpha`, `tol` and `max_iter` are `pairsum.solve`'s ridge, tolerance and max_iterations. That
    function and `Solution.predict` describe the other arguments.

    Attributes:
        ridge_, bandwidth_, mean_, signal_variance_: The settings, as given or fitted.
        n_iter_: The number of iterations.
    """

    _: KW_ONLY
    alpha: float | None = None
    metric: str = "gaussian"
    bandwidth: Bandwidth = None
    mean: Any = None
    signal_variance: Any = None
    tol: float = 1e-6
    max_iter: int = 1000
    variance_tolerance: float = 0.01
    comm: Communicator = None
    devices: Devices = None

    def fit(self, X: Any, y: Any) -> GaussianProcessRegressor:
        """y is a vector, or has a column for each output."""
        check_beside(X, y=y)
        outputs = names_of("y", y)
        X, y = self._validated(X, y=y, multi_output=True, y_numeric=True)
        with in_own_words():
            self._solution = found = solve(
                X,
                y,
                ridge=self.alpha,
                mean=in_order(outputs, "mean", self.mean),
                signal_variance=in_order(outputs, "signal_variance", self.signal_variance),
                tolerance=self.tol,
                max_iterations=self.max_iter,
                metric=self.metric,
                bandwidth=in_order(self._fitted_names, "bandwidth", self.bandwidth),
                **self._where(),
            )
        self.ridge_, self.bandwidth_, self.n_iter_ = found.ridge, found.bandwidth, found.iterations
        self.mean_, self.signal_variance_ = found.mean, found.signal_variance
        return self

    @property
    def log_marginal_likelihood_value_(self) -> float:
        """It is computed when first asked for."""
        check_is_fitted(self)
        return self._solution.log_likelihood

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The function's mean at each point of X, and if asked its deviation, without the noise."""
        check_is_fitted(self)
        X = self._validated(X, reset=False)
        with in_own_words():
            return self._solution.predict(X, return_std, variance_tolerance=self.variance_tolerance)
