"""Calls whose operator the exporter knows, but not with these arguments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from onnxscript import opset18 as op
from torch import Tensor

from onnx_fix._torch.operators.registry import aten, decomposition, substitute, translation
from onnx_fix._torch.operators.support import flat, is_fixed, leading, number, positions, promoted


def extreme_of_all(operator: Any) -> Any:
    def extreme(x: Tensor, dim: Sequence[int] = (), keepdim: bool = False) -> Any:
        if x.dim() == 0:
            return x.clone()
        return NotImplemented if dim else operator(x, list(range(x.dim())), keepdim)

    return extreme


decomposition(aten.amax)(extreme_of_all(aten.amax))
decomposition(aten.amin)(extreme_of_all(aten.amin))


@decomposition(aten.expand.default)
def expand(x: Tensor, sizes: Sequence[int], *, implicit: bool = False) -> Any:
    """ONNX Runtime's optimizer takes an Expand from 1 to 0 for one that does nothing."""
    if not any(is_fixed(size) and size == 0 for size in sizes):
        return NotImplemented
    own = [*sizes[: len(sizes) - x.dim()], *x.shape]
    return x.new_zeros([kept if is_fixed(n) and n == -1 else n for n, kept in zip(sizes, own)])


@decomposition(aten.cat.default)
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Any:
    """The exporter leaves out each empty vector, and raises if none is left."""
    if not all(x.dim() == 1 and is_fixed(x.shape[0]) and x.shape[0] == 0 for x in tensors):
        return NotImplemented
    return sum(tensors[1:], tensors[0].clone())


@translation(aten.copy.default)
def copy(x: Any, source: Any, non_blocking: bool = False) -> Any:
    """The exporter does not broadcast the source."""
    result = op.Cast(source, to=x.dtype)
    return result if source.shape == x.shape else op.Expand(result, op.Shape(x))


@substitute(Tensor.fill_diagonal_)
def fill_diagonal(x: Tensor, fill_value: float, wrap: bool = False) -> Any:
    """PyTorch computes the diagonal's stride from plain sizes."""
    if wrap or x.dim() != 2:
        return NotImplemented
    is_diagonal = positions(x.shape[0], x)[:, None] == positions(x.shape[1], x)
    return x.copy_(torch.where(is_diagonal, number(fill_value, x), x))


@decomposition(aten.arange)
def arange(*bounds: Any, dtype: Any = None, device: Any = None, **_: Any) -> Any:
    """PyTorch cannot write down a length that it computes from floats."""
    if not any(isinstance(x, torch.SymFloat) for x in bounds):
        return NotImplemented
    like = torch.zeros((), dtype=torch.float64, device=device)
    given = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    start, end, step = (number(x, like) for x in given)
    steps = positions(((end - start) / step).ceil().long().item(), like)
    return (start + step * steps).to(dtype or torch.get_default_dtype())


@decomposition(aten.kron)
def kron(a: Tensor, b: Tensor) -> Tensor:
    rank = max(a.dim(), b.dim())
    a, b = a[(None,) * (rank - a.dim())], b[(None,) * (rank - b.dim())]
    products = a[(slice(None), None) * rank] * b[(None, slice(None)) * rank]
    return products.reshape([m * n for m, n in zip(a.shape, b.shape)])


@decomposition(aten.remainder.Scalar)
def remainder(x: Tensor, divisor: Any) -> Any:
    """The exporter takes no dynamic size for the divisor."""
    return NotImplemented if is_fixed(divisor) else torch.remainder(*promoted(x, divisor))


@decomposition(aten.repeat_interleave.Tensor)
def owners(repeats: Tensor, *, output_size: int | None = None) -> Tensor:
    """Marks where each run ends, and counts the marks."""
    ends = repeats.long().cumsum(0)
    size = repeats.sum().item() if output_size is None else output_size
    marks = ends.new_zeros(size + 1).scatter_add(0, ends, torch.ones_like(ends))
    return leading(marks.cumsum(0), 0, size).to(repeats.dtype)


@decomposition(aten.repeat_interleave.self_Tensor)
def repeat_interleave(
    x: Tensor, repeats: Tensor, dim: int | None = None, *, output_size: int | None = None
) -> Tensor:
    x, dim = (flat(x), 0) if dim is None else (x, dim)
    repeats = repeats + torch.zeros_like(positions(x.shape[dim], x))
    return x.index_select(dim, owners(repeats, output_size=output_size))


@decomposition(aten.rrelu)
def rrelu(
    x: Tensor, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = False, *_: Any
) -> Any:
    return NotImplemented if training else F.leaky_relu(x, (lower + upper) / 2)


@decomposition(aten.scaled_dot_product_attention)
def attention(query: Tensor, key: Tensor, value: Tensor, *args: Any, **options: Any) -> Any:
    """The exporter wants four axes."""
    if query.dim() == key.dim() == value.dim() == 4:
        return NotImplemented
    rank = max(query.dim(), key.dim(), value.dim())
    if rank <= 4:
        inputs = [x[(None,) * (4 - x.dim())] for x in (query, key, value)]
        return aten.scaled_dot_product_attention(*inputs, *args, **options)[(0,) * (4 - rank)]
    inputs = [query, key, value, *[mask for mask in args[:1] if mask is not None]]
    inputs = [x[(None,) * (rank - x.dim())] for x in inputs]
    batch = sum(query.new_zeros(x.shape[:-3]) for x in inputs).shape
    inputs = [x.expand(*batch, *x.shape[-3:]).flatten(0, -4) for x in inputs]
    y = aten.scaled_dot_product_attention(*inputs, *args[len(inputs) - 3 :], **options)
    return y.reshape(*batch, *y.shape[1:])
