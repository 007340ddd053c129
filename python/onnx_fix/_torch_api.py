"""`export` and `compare`. They import PyTorch only when they are called."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from onnx_fix._api import FilePath
from onnx_fix._options import as_flags
from onnx_fix._report import Report

if TYPE_CHECKING:
    from onnx_fix._torch.result import Exported


def export(
    model: Any,
    args: Any = (),
    f: FilePath | IO[bytes] | None = None,
    *,
    samples: Iterable[Any] = (),
    max_inputs: int | None = None,
    save_failure: FilePath | None = None,
    keep_source: bool = False,
    **options: Any,
) -> Exported:
    """Export a PyTorch module to `f`, repair the file, and compare it with the module.

    `options` are those of `torch.onnx.export` and of `fix`. The file keeps the paths and source
    lines that PyTorch recorded only with `keep_source`. The others are as for `compare`.

    The file is written even if it differs from the module. The report's `ok` is then false, and a
    `UserWarning` is issued for callers that ignore the report. The report also has `save(path)` and
    `model_proto`, so `f` may be left out.
    """
    from onnx_fix._torch.export import export_and_compare
    from onnx_fix._torch.request import Settings

    settings = Settings(samples, max_inputs, save_failure)
    keep_source = keep_source or options.get("strip_source") is False
    report = export_and_compare(model, args, f, settings, options, keep_source=keep_source)
    if report.errors:
        listed = "\n".join(map(str, report.errors))
        done = "the model was exported" if f is None else f"{report.path} was written"
        warnings.warn(f"{done}, but has errors:\n{listed}", stacklevel=2)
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
    min_snr: float | None = None,
    target: FilePath | None = None,
    runner: FilePath | None = None,
) -> Report:
    """Compare the ONNX file at `path` with a PyTorch module, and change neither.

    Both run on the example (`args` and `kwargs`), on each of `samples`, which have the form of
    `args`, and on inputs derived from the example, within the ranges of `dynamic_shapes`.
    `max_inputs` caps the number of inputs. The first one on which they differ is saved as test data
    in the .npz file `save_failure`. The file also runs in the runtime of `target` or `runner`.
    """
    from onnx_fix._torch.export import compare_file
    from onnx_fix._torch.request import Settings

    flags = as_flags(rtol=rtol, atol=atol, min_snr=min_snr, target=target, runner=runner)
    settings = Settings(samples, max_inputs, save_failure, flags, target)
    options = {"kwargs": kwargs, "dynamic_shapes": dynamic_shapes}
    return compare_file(model, args, Path(path), settings, options)
