"""`compare`, of two files or of a module and a file."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from onnx_fix import _torch_api
from onnx_fix._api import FilePath, TestData, stored_test_data
from onnx_fix._command import run
from onnx_fix._options import as_flags
from onnx_fix._report import Report


def compare(model: Any, *others: Any, **options: Any) -> Report:
    """Run two things on the same inputs, and name the first value that departs. Change neither.

    `compare("a.onnx", "b.onnx")` takes the first file as the reference, and the options of
    `compare_files`. `compare(module, args, "b.onnx")` takes a PyTorch module as the reference, and
    runs both on the example, on each of `samples`, and on inputs derived from the example.
    """
    if isinstance(model, (str, os.PathLike)):
        return compare_files(model, *others, **options)
    return _torch_api.compare(model, *others, **options)


def compare_files(
    reference: FilePath,
    path: FilePath,
    *,
    target: FilePath | None = None,
    runner: FilePath | None = None,
    test_data: TestData | None = None,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    min_snr: float | None = None,
    save_reproducer: FilePath | None = None,
    extra_args: Sequence[str] = (),
) -> Report:
    """`onnx-fix compare`. The report is `ok` if the files agree. Raises `Error` on exit 2."""
    with tempfile.TemporaryDirectory(prefix="onnx-fix-") as scratch:
        flags = as_flags(
            target=target,
            runner=runner,
            test_data=stored_test_data(test_data, Path(scratch, "test-data")),
            input_shape=input_shapes,
            rtol=rtol,
            atol=atol,
            min_snr=min_snr,
            save_reproducer=save_reproducer,
        )
        return run([*flags, *extra_args], Path(path), None, Path(reference))
