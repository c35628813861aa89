"""The compiled module, loaded on first use.

It links to NCCL and cuBLAS, and a process holds only the first copy of each that is loaded. Waiting
lets PyTorch, which needs its own, bring them whatever the order of the imports.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pairsum import _core as core
else:

    class _OnFirstUse:
        def __getattr__(self, name: str) -> object:
            value = getattr(importlib.import_module("pairsum._core"), name)
            setattr(self, name, value)
            return value

    core = _OnFirstUse()

__all__ = ["core"]
