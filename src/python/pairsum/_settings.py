"""The keywords that every function has, checked."""

from __future__ import annotations

from typing import Any

from pairsum._native import core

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


def settings_of(metric: str, bandwidth: float | None, precision: str) -> core.Settings:
    if not isinstance(metric, str):
        raise ValueError(f"metric is {metric!r}; give a metric's name, such as 'euclidean'")
    precisions = core.Precision.__members__
    if not isinstance(precision, str) or precision not in precisions:
        raise ValueError(
            f"precision is {precision!r}; choose one of {', '.join(map(repr, precisions))}"
        )
    name = _SCIKIT_LEARN_METRICS.get(metric, metric)
    return core.Settings(name, _length(bandwidth), precisions[precision])
