"""What every call does with its arrays, alone or on all the ranks of a communicator."""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection
from typing import Any, TypeVar

import numpy as np

from pairsum._arrays import POINTS, Array, Snapshot, refuse_turned
from pairsum._coordinates import is_latlon, latitudes_first
from pairsum._kept import Kept
from pairsum._names import Names, check_row_order, in_order, index_sums, refuse_row_order
from pairsum._native import core
from pairsum._sessions import session_for
from pairsum._settings import Bandwidth, Communicator, Devices, device_list, settings_of

T = TypeVar("T")


def _is_empty(value: Any) -> bool:
    is_sized = isinstance(value, list | tuple) or len(getattr(value, "shape", ())) > 0
    return is_sized and not isinstance(value, Kept) and len(value) == 0


def checked(comm: Communicator) -> Communicator:
    if comm is not None:
        mpi = sys.modules.get("mpi4py.MPI")
        if mpi is None or not isinstance(comm, mpi.Intracomm):
            raise ValueError(f"comm is {comm!r}; give an mpi4py communicator, or None")
        if not comm or not mpi.Is_initialized() or mpi.Is_finalized():
            raise ValueError("the communicator is null or freed, or MPI is not running")
    return comm


def agree(comm: Communicator, work: Callable[[], T]) -> T:
    """Runs `work`. If it fails on any rank it fails on all, so that none is left waiting."""
    if comm is None:
        return work()
    try:
        result = work()
    except Exception as error:
        comm.allgather((isinstance(error, ValueError), str(error)))
        raise
    for is_bad_input, message in filter(None, comm.allgather(None)):
        raise ValueError(message) if is_bad_input else RuntimeError(message)
    return result


class Call:
    """The named arrays of one call, and the session that serves them.

    Rank 0's arrays count, and it must give `required`. On other ranks they may be None, and
    otherwise say what kind of array the result is, and points must then be the same. A call
    without X may give the names of the points that alpha's rows stand for.

    Each rank has its own rows of local `Points`, of the weights and values that go with local X,
    and of the arrays that are named in `local`.
    """

    def __init__(
        self,
        comm: Communicator,
        required: dict[str, Any],
        optional: dict[str, Any] | None = None,
        session: core.Session | None = None,
        points: Names | None = None,
        devices: Devices = None,
        local: Collection[str] = (),
        coordinates: str | None = None,
    ) -> None:
        given = required | (optional or {})
        self._coordinates = coordinates
        self._kept = {name: value for name, value in given.items() if isinstance(value, Kept)}
        self.devices = device_list(devices)
        for kept in self._kept.values():
            comm = kept._comm if comm is None else comm
            if comm is None and self.devices is None:
                self.devices = kept._devices
        if comm is not None and self.devices is not None:
            raise ValueError("devices is for a process alone; with a communicator, leave it out")
        self.comm = checked(comm)
        self.is_root = comm is None or comm.Get_rank() == 0
        if coordinates == "latlon":
            given = self.agree(lambda: latitudes_first(given))
        self._local = self._find_local(given, local)
        self.arrays = self.agree(lambda: self._read(required, given))
        if "X" in self.arrays and (self.is_root or "X" in self._local):
            points = self.arrays["X"].names
        #: Other ranks than 0 have only the columns, unless the points are local.
        self.points = points or Names("X")
        #: Those of rank 0's arrays, or of all ranks' rows together.
        self.shapes = self.from_root({name: array.shape for name, array in self.arrays.items()})
        for name in sorted(self._local):
            self._join(name, name in required)
            if name not in POINTS:
                self.check_joined_order(
                    name, self.arrays[name].names if name in self.arrays else None
                )
        if comm is not None:  # All ranks' points follow the columns that only rank 0 may know.
            self.points = self.points._replace(columns=self.from_root(self.points.columns))
        gpus = [array.gpu for array in self.arrays.values() if array.gpu is not None]
        self.session = session or session_for(gpus[0] if gpus else None, comm, self.devices)
        self._ready = set.intersection(*self.from_all(self.agree(self._match)))
        self.matrices = self.agree(self._borrow)
        for name in sorted(self._ready):
            self.matrices[name] = self._kept[name]._matrix(name, self.session)

    def agree(self, work: Callable[[], T]) -> T:
        return agree(self.comm, work)

    def rows(self, name: str = "targets") -> int:
        """This rank's part of the rows of an array. Without targets, X stands for them."""
        name = name if name in self.shapes else "X"
        if name not in self._local:
            return self.shapes[name][0]
        return self.arrays[name].shape[0] if name in self.arrays else 0

    def from_root(self, value: T) -> T:
        shared: T = value if self.comm is None else self.comm.bcast(value)
        return shared

    def from_all(self, value: T) -> list[T]:
        return [value] if self.comm is None else self.comm.allgather(value)

    @property
    def is_local(self) -> bool:
        """Whether each rank has its own rows of X."""
        return "X" in self._local

    def settings(self, metric: str, bandwidth: Bandwidth, precision: str) -> core.Settings:
        """With what rank 0's `Points` have chosen, X's before the targets'."""
        choices = [(k._precision, k._distribution, k._memory_limit) for k in self._kept.values()]
        # Points without names are paired in order, so those of the others then stand for theirs.
        named = [array.names.columns for name, array in self.arrays.items() if name in POINTS]
        named = [self.points.columns, *named, *(kept._columns for kept in self._kept.values())]
        columns, choices = self.from_root((next(filter(None, named), None), choices))
        for own, _, _ in choices:
            precision = own if precision == "auto" else precision
        bandwidth = in_order(Names(self.points.owner, columns), "bandwidth", bandwidth)
        settings = settings_of(metric, bandwidth, precision)
        settings.latlon = is_latlon(self._coordinates, columns)
        for _, distribution, memory_limit in reversed(choices):
            settings.memory_limit = memory_limit or settings.memory_limit
            if distribution != "auto":
                settings.distribution = core.Distribution[distribution]
        return settings

    def keep(self, name: str) -> Snapshot | Kept | None:
        """What a later call takes in place of an array that was given: a copy, on rank 0."""
        if name in self._ready:
            return self._kept[name]
        is_held = (self.is_root or name in self._local) and name in self.arrays
        snapshot = self.agree(lambda: self.arrays[name].snapshot() if is_held else None)
        if name in self._kept and self._kept[name]._comm is self.comm:
            return self._kept[name]._reordered(snapshot)
        return snapshot

    def check_joined_order(self, name: str, own: Names | None) -> None:
        """Local rows that were shuffled as a whole have other indexes on each rank, too."""
        ours, theirs, differ = zip(*self.from_all(index_sums(self.points, own)), strict=True)
        if any(differ) and (sum(ours) - sum(theirs)) % 2**64 == 0:
            refuse_row_order(self.points.owner, name)

    def make_room(
        self, model: Array | None, shape: tuple[int, ...], dtype: str = "float64"
    ) -> tuple[Any, core.Matrix]:
        """An empty result of the model's kind, and the view through which it is filled."""

        def allocate() -> tuple[Any, core.Matrix]:
            result = model.empty_result(shape, dtype) if model else np.empty(shape, dtype)
            if shape[0] == 0:
                return result, core.Matrix()
            room = Array("the result", result)
            room.finish_writes()
            return result, room.borrow(self.session.stream)

        return self.agree(allocate)

    def _find_local(self, given: dict[str, Any], more: Collection[str]) -> set[str]:
        if self.comm is None:
            return set()
        kept = {name: points for name, points in self._kept.items() if points._local}
        names = set(kept).union(more, given.keys() - POINTS if "X" in kept else ())
        is_sound = all(points._comm is self.comm for points in kept.values())
        if any(theirs != (names, True) for theirs in self.comm.allgather((names, is_sound))):
            raise ValueError("local Points must be given on every rank of their own communicator")
        return names

    def _join(self, name: str, is_required: bool) -> None:
        """Finds the shape of a local array, and gives all ranks the first one's column order."""
        assert self.comm is not None
        own = self.arrays.get(name)
        parts = list(filter(None, self.comm.allgather(own and (own.shape, own.names.columns))))
        if not parts:
            if is_required:
                raise ValueError(f"{name} has no rows on any rank; give an array")
            return
        shape, columns = next((part for part in parts if part[1]), parts[0])
        if any(theirs[1:] != shape[1:] for theirs, _ in parts):
            raise ValueError(f"{name} has other columns on some ranks; give rows of one array")
        self.shapes[name] = (sum(theirs[0] for theirs, _ in parts), *shape[1:])
        first = Names(f"the first rank's {name}", columns)
        self.agree(lambda: own.match_columns(first) if own else None)
        if name == "X":
            self.points = self.points._replace(columns=columns)

    def _read(self, required: dict[str, Any], given: dict[str, Any]) -> dict[str, Array]:
        given = {
            name: None if name in self._local and _is_empty(value) else value
            for name, value in given.items()
        }
        for name, value in required.items():
            if value is None and self.is_root and name not in self._local:
                raise ValueError(f"{name} is None; give an array")
        arrays = {
            name: value._as_array(name) if name in self._kept else Array(name, value)
            for name, value in given.items()
            if value is not None
        }
        return {name: array for name, array in arrays.items() if array is not None}

    def _is_compared(self, name: str) -> bool:
        """The library compares all points that this rank has with rank 0's."""
        return name in POINTS and (name not in self._kept or bool(self._kept[name]._snapshot))

    def _match_with_points(self) -> None:
        points = self.shapes.get("X")
        for name, array in self.arrays.items():
            axis = int(name in POINTS)
            if not self.is_root and name not in self._local and not self._is_compared(name):
                continue
            if points and (*self.shapes[name], 1)[axis] != (*points, 1)[axis] and not self._local:
                refuse_turned(name, array.shape, points, axis, array.names.index is not None)
            if name in POINTS:
                array.match_columns(self.points)
            else:
                check_row_order(self.points, array.names)

    def _match(self) -> set[str]:
        """Checks the arrays against each other, and names the kept ones that serve as they are."""
        device = self.session.device
        for name, array in self.arrays.items():
            if array.gpu not in (None, device):
                place = f"GPU {device}" if device >= 0 else "the CPU"
                raise ValueError(
                    f"{name} is on GPU {array.gpu}, and the computation on {place}; move it there"
                )
            if array.shape != self.shapes.get(name) and name not in self._local:
                raise ValueError(
                    f"{name} differs between ranks; give the whole array on rank 0, and the same "
                    "array or None on the others"
                )
        columns = {name: array.names.columns for name, array in self.arrays.items()}
        self._match_with_points()
        moved = {name for name in columns if self.arrays[name].names.columns != columns[name]}
        return {name for name, kept in self._kept.items() if kept._comm is self.comm} - moved

    def _borrow(self) -> dict[str, core.Matrix]:
        matrices = {name: core.Matrix() for name in self.shapes}
        for name, array in self.arrays.items():
            counts = self.is_root or name in self._local or self._is_compared(name)
            if counts and name not in self._ready:
                matrices[name] = array.borrow(self.session.stream)
                matrices[name].local = name in self._local
        any(array.finish_writes() for array in self.arrays.values())
        return matrices
