"""Check that `onnx-fix --verify` agrees with an independent scorer on a corpus.

    verify_corpus.py BINARY SCORER FOLDER...

A case is a folder with model.onnx, test_data_set_N and case.json, and SCORER is the corpus's
score.py. Where the scorer passes a case, verification with its test data must pass too, and must
fail once an expected output is altered. Where the scorer finds that the result does not run or is
wrong, verification must fail. Needs numpy, onnx and onnxruntime.
"""

import argparse
import importlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

RUNTIME_FAILURES = ("unloadable", "throws", "wrong")


def expected_files(case: Path) -> list[Path]:
    return sorted(case.glob("test_data_set_*/output_*.pb"))


def tolerance_flags(case: Path, about: dict[str, Any], scorer: ModuleType) -> list[str]:
    """The scorer's tolerance, where the case sets one. Otherwise the defaults are on trial."""
    if "tolerance" not in about and about.get("dtype") not in scorer.TOLERANCE:
        return []
    types = [numpy_helper.to_array(onnx.load_tensor(f)).dtype.name for f in expected_files(case)]
    loosest = max(scorer.TOLERANCE.get(name, 0) for name in [*types, about.get("dtype")])
    tolerance = str(about.get("tolerance", loosest))
    return ["--rtol", tolerance, "--atol", tolerance]


def alter(file: Path) -> None:
    """Changes the last element by more than any tolerance, or the shape if there is none."""
    tensor = onnx.load_tensor(file)
    array = numpy_helper.to_array(tensor).copy()
    if array.size == 0:
        array = array[None]
    elif array.dtype.kind in "biu":
        array.flat[-1] = not array.flat[-1]
    elif array.dtype.kind in "OU":
        array.flat[-1] += "?"
    else:
        last = array.flat[-1]
        array.flat[-1] = 0 if abs(last) > 1 or np.isnan(last) else 8
    onnx.save_tensor(numpy_helper.from_array(array, tensor.name), file)


def verify(binary: str, case: Path, data: Path, flags: list[str]) -> tuple[str, str]:
    """The status of the verification, and what was said."""
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "fixed.onnx")
        command = [binary, str(case / "model.onnx"), "-o", str(output), "--isolated", *flags]
        command += ["--verify", "--test-data", str(data), "--output-format", "json"]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        verification = result.stdout and json.loads(result.stdout)["files"][0]["verification"]
        status = verification["status"] if verification else "absent"
        if output.exists() != (status == "passed"):
            return "miswritten", f"verification {status}, output written: {output.exists()}"
        return status, result.stderr.strip()


def disagreement(binary: str, case: Path, scorer_passed: bool, flags: list[str]) -> str | None:
    status, said = verify(binary, case, case, flags)
    if not scorer_passed:
        return None if status == "failed" else f"the scorer fails it, verification {status}"
    if status != "passed" and "[run-all-nan]" in said:
        return None  # The scorer takes NaN for a match, and verification for no proof.
    if status != "passed":
        return f"the scorer passes it, verification {status}: {said}"
    with tempfile.TemporaryDirectory() as scratch:
        altered = Path(shutil.copytree(case, Path(scratch, "case"), copy_function=shutil.copyfile))
        alter(expected_files(altered)[-1])
        status, said = verify(binary, case, altered, flags)
    return None if status == "failed" else f"with an altered output, verification {status}: {said}"


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("binary")
    parser.add_argument("scorer", type=Path)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth case")
    args = parser.parse_args()

    # ONNX Runtime reads this as it loads, which the scorer makes it do.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(args.scorer.parent))
    scorer = importlib.import_module(args.scorer.stem)
    # Both must judge with the same runtime.
    runtime = importlib.import_module("onnxruntime")
    os.environ["ONNX_FIX_ONNXRUNTIME"] = runtime.__path__[0]

    cases = sorted(p.parent for folder in args.folders for p in folder.rglob("case.json"))
    counts: Counter[str] = Counter()
    for case, kind, _ in scorer.verdicts(args.binary, cases[:: args.every]):
        about = json.loads((case / "case.json").read_text())
        if about.get("exit", 0) != 0 or kind not in ("ok", *RUNTIME_FAILURES):
            counts["not run by the scorer"] += 1
            continue
        flags = [*about.get("args", []), *tolerance_flags(case, about, scorer)]
        if problem := disagreement(args.binary, case, kind == "ok", flags):
            print(f"{case}: {problem}", flush=True)
            counts["disagree"] += 1
        else:
            counts["both pass" if kind == "ok" else "both fail"] += 1
    print(dict(counts))
    return 0 if counts["both pass"] and not counts["disagree"] else 1


if __name__ == "__main__":
    sys.exit(main())
