"""Exports every architecture of transformers and timm that can be built small, and judges the file.

Each result is stored as soon as it is known, so a run that was stopped goes on where it was.
See docs/figures/architectures.md.
"""

import argparse
import json
import logging
import os
import random
import resource
import signal
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

TOP = Path(__file__).resolve().parents[2]
SUITES = ("causal", "generation", "masked", "seq2seq", "vision", "timm")
ROUTES = ("plain", "onnx-fix")
VERDICTS = ("right", "alarm", "reported", "raises", "silent")


def result_path(folder: Path, suite: str, name: str, route: str) -> Path:
    return folder / suite / f"{name}.{route}.json"


def in_child(judge: Callable[[Path], tuple[str, str]], result: Path, seconds: int) -> None:
    """The child stores its own result, since it may crash or run out of time."""
    result.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        answer = Path(scratch, "answer.json")
        if (child := os.fork()) == 0:
            try:
                for stream in (1, 2):
                    os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
                resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
                answer.write_text(json.dumps(judge(Path(scratch, "model.onnx"))))
            finally:
                os._exit(0)
        _, status, usage = os.wait4(child, 0)
        is_late = os.WIFSIGNALED(status) and os.WTERMSIG(status) in (signal.SIGKILL, signal.SIGXCPU)
        died = ("raises", f"takes over {seconds} CPU seconds" if is_late else "the process died")
        verdict, detail = json.loads(answer.read_text()) if answer.exists() else died
    cost = round(usage.ru_utime + usage.ru_stime, 1)
    result.write_text(json.dumps({"verdict": verdict, "detail": detail, "seconds": cost}))


def read_results(folder: Path, suite: str) -> dict[str, dict[str, Any]]:
    """By architecture and route."""
    found: dict[str, dict[str, Any]] = {}
    for path in sorted((folder / suite).glob("*.json")):
        name, route = path.stem.rsplit(".", 1)
        found.setdefault(name, {})[route] = json.loads(path.read_text())
    return found


def tables(folder: Path) -> str:
    """The totals, and the architectures of each suite by their two verdicts, as Markdown."""
    totals = ["| Suite | Exporter | Built | " + " | ".join(map(str.title, VERDICTS)) + " |"]
    totals.append("|---" * (3 + len(VERDICTS)) + "|")
    lists = []
    for suite in SUITES:
        results = read_results(folder, suite)
        for route in ROUTES:
            counts = Counter(r[route]["verdict"] for r in results.values() if route in r)
            if built := sum(counts[verdict] for verdict in VERDICTS):
                cells = (suite, route, built, *(counts[verdict] for verdict in VERDICTS))
                totals.append("| " + " | ".join(map(str, cells)) + " |")
        groups: dict[tuple[str, ...], list[str]] = {}
        for name, result in results.items():
            pair = tuple(result.get(route, {}).get("verdict", "not run") for route in ROUTES[::-1])
            groups.setdefault(("unbuilt", "") if "unbuilt" in pair else pair, []).append(name)
        if groups:
            lists += [
                "",
                f"### {suite}",
                "",
                "| onnx-fix | Plain | Architectures |",
                "|---|---|---|",
            ]
        order = (*VERDICTS, "unbuilt", "not run", "")
        for pair in sorted(groups, key=lambda pair: [*map(order.index, pair)]):
            lists.append(f"| {' | '.join(pair)} | {', '.join(groups[pair])} |")
    return "\n".join([*totals, *lists])


def sweep(args: argparse.Namespace) -> bool:
    from architectures_build import suites
    from architectures_judge import judge, warm_up

    builders = suites()
    chosen = []
    for suite in args.suite:
        names = [name for name in builders[suite] if any(map(Path(name).match, args.only))]
        # In this order, the results of a run that was stopped are a fair sample too.
        random.Random(args.seed).shuffle(names)
        chosen += [(suite, name) for name in names[: args.sample]]
    warm_up()
    verdicts: Counter[str] = Counter()
    for suite, name in chosen:
        for route in args.route:
            path = result_path(args.folder, suite, name, route)
            if not path.exists() or json.loads(path.read_text())["verdict"] in args.again:
                in_child(judge(builders[suite][name], suite, route), path, args.cpu_seconds)
            result = json.loads(path.read_text())
            verdicts[result["verdict"]] += route == "onnx-fix"
            line = f"{result['verdict']:9} {suite} {name}, {route}, {result['seconds']} s"
            print(f"{line}: {' '.join(result['detail'].split())[:120]}".rstrip(": "), flush=True)
    built = sum(verdicts[verdict] for verdict in VERDICTS)
    print(f"onnx-fix: {verdicts['right']} of {built} right, {verdicts['silent']} silent")
    return bool(verdicts["right"] >= args.at_least * built and not verdicts["silent"])


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="sweep architectures", description=__doc__)
    parser.add_argument("--folder", type=Path, default=TOP / "build" / "sweep" / "architectures")
    parser.add_argument("--binary", type=Path, default=TOP / "build" / "onnx-fix")
    parser.add_argument("--suite", nargs="+", choices=SUITES, default=SUITES)
    parser.add_argument("--route", nargs="+", choices=ROUTES, default=ROUTES)
    parser.add_argument("--only", nargs="+", default=["*"], metavar="GLOB", help="their names")
    parser.add_argument("--sample", type=int, metavar="N", help="so many of each suite")
    parser.add_argument("--seed", type=int, default=0, help="of the sample")
    parser.add_argument("--again", nargs="+", default=(), metavar="VERDICT", help="repeat these")
    parser.add_argument("--cpu-seconds", type=int, default=300, help="the most for one export")
    parser.add_argument("--at-least", type=float, default=0.9, help="the share that must be right")
    parser.add_argument("--tables", action="store_true", help="only print the stored results")
    args = parser.parse_args(arguments)
    if args.tables:
        print(tables(args.folder))
        return 0
    # Nothing is downloaded, and ONNX Runtime reports to nobody.
    os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_OFFLINE="1")
    os.environ["ONNX_FIX_BINARY"] = str(args.binary.resolve())
    sys.path.insert(0, str(TOP / "python"))
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    return 0 if sweep(args) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
