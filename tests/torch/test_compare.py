"""What a comparison with the module finds, and what it lets pass."""

import copy
import random
from pathlib import Path

import onnx
import onnx_fix
import pytest
import torch
import torch.nn.functional as F
from modules import Function, difference, export, rules_of, trace
from torch import nn

pytestmark = pytest.mark.usefixtures("plain_only")


def frozen_length(x):
    y = x.relu()
    return y.sum(1) / int(x.shape[1])


@pytest.mark.parametrize(
    ("function", "shown_by"),
    [
        (frozen_length, "other sizes"),
        (lambda x: x * 2 if x.shape[1] < 50 else x, "other sizes"),
        (lambda x: x.sum(1) if x.shape[0] > 1 else x.mean(1), "other sizes"),
        (lambda x: x * 2 if x.sum() > 0 else x - 1, "other signs"),
        (lambda x: x + 1 if bool(x.abs().sum(-1).all()) else x, "zero rows"),
    ],
)
def test_a_derived_input_shows_what_the_example_hides(function, shown_by):
    report = trace(Function(function), torch.rand(2, 6, 4))

    assert not report.ok and not report.verification.passed
    assert shown_by in difference(report).message
    assert "the capture is at fault" in difference(report).message
    assert Path("m.onnx").exists()


def test_the_finding_names_the_module_and_the_line_and_saves_the_input():
    module = nn.Sequential(nn.Linear(4, 4), Function(frozen_length), nn.Tanh())

    finding = difference(trace(module, torch.randn(2, 6, 4), save_failure="failure.npz"))

    assert 'in the call of div, in the submodule "1" (Function)' in finding.message
    assert finding.source.code == "return y.sum(1) / int(x.shape[1])"
    again = onnx_fix.check("m.onnx", test_data="failure.npz")
    assert "result-differs" in [f.rule for f in again.errors]


def test_a_sample_reaches_what_no_derived_input_does():
    module = Function(lambda x: x + 1 if torch.jit.is_tracing() or x.max() < 1e4 else x * 0)
    x = torch.randn(2, 3)

    assert trace(module, x).ok
    assert "sample 1" in difference(trace(module, x, samples=[x + 1, (x * 1e5,)])).message


def test_other_integers_show_a_frozen_count():
    module = Function(lambda x, n: x[:, : int(n[0])].sum(1))

    assert not trace(module, torch.randn(2, 6), torch.tensor([5, 2, 1]), axes=()).ok


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.relu().topk(5, -1).indices,
        lambda x: x.round().argsort(-1),
        lambda x: x.softmax(-1).sum(-1) > 1,
        lambda x: (x.softmax(-1).sum(-1) * 7).floor(),
        lambda x: (x * 1e3 + 1e5).softmax(-1),
        lambda x: ((x + 1e3) @ (x + 1e3).transpose(1, 2)) - 24e6,
        lambda x: (x / x.norm(dim=-1, keepdim=True)).amax(1),
        lambda x: (x.half() * 3).softmax(-1).cumsum(1).sin(),
    ],
)
def test_ties_thresholds_and_rounding_draw_no_alarm(function):
    report = trace(Function(function), torch.randn(2, 6, 24), target="onnxruntime")

    assert report.ok, report.errors


def test_rounded_pixel_positions_in_a_large_image_draw_no_alarm():
    module = Function(lambda x: F.interpolate(x, scale_factor=1.5, mode="bilinear"))

    report = trace(module, torch.randn(1, 2, 2400, 4), axes=(2,))

    assert report.ok, report.errors


def test_a_mask_is_not_given_a_batch_of_its_own():
    class Masked(nn.Module):
        def forward(self, x, mask):
            return x * (mask[torch.arange(x.shape[0])] if torch.compiler.is_exporting() else mask)

    args = (torch.randn(2, 4), torch.rand(2, 4))
    shapes = ({0: torch.export.Dim.DYNAMIC},) * 2

    report = export(Masked(), *args, dynamic_shapes=shapes)

    assert report.ok, report.errors


def test_a_small_fault_is_not_taken_for_rounding():
    module = Function(lambda x, net: net(x).topk(2).values, nn.Linear(8, 8))
    x = torch.randn(3, 8)
    assert trace(module, x, axes=(0,)).ok
    with torch.no_grad():
        module.parts[0].bias += 0.002

    report = onnx_fix.compare(module, (x,), "m.onnx")

    assert report.output is None and not report.ok
    assert '"parts.0" (Linear)' in difference(report).message


def test_an_input_that_the_module_refuses_is_skipped():
    report = trace(nn.PixelUnshuffle(4), torch.randn(2, 1, 8, 12), axes=(0, 2, 3))

    assert report.ok
    assert any("refuses" in detail for detail in report.verification.details)


def test_a_random_output_is_called_random_and_the_others_are_compared():
    noisy = Function(lambda x: (x + torch.randn_like(x), x.sin()))
    report = trace(noisy, torch.randn(2, 3), output_names=["noisy", "plain"])
    assert report.ok
    assert report.findings[-1].message.endswith("random, so these outputs were not compared: noisy")

    faulty = Function(lambda x: (x + torch.randn_like(x), x / len(x)))
    assert not trace(faulty, torch.randn(2, 3)).ok


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(3))
        self.calls = []
        self.dropout = nn.Dropout()

    def forward(self, x):
        self.calls.append(random.random())
        self.total += x.sum(0)
        return self.dropout(x.mul_(2)) + self.total


def test_state_is_reported_and_the_module_is_left_as_it_was():
    module, x = Counter(), torch.randn(2, 3)
    before, seeds = copy.deepcopy((module.total, x)), (torch.get_rng_state(), random.getstate())

    report = trace(module, x, axes=())

    assert "second call" in report.errors[-1].message
    assert module.training and module.dropout.training and module.calls == []
    torch.testing.assert_close((module.total, x), before)
    assert torch.equal(torch.get_rng_state(), seeds[0]) and random.getstate() == seeds[1]


@pytest.mark.parametrize("is_reused", [False, True])
def test_a_kept_tensor_is_state_only_if_a_later_call_uses_it(is_reused):
    class Keeping(nn.Module):
        kept = None

        def forward(self, x):
            if self.kept is None or not is_reused or self.kept.shape != x.shape:
                self.kept = x.sin()
            return x + self.kept

    report = trace(Keeping().eval(), torch.randn(2, 6))

    assert ["on a second call" in f.message for f in report.errors] == [True] * is_reused


def test_the_number_of_inputs_can_be_capped():
    module, x = Function(frozen_length), torch.randn(2, 6, 4)

    capped = trace(module, x, max_inputs=1)
    assert rules_of(capped) == ["capture-frozen"]
    assert "on 1 input" in capped.verification.details[0]
    assert trace(module, x, max_inputs=0).findings[-1].rule == "module-not-compared"


def test_progress_is_shown_only_on_a_terminal(capfd, monkeypatch):
    trace(Function(torch.sin), torch.randn(2, 3))
    assert "onnx-fix" not in capfd.readouterr().err

    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    trace(Function(torch.sin), torch.randn(2, 3))
    assert "onnx-fix: running the file on" in capfd.readouterr().err


def test_a_file_of_another_module_is_never_a_pass():
    x = torch.randn(2, 3)
    trace(Function(torch.add), x, x)

    assert "not compared" in onnx_fix.compare(nn.Tanh(), x, "m.onnx").errors[0].message
    two = onnx_fix.compare(Function(lambda a, b: (a + b, a)), (x, x), "m.onnx")
    assert "returns 2 tensors and the file 1" in difference(two).message
    with pytest.raises(onnx_fix.Error, match="absent"):
        onnx_fix.compare(nn.Tanh(), x, "absent.onnx")


class Gate(nn.Module):
    def forward(self, x):
        y = x.cos()
        z = F.softplus(y)
        return z + x


def test_a_wrong_translation_is_traced_to_its_node_and_line():
    module, x = nn.Sequential(nn.Linear(3, 3), Gate()).eval(), torch.randn(2, 3)
    model = torch.onnx.export(module, (x,), dynamo=True, verbose=False).model_proto
    next(node for node in model.graph.node if node.op_type == "Cos").op_type = "Sin"
    onnx.save(model, "m.onnx")

    finding = difference(onnx_fix.compare(module, (x,), "m.onnx"))

    assert "the translation to ONNX is at fault" in finding.message
    assert '"1" (Gate)' in finding.message
    assert (finding.op, finding.source.code) == ("Sin", "y = x.cos()")
