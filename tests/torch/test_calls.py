"""`export` takes the calls that `torch.onnx.export` takes, and reads them in the same way."""

import os
from pathlib import Path

import onnx
import onnx_fix
import pytest
import torch
from modules import DYNAMIC, Function, export, not_in_2_8, rules_of, run_file, trace
from torch import nn
from torch.export import Dim

X = torch.linspace(-1, 1, 12).reshape(3, 4)


def input_shapes():
    ports = onnx.load("m.onnx").graph.input
    return [[d.dim_param or d.dim_value for d in p.type.tensor_type.shape.dim] for p in ports]


def compared(report):
    return int(report.verification.details[0].split()[-2])


def test_with_no_file_the_result_holds_the_model():
    module = nn.Linear(4, 512).eval()

    result = onnx_fix.export(module, (X,), dynamo=True, verbose=False)

    assert result.ok and result.output is None and not os.listdir()
    assert result.model_proto.graph.node[0].op_type == "Gemm"
    result.save("m.onnx", external_data=True)
    assert sorted(os.listdir()) == ["m.onnx", "m.onnx.data"]
    torch.testing.assert_close(run_file(X)[0], module(X))


class Stacks(nn.Module):
    def forward(self, images, targets=None):
        return torch.stack([image.sum() for image in images])


def test_a_list_is_one_argument_of_a_trace():
    assert onnx_fix.export(Stacks(), [X, X + 1], "m.onnx", dynamo=False).ok
    assert len(input_shapes()) == 2


@pytest.mark.parametrize("dynamo", [True, False])
def test_an_empty_dict_makes_the_one_before_it_an_argument(dynamo):
    class Batched(nn.Module):
        def forward(self, x, batch):
            return x - batch["a"]

    assert onnx_fix.export(Batched().eval(), (X, {"a": X * 3}, {}), "m.onnx", dynamo=dynamo).ok


@pytest.mark.skipif(not hasattr(torch.onnx, "ExportableModule"), reason="PyTorch is too old")
def test_an_exportable_module_gives_its_own_example():
    class Exportable(torch.onnx.ExportableModule):
        def forward(self, x):
            return x.relu()

        def example_arguments(self):
            return (X,), None

        def dynamic_shapes(self):
            return ({0: "rows"},)

    assert export(Exportable()).ok and input_shapes() == [["rows", 4]]


def test_a_collection_of_shapes_and_additional_inputs():
    shapes, more = torch.export.ShapesCollection(), torch.export.AdditionalInputs()
    shapes[X] = {0: Dim("rows")}
    more.add((X,))
    more.add((torch.ones(5, 4),))

    for dynamic_shapes in (shapes, more):
        assert export(nn.Tanh(), X, dynamic_shapes=dynamic_shapes).ok
        assert run_file(torch.ones(7, 4))[0].shape == (7, 4)


def test_a_derived_size_keeps_its_formula_and_its_range():
    module = Function(lambda x: x.view(-1, 8).sum(1) if x.shape[0] <= 64 else x)

    report = export(module, torch.randn(24), dynamic_shapes=(({0: 8 * Dim("n", min=2, max=8)},),))

    assert report.ok and not any("refuses" in line for line in report.verification.details)


@not_in_2_8
def test_one_name_for_two_sizes_does_not_mislead_the_optimizer():
    class Turns(nn.Module):
        def forward(self, x):
            return x.t().reshape(x.shape) + 1

    export(Turns(), torch.randn(4, 4), input_names=["x"], dynamic_axes={"x": {0: "n", 1: "n"}})

    assert run_file(torch.ones(2, 5))[0].shape == (2, 5)


def test_an_exported_program_is_compared_within_its_ranges():
    program = torch.export.export(nn.Linear(4, 2), (X,), dynamic_shapes=({0: Dim("n", max=9)},))

    report = onnx_fix.export(program, (), "m.onnx", verbose=False)

    assert report.ok and compared(report) > 15


def test_a_scripted_module_is_left_in_its_mode():
    module = torch.jit.script(nn.Sequential(nn.Linear(4, 2), nn.Dropout()))

    assert trace(module, X, axes=(0,)).ok and module.training


def test_control_flow_operators():
    assert export(Function(lambda x: torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))), X + 1).ok


def test_a_module_that_takes_a_gradient():
    class Forces(nn.Module):
        def forward(self, x):
            return torch.autograd.grad((x * x).sum(), x)[0]

    trace(Function(lambda x: 2 * x), X)

    assert onnx_fix.compare(Forces(), X.clone().requires_grad_(), "m.onnx").ok


def test_an_input_that_reads_its_tensor_when_it_is_built():
    class Cache:
        def __init__(self, keys):
            self.keys, self.device = keys, keys.device

    torch.utils._pytree.register_pytree_node(
        Cache,
        lambda cache: ([cache.keys], None),
        lambda leaves, _: Cache(*leaves),
        serialized_type_name="tests.Cache",
        flatten_with_keys_fn=lambda c: ([(torch.utils._pytree.GetAttrKey("keys"), c.keys)], None),
    )
    module = Function(lambda x, cache: torch.cat([cache.keys, x]))

    report = export(module, X, Cache(X[:2]), dynamic_shapes=((None, [{0: DYNAMIC}]),))

    assert report.ok and compared(report) > 20


def test_the_opset_is_honoured_where_pytorch_cannot_convert():
    module = nn.Sequential(nn.Conv2d(3, 4, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten())

    assert export(module, torch.randn(1, 3, 8, 8), opset_version=17).ok
    assert onnx.load("m.onnx").opset_import[0].version == 17


@pytest.mark.usefixtures("plain_only")
def test_a_pinned_size_is_compared_at_its_new_value():
    assert export(nn.Linear(4, 2), X, dynamic_shapes=({0: "batch"},), dim={"batch": 6}).ok
    assert input_shapes() == [[6, 4]]
    assert not trace(Function(lambda x: x / len(x)), X, dim={"size0": 6}).ok


@pytest.mark.parametrize("dynamo", [True, False])
def test_a_file_without_weights_is_compared_with_them(dynamo):
    module = nn.Linear(4, 2).eval()

    report = onnx_fix.export(module, (X,), "m.onnx", export_params=False, dynamo=dynamo)

    assert report.ok and report.verification.passed
    assert not onnx.load("m.onnx").graph.initializer


def test_a_custom_operator_is_written_and_said_to_be_unchecked():
    class Twice(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 2)
        symbolic = staticmethod(lambda g, x: g.op("my::Twice", x).setType(x.type()))

    report = trace(Function(Twice.apply), X)

    assert rules_of(report) == ["module-not-compared"] and "my::Twice" in report.errors[0].message
    assert Path("m.onnx").exists()


@pytest.mark.parametrize("dynamo", [True, False])
def test_the_file_holds_no_path_and_no_source_unless_asked(dynamo):
    class Secret(nn.Module):
        def forward(self, x):
            return x.tanh()  # a trade secret

    folder = os.path.dirname(__file__).encode()
    onnx_fix.export(Secret().eval(), (X,), "m.onnx", dynamo=dynamo, verbose=True)
    onnx_fix.export(Secret().eval(), (X,), "k.onnx", dynamo=dynamo, verbose=True, keep_source=True)

    written = Path("m.onnx").read_bytes()
    assert b"trade secret" not in written and folder not in written and b"test_calls.py" in written
    assert folder in Path("k.onnx").read_bytes()
