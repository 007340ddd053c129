"""Repairs exported cases, and compares them with PyTorch's outputs in ONNX Runtime."""

import json
import multiprocessing
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from types import TracebackType
from typing import Any

import numpy as np
import onnx
import onnxruntime

# Relative and absolute, by the precision that the call computes in.
TOLERANCES = {"float16": 1e-2, "float32": 2e-4, "float64": 1e-6}
TIMEOUT_SECONDS = 120
VERDICTS = ("sound", "repaired", "reported", "still loud", "still silent", "false alarm", "broken")


def stored_tensors(case: Path, stem: str) -> list[tuple[str, Any]]:
    data = case / "test_data_set_0"
    count = len(list(data.glob(f"{stem}_*.pb")))
    protos = [onnx.load_tensor(str(data / f"{stem}_{k}.pb")) for k in range(count)]
    return [(proto.name, onnx.numpy_helper.to_array(proto)) for proto in protos]


def difference(got: Any, want: Any, computed_in: str) -> str:
    if got.dtype != want.dtype or got.shape != want.shape:
        return f"{got.dtype}{list(got.shape)} for {want.dtype}{list(want.shape)}"
    if want.dtype.kind == "f":
        tolerance = max(TOLERANCES[want.dtype.name], TOLERANCES.get(computed_in, 0))
        differs = ~np.isclose(got, want, rtol=tolerance, atol=tolerance, equal_nan=True)
    else:
        differs = got != want
    return f"{got[differs][:3]} for {want[differs][:3]}" if differs.any() else ""


def run_case(model: Path, case: Path) -> tuple[str, str]:
    """Gives "right", "wrong" or "fails", and the detail."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    try:
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        outputs = session.run(None, dict(stored_tensors(case, "input")))
    except Exception as error:  # ONNX Runtime's exceptions share no narrower base
        return "fails", str(error)
    computed_in = json.loads((case / "case.json").read_text())["dtype"]
    for got, (_, want) in zip(outputs, stored_tensors(case, "output"), strict=True):
        if detail := difference(np.asarray(got), want, computed_in):
            return "wrong", detail
    return "right", ""


def serve(pipe: Connection) -> None:
    while True:
        pipe.send(run_case(*pipe.recv()))


class Runtime:
    """ONNX Runtime in a child process, since some models kill it."""

    def __enter__(self) -> "Runtime":
        self.start()
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        self.child.kill()

    def start(self) -> None:
        self.pipe, other = multiprocessing.Pipe()
        self.child = multiprocessing.Process(target=serve, args=(other,), daemon=True)
        self.child.start()
        other.close()

    def run(self, model: Path, case: Path) -> tuple[str, str]:
        self.pipe.send((model, case))
        try:
            if self.pipe.poll(TIMEOUT_SECONDS):
                state, detail = self.pipe.recv()
                return state, detail
        except EOFError:
            pass
        self.child.kill()
        self.start()
        return "fails", "ONNX Runtime crashed or hung"


def judge(binary: Path, case: Path, runtime: Runtime) -> tuple[str, str, str]:
    """The state of the export, one of VERDICTS, and the detail."""
    source = case / "model.onnx"
    before, detail = runtime.run(source, case)
    with tempfile.TemporaryDirectory() as scratch:
        fixed = Path(scratch, "fixed.onnx")
        flags = json.loads((case / "case.json").read_text())["args"]
        command = [binary, source, "-o", fixed, *flags]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode not in (0, 1):
            return before, "broken", result.stderr
        after = before
        if fixed.read_bytes() != source.read_bytes():
            after, detail = runtime.run(fixed, case)
    if before == "right" and after != "right":
        return before, "broken", detail
    if result.returncode == 1:
        rules = " ".join(sorted(set(re.findall(r": error: .*\[(.+)\]$", result.stdout, re.M))))
        return before, "false alarm" if before == "right" else "reported", rules
    if after == "right":
        return before, "sound" if before == "right" else "repaired", ""
    return before, "still silent" if after == "wrong" else "still loud", detail


def table(counts: Counter[tuple[str, str]]) -> Iterator[str]:
    yield "| As exported | Samples | " + " | ".join(v.capitalize() for v in VERDICTS) + " |"
    yield "|---" * (len(VERDICTS) + 2) + "|"
    for state in ("right", "wrong", "fails"):
        row = [counts[state, verdict] for verdict in VERDICTS]
        yield f"| {state} | {sum(row)} | " + " | ".join(map(str, row)) + " |"


def compare_all(binary: Path, root: Path, pattern: str) -> bool:
    """Prints each case that needs attention, then the totals. False if a repair broke a model."""
    counts: Counter[tuple[str, str]] = Counter()
    with Runtime() as runtime:
        for about in sorted(root.glob(f"{pattern}/case.json")):
            state, verdict, detail = judge(binary, about.parent, runtime)
            counts[state, verdict] += 1
            if verdict not in ("sound", "repaired"):
                print(f"{verdict:12} {about.parent.name}: {' '.join(detail.split())[-200:]}")
    skipped = len(list(root.glob(f"{pattern}/skipped.txt")))
    print(f"\n{root.name}: {counts.total()} samples, and {skipped} that were not exported\n")
    print(*table(counts), "", sep="\n")
    return not any(verdict == "broken" for _, verdict in counts)
