"""What a long call has around it: a progress bar, and a checkpoint."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pairsum._call import Call
from pairsum._native import core

Checkpoint = str | os.PathLike[str] | None

_QUIET_SECONDS = 2.0


class _Bar:
    """It appears only once a call has proved long."""

    def __init__(self) -> None:
        self._start = time.monotonic()
        self._bar: Any = None

    def show(self, share: float, residual: float | None) -> None:
        if self._bar is None:
            if share >= 1 or time.monotonic() - self._start < _QUIET_SECONDS:
                return
            from tqdm.auto import tqdm  # type: ignore[import-untyped, import-not-found, unused-ignore]

            form = "{l_bar}{bar}| {remaining} left{postfix}"
            self._bar = tqdm(desc="pairsum", total=1, initial=share, leave=False, bar_format=form)
        if residual is not None:
            self._bar.set_postfix_str(f"residual {residual:.1e}", refresh=False)
        self._bar.update(share - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@contextlib.contextmanager
def running(call: Call, settings: core.Settings, checkpoint: Checkpoint) -> Iterator[core.Settings]:
    """Completes the settings, and takes the bar away afterwards."""
    bar = _Bar()
    # Every rank must have a callback or none, and only rank 0's is called.
    if call.from_root(_is_watched()):
        settings.on_progress = bar.show
    if checkpoint is not None:
        settings.checkpoint = Path(checkpoint)
    with contextlib.closing(bar):
        yield settings
