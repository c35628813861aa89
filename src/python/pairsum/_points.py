"""Points that stay prepared from call to call."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pairsum._arrays import Data
from pairsum._call import Call
from pairsum._foreign import is_a
from pairsum._kept import Kept
from pairsum._native import core
from pairsum._settings import Communicator, Devices, choose


class Points(Kept):
    """A copy of X that every function takes in place of X or targets.

    A call prepares what it needs of the points, and later calls find that ready. Results are of
    the kind that X would have given. It can be pickled, and is then prepared anew.

    Args:
        X: N points, one per row. A file that is mapped read-only is not copied.
        precision: What a call's "auto" stands for.
        comm: As for `matvec`. Calls with these points use it unless they name another.
        local: Each rank gives only its own rows, perhaps none, and they are numbered in rank
            order. Weights, labels and results by point are then that rank's too.
        devices: As `comm`.
        distribution: "replicated" gives every rank all points, "sharded" gives each a share, and
            "auto" shards them if they do not fit.
        memory_limit: The most bytes that a call takes on each rank, besides the copy.
    """

    def __init__(
        self,
        X: Data | None,
        *,
        precision: str = "auto",
        comm: Communicator = None,
        local: bool = False,
        devices: Devices = None,
        distribution: str = "auto",
        memory_limit: int | None = None,
    ) -> None:
        choose("precision", precision, core.Precision)
        choose("distribution", distribution, core.Distribution)
        if memory_limit is not None and not (
            isinstance(memory_limit, numbers.Integral) and 0 < int(memory_limit) < 2**63
        ):
            raise ValueError(f"memory_limit is {memory_limit!r}; give a number of bytes, or None")
        call = Call(comm, {"X": X}, devices=devices, local=["X"] if local else [])
        if comm is not None and not call.is_local:
            core.Points(call.session, call.matrices["X"])  # It refuses rows that differ by rank.
        kept = call.keep("X")
        super().__init__(kept._snapshot if isinstance(kept, Kept) else kept, call.comm)
        columns = call.from_root(call.points.columns)
        self._columns = self._columns if self._snapshot else columns
        self._precision, self._distribution = precision, distribution
        self._memory_limit = int(memory_limit or 0)
        self._devices = call.devices
        self._local = call.comm is not None and (local or getattr(kept, "_local", False))
        self._shape = (call.rows("X"), *call.shapes["X"][1:])
        if not call.is_root and not self._local and "X" in call.arrays:
            self._array = call.arrays["X"].model()
        self._matrix("X", call.session)

    @property
    def shape(self) -> tuple[int, ...]:
        """That of X, which for local points has only this rank's rows."""
        return self._shape

    def __len__(self) -> int:
        return self._shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if self._snapshot is None or copy is False:
            raise ValueError("Points give their values only as a copy, and only on rank 0")
        value = self._snapshot.value
        if is_a(value, "torch", "Tensor"):
            value = (value.float() if value.element_size() == 2 else value).cpu().numpy()
        return np.array(value.get() if is_a(value, "cupy", "ndarray") else value, dtype)

    def __repr__(self) -> str:
        return f"<pairsum.Points {'×'.join(map(str, self._shape))}>"
