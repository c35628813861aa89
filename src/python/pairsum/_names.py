"""The names of a data frame's columns and rows, held against those of the points."""

from __future__ import annotations

import logging
import re
import sys
from typing import Any, NamedTuple, NoReturn

from pairsum._foreign import is_a


class Names(NamedTuple):
    owner: str
    columns: list[Any] | None = None
    index: Any = None  #: pandas' own.


def names_of(owner: str, value: Any) -> Names:
    if is_a(value, "pairsum._kept", "Kept"):
        return Names(owner, value._columns, value._snapshot and value._snapshot.names.index)
    if is_a(value, "pandas", "DataFrame"):
        return Names(owner, list(value.columns), value.index)
    if is_a(value, "pandas", "Series"):
        return Names(owner, index=value.index)
    if is_a(value, "polars", "DataFrame"):
        return Names(owner, value.columns)
    if is_a(value, "pyarrow", "Table") or is_a(value, "pyarrow", "RecordBatch"):
        return Names(owner, value.schema.names)
    return Names(owner)


def _folded(names: list[Any]) -> list[Any]:
    return [name.casefold() if isinstance(name, str) else name for name in names]


def latitude_in(columns: list[Any] | None) -> int | None:
    """Its place, if there are only that and a longitude."""
    if columns is None or len(columns) != 2:
        return None
    names = [str(name).lower() for name in columns]
    fits = [at for at in (0, 1) if "lat" in names[at] and re.search("lon|lng", names[1 - at])]
    # Both places fit latlng.lat and latlng.lng.
    return max(fits, key=lambda at: names[at].count("lat"), default=None)


def column_order(points: Names, other: Names) -> list[int] | None:
    """Where each of the points' columns is in `other`, if it has them in another order."""
    ours, theirs = points.columns, other.columns
    if ours is None or theirs is None or ours == theirs or len(ours) != len(theirs):
        return None
    for wanted, given in (ours, theirs), (_folded(ours), _folded(theirs)):
        places = {name: place for place, name in enumerate(given)}
        if len(places) == len(given) and places.keys() == set(wanted):
            return [places[name] for name in wanted]
    if {latitude_in(ours), latitude_in(theirs)} == {0, 1}:
        return [1, 0]
    shared = set(_folded(ours)) & set(_folded(theirs))
    for place, (our, their) in enumerate(zip(_folded(ours), _folded(theirs), strict=True)):
        if our != their and (our in shared or their in shared):
            raise ValueError(
                f"{other.owner} has {theirs[place]!r} where {points.owner} has {ours[place]!r}, "
                "and they share only some column names; give both the same columns, or pass "
                f"{other.owner}.to_numpy() to pair them in order"
            )
    logging.getLogger("pairsum").warning(
        "%s: its column names differ from those of %s, so features are paired in order",
        other.owner,
        points.owner,
    )
    return None


def in_order(array: Names, keyword: str, value: Any) -> Any:
    """A pandas Series, such as `X.std()`, is paired with the array's columns by its index."""
    if not is_a(value, "pandas", "Series"):
        return value
    order = column_order(array, Names(keyword, list(value.index)))
    return value if order is None else value.iloc[order]


def check_row_order(points: Names, other: Names) -> None:
    """Rows are paired by position, as in scikit-learn, so the indexes must not say otherwise."""
    ours, theirs = points.index, other.index
    if ours is None or theirs is None or len(ours) != len(theirs) or ours.equals(theirs):
        return
    if ours.nlevels == theirs.nlevels and ours.isin(theirs).all() and theirs.isin(ours).all():
        refuse_row_order(points.owner, other.owner)


def refuse_row_order(points: str, other: str) -> NoReturn:
    raise ValueError(
        f"{other} has the index of {points} in another order; pass {other}.loc[{points}.index] to "
        f"pair the rows by index, or {other}.to_numpy() to pair them by position"
    )


def index_sums(points: Names, other: Names | None) -> tuple[int, int, bool]:
    """Each index's sum of hashes modulo 2⁶⁴, which no order changes, and whether the two differ."""
    if points.index is None or other is None or other.index is None:
        return 0, 0, False
    hashes = sys.modules["pandas"].util.hash_pandas_object
    ours, theirs = (int(hashes(each.index).to_numpy().sum()) for each in (points, other))
    return ours, theirs, not points.index.equals(other.index)
