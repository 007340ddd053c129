"""Runs the decompositions eagerly, as the trace would apply them, and compares with PyTorch."""

import torch
from onnx_fix._torch import operators, private
from onnx_fix._torch.private import pytree

TOLERANCES = {torch.float16: 1e-2, torch.chalf: 1e-2, torch.float64: 1e-7, torch.cdouble: 1e-7}


class Decomposing(private.OperatorMode):
    """In inference mode it sees an operator before PyTorch expands it."""

    def __init__(self):
        super().__init__()
        self.used = set()

    def call(self, operator, args, kwargs):
        result = NotImplemented
        with self:
            if operator in operators.DECOMPOSITIONS:
                result = operators.DECOMPOSITIONS[operator](*args, **kwargs)
            if result is not NotImplemented:
                self.used.add(operator)
                return result
            if operator.has_kernel_for_dispatch_key("CompositeImplicitAutograd"):
                result = operator._op_dk(
                    torch.DispatchKey.CompositeImplicitAutograd, *args, **kwargs
                )
        return operator(*args, **kwargs) if result is NotImplemented else result


def decomposed(function, *args, **kwargs):
    """The function's result, and the operators whose entries gave it."""
    operators.add_library_operators()
    with torch.inference_mode():
        args, kwargs = pytree.tree_map_only(torch.Tensor, torch.clone, (args, kwargs))
        with Decomposing() as mode:
            return function(*args, **kwargs), mode.used


def assert_same(got, want, tolerance=None):
    for a, b in zip(pytree.tree_leaves(got), pytree.tree_leaves(want), strict=True):
        limit = tolerance or TOLERANCES.get(b.dtype, 2e-4)
        limit = limit if b.is_floating_point() or b.is_complex() else 0
        torch.testing.assert_close(a, b, rtol=limit, atol=limit, equal_nan=True)
