"""Lloyd's k-means on 1,797 handwritten digits, where `nearest` assigns the points to centres."""

import numpy as np
import pairsum
from sklearn.datasets import load_digits

X, _ = load_digits(return_X_y=True)

centres = X[:10].copy()
clusters = np.full(len(X), -1)
while True:
    rows, squares = pairsum.nearest(centres, targets=X, metric="sqeuclidean")
    if np.array_equal(rows[:, 0], clusters):
        break
    clusters = rows[:, 0]
    for cluster in np.unique(clusters):
        centres[cluster] = X[clusters == cluster].mean(axis=0)

print(f"cluster sizes {np.bincount(clusters)}, sum of squares {squares.sum():.3f}")
