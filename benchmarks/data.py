"""Inputs in host memory."""

from functools import cache
from typing import Any

import numpy as np
from cases import REAL_DATA, Case
from numpy.typing import NDArray

Array = NDArray[Any]
TYPES = {"f64": np.float64, "f32": np.float32}


@cache
def patches(count: int) -> Array:
    """Shuffled 8 x 8 colour patches of scikit-learn's two sample photographs, divided by 255.

    The photographs are by danielbuechele and vultilion on Flickr, under CC BY 2.0.
    """
    from sklearn.datasets import load_sample_images
    from sklearn.feature_extraction.image import extract_patches_2d

    every = np.concatenate(
        [extract_patches_2d(each, (8, 8)) for each in load_sample_images().images]
    )
    chosen = np.random.default_rng(0).permutation(len(every))[:count]
    return every[chosen].reshape(count, -1) / 255


def principal_components(points: Array, count: int) -> Array:
    centred = points - points.mean(axis=0)
    return centred @ np.linalg.eigh(centred.T @ centred)[1][:, : -count - 1 : -1]


def real_points(case: Case) -> Array:
    """The patches, or their first principal components."""
    points = patches(case.points)
    if case.data == "components":
        points = principal_components(points, case.dim)
    return points.astype(TYPES[case.precision])


def points_and_alpha(case: Case) -> tuple[Array, Array]:
    """The points are real or uniform."""
    random = np.random.default_rng(0)
    points = real_points(case) if case.data in REAL_DATA else random.random((case.points, case.dim))
    alpha = random.random((case.points, case.columns))
    return points.astype(TYPES[case.precision]), alpha.astype(TYPES[case.precision])


def labelled_points(case: Case) -> tuple[Array, Array]:
    """30 Gaussian clusters with a third of their centres' spread, and their labels."""
    random = np.random.default_rng(0)
    labels = random.integers(30, size=case.points)
    centres = random.normal(size=(30, case.dim))
    points = centres[labels] + random.normal(size=(case.points, case.dim)) / 3
    return points.astype(TYPES[case.precision]), labels


def cell_types(count: int, spread: float) -> Array:
    """Like 50 principal components of an atlas: 30 types with this spread, and 40 kinds of each."""
    random = np.random.default_rng(0)
    kinds = spread * random.normal(size=(30, 1, 50)) + random.normal(size=(30, 40, 50))
    points = random.standard_normal((count, 50), np.float32)
    points += kinds.reshape(-1, 50).astype(np.float32)[random.integers(1200, size=count)]
    return points / np.sqrt(np.arange(1, 51, dtype=np.float32))


def places(count: int) -> Array:
    """Latitudes and longitudes around 2,000 towns, with a spread of one degree."""
    random = np.random.default_rng(0)
    north = np.degrees(np.arcsin(random.uniform(-0.8, 0.9, 2000)))
    towns = np.c_[north, random.uniform(-170, 170, 2000)]
    return towns[random.integers(2000, size=count)] + random.normal(size=(count, 2))
