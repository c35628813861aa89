"""The problems that are timed."""

from dataclasses import dataclass, replace

PRECISIONS = ("f64", "f32")
DIMENSIONS = (1, 2, 3, 8, 16, 17, 33, 50, 64, 100, 129, 256, 768, 1025, 4096)


@dataclass(frozen=True)
class Case:
    precision: str
    dim: int
    points: int
    columns: int = 1
    data: str = "uniform"
    metric: str = "euclidean"
    silhouette: bool = False

    @property
    def name(self) -> str:
        words = [self.precision, f"d={self.dim}", f"n={self.points}"]
        words += [f"k={self.columns}"] if self.columns > 1 else []
        return " ".join(words + self.oddities)

    @property
    def oddities(self) -> list[str]:
        words = [word for word in (self.data, self.metric) if word not in ("uniform", "euclidean")]
        return words + (["silhouette"] if self.silhouette else [])

    @property
    def has_peers(self) -> bool:
        """Other data and metrics compare pairsum with itself: they do not slow the peers down."""
        return self.data == "uniform" and self.metric == "euclidean"


def _variations(points: int) -> list[Case]:
    plain = [Case(precision, 100, points) for precision in PRECISIONS]
    return [
        varied
        for case in plain
        for varied in (
            replace(case, data="clusters"),
            replace(case, data="outlier"),
            replace(case, metric="gaussian"),
        )
    ]


def headline(backend: str) -> list[Case]:
    if backend == "cpu":
        return [
            *(Case(precision, dim, 20_000) for dim in (100, 3) for precision in PRECISIONS),
            *(Case(precision, 100, 20_000, columns=16) for precision in PRECISIONS),
            *(Case(precision, 50, 20_000, silhouette=True) for precision in PRECISIONS),
            *_variations(20_000),
        ]
    return [
        *(Case(precision, dim, 131_072) for precision in PRECISIONS for dim in (100, 768)),
        Case("f64", 3, 262_144),
        Case("f32", 16, 262_144),
        Case("f32", 3, 1_048_576),
        *(Case(precision, 100, 131_072, k) for k in (16, 1000) for precision in PRECISIONS),
        Case("f64", 100, 5000),
        *_variations(131_072),
    ]


def by_dimension(backend: str) -> list[Case]:
    """Each has enough points to reach the full rate, and no more."""
    if backend == "cpu":
        sizes = {256: 20_000, 4096: 5000}
    else:
        sizes = {16: 262_144, 768: 131_072, 1025: 65_536, 4096: 32_768}
    return [
        Case(precision, dim, next(points for limit, points in sizes.items() if dim <= limit))
        for precision in PRECISIONS
        for dim in DIMENSIONS
    ]
