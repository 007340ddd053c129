"""Time onnx-fix beside cp and the Python tools, and the repaired models in ONNX Runtime.

Prints the Markdown tables of docs/figures/benchmark.md, and exits 1 if a goal is missed.
"""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

# ONNX Runtime reads this as it starts, here and in the tools that are timed.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import models
import numpy as np
import onnx
import onnxruntime

HERE = Path(__file__).parent
TOOLS = ("onnx-fix", "cp", "onnx", "onnx-ir", "onnxslim", "onnxsim", "symbolic_shape_infer")
Command = Sequence[str | Path]


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    failure: str = ""

    def __str__(self) -> str:
        return self.failure or f"{duration(self.seconds)}, {self.megabytes:,.0f} MB"


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


@dataclass
class Bench:
    fixer: Path
    work: Path
    repeats: int
    cap: int
    all_peers: bool
    timings: list[list[str]] = field(default_factory=list)
    runtime: list[list[str]] = field(default_factory=list)
    goals: list[list[str]] = field(default_factory=list)

    @property
    def model(self) -> Path:
        return self.work / "in" / "model.onnx"

    @property
    def out(self) -> Path:
        return self.work / "out"

    def run(self, command: Command, cap: int, expected_exit: int) -> Timing:
        empty(self.out)
        (self.model.parent / "fixed.onnx").unlink(missing_ok=True)
        launcher: Command = [sys.executable, "-I", "-S", HERE / "measure.py", str(cap)]
        result = subprocess.run([*launcher, *command], capture_output=True, text=True, check=True)
        seconds, kilobytes, status = map(float, result.stdout.split())
        failure = "" if status == expected_exit else "fails"
        if status == -signal.SIGKILL and seconds >= cap:
            failure = f"over {cap} s"
        if failure == "fails":
            print(*command, f"exited with {status:.0f}:", result.stderr[-300:], file=sys.stderr)
        return Timing(seconds, kilobytes * 1024 / 1e6, failure)

    def race(
        self, row: str, commands: dict[str, Command], rivals: Sequence[str], own_exit: int = 0
    ) -> dict[str, Timing]:
        """The best time and highest peak of each. A tool that no goal names runs once."""
        print(row, file=sys.stderr)
        os.sync()
        repeated = ("onnx-fix", *rivals)
        runs: dict[str, list[Timing]] = {tool: [] for tool in repeated}
        order = [*repeated] * self.repeats
        if "cp" in rivals:
            # A virtual machine gives freed memory back to its host, and a copy that follows
            # another tool's pays to get it again. So each tool's runs follow each other.
            order.sort(key=repeated.index)
        for tool in order:
            timing = self.run(commands[tool], 600, own_exit if tool == "onnx-fix" else 0)
            if timing.failure:
                sys.exit(f"{tool} did not finish the row '{row}'")
            runs[tool].append(timing)
        best = {
            tool: Timing(min(t.seconds for t in timings), max(t.megabytes for t in timings))
            for tool, timings in runs.items()
        }
        for tool, command in commands.items():
            if tool not in best and self.all_peers:
                best[tool] = self.run(command, self.cap, 0)
        cells = {tool: str(timing) for tool, timing in best.items()}
        if "cp" in best:  # its peak is below that of the process that measures it
            cells["cp"] = best["cp"].failure or duration(best["cp"].seconds)
        self.timings.append([row, *(cells.get(tool, "") for tool in TOOLS)])
        return best

    def repair(self) -> Command:
        return [self.fixer, self.model, "-o", self.out / "model.onnx"]

    def every_tool(self) -> dict[str, Command]:
        files: Command = [self.model, self.out / "model.onnx"]
        return {
            "onnx-fix": self.repair(),
            "cp": ["cp", *self.model.parent.glob("model.*"), self.out],
            "onnx": [sys.executable, HERE / "peers.py", "onnx", *files],
            "onnx-ir": [sys.executable, HERE / "peers.py", "onnx-ir", *files],
            "onnxslim": [sys.executable, "-m", "onnxslim", *files],
            "onnxsim": [sys.executable, "-m", "onnxsim", *files],
        }

    def goal(self, row: str, measure: str, value: float, most: float) -> None:
        met = "yes" if value <= most else "**no**"
        self.goals.append([row, measure, f"{value:.3g}", f"{most:g}", met])

    def compare(self, row: str, best: dict[str, Timing], rival: str, most: float) -> None:
        self.goal(row, f"time ÷ {rival}", best["onnx-fix"].seconds / best[rival].seconds, most)

    def judge(
        self, row: str, best: dict[str, Timing], rival: str, ratio: float, megabytes: float
    ) -> None:
        self.compare(row, best, rival, ratio)
        self.goal(row, "peak MB", best["onnx-fix"].megabytes, megabytes)


def empty(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()


def small(bench: Bench) -> None:
    onnx.save(models.chain(10), bench.model)
    row = "10 nodes"
    bench.judge(row, bench.race(row, bench.every_tool(), ["onnx"]), "onnx", 0.01, 20)


def nodes(bench: Bench) -> None:
    onnx.save(models.chain(10_000), bench.model)
    bench.race("10,000 nodes", bench.every_tool(), ["onnx"])
    # The machine's speed drifts, so the two sizes take turns.
    tenth = bench.model.rename(bench.model.with_name("tenth.onnx"))
    smaller: dict[str, Command] = {"10,000 nodes": [bench.fixer, tenth, "-o", bench.out / "m.onnx"]}
    onnx.save(models.chain(100_000), bench.model)
    row = "100,000 nodes"
    best = bench.race(row, bench.every_tool() | smaller, ["onnx", *smaller])
    bench.judge(row, best, "onnx", 1.5, 300)
    bench.compare(row, best, "10,000 nodes", 13)


def sizes(bench: Bench) -> None:
    onnx.save(models.chain(100_000, "batch"), bench.model)
    row = "100,000 nodes, dynamic batch"
    bench.compare(row, bench.race(row, bench.every_tool(), ["onnx"]), "onnx", 0.6)
    onnx.save(models.transformer(48), bench.model)
    row = "A transformer, dynamic sizes"
    rival = "symbolic_shape_infer"
    command: Command = [sys.executable, HERE / "peers.py", rival, bench.model, bench.out / "m.onnx"]
    bench.compare(row, bench.race(row, bench.every_tool() | {rival: command}, [rival]), rival, 0.05)


def subgraphs(bench: Bench) -> None:
    onnx.save(models.branching_chain(100_000), bench.model)
    bench.race("100,000 nodes, 2,000 of them If", bench.every_tool(), [])


def inline(bench: Bench) -> None:
    models.write_layers(bench.model, 10**9, external=False)
    row = "1 GB inline"
    bench.judge(row, bench.race(row, bench.every_tool(), ["cp"]), "cp", 1.25, 64)


def external(bench: Bench) -> None:
    models.write_layers(bench.model, 3 * 10**9, external=True)
    row = "3 GB external, to another folder"
    copy = bench.race(row, bench.every_tool(), ["cp"])
    bench.judge(row, copy, "cp", 1.25, 64)
    beside: Command = [bench.fixer, bench.model, "-o", bench.model.with_name("fixed.onnx")]
    row = "3 GB external, beside the input"
    bench.judge(row, copy | bench.race(row, {"onnx-fix": beside}, []), "cp", 0.05, 64)
    row = "3 GB external, `check`"
    checked = bench.race(row, {"onnx-fix": [bench.fixer, "check", bench.model]}, [], own_exit=1)
    bench.judge(row, copy | checked, "cp", 0.05, 64)


def batch(bench: Bench) -> None:
    folder = bench.model.parent
    for i in range(1000):
        onnx.save(models.chain(10 + i % 21), folder / f"{i}.onnx")
    commands: dict[str, Command] = {
        "onnx-fix": [bench.fixer, folder, "--output-dir", bench.out],
        "cp": ["cp", "-r", folder, bench.out],
        "onnx": [sys.executable, HERE / "peers.py", "onnx", folder, bench.out],
        "onnx-ir": [sys.executable, HERE / "peers.py", "onnx-ir-checked", folder, bench.out],
    }
    row = "1,000 small models"
    best = bench.race(row, commands, ["onnx", "onnx-ir"])
    bench.compare(row, best, "onnx-ir", 0.2)
    bench.compare(row, best, "onnx", 1)


def runtime(bench: Bench) -> None:
    rows, updates, width = 20_000, 200_000, 64
    random = np.random.default_rng(0)
    x = random.standard_normal((rows, width), np.float32)
    src = random.standard_normal((updates, width), np.float32)
    index = random.integers(0, rows, updates)
    feeds = {"x": x, "index": index[:, None], "src": src}

    sums, largest = np.zeros_like(x), x.copy()
    np.add.at(sums, index, src)
    np.maximum.at(largest, index, src)
    counts = np.bincount(index, minlength=rows)[:, None]
    means = np.where(counts > 0, sums / np.maximum(counts, 1), x)

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # Each variant: its reduction and opset, its right output if it is repaired, and its goal.
    plain = "A plain scatter-add"
    variants = {
        plain: ("add", 18, None, None),
        "The mean as exported, which is wrong": ("mean", 18, None, None),
        "The mean, repaired": ("mean", 18, means, 1.25),
        "A sum, expanded for opset 13": ("add", 13, x + sums, 5),
        "A maximum, expanded for opset 17": ("max", 17, largest, 5),
    }
    sessions = {}
    for name, (reduction, opset, expected, _) in variants.items():
        path = bench.model
        onnx.save(models.pooling(reduction, opset, rows, updates, width), path)
        if expected is not None:
            subprocess.run(bench.repair(), check=True, stdout=subprocess.DEVNULL)
            path = bench.out / "model.onnx"
        sessions[name] = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        (got,) = sessions[name].run(None, feeds)
        if expected is not None:
            np.testing.assert_allclose(got, expected, atol=1e-4, err_msg=name)

    best = dict.fromkeys(variants, float("inf"))
    for _ in range(bench.repeats):
        for name, session in sessions.items():
            start = time.perf_counter()
            session.run(None, feeds)
            best[name] = min(best[name], time.perf_counter() - start)
    for name, (*_, most) in variants.items():
        bench.runtime.append([name, duration(best[name])])
        if most is not None:
            bench.goal(name, "time ÷ scatter-add", best[name] / best[plain], most)


ROWS: dict[str, Callable[[Bench], None]] = {
    row.__name__: row for row in (small, nodes, sizes, subgraphs, inline, external, batch, runtime)
}


def print_table(header: Sequence[str], rows: list[list[str]]) -> None:
    if rows:
        for cells in (header, ["---"] * len(header), *rows):
            print("|", " | ".join(cells), "|")
        print()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fixer", type=Path, help="the onnx-fix binary")
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(ROWS)}; all by default")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--cap", type=int, default=25, help="seconds that a peer may take")
    parser.add_argument("--goals-only", action="store_true", help="skip peers that no goal names")
    parser.add_argument("--work", type=Path, help="a folder on the disk to measure, with 7 GB free")
    args = parser.parse_intermixed_args()
    if unknown := set(args.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(sorted(unknown))}")

    with tempfile.TemporaryDirectory(dir=args.work) as work:
        bench = Bench(args.fixer.resolve(), Path(work), args.repeats, args.cap, not args.goals_only)
        for row in args.rows or ROWS:
            empty(bench.model.parent)
            empty(bench.out)
            ROWS[row](bench)
    print_table(["Model", *TOOLS], bench.timings)
    print_table(["In ONNX Runtime", "Time"], bench.runtime)
    print_table(["Model", "Measure", "Measured", "Goal, at most", "Met"], bench.goals)
    print(", ".join(f"{name} {version(name)}" for name in (*TOOLS[2:-1], "onnxruntime")))
    return 0 if all(goal[-1] == "yes" for goal in bench.goals) else 1


if __name__ == "__main__":
    sys.exit(main())
