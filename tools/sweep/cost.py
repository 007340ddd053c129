"""Times the exports that need the second step against plain exports of programs of their size."""

import contextlib
import os
import statistics
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import onnx_fix
import torch
from export_programs import export_options, module_and_inputs, quietly
from flow_programs import flow_programs
from programs import Program, random_programs

MOST_TIMES = 4


def timed(export: Any, programs: Iterable[Program]) -> Iterator[tuple[Any, float]]:
    """The result and the CPU seconds, children included, of each export that does not raise."""
    for program in (program for program in programs if program.dynamo):
        with tempfile.TemporaryDirectory() as scratch, contextlib.suppress(Exception):
            Path(scratch, "program.py").write_text(program.source)
            module, (example, *_) = module_and_inputs(program, Path(scratch))
            options, start = export_options(program, module, example), sum(os.times()[:4])
            result = export(module, example, Path(scratch, "model.onnx"), **options)
            yield result, sum(os.times()[:4]) - start


def measure_cost(count: int) -> bool:
    with quietly():
        # The first export of a process also pays for the imports.
        onnx_fix.export(torch.nn.ReLU().eval(), (torch.ones(2),))
        plain = [seconds for _, seconds in timed(torch.onnx.export, random_programs(count))]
        ours = [
            seconds
            for report, seconds in timed(onnx_fix.export, flow_programs(count))
            if any(finding.rule == "capture-kept" for finding in report.findings)
        ]
    for name, times in (("torch.onnx.export", plain), ("onnx_fix.export", ours)):
        print(f"{name}: a median of {statistics.median(times):.2f} s for {len(times)} programs")
    ratio = statistics.median(ours) / statistics.median(plain)
    print(f"{ratio:.1f} times")
    return ratio <= MOST_TIMES
