"""Kernel ridge regression that never stores its kernel matrix, checked against scikit-learn."""

import numpy as np
import pairsum
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.datasets import load_diabetes
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import train_test_split

RIDGE = 0.1

X, X_new, y, y_new = train_test_split(*load_diabetes(return_X_y=True), random_state=0)

kernel = pairsum.Operator(X, metric="gaussian")  # The bandwidth is the median distance.
system = LinearOperator(kernel.shape, lambda v: kernel @ v + RIDGE * v, dtype=kernel.dtype)
weights, failed = cg(system, y, rtol=1e-10)
assert not failed and kernel.bandwidth is not None
predicted = pairsum.matvec(X, weights, targets=X_new, metric="gaussian", bandwidth=kernel.bandwidth)

dense = KernelRidge(alpha=RIDGE, kernel="rbf", gamma=0.5 / kernel.bandwidth**2).fit(X, y)
np.testing.assert_allclose(predicted, dense.predict(X_new), rtol=1e-6)
print(f"bandwidth {kernel.bandwidth:.4f}, error {np.sqrt(np.mean((predicted - y_new) ** 2)):.1f}")
print("The predictions equal scikit-learn's.")
