"""Exact silhouettes. `pairsum.matvec` describes the common arguments."""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pairsum._arrays import Data
from pairsum._call import Call
from pairsum._labels import share
from pairsum._native import core
from pairsum._progress import Checkpoint, running
from pairsum._settings import Communicator, Devices, choose

Codes = NDArray[np.int64]


class Silhouette(NamedTuple):
    """What `silhouette` returns. `pandas.DataFrame` takes `clusters` and `parts`."""

    score: float
    samples: Any
    clusters: dict[str, list[Any]]
    parts: dict[str, list[Any]] | None
    mixing: float | None


def _compute(
    call: Call,
    codes: Codes,
    within: Codes,
    between: str,
    settings: core.Settings,
    checkpoint: Checkpoint,
) -> tuple[core.Silhouette, NDArray[np.float64]]:
    kind = choose("between", between, core.Between)
    samples = np.empty(call.rows("X"))
    points = call.matrices["X"]
    with running(call, settings, checkpoint):
        result = core.silhouette(call.session, points, codes, within, kind, settings, samples)
    return result, samples


def silhouette(
    X: Data | None,
    labels: Data | None,
    *,
    within: Data | None = None,
    between: str = "nearest",
    metric: str = "euclidean",
    precision: str = "auto",
    coordinates: str | None = None,
    checkpoint: Checkpoint = None,
    comm: Communicator = None,
    devices: Devices = None,
) -> Silhouette:
    """The silhouette: overall, of each point and of each cluster.

    `within` is a second labeling, each of whose groups is scored on its own. With
    `between="others"`, a point is compared with all other clusters' points, not the nearest's.
    """
    call = Call(comm, {"X": X}, devices=devices, coordinates=coordinates)
    codes, names = share(call, labels)
    part_codes, part_names = share(call, within, "within", optional=True)
    settings = call.settings(metric, None, precision)
    result, samples = _compute(call, codes, part_codes, between, settings, checkpoint)
    parts = {"label": part_names, "size": result.part_sizes, "score": result.part_scores}
    return Silhouette(
        result.score,
        call.arrays["X"].move_result(samples) if "X" in call.arrays else samples,
        {"label": names, "size": result.sizes, "score": result.group_scores},
        parts if part_names else None,
        result.mixing,
    )


def _draw(count: int, size: int, random_state: Any) -> Any:
    """The rows of scikit-learn's sample."""
    if operator.index(size) < 1:
        raise ValueError(f"sample_size is {size}; give a positive number, or None for all points")
    if random_state is None:
        random_state = np.random
    elif not hasattr(random_state, "permutation"):
        random_state = np.random.RandomState(random_state)
    return random_state.permutation(count)[:size]


def _sample(call: Call, codes: Codes, size: int, random_state: Any) -> tuple[Codes, Codes]:
    """The sample, as a part. The other points share a label, so they are left out."""
    count = call.shapes["X"][0]
    drawn = call.agree(lambda: _draw(count, size, random_state) if call.is_root else codes[:0])
    rows = call.from_root(drawn)
    first = sum(call.from_all(len(codes))[: call.comm.Get_rank() if call.comm else 0])
    chosen = np.zeros_like(codes)
    chosen[rows[(rows >= first) & (rows < first + len(codes))] - first] = 1
    if not 2 <= len(np.unique(np.concatenate(call.from_all(codes[chosen == 1])))) < len(rows):
        raise ValueError(
            "a silhouette needs at least 2 clusters in its sample, and fewer clusters than points; "
            "raise sample_size"
        )
    return (codes + 1) * chosen, chosen


def silhouette_score(
    X: Data | None,
    labels: Data | None,
    *,
    metric: str = "euclidean",
    sample_size: int | None = None,
    random_state: Any = None,
    precision: str = "auto",
    coordinates: str | None = None,
    checkpoint: Checkpoint = None,
    comm: Communicator = None,
    devices: Devices = None,
) -> float:
    """The mean silhouette of all points, as scikit-learn defines it. Labels may be text.

    `sample_size` and `random_state` choose the same sample as in scikit-learn.
    """
    call = Call(comm, {"X": X}, devices=devices, coordinates=coordinates)
    codes = share(call, labels)[0]
    within = codes[:0]
    if (size := call.from_root(sample_size)) is not None:
        codes, within = _sample(call, codes, size, random_state)
    settings = call.settings(metric, None, precision)
    return _compute(call, codes, within, "nearest", settings, checkpoint)[0].score


def silhouette_samples(
    X: Data | None,
    labels: Data | None,
    *,
    metric: str = "euclidean",
    precision: str = "auto",
    coordinates: str | None = None,
    checkpoint: Checkpoint = None,
    comm: Communicator = None,
    devices: Devices = None,
) -> Any:
    """Each point's silhouette, as a float64 array of X's kind."""
    return silhouette(
        X,
        labels,
        metric=metric,
        precision=precision,
        coordinates=coordinates,
        checkpoint=checkpoint,
        comm=comm,
        devices=devices,
    ).samples
