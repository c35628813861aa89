"""Kernel density estimation, as an estimator."""

from __future__ import annotations

import math
import numbers
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from scipy import special
from sklearn.base import DensityMixin
from sklearn.utils.validation import _check_sample_weight, check_is_fitted

from pairsum._arrays import Snapshot
from pairsum._kept import Kept
from pairsum._logsumexp import logsumexp
from pairsum._names import Names
from pairsum._settings import Communicator, Devices
from pairsum.sklearn._estimator import Estimator, check_beside

_METRICS = {"gaussian": "gaussian", "exponential": "laplacian"}


@dataclass(repr=False, eq=False)
class KernelDensity(DensityMixin, Estimator):  # type: ignore[misc]
    """Exact kernel densities, in log scale, so that they keep their digits far from all points.

    As in scikit-learn's class of this name, `bandwidth` is a number, "scott" or "silverman", and
    `bandwidth_` is the number. `kernel` is "gaussian" or "exponential".
    """

    _: KW_ONLY
    bandwidth: float | str = 1.0
    kernel: str = "gaussian"
    comm: Communicator = None
    devices: Devices = None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> KernelDensity:
        """Keeps a copy of the points. y is ignored."""
        check_beside(X, sample_weight=sample_weight)
        X = self._validated(X, copy=True)
        weights = _check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)
        if not weights.any():
            raise ValueError("all of sample_weight is zero; give some point a weight")
        if self.kernel not in _METRICS:
            raise ValueError(f"kernel is {self.kernel!r}; choose 'gaussian' or 'exponential'")
        count, dim = X.shape
        rules = {"scott": count, "silverman": count * (dim + 2) / 4}
        length: Any = self.bandwidth
        if isinstance(length, str) and length in rules:
            length = rules[length] ** (-1 / (dim + 4))
        if not isinstance(length, numbers.Real) or not 0 < float(length) < math.inf:
            raise ValueError(
                f"bandwidth is {length!r}; give a positive number, 'scott' or 'silverman'"
            )
        self.bandwidth_ = float(length)
        # The logarithm of the kernel's integral.
        volume = dim * math.log(self.bandwidth_ * math.sqrt(2 * math.pi))
        if self.kernel == "exponential":
            volume += math.lgamma(dim) - math.lgamma(dim / 2) + (1 - dim / 2) * math.log(2)
        with np.errstate(divide="ignore"):
            logs = np.log(weights)
        self._log_weights = logs - special.logsumexp(logs) - volume
        self._points, self._metric = Kept(Snapshot(X, Names("X")), self.comm), _METRICS[self.kernel]
        return self

    def score_samples(self, X: Any) -> Any:
        """The logarithm of the density at each point of X."""
        check_is_fitted(self)
        return logsumexp(
            self._points,
            self._log_weights,
            targets=self._validated(X, reset=False),
            metric=self._metric,
            bandwidth=self.bandwidth_,
            precision="f64",
            devices=self.devices,
        )

    def score(self, X: Any, y: Any = None) -> float:
        """The log-likelihood of the points of X. y is ignored."""
        return float(self.score_samples(X).sum())
