"""`export` as a drop-in for `torch.onnx.export`, and the faults that it avoids or repairs."""

import io
from pathlib import Path

import onnx
import onnx_fix
import pytest
import torch
import torch.nn.functional as F
from modules import DYNAMIC, Function, difference, not_in_2_8, run_file, trace
from torch import nn

pytestmark = pytest.mark.usefixtures("plain_only")


def lossy(a, b):
    normalized = a / (a.norm(dim=-1, keepdim=True) + 1e-8)
    product = (b.view(4, 2, 2) @ b.t().reshape(4, 2, 2)).view(4, 4)
    return normalized, product, a.index_add(0, torch.arange(4), b)


def test_the_optimizer_loses_nothing_and_each_input_is_its_own():
    x = torch.randn(4, 4)

    report = onnx_fix.export(Function(lossy), (x, x), "m.onnx", dynamo=True, verbose=False)

    assert report.ok and report.notices == ()
    a, b = torch.zeros(4, 4), torch.randn(4, 4)
    torch.testing.assert_close(run_file(a, b), list(lossy(a, b)))


def test_the_file_is_as_compact_as_a_plain_export_and_replaces_an_earlier_one():
    layers = [nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.Flatten(2), nn.Linear(36, 64)]
    module = Function(lambda x, net: (y := net(x)).sin() * 1 + y.sin(), nn.Sequential(*layers))
    x = torch.randn(2, 3, 8, 8)
    torch.onnx.export(module, (x,), "m.onnx", dynamo=True, verbose=False)
    plain = len(onnx.load("m.onnx").graph.node)
    nn.init.normal_(layers[-1].weight)

    assert onnx_fix.export(module, (x,), "m.onnx", dynamo=True, verbose=False).ok

    assert len(onnx.load("m.onnx").graph.node) == plain
    assert sorted(path.name for path in Path().iterdir()) == ["m.onnx", "m.onnx.data"]
    torch.testing.assert_close(run_file(x)[0], module(x), rtol=1e-4, atol=1e-4)


@not_in_2_8
def test_an_adaptive_pool_gets_its_output_size_from_the_module():
    module = Function(lambda x: (F.adaptive_max_pool2d(x, (3, 2)), F.max_pool2d(x, (4, 6))))
    shapes = (({2: DYNAMIC, 3: DYNAMIC},),)

    report = onnx_fix.export(
        module,
        (torch.randn(1, 2, 12, 12),),
        "m.onnx",
        dynamic_shapes=shapes,
        dynamo=True,
        verbose=False,
    )

    assert report.ok, report.errors
    x = torch.randn(1, 2, 17, 7)
    torch.testing.assert_close(run_file(x), list(module(x)))


class Branching(nn.Module):
    def forward(self, x):
        if x.shape[0] > 20:
            return x.cos()
        return x.sin()


def test_a_declared_range_is_kept_to_and_a_recorded_one_is_not():
    def export(dim):
        x = torch.randn(4, 2)
        options = {"dynamic_shapes": {"x": {0: dim}}, "dynamo": True, "verbose": False}
        return onnx_fix.export(Branching().eval(), (x,), "m.onnx", **options)

    assert export(torch.export.Dim("rows", max=20)).findings == ()
    finding = difference(export(DYNAMIC))
    assert "the capture is at fault" in finding.message
    assert finding.source.code == "if x.shape[0] > 20:"


class Nested(nn.Module):
    def forward(self, x, unused, pair, scale=2.0, shift=None):
        return {"sum": (x + pair[0]) * scale, "rest": [pair[1] - shift, x.shape[0] * x]}


@pytest.mark.parametrize("dynamo", [True, False])
def test_keywords_and_nested_inputs_and_outputs(dynamo):
    a, b, c, d, e = torch.randn(5, 2, 3)
    kwargs = {"shift": e, "pair": (c, d)}

    report = onnx_fix.export(Nested().eval(), (a, b), "m.onnx", kwargs=kwargs, dynamo=dynamo)

    assert report.ok and report.verification.passed, report.errors
    assert onnx_fix.compare(Nested().eval(), (a, b, kwargs), "m.onnx").ok


@not_in_2_8
def test_an_input_that_is_returned_keeps_its_name():
    names = {"input_names": ["x"], "output_names": ["sine", "same", "again"]}

    module = Function(lambda x: (x.sin(), x, x))
    assert onnx_fix.export(
        module, (torch.randn(3),), "m.onnx", dynamo=True, verbose=False, **names
    ).ok

    graph = onnx.load("m.onnx").graph
    assert [value.name for value in (*graph.input, *graph.output)] == ["x", *names["output_names"]]


def test_a_caller_that_ignores_the_report_is_warned():
    with pytest.warns(UserWarning, match="m.onnx was written, but has errors"):
        trace(Function(lambda x: x / len(x)), torch.randn(2, 3))


def test_it_takes_the_options_of_fix():
    module, x = Function(lambda x: (x.sin(), torch.rand_like(x))), torch.randn(2, 3)

    assert trace(module, x, opset=19).ok
    assert onnx.load("m.onnx").opset_import[0].version == 19
    assert not trace(module, x, fail_on="warning").ok


def test_a_failure_leaves_the_destination_alone():
    Path("m.onnx").write_text("earlier")

    with pytest.raises(onnx_fix.Error, match="--target"):
        trace(nn.Tanh(), torch.randn(2, 3), target="onnxruntim")
    with pytest.raises(onnx_fix.Error, match="folder does not exist"):
        onnx_fix.export(nn.Tanh(), torch.randn(2), "absent/m.onnx")

    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("m.onnx", "earlier")]


def test_it_writes_to_a_stream():
    stream = io.BytesIO()

    assert onnx_fix.export(nn.Tanh(), torch.randn(2), stream, dynamo=False).ok
    assert onnx.load_from_string(stream.getvalue()).graph.node[0].op_type == "Tanh"


def test_fix_and_check_take_a_program_a_proto_and_tensors():
    module, x = Function(lambda x: F.avg_pool2d(x, 2, divisor_override=1)), torch.randn(1, 1, 4, 4)
    options = {"input_names": ["x"], "output_names": ["y"], "dynamo": True, "verbose": False}
    program = torch.onnx.export(module, (x,), **options)
    data = {"x": x, "y": module(x)}

    assert not onnx_fix.check(program.model_proto, test_data=data).verification.passed
    assert onnx_fix.fix(program, "m.onnx", verify=True, test_data=data).changed
