"""Exports PyTorch calls and programs, repairs them and compares the results.

See docs/figures/sweep.md.
"""

import argparse
import os
import sys
from pathlib import Path

from flow_programs import flow_programs
from programs import Program, careless_programs, random_programs

TOP = Path(__file__).resolve().parents[2]
BUILD = TOP / "build"
PROGRAMS = {"programs": random_programs, "careless": careless_programs}
SUITES = ("probes", "opinfo", *PROGRAMS)


def chosen_programs(args: argparse.Namespace, suite: str) -> list[Program]:
    return [p for p in PROGRAMS[suite](args.programs) if any(map(Path(p.name).match, args.only))]


# Each stage imports its own modules, so comparing needs no PyTorch.
def export(args: argparse.Namespace) -> None:
    from export import cache_exporter_tables, export_all
    from export_programs import export_programs
    from probes import probe_samples
    from samples import opinfo_samples

    cache_exporter_tables()
    sources = {"probes": probe_samples, "opinfo": opinfo_samples}
    for suite in args.suite:
        print(f"exporting to {args.folder / suite}", file=sys.stderr)
        if suite in PROGRAMS:
            export_programs(chosen_programs(args, suite), args.folder / suite)
            continue
        samples = (s for s in sources[suite]() if any(map(Path(s.name).match, args.only)))
        export_all(samples, args.folder / suite, args.cpu_minutes * 60)


def modules(args: argparse.Namespace) -> bool:
    from export import cache_exporter_tables
    from modules import judge_all

    cache_exporter_tables()
    chosen = [p for p in flow_programs(args.programs) if any(map(Path(p.name).match, args.only))]
    return judge_all(chosen, args.folder / "modules", args.again)


def operators(args: argparse.Namespace) -> bool:
    from export import cache_exporter_tables
    from refused import measure_all

    cache_exporter_tables()
    return measure_all(args.folder / "operators", args.only, args.groups)


def cost(args: argparse.Namespace) -> bool:
    from cost import measure_cost

    return measure_cost(args.programs)


def compare(args: argparse.Namespace) -> bool:
    from compare import compare_all

    folders = [args.folder / suite for suite in args.suite if (args.folder / suite).is_dir()]
    if not folders:
        sys.exit(f"{args.folder} holds no exports; run the export stage first")
    results = [compare_all(args.binary.resolve(), folder, args.only) for folder in folders]
    return all(results)


def main() -> int:
    if sys.argv[1:2] == ["architectures"]:
        import architectures

        return architectures.main(sys.argv[2:])
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "stage",
        nargs="?",
        choices=("export", "compare", "modules", "operators", "cost"),
        help="default: export, then compare. The stage `architectures` has options of its own",
    )
    parser.add_argument("--folder", type=Path, default=BUILD / "sweep", help="holds the exports")
    parser.add_argument("--binary", type=Path, default=BUILD / "onnx-fix")
    parser.add_argument("--suite", nargs="+", choices=SUITES, default=SUITES)
    parser.add_argument("--only", nargs="+", default=["*"], metavar="GLOB", help="samples' names")
    parser.add_argument("--cpu-minutes", type=float, default=60, help="stop exporting after this")
    parser.add_argument("--programs", type=int, default=100, metavar="N", help="random programs")
    parser.add_argument("--groups", type=int, metavar="N", help="of each operator's samples")
    parser.add_argument("--again", nargs="+", default=(), metavar="VERDICT", help="of modules")
    args = parser.parse_args()
    # ONNX Runtime reads this as it loads.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ["ONNX_FIX_BINARY"] = str(args.binary.resolve())
    sys.path.insert(0, str(TOP / "python"))
    if stage := {"modules": modules, "operators": operators, "cost": cost}.get(args.stage):
        return 0 if stage(args) else 1
    if args.stage != "compare":
        export(args)
    return 0 if args.stage == "export" or compare(args) else 1


if __name__ == "__main__":
    sys.exit(main())
