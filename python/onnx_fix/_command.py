"""Runs the binary, and reads its JSON report."""

from __future__ import annotations

import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from onnx_fix._binary import find_binary
from onnx_fix._report import Error, Report, read_report


def environment() -> dict[str, str]:
    """Ours, leading the binary to this interpreter and to the ONNX Runtime that it would import."""
    defaults = {"ONNX_FIX_PYTHON": sys.executable}
    package = importlib.util.find_spec("onnxruntime")
    if package is not None and package.origin is not None:
        defaults["ONNX_FIX_ONNXRUNTIME"] = os.path.dirname(package.origin)
    return {**defaults, **os.environ}


def run_for_entry(
    flags: list[str], path: Path, output: Path | None, reference: Path | None = None
) -> tuple[dict[str, Any], int]:
    """The model's element of the report's `files`, and the exit status."""
    if path.is_dir():
        raise Error(f"{path}: this is a folder. Pass one model at a time.")
    action = "compare" if reference else "check" if output is None else f"--output={output}"
    # With "./" in front, no file name reads as a flag or a command.
    models = [os.path.join(os.curdir, model) for model in (reference, path) if model]
    command = [str(find_binary()), action, *flags, "--output-format=json", "--color=never", *models]
    result = subprocess.run(
        command,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env=environment(),
        check=False,
    )
    try:
        (entry,) = json.loads(result.stdout)["files"]
    except ValueError:
        said = result.stderr.strip().removeprefix("onnx-fix: error: ")
        raise Error(said or f"onnx-fix ended with status {result.returncode}") from None
    return entry, result.returncode


def run(flags: list[str], path: Path, output: Path | None, reference: Path | None = None) -> Report:
    entry, status = run_for_entry(flags, path, output, reference)
    return read_report(entry, path, output, status)
