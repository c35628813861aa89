"""What the estimators have in common."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from pairsum._arrays import refuse_misread, refuse_rounded
from pairsum._call import agree, checked
from pairsum._names import Names, check_row_order, column_order, names_of
from pairsum._solve import ConvergenceError


@contextlib.contextmanager
def in_own_words() -> Iterator[None]:
    """Gives a solve's errors the regressors' names for its arguments."""

    def renamed(error: Exception) -> str:
        text = str(error).replace("max_iterations", "max_iter").replace("ridge=", "alpha=")
        return text.replace("ridge", "ridge (alpha)")

    try:
        yield
    except ConvergenceError as error:
        raise ConvergenceError(renamed(error), error.solution) from None
    except ValueError as error:
        raise ValueError(renamed(error)) from None


def check_beside(X: Any, **arrays: Any) -> None:
    """Checks arrays that have a row for each point, while they still have their names and masks."""
    for name, value in arrays.items():
        refuse_misread(name, value)
        check_row_order(names_of("X", X), names_of(name, value))


_MINKOWSKI = {1: "manhattan", 2: "euclidean"}


def effective_metric(metric: str, p: Any, metric_params: dict[str, Any] | None) -> str:
    others = dict(metric_params or {})
    p = others.pop("p", p)
    if others:
        raise ValueError(f"metric_params has {list(others)}, and no metric here takes more than p")
    if metric == "dot":
        raise ValueError("metric is 'dot', which is no distance; use 'cosine', or pairsum.nearest")
    if metric == "minkowski" and p not in _MINKOWSKI:
        raise ValueError(f"p is {p!r}; give 1 for the Manhattan distance, or 2 for the Euclidean")
    return _MINKOWSKI[p] if metric == "minkowski" else metric


class Estimator(BaseEstimator):  # type: ignore[misc]
    """It has the parameters `comm` and `devices`."""

    _fitted_names = Names("the fitted X")

    def __sklearn_clone__(self) -> Any:
        """A communicator cannot be copied, so the clone shares it."""
        alone = copy.copy(self).set_params(comm=None)
        return BaseEstimator.__sklearn_clone__(alone).set_params(comm=self.comm)

    def _where(self) -> dict[str, Any]:
        return {"comm": self.comm, "devices": self.devices}

    def _validated(self, X: Any, **checks: Any) -> Any:
        return agree(checked(self.comm), lambda: self._validated_here(X, checks))

    def _validated_here(self, X: Any, checks: dict[str, Any]) -> Any:
        refuse_misread("X", X)
        valid = validate_data(self, X, dtype=[np.float64, np.float32], **checks)
        refuse_rounded("X", X, valid[0] if "y" in checks else valid)
        names = names_of("X", X)
        if checks.get("reset", True):
            self._fitted_names = self._fitted_names._replace(columns=names.columns)
            return valid
        # scikit-learn compares only the names of data frames, and only text.
        order = column_order(self._fitted_names, names)
        return valid if order is None else valid[:, order]
