"""Copies corpus cases with their input shapes pinned, so that score.py can judge them that way.

Each copy keeps the first data set alone, and passes that set's shapes to onnx-fix with --shape.
"""

import argparse
import json
import shutil
from pathlib import Path

import onnx

FIRST_SET = "test_data_set_0"


def pin(case: Path, copy: Path) -> None:
    shutil.copytree(case, copy, ignore=shutil.ignore_patterns("test_data_set_[1-9]*", "case.json"))
    copy.chmod(0o755)  # The corpus may be read-only.
    about = json.loads((case / "case.json").read_text())
    for path in sorted((case / FIRST_SET).glob("input_*.pb")):
        tensor = onnx.load_tensor(path)
        if tensor.dims:
            shape = f"{tensor.name}:{','.join(map(str, tensor.dims))}"
            about.setdefault("args", []).extend(["--shape", shape])
    (copy / "case.json").write_text(json.dumps(about))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, help="a folder of the corpus")
    parser.add_argument("copies", type=Path, help="a folder to create")
    args = parser.parse_args()
    for about in sorted(args.cases.rglob("case.json")):
        pin(about.parent, args.copies / about.parent.relative_to(args.cases))


if __name__ == "__main__":
    main()
