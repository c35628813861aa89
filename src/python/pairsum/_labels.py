"""Labels of any type as the integers that the library takes."""

import contextlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pairsum._call import Call
from pairsum._foreign import is_a
from pairsum._names import check_row_order, names_of


def _is_missing(label: Any) -> bool:
    try:
        return label is None or bool(label != label)
    except TypeError:  # pandas.NA has no truth value.
        return True


def _as_array(labels: Any) -> Any:
    """Something with `tolist`, in which each label keeps its type."""
    if is_a(labels, "h5py", "Dataset"):  # It cannot read numbers as objects.
        return np.asarray(labels)
    if is_a(labels, "pyarrow", "Table") and labels.num_columns == 1:
        labels = labels.column(0)
    if is_a(labels, "pyarrow", "ChunkedArray"):  # NumPy would turn a null category into another.
        labels = labels.to_pylist()
    return labels if hasattr(labels, "tolist") else np.asarray(labels, dtype=object)


def encode(labels: Any, points: int, name: str = "labels") -> tuple[NDArray[np.int64], list[Any]]:
    """Each point's group number, and each group's label."""
    labels = _as_array(labels)
    shape = tuple(getattr(labels, "shape", None) or np.shape(labels))
    if shape not in ((points,), (points, 1)):
        raise ValueError(
            f"{name} has the shape {shape}, and X has {points} points; give one label per point"
        )
    values = labels.tolist() if len(shape) == 1 else labels[:, 0].tolist()
    try:
        names = list(dict.fromkeys(values))
    except TypeError as error:
        raise ValueError(f"{name} must be numbers or text: {error}") from None
    if any(map(_is_missing, names)):
        row = next(row for row, label in enumerate(values) if _is_missing(label))
        raise ValueError(f"{name}: row {row} has no label; leave out the unlabelled rows")
    with contextlib.suppress(TypeError):  # Labels of mixed types have no order.
        names = sorted(names)
    numbers = {label: number for number, label in enumerate(names)}
    return np.fromiter(map(numbers.__getitem__, values), np.int64, points), names


def share(
    call: Call, labels: Any, name: str = "labels", optional: bool = False
) -> tuple[NDArray[np.int64], list[Any]]:
    """Encodes rank 0's labels for X. Other ranks get only the names."""

    def read() -> tuple[NDArray[np.int64], list[Any]]:
        if not call.is_root or (optional and labels is None):
            return np.empty(0, np.int64), []
        check_row_order(call.points, names_of(name, labels))
        return encode(labels, call.shapes["X"][0], name)

    codes, names = call.agree(read)
    return codes, call.from_root(names)
