#!/usr/bin/env python3
"""The wheel's `pairsum` command, which becomes the compiled program.

It does not import the package, since that would import NumPy.
"""

import importlib.util
import os
import runpy
import signal
import sys


def main() -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])  # Until the program can catch it.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, which the program inherits.
    spec = importlib.util.find_spec("pairsum")
    if spec is None or spec.origin is None:
        sys.exit(f"pairsum: error: {sys.executable} has no package pairsum; install it again")
    package = os.path.dirname(spec.origin)
    folders = runpy.run_path(f"{package}/_libraries.py")["library_folders"]()
    os.environ["_PAIRSUM_LIBRARY_FOLDERS"] = ":".join(folders)
    os.execv(f"{package}/native/pairsum", sys.argv)


main()
