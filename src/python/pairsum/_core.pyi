import numpy as np
from numpy.typing import NDArray

class Matrix: ...

class Session:
    def __init__(self, gpu: int | None, communicator: int | None, /) -> None: ...
    def close(self) -> None: ...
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
        metric: str,
        bandwidth: float | None,
        /,
    ) -> None: ...
    def apply(self, alpha: Matrix, y: Matrix, /) -> None: ...
    @property
    def bandwidth(self) -> float | None: ...

def borrow_numpy(array: NDArray[np.generic], name: str, /) -> Matrix: ...
def borrow_dlpack(capsule: object, name: str, /) -> Matrix: ...
def mpi_is_started() -> bool: ...
def silhouette(
    session: Session,
    points: Matrix,
    labels: NDArray[np.int64],
    metric: str,
    samples: NDArray[np.float64],
    /,
) -> float: ...
def energy(
    session: Session,
    a: Matrix,
    b: Matrix,
    metric: str,
    bandwidth: float | None,
    unbiased: bool,
    permutations: int,
    seed: int,
    /,
) -> tuple[float, float | None]: ...
def medoid(
    session: Session,
    points: Matrix,
    labels: NDArray[np.int64],
    metric: str,
    bandwidth: float | None,
    /,
) -> list[int]: ...
