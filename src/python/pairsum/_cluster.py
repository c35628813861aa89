"""Exact density clusters. `pairsum.matvec` describes the common arguments."""

from __future__ import annotations

import numbers
from typing import Any, NamedTuple

from pairsum._arrays import Data
from pairsum._call import Call
from pairsum._native import core
from pairsum._progress import Checkpoint, running
from pairsum._settings import Communicator, Devices


class Clustering(NamedTuple):
    """What `cluster` returns."""

    labels: Any  #: As int64, with -1 for noise.
    probabilities: Any  #: How firmly each point belongs to its cluster, from 0 to 1.
    #: SciPy's linkage matrix, always in NumPy. It is None with a radius. With local points, a rank
    #: has the rows whose numbers are those of its points.
    tree: Any
    core_distances: Any


def cluster(
    X: Data | None,
    min_cluster_size: int = 5,
    *,
    min_samples: int | None = None,
    radius: float | None = None,
    selection: str = "eom",
    selection_epsilon: float = 0.0,
    max_cluster_size: int | None = None,
    allow_single_cluster: bool = False,
    metric: str = "euclidean",
    coordinates: str | None = None,
    precision: str = "auto",
    checkpoint: Checkpoint = None,
    comm: Communicator = None,
    devices: Devices = None,
) -> Clustering:
    """Exact HDBSCAN, or with a `radius` DBSCAN, as scikit-learn defines them.

    `min_samples` counts the point itself, and is `min_cluster_size` by default. `selection` is
    "eom" for the most stable clusters, or "leaf" for the smallest. Clusters that part below the
    distance `selection_epsilon` stay one.
    """
    if selection not in ("eom", "leaf"):
        raise ValueError(f"selection is {selection!r}; choose one of 'eom', 'leaf'")
    kind = core.ClusterOptions()
    kind.leaves, kind.allow_single_cluster = selection == "leaf", bool(allow_single_cluster)
    given: list[tuple[str, Any, bool]] = [
        ("min_cluster_size", min_cluster_size, True),
        ("min_samples", min_samples, True),
        ("max_cluster_size", max_cluster_size, True),
        ("radius", radius, False),
        ("selection_epsilon", selection_epsilon, False),
    ]
    for name, value, whole in given:
        if isinstance(value, numbers.Integral if whole else numbers.Real):
            setattr(kind, name, value)
        elif value is not None:
            raise ValueError(f"{name} is {value!r}; give a {'whole ' * whole}number")
    call = Call(comm, {"X": X}, devices=devices, coordinates=coordinates)
    with running(call, call.settings(metric, None, precision), checkpoint) as settings:
        found = core.cluster(call.session, call.matrices["X"], kind, settings)
    model = call.arrays.get("X")
    labels, probabilities, core_distances = (
        model.move_result(array) if model else array
        for array in (found.labels, found.probabilities, found.core_distances)
    )
    return Clustering(labels, probabilities, found.tree if radius is None else None, core_distances)
