"""The export that the user asked for, by PyTorch's own exporter."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from unittest import mock

import torch

from onnx_fix._torch import private
from onnx_fix._torch.capture.guards import Guard, GuardRecorder
from onnx_fix._torch.request import Request
from onnx_fix._torch.snapshot import Snapshot


@dataclass
class Captured:
    """A file, with what is known of how it was made."""

    path: Path
    # The ExportedProgram that it was translated from.
    program: Any = None
    guards: list[Guard] = field(default_factory=list)
    # Weights that it holds only for the comparison, since `export_params` is false.
    lent_weights: frozenset[str] = frozenset()
    # What a symbolic trace kept and assumed. None for a plain export.
    account: Any = None


def export_plainly(
    request: Request, snapshot: Snapshot, path: Path, *, rewrites: bool = True
) -> Captured:
    """Without `rewrites`, the optimizer only folds constants."""
    if request.uses_dynamo:
        recorder = GuardRecorder(request.example)
        with private.watching_guards(recorder.see):
            captured = export_with_dynamo(request, snapshot, path, rewrites=rewrites)
        return replace(captured, guards=recorder.guards())
    args, kwargs = request.example.arguments()
    # The exporter writes the names that it makes up into this dict.
    options = {**request.options, "dynamic_axes": dict(request.option("dynamic_axes") or {})}
    try:
        with contextlib.nullcontext() if options["verbose"] else private.without_graph_log():
            torch.onnx.export(request.model, args, path, kwargs=kwargs, **options)
    finally:
        snapshot.restore()
    return Captured(path)


def export_with_dynamo(
    request: Request, snapshot: Snapshot, path: Path, *, rewrites: bool = True
) -> Captured:
    from onnx_ir.passes.common import NameFixPass

    from onnx_fix._torch.capture.optimize import optimize

    args, kwargs = request.example.arguments()
    if args and isinstance(args[-1], dict) and not kwargs:
        args = (*args, {})
    options = dict(request.options)
    if torch.__version__ < "2.9" and (options.get("opset_version") or 18) < 18:
        # It has no translations for older opsets, and does not convert. The repair does.
        options["opset_version"] = 18
    private.forget_recurrent_kernels()
    # Ours must run where PyTorch's does: before two sizes get one name, and look equal.
    ours = mock.patch.object(
        torch.onnx.ONNXProgram, "optimize", lambda self: optimize(self.model, rewrites=rewrites)
    )
    try:
        with ours:
            result = torch.onnx.export(request.model, args, kwargs=kwargs, **options)
    finally:
        snapshot.restore()
    # The exporter gives the ports the user's names last, whichever values have those already.
    NameFixPass()(result.model)
    result.save(
        path,
        keep_initializers_as_inputs=request.option("keep_initializers_as_inputs"),
        external_data=request.option("external_data") and request.option("export_params"),
    )
    lent = () if request.option("export_params") else result.model.graph.initializers
    return Captured(path, result.exported_program, lent_weights=frozenset(lent))
