"""Sums over all pairs of points, y = D(X)·alpha, on GPUs and clusters. D is never stored."""

from pairsum._operator import Operator, matvec
from pairsum._statistics import (
    EnergyTest,
    energy_distance,
    energy_test,
    medoid,
    silhouette_samples,
    silhouette_score,
)

__all__ = [
    "EnergyTest",
    "Operator",
    "energy_distance",
    "energy_test",
    "matvec",
    "medoid",
    "silhouette_samples",
    "silhouette_score",
]
