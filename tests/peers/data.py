"""Inputs in host memory."""

from typing import Any

import numpy as np
from cases import Case
from numpy.typing import NDArray

Array = NDArray[Any]
TYPES = {"f64": np.float64, "f32": np.float32}


def uniform_points(case: Case) -> tuple[Array, Array]:
    """Points and alpha."""
    random = np.random.default_rng(0)
    points = random.random((case.points, case.dim))
    alpha = random.random((case.points, case.columns))
    return points.astype(TYPES[case.precision]), alpha.astype(TYPES[case.precision])


def labelled_points(case: Case) -> tuple[Array, Array]:
    """30 Gaussian clusters with a third of their centres' spread, and their labels."""
    random = np.random.default_rng(0)
    labels = random.integers(30, size=case.points)
    centres = random.normal(size=(30, case.dim))
    points = centres[labels] + random.normal(size=(case.points, case.dim)) / 3
    return points.astype(TYPES[case.precision]), labels
