"""Objects among the inputs and the outputs."""

import collections
import dataclasses

import onnx
import onnx_fix
import pytest
import torch
from modules import DYNAMIC, Function, run_file
from onnx_fix._torch import private
from onnx_fix._torch.containers import objects
from torch import nn

both_exporters = pytest.mark.parametrize("dynamo", [False, True])


@dataclasses.dataclass(frozen=True)
class Batch:
    x: torch.Tensor
    bias: torch.Tensor
    mode: str = "add"


class Prediction:
    __slots__ = ("label", "scores")

    def __init__(self, scores):
        self.scores, self.label = scores, scores.argmax(-1)


class Classifier(nn.Module):
    def forward(self, batch):
        return Prediction(batch.x + batch.bias if batch.mode == "add" else batch.x * batch.bias)


def names(ports="output"):
    return [port.name for port in getattr(onnx.load("m.onnx").graph, ports)]


def export(module, *args, **options):
    return onnx_fix.export(module.eval(), args, "m.onnx", **{"max_inputs": 4, **options})


@both_exporters
def test_objects_become_ports_named_after_their_fields(dynamo):
    module, registered = Classifier(), dict(private.pytree.SUPPORTED_NODES)
    batch = Batch(torch.randn(2, 5), torch.randn(5))
    attributes = set(vars(module))

    assert export(module, batch, dynamic_axes={"batch.x": {0: "n"}}, dynamo=dynamo).ok

    assert (names("input"), names()) == (["batch.x", "batch.bias"], ["label", "scores"])
    x = torch.randn(7, 5)
    torch.testing.assert_close(run_file(x, batch.bias)[1], x + batch.bias)
    assert registered == private.pytree.SUPPORTED_NODES and set(vars(module)) == attributes
    assert onnx_fix.compare(module, (batch,), "m.onnx", max_inputs=2).ok
    assert not onnx_fix.compare(module, (dataclasses.replace(batch, mode="mul"),), "m.onnx").ok


def collection(batch):
    shapes = torch.export.ShapesCollection()
    shapes[batch.x] = {0: DYNAMIC}
    return shapes


def additional(batch):
    inputs = torch.export.AdditionalInputs()
    inputs.add((batch,))
    inputs.add((Batch(torch.randn(3, 5), batch.bias),))
    return inputs


@pytest.mark.parametrize(
    "shapes",
    [
        lambda _: {"batch": {"x": {0: "n"}}},
        lambda _: ([{0: DYNAMIC}, None],),
        lambda _: (Batch({0: DYNAMIC}, None),),
        collection,
        additional,
    ],
)
def test_dynamic_shapes_reach_a_field(shapes):
    batch = Batch(torch.randn(2, 5), torch.randn(5))

    assert export(Classifier(), batch, dynamic_shapes=shapes(batch), dynamo=True, max_inputs=2).ok

    assert run_file(torch.randn(7, 5), batch.bias)[1].shape == (7, 5)


def test_a_sample_keeps_its_own_python_fields():
    batch = Batch(torch.randn(2, 5), torch.randn(5))
    sample = dataclasses.replace(batch, mode="mul")

    assert not export(Classifier(), batch, samples=[(sample,)], dynamo=False).ok


def test_one_tensor_may_serve_for_two_fields():
    x = torch.randn(5)

    assert export(Classifier(), Batch(x, x), dynamo=False).ok

    torch.testing.assert_close(run_file(x, 2 * x)[1], 3 * x)


def test_hooks_see_the_objects():
    module = Classifier()
    module.register_forward_hook(lambda _, args, result: Prediction(result.scores * args[0].bias))

    assert export(module, Batch(torch.randn(5), torch.randn(5)), dynamo=False).ok

    torch.testing.assert_close(run_file(torch.ones(5), torch.ones(5) * 2)[1], torch.ones(5) * 6)


Pair = collections.namedtuple("Pair", "low high")


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: Pair(x - 1, x + 1), ["low", "high"]),
        (lambda x: [{"boxes": x * 2, "scores": x + 1}], ["boxes", "scores"]),
        (lambda x: [{"boxes": x * 2}, {"boxes": x + 1}], ["0.boxes", "1.boxes"]),
        (lambda x: {"states": (x * 2, x + 1), "none": None}, ["states.0", "states.1"]),
    ],
)
def test_names_of_outputs(function, expected):
    assert export(Function(function), torch.randn(3), input_names=["x"], dynamo=False).ok

    assert (names("input"), names()) == (["x"], expected)


@both_exporters
def test_an_input_that_is_returned_keeps_its_name(dynamo):
    module = Function(lambda x: {"x": x, "same": x})

    assert export(module, torch.randn(3), input_names=["x"], dynamo=dynamo).ok

    assert (names("input"), names()) == (["x"], ["x_out", "same"])


@both_exporters
def test_names_that_the_user_gave_stay(dynamo):
    batch = Batch(torch.randn(5), torch.randn(5))

    assert export(Classifier(), batch, input_names=["a"], output_names=["b"], dynamo=dynamo).ok

    assert (names("input"), names()) == (["a", "batch.bias"], ["b", "scores"])


def test_a_tuple_keeps_the_names_of_the_exporter():
    module, x = Function(lambda x: (x + 1, x * 2)), torch.randn(3)
    torch.onnx.export(module, (x,), "m.onnx", dynamo=False)
    plain = names()

    export(module, x, dynamo=False)

    assert names() == plain


@both_exporters
def test_a_size_in_an_object_is_an_output(dynamo):
    result = dataclasses.make_dataclass("Result", ["total", "count"])
    module = Function(lambda x: result(x.sum(0), x.shape[0]))
    sizes = {"dynamic_shapes": (({0: DYNAMIC},),)} if dynamo else {"dynamic_axes": {"x": [0]}}

    assert export(module, torch.randn(3, 2), input_names=["x"], dynamo=dynamo, **sizes).ok

    assert run_file(torch.randn(6, 2))[1] == 6


class Node:
    def __init__(self, value, parent=None):
        self.value, self.parent, self.children = value, parent, []


def test_a_copy_has_the_other_tensors_and_shares_no_container():
    root = Node(collections.UserDict(a=torch.zeros(1)))
    root.children += [
        Node(Pair(torch.zeros(1), 3), root),
        collections.OrderedDict(b=torch.zeros(1)),
    ]
    routes = list(objects.tensors_of(root))

    copy = objects.rebuilt(root, {route: torch.ones(1) for route in routes})

    assert routes == [("value", "a"), ("children", 0, "value", "low"), ("children", 1, "b")]
    assert all(objects.tensors_of(copy).values()) and not any(objects.tensors_of(root).values())
    assert copy.children[0].parent is copy and copy.children[0].value.high == 3
    assert copy.children[0].children is not root.children[0].children
