"""One line on a terminal that says what is being done."""

from __future__ import annotations

import sys


def show_progress(text: str) -> None:
    """Replaces the line. An empty text erases it."""
    if sys.stderr is not None and sys.stderr.isatty():
        print(f"\r\x1b[K{text and 'onnx-fix: ' + text}", end="", file=sys.stderr, flush=True)
