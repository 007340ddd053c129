"""Repairs exported cases, and compares them with PyTorch's outputs in ONNX Runtime."""

import json
import multiprocessing
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from types import TracebackType
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime

# Relative and absolute, by the precision that the call computes in.
TOLERANCES = {"float16": 1e-2, "float32": 2e-4, "float64": 1e-6}
TIMEOUT_SECONDS = 120
TARGET = "onnxruntime:" + ".".join(onnxruntime.__version__.split(".")[:2])
VERDICTS = ("sound", "repaired", "reported", "still loud", "still silent", "false alarm", "broken")


def stored_tensors(data: Path, stem: str) -> list[tuple[str, Any]]:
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
    except Exception as error:  # ONNX Runtime's exceptions share no narrower base
        return "fails", str(error)
    computed_in = json.loads((case / "case.json").read_text())["dtype"]
    failure = ""
    # A wrong result counts for more than a failure at another size.
    for data in sorted(case.glob("test_data_set_*")):
        try:
            outputs = session.run(None, dict(stored_tensors(data, "input")))
        except Exception as error:
            failure = str(error)
            continue
        for got, (_, want) in zip(outputs, stored_tensors(data, "output"), strict=True):
            if detail := difference(np.asarray(got), want, computed_in):
                return "wrong", detail
    return ("fails", failure) if failure else ("right", "")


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


class Result(NamedTuple):
    exported: str  # the state of the export, as `run_case` gives it
    verdict: str  # one of VERDICTS
    rules: str  # those that had a finding
    detail: str


def verdict_of(before: str, after: str, *, reported: bool) -> str:
    if before == "right" and after != "right":
        return "broken"
    if reported:
        return "false alarm" if before == "right" else "reported"
    if after == "right":
        return "sound" if before == "right" else "repaired"
    if after == "fails":
        return "still loud"
    return "still silent" if before == "wrong" else "broken"


def judge(binary: Path, case: Path, runtime: Runtime) -> Result:
    source = case / "model.onnx"
    before, detail = runtime.run(source, case)
    with tempfile.TemporaryDirectory() as scratch:
        fixed = Path(scratch, "fixed.onnx")
        command: list[str | Path] = [binary, source, "-o", fixed, "--target", TARGET]
        command.append("--output-format=json")
        run = subprocess.run(command, capture_output=True, text=True, check=False)
        if run.returncode not in (0, 1):
            return Result(before, "broken", "", " ".join((run.stderr or run.stdout).split()))
        after = before
        if fixed.read_bytes() != source.read_bytes():
            after, detail = runtime.run(fixed, case)
    findings = json.loads(run.stdout)["files"][0]["findings"]
    rules = sorted({finding["rule"] for finding in findings})
    warned = after != "right" and any(
        finding["severity"] == "warning" and not finding["fixed"] for finding in findings
    )
    verdict = verdict_of(before, after, reported=run.returncode == 1 or warned)
    return Result(before, verdict, " ".join(rules), " ".join(detail.split())[-200:])


def table(counts: Counter[tuple[str, str]], verdicts: tuple[str, ...]) -> Iterator[str]:
    yield "| As exported | Samples | " + " | ".join(v.capitalize() for v in verdicts) + " |"
    yield "|---" * (len(verdicts) + 2) + "|"
    for state in dict.fromkeys(("right", "wrong", "fails", *(state for state, _ in counts))):
        row = [counts[state, verdict] for verdict in verdicts]
        yield f"| {state} | {sum(row)} | " + " | ".join(map(str, row)) + " |"


def compare_all(binary: Path, root: Path, patterns: list[str]) -> bool:
    """Prints each case that needs attention, then the totals. False if a repair broke a model."""
    folders = sorted({folder for pattern in patterns for folder in root.glob(pattern)})
    cases = [folder for folder in folders if (folder / "case.json").exists()]
    counts: Counter[tuple[str, str]] = Counter()
    with Runtime() as runtime:
        for case in cases:
            result = judge(binary, case, runtime)
            (case / "result.tsv").write_text("\t".join((case.name, *result)) + "\n")
            counts[result.exported, result.verdict] += 1
            if result.verdict not in ("sound", "repaired"):
                print(f"{result.verdict:12} {case.name} [{result.rules}]: {result.detail}")
    skipped = len(folders) - len(cases)
    print(f"\n{root.name}: {len(cases)} samples, and {skipped} that were not exported\n")
    print(*table(counts, VERDICTS), "", sep="\n")
    return not any(verdict == "broken" for _, verdict in counts)
