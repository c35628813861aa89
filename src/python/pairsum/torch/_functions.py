"""The public functions, which check their tensors and hand them to autograd."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from pairsum._arrays import refuse_turned
from pairsum._foreign import is_a, refuse_torch_func
from pairsum._kept import Kept
from pairsum._names import column_order, in_order, names_of
from pairsum._settings import Devices, device_list
from pairsum.torch._autograd import EnergyDistance, Sum
from pairsum.torch._operator import Method

Bandwidth: TypeAlias = float | Sequence[float] | Tensor | None


def _tensor_of(value: Any) -> Any:
    """`Points` are constants, and give the tensor that they hold."""
    if not isinstance(value, Kept) or value._snapshot is None:
        return value
    held = value._snapshot.value
    return held if isinstance(held, Tensor) else torch.tensor(held)


def _by_name(named: dict[str, Any], bandwidth: Any) -> tuple[dict[str, Any], Any]:
    """Tensors in place of `Points`, with the columns of data frames paired by name."""
    names = [names_of(name, value) for name, value in named.items()]
    first = next((own for own in names if own.columns), names[0])
    tensors = {name: _tensor_of(value) for name, value in named.items()}
    for own in names:
        if order := column_order(first, own):
            tensors[own.owner] = tensors[own.owner][:, order]
    return tensors, in_order(first, "bandwidth", bandwidth)


def _devices_for(devices: Devices, *given: Any) -> str | None:
    """Those of `Points` serve a call that names none."""
    kept = (each._devices for each in given if isinstance(each, Kept))
    return device_list(devices) or next(filter(None, kept), None)


def _check(name: str, value: Any, X: Tensor) -> None:
    if not isinstance(value, Tensor):
        kind = type(value).__name__
        raise ValueError(f"{name} is a {kind}, not a tensor; pass torch.as_tensor({name})")
    if value.dim() not in (1, 2):
        raise ValueError(f"{name} has {value.dim()} dimensions; reshape it to one point per row")
    if value.numel() == 0:
        raise ValueError(f"{name} is empty: its shape is {tuple(value.shape)}")
    if value.layout != torch.strided:
        raise ValueError(f"{name} is sparse; pass {name}.to_dense()")
    if not (value.is_cuda or value.is_cpu):
        raise ValueError(f"{name} is on a device that is not CUDA's; move it to the CPU")
    if value.device != X.device:
        raise ValueError(f"{name} is on {value.device}, and X on {X.device}; move it there")


def _points_of(named: dict[str, Any], bandwidth: Any) -> tuple[list[Tensor], Any]:
    """X and any other points as matrices, and the bandwidth that is left for the library.

    A bandwidth that wants a gradient divides the points, where autograd sees it.
    """
    refuse_torch_func()
    if any(isinstance(value, Kept) for value in named.values()):
        named, bandwidth = _by_name(named, bandwidth)
    matrices: list[Tensor] = []
    for name, value in named.items():
        _check(name, value, named["X"])
        matrices.append(value if value.dim() == 2 else value[:, None])
        ours, theirs = matrices[0].shape[1], matrices[-1].shape[1]
        if theirs != ours:
            refuse_turned(name, tuple(value.shape), tuple(named["X"].shape), 1)
            raise ValueError(f"{name} has {theirs} features, and X has {ours}; give the same ones")
    if not isinstance(bandwidth, Tensor | list | tuple) and getattr(bandwidth, "ndim", 0) == 0:
        return matrices, bandwidth
    X = matrices[0]
    if is_a(bandwidth, "pandas", "Series"):  # PyTorch would index it by label.
        bandwidth = bandwidth.tolist()
    real = torch.promote_types(X.dtype, torch.float32) if X.is_floating_point() else torch.float64
    lengths = torch.as_tensor(bandwidth, dtype=real, device=X.device)
    if (
        lengths.shape not in ((), (1,), X.shape[1:])
        or not (lengths.isfinite() & (lengths > 0)).all()
    ):
        raise ValueError(
            f"bandwidth is {bandwidth!r}; give one positive number, or one for each of the "
            f"{X.shape[1]} features"
        )
    if not lengths.requires_grad:
        return matrices, torch.as_tensor(bandwidth, dtype=torch.float64).reshape(-1).tolist()
    return [each / lengths.reshape(-1) for each in matrices], 1.0


def _sum(
    X: Tensor,
    weights: Tensor | None,
    targets: Tensor | None,
    metric: str,
    bandwidth: Bandwidth,
    precision: str,
    devices: Devices,
    log: bool,
) -> Tensor:
    named = {"X": X} if targets is None else {"X": X, "targets": targets}
    (points, *others), length = _points_of(named, bandwidth)
    if weights is not None:
        _check("log_alpha" if log else "alpha", weights, points)
    is_column = weights is not None and weights.shape[1:] == (1,)
    y: Tensor = Sum.apply(  # type: ignore[no-untyped-call, unused-ignore]
        points,
        weights[:, 0] if weights is not None and is_column else weights,
        others[0] if others else None,
        Method(metric, length, precision, _devices_for(devices, X, targets)),
        log,
        torch.is_grad_enabled(),
    )
    return y[:, None] if is_column else y


def matvec(
    X: Tensor,
    alpha: Tensor | None = None,
    *,
    targets: Tensor | None = None,
    metric: str = "euclidean",
    bandwidth: Bandwidth = None,
    precision: str = "auto",
    devices: Devices = None,
) -> Tensor:
    """`pairsum.matvec`, differentiable once in X, alpha and targets.

    A pair at distance 0 adds nothing to a gradient. A bandwidth that is a tensor gets a gradient
    too, and the default one counts as a constant. The result is float32 if all tensors are floats
    of at most 32 bits, and otherwise float64.
    """
    return _sum(X, alpha, targets, metric, bandwidth, precision, devices, log=False)


def logsumexp(
    X: Tensor,
    log_alpha: Tensor | None = None,
    *,
    targets: Tensor | None = None,
    metric: str = "gaussian",
    bandwidth: Bandwidth = None,
    precision: str = "auto",
    devices: Devices = None,
) -> Tensor:
    """`pairsum.logsumexp`, differentiable as `matvec` is. Its gradients do not underflow either."""
    return _sum(X, log_alpha, targets, metric, bandwidth, precision, devices, log=True)


def energy_distance(
    X: Tensor,
    Y: Tensor,
    *,
    metric: str = "euclidean",
    bandwidth: Bandwidth = None,
    unbiased: bool = False,
    precision: str = "auto",
    devices: Devices = None,
) -> Tensor:
    """`pairsum.energy_distance`, differentiable in X and Y as `matvec` is."""
    (a, b), length = _points_of({"X": X, "Y": Y}, bandwidth)
    if unbiased and min(len(a), len(b)) < 2:
        raise ValueError(f"{'X' if len(a) < 2 else 'Y'} has 1 point, and unbiased=True needs 2")
    method = Method(metric, length, precision, _devices_for(devices, X, Y))
    try:
        statistic: Tensor = EnergyDistance.apply(  # type: ignore[no-untyped-call, unused-ignore]
            a, b, method, bool(unbiased), torch.is_grad_enabled()
        )
    except ValueError:
        # The library counts the rows of the pooled samples.
        if a.isfinite().all() and len(places := b.isfinite().logical_not().nonzero()):
            row, column = places[0].tolist()
            raise ValueError(
                f"Y: row {row}, column {column} (counting from 0) is not finite; remove that row "
                "or replace the value"
            ) from None
        raise
    return statistic
