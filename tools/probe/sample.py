"""Scores a seeded sample of the corpus in each runtime that can be installed, for CI."""

import argparse
import random
import subprocess
import sys
from pathlib import Path

FOLDERS = ["scatter", "mean", "axes", "operators/sound", "models"]
# The number of cases, by what one costs, and the share of them that must come out right.
SAMPLES = {"tract": (80, 0.9), "tensorrt": (60, 0.9), "openvino": (60, 0.9), "tvm": (30, 0.85)}
SEED = 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("scorer", help="score.py, which is run by this Python")
    parser.add_argument("corpus", type=Path)
    args = parser.parse_args()
    cases = sorted(p.parent for name in FOLDERS for p in (args.corpus / name).rglob("case.json"))
    if not cases:
        parser.error(f"{args.corpus} has no cases in {', '.join(FOLDERS)}")
    failed = False
    for runtime, (count, share) in SAMPLES.items():
        print(f"== {runtime}", flush=True)
        sample = random.Random(f"{SEED} {runtime}").sample(cases, count)
        limits = ["--runtime", runtime, "--at-least", str(share), "--unreported", "2"]
        command = [sys.executable, args.scorer, args.binary, *map(str, sample), *limits]
        failed |= subprocess.run(command, check=False).returncode != 0
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
