"""Small modules, and ways to export and run them. TorchScript is the quicker exporter by far."""

import onnx_fix
import onnxruntime
import pytest
import torch
from torch import nn

DYNAMIC = torch.export.Dim.DYNAMIC
not_in_2_8 = pytest.mark.skipif(torch.__version__ < "2.9", reason="PyTorch 2.8 cannot do this")


class Function(nn.Module):
    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)
        self.eval()

    def forward(self, *x):
        return self.function(*x, *self.parts)


def trace(module, *args, axes=(0, 1), **options):
    """Exports to m.onnx with TorchScript, with these axes of every input dynamic."""
    names = [f"x{k}" for k in range(len(args))]
    dynamic = {n: {a: f"size{a}" for a in axes if a < x.dim()} for n, x in zip(names, args)}
    options.update(input_names=names, dynamic_axes=dynamic, dynamo=False, opset_version=17)
    return onnx_fix.export(module, args, "m.onnx", **options)


def run_file(*inputs):
    session = onnxruntime.InferenceSession("m.onnx")
    feeds = {port.name: x.numpy() for port, x in zip(session.get_inputs(), inputs)}
    return [torch.from_numpy(output) for output in session.run(None, feeds)]


def difference(report):
    (finding,) = [f for f in report.findings if f.rule == "module-differs"]
    return finding


def export(module, *args, **options):
    """Exports to m.onnx with torch.export."""
    return onnx_fix.export(module.eval(), args, "m.onnx", dynamo=True, verbose=False, **options)


def rules_of(report):
    return [finding.rule for finding in report.errors]
