"""Where pip has put NVIDIA's libraries. The wheel's command runs this file without the package."""

import glob
import os
import sys


def library_folders() -> list[str]:
    """Those of NVIDIA's own packages, which PyTorch depends on too, and then PyTorch's own.

    A process holds only the first copy of a library that it loads. Preferring these to the
    system's leaves PyTorch with the copies that it was built for, even if it is imported later.
    """
    return [
        os.path.join(root, folder)
        for pattern in ("nvidia/*/lib", "torch/lib")
        for root in sys.path
        if os.path.isabs(root)
        for folder in sorted(glob.glob(pattern, root_dir=root))
    ]
