"""Latitudes and longitudes, by the names of a data frame's columns."""

from __future__ import annotations

import logging
from typing import Any

from pairsum._kept import Kept
from pairsum._names import Names, names_of


def _places(columns: list[Any] | None) -> list[int | None]:
    """0 for a latitude, and 1 for a longitude."""
    names = [str(name).lower() for name in columns or []]
    return [1 if "lon" in name or "lng" in name else 0 if "lat" in name else None for name in names]


def columns_of(points: Any) -> list[Any] | None:
    return points._columns if isinstance(points, Kept) else names_of("X", points).columns


def latitudes_first(arrays: dict[str, Any], known: Names | None = None) -> dict[str, Any]:
    """A call's arrays, with the latitude first in its points. `known` may stand for X."""
    names = {n: columns_of(arrays[n]) for n in ("X", "Y", "targets") if arrays.get(n) is not None}
    places = {n: _places(columns) for n, columns in names.items()}
    for name, order in places.items():
        if order == [1, 0] and isinstance(arrays[name], Kept):
            raise ValueError(
                f"Points have the columns {names[name]}; make them with the latitude first"
            )
    orders = [*places.values(), *([_places(known.columns)] if known else [])]
    if [1, 0] in orders and any(order not in ([0, 1], [1, 0]) for order in orders):
        raise ValueError(
            "some of the points have the longitude first, and the other points do not say which "
            "comes first; put the latitude first in both"
        )
    turned = {}
    for name in (name for name, order in places.items() if order == [1, 0]):
        frame, columns = arrays[name], (names[name] or [])[::-1]
        turned[name] = frame.select(columns) if hasattr(frame, "select") else frame[columns]
    return arrays | turned


def is_latlon(coordinates: str | None, columns: list[Any] | None) -> bool:
    if coordinates not in (None, "cartesian", "latlon"):
        raise ValueError(f"coordinates is {coordinates!r}; choose one of 'cartesian', 'latlon'")
    if coordinates is None and _places(columns) in ([0, 1], [1, 0]):
        logging.getLogger("pairsum").warning(
            "latitude and longitude count as flat coordinates; for great circles, give "
            "coordinates='latlon'"
        )
    return coordinates == "latlon"
