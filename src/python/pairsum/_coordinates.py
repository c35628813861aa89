"""Latitudes and longitudes, by the names of a data frame's columns."""

from __future__ import annotations

import logging
from typing import Any

from pairsum._arrays import POINTS
from pairsum._kept import Kept
from pairsum._names import Names, latitude_in, names_of


def latitudes_first(arrays: dict[str, Any], known: Names | None = None) -> dict[str, Any]:
    """A call's arrays, with the latitude first in its points. `known` may stand for X."""
    names = {n: names_of(n, arrays[n]).columns for n in POINTS if arrays.get(n) is not None}
    places = {name: latitude_in(columns) for name, columns in names.items()}
    for name, place in places.items():
        if place == 1 and isinstance(arrays[name], Kept):
            raise ValueError(
                f"Points have the columns {names[name]}; make them with the latitude first"
            )
    found = [*places.values(), *([latitude_in(known.columns)] if known else [])]
    if 1 in found and None in found:
        raise ValueError(
            "some of the points have the longitude first, and the other points do not say which "
            "comes first; put the latitude first in both"
        )
    turned = {}
    for name in (name for name, place in places.items() if place == 1):
        frame, columns = arrays[name], (names[name] or [])[::-1]
        turned[name] = frame.select(columns) if hasattr(frame, "select") else frame[columns]
    return arrays | turned


def is_latlon(coordinates: str | None, columns: list[Any] | None) -> bool:
    if coordinates not in (None, "cartesian", "latlon"):
        raise ValueError(f"coordinates is {coordinates!r}; choose one of 'cartesian', 'latlon'")
    if coordinates is None and latitude_in(columns) is not None:
        logging.getLogger("pairsum").warning(
            "latitude and longitude count as flat coordinates; for great circles, give "
            "coordinates='latlon'"
        )
    return coordinates == "latlon"
