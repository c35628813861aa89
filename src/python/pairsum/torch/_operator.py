"""The library's operator on tensors, with as little work in Python as a call can have."""

from __future__ import annotations

import functools
from typing import NamedTuple, TypeAlias

import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack

from pairsum._native import core
from pairsum._sessions import session_for
from pairsum._settings import settings_of

#: Those of y and of its gradient.
Types: TypeAlias = tuple[torch.dtype, torch.dtype]
WIDE: Types = torch.float64, torch.float64


class Method(NamedTuple):
    metric: str
    bandwidth: float | None
    precision: str


def _borrow(name: str, tensor: Tensor | None) -> core.Matrix:
    if tensor is None:
        return core.Matrix()
    return core.borrow_dlpack(to_dlpack(tensor.detach().resolve_neg()), name)


@functools.lru_cache(256)
def _scratch_words(session: core.Session, targets: int, points: int, dim: int) -> int:
    """For a small batch, or else 0. A CPU gains nothing by treating one differently."""
    return core.small_batch_words(session, targets, points, dim) if session.device >= 0 else 0


class Operator:
    """D(targets, points), for tensors of one device. Results are on that device.

    The points are prepared only if a call needs it, which a small batch on a GPU rarely does.
    Results are float64, except that a small batch saves a conversion by taking the `types` given.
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
        self._words = gpu is not None and _scratch_words(
            self._session, self._shape[0], *points.shape
        )
        self._prepared: core.Operator | None = None
        #: The one in use, after the first call.
        self.bandwidth = method.bandwidth

    def apply(self, weights: Tensor | None, log: bool, types: Types = WIDE) -> Tensor:
        """y, or with `log` ln y for the logarithms of the weights."""
        shape = self._shape[0], *(() if weights is None else weights.shape[1:])
        return self._compute(weights, log, [shape], types)[0]

    def apply_with_gradient(
        self, weights: Tensor | None, log: bool, types: Types = WIDE
    ) -> tuple[Tensor, Tensor]:
        """The same for a vector of weights, and each result's gradient by its target."""
        y, gradient = self._compute(weights, log, [self._shape[:1], self._shape], types)
        return y, gradient

    def _compute(
        self, weights: Tensor | None, log: bool, shapes: list[tuple[int, ...]], types: Types
    ) -> list[Tensor]:
        alpha = _borrow("log_alpha" if log else "alpha", weights)
        if self._words:
            results, views = self._make_room([(self._words,), *shapes], (torch.float64, *types))
            inputs = self._points, self._targets or self._points, self._settings
            if core.apply_small_batch(self._session, *inputs, log, alpha, *views):
                return results[1:]
        results, views = self._make_room(shapes, WIDE)
        if self._prepared is None:
            self._prepared = core.Operator(
                self._session, self._points, self._targets, self._settings
            )
            self.bandwidth = self._prepared.bandwidth
            if not self._words:  # It has a copy of the points.
                self._points, self._targets = core.Matrix(), None
        prepared = self._prepared
        if len(shapes) == 1:
            (prepared.apply_log if log else prepared.apply)(alpha, *views)
        else:
            (prepared.apply_log_with_gradient if log else prepared.apply_with_gradient)(
                alpha, *views
            )
        return results

    def _make_room(
        self, shapes: list[tuple[int, ...]], types: tuple[torch.dtype, ...]
    ) -> tuple[list[Tensor], list[core.Matrix]]:
        """Empty tensors and their views, once the work that is queued for any tensor is done."""
        tensors = [
            torch.empty(shape, dtype=dtype, device=self._device)
            for shape, dtype in zip(shapes, types, strict=False)
        ]
        views = [core.borrow_dlpack(to_dlpack(tensor), "the result") for tensor in tensors]
        if self._device.type == "cuda":
            # The library blocks until its own stream is done, so this costs less than an event.
            torch.cuda.current_stream(self._device.index).synchronize()
        return tensors, views
