"""Repair ONNX models exported from PyTorch: `onnx_fix.export(model, args, "model.onnx")`."""

from onnx_fix._api import check, fix
from onnx_fix._binary import find_binary
from onnx_fix._compare import compare
from onnx_fix._report import (
    Coverage,
    Departure,
    Error,
    Finding,
    Layer,
    OutputAccuracy,
    Report,
    SourceLine,
    Verification,
)
from onnx_fix._torch_api import export

__all__ = [
    "Coverage",
    "Departure",
    "Error",
    "Finding",
    "Layer",
    "OutputAccuracy",
    "Report",
    "SourceLine",
    "Verification",
    "check",
    "compare",
    "export",
    "find_binary",
    "fix",
]
