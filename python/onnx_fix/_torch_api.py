"""`export` and `compare`. They import PyTorch only when they are called."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, Any

from onnx_fix._api import FilePath
from onnx_fix._report import Report


def export(
    model: Any,
    args: Any = (),
    f: FilePath | IO[bytes] | None = None,
    *,
    samples: Iterable[Any] = (),
    max_inputs: int | None = None,
    save_failure: FilePath | None = None,
    **options: Any,
) -> Report:
    """Export a PyTorch module to `f`, repair the file, and compare it with the module.

    `options` are those of `torch.onnx.export` and of `fix`. The others are as for `compare`. The
    file is written even if it differs from the module. The report's `ok` is then false, and a
    `UserWarning` is issued for callers that ignore the report.
    """
    from onnx_fix._torch.comparison import Settings
    from onnx_fix._torch.export import export_and_compare

    if f is None:
        raise TypeError("export() needs the file to write, as its third argument")
    report = export_and_compare(
        model, args, f, Settings(samples, max_inputs, save_failure), options
    )
    if report.errors:
        listed = "\n".join(map(str, report.errors))
        warnings.warn(f"{report.path} was written, but has errors:\n{listed}", stacklevel=2)
    return report


def compare(
    model: Any,
    args: Any,
    path: FilePath,
    *,
    kwargs: Mapping[str, Any] | None = None,
    dynamic_shapes: Any = None,
    samples: Iterable[Any] = (),
    max_inputs: int | None = None,
    save_failure: FilePath | None = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> Report:
    """Compare the ONNX file at `path` with a PyTorch module, and change neither.

    Both run on the example (`args` and `kwargs`), on each of `samples`, which have the form of
    `args`, and on inputs derived from the example, within the ranges of `dynamic_shapes`.
    `max_inputs` caps the number of inputs. The first one on which they differ is saved as test data
    in the .npz file `save_failure`.
    """
    from onnx_fix._torch.comparison import Settings, compare_file

    settings = Settings(samples, max_inputs, save_failure, rtol, atol, dynamic_shapes)
    return compare_file(model, args, kwargs, Path(path), settings)
