"""One test for each private name of PyTorch, so that a new release fails here and says which."""

import inspect
import math
import re
from pathlib import Path

import numpy as np
import onnx
import onnx_fix
import pytest
import sympy
import torch
from modules import DYNAMIC, Function, not_in_2_8
from onnx_fix._torch import private
from torch import nn
from torch.fx.experimental import symbolic_shapes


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


@not_in_2_8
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


def test_the_graph_of_a_failed_trace_is_not_printed():
    with private.without_graph_log() as log, pytest.raises(torch.onnx.OnnxExporterError):
        torch.onnx.export(Function(torch.lgamma), (torch.ones(2),), "m.onnx", dynamo=False)

    assert log.called


def during_export(function):
    """Calls it with a traced vector of a dynamic size, whose example is 5."""
    shapes = (({0: torch.export.Dim.AUTO},),)
    return torch.export.export(Function(function), (torch.ones(5),), dynamic_shapes=shapes)


def test_what_the_environment_knows_of_a_size():
    def function(x):
        environment, size = private.shape_environment(), private.formula(x.shape[0])
        assert size in private.symbols_in(environment)
        assert private.example_values(environment)[size] == 5
        twin = private.twin_of(x.shape[0])
        assert private.formula(twin) == size
        assert twin.node is not x.shape[0].node
        assert private.settled(environment, size < 9) is None
        before = private.count_of_guards(environment)
        private.expect(x.shape[0] < 9)
        assert private.count_of_guards(environment) > before
        assert private.settled(environment, size < 9)
        number = x.long().sum().item()
        private.constrain(number, 3, None)
        assert private.bounds_of_symbol(environment, private.formula(number)) == (3, math.inf)
        assert private.bounds(2 * size + 1, ((size, (1, 4)),)) == (3, 9)
        return x

    assert during_export(function)


def test_questions_about_sizes_are_answered_here():
    asked = []

    def noting(kind):
        return lambda expression, *rest: (asked.append((kind, expression)), rest[-1]())[1]

    def function(x):
        is_short = bool(x.shape[0] < 77)
        private.expect(x.long().sum().item() < 66)
        return x + is_short + symbolic_shapes.statically_known_true(x.shape[0] != 55)

    with private.answering(*map(noting, ("answer", "require", "decide"))):
        during_export(function)

    found = {(kind, n) for kind, e in asked for n in sympy.sympify(e).atoms(sympy.Integer)}
    assert {("require", 66), ("answer", 77), ("decide", 55)} <= found


def test_a_traced_operator_can_be_replaced_and_a_failed_one_dropped():
    def see(operator, args, kwargs, proceed, mode):
        if operator is not torch.ops.aten.sin.default:
            return proceed()
        with mode:
            return args[0].cos()

    def function(x):
        with pytest.raises(RuntimeError):
            x.new_ones(3).dot(x.new_ones(4))
        private.drop_failed_nodes()
        return x.sin()

    with private.tracing_operators(see):
        targets = {node.target for node in during_export(function).graph.nodes}

    assert torch.ops.aten.cos.default in targets
    assert not {torch.ops.aten.sin.default, torch.ops.aten.dot.default} & targets


@not_in_2_8
def test_a_view_that_cannot_be_proved_may_copy():
    def function(x):
        return x[:, None].expand(-1, 2).view(-1)

    with torch.fx.experimental._config.patch(backed_size_oblivious=True):
        with pytest.raises(ValueError, match="Cannot view"):
            during_export(function)
        with private.views_may_copy(lambda: True):
            assert during_export(function)


def test_a_draft_is_told_from_an_export():
    seen = []
    module = Function(lambda x: (seen.append(private.is_drafting()), x + 1)[1])
    for export in (torch.export.export, torch.export.draft_export):
        export(module, (torch.ones(2),))

    assert seen == [False, True]


def test_views_share_a_storage():
    x = torch.ones(4)

    assert private.base_of(x[1:]) is private.base_of(x) is x
    assert private.storage_id(x[1:]) == private.storage_id(x) != private.storage_id(x + 0)


def test_other_forms_of_an_operator():
    @torch.library.custom_op("onnx_fix_tests::twice", mutates_args=())
    def twice(x: torch.Tensor) -> torch.Tensor:
        return 2 * x

    aten, x = torch.ops.aten, torch.arange(3.0)

    assert private.expansion_of(torch.ops.onnx_fix_tests.twice.default)(x).equal(2 * x)
    assert private.expansion_of(aten.square.default)(x).equal(x * x)
    assert private.pytorchs_decomposition(aten.roll.default)(x, [1], [0]).equal(x.roll(1))
    assert private.functional_form(aten.add_.Tensor) is aten.add.Tensor
    assert private.functional_form(aten.add.Tensor) is None


@not_in_2_8
def test_the_translation_can_be_surrounded_and_given_nodes():
    seen = []

    def translate(program, proceed):
        seen.extend(node.target for node in program.graph.nodes)
        return proceed()

    aten = torch.ops.aten
    table = {aten.cos.default: lambda x: private.onnx_node("Elu", x, alpha=2.0)}
    with private.around_translation(seen.append, translate, {aten.sin.default: torch.cos}):
        options = {"custom_translation_table": table, "verbose": False, "dynamo": True}
        result = torch.onnx.export(Function(torch.sin), (torch.ones(2),), **options)

    assert seen[0].is_registered(aten.cos.default)
    assert aten.cos.default in seen
    assert [node.op_type for node in result.model.graph] == ["Elu"]


def test_a_recurrent_layer_takes_up_swapped_weights():
    layer = nn.GRU(2, 2)
    swapped = layer._parameters["weight_ih_l0"] = torch.zeros(6, 2)
    private.refresh_recurrent_weights(nn.Sequential(layer))

    assert layer._flat_weights[0] is swapped


def test_the_namespaces_of_a_module_hold_its_attributes_and_buffers():
    assert {"eps", "running_mean"} <= set().union(*private.namespaces_of(nn.BatchNorm1d(2)))


def test_numpys_interface_is_backed_by_tensors():
    array = private.numpy.cumsum(private.Array(torch.ones(3)))

    assert array.tensor.tolist() == np.cumsum(np.ones(3)).tolist()
    assert inspect.signature(private.numpy.cumsum).parameters["a"].annotation == "ArrayLike"
