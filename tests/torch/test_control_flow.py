"""The second step of export, judged on inputs that it never sees."""

import math

import numpy as np
import onnx
import onnx_fix
import onnxruntime
import pytest
import torch
from torch import nn

INPUTS = [(5, 1), (9, 40), (1, 0.01), (2, 3), (90, 1)]


class Calls(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.experts = nn.ModuleDict({f"expert_{k}": nn.Linear(4, 4) for k in range(3)})

    def forward(self, x):
        return self.function(self, x)


def export(module, **options):
    if options.get("dynamo", True):
        options["dynamic_shapes"] = ({0: "rows"},)
    return onnx_fix.export(
        module.eval(), (torch.randn(5, 4),), "m.onnx", input_names=["x"], max_inputs=12, **options
    )


def assert_matches(module):
    session = onnxruntime.InferenceSession("m.onnx")
    for rows, scale in INPUTS:
        x = torch.randn(rows, 4) * scale
        expected = module(x.clone()).detach().numpy()
        np.testing.assert_allclose(
            session.run(None, {"x": x.numpy()})[0], expected, rtol=1e-3, atol=1e-4
        )


def op_types():
    return {node.op_type for node in onnx.load("m.onnx").graph.node}


def early_return(self, x):
    if x.abs().max() > 30:
        return x / 30
    return x + 1


def until_small(self, x):
    steps = []
    while x.abs().max() > 0.5:
        x = x / 3
        if len(steps) % 2:
            steps.append(x.sum())
            continue
        steps.append(-x.sum())
    return torch.stack([x.mean(), *steps])


class Tally:
    total = None

    def add(self, row):
        self.total = row if self.total is None else self.total + row


def hidden_effects(self, x):
    tally, y = Tally(), x.clone()
    for k, row in enumerate(x):
        if row[0] > 0 or k == 0:
            tally.add(row)
            y[k].neg_()
    return y + tally.total


def numbers(self, x):
    n = len(x)
    return x[: int(n * 0.7) + 1] * (round(n / 2) + (-n) // 4 + math.ceil(math.log2(n)) + np.sqrt(n))


def named_expert(self, x):
    return self.experts[f"expert_{x[0, :3].argmax().item()}"](x)


@pytest.mark.parametrize(
    ("function", "op_type"),
    [
        (early_return, "If"),
        (until_small, "Loop"),
        (hidden_effects, "Loop"),
        (numbers, "Slice"),
        (named_expert, "If"),
    ],
)
def test_keeps_what_python_decides(function, op_type):
    module, code = Calls(function), function.__code__
    report = export(module)
    assert report.ok, report
    assert op_type in op_types()
    assert any(f.rule == "capture-kept" and f.source.file == __file__ for f in report.findings)
    assert function.__code__ is code
    assert_matches(module)


def test_a_traced_call_keeps_its_names_and_opset():
    module = Calls(early_return)
    assert export(
        module, dynamo=False, dynamic_axes={"x": {0: "rows"}}, output_names=["y"], opset_version=16
    ).ok
    model = onnx.load("m.onnx")
    assert model.graph.input[0].type.tensor_type.shape.dim[0].dim_param == "rows"
    assert (model.graph.output[0].name, model.opset_import[0].version) == ("y", 16)
    assert_matches(module)


def test_a_right_plain_export_takes_no_second_step():
    report = export(Calls(lambda self, x: x + 1 if x.dim() == 2 else x))
    assert report.ok
    assert not [f for f in report.findings if f.rule.startswith("capture-")]


def checked(self, x):
    if x.isnan().any():
        raise ValueError("NaN")
    return x * 2 if x.sum().cos() == 0.12345 else x + 1


def test_names_a_dropped_check_and_a_side_that_no_input_took():
    notes = [f for f in export(Calls(checked)).findings if f.rule == "capture-assumed"]
    first = checked.__code__.co_firstlineno
    assert {first + 1, first + 3} <= {note.source.line for note in notes}


def aliased(self, x):
    x = x + 1
    y = x if x.sum() > 0 else x * 2
    y += 1
    return x


def counts_distinct(self, x):
    return x * len({round(v) for v in x[:, 0].tolist()})


@pytest.mark.parametrize("function", [aliased, counts_distinct])
def test_refuses_in_a_few_lines_and_restores_everything(function):
    code, export_program = function.__code__, torch.export.export
    with pytest.raises(onnx_fix.Error, match="cannot be exported") as raised:
        export(Calls(function))
    assert isinstance(raised.value.__cause__, torch.onnx.OnnxExporterError)
    assert len(str(raised.value).splitlines()) <= 3
    assert (function.__code__, torch.export.export) == (code, export_program)


def half_traceable(self, x):
    return counts_distinct(self, x) if x.abs().max() > 30 else x + 1


def test_a_side_that_cannot_be_traced_is_an_error():
    assert not export(Calls(half_traceable)).ok


def test_an_interrupt_restores_the_functions():
    def interrupt():
        raise KeyboardInterrupt

    def interrupted(self, x):
        if x.sum() > 0:
            interrupt()
        return x

    code = interrupted.__code__
    with pytest.raises(KeyboardInterrupt):
        onnx_fix.export(Calls(interrupted).eval(), (-torch.ones(5, 4),))
    assert interrupted.__code__ is code


def test_a_branch_on_an_empty_input_is_kept():
    def peak(self, x):
        if len(x) == 0:
            return x.new_ones(4)
        return early_return(self, x).amax(0)

    assert export(Calls(peak)).ok
    (result,) = onnxruntime.InferenceSession("m.onnx").run(None, {"x": np.zeros((0, 4), "f")})
    assert result.tolist() == [1] * 4
