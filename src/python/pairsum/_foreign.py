"""Other packages' types."""

import sys


def is_a(value: object, module: str, name: str) -> bool:
    """isinstance, for a package that may be absent and must not be imported."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))
