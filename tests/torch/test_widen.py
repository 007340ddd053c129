"""An example whose dynamic axes have size 1."""

import onnx_fix
import torch
from modules import DYNAMIC, Function, run_file


def export(function, x):
    shapes = (({0: DYNAMIC, 1: DYNAMIC},),)
    return onnx_fix.export(Function(function), (x,), "m.onnx", dynamic_shapes=shapes, dynamo=True)


def test_a_shortcut_for_one_token_is_not_frozen():
    assert export(lambda x: x * 1 if x.shape[1] == 1 else x.cumsum(1), torch.randn(1, 1)).ok

    x = torch.randn(4, 5)
    torch.testing.assert_close(run_file(x)[0], x.cumsum(1))


def test_the_example_must_still_match():
    report = export(lambda x: -x if x.shape[1] == 1 else x.cumsum(1), torch.randn(1, 1))

    x = torch.randn(4, 1)
    assert not report.ok or torch.equal(run_file(x)[0], -x)
