"""The library's messages, which name the command's options, as Python's callers need them."""

import functools
import inspect
import logging
import re
import sys
from typing import Any

_OPTION = re.compile(r"(?<!\S)--([a-z][a-z-]*)( \w(?:[\w.+-]*\w)?)?")
# A clause, with the mark before it. A condition belongs to the clause that follows it.
_CLAUSE = re.compile(r"([;,.] )((?:if [^;,]*, )?.*?)(?=[;,.] |$)")


@functools.cache
def _keywords() -> dict[str, Any]:
    """The arguments of the public functions, with their defaults."""
    package = sys.modules["pairsum"]
    return {
        name: parameter.default
        for public in package.__all__
        if callable(getattr(package, public))
        for name, parameter in inspect.signature(getattr(package, public)).parameters.items()
    }


def _keyword_of(option: re.Match[str]) -> str:
    return option[1].replace("-", "_")


def _as_keyword(option: re.Match[str]) -> str:
    name, next_word = _keyword_of(option), option[2] or ""
    if name not in _keywords():
        return option[0]
    default = _keywords()[name]
    if isinstance(default, bool):
        return f"{name}=True{next_word}"
    if next_word and isinstance(default, str):
        return f'{name}="{next_word[1:]}"'
    return f"{name}={next_word[1:] if next_word[1:2].isdigit() else next_word}"


def _without_other_options(message: str) -> str:
    pending_mark = ""

    def keep_or_drop(clause: re.Match[str]) -> str:
        nonlocal pending_mark
        mark, text = clause.groups()
        if any(_keyword_of(option) not in _keywords() for option in _OPTION.finditer(text)):
            pending_mark = pending_mark if mark == ", " else mark
            return ""
        if pending_mark and mark == ", ":  # This clause now leads its list.
            mark, text = pending_mark, text.removeprefix("or ")
        pending_mark = ""
        return f"{mark}{text}"

    return _CLAUSE.sub(keep_or_drop, message)


def with_keywords(message: str) -> str:
    """Writes each option as the keyword of that name, and drops advice that has no keyword."""
    return _OPTION.sub(_as_keyword, _without_other_options(message))


def warn(message: str) -> None:
    logging.getLogger("pairsum").warning("%s", message)
