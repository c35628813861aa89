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
    """D(targets, points), for tensors of one device. Results are float64, and on that device.

    The points are prepared only if a call needs it, which a small batch on a GPU rarely does.
    """

    def __init__(self, points: Tensor, targets: Tensor | None, method: Method) -> None:
        self._device = points.device
        self._shape = (points if targets is None else targets).shape
        gpu = self._device.index if points.is_cuda else None
        self._session = session_for(gpu, None)
        if gpu not in (None, self._session.device):
            raise ValueError(f"X is on GPU {gpu}, and the computation on the CPU; move it there")
        self._points = _borrow("X", points)
        self._targets = None if targets is None else _borrow("targets", targets)
        self._settings = settings_of(*method)
        self._scratch_words = 0
        if gpu is not None:
            sizes = self._shape[0], *points.shape
            self._scratch_words = core.small_batch_words(self._session, *sizes)
        self._prepared: core.Operator | None = None
        #: The one in use, after the first call.
        self.bandwidth = method.bandwidth

    def apply(self, weights: Tensor | None, log: bool) -> Tensor:
        """y, or with `log` ln y for the logarithms of the weights."""
        y = self._empty((self._shape[0], *(() if weights is None else weights.shape[1:])))
        views = _borrow("log_alpha" if log else "alpha", weights), _borrow("y", y)
        if prepared := self._unless_small(log, *views, core.Matrix()):
            (prepared.apply_log if log else prepared.apply)(*views)
        return y

    def apply_with_gradient(self, weights: Tensor | None, log: bool) -> tuple[Tensor, Tensor]:
        """The same for a vector of weights, and each result's gradient by its target."""
        y, gradient = self._empty(self._shape[:1]), self._empty(self._shape)
        alpha = _borrow("log_alpha" if log else "alpha", weights)
        views = alpha, _borrow("y", y), _borrow("gradient", gradient)
        if prepared := self._unless_small(log, *views):
            (prepared.apply_log_with_gradient if log else prepared.apply_with_gradient)(*views)
        return y, gradient

    def _unless_small(
        self, log: bool, weights: core.Matrix, y: core.Matrix, gradient: core.Matrix
    ) -> core.Operator | None:
        """Computes a small batch, or else returns the operator that must."""
        scratch = self._empty((self._scratch_words,)) if self._scratch_words else None
        self._wait_for_tensors()
        if scratch is not None and core.apply_small_batch(
            self._session,
            self._points,
            self._targets or self._points,
            self._settings,
            log,
            weights,
            y,
            gradient,
            _borrow("scratch", scratch),
        ):
            return None
        if self._prepared is None:
            views = self._points, self._targets
            self._prepared = core.Operator(self._session, *views, self._settings)
            self.bandwidth = self._prepared.bandwidth
        return self._prepared

    def _empty(self, shape: tuple[int, ...]) -> Tensor:
        return torch.empty(shape, dtype=torch.float64, device=self._device)

    def _wait_for_tensors(self) -> None:
        """The library blocks until its own stream is done, so this costs less than an event."""
        if self._device.type == "cuda":
            torch.cuda.current_stream(self._device).synchronize()
