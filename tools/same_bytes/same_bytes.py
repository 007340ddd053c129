"""Repair the models of some folders on each platform that runs here, and compare with Linux's.

The files must be the same bytes, and the findings the same. `./dev same-bytes` builds and runs it.
"""

from __future__ import annotations

import argparse
import filecmp
import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build"
COMMANDS: dict[str, list[str | Path]] = {
    "linux": [BUILD / "onnx-fix"],
    "windows": ["wine", BUILD / "windows/onnx-fix.exe"],
    "arm": ["qemu-execve-aarch64", BUILD / "arm/onnx-fix"],
    "web": ["node", HERE / "run_wasm.js", BUILD / "web/site/onnx-fix.js", "."],
}
# The page alone lists the nodes, and the folder of the outputs is named after the platform.
OWN_KEYS = {"removed", "added", "output"}


def repair(work: Path, flags: list[str], platform: str) -> dict[str, Any]:
    """Each model's part of the report, by its path."""
    shutil.rmtree(work / platform, ignore_errors=True)
    words = ["in", "--output-dir", platform, "--isolated", "--output-format=json", *flags]
    done = subprocess.run([*COMMANDS[platform], *words], cwd=work, capture_output=True, check=False)
    if not done.stdout:
        sys.exit(f"{platform} gave no report: {done.stderr.decode(errors='replace')[-2000:]}")
    report = json.loads(
        done.stdout, object_hook=lambda fields: {k: fields[k] for k in fields.keys() - OWN_KEYS}
    )
    return {file["path"]: file for file in report["files"]}


def files_under(folder: Path) -> set[Path]:
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


def differences(work: Path, platform: str, reports: dict[str, dict[str, Any]]) -> list[str]:
    names = files_under(work / "linux") | files_under(work / platform)
    _, other, missing = filecmp.cmpfiles(work / "linux", work / platform, names, shallow=False)
    found = [f"other bytes: {name}" for name in sorted([*other, *missing])]
    for path, expected in reports["linux"].items():
        if (given := reports[platform].get(path)) != expected:
            found.append(f"another report: {path}\n    {expected}\n    {given}")
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument(
        "--flags", action="append", help="for one more pass, as --flags='--opset 13'"
    )
    parser.add_argument("--platforms", nargs="+", default=list(COMMANDS)[1:], choices=COMMANDS)
    arguments = parser.parse_args()
    platforms = ["linux", *arguments.platforms]
    failed = False
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        work = Path(folder)
        for source in arguments.folders:
            shutil.copytree(source, work / "in" / source.resolve().name)
        for flags in ["", *(arguments.flags or [])]:
            run = partial(repair, work, shlex.split(flags))
            reports = dict(zip(platforms, pool.map(run, platforms)))
            changed = sum(file["changed"] for file in reports["linux"].values())
            print(f"{flags or 'no flags'}: {len(reports['linux'])} models, {changed} changed")
            for platform in arguments.platforms:
                found = differences(work, platform, reports)
                print(f"  {platform}: {len(found)} differences", *found, sep="\n  ", flush=True)
                failed |= bool(found)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
