"""Density clusters. As no search can change an exact result, the settings of one are ignored."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster
from sklearn.base import ClusterMixin
from sklearn.cluster import DBSCAN as GraphDBSCAN
from sklearn.utils.validation import check_is_fitted

from pairsum._cluster import cluster
from pairsum._neighbours import within_radius
from pairsum._operator import matvec
from pairsum._settings import Communicator, Devices
from pairsum.sklearn._estimator import Estimator, check_beside, effective_metric

_INFINITE, _MISSING = -2, -3
_MERGE = [("left_node", "i8"), ("right_node", "i8"), ("value", "f8"), ("cluster_size", "i8")]


@dataclass(repr=False, eq=False)
class HDBSCAN(ClusterMixin, Estimator):  # type: ignore[misc]
    """Stands in for scikit-learn's class of this name, for dense points.

    As there, a row with an infinite value gets the label -2, and one with a NaN gets -3.
    """

    min_cluster_size: int = 5
    min_samples: int | None = None
    cluster_selection_epsilon: float = 0.0
    max_cluster_size: int | None = None
    metric: str = "euclidean"
    metric_params: dict[str, Any] | None = None
    alpha: float = 1.0
    algorithm: str = "auto"
    leaf_size: int = 40
    n_jobs: int | None = None
    cluster_selection_method: str = "eom"
    allow_single_cluster: bool = False
    store_centers: str | None = None
    copy: bool = True
    precision: str = "auto"
    comm: Communicator = None
    devices: Devices = None

    def fit(self, X: Any, y: object = None) -> HDBSCAN:
        """Sets `labels_` and `probabilities_`, and perhaps `centroids_` and `medoids_`."""
        if self.alpha != 1:
            raise ValueError(f"alpha is {self.alpha!r}, and only 1 is supported; leave it out")
        if self.store_centers not in (None, "centroid", "medoid", "both"):
            raise ValueError("store_centers must be None, 'centroid', 'medoid' or 'both'")
        metric = effective_metric(self.metric, 2, self.metric_params)
        how: dict[str, Any] = {"metric": metric, "precision": self.precision, **self._where()}
        X = self._validated(X, ensure_all_finite=False, ensure_min_samples=2)
        finite = np.isfinite(X).all(axis=1)
        found = cluster(
            X if finite.all() else X[finite],
            self.min_cluster_size,
            min_samples=self.min_samples,
            selection=self.cluster_selection_method,
            selection_epsilon=self.cluster_selection_epsilon,
            max_cluster_size=self.max_cluster_size,
            allow_single_cluster=self.allow_single_cluster,
            **how,
        )
        self.labels_ = np.where(np.isnan(X).any(axis=1), _MISSING, _INFINITE)
        self.probabilities_ = np.where(self.labels_ == _MISSING, np.nan, 0)
        self.labels_[finite], self.probabilities_[finite] = found.labels, found.probabilities
        self._single_linkage_tree_ = np.rec.fromarrays(found.tree.T, dtype=_MERGE)
        if self.store_centers:
            self._store_centres(X, how)
        return self

    def dbscan_clustering(self, cut_distance: float, min_cluster_size: int = 5) -> NDArray[Any]:
        """The labels of the tree's parts below a height: DBSCAN's, without the border points."""
        check_is_fitted(self)
        tree = np.array(self._single_linkage_tree_.tolist())
        parts = fcluster(tree, np.nextafter(cut_distance, -1), "distance")
        large = np.bincount(parts) >= max(min_cluster_size, 1)
        labels: NDArray[Any] = self.labels_.copy()
        labels[labels >= -1] = np.where(large, large.cumsum() - 1, -1)[parts]
        return labels

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _store_centres(self, X: NDArray[Any], how: dict[str, Any]) -> None:
        centroids, medoids = np.empty((2, self.labels_.max() + 1, X.shape[1]))
        for label in range(len(centroids)):
            points, weights = X[self.labels_ == label], self.probabilities_[self.labels_ == label]
            centroids[label] = np.average(points, 0, weights)
            if self.store_centers != "centroid":
                medoids[label] = points[matvec(points, weights, **how).argmin()]
        if self.store_centers != "medoid":
            self.centroids_ = centroids
        if self.store_centers != "centroid":
            self.medoids_ = medoids


@dataclass(repr=False, eq=False)
class DBSCAN(ClusterMixin, Estimator):  # type: ignore[misc]
    """Stands in for scikit-learn's class of this name, for dense points."""

    eps: float = 0.5
    _: KW_ONLY
    min_samples: int = 5
    metric: str = "euclidean"
    metric_params: dict[str, Any] | None = None
    algorithm: str = "auto"
    leaf_size: int = 30
    p: float | None = None
    n_jobs: int | None = None
    precision: str = "auto"
    comm: Communicator = None
    devices: Devices = None

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> DBSCAN:
        """Sets `labels_`, `core_sample_indices_` and `components_`.

        Only with `sample_weight` does it store all pairs within `eps`.
        """
        metric = effective_metric(self.metric, 2 if self.p is None else self.p, self.metric_params)
        how: dict[str, Any] = {"metric": metric, "precision": self.precision, **self._where()}
        check_beside(X, sample_weight=sample_weight)
        X = self._validated(X)
        if sample_weight is None and len(X) > self.min_samples:
            found = cluster(X, min_samples=self.min_samples, radius=float(self.eps), **how)
            self.labels_ = found.labels
            self.core_sample_indices_ = np.flatnonzero(found.core_distances <= self.eps)
        else:
            plain = GraphDBSCAN(self.eps, min_samples=self.min_samples, metric="precomputed")
            plain.fit(within_radius(X, self.eps, targets=X, **how), sample_weight=sample_weight)
            self.labels_, self.core_sample_indices_ = plain.labels_, plain.core_sample_indices_
        self.components_ = X[self.core_sample_indices_]
        return self
