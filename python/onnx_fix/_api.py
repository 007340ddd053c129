"""`fix` and `check`: each runs the binary and reads its JSON report."""

from __future__ import annotations

import importlib.util
import json
import os
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from onnx_fix._binary import find_binary
from onnx_fix._report import Error, Report, read_report


def fix(
    path: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    select: str | Sequence[str] = (),
    extend_select: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    unsafe_fixes: bool | None = None,
    assume: str | Sequence[str] = (),
    target: str | None = None,
    opset: int | None = None,
    verify: bool | None = None,
    test_data: str | os.PathLike[str] | None = None,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    extra_args: Sequence[str] = (),
) -> Report:
    """Repair the model at `path` and write it to `output`, which may be the same file.

    The options are the command's flags; one that is left out follows `onnx-fix.toml`. Errors that
    remain are in the report's `errors`. Raises `Error` if nothing could be written.
    """
    shapes = [f"{name}:{'x'.join(map(str, dims))}" for name, dims in (input_shapes or {}).items()]
    flags = as_flags(
        select=select,
        extend_select=extend_select,
        ignore=ignore,
        unsafe_fixes=unsafe_fixes,
        assume=assume,
        target=target,
        opset=opset,
        verify=verify,
        test_data=test_data,
        input_shape=shapes,
        rtol=rtol,
        atol=atol,
    )
    return run([*flags, *extra_args], Path(path), Path(output))


def check(
    path: str | os.PathLike[str],
    *,
    select: str | Sequence[str] = (),
    extend_select: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    unsafe_fixes: bool | None = None,
    assume: str | Sequence[str] = (),
    target: str | None = None,
    opset: int | None = None,
    extra_args: Sequence[str] = (),
) -> Report:
    """Report the faults of the model at `path`, and write nothing.

    Raises `Error` if the model cannot be read.
    """
    flags = as_flags(
        select=select,
        extend_select=extend_select,
        ignore=ignore,
        unsafe_fixes=unsafe_fixes,
        assume=assume,
        target=target,
        opset=opset,
    )
    return run([*flags, *extra_args], Path(path), None)


def as_flags(**options: object) -> list[str]:
    flags = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is None:
            continue
        items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        for item in items:
            flags.append(f"{flag}={os.fspath(item) if isinstance(item, os.PathLike) else item}")
    return flags


def environment() -> dict[str, str]:
    """Ours, leading `--verify` to the ONNX Runtime that this interpreter would import."""
    package = importlib.util.find_spec("onnxruntime")
    if package is None or package.origin is None:
        return dict(os.environ)
    return {"ONNX_FIX_ONNXRUNTIME": os.path.dirname(package.origin), **os.environ}


def run(flags: list[str], path: Path, output: Path | None) -> Report:
    if path.is_dir():
        raise Error(f"{path}: this is a folder. Pass one model at a time.")
    action = "check" if output is None else f"--output={output}"
    # With "./" in front, no file name reads as a flag or a command.
    model = os.path.join(os.curdir, path)
    command = [str(find_binary()), action, *flags, "--output-format=json", "--color=never", model]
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
    return read_report(entry, path, output)
