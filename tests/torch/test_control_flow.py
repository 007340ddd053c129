"""The second step of export, judged on inputs that it never sees."""

import collections
import contextlib
import functools
import itertools
import math

import numpy as np
import onnx
import onnx_fix
import onnxruntime
import pytest
import torch
from modules import DYNAMIC, Function, not_in_2_8, run_file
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
    if options.setdefault("dynamo", True):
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


def broadcast_after_a_branch(self, x):
    y = x[:1] if x.abs().max() > 30 else x
    z = y * 2 + x
    return z / len(z) + len(y + 1)


def written_and_rebound(self, x):
    charge, fired = 0.0, []
    for row in x:
        charge += row[0].sigmoid()
        if charge >= 1:
            fired.append(charge.item())
            charge -= 1
    return torch.tensor(fired)


def standard_library(self, x):
    rows = sorted(x, key=lambda row: row[0].item())
    sums, peaks = zip(*[(row.sum(), row.max()) for row in itertools.accumulate(rows)])
    tops = x[:, 1].tolist()
    count = sum(i * j for i, j in itertools.product(range(len(x)), range(2)))
    (_, largest), _ = sorted({"peak": functools.reduce(torch.maximum, peaks), "x": x}.items())
    tops = functools.partial(lambda first, rest: [first, *rest], -1.0)(tops)
    return torch.stack(sums) * tops.index(max(tops)) + largest + count


def endless_iterators(self, x):
    sums = itertools.accumulate(itertools.count(1))
    steps = [b - a for a, b in itertools.islice(itertools.pairwise(sums), 3)]
    return early_return(self, x) * sum(steps)


def running_sums(self, x):
    evens = range(2, len(x), 2)
    from_empty = sum(itertools.accumulate(evens))
    from_initial = sum(itertools.accumulate(evens, max, initial=3))
    gaps = sum(a * b for a, b in itertools.pairwise([7, 5, *evens, 1]))
    return x * from_empty + from_initial + gaps


def axis_by_size(self, x):
    self.status = f"{x.mean().item():.2f}"
    return x.sum(0 if (n := len(x)) > 4 and n % 2 else 1) * (n - 1).bit_length()


class Gate:
    def __init__(self, x):
        self.count = int((x > 30).sum())

    @property
    def is_open(self):
        return 1 if self.count > 0 else 0


def decided_in_a_property(self, x):
    return x * Gate(x).is_open + torch.FloatTensor(len(x), 1).fill_(2)


def numpy_types(self, x):
    table = np.ones((len(x), 4), np.float32) * np.eye(len(x), 4, dtype=np.float32)
    return x[np.linspace(0, len(x) - 1, 3).astype(np.int64)] + torch.from_numpy(table).sum(0)


@pytest.mark.parametrize(
    ("function", "op_type"),
    [
        (early_return, "If"),
        (until_small, "Loop"),
        pytest.param(hidden_effects, "Loop", marks=not_in_2_8),
        pytest.param(numbers, "Slice", marks=not_in_2_8),
        (named_expert, "If"),
        (broadcast_after_a_branch, "If"),
        pytest.param(written_and_rebound, "Loop", marks=not_in_2_8),
        pytest.param(standard_library, "Loop", marks=not_in_2_8),
        (endless_iterators, "If"),
        pytest.param(running_sums, "Loop", marks=not_in_2_8),
        (axis_by_size, "If"),
        (decided_in_a_property, "If"),
        (numpy_types, "Range"),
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


def first_large(self, x):
    return x[(x[:, 0] > -20).long().tolist().index(1)]


@not_in_2_8
def test_a_search_that_may_find_nothing_is_a_check():
    report, line = export(Calls(first_large)), first_large.__code__.co_firstlineno + 1
    assert report.ok
    assert any("does not raise" in f.message and f.source.line == line for f in report.findings)


def handled(kind, compute):
    """`compute` gets a number that is 1 for inputs that no comparison finds, and otherwise 0."""

    def forward(self, x):
        rare = int((x[:, 0].sum() * 3).round() == -3579)
        try:
            return x * compute(rare, len(x))
        except kind:
            return x * 7

    return Calls(forward)


def unpacks(rare, rows):
    _, last = range(2 + rare)
    return last


@not_in_2_8
@pytest.mark.parametrize(
    ("kind", "compute"),
    [
        (IndexError, lambda rare, rows: [1.0, 2.0][1 + rare]),
        (IndexError, lambda rare, rows: list(range(rows * (1 - rare))).pop()),
        (KeyError, lambda rare, rows: {0: 2.0, 5: 3.0}[rare]),
        (ZeroDivisionError, lambda rare, rows: 2 / (1 - rare)),
        (TypeError, lambda rare, rows: functools.reduce(max, range(rows * (1 - rare)))),
        (ValueError, lambda rare, rows: min(range(rows * (1 - rare)))),
        (ValueError, lambda rare, rows: [0, 5].index(rare)),
        (ValueError, lambda rare, rows: math.sqrt(1 - 2 * rare)),
        (ValueError, unpacks),
    ],
)
def test_a_handler_that_python_may_reach_is_an_error(kind, compute):
    report = export(handled(kind, compute))
    assert not report.ok
    assert any(f"may raise {kind.__name__}" in f.message for f in report.findings)


def suppressed(first):
    def compute(rare, rows):
        scale = 7.0
        with contextlib.suppress(IndexError):
            scale = [1.0, 2.0][first + rare]
        return scale

    return handled(OSError, compute)


@not_in_2_8
def test_suppress_is_a_handler():
    assert export(suppressed(0)).ok
    assert any("may raise IndexError" in f.message for f in export(suppressed(1)).findings)


def test_a_dict_that_may_give_its_default_is_an_error():
    counts = collections.Counter({0: 2, 5: 3})
    assert not export(handled(OSError, lambda rare, rows: counts[rare])).ok


def never_raises(rare, rows):
    looked_up = (
        [1, 2][rare] * [1, 5][rows > 2] * {0: 1, 1: 3}[rare] * {2: 1, 4: 3}[2 if rows > 6 else 4]
    )
    return looked_up * math.sqrt(rows) / rows + max(range(rows)) + max(range(2, rows), default=9)


@not_in_2_8
def test_a_handler_that_nothing_reaches_is_no_fault():
    module = handled(Exception, never_raises)
    report = export(module)
    assert report.ok, report
    assert_matches(module)


def aliased(self, x):
    x = x + 1
    y = x if x.sum() > 0 else x * 2
    y += 1
    return x


def counts_distinct(self, x):
    return x * len({round(v) for v in x[:, 0].tolist()})


def last_three(self, x):
    recent = collections.deque(maxlen=3)
    for row in x:
        recent.append(row)
    return sum(recent) if x.sum() > 0 else x[0]


def pairs(self, x):
    return sum(a * b for a, b in itertools.combinations(list(x[x[:, 0] > 0]), 2))


@not_in_2_8
@pytest.mark.parametrize("function", [aliased, counts_distinct, last_three, pairs])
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


def test_a_sample_that_broadcasts_keeps_two_sizes_apart():
    module = Function(lambda x, y: (y + x).reshape((y + x).shape[0], 2, 2))
    x, sizes = torch.randn(5, 4), ({0: DYNAMIC}, {0: DYNAMIC})
    samples = [(x, x[:1]), (x[:1], x)]
    assert onnx_fix.export(
        module, (x, -x), "m.onnx", dynamo=True, dynamic_shapes=(sizes,), samples=samples
    ).ok
    for inputs in ((x[:3], x[:1]), (x[:1], x[:2])):
        torch.testing.assert_close(run_file(*inputs)[0], module(*inputs))


def test_the_symbolic_numbers_of_a_returned_cache_are_no_outputs():
    class TinyCache:
        def __init__(self, keys):
            self.keys, self.length = keys, len(keys)

    assert export(Calls(lambda self, x: (x, TinyCache(early_return(self, x))))).ok
    assert len(onnx.load("m.onnx").graph.output) == 2


def test_a_trace_that_raises_prints_no_graph(capfd):
    module = Calls(lambda self, x: torch.nn.functional.adaptive_max_pool2d(x[None], 3))
    assert export(module, dynamo=False, dynamic_axes={"x": {0: "rows"}}).ok
    assert not capfd.readouterr().out


def test_the_file_holds_what_a_first_call_sets_up():
    def strided(self, x):
        if not hasattr(self, "stride"):
            self.stride = 1 + (len(x) > 20)
        return early_return(self, x) * self.stride

    module = Calls(strided)
    report = onnx_fix.export(
        module.eval(), (torch.ones(5, 4),), "m.onnx", dynamo=True, dynamic_shapes=({0: "n"},)
    )
    assert report.ok
    assert any("first call" in notice for notice in report.notices)
    assert not hasattr(module, "stride")
    assert_matches(module)
