"""The findings that only the module can give."""

from __future__ import annotations

from typing import Literal

import torch

from onnx_fix._report import Error, Finding, SourceLine, printable
from onnx_fix._torch.source import Place

Severity = Literal["error", "warning", "note"]


class NotComparableError(Exception):
    """The file and the module cannot be run side by side."""


class ExportError(Error, torch.onnx.OnnxExporterError):
    """No file could be made. A program that catches the exporter's errors catches this too."""

    @staticmethod
    def of(place: Place | None, what: str, step: str) -> ExportError:
        lines = [f"the module cannot be exported: it {what}", f"hint: {step}"]
        if place:
            lines[0] = f"{place.file}:{place.line}: the module cannot be exported: this line {what}"
            lines.insert(1, "  " + place.source().code)
        return ExportError("\n  ".join(map(printable, lines)))


def finding_of(
    rule: str,
    severity: Severity,
    message: str,
    hint: str | None = None,
    source: SourceLine | None = None,
) -> Finding:
    return Finding(
        rule,
        severity,
        message,
        fixed=False,
        fixable=False,
        changes_results=False,
        evidence="runtime",
        hint=hint,
        scope=None,
        op=None,
        node=None,
        source=source,
    )


def not_compared(reason: object, severity: Severity = "error", hint: str | None = None) -> Finding:
    message = f"the file was not compared with the module: {str(reason).rstrip('.')}"
    return finding_of("module-not-compared", severity, message, hint)


def brief(error: BaseException) -> str:
    """The type of an exception, and the start of its text."""
    lines = str(error).strip().splitlines() or [""]
    return f"{type(error).__name__}: {lines[0][:200]}".removesuffix(": ")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
