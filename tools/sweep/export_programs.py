"""Exports the random programs plainly, to case folders."""

import contextlib
import copy
import inspect
import io
import json
import logging
import runpy
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import onnx
import torch
from export import UnusableError
from programs import Program
from torch.utils import _pytree as pytree

INPUT_NAMES = ("x", "rows")
# The example has as many rows as items in its batch, and no other input does.
ROW_COUNTS = (2, 5, 4, 3)

Inputs = tuple[torch.Tensor, ...]


def module_and_inputs(program: Program, folder: Path) -> tuple[Any, list[Inputs]]:
    """The same weights and numbers on every run. One input has a row of zeros, as padding does."""
    torch.manual_seed(0)
    module = runpy.run_path(str(folder / "program.py"))["Program"]().eval()
    inputs: list[Inputs] = [
        (mean + deviation * torch.randn(shape),)
        for shape, (mean, deviation) in zip(program.shapes, program.spreads, strict=True)
    ]
    inputs[1][0][0, -1] = 0
    if "rows" in inspect.signature(module.forward).parameters:
        inputs = [(*x, torch.randn(count, 4)) for x, count in zip(inputs, ROW_COUNTS, strict=True)]
    return module, inputs


def export_options(program: Program, module: Any, example: Inputs) -> dict[str, Any]:
    sizes: list[dict[int, Any]] = [{axis: f"size{axis}" for axis in program.dynamic_axes}]
    outputs = []
    if program.careless:
        sizes = [{**dict.fromkeys(program.dynamic_axes, "size"), 0: "batch"}, {0: "batch"}]
        outputs = [f"y{k}" for k, _ in enumerate(pytree.tree_leaves(module(*example)))]
    elif program.dynamo:
        sizes = [dict.fromkeys(program.dynamic_axes, torch.export.Dim.DYNAMIC)]
    inputs = dict(zip(INPUT_NAMES[: len(example)], sizes))
    options = {"input_names": [*inputs], "output_names": outputs, "dynamo": program.dynamo}
    if program.dynamo:
        return {**options, "dynamic_shapes": tuple(inputs.values()), "verbose": False}
    axes = {**inputs, **{name: {0: "batch"} for name in outputs}}
    return {**options, "dynamic_axes": axes, "opset_version": 17}


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    with contextlib.redirect_stderr(io.StringIO()), contextlib.redirect_stdout(io.StringIO()):
        yield


def write_case(module: Any, inputs: list[Inputs], folder: Path, dtype: str) -> None:
    """Stores the inputs with the module's outputs. `dtype` chooses the tolerance."""
    for number, x in enumerate(inputs):
        with torch.no_grad():
            outputs = pytree.tree_leaves(module(*x))
            exact = pytree.tree_leaves(copy.deepcopy(module).double()(*(t.double() for t in x)))
        if any(not a.is_floating_point() and not a.equal(b) for a, b in zip(outputs, exact)):
            raise UnusableError("rounding decides a tie in an argmax")
        data = folder / f"test_data_set_{number}"
        data.mkdir()
        for k, (name, t) in enumerate(zip(INPUT_NAMES, x)):
            onnx.save_tensor(onnx.numpy_helper.from_array(t.numpy(), name), data / f"input_{k}.pb")
        for k, output in enumerate(outputs):
            onnx.save_tensor(onnx.numpy_helper.from_array(output.numpy()), data / f"output_{k}.pb")
    (folder / "case.json").write_text(json.dumps({"dtype": dtype}))


def export_program(program: Program, folder: Path) -> None:
    (folder / "program.py").write_text(program.source)
    module, inputs = module_and_inputs(program, folder)
    path = folder / "model.onnx"
    options = export_options(program, module, inputs[0])
    torch.onnx.export(module, inputs[0], path, external_data=False, **options)
    write_case(module, inputs, folder, "float32")


def export_programs(programs: Iterable[Program], root: Path) -> None:
    """Skips what an earlier run tried."""
    for program in programs:
        folder = root / program.name
        if folder.exists():
            continue
        folder.mkdir(parents=True)
        try:
            with quietly():
                export_program(program, folder)
        except Exception as error:  # PyTorch raises every type there is
            (folder / "skipped.txt").write_text(f"{error!r}\n{error.__cause__!r}\n")
