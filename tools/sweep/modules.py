"""Puts random programs through `onnx_fix.export`, and judges it on inputs that it never sees."""

import copy
import json
import multiprocessing
import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx_fix
import torch
from compare import TARGET, TOLERANCES, Runtime, table
from export import UnusableError
from export_programs import Inputs, export_options, module_and_inputs, quietly, write_case
from programs import Program

VERDICTS = ("right", "reported", "raises", "silent", "false alarm")
TIMEOUT_SECONDS = 600


def require_steady(module: Any, inputs: list[Inputs]) -> None:
    """A program has no one right answer where rounding decides a branch, or grows in a loop."""
    tolerance, exact = TOLERANCES["float32"] / 4, copy.deepcopy(module).double()
    for (x,) in inputs:
        with torch.no_grad():
            result = module(x).double()
            others = [exact(x.double()), module(x * (1 + 2e-7 * torch.randn_like(x))).double()]
        if not all(
            y.shape == result.shape and torch.allclose(result, y, tolerance, tolerance)
            for y in others
        ):
            raise UnusableError("rounding decides the result")


def is_wrong_on(failure: Path, module: Any, path: Path, runtime: Runtime) -> bool:
    """Repeats the input behind an alarm, with a tolerance that rounding does not reach."""
    if not failure.exists():
        return False
    with tempfile.TemporaryDirectory() as scratch:
        write_case(module, [(torch.from_numpy(np.load(failure)["x"]),)], Path(scratch), "float16")
        return runtime.run(path, Path(scratch))[0] != "right"


def judge(program: Program, folder: Path, runtime: Runtime) -> dict[str, Any]:
    module, inputs = module_and_inputs(program, folder)
    try:
        require_steady(module, inputs)
        write_case(module, inputs, folder, "float32")
    except Exception as error:  # PyTorch raises every type there is
        return {"verdict": "unusable", "detail": repr(error)}
    plain, path, failure = (folder / name for name in ("model.onnx", "ours.onnx", "failure.npz"))
    options = export_options(program, module, inputs[0])
    try:
        torch.onnx.export(copy.deepcopy(module), inputs[0], plain, **options)
        before = runtime.run(plain, folder)[0]
    except Exception:
        before = "raises"
    try:
        report = onnx_fix.export(
            module, inputs[0], path, target=TARGET, save_failure=failure, **options
        )
    except Exception as error:
        return {"plain": before, "verdict": "raises", "detail": str(error)}
    state, detail = runtime.run(path, folder)
    if before == "right" and is_wrong_on(failure, module, plain, runtime):
        before = "wrong"
    if state == "right" and not is_wrong_on(failure, module, path, runtime):
        verdict = "right" if report.ok else "false alarm"
    else:
        verdict = "silent" if report.ok else "reported"
    said = report.errors[-1].message if report.errors else detail
    return {"plain": before, "verdict": verdict, "detail": said}


def record(program: Program, folder: Path) -> None:
    with quietly(), Runtime() as runtime:
        (folder / "result.json").write_text(json.dumps(judge(program, folder, runtime)))


def result_of(program: Program, folder: Path, again: Sequence[str]) -> dict[str, Any]:
    """Each program has a process of its own, and a stored result stands."""
    path = folder / "result.json"
    if not path.exists() or json.loads(path.read_text())["verdict"] in again:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        (folder / "program.py").write_text(program.source)
        child = multiprocessing.get_context("fork").Process(target=record, args=(program, folder))
        child.start()
        child.join(TIMEOUT_SECONDS)
        child.kill()
        if not path.exists():
            died = {"plain": "raises", "verdict": "raises", "detail": "the process died or hung"}
            path.write_text(json.dumps(died))
    return dict(json.loads(path.read_text()))


def judge_all(programs: Sequence[Program], root: Path, again: Sequence[str]) -> bool:
    """False if under 90% are right, if one is silent, or if a right plain export is harmed."""
    with quietly():
        onnx_fix.export(torch.nn.ReLU().eval(), (torch.ones(2),))
    counts: Counter[tuple[str, str]] = Counter()
    for program in programs:
        result = result_of(program, root / program.name, again)
        if result["verdict"] != "unusable":
            counts[result["plain"], result["verdict"]] += 1
        if result["verdict"] != "right":
            said = " ".join(result["detail"].split())[:300]
            print(f"{result['verdict']:12} {program.name}: {said}", flush=True)
    print("", *table(counts, VERDICTS), sep="\n")
    right = sum(count for (_, verdict), count in counts.items() if verdict == "right")
    total = sum(counts.values())
    print(f"{right} passed, {total - right} failed")
    is_harmful = any(
        verdict == "silent" or (plain == "right" and verdict != "right")
        for plain, verdict in counts
    )
    return right >= 0.9 * total and not is_harmful
