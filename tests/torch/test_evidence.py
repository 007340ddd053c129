"""What the capture froze is steered to its other side, shown harmless, or reported."""

import math
import random
import warnings

import onnx_fix
import pytest
import torch
from modules import DYNAMIC, Function, difference, export, rules_of, trace
from onnx_fix._torch.compare.derive import Deriver
from onnx_fix._torch.inputs import Inputs
from torch import nn
from torch.export import Dim

LIMIT = 7000

pytestmark = pytest.mark.usefixtures("plain_only")


def peak_in_python(x):
    peak = x.max().item()
    if peak > LIMIT:
        return x * 0
    return x + 1


FROZEN = {
    "long": lambda x: x * 2 if x.shape[1] > 3000 else x + 1,
    "exact length": lambda x: x * 2 if x.shape[1] == 197 else x + 1,
    "area": lambda x: x * 2 if x.shape[0] * x.shape[1] > 5000 else x + 1,
    "quotient": lambda x: x + int(x.shape[1] // 1000),
    "many blocks": lambda x: x * 2 if x.shape[1] // 1000 > 2 else x + 1,
    "root": lambda x: x * 2 if x.shape[1] ** 0.5 > 40 else x + 1,
    "len": lambda x: x * 2 if len(x) > 900 else x + 1,
    "empty": lambda x: x.amax(0) if len(x) else x.new_zeros(x.shape[1]),
    "large value": lambda x: x * 0 if x.max() > 1e5 else x + 1,
    "small value": lambda x: x + 5 if 0 < x.abs().max() < 1e-5 else x + 1,
    "item": peak_in_python,
    "nan": lambda x: x.nan_to_num() if x.isnan().any() else x + 0,
}


@pytest.mark.parametrize("name", FROZEN)
def test_a_condition_of_a_trace_is_turned(name):
    finding = difference(trace(Function(FROZEN[name]), torch.randn(2, 6)))

    assert "It froze what this line reads" in finding.message
    assert finding.source.file == __file__


@pytest.mark.parametrize("name", ["long", "exact length", "area", "empty"])
def test_a_guard_is_turned(name):
    shapes = (({0: Dim.AUTO, 1: Dim.AUTO},),)
    function = FROZEN[name] if name != "empty" else lambda x: x.amax(0) if x.shape[0] else x.sum(0)

    report = export(Function(function), torch.randn(2, 6), dynamic_shapes=shapes)

    assert difference(report).source.file == __file__


def test_a_condition_is_seen_after_a_tensor_with_a_gradient():
    def function(x, layer):
        x = x + layer.weight.t().shape[0]
        return x * 2 if x.shape[1] == 197 else x + 1

    finding = difference(trace(Function(function, nn.Linear(3, 3)), torch.randn(2, 6)))

    assert "It froze what this line reads" in finding.message


def test_a_branch_on_numbers_that_left_pytorch():
    def is_loud(values, limit):
        return max(values) > limit

    module = Function(lambda x: x * 0 if is_loud(x.flatten().tolist(), 5e4) else x + 1)

    assert not trace(module, torch.randn(2, 6)).ok


def test_an_end_token_is_tried():
    module = Function(lambda t: t if (t[:, -1] == 50256).all() else t + 1)

    assert not trace(module, torch.tensor([[5, 9, 2]])).ok


def checks(x):
    assert x.shape[1] < 10**6, f"{x.shape[1]} is too long"
    if x.abs().max() > 1e20:
        raise ValueError("out of range")
    if (x == 12345).any():
        warnings.warn("odd", stacklevel=1)
    return x.sin()


HARMLESS = {
    "checks": checks,
    "casts": lambda x: (x > 1e30).int().bool().float() + x,
    "static axis": lambda x: x / math.sqrt(x.shape[2]) if x.shape[2] > 2 else x,
    "equal shapes": lambda x: x + x.sin() if x.sin().shape == x.shape else x,
    "never empty": lambda x: x.sin() if x.shape[1] > -1 else x,
    "shortcut": lambda x: x.relu() if (x < 0).any() else x + 0,
}


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_condition_draws_no_finding(name):
    assert trace(Function(HARMLESS[name]), torch.randn(2, 6, 4)).findings == ()


def test_a_value_that_no_input_reaches_is_an_error_until_a_sample_does():
    module = Function(lambda x: x + 1 if (x[0] * x[1].exp() - 0.37).abs() < 1e-4 else x + 1.0)
    x = torch.tensor([2.0, 1.0])

    (error,) = trace(module, x, axes=()).errors

    assert error.rule == "capture-frozen" and "0.37" in error.source.code
    assert trace(module, x, axes=(), samples=[torch.tensor([0.37, 0.0])]).ok


def test_a_size_that_is_too_large_to_run_is_an_error_unless_the_range_excludes_it():
    module, x = Function(lambda x: x * 2 if x.shape[0] > 10**8 else x + 1), torch.randn(3, 2)

    assert rules_of(trace(module, x, axes=(0,))) == ["capture-frozen"]
    assert rules_of(export(module, x, dynamic_shapes=(({0: DYNAMIC},),))) == ["capture-frozen"]
    assert export(module, x, dynamic_shapes=(({0: Dim("n", max=99)},),)).ok


def test_memory_that_grows_with_the_square_of_a_size_is_foreseen():
    module = Function(lambda x: (x @ x.t()).sum(1) * (2 if x.shape[0] > 10**6 else 1))

    assert rules_of(trace(module, torch.randn(3, 2), axes=(0,))) == ["capture-frozen"]


def test_a_size_that_was_asked_to_be_dynamic_and_is_not():
    class Halves(nn.Module):
        def forward(self, x):
            return x.view(len(x), 2, 2)

    finding = difference(export(Halves(), torch.randn(3, 4), dynamic_shapes=({0: Dim("n")},)))

    assert "is fixed at 3" in finding.message and "len(x)" in finding.source.code


def test_an_input_that_the_file_lacks():
    module = Function(lambda x, k: x.topk(int(k)).values)

    assert (
        "another number"
        in difference(trace(module, torch.randn(8), torch.tensor(3), axes=())).message
    )


def test_a_key_of_dynamic_axes_that_names_nothing():
    def report(**axes):
        options = {"input_names": ["x"], "dynamic_axes": axes, "dynamo": False}
        return onnx_fix.export(nn.Tanh(), torch.randn(2, 3), "m.onnx", **options)

    assert rules_of(report(input=[0])) == ["dynamic-axes-unused"]
    assert report(x=[0], output=[0]).ok


def test_the_end_of_a_table_is_tried():
    class Positions(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("table", torch.rand(333))

        def forward(self, x):
            n = x.shape[1]
            return x * (self.table[:n] if torch.jit.is_tracing() or n != 334 else 1)

    assert "334" in difference(trace(Positions(), torch.randn(2, 6))).message


def test_sizes_that_are_equal_stay_equal_unless_a_sample_parts_them():
    module = Function(
        lambda x, m: x * (m[: x.shape[0]] if torch.jit.is_tracing() else m[-len(x) :])
    )
    options = {"input_names": ["x", "m"], "dynamic_axes": {"x": [0], "m": [0]}, "dynamo": False}
    x, m = torch.randn(2, 3, 4)

    assert onnx_fix.export(module, (x, m), "m.onnx", **options).ok
    report = onnx_fix.export(
        module, (x, m), "m.onnx", samples=[(x, m[[0, 0, 0, 0]] * 0)], **options
    )
    assert "other sizes" in difference(report).message


def test_boxes_and_their_column_of_indices_stay_valid():
    boxes = torch.tensor([[0.0, 10, 20, 300, 400], [1, 200, 100, 600, 630]])
    deriver = Deriver(Inputs.of(None, (torch.randn(2, 3), boxes), {}, ""))

    derived = [*deriver.other_values(), *deriver.resized({0: (1, 3), 1: (7, 5)})]

    for x, rows in (inputs.leaves for inputs in derived):
        assert set(rows[:, 0].tolist()) <= set(range(len(x)))
        assert (rows[:, 1:3] >= 0).all() and (rows[:, 1:3] < rows[:, 3:]).all()
    assert not torch.equal(derived[0].leaves[1], boxes)


def test_a_small_output_is_held_to_its_own_scale():
    x = torch.randn(3, 4)
    one, other = (Function(lambda x, net: net(x) * 1e-9, nn.Linear(4, 2)) for _ in range(2))

    assert trace(one, x, axes=()).ok
    assert not onnx_fix.compare(other, x, "m.onnx").ok


@pytest.mark.parametrize("function", [lambda x: x * math.nan, lambda x: x + torch.rand_like(x)])
def test_nothing_compared_is_not_ok(function):
    assert "module-not-compared" in rules_of(trace(Function(function), torch.randn(2, 3)))


def test_a_draw_in_python_is_frozen_and_not_random():
    report = trace(Function(lambda x: x * random.random()), torch.randn(2, 3))

    assert "random number from Python" in report.errors[-1].message


RUNNER = """
import onnx, onnxruntime

def load(path):
    model = onnx.load(path)
    for node in model.graph.node:
        node.op_type = node.op_type.replace("Relu", "Abs")
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return lambda feed: session.run(None, feed)
"""


def test_the_file_is_compared_in_the_runner_and_mended_for_it(tmp_path):
    runner = tmp_path / "runner.py"
    runner.write_text(RUNNER)
    module, x = Function(torch.relu), torch.rand(2, 3)
    assert trace(module, x).ok

    assert "runner.py" in difference(onnx_fix.compare(module, x, "m.onnx", runner=runner)).message

    report = trace(module, x, runner=runner)
    assert report.ok and "the runner gets wrong" in report.notices[-1], report
