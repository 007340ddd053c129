"""`fix` and `check`: each runs the binary on one model."""

from __future__ import annotations

import dataclasses
import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Protocol, Union

from onnx_fix._command import run
from onnx_fix._npz import write_npz
from onnx_fix._options import as_flags
from onnx_fix._report import Report


class ONNXProgram(Protocol):
    def save(self, destination: Any) -> None: ...


class ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...


FilePath = Union[str, "os.PathLike[str]"]
Model = Union[FilePath, ONNXProgram, ModelProto]
Strings = Union[str, Sequence[str]]
Assumptions = Union[Strings, Mapping[str, Mapping[str, object]]]
Shapes = Union[Strings, Mapping[str, Sequence[Union[int, str]]]]
TestData = Union[FilePath, Mapping[str, Any], Sequence[Mapping[str, Any]]]


def fix(
    path: Model,
    output: FilePath,
    *,
    select: Strings = (),
    extend_select: Strings = (),
    ignore: Strings = (),
    unsafe_fixes: bool | Strings | None = None,
    assume: Assumptions = (),
    target: FilePath | None = None,
    opset: int | None = None,
    shape: Shapes = (),
    dim: Strings | Mapping[str, int] = (),
    strip_source: bool | None = None,
    explain: Strings = (),
    fail_on: Literal["error", "warning"] | None = None,
    verify: bool | None = None,
    runner: FilePath | None = None,
    test_data: TestData | None = None,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    min_snr: float | None = None,
    save_profile: FilePath | None = None,
    save_reproducer: FilePath | None = None,
    extra_args: Sequence[str] = (),
) -> Report:
    """Repair a model and write it to `output`, which may be the same file.

    The model is a file, an `ONNXProgram` or a `ModelProto`. The options are the command's flags;
    one that is left out follows `onnx-fix.toml`. Errors that remain are in the report's `errors`.
    Raises `Error` if nothing could be written.
    """
    return process(**locals())


def check(
    path: Model,
    *,
    select: Strings = (),
    extend_select: Strings = (),
    ignore: Strings = (),
    unsafe_fixes: bool | Strings | None = None,
    assume: Assumptions = (),
    target: FilePath | None = None,
    opset: int | None = None,
    shape: Shapes = (),
    dim: Strings | Mapping[str, int] = (),
    explain: Strings = (),
    fail_on: Literal["error", "warning"] | None = None,
    verify: bool | None = None,
    runner: FilePath | None = None,
    test_data: TestData | None = None,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    min_snr: float | None = None,
    save_profile: FilePath | None = None,
    save_reproducer: FilePath | None = None,
    extra_args: Sequence[str] = (),
) -> Report:
    """Report the faults of a model, and write nothing.

    With `verify`, `runner` or `test_data` the model is also run as it is. Raises `Error` if it
    cannot be read, or the test data does not fit.
    """
    return process(output=None, **locals())


def process(
    path: Model,
    output: FilePath | None,
    test_data: TestData | None,
    input_shapes: Mapping[str, Sequence[int]] | None,
    extra_args: Sequence[str],
    **options: object,
) -> Report:
    destination = None if output is None else Path(output)
    flags = as_flags(input_shape=input_shapes, **options)
    is_file = isinstance(path, (str, os.PathLike))
    with tempfile.TemporaryDirectory(prefix="onnx-fix-") as scratch:
        flags += as_flags(test_data=stored_test_data(test_data, Path(scratch, "test-data")))
        # External data is named after its model, so the copy needs the name of the output.
        name = "model.onnx" if destination is None else destination.name
        report = run([*flags, *extra_args], stored_model(path, Path(scratch, name)), destination)
    return report if is_file else dataclasses.replace(report, path=Path(f"<{type(path).__name__}>"))


def stored_model(model: Any, spare: Path) -> Path:
    if isinstance(model, (str, os.PathLike)):
        return Path(model)
    if hasattr(model, "SerializeToString"):
        spare.write_bytes(model.SerializeToString())
    elif hasattr(model, "save"):
        model.save(spare)
    else:
        raise TypeError(
            f"expected a path, an ONNXProgram or a ModelProto, not {type(model).__name__}"
        )
    return spare


def stored_test_data(data: TestData | None, spare: Path) -> FilePath | None:
    if data is None or isinstance(data, (str, os.PathLike)):
        return data
    sets = [data] if isinstance(data, Mapping) else data
    spare.mkdir()
    for number, arrays in enumerate(sets):
        write_npz(spare / f"{number:0{len(str(len(sets)))}}.npz", arrays)
    return spare
