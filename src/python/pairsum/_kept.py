"""A copy of some points, and what the library has prepared of them."""

from __future__ import annotations

import copy
from typing import Any

from pairsum._arrays import Array, Snapshot
from pairsum._native import core
from pairsum._settings import Communicator


class Kept:
    """What a call takes in place of an array. `pairsum.Points` is its public form.

    Rank 0's snapshot counts, and the others may have None, unless each has its own rows. The first
    call prepares it.
    """

    _precision = "auto"
    _distribution = "auto"
    _memory_limit = 0
    _local = False
    _devices: str | None = None

    def __init__(self, snapshot: Snapshot | None, comm: Communicator) -> None:
        self._snapshot, self._comm = snapshot, comm
        self._columns = None if snapshot is None else snapshot.names.columns
        self._array: Array | None = None
        self._bound: tuple[core.Session, core.Points] | None = None

    def _reordered(self, snapshot: Snapshot | None) -> Kept:
        """The same points and choices, with the columns in the order of the snapshot."""
        twin = copy.copy(self)
        Kept.__init__(twin, snapshot, self._comm)
        return twin

    def _as_array(self, name: str) -> Array | None:
        if self._array is None and self._snapshot is not None:
            self._array = Array(name, self._snapshot)
        array = copy.copy(self._array)
        if array is not None:
            array.name, array.names = name, array.names._replace(owner=name)
        return array

    def _matrix(self, name: str, session: core.Session) -> core.Matrix:
        """Collective, the first time in a session."""
        if self._bound is None or self._bound[0] is not session:
            array = None if self._snapshot is None else self._as_array(name)
            matrix = array.borrow(session.stream) if array else core.Matrix()
            if array:
                array.finish_writes()
            matrix.local = self._local
            self._bound = session, core.Points(session, matrix)
        return self._bound[1].matrix(name)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_array": None, "_bound": None}
