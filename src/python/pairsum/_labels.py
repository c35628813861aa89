"""Labels of any type as the integers that the library takes."""

import math
import numbers
import re
import unicodedata
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pairsum._arrays import refuse_misread, refuse_turned
from pairsum._call import Call
from pairsum._foreign import is_a
from pairsum._names import check_row_order, names_of

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_DIGITS = re.compile(r"(?=\d)0*(\d*)", re.ASCII)


def _place_in_order(label: Any) -> tuple[float, str, str]:
    """The command's order: numbers by value, and then text, in which "c2" comes before "c10".

    The order of the groups decides a result's last bits, and the permutations that a seed gives.
    """
    text = label.decode(errors="replace") if isinstance(label, bytes) else str(label)
    text = unicodedata.normalize("NFC", text)
    value = float(text) if _NUMBER.fullmatch(text) else math.inf
    return value, _DIGITS.sub(lambda run: f"{len(run[1]):06}{run[1]}", text), text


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


def _in_order(names: list[Any]) -> list[Any]:
    are_numbers = all(issubclass(kind, numbers.Real) for kind in set(map(type, names)))
    return sorted(names, key=None if are_numbers else _place_in_order)


def _numbered(labels: list[Any], names: list[Any]) -> NDArray[np.int64]:
    codes = {label: code for code, label in enumerate(names)}
    return np.fromiter(map(codes.__getitem__, labels), np.int64, len(labels))


def encode(labels: Any, X: tuple[int, ...], name: str) -> tuple[NDArray[np.int64], list[Any]]:
    """Each point's group number, and each group's label. `X` is the shape of the points."""
    if not isinstance(labels, np.ndarray):  # An array's masked label becomes None.
        refuse_misread(name, labels)
    labels, points = _as_array(labels), X[0]
    shape = tuple(getattr(labels, "shape", None) or np.shape(labels))
    if shape not in ((points,), (points, 1)):
        if len(shape) == 1:
            refuse_turned(name, shape, X, 0)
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
    names = _in_order(names)
    return _numbered(values, names), names


def share(
    call: Call, labels: Any, name: str = "labels", optional: bool = False
) -> tuple[NDArray[np.int64], list[Any]]:
    """Encodes the labels of the rows of X that this rank gives. All ranks get all names."""
    rows = call.rows("X") if call.is_root or call.is_local else 0

    def read() -> tuple[NDArray[np.int64], list[Any]]:
        if call.is_local and rows == 0 and labels is not None and len(labels) > 0:
            raise ValueError(f"{name}: a rank without rows gave some; give one label per point")
        if rows == 0 or (optional and labels is None):
            return np.empty(0, np.int64), []
        check_row_order(call.points, names_of(name, labels))
        return encode(labels, (rows, *call.shapes["X"][1:]), name)

    codes, own = call.agree(read)
    if not call.is_local:
        return codes, call.from_root(own)
    call.check_joined_order(name, names_of(name, labels))
    by_rank = call.from_all(own)
    kinds = [{(isinstance(n, str), isinstance(n, bytes)) for n in part} for part in by_rank if part]
    if kinds and not set.intersection(*kinds):
        raise ValueError(
            f"{name}: their type differs between ranks, as 1 and '1' do; give all one type"
        )
    names = _in_order(list(dict.fromkeys(each for theirs in by_rank for each in theirs)))
    return _numbered(own, names)[codes], names
