"""What a fork, as `multiprocessing` makes it, does to OpenMP and CUDA."""

import ctypes
import os
import sys

from pairsum._native import core

_OMP_PAUSE_SOFT = 1

_cuda_was_running = False  # In this process, when it last forked.
_cuda_is_lost = False


def _loaded(library: str) -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(library, mode=os.RTLD_NOLOAD)
    except OSError:
        return None


def _openmp_runtimes() -> list[ctypes.CDLL]:
    """The wheel has its own under another name, which the compiled module leads to."""
    names = ["libgomp.so.1"]
    if "pairsum._core" in sys.modules:
        names.append(str(sys.modules["pairsum._core"].__file__))
    return [runtime for runtime in map(_loaded, names) if runtime]


def _cuda_is_running() -> bool:
    """Whether any package has started CUDA. Asking does not start it."""
    driver, gpus = _loaded("libcuda.so.1"), ctypes.c_int()
    return bool(driver and driver.cuDeviceGetCount(ctypes.byref(gpus)) == 0 and gpus.value)


def _before() -> None:
    global _cuda_was_running
    _cuda_was_running = _cuda_is_running()
    # GCC's OpenMP would wait for ever in the child for this thread's workers. Ended now, they
    # start afresh in both processes.
    for openmp in _openmp_runtimes():
        if hasattr(openmp, "omp_pause_resource_all"):
            openmp.omp_pause_resource_all(_OMP_PAUSE_SOFT)


def _in_child() -> None:
    global _cuda_is_lost
    _cuda_is_lost |= _cuda_was_running
    # Before GCC 9 the workers cannot be ended, so the child has to do without.
    for openmp in _openmp_runtimes():
        if not hasattr(openmp, "omp_pause_resource_all"):
            openmp.omp_set_max_active_levels(0)


def refuse_lost_cuda() -> None:
    """Without this the library would find no GPU, and take the far slower CPU."""
    if _cuda_is_lost and os.environ.get("CUDA_VISIBLE_DEVICES") != "" and core.has_cuda():
        raise RuntimeError(
            "this process was forked after its parent had started CUDA, so it cannot use a GPU; "
            "start processes with multiprocessing.get_context('spawn')"
        )


os.register_at_fork(before=_before, after_in_child=_in_child)
