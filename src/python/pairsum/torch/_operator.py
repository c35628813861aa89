"""The library's operator on tensors, with as little work in Python as a call can have."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack

from pairsum._native import core
from pairsum._sessions import session_for
from pairsum._settings import settings_of


class Method(NamedTuple):
    metric: str
    bandwidth: float | None
    precision: str


def _borrow(name: str, tensor: Tensor | None) -> core.Matrix:
    if tensor is None:
        return core.Matrix()
    return core.borrow_dlpack(to_dlpack(tensor.detach().resolve_neg()), name)


class Operator:
    """D(targets, points), for tensors of one device. Results are float64, and on that device."""

    def __init__(self, points: Tensor, targets: Tensor | None, method: Method) -> None:
        self._device = points.device
        self._shape = (points if targets is None else targets).shape
        gpu = self._device.index if points.is_cuda else None
        session = session_for(gpu, None)
        if gpu not in (None, session.device):
            raise ValueError(f"X is on GPU {gpu}, and the computation on the CPU; move it there")
        views = _borrow("X", points), None if targets is None else _borrow("targets", targets)
        self._wait_for_tensors()
        self._core = core.Operator(session, *views, settings_of(*method))
        self.bandwidth = self._core.bandwidth

    def apply(self, weights: Tensor | None, log: bool) -> Tensor:
        """y, or with `log` ln y for the logarithms of the weights."""
        y = self._empty((self._shape[0], *(() if weights is None else weights.shape[1:])))
        views = _borrow("log_alpha" if log else "alpha", weights), _borrow("y", y)
        self._wait_for_tensors()
        (self._core.apply_log if log else self._core.apply)(*views)
        return y

    def apply_with_gradient(self, weights: Tensor | None, log: bool) -> tuple[Tensor, Tensor]:
        """The same for a vector of weights, and each result's gradient by its target."""
        y, gradient = self._empty(self._shape[:1]), self._empty(self._shape)
        alpha = _borrow("log_alpha" if log else "alpha", weights)
        views = alpha, _borrow("y", y), _borrow("gradient", gradient)
        self._wait_for_tensors()
        (self._core.apply_log_with_gradient if log else self._core.apply_with_gradient)(*views)
        return y, gradient

    def _empty(self, shape: tuple[int, ...]) -> Tensor:
        return torch.empty(shape, dtype=torch.float64, device=self._device)

    def _wait_for_tensors(self) -> None:
        """The library blocks until its own stream is done, so this costs less than an event."""
        if self._device.type == "cuda":
            torch.cuda.current_stream(self._device).synchronize()
