"""The caller's arrays on their way in, and results on their way out."""

from __future__ import annotations

import contextlib
import copy
import sys
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pairsum._foreign import finish_stream, is_a, refuse_torch_func
from pairsum._names import Names, column_order, names_of
from pairsum._native import core

if TYPE_CHECKING:
    from pairsum._kept import Kept

# Any other array has a row for each point of X.
POINTS = ("X", "Y", "targets")

_DLPACK_HOST = (1, 3)  # Ordinary and pinned memory.
_DLPACK_CUDA = (2, 13)  # Ordinary and managed memory.
_DLPACK_DEFAULT_STREAM = 1
_USER_DEFINED = 2  # A value of dtype.isbuiltin.
_EXACT_INTEGERS = 2.0**53  # float64 holds every integer below this.
_VECTORS = (np.ndarray, list, tuple)
_NOT_REAL = (str, bytes, complex, np.complexfloating, np.datetime64, np.ndarray)


class Tensor(Protocol):
    """An array that speaks DLPack, such as PyTorch's or CuPy's."""

    def __dlpack_device__(self) -> tuple[int, int]: ...


class Snapshot(NamedTuple):
    """An array as a call found it, which a later call takes in its place."""

    value: Any
    names: Names


Data: TypeAlias = "ArrayLike | Tensor | Snapshot | Kept"


def _numbers_from_objects(name: str, array: NDArray[Any], columns: Any) -> NDArray[np.float64]:
    kinds = set(map(type, array.flat))
    # float() would also parse text, and drop an imaginary part.
    bad = {k for k in kinds if not hasattr(k, "__float__") or issubclass(k, _NOT_REAL)}
    if bad:
        at = next(i for i, value in enumerate(array.flat) if type(value) in bad)
        row, column = divmod(at, array.size // len(array))
        label = column if columns is None else repr(columns[column])
        raise ValueError(
            f"{name}: row {row}, column {label} holds {array.flat[at]!r}, which is not a real "
            "number; leave out that row or column"
        )
    return array.astype(np.float64)


def _stack_vectors(name: str, cells: NDArray[Any]) -> NDArray[Any]:
    """A column whose cells are vectors, as a matrix with their type."""
    length = next(len(cell) for cell in cells if isinstance(cell, _VECTORS))
    for row, cell in enumerate(cells):
        if not isinstance(cell, _VECTORS) or len(cell) != length:
            found = f"{len(cell)} numbers" if isinstance(cell, _VECTORS) else repr(cell)
            raise ValueError(
                f"{name}: row {row} holds {found}, not a vector of {length}; leave out that row"
            )
    return _to_numpy(name, cells.tolist())


def refuse_misread(name: str, value: Any) -> None:
    """NumPy would drop a mask, and never finish reading an AnnData object."""
    if hasattr(type(value), "var_names"):
        raise ValueError(
            f"{name} is an object of the class {type(value).__name__}; pass one of its arrays, "
            'such as adata.obsm["X_pca"] for points or adata.obs["leiden"] for labels'
        )
    parts = value if isinstance(value, list | tuple) else [value]
    kinds = {kind for kind in set(map(type, parts)) if issubclass(kind, np.ndarray)} - {np.ndarray}
    if kinds and any(np.ma.is_masked(part) for part in parts if type(part) in kinds):
        raise ValueError(f"{name} has masked elements; fill them or leave out their rows")


def refuse_rounded(name: str, value: Any, array: NDArray[Any]) -> None:
    """For an `array` that was made of `value`, whose integers may have become float64."""
    if array.dtype != np.float64 or getattr(getattr(value, "dtype", None), "kind", "") == "f":
        return
    if array.min() > -_EXACT_INTEGERS and array.max() < _EXACT_INTEGERS:
        return
    matrix = array.reshape(len(array), -1)
    large = np.isfinite(matrix) & (abs(matrix) >= _EXACT_INTEGERS)
    # A frame's columns keep their types only if they go to NumPy one by one.
    if names_of(name, value).columns is None or is_a(value, "pairsum._kept", "Kept"):
        value = np.asarray(value, object).reshape(matrix.shape)
    table = value.iloc if is_a(value, "pandas", "DataFrame") else value
    for column in np.flatnonzero(large.any(0)).tolist():
        cells = np.asarray(
            table.column(column) if hasattr(type(table), "column") else table[:, column]
        )
        for row in np.flatnonzero(large[:, column]) if cells.dtype.kind != "f" else ():
            if not isinstance(cells[row], str) and int(cells[row]) != int(matrix[row, column]):
                raise ValueError(
                    f"{name}: row {row}, column {column} (counting from 0) is an integer with more "
                    "digits than float64 holds; subtract a common offset, such as the earliest "
                    "time, or convert the values to float64 to accept that"
                )


def _to_numpy(name: str, value: Any, columns: list[Any] | None = None) -> NDArray[Any]:
    if type(value) is not np.ndarray:
        refuse_misread(name, value)
        # AnnData's dense views have this method too.
        if hasattr(type(value), "toarray") and not isinstance(value, np.ndarray):
            raise ValueError(f"{name} is sparse; pass {name}.toarray(), or a dense embedding")
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a matrix of numbers: {error}") from None
    _check_shape(name, array.shape)
    if array.dtype.kind == "O":
        if array.size == len(array) and any(isinstance(cell, _VECTORS) for cell in array.flat):
            return _stack_vectors(name, array.ravel())
        array = _numbers_from_objects(name, array, columns)
    if array is not value and name in POINTS:
        refuse_rounded(name, value, array)
    dtype = array.dtype
    if dtype.isbuiltin == _USER_DEFINED and np.can_cast(dtype, np.float32):  # Those of ml_dtypes.
        return array if dtype.name == "bfloat16" else array.astype(np.float32)
    if dtype.kind not in "biuf":
        raise ValueError(f"{name} holds {dtype}, not real numbers; convert it to float64")
    return array if array.itemsize <= 8 else array.astype(np.float64)


def _check_shape(name: str, shape: tuple[int, ...]) -> None:
    if len(shape) not in (1, 2):
        raise ValueError(f"{name} has {len(shape)} dimensions; reshape it to one point per row")
    if 0 in shape:
        raise ValueError(f"{name} is empty: its shape is {shape}")


def _lends_memory(value: Any) -> bool:
    """Through DLPack, which cannot describe an array that is spread over several devices."""
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack_device__"):
        return False
    is_spread = is_a(value, "jax", "Array") and len(value.devices()) > 1
    return hasattr(value, "shape") and not is_spread


def _is_plain_tensor(value: Any) -> bool:
    """Whether PyTorch's `to_dlpack` can describe it as it is."""
    torch = sys.modules.get("torch")
    if torch is None or type(value) is not torch.Tensor:
        return False
    refuse_torch_func()
    is_marked = value.requires_grad or value.is_neg() or value.is_conj()
    return (value.is_cuda or value.is_cpu) and value.layout is torch.strided and not is_marked


def refuse_turned(
    name: str, shape: tuple[int, ...], points: tuple[int, ...], axis: int, is_series: bool = False
) -> None:
    """For an array whose `axis` differs from X's: names the turn that would make them fit."""
    ours, theirs = (*points, 1), (*shape, 1)
    if axis == 1 and shape == points[1:]:
        row = f"{name}.to_frame().T" if is_series else f"[{name}] or {name}[None]"
        remedy = f"a vector is points on a line, so for one point pass {row}"
    elif ours[1 - axis] == theirs[axis]:
        remedy = "if X has a point in each column, pass X.T"
    elif ours[axis] == theirs[1 - axis] and len(shape) == 2:
        remedy = f"if {name} has a column for each point, pass {name}.T"
    elif axis == 1 and ours[0] == theirs[0] and len(shape) == len(points):
        remedy = f"if they have a point in each column, pass X.T and {name}.T"
    else:
        return
    rule = "the same features in their columns" if axis else "one row for each point"
    raise ValueError(f"{name} has the shape {shape} and X {points}, but they need {rule}; {remedy}")


class Array:
    """A vector or matrix that the library can read where it lies."""

    def __init__(self, name: str, value: Any) -> None:
        self.name = name
        # A small call would feel the general way's many questions.
        self._is_plain_tensor = _is_plain_tensor(value)
        if self._is_plain_tensor:
            self.names, self._is_fixed = Names(name), False
            self.gpu: int | None = value.get_device() if value.is_cuda else None
            self.value = value
            self.shape: tuple[int, ...] = tuple(value.shape)
            _check_shape(name, self.shape)
            return
        self.names = names_of(name, value)
        if isinstance(value, Snapshot):
            value, self.names = value.value, value.names._replace(owner=name)
        self._is_fixed = isinstance(value, np.memmap) and value.mode == "r"
        self.gpu = None
        if _lends_memory(value):
            if is_a(value, "torch", "Tensor"):
                refuse_torch_func()
                value = value.resolve_neg()  # DLPack has no place for a pending sign.
            _check_shape(name, tuple(value.shape))
            kind, number = value.__dlpack_device__()
            if kind in _DLPACK_CUDA:
                self.gpu = int(number)
            elif kind not in _DLPACK_HOST:
                raise ValueError(f"{name} is on a device that is not CUDA's; move it to the CPU")
        else:
            value = _to_numpy(name, value, self.names.columns)
        self.value, self.shape = value, tuple(value.shape)
        self._is_plain_tensor = _is_plain_tensor(value)

    def model(self) -> Array:
        """An array of this kind and shape that holds nothing, for `empty_result`."""
        model = copy.copy(self)
        model.value = self.empty_result((1,))
        return model

    def snapshot(self) -> Snapshot:
        """A copy, unless the array maps a file read-only, which may be larger than memory."""
        return Snapshot(self.value if self._is_fixed else copy.deepcopy(self.value), self.names)

    def match_columns(self, points: Names) -> None:
        """Puts a data frame's columns in the order of the points' columns of the same names."""
        if order := column_order(points, self.names):
            self.value = self.value[:, order]
            self.names = self.names._replace(columns=points.columns)

    def borrow(self, stream: int) -> core.Matrix:
        """A view of the array, ready for work on `stream` once `finish_writes` has returned."""
        if self._is_plain_tensor:
            capsule = sys.modules["torch"].utils.dlpack.to_dlpack(self.value)
            return core.borrow_dlpack(capsule, self.name)
        if isinstance(self.value, np.ndarray):
            return core.borrow_numpy(self.value, self.name)
        try:
            # TensorFlow refuses any stream, and instead waits until its GPU is idle.
            if self.gpu is None or is_a(self.value, "tensorflow", "Tensor"):
                capsule = self.value.__dlpack__()
            else:
                with self._on_its_gpu():
                    capsule = self.value.__dlpack__(stream=stream or _DLPACK_DEFAULT_STREAM)
        except BufferError as error:
            raise ValueError(f"{self.name}: {error}") from None
        return core.borrow_dlpack(capsule, self.name)

    def finish_writes(self) -> bool:
        """Whether it waited for PyTorch's stream, which then serves all tensors on that GPU."""
        if not self._is_plain_tensor or self.gpu is None:
            return False
        finish_stream(self.gpu)
        return True

    def empty_result(self, shape: tuple[int, ...], dtype: str = "float64") -> Any:
        """Room for a result, of this array's kind and on its device."""
        if is_a(self.value, "torch", "Tensor"):
            return self.value.new_empty(shape, dtype=getattr(sys.modules["torch"], dtype))
        if is_a(self.value, "cupy", "ndarray"):
            with self._on_its_gpu():
                return sys.modules["cupy"].empty(shape, dtype)
        return np.empty(shape, dtype)

    def move_result(self, result: NDArray[Any]) -> Any:
        """The result as an array of this one's kind, on its device."""
        if is_a(self.value, "torch", "Tensor"):
            return sys.modules["torch"].from_numpy(result).to(self.value.device)
        if is_a(self.value, "cupy", "ndarray"):
            with self._on_its_gpu():
                return sys.modules["cupy"].asarray(result)
        return result

    def _on_its_gpu(self) -> Any:
        if is_a(self.value, "torch", "Tensor"):
            return sys.modules["torch"].cuda.device(self.gpu)
        if is_a(self.value, "cupy", "ndarray"):
            return sys.modules["cupy"].cuda.Device(self.gpu)
        return contextlib.nullcontext()
