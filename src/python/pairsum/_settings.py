"""The keywords that every function has, checked."""

from __future__ import annotations

import enum
from typing import Any, TypeVar

from pairsum._native import core

Choice = TypeVar("Choice", bound=enum.Enum)

_SCIKIT_LEARN_METRICS = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}


def _length(bandwidth: Any) -> float | None:
    if bandwidth is None:
        return None
    try:
        if not isinstance(bandwidth, str | bytes):
            return float(bandwidth)
    except (TypeError, ValueError):
        pass
    raise ValueError(
        f"bandwidth is {bandwidth!r}; give one positive number, or None for the median distance "
        "of a sample"
    )


def choose(keyword: str, value: str, kind: type[Choice]) -> Choice:
    choices = kind.__members__
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{keyword} is {value!r}; choose one of {', '.join(map(repr, choices))}")
    return choices[value]


def settings_of(metric: str, bandwidth: float | None, precision: str) -> core.Settings:
    if not isinstance(metric, str):
        raise ValueError(f"metric is {metric!r}; give a metric's name, such as 'euclidean'")
    name = _SCIKIT_LEARN_METRICS.get(metric, metric)
    return core.Settings(name, _length(bandwidth), choose("precision", precision, core.Precision))
