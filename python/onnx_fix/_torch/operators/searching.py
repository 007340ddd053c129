"""Searching and counting."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from onnx_fix._torch.operators.registry import aten, decomposition
from onnx_fix._torch.operators.sorting import sorted_last
from onnx_fix._torch.operators.support import (
    flat,
    is_fixed,
    leading,
    number,
    positions,
    promoted,
    widened,
)

# Up to this many candidates, comparing with each is cheaper than a search.
FEW = 32


@decomposition(aten.searchsorted)
def searchsorted(
    edges: Tensor,
    x: Any,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """PyTorch's own binary search, so that NaN and unsorted edges give what they give there."""
    edges, x = map(widened, promoted(edges, x))
    edges = edges if sorter is None else edges.gather(-1, sorter)
    values = flat(x) if edges.dim() == 1 else x
    size = edges.shape[-1]
    low = torch.zeros_like(values, dtype=torch.int64)
    high, reach = low + size, 1
    while reach <= size:
        middle = (low + high) // 2
        edge = edges.gather(-1, middle.clamp(max=size - 1))
        is_beyond = edge > values if right or side == "right" else edge >= values
        low = torch.where(is_beyond, low, torch.minimum(middle + 1, high))
        high = torch.where(is_beyond, middle, high)
        reach = reach * 2
    return low.reshape(x.shape).to(torch.int32 if out_int32 else torch.int64)


@decomposition(aten.bucketize)
def bucketize(x: Any, edges: Tensor, *, out_int32: bool = False, right: bool = False) -> Tensor:
    return searchsorted(edges, x, out_int32=out_int32, right=right)


@decomposition(aten.isin)
def isin(x: Any, wanted: Any, *, assume_unique: bool = False, invert: bool = False) -> Tensor:
    x, wanted = map(widened, promoted(x, wanted))
    wanted = flat(wanted)
    if is_fixed(wanted.shape[0]) and 0 < wanted.shape[0] <= FEW:
        found = (x.unsqueeze(-1) == wanted).any(-1)
    else:
        wanted = sorted_last(wanted)[0]
        edges = torch.where(wanted.isnan(), math.inf, wanted) if x.is_floating_point() else wanted
        index = searchsorted(edges, flat(x))
        nearest = torch.cat([wanted, wanted.new_zeros(1)]).index_select(0, index)
        found = ((nearest == flat(x)) & (index < wanted.shape[0])).reshape(x.shape)
    return ~found if invert else found


def tally(cells: Tensor, weights: Tensor, count: int) -> Tensor:
    return weights.new_zeros(count).scatter_add(0, cells, weights)


@decomposition(aten.bincount)
def bincount(x: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    x = x.long()
    count = torch.cat([x + 1, x.new_full((1,), minlength)]).max().item()
    if weights is None:
        return tally(x, torch.ones_like(x), count)
    return tally(x, weights if weights.dtype == torch.float32 else weights.double(), count)


def outer_edges(x: Tensor, limits: Sequence[float] | None) -> tuple[Tensor, Tensor]:
    """The range of a histogram of the vector, which is from 0 to 1 if that is empty."""
    if limits is not None:
        return number(limits[0], x), number(limits[1], x)
    padded, is_empty = torch.cat([x, x[:1], x.new_zeros(1)]), number(x.shape[0], x) == 0
    values = leading(padded, 0, x.shape[0] + 1)
    return values.min(), values.max() + is_empty.to(x.dtype)


@decomposition(aten.histc)
def histc(x: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
    values = flat(widened(x))
    values = values if x.is_floating_point() else values.double()
    low, high = outer_edges(values, None if min == max else (min, max))
    if min == max:
        margin = (low == high).to(values.dtype)
        low, high = low - margin, high + margin
    is_inside = (values >= low) & (values <= high)
    cells = torch.where(is_inside, (values - low) * bins / (high - low), 0).long()
    return tally(cells.clamp(max=bins - 1), is_inside.long(), bins).to(x.dtype)


def even_edges(x: Tensor, bins: int, limits: Sequence[float] | None) -> Tensor:
    low, high = outer_edges(x, limits)
    margin = (low == high).to(x.dtype) / 2
    low, high, steps = low - margin, high + margin, positions(bins + 1, x)
    # As `linspace` does: from the nearer end, and with one rounding of the product and the sum.
    width, is_early = ((high - low) / bins).double(), steps < (bins + 1) // 2
    edges = torch.where(is_early, low + width * steps, high - width * (bins - steps))
    return edges.to(x.dtype)


def histogram_of(
    columns: Sequence[Tensor], bins: Any, limits: Any, weight: Tensor | None, density: bool
) -> tuple[Tensor, list[Tensor]]:
    first = columns[0]
    weights = torch.ones_like(first) if weight is None else flat(weight)
    cells, volumes, all_edges = torch.zeros_like(first, dtype=torch.int64), first.new_ones(()), []
    for k, x in enumerate(columns):
        edges = bins[k]
        if not isinstance(edges, Tensor):
            edges = even_edges(x, edges, None if limits is None else limits[2 * k : 2 * k + 2])
        count = edges.shape[0] - 1
        cells = cells * count + (searchsorted(edges, x, right=True) - 1).clamp(0, count - 1)
        weights = torch.where((x >= edges[0]) & (x <= edges[-1]), weights, 0)
        volumes = volumes.unsqueeze(-1) * (edges[1:] - edges[:-1])
        all_edges.append(edges.clone())
    counts = tally(cells, weights, volumes.numel()).reshape(volumes.shape)
    return counts / counts.sum() / volumes if density else counts, all_edges


@decomposition(aten.histogram)
def histogram(
    x: Tensor, bins: Any = 100, *, range: Any = None, weight: Any = None, density: bool = False
) -> tuple[Tensor, Tensor]:
    counts, edges = histogram_of([flat(x)], [bins], range, weight, density)
    return counts, edges[0]


@decomposition(aten.histogramdd)
def histogramdd(
    x: Tensor, bins: Any, range: Any = None, weight: Any = None, density: bool = False
) -> tuple[Tensor, list[Tensor]]:
    columns = [flat(column) for column in x.unbind(-1)]
    bins = bins if isinstance(bins, (list, tuple)) else [bins] * len(columns)
    return histogram_of(columns, bins, range, weight, density)


@decomposition(aten.unique_consecutive)
def unique_consecutive(
    x: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    items = flat(x) if dim is None or x.dim() == 0 else x.movedim(dim, 0)
    steps = positions(items.shape[0], x)
    differs = (items != items.index_select(0, (steps - 1).clamp(min=0))).long()
    changes = differs.sum(list(range(1, items.dim()))) if items.dim() > 1 else differs
    is_first = (changes > 0) | (steps == 0)
    starts, run = is_first.nonzero()[:, 0], is_first.long().cumsum(0) - 1
    counts = tally(run, torch.ones_like(run), starts.shape[0])
    if dim is not None and x.dim() > 0:
        return x.index_select(dim, starts), run, counts
    nothing = run.new_zeros(0)
    return (
        items.index_select(0, starts),
        run.reshape(x.shape) if return_inverse else nothing,
        counts if return_counts else nothing,
    )


@decomposition(aten.nonzero_static)
def nonzero_static(x: Tensor, *, size: int, fill_value: int = -1) -> Tensor:
    if x.dim() == 0:
        return x.new_zeros(size, 0, dtype=torch.int64)
    found = (x != 0).nonzero()
    return leading(torch.cat([found, found.new_full((size, x.dim()), fill_value)]), 0, size)


@decomposition(aten.masked_select)
def masked_select(x: Tensor, mask: Tensor) -> Tensor:
    x, mask = torch.broadcast_tensors(x, mask)
    return flat(x).index_select(0, flat(mask).nonzero()[:, 0])


@decomposition(aten.combinations)
def combinations(x: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    """Extends each choice by every later element, so it never holds all the `n ** r` tuples."""
    if r == 0:
        return x.new_zeros(0)
    steps = positions(x.shape[0], x)
    chosen = steps[:, None]
    for _ in range(r - 1):
        last = chosen[:, -1:]
        pairs = (steps >= last if with_replacement else steps > last).nonzero()
        chosen = torch.cat([chosen.index_select(0, pairs[:, 0]), pairs[:, 1:]], 1)
    return x[chosen]
