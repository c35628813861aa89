import enum
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

class Matrix:
    local: bool

class Precision(enum.Enum):
    auto = 0
    f64 = 1
    f32 = 2

class Distribution(enum.Enum):
    auto = 0
    replicated = 1
    sharded = 2

class Between(enum.Enum):
    nearest = 0
    others = 1

class Correction(enum.Enum): ...  # type: ignore[misc]  # Its names are no identifiers.
class Preconditioner(enum.Enum): ...  # type: ignore[misc]

class SolveOptions:
    likelihood: bool
    variance_tolerance: float
    def __init__(
        self,
        ridge: float,
        tolerance: float,
        max_iterations: int,
        preconditioner: Preconditioner,
        rank: int,
        neighbours: int,
        mean: list[float],
        signal_variance: list[float],
        fit: bool,
        /,
    ) -> None: ...

class Solution:
    converged: bool
    advice: str
    iterations: int
    residual: float
    preconditioner: Preconditioner
    rank: int
    neighbours: int
    ridge: float
    mean: list[float]
    signal_variance: list[float]
    log_likelihood: float | None
    log_likelihood_error: float
    bandwidth: float | None

class Silhouette:
    score: float
    sizes: list[int]
    group_scores: list[float]
    part_sizes: list[int]
    part_scores: list[float]
    mixing: float | None

class EnergyOptions:
    unbiased: bool
    permutations: int
    seed: int
    control: int | None
    correction: Correction

class Comparison:
    first: int
    second: int
    statistic: float
    edist: float
    p_value: float | None
    q_value: float | None

class Energy:
    comparisons: list[Comparison]
    sizes: list[int]
    bandwidth: float | None

class Neighbourhoods:
    starts: NDArray[np.int64]
    indices: NDArray[np.int64]
    distances: NDArray[np.float64]

class ClusterOptions:
    leaves: bool
    allow_single_cluster: bool

class Clustering:
    labels: NDArray[np.int64]
    probabilities: NDArray[np.float64]
    core_distances: NDArray[np.float64]
    tree: NDArray[np.float64]

class Settings:
    bandwidths: list[float]
    distribution: Distribution
    memory_limit: int
    latlon: bool
    checkpoint: Path
    on_progress: Callable[[float, float | None], None]
    def __init__(self, metric: str, bandwidth: float | None, precision: Precision, /) -> None: ...
    @property
    def precision(self) -> Precision: ...

class Session:
    def __init__(
        self,
        gpu: int | None,
        communicator: int | None,
        devices: str = "",
        /,
        share_gpu: bool = False,
    ) -> None: ...
    def close(self) -> None: ...
    def survive_fork(self) -> bool: ...
    @property
    def device(self) -> int: ...
    @property
    def stream(self) -> int: ...

class Points:
    def __init__(self, session: Session, matrix: Matrix, /) -> None: ...
    def matrix(self, name: str, /) -> Matrix: ...

class Operator:
    def __init__(
        self,
        session: Session,
        points: Matrix,
        targets: Matrix | None,
        settings: Settings,
        /,
    ) -> None: ...
    def apply(
        self, alpha: Matrix, logs: bool, y: Matrix, gradient: Matrix | None = None, /
    ) -> None: ...
    def transpose(self) -> None: ...
    @property
    def bandwidth(self) -> float | None: ...

def borrow_numpy(array: NDArray[np.generic], name: str, /) -> Matrix: ...
def borrow_dlpack(capsule: object, name: str, /) -> Matrix: ...
def has_cuda() -> bool: ...
def join_mpi(binding: str, /) -> bool: ...
def search_first(folders: list[str], /) -> None: ...
def nearest(
    session: Session,
    points: Matrix,
    targets: Matrix | None,
    k: int,
    settings: Settings,
    indices: Matrix,
    distances: Matrix,
    /,
) -> None: ...
def within_radius(
    session: Session, points: Matrix, targets: Matrix | None, radius: float, settings: Settings, /
) -> Neighbourhoods: ...
def cluster(
    session: Session, points: Matrix, kind: ClusterOptions, settings: Settings, /
) -> Clustering: ...
def solve(
    session: Session,
    points: Matrix,
    values: Matrix,
    targets: Matrix | None,
    system: SolveOptions,
    settings: Settings,
    result: Matrix,
    /,
) -> Solution: ...
def silhouette(
    session: Session,
    points: Matrix,
    labels: NDArray[np.int64],
    within: NDArray[np.int64],
    between: Between,
    settings: Settings,
    samples: NDArray[np.float64],
    /,
) -> Silhouette: ...
def energy(
    session: Session, a: Matrix, b: Matrix, settings: Settings, test: EnergyOptions, /
) -> Energy: ...
def energy_groups(
    session: Session,
    points: Matrix,
    labels: NDArray[np.int64],
    settings: Settings,
    test: EnergyOptions,
    /,
) -> Energy: ...
def medoid(
    session: Session,
    points: Matrix,
    labels: NDArray[np.int64],
    settings: Settings,
    /,
) -> list[int]: ...
