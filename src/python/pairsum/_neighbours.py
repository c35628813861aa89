"""Exact nearest neighbours. `pairsum.matvec` describes the common arguments."""

from __future__ import annotations

import numbers
from typing import Any, NamedTuple

from pairsum._arrays import Data
from pairsum._call import Call
from pairsum._native import core
from pairsum._progress import Checkpoint, running
from pairsum._settings import Communicator, Devices


class Neighbours(NamedTuple):
    """What `nearest` returns. Both have a row for each target, and k columns."""

    indices: Any  #: Rows of X, as int64.
    distances: Any


def _check_count(k: Any, call: Call) -> None:
    points, own = call.shapes["X"][0], "targets" not in call.shapes
    if not isinstance(k, numbers.Integral) or int(k) < 1:
        raise ValueError(f"k is {k!r}; give a whole number of at least 1")
    if int(k) > points - own:
        reason = ", each of which is left out of its own neighbours" if own else ""
        remedy = f"give k={points - own} or less" if points > own else "give targets"
        if (*call.shapes["X"], 1)[1] > int(k):
            remedy += ", or if X has a point in each column, pass X.T"
        raise ValueError(f"k is {k}, and X has {points} rows{reason}; {remedy}")


def nearest(
    X: Data | None,
    k: int = 1,
    *,
    targets: Data | None = None,
    metric: str = "euclidean",
    coordinates: str | None = None,
    precision: str = "auto",
    checkpoint: Checkpoint = None,
    comm: Communicator = None,
    devices: Devices = None,
) -> Neighbours:
    """Each target's k nearest points of X, nearest first, with ties going to the lowest row.

    Without `targets` the points are their own targets, and a point's own row is left out. The
    arrays are PyTorch's or CuPy's, on the same device, if `targets` (or without them, X) is one.
    The metric "dot" puts the largest dot products first, and gives them negated. With
    `coordinates="latlon"` the points are degrees, and the distances are great circles in km.
    """
    call = Call(comm, {"X": X}, {"targets": targets}, devices=devices, coordinates=coordinates)
    call.agree(lambda: _check_count(k, call))
    shape = (call.rows(), int(k))
    model = call.arrays.get("targets") or call.arrays.get("X")
    indices, index_room = call.make_room(model, shape, "int64")
    distances, distance_room = call.make_room(model, shape)
    points, others = call.matrices["X"], call.matrices.get("targets")
    with running(call, call.settings(metric, None, precision), checkpoint) as settings:
        core.nearest(call.session, points, others, int(k), settings, index_room, distance_room)
    return Neighbours(indices, distances)


def within_radius(
    X: Data | None,
    radius: float,
    *,
    targets: Data | None = None,
    metric: str = "euclidean",
    coordinates: str | None = None,
    precision: str = "auto",
    checkpoint: Checkpoint = None,
    comm: Communicator = None,
    devices: Devices = None,
) -> Any:
    """The distances of at most `radius`, as a SciPy CSR matrix with a row for each target.

    Each row is stored nearest first, and a distance of 0 is stored too. Without `targets` a point's
    own row is left out. A result that would not fit in memory raises ValueError.
    """
    from scipy.sparse import csr_matrix

    if isinstance(radius, str) or not hasattr(radius, "__float__") or not float(radius) >= 0:
        raise ValueError(f"radius is {radius!r}; give a number of at least 0")
    call = Call(comm, {"X": X}, {"targets": targets}, devices=devices, coordinates=coordinates)
    points, others = call.matrices["X"], call.matrices.get("targets")
    with running(call, call.settings(metric, None, precision), checkpoint) as settings:
        found = core.within_radius(call.session, points, others, float(radius), settings)
    shape = (len(found.starts) - 1, call.shapes["X"][0])
    return csr_matrix((found.distances, found.indices, found.starts), shape)
