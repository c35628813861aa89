"""Energy distances and medoids. `pairsum.matvec` describes the common arguments."""

from __future__ import annotations

import operator
from typing import Any, NamedTuple, overload

from pairsum._arrays import Data
from pairsum._call import Call
from pairsum._labels import share
from pairsum._native import core
from pairsum._progress import Checkpoint, running
from pairsum._settings import Bandwidth, Communicator, Devices, choose


def _test_of(unbiased: bool, permutations: int, seed: int, least: int = 0) -> core.EnergyOptions:
    permutations, seed = operator.index(permutations), operator.index(seed)
    if not least <= permutations < 2**63:
        raise ValueError(f"permutations is {permutations}; give a positive number, such as 999")
    if not 0 <= seed < 2**64:
        raise ValueError(f"seed is {seed}; give a number from 0 to 2**64 - 1")
    test = core.EnergyOptions()
    test.unbiased, test.permutations, test.seed = bool(unbiased), permutations, seed
    return test


def _compare(
    call: Call, test: core.EnergyOptions, settings: core.Settings, checkpoint: Checkpoint
) -> core.Comparison:
    a, b = call.matrices["X"], call.matrices["Y"]
    with running(call, settings, checkpoint):
        return core.energy(call.session, a, b, settings, test).comparisons[0]


class EnergyTest(NamedTuple):
    """What `energy_test` returns."""

    statistic: float
    p_value: float


def energy_distance(
    X: Data | None,
    Y: Data | None,
    *,
    metric: str = "euclidean",
    bandwidth: Bandwidth = None,
    unbiased: bool = False,
    precision: str = "auto",
    coordinates: str | None = None,
    checkpoint: Checkpoint = None,
    comm: Communicator = None,
    devices: Devices = None,
) -> float:
    """2·mean D(X, Y) - mean D(X, X) - mean D(Y, Y); under a kernel, the squared MMD.

    With `unbiased`, the means within a sample leave out the diagonal.
    """
    call = Call(comm, {"X": X, "Y": Y}, devices=devices, coordinates=coordinates)
    settings = call.settings(metric, bandwidth, precision)
    return _compare(call, _test_of(unbiased, 0, 0), settings, checkpoint).statistic


def energy_test(
    X: Data | None,
    Y: Data | None,
    *,
    permutations: int = 999,
    seed: int = 0,
    metric: str = "euclidean",
    bandwidth: Bandwidth = None,
    unbiased: bool = False,
    precision: str = "auto",
    coordinates: str | None = None,
    checkpoint: Checkpoint = None,
    comm: Communicator = None,
    devices: Devices = None,
) -> EnergyTest:
    """`energy_distance`, and a permutation test of whether X and Y share one distribution.

    The p-value is (1 + count) / (1 + permutations), and is the same for any number of ranks.
    """
    test = _test_of(unbiased, permutations, seed, least=1)
    call = Call(comm, {"X": X, "Y": Y}, devices=devices, coordinates=coordinates)
    result = _compare(call, test, call.settings(metric, bandwidth, precision), checkpoint)
    assert result.p_value is not None
    return EnergyTest(result.statistic, result.p_value)


def energy_groups(
    X: Data | None,
    labels: Data | None,
    *,
    control: Any = None,
    permutations: int = 0,
    seed: int = 0,
    correction: str = "benjamini-hochberg",
    metric: str = "euclidean",
    bandwidth: Bandwidth = None,
    unbiased: bool = False,
    precision: str = "auto",
    coordinates: str | None = None,
    checkpoint: Checkpoint = None,
    comm: Communicator = None,
    devices: Devices = None,
) -> dict[str, list[Any]]:
    """Compares every two groups, or each with the one that is labelled `control`.

    The result has a row for each comparison, as columns that `pandas.DataFrame` takes.
    """
    test = _test_of(unbiased, permutations, seed)
    test.correction = choose("correction", correction, core.Correction)
    call = Call(comm, {"X": X}, devices=devices, coordinates=coordinates)
    codes, names = share(call, labels)
    if control is not None:
        if control not in names:
            raise ValueError(f"control is {control!r}; give one of the labels, like {names[0]!r}")
        test.control = names.index(control)
    with running(call, call.settings(metric, bandwidth, precision), checkpoint) as settings:
        result = core.energy_groups(call.session, call.matrices["X"], codes, settings, test)
    pairs, sizes = result.comparisons, result.sizes
    columns: dict[str, list[Any]] = {}
    for suffix, values in (("", names), ("_size", sizes)):
        for side in ("first", "second"):
            columns[side + suffix] = [values[getattr(pair, side)] for pair in pairs]
    for name in ("statistic", "edist", *(("p_value", "q_value") if permutations else ())):
        columns[name] = [getattr(pair, name) for pair in pairs]
    if result.bandwidth is not None:
        columns["bandwidth"] = [result.bandwidth] * len(pairs)
    return columns


@overload
def medoid(
    X: Data | None,
    labels: None = None,
    *,
    metric: str = ...,
    bandwidth: Bandwidth = ...,
    precision: str = ...,
    coordinates: str | None = ...,
    checkpoint: Checkpoint = ...,
    comm: Communicator = ...,
    devices: Devices = ...,
) -> int: ...
@overload
def medoid(
    X: Data | None,
    labels: Data,
    *,
    metric: str = ...,
    bandwidth: Bandwidth = ...,
    precision: str = ...,
    coordinates: str | None = ...,
    checkpoint: Checkpoint = ...,
    comm: Communicator = ...,
    devices: Devices = ...,
) -> dict[Any, int]: ...
def medoid(
    X: Data | None,
    labels: Data | None = None,
    *,
    metric: str = "euclidean",
    bandwidth: Bandwidth = None,
    precision: str = "auto",
    coordinates: str | None = None,
    checkpoint: Checkpoint = None,
    comm: Communicator = None,
    devices: Devices = None,
) -> int | dict[Any, int]:
    """The row with the least sum of distances to all points; with labels, each group's, by label.

    Under a kernel it is the row with the largest sum. Ties go to the lowest row.
    """
    call = Call(comm, {"X": X}, devices=devices, coordinates=coordinates)
    codes, names = share(call, labels, optional=True)
    with running(call, call.settings(metric, bandwidth, precision), checkpoint) as settings:
        rows = core.medoid(call.session, call.matrices["X"], codes, settings)
    return dict(zip(names, rows, strict=True)) if names else rows[0]
