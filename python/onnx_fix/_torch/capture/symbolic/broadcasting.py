"""Elementwise operators on two dynamic sizes, of which one may be 1.

PyTorch would take the two to be equal from then on. ONNX broadcasts by itself, so the operands only
pose as equal for this one call, and the result has a size of its own.
"""

from __future__ import annotations

from typing import Any

import sympy
import torch

from onnx_fix._torch import private
from onnx_fix._torch.capture.symbolic.marks import FREE, Spec, is_free, mark
from onnx_fix._torch.capture.symbolic.trace import Trace
from onnx_fix._torch.private import pytree


def is_one(trace: Trace, size: Any) -> bool | None:
    return trace.facts.decide(sympy.Eq(private.formula(size), 1))


def stay_equal(trace: Trace, a: Any, b: Any) -> bool:
    """The user's inputs vouch for that, if the sizes are equal in all of them."""
    equality = sympy.Eq(private.formula(a), private.formula(b))
    return bool(trace.facts.decide(equality)) or trace.holds_for_given_inputs(equality)


def joint_size(trace: Trace, sizes: list[Any]) -> Any:
    """The result's size, which may be FREE. None if PyTorch's own choice is right."""
    if len(set(map(private.formula, sizes)) - {1}) < 2:
        return None
    sizes = [size for size in sizes if not is_one(trace, size)]
    certain = [size for size in sizes if is_one(trace, size) is False]
    if len(certain) == len(sizes) or all(stay_equal(trace, sizes[0], size) for size in sizes):
        return None
    parts = parts_of(trace, sizes)
    return next(iter(certain or [n for n in sizes if parts_of(trace, [n]) == parts]), FREE)


def parts_of(trace: Trace, sizes: list[Any]) -> set[Any]:
    """Adding `x` to `x + y` needs no third size."""
    formulas = set(map(private.formula, sizes))
    return formulas.union(*(trace.broadcast_from.get(formula, ()) for formula in formulas))


def posing(x: torch.Tensor, sizes: dict[int, Any]) -> torch.Tensor:
    shape = [sizes.get(axis, x.shape[axis]) for axis in range(-x.dim(), 0)]
    return mark("Copy", [x], Spec(x.dtype, shape, x.device)) if x.dim() >= -max(sizes) else x


def broadcast(trace: Trace, operator: Any, args: Any, kwargs: Any, operands: Any) -> Any:
    """NotImplemented if PyTorch's own way is right."""
    if torch.Tag.pointwise not in operator.tags or len(operands) < 2:
        return NotImplemented
    given = {
        axis: [x.shape[axis] for x in operands if x.dim() >= -axis]
        for axis in range(-max(x.dim() for x in operands), 0)
    }
    joint = {a: size for a in given if (size := joint_size(trace, given[a])) is not None}
    if not joint:
        return NotImplemented
    written = private.written_arguments(operator, args, kwargs)
    common = {
        axis: written[0].shape[axis]
        if written
        else next(n for n in given[axis] if not is_one(trace, n))
        if is_free(size)
        else size
        for axis, size in joint.items()
    }

    def operand(x: torch.Tensor) -> torch.Tensor:
        return x if any(x is other for other in written) else posing(x, common)

    def result(x: torch.Tensor) -> torch.Tensor:
        y = posing(x, joint)
        for axis in (axis for axis, size in joint.items() if is_free(size)):
            trace.broadcast_from[private.formula(y.shape[axis])] = parts_of(trace, given[axis])
        return y

    args, kwargs = pytree.tree_map_only(torch.Tensor, operand, (args, kwargs))
    results = operator(*args, **kwargs)
    return results if written else pytree.tree_map_only(torch.Tensor, result, results)
