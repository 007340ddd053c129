"""One test for each private name of PyTorch, so that a new release fails here and says which."""

import inspect
import re
from pathlib import Path

import onnx
import onnx_fix
import sympy
import torch
from modules import DYNAMIC, Function, not_in_2_8
from onnx_fix._torch import private
from torch import nn


def test_no_other_module_uses_a_private_name():
    package = Path(onnx_fix.__file__).parent
    pattern = re.compile(
        r"(?<![\w\"])(?!onnx_fix\b|os\.)\w+(\.\w+)*\._[a-zA-Z]|from torch.* import _"
    )
    for file in package.rglob("*.py"):
        assert file.name == "private.py" or not pattern.search(file.read_text()), file


def test_pytree_names_each_leaf():
    leaves, structure = private.pytree.tree_flatten_with_path({"a": [1, 2]})

    assert [private.pytree.keystr(path) for path, _ in leaves] == ["['a'][0]", "['a'][1]"]
    assert private.pytree.tree_unflatten([3, 4], structure) == {"a": [3, 4]}


class Recorder(private.OperatorMode):
    def __init__(self):
        super().__init__()
        self.written = {}

    def call(self, operator, args, kwargs):
        name = operator.overloadpacket.__name__
        self.written[name] = private.written_arguments(operator, args, kwargs)
        return operator(*args, **kwargs)


def test_a_mode_sees_operators_and_what_they_write():
    x, y = torch.ones(2), torch.ones(2)

    with Recorder() as recorder:
        x.add_(y).sin()
        torch.cos(x, out=y)

    written = {name: list(map(id, tensors)) for name, tensors in recorder.written.items()}
    assert written == {"add_": [id(x)], "sin": [], "cos": [id(y)]}


@not_in_2_8
def test_a_mode_lets_control_flow_through():
    x = torch.ones(2)

    with torch.compiler.set_stance("force_eager"), Recorder():
        y = torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))

    assert torch.equal(y, x.sin())


def test_a_frame_names_the_module_that_is_called():
    module = Function(lambda: [private.called_module(entry.frame) for entry in inspect.stack()])

    assert [called for called in module() if called is not None] == [module]


def test_additional_inputs_give_their_examples():
    inputs = torch.export.AdditionalInputs()
    inputs.add((1,), {"a": 2})

    assert private.additional_examples(inputs) == [((1,), {"a": 2})]


def test_a_graph_takes_the_weights_and_then_the_arguments():
    module, x = nn.Linear(2, 3), torch.ones(2)
    program = torch.export.export(module, (x,))

    (y,) = program.graph_module(*private.graph_inputs(program, (x,), {}))

    assert torch.equal(y, module(x))


def test_a_guard_is_seen_with_the_input_that_it_is_about():
    class Branches(nn.Module):
        def forward(self, pair):
            return pair[0] + 1 if pair[1].shape[1] == 0 or pair[1].shape[1] > 77 else pair[0]

    seen = []
    with private.watching_guards(lambda *guard: seen.append(guard)):
        example = ([torch.ones(2), torch.ones(2, 5)],)
        torch.export.export(Branches(), example, dynamic_shapes=([None, {1: DYNAMIC}],))

    expression, value, environment = next(g for g in seen if sympy.sympify(g[0]).has(77))
    (symbol,) = expression.free_symbols
    assert (expression, value) == (symbol > 77, False)
    assert (sympy.Eq(symbol, 0, evaluate=False), False, environment) in seen
    assert private.source_of(symbol, environment) == "L['pair'][1].size()[1]"


def test_a_second_export_of_a_recurrent_layer_is_as_dynamic_as_the_first():
    module = Function(lambda x, lstm: lstm(x)[0], nn.LSTM(2, 2))
    shapes = []
    for _ in range(2):
        private.forget_recurrent_kernels()
        options = {"dynamic_shapes": (({0: torch.export.Dim.AUTO},),), "verbose": False}
        torch.onnx.export(module, (torch.ones(3, 1, 2),), "m.onnx", dynamo=True, **options)
        shapes.append(onnx.load("m.onnx").graph.input[0].type)

    assert shapes[0] == shapes[1]


def test_functional_overloads():
    sort = torch.ops.aten.sort
    assert set(private.functional_overloads(sort)) == {sort.default, sort.stable}
    assert private.functional_overloads(sort.stable) == [sort.stable]


def test_a_wrapped_call_surrounds_the_hooks():
    module = nn.Identity()
    module.register_forward_hook(lambda _, args, result: result + "h")

    with private.wrapping_calls(module, lambda call, text: call(text) + "w"):
        assert module("") == "hw"
        assert private.call_unwrapped(module, ("",), {}) == "h"

    assert module("") == "h"


def test_sizes_that_are_assumed_equal_become_one_symbol():
    def function(a, b):
        private.assume_equal(a.shape[0], b.shape[0])
        return torch.cat([a, b])

    shapes = (({0: DYNAMIC}, {0: DYNAMIC}),)
    program = torch.export.export(
        Function(function), (torch.ones(3), torch.ones(3)), dynamic_shapes=shapes
    )

    assert len(program.range_constraints) == 1


def test_a_trace_leaves_out_an_untraced_block():
    def function(x):
        with private.untraced():
            x.sin()
            inside.append(torch.jit.is_tracing())
        return x.cos()

    inside = []
    traced = torch.jit.trace(function, torch.ones(2), check_trace=False)

    assert inside == [False]
    assert [node.kind() for node in traced.graph.nodes()] == ["aten::cos"]
