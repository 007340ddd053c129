"""Scatters, segments and views that the exporter refuses."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from onnx_fix._torch.operators.registry import aten, decomposition, substitute
from onnx_fix._torch.operators.support import along, axis_back, axis_last, flat, positions, widened


def scattered(
    x: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, include_self: bool
) -> Tensor:
    """`scatter_reduce` with an index of the source's shape, from forms that export faithfully."""
    start, source = widened(x), widened(source)
    is_float = x.is_floating_point()
    if not include_self:
        top = math.inf if is_float else torch.iinfo(start.dtype).max
        bottom = -math.inf if is_float else torch.iinfo(start.dtype).min
        neutral = {"prod": 1, "amax": bottom, "amin": top}.get(reduce, 0)
        start = start.scatter(dim, index, torch.full_like(source, neutral))
    result = start.scatter_reduce(dim, index, source, "sum" if reduce == "mean" else reduce)
    if reduce == "mean":
        counts = torch.full_like(start, int(include_self))
        counts = counts.scatter_add(dim, index, torch.ones_like(source)).clamp(min=1)
        result = result / counts if is_float else result // counts
    elif is_float and reduce in ("amax", "amin"):
        # A runtime's maximum may pass over a NaN.
        nans = start.isnan().long().scatter_add(dim, index, source.isnan().long())
        result = torch.where(nans > 0, math.nan, result)
    return result.to(x.dtype)


@decomposition(aten.index_reduce)
def index_reduce(
    x: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    rows = axis_last(source, dim)
    index = flat(index).long().expand(rows.shape)
    return axis_back(scattered(axis_last(x, dim), -1, index, rows, reduce, include_self), x, dim)


@decomposition(aten.scatter.reduce, aten.scatter.value_reduce)
def scatter(x: Tensor, dim: int, index: Tensor, source: Any, *, reduce: str) -> Tensor:
    index = torch.atleast_1d(index).long()
    if isinstance(source, Tensor):
        source = torch.atleast_1d(source).gather(0, rows_of(index))
    else:
        source = x.new_full(index.shape, source)
    kind = "sum" if reduce == "add" else "prod"
    return scattered(torch.atleast_1d(x), dim, index, source, kind, True).reshape(x.shape)


def rows_of(x: Tensor) -> Tensor:
    """Each element's position on the first axis. Gathering by it crops a tensor to this shape."""
    return along(positions(x.shape[0], x), 0, x.dim()).expand(x.shape)


@decomposition(aten.put)
def put(x: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    index = flat(torch.where(index < 0, index + x.numel(), index))
    if accumulate:
        return scattered(flat(x), 0, index, flat(source), "sum", True).reshape(x.shape)
    return flat(x).scatter(0, index, flat(source)).reshape(x.shape)


@decomposition(aten.segment_reduce)
def segment_reduce(
    x: Tensor,
    reduce: str,
    *,
    lengths: Any = None,
    indices: Any = None,
    offsets: Any = None,
    axis: int = 0,
    unsafe: bool = False,
    initial: float | None = None,
) -> Tensor:
    if offsets is None:
        offsets = torch.cat([lengths.new_zeros(*lengths.shape[:-1], 1), lengths], -1).cumsum(-1)
    offsets, axis, size = offsets.long(), axis % x.dim(), x.shape[axis]
    count = offsets.shape[-1] - 1
    # Segments count from 1. What lies before the first or after the last goes to a spare one.
    starts = offsets.new_zeros(*offsets.shape[:-1], size + 1)
    segment = starts.scatter_add(-1, offsets, torch.ones_like(offsets))[..., :-1].cumsum(-1)
    kind = {"max": "amax", "min": "amin", "mean": "sum"}.get(reduce, reduce)
    neutral = {"amax": -math.inf, "amin": math.inf, "sum": 0, "prod": 1}[kind]
    shape = (*x.shape[:axis], count + 2, *x.shape[axis + 1 :])
    start = x.new_full(shape, neutral if initial is None else initial)
    result = scattered(start, axis, along(segment, axis, x.dim()).expand(x.shape), x, kind, True)
    result = result.index_select(axis, positions(count, x) + 1)
    if reduce != "mean":
        return result
    lengths = along(offsets[..., 1:] - offsets[..., :-1], axis, x.dim())
    return result / (lengths if initial is None else lengths.clamp(min=1))


@decomposition(aten.as_strided_scatter)
def as_strided_scatter(
    x: Tensor, source: Tensor, size: Sequence[int], stride: Sequence[int], offset: Any = None
) -> Any:
    if not x.is_contiguous() or x.storage_offset() != 0:
        return NotImplemented
    index = x.new_full((), offset or 0, dtype=torch.int64)
    for count, step in zip(size, stride):
        index = index.unsqueeze(-1) + positions(count, x) * step
    return flat(x).scatter(0, flat(index), flat(source)).reshape(x.shape)


@decomposition(aten.diagonal_scatter)
def diagonal_scatter(
    x: Tensor, source: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Tensor:
    matrices = x.movedim((dim1, dim2), (-2, -1))
    rows, columns = matrices.shape[-2:]
    first = offset if offset >= 0 else -offset * columns
    index = (first + positions(source.shape[-1], x) * (columns + 1)).expand(source.shape)
    cells = matrices.reshape(*matrices.shape[:-2], rows * columns)
    cells = cells.scatter(-1, index, source.to(x.dtype))
    return cells.reshape(matrices.shape).movedim((-2, -1), (dim1, dim2))


@decomposition(aten.squeeze.dims)
def squeeze(x: Tensor, dims: Sequence[int]) -> Tensor:
    if x.dim() == 0 or not dims:
        return aten.alias(x)
    for dim in sorted([dim % x.dim() for dim in dims], reverse=True):
        x = x.squeeze(dim)
    return x


@decomposition(aten.narrow.Tensor)
def narrow(x: Tensor, dim: int, start: Tensor, length: int) -> Tensor:
    first = torch.where(start < 0, start + x.shape[dim], start).item()
    return aten.slice(x, dim, first, first + length)


@decomposition(aten.tensor_split.tensor_indices_or_sections)
def tensor_split(x: Tensor, cuts: Tensor, dim: int = 0) -> Any:
    if cuts.dim() == 0:
        return NotImplemented  # The number of results would depend on a value.
    bounds = [None, *cuts.tolist(), None]
    return [aten.slice(x, dim, start, end) for start, end in zip(bounds, bounds[1:])]


def diagonals(row: int, col: int, device: Any) -> Tensor:
    return torch.arange(col, device=device) - torch.arange(row, device=device)[:, None]


@substitute(torch.tril_indices)
@decomposition(aten.tril_indices)
def tril_indices(
    row: int, col: int, offset: int = 0, *, dtype: Any = None, device: Any = None, **_: Any
) -> Tensor:
    return (diagonals(row, col, device) <= offset).nonzero().mT.to(dtype or torch.int64)


@substitute(torch.triu_indices)
@decomposition(aten.triu_indices)
def triu_indices(
    row: int, col: int, offset: int = 0, *, dtype: Any = None, device: Any = None, **_: Any
) -> Tensor:
    return (diagonals(row, col, device) >= offset).nonzero().mT.to(dtype or torch.int64)
