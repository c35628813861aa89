"""The keywords that every function has, checked."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from numpy.typing import NDArray

from pairsum._native import core

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

Bandwidth: TypeAlias = float | Sequence[float] | NDArray[Any] | None
Communicator: TypeAlias = "Intracomm | None"
Devices: TypeAlias = str | Sequence[int | str] | None
Choice = TypeVar("Choice", bound=enum.Enum)

_SCIKIT_LEARN_METRICS = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}


def _lengths(bandwidth: Any) -> list[float]:
    if bandwidth is None:
        return []
    is_list = isinstance(bandwidth, list | tuple) or getattr(bandwidth, "ndim", 0) == 1
    given = list(bandwidth) if is_list else [bandwidth]
    try:
        if given and not any(isinstance(length, str | bytes) for length in given):
            return [float(length) for length in given]
    except (TypeError, ValueError):
        pass
    raise ValueError(
        f"bandwidth is {bandwidth!r}; give one positive number, one for each feature, or None for "
        "the median distance of a sample"
    )


def device_list(devices: Any) -> str | None:
    """As the command takes it. The library checks its items."""
    if devices is None:
        return None
    is_list = isinstance(devices, list | tuple | range) or getattr(devices, "ndim", 0) == 1
    text = ",".join(map(str, devices)) if is_list else devices
    if not isinstance(text, str) or not text:
        raise ValueError(f"devices is {devices!r}; give 'all', or a list of GPUs such as [0, 1]")
    return text


def choose(keyword: str, value: str, kind: type[Choice]) -> Choice:
    choices = kind.__members__
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{keyword} is {value!r}; choose one of {', '.join(map(repr, choices))}")
    return choices[value]


def settings_of(metric: str, bandwidth: Bandwidth, precision: str) -> core.Settings:
    if not isinstance(metric, str):
        raise ValueError(f"metric is {metric!r}; give a metric's name, such as 'euclidean'")
    name = _SCIKIT_LEARN_METRICS.get(metric, metric)
    lengths = _lengths(bandwidth)
    length = lengths.pop() if len(lengths) == 1 else None
    settings = core.Settings(name, length, choose("precision", precision, core.Precision))
    settings.bandwidths = lengths
    return settings
