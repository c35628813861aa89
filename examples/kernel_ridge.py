"""Kernel ridge regression that never stores its kernel matrix, checked against scikit-learn."""

import numpy as np
import sklearn.kernel_ridge
from pairsum.sklearn import KernelRidge
from sklearn.datasets import load_diabetes
from sklearn.model_selection import GridSearchCV, train_test_split

X, X_new, y, y_new = train_test_split(*load_diabetes(return_X_y=True), random_state=0)

grid = {"alpha": [0.01, 0.1, 1.0], "bandwidth": [0.1, 0.3, 1.0]}
model = GridSearchCV(KernelRidge(tol=1e-10), grid, cv=3).fit(X, y).best_estimator_
predicted = model.predict(X_new)
error = np.sqrt(np.mean((predicted - y_new) ** 2))
print(f"ridge {model.alpha}, bandwidth {model.bandwidth_}, error {error:.1f}")

dense = sklearn.kernel_ridge.KernelRidge(model.alpha, kernel="rbf", gamma=0.5 / model.bandwidth_**2)
np.testing.assert_allclose(predicted, dense.fit(X, y).predict(X_new), rtol=1e-6)
print("The predictions equal scikit-learn's.")
