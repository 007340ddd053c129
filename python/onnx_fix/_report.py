"""The JSON report of one model, as typed values."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal


class Error(Exception):
    """The model could not be processed, and nothing was written. The command exits 2 on these."""


@dataclass(frozen=True)
class SourceLine:
    """The line of Python that a node was exported from."""

    file: str
    line: int
    code: str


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

    def __str__(self) -> str:
        place = f"{self.source.file}:{self.source.line}: " if self.source else ""
        node = f'{self.op} "{self.node}": ' if self.node else ""
        verdict = "fixed" if self.fixed else self.severity
        hint = f"\n  hint: {self.hint}" if self.hint else ""
        return f"{place}{verdict}: {node}{self.message} [{self.rule}]{hint}"


@dataclass(frozen=True)
class Verification:
    """What running the model showed. From `fix`, one that did not pass raises `Error`."""

    runtime: str
    details: tuple[str, ...]
    passed: bool = True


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

    @property
    def errors(self) -> tuple[Finding, ...]:
        """The errors that the model still has: after `fix` the output, after `check` the input."""
        return tuple(f for f in self.findings if f.severity == "error" and not f.fixed)

    @property
    def ok(self) -> bool:
        """Whether the command exits 0."""
        failing = ("error", self.fail_on)
        return not any(f.severity in failing and not f.fixed for f in self.findings)


def read_finding(entry: dict[str, Any]) -> Finding:
    values = {field.name: entry[field.name] for field in fields(Finding)}
    if source := entry["source"]:
        values["source"] = SourceLine(source["file"], source["line"], source["code"])
    return Finding(**values)


def read_report(entry: dict[str, Any], path: Path, output: Path | None, status: int = 0) -> Report:
    """From one element of the report's `files`, and the command's exit status."""
    verification = entry["verification"]
    if entry["status"] == "failed":
        raise Error(f"{path}: {entry['error']}")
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
        ),
    )
    # The configuration file can ask for this too.
    return replace(report, fail_on="warning") if status == 1 and report.ok else report
