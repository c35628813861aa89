"""The library's contexts: one for each GPU, list of devices and communicator, made on first use."""

from __future__ import annotations

import atexit
import functools
import os
import threading

from pairsum._fork import refuse_lost_cuda
from pairsum._native import core
from pairsum._settings import Communicator

_lock = threading.RLock()
_alone: dict[int | str | None, core.Session] = {}
_collective: list[core.Session] = []


def session_for(gpu: int | None, comm: Communicator, devices: str | None = None) -> core.Session:
    """With `gpu` None the library chooses. A communicator keeps the GPU of its first call."""
    if devices is not None:
        with _lock:
            if devices not in _alone:
                refuse_lost_cuda()
                _alone[devices] = core.Session(None, None, devices)
            return _alone[devices]
    if comm is None:
        with _lock:
            if gpu not in _alone:
                refuse_lost_cuda()
                session = core.Session(gpu, None)
                _alone[gpu] = _alone.setdefault(session.device, session)
            return _alone[gpu]

    with _lock:
        key = _attribute_key()
    attached: core.Session | None = comm.Get_attr(key)  # type: ignore[assignment]
    if attached is None:
        attached = core.Session(gpu, comm.py2f())
        comm.Set_attr(key, attached)
        _collective.append(attached)
    return attached


def _after_fork() -> None:
    global _lock
    _lock = threading.RLock()  # Its holder may be a thread that the child does not have.
    for place, session in list(_alone.items()):
        if not session.survive_fork():
            del _alone[place]
    for session in _collective:
        session.survive_fork()


os.register_at_fork(after_in_child=_after_fork)


def _close(session: core.Session) -> None:
    if session in _collective:
        _collective.remove(session)
        session.close()


def _close_all() -> None:
    for session in _collective[::-1]:
        _close(session)


@functools.cache
def _attribute_key() -> int:
    """The key that ties a session to its communicator, and ends it when that is freed."""
    from mpi4py import MPI

    if not core.join_mpi(MPI.__file__):
        raise RuntimeError(
            "mpi4py uses another MPI library than pairsum was built with; reinstall both with the "
            "same MPI loaded"
        )
    # MPI_Finalize frees COMM_SELF first. When mpi4py calls it at exit, Python has already gone.
    MPI.COMM_SELF.Set_attr(MPI.Comm.Create_keyval(delete_fn=lambda *_: _close_all()), True)
    atexit.register(_close_all)
    return MPI.Comm.Create_keyval(delete_fn=lambda _comm, _key, session: _close(session))
