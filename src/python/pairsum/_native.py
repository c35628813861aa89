"""The compiled module, loaded on first use.

It links to OpenMP, and a process holds only the first copy of that. Waiting lets PyTorch, which
brings its own, load it whatever the order of the imports.
"""

import functools
import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from pairsum._libraries import library_folders


@functools.cache
def _load() -> ModuleType:
    module = importlib.import_module("pairsum._core")
    module.search_first(library_folders())
    return module


if TYPE_CHECKING:
    from pairsum import _core as core
else:

    class _OnFirstUse:
        def __getattr__(self, name: str) -> object:
            value = getattr(_load(), name)
            setattr(self, name, value)
            return value

    core = _OnFirstUse()

__all__ = ["core"]
