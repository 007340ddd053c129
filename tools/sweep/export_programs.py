"""Exports the random programs: plainly, to case folders, and through `onnx_fix.export`."""

import contextlib
import io
import json
import logging
import runpy
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import onnx
import torch
from compare import Runtime
from programs import Program
from torch.utils import _pytree as pytree


def module_and_inputs(program: Program, folder: Path) -> tuple[Any, list[torch.Tensor]]:
    """The same weights and numbers on every run. One input has a row of zeros, as padding does."""
    torch.manual_seed(0)
    module = runpy.run_path(str(folder / "program.py"))["Program"]().eval()
    inputs = [torch.randn(shape) for shape in program.shapes]
    inputs[1][0, -1] = 0
    return module, inputs


def export_options(program: Program) -> dict[str, Any]:
    axes = program.dynamic_axes
    if program.dynamo:
        shapes = (dict.fromkeys(axes, torch.export.Dim.DYNAMIC),)
        return {"input_names": ["x"], "dynamo": True, "dynamic_shapes": shapes, "verbose": False}
    names = {"x": {axis: f"size{axis}" for axis in axes}}
    return {"input_names": ["x"], "dynamo": False, "dynamic_axes": names, "opset_version": 17}


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    with contextlib.redirect_stderr(io.StringIO()), contextlib.redirect_stdout(io.StringIO()):
        yield


def export_program(program: Program, folder: Path) -> None:
    (folder / "program.py").write_text(program.source)
    module, inputs = module_and_inputs(program, folder)
    for number, x in enumerate(inputs):
        with torch.no_grad():
            outputs = pytree.tree_leaves(module(x))
        data = folder / f"test_data_set_{number}"
        data.mkdir()
        onnx.save_tensor(onnx.numpy_helper.from_array(x.numpy(), "x"), data / "input_0.pb")
        for k, output in enumerate(outputs):
            onnx.save_tensor(onnx.numpy_helper.from_array(output.numpy()), data / f"output_{k}.pb")
    path = folder / "model.onnx"
    torch.onnx.export(module, (inputs[0],), path, external_data=False, **export_options(program))
    (folder / "case.json").write_text(json.dumps({"dtype": "float32"}))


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


def judge_exports(programs: Iterable[Program], root: Path, target: str) -> bool:
    """Holds `onnx_fix.export` to results that it never sees. False if a fault is silent."""
    import onnx_fix

    counts: Counter[str] = Counter()
    with Runtime() as runtime:
        for program in programs:
            folder = root / program.name
            if not (folder / "case.json").exists():
                continue
            module, inputs = module_and_inputs(program, folder)
            path = folder / "exported.onnx"
            with quietly():
                options = export_options(program)
                report = onnx_fix.export(module, (inputs[0],), path, target=target, **options)
            state, detail = runtime.run(path, folder)
            if state == "right":
                verdict = "right" if report.ok else "alarm"
            else:
                verdict = "silent" if report.ok else "reported"
            counts[verdict] += 1
            if verdict != "right":
                said = report.errors[-1].message if report.errors else detail
                print(f"{verdict:12} {program.name}: {said}", flush=True)
    print(f"\nonnx_fix.export: {dict(counts)}")
    return not counts["silent"]
