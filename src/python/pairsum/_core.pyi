import enum

import numpy as np
from numpy.typing import NDArray

class Matrix: ...

class Precision(enum.Enum):
    auto = 0
    f64 = 1
    f32 = 2

class Settings:
    def __init__(self, metric: str, bandwidth: float | None, precision: Precision, /) -> None: ...

class Session:
    def __init__(self, gpu: int | None, communicator: int | None, /) -> None: ...
    def close(self) -> None: ...
    def survive_fork(self) -> bool: ...
    @property
    def device(self) -> int: ...
    @property
    def stream(self) -> int: ...

class Operator:
    def __init__(
        self,
        session: Session,
        points: Matrix,
        targets: Matrix | None,
        settings: Settings,
        /,
    ) -> None: ...
    def apply(self, alpha: Matrix, y: Matrix, /) -> None: ...
    @property
    def bandwidth(self) -> float | None: ...

def borrow_numpy(array: NDArray[np.generic], name: str, /) -> Matrix: ...
def borrow_dlpack(capsule: object, name: str, /) -> Matrix: ...
def has_cuda() -> bool: ...
def mpi_is_started() -> bool: ...
def silhouette(
    session: Session,
    points: Matrix,
    labels: NDArray[np.int64],
    settings: Settings,
    samples: NDArray[np.float64],
    /,
) -> float: ...
def energy(
    session: Session,
    a: Matrix,
    b: Matrix,
    settings: Settings,
    unbiased: bool,
    permutations: int,
    seed: int,
    /,
) -> tuple[float, float | None]: ...
def medoid(
    session: Session,
    points: Matrix,
    labels: NDArray[np.int64],
    settings: Settings,
    /,
) -> list[int]: ...
