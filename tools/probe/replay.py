"""Repairs a seeded sample of the probe's questions for a target, and judges them in its runtime.

This holds the profile and the lowerings to the numbers. It fails if a model that draws no error is
refused or computed wrongly.
"""

import argparse
import itertools
import json
import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import onnx
from limits import combinations, first_case, neighbours
from questions import BUILDERS
from verdicts import FALLS_BACK, RIGHT, Case, Judge


def sample(operators: list[str], count: int, seed: int) -> list[Case]:
    """An operator gets a share by the number of its factors."""
    chance = random.Random(seed)
    firsts = [first_case(op) for op in operators]
    weights = [len(first.question.factors) ** 2 for first in firsts]
    cases = {}
    for first, share in Counter(chance.choices(firsts, weights, k=count)).items():
        near = list(neighbours(first))
        near = chance.sample(near, min(len(near), chance.randint(share // 2, (share + 1) // 2)))
        for case in itertools.chain(near, combinations(first, share - len(near), seed)):
            cases[case.digest] = case
    return list(cases.values())


def repair(binary: str, target: str, folder: Path) -> dict[str, list[dict[str, Any]]]:
    """The findings that are left, by the model's name."""
    command = [
        binary,
        str(folder),
        "--in-place",
        "--isolated",
        "--output-format",
        "json",
        "--jobs",
        "1",
    ]
    done = subprocess.run([*command, "--target", target], capture_output=True, check=False)
    left = {}
    for file in json.loads(done.stdout)["files"]:
        faults = [finding for finding in file["findings"] if not finding["fixed"]]
        crash = [{"rule": "internal", "severity": "", "message": file.get("error")}]
        left[Path(file["path"]).stem] = crash if file.get("error") else faults
    return left


def outcome(
    judge: Judge, case: Case, expected: Any, path: Path, left: list[Any]
) -> tuple[str, str]:
    if said := [finding["message"] for finding in left if finding["rule"] == "internal"]:
        return "unreported", said[0]
    if said := [finding["message"] for finding in left if finding["severity"] == "error"]:
        is_false = judge.judge(case, judge.runtime.run(case.model, case.feed), expected) == RIGHT
        return "false alarm" if is_false else "reported", said[0]
    run = judge.runtime.run(onnx.load(path), case.feed)
    verdict = judge.judge(case, run, expected)
    if verdict == FALLS_BACK and not run.error:
        is_named = any(finding["rule"] == "kernel-falls-back" for finding in left)
        return "right" if is_named else "falls back", " ".join(op for _, op in run.on_cpu)
    return ("right", "") if verdict == RIGHT else ("unreported", run.error or verdict)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("target")
    parser.add_argument("operators", nargs="*", default=sorted(BUILDERS))
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1, help="the probe itself uses 0")
    parser.add_argument("--unreported", type=int, default=0, help="failures that are allowed")
    args = parser.parse_args()
    judge = Judge(args.target.partition(":")[0])
    cases = [(case, judge.expected(case)) for case in sample(args.operators, args.count, args.seed)]
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as name:
        paths = {case.digest: Path(name, f"{case.digest}.onnx") for case, _ in cases}
        for case, expected in cases:
            if expected is not None:
                onnx.save(case.model, paths[case.digest])
        left = repair(args.binary, args.target, Path(name))
        for case, expected in cases:
            if expected is None:
                continue
            kind, why = outcome(judge, case, expected, paths[case.digest], left[case.digest])
            counts[kind] += 1
            if kind != "right":
                print(f"{kind}: {case}: {why}")
    print(dict(counts))
    return int(counts["unreported"] > args.unreported)


if __name__ == "__main__":
    sys.exit(main())
