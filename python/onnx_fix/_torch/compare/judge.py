"""Asks the binary whether a file gives the module's results."""

from __future__ import annotations

import math
import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from onnx_fix._command import run_for_entry
from onnx_fix._npz import write_npz
from onnx_fix._report import Finding, Report, read_report
from onnx_fix._torch.compare.binding import Binding
from onnx_fix._torch.compare.reference import Case
from onnx_fix._torch.findings import NotComparableError


@dataclass(frozen=True)
class Run:
    report: Report
    # For each set of inputs: "matches", "runs", "differs" or "fails".
    outcomes: list[str]

    @property
    def faults(self) -> list[Finding]:
        return [f for f in self.report.findings if f.rule in ("run-failed", "result-differs")]


class Judge:
    def __init__(self, binding: Binding, scratch: Path, flags: Sequence[str]) -> None:
        self.binding, self.scratch, self.flags = binding, scratch, flags

    def test_data(self, case: Case) -> dict[str, Any]:
        data = self.binding.feeds(case.inputs)
        keys = self.binding.output_keys(len(case.outputs)) or []
        allowances = case.sensitivity.allowances if case.sensitivity else {}
        shapeless = case.shapeless | (case.sensitivity.shapeless if case.sensitivity else set())
        for k, (key, output) in enumerate(zip(keys, case.outputs)):
            # An output that is an input, or that occurs twice, has one name.
            if key in data or k in shapeless:
                continue
            data[key] = self.binding.expected(key, output)
            if k in case.random:
                # Its type and shape are still compared.
                data[f"{key}:allowance"] = torch.tensor(math.inf, dtype=torch.double)
            elif k in allowances:
                data[f"{key}:allowance"] = allowances[k]
        return data

    def write(self, folder: Path, sets: Sequence[Mapping[str, Any]]) -> None:
        for number, data in enumerate(sets):
            write_npz(folder / f"{number:06}.npz", data)

    def run(self, path: Path, sets: Sequence[Mapping[str, Any]]) -> Run:
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            self.write(Path(folder), sets)
            flags = ["--isolated", "--ignore=*", "--follow-data-links", f"--test-data={folder}"]
            entry, status = run_for_entry([*flags, *self.flags], path, None)
        if entry["status"] == "failed":
            raise NotComparableError(entry["error"].replace(folder + os.sep, "the input "))
        report = read_report(entry, path, None, status)
        return Run(report, [run["outcome"] for run in entry["verification"]["runs"]])

    def differing(self, path: Path, cases: list[Case]) -> tuple[dict[Case, str], Run]:
        """The cases on which the file fails or gives other results, each with its outcome."""
        fitting = [case for case in cases if self.binding.misfit(case.inputs) is None]
        run = self.run(path, [self.test_data(case) for case in fitting])
        outcomes = dict.fromkeys(cases, "fails") | dict(zip(fitting, run.outcomes))
        return {
            case: outcome
            for case, outcome in outcomes.items()
            if outcome in ("differs", "fails")
            or self.binding.output_keys(len(case.outputs)) is None
        }, run
