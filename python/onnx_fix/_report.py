"""The JSON report of one model, as typed values."""

from __future__ import annotations

import re
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal


class Error(Exception):
    """The model could not be processed, and nothing was written. The command exits 2 on these."""


def printable(text: str) -> str:
    """One line that neither a terminal nor a CI runner acts on, whatever a model's names hold."""
    line = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    line = re.sub(r"(##\w*)\[", r"\1\\x5b", line)
    return re.sub(r"^(\s*):(?=:)", r"\1\\x3a", line)


@dataclass(frozen=True)
class SourceLine:
    """The line of Python that a node was exported from."""

    file: str
    line: int
    code: str


@dataclass(frozen=True)
class Departure:
    """Where a run of the model first left what it was compared with."""

    kind: Literal["values", "shape", "does-not-load", "fails"]
    value: str | None
    """Its name in the tested model. A failure has none."""
    reference_value: str | None
    outputs: tuple[str, ...]
    """The outputs that depart on these inputs."""
    inputs: str
    """The file or folder of test data, or the types of generated inputs."""
    runtime: str
    reference: str | None
    detail: str
    """How far it is off, or the runtime's own error."""
    max_error: float | None
    mean_error: float | None
    cosine: float | None
    snr_db: float | None
    only_beside_other_nodes: bool


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: Literal["error", "warning", "note"]
    message: str
    fixed: bool
    """Whether it is repaired in the file that was written. Never true from `check`."""
    fixable: bool
    """Whether `fix` repairs it with the same options."""
    changes_results: bool
    evidence: str
    hint: str | None
    scope: str | None
    op: str | None
    node: str | None
    source: SourceLine | None
    """The user's own line."""
    innermost_source: SourceLine | None = None
    """The innermost line outside PyTorch, which differs from `source` in a package's model."""
    module: str | None = None
    """The submodule, as `get_submodule` takes it."""
    departure: Departure | None = None
    """Only in a finding that comes from running the model."""

    def __str__(self) -> str:
        place = f"{self.source.file}:{self.source.line}: " if self.source else ""
        node = f'{self.op} "{self.node}": ' if self.node else ""
        verdict = "fixed" if self.fixed else self.severity
        module = f" (in {self.module})" if self.module and self.module not in self.message else ""
        hint = f"\n  hint: {printable(self.hint)}" if self.hint else ""
        return printable(f"{place}{verdict}: {node}{self.message}{module} [{self.rule}]") + hint


@dataclass(frozen=True)
class OutputAccuracy:
    """How far an output is from its expected value, or from the other file's."""

    name: str
    agrees: bool
    max_error: float | None
    cosine: float | None
    snr_db: float | None


@dataclass(frozen=True)
class Layer:
    """A value that two files both compute, named after the node of the first."""

    op: str
    node: str
    value: str
    """Its name in the second file."""
    module: str | None
    source: SourceLine | None
    nodes: tuple[str, ...]
    """What a converter must leave alone for the value to stay exact."""
    snr_db: float | None
    """In a run of the whole model. None if it is exact, or no number."""
    own_snr_db: float | None
    """When the layer is given the first file's values."""
    output_snr_db: float | None
    """Of the worst output, if only this layer added noise. Only for a quantised file."""
    broken: bool


@dataclass(frozen=True)
class Verification:
    """What running the model showed. From `fix`, one that did not pass raises `Error`."""

    runtime: str
    details: tuple[str, ...]
    passed: bool = True
    precision: str = "full"
    outputs: tuple[OutputAccuracy, ...] = ()
    layers: tuple[Layer, ...] = ()


@dataclass(frozen=True)
class Coverage:
    """How far a run looked, as phrases for people. `ok` is no proof beyond this."""

    checked: tuple[str, ...] = ()
    not_checked: tuple[str, ...] = ()
    next_step: str | None = None

    def __str__(self) -> str:
        parts = {
            "Checked": ", ".join(self.checked),
            "Not checked": ", ".join(self.not_checked),
            "Next": self.next_step,
        }
        return "\n".join(f"{label}: {printable(text)}." for label, text in parts.items() if text)


@dataclass(frozen=True)
class Report:
    path: Path
    output: Path | None
    changed: bool
    """Whether the result differs from the input; from `check`, whether it would."""
    findings: tuple[Finding, ...]
    unchecked: str | None
    """What could not be checked, because the model has lost its metadata."""
    notices: tuple[str, ...]
    verification: Verification | None
    fail_on: Literal["error", "warning"] = "error"
    """The lowest severity, among the findings that remain, that makes `ok` false."""
    coverage: Coverage = Coverage()
    target: str | None = None
    """The name or the profile of the target, which may come from `onnx-fix.toml`."""

    def __str__(self) -> str:
        """The faults, the gravest first, and then what was checked."""
        faults = [f for f in self.findings if not is_normalisation(f)]
        faults.sort(key=lambda f: (("error", "warning", "note").index(f.severity), f.fixed))
        lines = [*folded(faults), *(f"note: {printable(notice)}" for notice in self.notices)]
        if normalisations := len(self.findings) - len(faults):
            lines.append(f"Normalisations, which change no result: {normalisations}.")
        if self.verification and self.verification.layers:
            lines += map(printable, self.verification.details)
        return "\n".join([*lines, str(self.coverage)])

    @property
    def errors(self) -> tuple[Finding, ...]:
        """The errors that the model still has: after `fix` the output, after `check` the input."""
        return tuple(f for f in self.findings if f.severity == "error" and not f.fixed)

    @property
    def ok(self) -> bool:
        """Whether the command exits 0."""
        failing = ("error", self.fail_on)
        return not any(f.severity in failing and not f.fixed for f in self.findings)


def is_normalisation(finding: Finding) -> bool:
    return finding.fixable and finding.severity == "note" and not finding.changes_results


def folded(findings: list[Finding]) -> list[str]:
    """One entry for a fault that recurs in each layer, with a * for the layer's number."""
    groups: dict[object, list[Finding]] = {}
    for number, f in enumerate(findings):
        layers = re.sub(r"\d+", "*", f.module or "")
        fault = (f.rule, f.severity, f.fixed, f.op, f.message, f.innermost_source, layers)
        groups.setdefault(fault if f.module else number, []).append(f)
    entries = []
    for first, *rest in groups.values():
        message = f"{first.message} (and at {len(rest)} more node{'s' * (len(rest) > 1)})"
        is_one_layer = all(f.module == first.module for f in rest)
        module = first.module if is_one_layer else re.sub(r"\d+", "*", first.module or "")
        entries.append(str(replace(first, message=message, module=module) if rest else first))
    return entries


def read_fields(kind: type[Any], entry: dict[str, Any]) -> Any:
    """A later release may add keys, and an earlier one lacks some."""
    values = {field.name: entry.get(field.name) for field in fields(kind)}
    for key, value in values.items():
        if isinstance(value, list):
            values[key] = tuple(value)
        elif isinstance(value, dict):
            values[key] = read_fields(Departure if key == "departure" else SourceLine, value)
    return kind(**values)


def read_finding(entry: dict[str, Any]) -> Finding:
    finding: Finding = read_fields(Finding, entry)
    return finding


def read_report(entry: dict[str, Any], path: Path, output: Path | None, status: int = 0) -> Report:
    """From one element of the report's `files`, and the command's exit status."""
    verification, coverage = entry["verification"], entry.get("coverage", {})
    if entry["status"] == "failed":
        raise Error(printable(f"{path}: {entry['error']}"))
    report = Report(
        path=path,
        output=output,
        changed=entry["changed"],
        findings=tuple(map(read_finding, entry["findings"])),
        unchecked=entry["unchecked"],
        notices=tuple(entry["notices"]),
        verification=verification
        and Verification(
            verification["runtime"],
            tuple(verification["details"]),
            verification["status"] == "passed",
            verification.get("precision", "full"),
            tuple(read_fields(OutputAccuracy, one) for one in verification.get("outputs", ())),
            tuple(read_fields(Layer, one) for one in verification.get("layers", ())),
        ),
        target=entry.get("target"),
        coverage=Coverage(
            tuple(coverage.get("checked", ())),
            tuple(coverage.get("not_checked", ())),
            coverage.get("next_step"),
        ),
    )
    # The configuration file can ask for this too.
    return replace(report, fail_on="warning") if status == 1 and report.ok else report
