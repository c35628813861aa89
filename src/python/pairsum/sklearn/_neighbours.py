"""The graph of nearest neighbours, as a transformer."""

from __future__ import annotations

import numbers
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from pairsum._arrays import Snapshot
from pairsum._kept import Kept
from pairsum._names import Names
from pairsum._neighbours import nearest
from pairsum._settings import Communicator, Devices, settings_of
from pairsum.sklearn._estimator import Estimator, effective_metric


@dataclass(repr=False, eq=False)
class KNeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):  # type: ignore[misc]
    """Turns points into the sparse graph of their exact nearest neighbours among the fitted points.

    It stands in for scikit-learn's class of this name. As there, a fitted point is its own first
    neighbour, and so a row has `n_neighbors` + 1 entries if `mode` is "distance". If it is
    "connectivity", a row has `n_neighbors` ones. The metric "minkowski" takes a `p` of 1 or 2.
    `algorithm`, `leaf_size` and `n_jobs` never change an exact result, and are ignored.
    `pairsum.nearest` describes the other arguments.
    """

    _: KW_ONLY
    n_neighbors: int = 5
    mode: str = "distance"
    metric: str = "euclidean"
    p: float = 2
    metric_params: dict[str, Any] | None = None
    algorithm: str = "auto"
    leaf_size: int = 30
    n_jobs: int | None = None
    precision: str = "auto"
    comm: Communicator = None
    devices: Devices = None

    def fit(self, X: Any, y: object = None) -> KNeighborsTransformer:
        """Keeps a copy of the points. `y` is ignored."""
        self._entries_per_row()
        self.effective_metric_ = effective_metric(self.metric, self.p, self.metric_params)
        settings_of(self.effective_metric_, None, self.precision)
        points = self._validated(X, copy=True)
        self._points = Kept(Snapshot(points, Names("X")), self.comm)
        self.n_samples_fit_ = self._n_features_out = len(points)
        return self

    def transform(self, X: Any) -> Any:
        """A CSR matrix with a row for each point of X, and a column for each fitted point."""
        check_is_fitted(self)
        targets = self._validated(X, reset=False)
        return self._graph(*self._nearest(self._checked_entries_per_row(), targets))

    def fit_transform(self, X: Any, y: object = None) -> Any:
        """The graph of X. Each row starts with its own point, also among equal points."""
        others = self.fit(X)._checked_entries_per_row() - 1
        own = np.arange(self.n_samples_fit_)[:, None]
        indices, distances = own, np.zeros(own.shape)
        if others > 0:
            found = self._nearest(others, None)
            indices, distances = np.hstack([indices, found[0]]), np.hstack([distances, found[1]])
        return self._graph(indices, distances)

    def _entries_per_row(self) -> int:
        count: Any = self.n_neighbors
        if not isinstance(count, numbers.Integral) or int(count) < 1:
            raise ValueError(f"n_neighbors is {count!r}; give a whole number of at least 1")
        if self.mode not in ("distance", "connectivity"):
            raise ValueError(f"mode is {self.mode!r}; choose one of 'distance', 'connectivity'")
        return int(count) + (self.mode == "distance")

    def _checked_entries_per_row(self) -> int:
        entries = self._entries_per_row()
        if entries > self.n_samples_fit_:
            raise ValueError(
                f"n_neighbors={self.n_neighbors} needs {entries} fitted points, and there are "
                f"n_samples = {self.n_samples_fit_}; lower it"
            )
        return entries

    def _nearest(self, k: int, targets: NDArray[Any] | None) -> tuple[NDArray[Any], NDArray[Any]]:
        metric, precision = self.effective_metric_, self.precision
        return nearest(
            self._points, k, targets=targets, metric=metric, precision=precision, **self._where()
        )

    def _graph(self, indices: NDArray[Any], distances: NDArray[Any]) -> Any:
        values = distances.ravel() if self.mode == "distance" else np.ones(indices.size)
        starts = np.arange(0, indices.size + 1, indices.shape[1])
        return csr_matrix((values, indices.ravel(), starts), (len(indices), self.n_samples_fit_))
