"""The library's operator on tensors, with as little work in Python as a call can have."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack

from pairsum._foreign import finish_stream
from pairsum._native import core
from pairsum._sessions import session_for
from pairsum._settings import Bandwidth, settings_of


class Method(NamedTuple):
    metric: str
    bandwidth: Bandwidth
    precision: str
    devices: str | None


def _borrow(name: str, tensor: Tensor | None) -> core.Matrix:
    if tensor is None:
        return core.Matrix()
    return core.borrow_dlpack(to_dlpack(tensor.resolve_neg() if tensor.is_neg() else tensor), name)


class Operator:
    """D(targets, points), for tensors of one device. Results are float64, on that device."""

    def __init__(self, points: Tensor, targets: Tensor | None, method: Method) -> None:
        self._device = points.device
        self._shape, self._other_shape = (
            (points if targets is None else targets).shape,
            points.shape,
        )
        self._gpu = self._device.index if points.is_cuda else None
        session = session_for(self._gpu, None, method.devices)
        if self._gpu not in (None, session.device):
            place = f"GPU {session.device}" if session.device >= 0 else "the CPU"
            raise ValueError(
                f"X is on GPU {self._gpu}, and the computation on {place}; move it there"
            )
        views = _borrow("X", points), None if targets is None else _borrow("targets", targets)
        self._finish_writes()
        self._prepared = core.Operator(session, *views, settings_of(*method[:3]))
        #: The one in use.
        self.bandwidth = self._prepared.bandwidth or method.bandwidth

    def transpose(self) -> Operator:
        """Swaps the roles of the points and the targets, in place."""
        self._prepared.transpose()
        self._shape, self._other_shape = self._other_shape, self._shape
        return self

    def apply(self, weights: Tensor | None, log: bool) -> Tensor:
        """y, or with `log` ln y for the logarithms of the weights."""
        shape = self._shape[0], *(() if weights is None else weights.shape[1:])
        return self._compute(weights, log, [shape])[0]

    def apply_with_gradient(self, weights: Tensor | None, log: bool) -> tuple[Tensor, Tensor]:
        """The same for a vector of weights, and each result's gradient by its target."""
        y, gradient = self._compute(weights, log, [self._shape[:1], self._shape])
        return y, gradient

    def _compute(
        self, weights: Tensor | None, log: bool, shapes: list[tuple[int, ...]]
    ) -> list[Tensor]:
        alpha = _borrow("log_alpha" if log else "alpha", weights)
        results = [torch.empty(shape, dtype=torch.float64, device=self._device) for shape in shapes]
        views = [core.borrow_dlpack(to_dlpack(result), "the result") for result in results]
        self._finish_writes()
        self._prepared.apply(alpha, log, *views)
        return results

    def _finish_writes(self) -> None:
        if self._gpu is not None:
            finish_stream(self._gpu)
