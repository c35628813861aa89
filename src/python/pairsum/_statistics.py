"""Exact statistics that are products with D. `pairsum.matvec` describes the common arguments."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from pairsum._arrays import Data
from pairsum._call import Call
from pairsum._labels import encode
from pairsum._names import check_row_order, names_of
from pairsum._native import core
from pairsum._settings import settings_of

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

_NO_LABELS: tuple[NDArray[np.int64], list[Any]] = (np.empty(0, np.int64), [])


def _encode(call: Call, labels: Data | None) -> tuple[NDArray[np.int64], list[Any]]:
    check_row_order(call.points, names_of("labels", labels))
    return encode(labels, call.shapes["X"][0])


def _silhouette(
    call: Call, labels: Data | None, metric: str, precision: str
) -> tuple[float, NDArray[np.float64]]:
    codes, _ = call.agree(lambda: _encode(call, labels) if call.is_root else _NO_LABELS)
    settings = settings_of(metric, None, precision)
    samples = np.empty(call.shapes["X"][0])
    score = core.silhouette(call.session, call.matrices["X"], codes, settings, samples)
    return score, samples


def silhouette_score(
    X: Data | None,
    labels: Data | None,
    *,
    metric: str = "euclidean",
    precision: str = "auto",
    comm: Intracomm | None = None,
) -> float:
    """The mean silhouette of all points, as scikit-learn defines it. Labels may be text."""
    return _silhouette(Call(comm, {"X": X}), labels, metric, precision)[0]


def silhouette_samples(
    X: Data | None,
    labels: Data | None,
    *,
    metric: str = "euclidean",
    precision: str = "auto",
    comm: Intracomm | None = None,
) -> Any:
    """Each point's silhouette, as a float64 array of X's kind."""
    call = Call(comm, {"X": X})
    samples = _silhouette(call, labels, metric, precision)[1]
    return call.arrays["X"].move_result(samples) if "X" in call.arrays else samples


class EnergyTest(NamedTuple):
    """What `energy_test` returns."""

    statistic: float
    p_value: float


def energy_distance(
    X: Data | None,
    Y: Data | None,
    *,
    metric: str = "euclidean",
    bandwidth: float | None = None,
    unbiased: bool = False,
    precision: str = "auto",
    comm: Intracomm | None = None,
) -> float:
    """2·mean D(X, Y) - mean D(X, X) - mean D(Y, Y); under a kernel, the squared MMD.

    With `unbiased`, the means within a sample leave out the diagonal.
    """
    call = Call(comm, {"X": X, "Y": Y})
    a, b = call.matrices["X"], call.matrices["Y"]
    settings = settings_of(metric, bandwidth, precision)
    return core.energy(call.session, a, b, settings, bool(unbiased), 0, 0)[0]


def energy_test(
    X: Data | None,
    Y: Data | None,
    *,
    permutations: int = 999,
    seed: int = 0,
    metric: str = "euclidean",
    bandwidth: float | None = None,
    unbiased: bool = False,
    precision: str = "auto",
    comm: Intracomm | None = None,
) -> EnergyTest:
    """`energy_distance`, and a permutation test of whether X and Y share one distribution.

    The p-value is (1 + count) / (1 + permutations), and is the same for any number of ranks.
    """
    permutations, seed = operator.index(permutations), operator.index(seed)
    if not 0 < permutations < 2**63:
        raise ValueError(f"permutations is {permutations}; give a positive number, such as 999")
    if not 0 <= seed < 2**64:
        raise ValueError(f"seed is {seed}; give a number from 0 to 2**64 - 1")
    call = Call(comm, {"X": X, "Y": Y})
    a, b = call.matrices["X"], call.matrices["Y"]
    settings = settings_of(metric, bandwidth, precision)
    statistic, p_value = core.energy(
        call.session, a, b, settings, bool(unbiased), permutations, seed
    )
    assert p_value is not None
    return EnergyTest(statistic, p_value)


@overload
def medoid(
    X: Data | None,
    labels: None = None,
    *,
    metric: str = ...,
    bandwidth: float | None = ...,
    precision: str = ...,
    comm: Intracomm | None = ...,
) -> int: ...
@overload
def medoid(
    X: Data | None,
    labels: Data,
    *,
    metric: str = ...,
    bandwidth: float | None = ...,
    precision: str = ...,
    comm: Intracomm | None = ...,
) -> dict[Any, int]: ...
def medoid(
    X: Data | None,
    labels: Data | None = None,
    *,
    metric: str = "euclidean",
    bandwidth: float | None = None,
    precision: str = "auto",
    comm: Intracomm | None = None,
) -> int | dict[Any, int]:
    """The row with the least sum of distances to all points; with labels, each group's, by label.

    Under a kernel it is the row with the largest sum. Ties go to the lowest row.
    """
    call = Call(comm, {"X": X})
    labelled = call.is_root and labels is not None
    codes, names = call.agree(lambda: _encode(call, labels) if labelled else _NO_LABELS)
    names = call.from_root(names)
    settings = settings_of(metric, bandwidth, precision)
    rows = core.medoid(call.session, call.matrices["X"], codes, settings)
    return dict(zip(names, rows, strict=True)) if names else rows[0]
