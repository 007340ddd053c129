"""Asks the binary whether the file gives the module's results."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from onnx_fix._command import run_for_entry
from onnx_fix._npz import write_npz
from onnx_fix._options import as_flags
from onnx_fix._report import Finding, read_report
from onnx_fix._torch.interface import Binding
from onnx_fix._torch.reference import Case


class Judge:
    def __init__(
        self,
        binding: Binding,
        random_outputs: set[int],
        scratch: Path,
        rtol: float | None,
        atol: float | None,
        flags: Sequence[str],
    ) -> None:
        self.binding, self.random_outputs = binding, random_outputs
        self.folders = (scratch / str(number) for number in itertools.count())
        self.flags = [*as_flags(rtol=rtol, atol=atol), *flags]
        self.runtime = ""

    def test_data(self, case: Case) -> dict[str, Any]:
        data = self.binding.feeds(case.inputs)
        keys = self.binding.output_keys(len(case.outputs)) or []
        allowances = case.sensitivity.allowances if case.sensitivity else []
        for k, (key, output) in enumerate(zip(keys, case.outputs)):
            # An output that is an input, or that occurs twice, has one name.
            if key in data or k in self.random_outputs or (allowances and allowances[k] is None):
                continue
            data[key] = output
            if allowances:
                data[f"{key}:allowance"] = allowances[k]
        return data

    def run(self, sets: Sequence[Mapping[str, Any]]) -> tuple[list[str], list[Finding]]:
        """The outcome of each set, and the findings of the run."""
        folder = next(self.folders)
        folder.mkdir()
        for number, data in enumerate(sets):
            write_npz(folder / f"{number:06}.npz", data)
        path = self.binding.file.path
        flags = [
            "--isolated",
            "--ignore=*",
            "--follow-data-links",
            f"--test-data={folder}",
            *self.flags,
        ]
        entry, status = run_for_entry(flags, path, None)
        findings = read_report(entry, path, None, status).findings
        self.runtime = entry["verification"]["runtime"]
        outcomes = [run["outcome"] for run in entry["verification"]["runs"]]
        return outcomes, [f for f in findings if f.rule in ("run-failed", "result-differs")]

    def differing(self, cases: list[Case]) -> list[Case]:
        """The cases on which the file fails, or gives other results than the module."""
        outcomes, _ = self.run([self.test_data(case) for case in cases])
        return [
            case
            for case, outcome in zip(cases, outcomes)
            if outcome in ("differs", "fails")
            or self.binding.output_keys(len(case.outputs)) is None
        ]
