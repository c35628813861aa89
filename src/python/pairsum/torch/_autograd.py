"""The forward and backward passes. Points are matrices here, and weights vectors or matrices.

The library differentiates a sum by its target. Every metric is symmetric, so the gradient by the
points is that of the sum with the roles of points and targets swapped.
"""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from pairsum.torch._operator import Method, Operator


def _result_type(*tensors: Tensor | None) -> torch.dtype:
    """Sums overflow float16, so it is float32 or float64."""
    types = (t.dtype for t in tensors if t is not None)
    narrow = all(each.is_floating_point and each != torch.float64 for each in types)
    return torch.float32 if narrow else torch.float64


def _refuse_second_derivatives() -> None:
    if torch.is_grad_enabled():
        raise RuntimeError("pairsum.torch has no second derivatives; leave out create_graph=True")


def _add(total: Tensor | None, term: Tensor) -> Tensor:
    return term if total is None else total + term


def _times(gradient: Tensor, factors: Tensor, like: Tensor) -> Tensor:
    """Each row times its factor, rounded once to the type of the points that it belongs to."""
    real = torch.promote_types(like.dtype, torch.float32)
    return torch.mul(gradient, factors[:, None], out=torch.empty_like(gradient, dtype=real))


def _columns(matrix: Tensor) -> tuple[Tensor, ...]:
    return (matrix,) if matrix.dim() == 1 else matrix.unbind(1)


def _back_through_sum(
    swapped: Operator, g: Tensor, alpha: Tensor | None, points: Tensor | None
) -> tuple[Tensor, Tensor | None]:
    """For one column, the gradients of g·y by alpha and, if they are given, by the points."""
    if points is None:
        return swapped.apply(g, False), None
    by_alpha, gradient = swapped.apply_with_gradient(g, False)
    return by_alpha, gradient if alpha is None else _times(gradient, alpha, points)


def _back_through_log_sum(
    swapped: Operator, g: Tensor, log_alpha: Tensor | None, log_y: Tensor, by_points: bool
) -> tuple[Tensor, Tensor | None]:
    """The same for g·ln y. Its weights g / y have logarithms only one sign at a time."""
    least, most = torch.stack(g.aminmax()).tolist()
    if not math.isfinite(least) or not math.isfinite(most):
        raise ValueError("the gradient of ln y is not finite")
    signs = [1] if least >= 0 else [-1] if most <= 0 else [1, -1]
    by_log_alpha: Any = None
    by_each_point = None
    for sign in signs:
        logs = (g if sign > 0 else -g).double().log() - log_y
        # The other sign gives NaN, and so may a sum whose weights are all 0.
        logs.nan_to_num_(-math.inf, -math.inf, -math.inf)
        if by_points:
            sums, gradient = swapped.apply_with_gradient(logs, log=True)
        else:
            sums = swapped.apply(logs, log=True)
        shares = (sums if log_alpha is None else sums.add_(log_alpha)).exp_()
        if sign < 0:
            shares.neg_()
        by_log_alpha = _add(by_log_alpha, shares)
        if by_points:
            by_each_point = _add(by_each_point, gradient.mul_(shares[:, None]))
    return by_log_alpha, by_each_point


class Sum(Function):  # type: ignore[misc, unused-ignore]
    """y, or with `log` ln y for the logarithms of the weights."""

    @staticmethod
    def forward(
        ctx: Any,
        points: Tensor,
        weights: Tensor | None,
        targets: Tensor | None,
        method: Method,
        log: bool,
        records: bool,
    ) -> Tensor:
        operator = Operator(points, targets, method)
        ctx.moves_targets = records and ctx.needs_input_grad[0 if targets is None else 2]
        # Many columns' gradients wait for the backward pass, which adds them up one by one.
        gradient = None
        real = _result_type(points, weights, targets)
        if ctx.moves_targets and (weights is None or weights.dim() == 1):
            y, gradient = operator.apply_with_gradient(weights, log)
        else:
            y = operator.apply(weights, log)
        ctx.serves_again = any(ctx.needs_input_grad[:2]) or (ctx.moves_targets and gradient is None)
        ctx.operator = operator if records and ctx.serves_again else None
        ctx.method, ctx.log = method._replace(bandwidth=operator.bandwidth), log
        ctx.save_for_backward(points, weights, targets, y if log else None, gradient)
        # The saved logarithms must outlast the caller's changes to the result.
        return y.to(real, copy=log)

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> tuple[Tensor | None, ...]:
        _refuse_second_derivatives()
        saved = ctx.saved_tensors
        try:
            gradients = Sum._gradients(ctx, g, *saved)
        except ValueError:
            if g.isfinite().all():
                raise
            # A loss scaler looks for an overflow in the gradients, and then skips the step.
            wanted = zip(saved[:3], ctx.needs_input_grad, strict=False)
            gradients = [torch.full_like(each, math.nan) if it else None for each, it in wanted]
        return *gradients, None, None, None

    @staticmethod
    def _gradients(
        ctx: Any,
        g: Tensor,
        points: Tensor,
        weights: Tensor | None,
        targets: Tensor | None,
        log_y: Tensor | None,
        gradient: Tensor | None,
    ) -> list[Tensor | None]:
        wants_points, wants_weights = ctx.needs_input_grad[:2]
        # A loss that is kept must not keep the GPU's copy of the points.
        operator, ctx.operator = ctx.operator, None
        if operator is None and ctx.serves_again:
            operator = Operator(points, targets, ctx.method)
        alphas = [None] if weights is None else _columns(weights)
        columns = list(zip(_columns(g), alphas, strict=True))
        by_points = by_targets = None
        rows = points if targets is None else targets
        for column, alpha in columns if ctx.moves_targets and gradient is None else ():
            own = operator.apply_with_gradient(alpha, ctx.log)[1]
            by_targets = _add(by_targets, _times(own, column, rows))
        by_columns = []
        if wants_points or wants_weights:
            swapped = operator if targets is None else operator.transpose()
            for index, (column, alpha) in enumerate(columns):
                if log_y is None:
                    by_alpha, moved = _back_through_sum(
                        swapped, column, alpha, points if wants_points else None
                    )
                else:
                    logs = _columns(log_y)[index]
                    by_alpha, moved = _back_through_log_sum(
                        swapped, column, alpha, logs, wants_points
                    )
                by_columns.append(by_alpha)
                if moved is not None:
                    by_points = _add(by_points, moved)
        if gradient is not None:  # It comes last, since the library would wait for it.
            by_targets = _times(gradient, g, rows)
        by_weights = None
        if wants_weights:
            by_weights = by_columns[0] if g.dim() == 1 else torch.stack(by_columns, 1)
        if targets is None and by_targets is not None:
            return [_add(by_points, by_targets), by_weights, None]
        return [by_points, by_weights, by_targets]


class EnergyDistance(Function):  # type: ignore[misc, unused-ignore]
    """The statistic is a quadratic form of the pooled samples, so one set-up serves it all.

    Each sample's rows are summed with the weights -1/n or -1/(n - 1) on that sample and 1/m on the
    other. Without `unbiased` the two columns of weights differ only in sign, so one pass serves.
    """

    @staticmethod
    def forward(
        ctx: Any, a: Tensor, b: Tensor, method: Method, unbiased: bool, records: bool
    ) -> Tensor:
        n, m, real = a.shape[0], b.shape[0], _result_type(a, b)
        operator = Operator(torch.cat([a, b]), None, method)
        wants_gradient = records and any(ctx.needs_input_grad)

        def sums(on_a: float, on_b: float) -> tuple[Tensor, Any]:
            weights = torch.full((n + m,), on_b, dtype=torch.float64, device=a.device)
            weights[:n].fill_(on_a)
            if wants_gradient:
                return operator.apply_with_gradient(weights, False)
            return operator.apply(weights, log=False), None

        of_a = sums(-1 / (n - unbiased), 1 / m)
        of_b = sums(-1 / n, 1 / (m - 1)) if unbiased else of_a
        is_kernel = operator.bandwidth is not None
        ctx.sign = -1 if is_kernel else 1
        means = of_a[0][:n].mean(), of_b[0][n:].mean()
        statistic = means[is_kernel] - means[not is_kernel]
        if unbiased and is_kernel:  # The diagonal is 1, and is to be left out.
            statistic -= 1 / (n - 1) + 1 / (m - 1)
        if wants_gradient:
            ctx.save_for_backward(of_a[1][:n], of_b[1][n:])
        return statistic.to(real)

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> tuple[Tensor | None, ...]:
        _refuse_second_derivatives()
        # A point is both a target and a source, hence the 2.
        by_samples = [
            (gradient * g).mul_(ctx.sign * factor / gradient.shape[0]) if wanted else None
            for gradient, factor, wanted in zip(
                ctx.saved_tensors, (2, -2), ctx.needs_input_grad, strict=False
            )
        ]
        return *by_samples, None, None, None
