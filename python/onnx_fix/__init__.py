"""Repair ONNX models exported from PyTorch: `onnx_fix.fix("model.onnx", "fixed.onnx")`."""

from onnx_fix._api import check, fix
from onnx_fix._binary import find_binary
from onnx_fix._report import Error, Finding, Report, SourceLine, Verification

__all__ = [
    "Error",
    "Finding",
    "Report",
    "SourceLine",
    "Verification",
    "check",
    "find_binary",
    "fix",
]
