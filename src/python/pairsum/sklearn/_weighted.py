"""Kernel ridge regression in which each point has a weight."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.linalg import LinearOperator, cg

from pairsum._operator import Operator


def solve_weighted(
    kernel: Operator, y: NDArray[Any], weights: NDArray[Any], ridge: float, tol: float, limit: int
) -> tuple[NDArray[Any], int, float]:
    """The coefficients, and the iterations and the true relative residual of the worst column.

    The system is K + ridge/weights, scaled from both sides to a diagonal of ones. That allows
    weights of 0, and keeps a heavy point from hiding the others' residuals.
    """
    diagonal = np.where(weights > 0, weights + ridge, 1)
    roots, ridges = np.sqrt(weights / diagonal), np.where(weights > 0, ridge / diagonal, 1)
    system = LinearOperator(
        kernel.shape, lambda z: roots * (kernel @ (roots * z)) + ridges * z, dtype=np.float64
    )

    def solve_column(column: NDArray[Any]) -> tuple[NDArray[Any], int, float]:
        # At this scale no square overflows or underflows.
        scale = abs(roots * column).max()
        if scale == 0:
            return np.zeros(len(column)), 0, 0.0
        values = roots * column / scale
        steps: list[None] = []
        # The running estimate of the residual may be a little below the true one.
        z = cg(system, values, rtol=tol / 2, maxiter=limit, callback=lambda _: steps.append(None))[
            0
        ]
        residual = np.linalg.norm(values - system @ z) / np.linalg.norm(values)
        return scale * roots * z, len(steps), float(residual)

    columns, iterations, residuals = zip(*map(solve_column, np.c_[y].T), strict=True)
    return np.transpose(columns).reshape(y.shape), max(iterations), float(np.max(residuals))
