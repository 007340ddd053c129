"""Exports PyTorch's operator samples, repairs them and compares the results. See docs/sweep.md."""

import argparse
import sys
from pathlib import Path


# Each stage imports its own modules, so comparing needs no PyTorch.
def export(args: argparse.Namespace) -> int:
    from export import cache_exporter_tables, export_all
    from probes import probe_samples
    from samples import opinfo_samples

    cache_exporter_tables()
    for suite, samples in (("probes", probe_samples), ("opinfo", opinfo_samples)):
        if args.suite in (suite, None):
            export_all(samples(), args.folder / suite, args.cpu_minutes * 60)
    return 0


def compare(args: argparse.Namespace) -> int:
    from compare import compare_all

    folders = [args.folder / suite for suite in ("probes", "opinfo") if args.suite in (suite, None)]
    folders = [folder for folder in folders if folder.is_dir()]
    if not folders:
        sys.exit(f"{args.folder} holds no exports; run the export stage first")
    results = [compare_all(args.binary.resolve(), folder, args.only) for folder in folders]
    return 0 if all(results) else 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    stages = parser.add_subparsers(required=True)
    exporter = stages.add_parser("export", help="export the samples that FOLDER lacks")
    exporter.add_argument("--cpu-minutes", type=float, default=60, help="stop after this long")
    exporter.set_defaults(run=export)
    comparer = stages.add_parser("compare", help="repair and run what FOLDER holds")
    comparer.add_argument("binary", type=Path, help="onnx-fix")
    comparer.add_argument("--only", default="*", help="a glob on the samples' names")
    comparer.set_defaults(run=compare)
    for stage in (exporter, comparer):
        stage.add_argument("folder", type=Path)
        stage.add_argument("--suite", choices=("probes", "opinfo"))
    args = parser.parse_args()
    status: int = args.run(args)
    return status


if __name__ == "__main__":
    sys.exit(main())
