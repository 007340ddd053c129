"""Scores seeded samples of the corpus and of the probe's questions in each runtime, for CI."""

import argparse
import os
import random
import subprocess
import sys
from pathlib import Path

FOLDERS = ["scatter", "mean", "axes", "operators/sound", "models"]
# The number of cases and of questions, by what one costs, and the share of cases to get right.
SAMPLES = {
    "tract": (60, 100, 0.9),
    "tensorrt": (40, 100, 0.9),
    "openvino": (40, 60, 0.9),
    "opencv": (60, 100, 0.9),
    "webgpu": (15, 60, 0.9),
    "tvm": (20, 30, 0.85),
}
REPLAY = Path(__file__).with_name("replay.py")
SEED = 1


def use_software_gpu(prefix: Path) -> None:
    """The prefix's other libraries must not take the place of the system's."""
    alone = prefix / "loader"
    if not alone.exists():
        alone.mkdir()
        (alone / "libvulkan.so.1").symlink_to(prefix / "lib" / "libvulkan.so.1")
    driver = next((prefix / "share" / "vulkan" / "icd.d").glob("lvp_*.json"))
    os.environ.update(LD_LIBRARY_PATH=str(alone), VK_DRIVER_FILES=str(driver))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("scorer", help="score.py, which is run by this Python")
    parser.add_argument("corpus", type=Path)
    parser.add_argument(
        "vulkan", type=Path, help="a conda prefix with lavapipe and Vulkan's loader"
    )
    args = parser.parse_args()
    use_software_gpu(args.vulkan.resolve())
    cases = sorted(p.parent for name in FOLDERS for p in (args.corpus / name).rglob("case.json"))
    if not cases:
        parser.error(f"{args.corpus} has no cases in {', '.join(FOLDERS)}")
    failed = False
    for runtime, (count, questions, share) in SAMPLES.items():
        print(f"== {runtime}", flush=True)
        sample = random.Random(f"{SEED} {runtime}").sample(cases, count)
        limits = ["--runtime", runtime, "--at-least", str(share), "--unreported", "2"]
        command = [sys.executable, args.scorer, args.binary, *map(str, sample), *limits]
        failed |= subprocess.run(command, check=False).returncode != 0
        limits = ["--count", str(questions), "--seed", str(SEED), "--unreported", "2"]
        command = [sys.executable, str(REPLAY), args.binary, runtime, *limits]
        failed |= subprocess.run(command, check=False).returncode != 0
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
