#!/usr/bin/env python3
"""Convert ONNX's backend test models between opsets, and compare them in ONNX Runtime.

    tools/opset_sweep.py BINARY [NAME_GLOB...]     needs onnx 1.24 and onnxruntime 1.32

Each model goes down to several opsets, and the original and each result go up to the newest that
ONNX Runtime loads. Small integer inputs are frozen first, since exporters write axes and shapes as
constants where these tests feed them.
"""

import fnmatch
import os
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

# ONNX Runtime sends usage data unless this is set before it loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime as ort
from numpy.typing import NDArray
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

LOWER_OPSETS = (11, 13, 17, 20)
NEWEST_IN_RUNTIME = 28
RANDOM = ("Bernoulli", "Random", "Multinomial")

Array: TypeAlias = NDArray[Any]
Feeds: TypeAlias = dict[str, Array]


def as_array(value: Any) -> Array:
    return (
        numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)
    )


def stored_tensors(folder: Path, stem: str) -> list[onnx.TensorProto]:
    return [onnx.load_tensor(p) for p in sorted(folder.glob(f"test_data_set_0/{stem}_*.pb"))]


def has_only_tensors(model: onnx.ModelProto) -> bool:
    return all(v.type.HasField("tensor_type") for v in (*model.graph.input, *model.graph.output))


def backend_tests() -> Iterator[tuple[str, onnx.ModelProto, Sequence[Any], Sequence[Any]]]:
    """The name, model, inputs and outputs of each test. The node tests come as scripts."""
    for path in sorted(Path(onnx.__file__).parent.glob("backend/test/data/*/*/model.onnx")):
        folder = path.parent
        if has_only_tensors(model := onnx.load(path)):
            yield (
                folder.name,
                model,
                stored_tensors(folder, "input"),
                stored_tensors(folder, "output"),
            )
    with warnings.catch_warnings(action="ignore"):
        tests = collect_testcases(None)
    for test in tests:
        if has_only_tensors(test.model):
            yield test.name, test.model, *test.data_sets[0]


def freeze_small_inputs(model: onnx.ModelProto, inputs: Sequence[Any]) -> Feeds:
    """Turn small integer inputs into initializers, and return the feeds that remain."""
    graph = model.graph
    stored = {t.name for t in graph.initializer}
    feeds = {}
    fed = [v for v in graph.input if v.name not in stored]
    for position, (value, array) in enumerate(zip(fed, map(as_array, inputs), strict=True)):
        if position and model.ir_version > 3 and array.dtype == np.int64 and array.ndim < 2:
            graph.initializer.append(numpy_helper.from_array(array, value.name))
            graph.input.remove(value)
        else:
            feeds[value.name] = array
    return feeds


def run(path: Path, feeds: Feeds, expected: list[Array]) -> tuple[str, str]:
    """'same', 'differs' or 'fails', and the reason."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    try:
        results = ort.InferenceSession(path, options).run(None, feeds)
    except Exception as error:
        return "fails", str(error)
    for got, want in zip(results, expected, strict=True):
        if got.dtype != want.dtype or got.shape != want.shape:
            return "differs", f"{got.dtype}{got.shape}, want {want.dtype}{want.shape}"
        close = got == want
        if want.dtype.kind == "f":
            close = np.isclose(got, want, rtol=2e-3, atol=1e-3, equal_nan=True)
        if not np.all(close):
            return "differs", f"{got[~close][:3]}, want {want[~close][:3]}"
    return "same", ""


def checker_complaint(path: Path) -> str:
    try:
        onnx.checker.check_model(path, full_check=True)
    except Exception as error:
        return str(error)
    return ""


def convert(
    binary: str, source: Path, target: Path, opset: int, feeds: Feeds, expected: list[Array]
) -> tuple[str, str]:
    command = [binary, str(source), "-o", str(target), "--opset", str(opset)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        is_refusal = done.returncode == 1 and "model-invalid" not in done.stdout
        return "refused" if is_refusal else "invalid", done.stdout + done.stderr
    if complaint := checker_complaint(target):
        return "invalid", complaint
    verdict, reason = run(target, feeds, expected)
    return "no kernel" if "NOT_IMPLEMENTED" in reason else verdict, reason


def sweep(
    binary: str, model: onnx.ModelProto, data: tuple[Feeds, list[Array]], scratch: Path
) -> Iterator[tuple[str, str, str]]:
    """Yield the route, the verdict and the reason of each conversion of one model."""
    opset = next((o.version for o in model.opset_import if not o.domain), None)
    if opset is None or any(n.op_type.startswith(RANDOM) for n in model.graph.node):
        return
    source, lowered, raised = (scratch / f"{n}.onnx" for n in ("source", "lowered", "raised"))
    onnx.save(model, source)
    # Outside the opsets that ONNX Runtime has, the stored outputs alone judge.
    is_runnable = 7 <= opset <= NEWEST_IN_RUNTIME
    if checker_complaint(source) or (is_runnable and run(source, *data)[0] != "same"):
        return
    newest = NEWEST_IN_RUNTIME
    if opset < newest:
        yield f"{opset}>{newest}", *convert(binary, source, raised, newest, *data)
    for lower in (o for o in reversed(LOWER_OPSETS) if o < opset):
        verdict, reason = convert(binary, source, lowered, lower, *data)
        yield f"{opset}>{lower}", verdict, reason
        if verdict == "refused":
            break
        if verdict == "same" and lower == LOWER_OPSETS[0]:
            yield f"{opset}>{lower}>{newest}", *convert(binary, lowered, raised, newest, *data)


def main() -> bool:
    binary, *globs = sys.argv[1:]
    ort.set_default_logger_severity(4)
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for name, model, inputs, outputs in backend_tests():
            if "expanded" in name or not any(fnmatch.fnmatch(name, g) for g in globs or ["*"]):
                continue
            data = freeze_small_inputs(model, inputs), [as_array(output) for output in outputs]
            for route, verdict, reason in sweep(binary, model, data, Path(scratch)):
                counts[verdict] += 1
                if verdict != "same":
                    print(
                        f"{verdict}: {name} {route}: {' '.join(reason.split())[:300]}", flush=True
                    )
    print(dict(counts))
    return bool(counts["differs"] or counts["invalid"] or counts["fails"] or not counts["same"])


if __name__ == "__main__":
    sys.exit(main())
